"""Which rows belong together: those of one patient, lesion, video, file or picture, and so on from each of them."""

import logging
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from clinvqa.data.checked_images import CheckedImage
from clinvqa.data.near_copies import find_copies
from clinvqa.data.table import OTHER
from clinvqa.data.tables.records import heading_key
from clinvqa.processing.images import split_frame

logger = logging.getLogger(__name__)

# Beside the group column, these tie rows too. They are written as `heading_key` gives them.
PATIENT_HEADINGS = ("patientid", "patient", "subjectid")
PART_HEADINGS = ("lesionid", "videoid", "video", "caseid", "studyid")
DICOM_TIES = ("PatientID", "StudyInstanceUID")
NOBODY = re.compile(r"anon(ymous|ymi[sz]ed)?|de-?identified|removed|unknown|none|null|nan|n/?a|[-?*]*")
MAX_GROUPS_OF_A_PART = 4
MAX_GROUPS_OF_A_PICTURE = 20


def label_rows(rows: pd.DataFrame, images: Mapping[str, CheckedImage]) -> tuple[pd.DataFrame, list[str]]:
    """The rows with their `digest`, `picture` and `subject`, and the names of the ties that were found.

    An image that could not be read counts by its name.
    """
    digests = _each(rows["image"], lambda name: images[name].digest if name in images else name)
    pictures = _pictures(digests, images.values())
    ties = _dicom_ties(rows["image"], images) | {"multi-frame file": stack_files(rows["image"])}
    ties |= _columns(rows, PATIENT_HEADINGS)
    named = _each(rows["group"], _fold)
    for heading, parts in _columns(rows, PART_HEADINGS).items():
        # Lesions that are numbered from 1 within each patient, or a trial's name, identify nothing.
        groups = _subjects([named, *ties.values()])
        if _widespread(parts, groups, min(_half(groups), _fifth(groups, MAX_GROUPS_OF_A_PART))).any():
            logger.warning("The column %s ties no rows together, since many groups have the same value", heading)
        else:
            ties[heading] = parts
    ties = {name: values for name, values in ties.items() if (values != "").any()}
    found = list(ties)
    if (pictures != digests).any():
        found.append("near-copy")
    return rows.assign(digest=digests, picture=pictures, subject=_subjects([named, *ties.values()])), found


def group_rows(rows: pd.DataFrame, by_image: bool = False) -> pd.DataFrame:
    """Labelled rows with their final `group`. A group that nothing joins keeps its name, and so its side of a cut."""
    if by_image:
        names, subjects = rows["digest"], stack_files(rows["image"])
    else:
        names, subjects = rows["group"].mask(rows["group"] == "", rows["digest"]), rows["subject"]
    groups = _join(names, [subjects])
    copies = []
    for pictures in (rows["digest"], rows["picture"]):
        # A title card in every video, or a template that every image is drawn on, would leave nothing to cut.
        everywhere = _widespread(pictures, subjects, _half(subjects))
        everywhere |= _widespread(pictures, groups, _fifth(groups, MAX_GROUPS_OF_A_PICTURE))
        copies.append(pictures.mask(everywhere, ""))
    if everywhere.any():
        example = rows["image"][everywhere].iloc[0]
        logger.warning("Pictures like %s occur in so many groups that they are not kept on one side", example)
    return rows.assign(group=_join(groups, copies))


def stack_files(images: pd.Series) -> pd.Series:
    """The file of each image that is a frame of one, and nothing for the others."""
    framed = images[images.str.contains("#", regex=False)]
    return _each(framed, _stack_file).reindex(images.index, fill_value="")


def identifiers(cells: pd.Series) -> pd.Series:
    """Cells without their differences of letter case. Those that name nobody, such as "unknown", are emptied."""
    return _each(cells, lambda cell: "" if NOBODY.fullmatch(_fold(cell)) else _fold(cell))


