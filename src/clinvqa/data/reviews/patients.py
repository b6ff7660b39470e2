"""Finds the reviewed images that belong with held-out rows, by every tie that keeps a cut from leaking."""

import logging
import re
from collections.abc import Mapping
from pathlib import PurePath

import pandas as pd

from clinvqa.data.arguments import DataArguments
from clinvqa.data.checked_images import CheckedImage
from clinvqa.data.checks import check_images
from clinvqa.data.groups import PART_HEADINGS, PATIENT_HEADINGS, dicom_ids, group_rows, label_rows
from clinvqa.data.reviews.image_lists import listed_images
from clinvqa.data.splits import SHARES
from clinvqa.data.table import OTHER, Splits, to_frame
from clinvqa.data.tables.records import heading_key
from clinvqa.processing.images import split_frame

logger = logging.getLogger(__name__)
ROUNDED = re.compile(r"\d[.,]\d+E\+\d+")  # what a spreadsheet makes of a long number in a CSV file


def place_reviews(reviews: pd.DataFrame, splits: Splits, args: DataArguments) -> pd.DataFrame:
    """The reviews with their `picture`, `subject` and `group`, and with `held_out`."""
    first = splits.rows
    new = pd.concat([_aligned(rows, splits) for rows in (reviews, *_listings(reviews, splits, args))])
    images, _ = check_images([*first["image"].unique(), *new["image"]], args.cache_dir)
    new = _with_dicom_patients(new, first, images)
    if args.split_by:  # it overrules what any table says about splits
        new = new.assign(split="")
    rows = pd.concat([first, new], ignore_index=True)
    rows = rows.fillna({column: "" for column in rows.columns if column.startswith(OTHER)})
    rows = rows.assign(group=_named_groups(rows, splits))
    rows, _ = label_rows(rows, images)
    rows = group_rows(rows, by_image=args.split_by == "image")

    held_out = rows[rows["split"].isin(list(SHARES))]
    own = rows[len(first) : len(first) + len(reviews)].set_axis(reviews.index)
    if "group" in splits.headings and args.split_by != "image":
        _warn_of_nameless(own, rows, splits)
    # The dataset's rows keep their labels, and a review takes those of the rows that it is tied to.
    tied = first[["group", "subject"]].groupby(rows["group"][: len(first)].to_numpy()).first()
    return own.assign(
        held_out=own["group"].isin(held_out["group"]) | own["digest"].isin(held_out["digest"]),
        subject=own["group"].map(tied["subject"]).fillna(""),
        group=own["group"].map(tied["group"]).fillna(own["group"]),
    )


def rounded_identifiers(reviews: pd.DataFrame, splits: Splits) -> dict[int, str]:
    """Why each review whose patient can no longer be told cannot be used."""
    return {
        index: f'a spreadsheet has rounded its {column.removeprefix(OTHER)} to "{cell}"; use the XLSX format'
        for column in reviews.columns
        if _is_tie(column, splits)
        for index, cell in reviews[column].items()
        if ROUNDED.fullmatch(cell)
    }


def _warn_of_nameless(reviews: pd.DataFrame, rows: pd.DataFrame, splits: Splits) -> None:
    named = (rows[[column for column in splits.rows.columns if _is_tie(column, splits)]] != "").any(axis="columns")
    if "DICOM PatientID" in splits.ties:
        named |= rows["subject"] != ""
    if count := (~reviews["group"].isin(rows["group"][named])).sum():
        logger.warning(
            'Reviews without a "%s": %s. They may be of held-out patients, and flatter the test figures. '
            "Add that column to the sheet, or give `clinvqa predict` a table that has it.",
            splits.headings["group"],
            count,
        )


def _with_dicom_patients(rows: pd.DataFrame, first: pd.DataFrame, images: Mapping[str, CheckedImage]) -> pd.DataFrame:
    """A header may name a patient whom the dataset names in a column, as when its images were exported as PNG."""
    for column in first.columns:
        if column.startswith(OTHER) and _role(column) == "patient":
            known = {_unpadded(cell).casefold(): cell for cell in first[column].unique() if cell}
            headers = [
                dicom_ids(split_frame(image)[0])["PatientID"] if images[image].dicom else "" for image in rows["image"]
            ]
            found = [known.get(_unpadded(header).casefold(), "") for header in headers]
            given = rows[column].fillna("") if column in rows else [""] * len(rows)
            rows = rows.assign(**{column: [cell or patient for cell, patient in zip(given, found, strict=True)]})
    return rows


def _listings(reviews: pd.DataFrame, splits: Splits, args: DataArguments) -> list[pd.DataFrame]:
    """The dataset's table may name the patient of an image that it has no label for."""
    unknown = set(reviews["image"]) - set(splits.rows["image"].unique())
    if not (unknown and "labels" in splits.headings):
        return []
    listed = [row for row in listed_images(args) if row.image in unknown]
    return [to_frame(listed)] if listed else []


def _aligned(rows: pd.DataFrame, splits: Splits) -> pd.DataFrame:
    """With the dataset's own headings, and its spelling of each identifier: a spreadsheet turns 007 into 7."""
    theirs = {_role(column): column for column in rows.columns if column.startswith(OTHER)}
    for column in splits.rows.columns:
        if _is_tie(column, splits) and _role(column) in theirs:
            spellings = {_unpadded(cell): cell for cell in splits.rows[column].unique()}
            cells = rows[column if column in rows else theirs[_role(column)]]
            rows = rows.assign(**{column: [spellings.get(_unpadded(cell), cell) for cell in cells]})
    return rows


def _named_groups(rows: pd.DataFrame, splits: Splits) -> pd.Series:
    """Each row's cell in the group column. Where folders name the groups, it is the folder that its image is in."""
    first = splits.rows
    named = first["group"].where(first["subject"] != "", "").reindex(rows.index, fill_value="")
    for column in _group_columns(splits):
        named = named.mask(rows[column] != "", rows[column])
    if splits.headings:
        return named
    groups = set(named.unique()) - {""}
    folders = (reversed(PurePath(image).parts[:-1]) for image in rows["image"][len(first) :])
    named[len(first) :] = [next((name for name in names if name in groups), "") for names in folders]
    return named


def _group_columns(splits: Splits) -> list[str]:
    columns = [OTHER + heading for heading in splits.headings.get("group", "").split(" or ")]
    return [column for column in columns if column in splits.rows]


def _is_tie(column: str, splits: Splits) -> bool:
    roles = {"patient", *PART_HEADINGS, *map(_role, _group_columns(splits))}
    return column.startswith(OTHER) and _role(column) in roles


def _role(column: str) -> str:
    key = heading_key(column.removeprefix(OTHER))
    return "patient" if key in PATIENT_HEADINGS else key


def _unpadded(cell: str) -> str:
    return re.sub(r"^0*(\d+?)(\.0+)?$", r"\1", cell)
