"""The questions that the report shows with their images."""

import io
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import pandas as pd
from PIL import Image

from clinvqa.configuration.errors import InputError
from clinvqa.explanation import Explainer
from clinvqa.explanation.drawing import fit, overlay
from clinvqa.processing.images import read_image
from clinvqa.processing.pipeline import VQAPipeline
from clinvqa.reporting.charts import data_uri

SIDE = 384  # pixels


@dataclass
class Case:
    file: str
    question: str
    prediction: str
    score: float | None
    answer: str | None
    pictures: dict[str, str]  # data URIs, by caption


def surest_cases(rows: pd.DataFrame, count: int, vqa: VQAPipeline | None) -> list[Case]:
    """The rows with the highest scores, no two with the same image or the same question and prediction."""
    rows = rows.sort_values("score", ascending=False, kind="stable")
    rows = rows.drop_duplicates("image").drop_duplicates(["question", "prediction"])
    return [
        Case(
            file=PurePath(row.image).name,
            question=row.question,
            prediction=row.prediction,
            score=None if pd.isna(row.score) else row.score,
            answer=next(iter(row.answers), None),
            pictures=pictures(row, vqa),
        )
        for row in rows.head(count).itertuples()
    ]


def pictures(row: Any, vqa: VQAPipeline | None) -> dict[str, str]:
    try:
        image = read_image(row.image)
    except InputError:
        return {}  # the file went during the run, which must not cost the figures; the page says so
    small = fit(image, SIDE)
    shown = {"Image": small}
    if vqa is not None:
        explanation = Explainer(vqa, image).explain(row.question, row.prediction, words=False, decline=False)
        shown[explanation.caption] = overlay(small, explanation.heat)
    return {title: as_jpeg(picture) for title, picture in shown.items()}


def as_jpeg(image: Image.Image) -> str:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=82)
    return data_uri("image/jpeg", file)