def _columns(rows: pd.DataFrame, keys: tuple[str, ...]) -> dict[str, pd.Series]:
    headings = [name.removeprefix(OTHER) for name in rows.columns if name.startswith(OTHER)]
    columns = {heading: rows[OTHER + heading] for heading in headings if heading_key(heading) in keys}
    return {
        f'"{heading}"': identifiers(cells)
        for heading, cells in columns.items()
        if cells.nunique() > 1 and not cells.equals(rows["group"])
    }


def _dicom_ties(references: pd.Series, images: Mapping[str, CheckedImage]) -> dict[str, pd.Series]:
    """Read from the headers on each run, since even a hash of so short a value could be guessed from the cache."""
    files = {reference: split_frame(reference)[0] for reference, image in images.items() if image.dicom}
    headers = {file: dicom_ids(file) for file in set(files.values())}
    ties = {}
    for tag in DICOM_TIES:
        values = {reference: headers[file][tag] for reference, file in files.items()}
        if len(set(values.values()) - {""}) > 1:  # an anonymiser may write one id on every file
            ties[f"DICOM {tag}"] = identifiers(references.map(values).fillna(""))
    return ties


def dicom_ids(file: str) -> dict[str, str]:
    import pydicom  # slow to import, and most datasets have no use for it

    with warnings.catch_warnings(action="ignore"):  # pydicom's warnings quote the values that they are about
        header = pydicom.dcmread(file, force=True, stop_before_pixels=True, specific_tags=list(DICOM_TIES))
        return {tag: str(header.get(tag) or "") for tag in DICOM_TIES}


def _pictures(digests: pd.Series, images: Iterable[CheckedImage]) -> pd.Series:
    sketches = {image.digest: image.sketch for image in images if not image.blank}
    order = sorted(sketches)  # so that the order of the rows does not matter
    firsts = find_copies([sketches[digest] for digest in order])
    originals = {digest: order[first] for digest, first in zip(order, firsts, strict=True)}
    return _each(digests, lambda digest: originals.get(digest, digest))


def _subjects(ties: Sequence[pd.Series]) -> pd.Series:
    """Subjects are numbered, so that no header's value goes further. A row without any tie has none."""
    known = np.any([values != "" for values in ties], axis=0)
    return pd.Series(_components(ties), ties[0].index).astype("str").where(known, "")


def _join(names: pd.Series, ties: Sequence[pd.Series]) -> pd.Series:
    """For each row, the first name among the rows that its name and its ties lead to."""
    components = _components([names, *ties])
    codes, distinct = pd.factorize(names, sort=True)
    first = np.full(len(names), len(distinct))
    np.minimum.at(first, components, codes)
    return pd.Series(distinct[first[components]], names.index)


def _components(ties: Sequence[pd.Series]) -> np.ndarray:
    """A number for each row, the same wherever a chain of equal, non-empty values leads from one row to another."""
    rows = np.arange(len(ties[0]))
    links = sparse.csr_array((len(rows), len(rows)), dtype=bool)
    for values in ties:
        codes, distinct = pd.factorize(values)
        hubs = np.empty(len(distinct), int)  # any one row of each value
        hubs[codes] = rows
        known = (values != "").to_numpy()
        links += sparse.csr_array((known[known], (rows[known], hubs[codes[known]])), links.shape)
    return connected_components(links, directed=False)[1]


def _widespread(values: pd.Series, groups: pd.Series, limit: float) -> pd.Series:
    """Whether each row's value occurs in more than `limit` groups."""
    known = (values != "") & (groups != "")
    return groups.where(known).groupby(values, sort=False).transform("nunique") > limit


def _half(groups: pd.Series) -> float:
    return max(2, groups.nunique() / 2)


def _fifth(groups: pd.Series, at_least: int) -> float:
    return max(at_least, groups.nunique() / 5)


def _each(cells: pd.Series, convert: Callable[[str], str]) -> pd.Series:
    """Converts each distinct cell once."""
    codes, distinct = pd.factorize(cells)
    return pd.Series(pd.array([convert(cell) for cell in distinct.tolist()], dtype="str")[codes], cells.index)


def _stack_file(reference: str) -> str:
    file, frame = split_frame(reference)
    return "" if frame is None else str(Path(file).resolve())


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
