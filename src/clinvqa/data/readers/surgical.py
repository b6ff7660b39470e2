"""PitVQA and EndoVis18-VQA: a folder for each video, and a file of `question|answer` lines for each frame."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from clinvqa.data.arguments import DataArguments
from clinvqa.data.table import Corpus, Row, Source
from clinvqa.data.tables.pipe_files import read_pipes

PITVQA = Source("PitVQA", credit="He et al., MICCAI 2024")
PITVQA_FILES = ("QA/video_*/*.txt", "qa-classification/video_*/*.txt")
PITVQA_TEST_VIDEOS = (2, 6, 12, 13, 24)
ENDOVIS = Source("EndoVis18-VQA", credit="Seenivasan et al., MICCAI 2022")
ENDOVIS_FILES = "seq_*/vqa/Classification/*_QA.txt"
ENDOVIS_TEST_VIDEOS = (1, 5, 16)


def is_pitvqa(folder: Path) -> bool:
    return bool(_pitvqa_pattern(folder))


def read_pitvqa(folder: Path, args: DataArguments) -> Corpus:
    # The authors' script writes its crops beside the whole frames, into a folder that is empty until then.
    frames = "preprocessed_images" if any(folder.glob("preprocessed_images/video_*/*.png")) else "images"
    images = Path(args.image_dir or folder / frames).expanduser().resolve()
    rows: list[Row] = []
    for file in _visible(folder, _pitvqa_pattern(folder)):
        video = file.parent.name
        rows += _read_frame(file, f"{images}/{video}/{file.stem}.png", video, PITVQA_TEST_VIDEOS)
    return Corpus(PITVQA, rows, grouped_by="video")


def is_endovis(folder: Path) -> bool:
    return any(folder.glob(ENDOVIS_FILES))


def read_endovis(folder: Path, args: DataArguments) -> Corpus:
    images = Path(args.image_dir or folder).expanduser().resolve()
    rows: list[Row] = []
    for file in _visible(folder, ENDOVIS_FILES):
        video = file.parents[2].name
        frames = images / video / ("left_fr" if (images / video / "left_fr").is_dir() else "left_frames")
        rows += _read_frame(file, f"{frames}/{file.stem.removesuffix('_QA')}.png", video, ENDOVIS_TEST_VIDEOS)
    return Corpus(ENDOVIS, rows, grouped_by="video")


def _pitvqa_pattern(folder: Path) -> str:
    return next((pattern for pattern in PITVQA_FILES if any(folder.glob(pattern))), "")


def _visible(folder: Path, pattern: str) -> list[Path]:
    return sorted((file for file in folder.glob(pattern) if not file.name.startswith(".")), key=str)


def _read_frame(file: Path, image: str, video: str, test_videos: Collection[int]) -> Iterator[Row]:
    split = "test" if int(re.sub(r"\D", "", video) or 0) in test_videos else "train"
    name = str(file)
    for number, (question, answer), fault in read_pipes(file, "question|answer"):
        yield Row(name, number, split, image, question, [answer] if answer else [], group=video, fault=fault)
