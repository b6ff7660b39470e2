"""How the records of a table become rows."""

import base64
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.image_files import ImageFinder, ImageStore
from clinvqa.data.table import Row
from clinvqa.data.tables.columns import SPLIT_NAMES
from clinvqa.data.tables.records import MAX_CHARACTERS, Record, Table, cell_fault, heading_key

ANSWER_TYPES = {"open": "open", "openended": "open", "closed": "closed", "closedended": "closed", "yesno": "closed"}
VOTES_TO_ACCEPT = 3
URL = re.compile(r"(?:https?|s3|gs|file)://[^/]*/*([^?]*)", re.IGNORECASE)


def to_rows(table: Table, records: Iterable[Record], args: DataArguments) -> Iterator[Row]:
    """A row for each record. It is held out if the table's `split` or the row's own split column says so."""
    find_image, store_image = ImageFinder(table.beside, args.image_dir), ImageStore(args.cache_dir)
    for number, cells, fault, others in records:
        texts = dict(cells)
        image, answers = texts.pop("image"), _answers(texts.pop("answer", ""))
        if isinstance(texts.get("category"), list) and all(isinstance(item, str) for item in texts["category"]):
            texts["category"] = ", ".join(texts["category"])
        for name, cell in (*texts.items(), *[("answer", answer) for answer in answers]):
            if unusable := cell_fault(name, cell):
                fault, texts[name], answers = fault or unusable, "", []
        try:
            reference = _reference(image, find_image, store_image, args)
        except InputError as error:
            reference, fault = "", fault or str(error)
        split = _split(texts, table)
        yield Row(
            table.name,
            number,
            split,
            reference,
            texts["question"],
            [text for text in answers if text],
            ANSWER_TYPES.get(heading_key(texts["answer_type"]), "") if "answer_type" in texts else "",
            texts.get("category", ""),
            texts.get("group", ""),
            fault or _split_fault(texts, split, args),
            others,
            texts.get("fact", ""),
        )


def _answers(cell: Any) -> list[Any]:
    """The accepted answers. The first is trained on."""
    if not isinstance(cell, list):
        return [cell]
    given = [item.get("answer") for item in cell if isinstance(item, dict)]
    if not given or len(given) < len(cell) or not all(isinstance(answer, str) for answer in given):
        return cell
    # Each of several people gave one. If one in ten says yes, yes is not right: VQA v2 gives full marks from three.
    votes = Counter(filter(None, given)).most_common()
    return [answer for answer, count in votes if count >= min(VOTES_TO_ACCEPT, votes[0][1])]


def _reference(image: Any, find_image: ImageFinder, store_image: ImageStore, args: DataArguments) -> str:
    if isinstance(image, list):
        if len(image) > 1:
            raise InputError(f"{len(image)} images are given; write a row for each")
        image = image[0] if image else ""
    if not isinstance(image, str | list | dict):
        return store_image(image)
    if isinstance(image, str) and (len(image) > MAX_CHARACTERS or image.startswith("data:")):
        try:
            return store_image(base64.b64decode(re.sub(r"^data:[^,]*,|\s", "", image), validate=True))
        except ValueError:
            raise InputError("the image is neither a file's name nor base64 text") from None
    if fault := cell_fault("image", image):
        raise InputError(fault)
    name = str(image)
    if url := URL.match(name):
        if not args.image_dir:
            raise InputError("the image is a URL, which datasets never fetch; download it and pass --image_dir")
        name = unquote(url[1])
    return name and find_image(name)


def _split(texts: Mapping[str, str], table: Table) -> str:
    if texts.get("split") and table.split in ("", "train"):
        return SPLIT_NAMES.get(texts["split"].casefold(), "")
    return table.split


def _split_fault(texts: Mapping[str, str], split: str, args: DataArguments) -> str:
    """Why the row cannot be given to a split."""
    if "split" in texts and not split and not args.split_by:
        cut = "group" if "group" in texts else "image"
        return f'the split is "{texts["split"]}"; write train, validation or test, or pass --split_by {cut}'
    if texts.get("group") == "" and args.split_by != "image":
        return "the patient, video or group is empty; fill it in, or pass --split_by image"
    return ""
