"""Answers the held-out questions as the pipeline would, and scores the answers."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from clinvqa.configuration.errors import InputError
from clinvqa.configuration.facts import YES_NO, Fact
from clinvqa.disk import disk_fault
from clinvqa.evaluation.baselines import shuffled_images
from clinvqa.evaluation.results import Evaluation, evaluate_rows
from clinvqa.features.batches import Collator, Example
from clinvqa.features.store import NoRoomError
from clinvqa.processing.pipeline import VQAPipeline
from clinvqa.processing.questions.beliefs import FactReading
from clinvqa.processing.questions.free_form import gist_of
from clinvqa.processing.replies import Reading, Reply, replies_to
from clinvqa.progress import progress_bar

ANSWER_COLUMNS = ["prediction", "score", "declined", "probabilities"]


@dataclass(frozen=True)
class Examiner:
    """Puts rows to a model, with its frozen encoders' output from the cache."""

    vqa: VQAPipeline
    cache: Path | None
    batch_size: int

    def assess(self, rows: pd.DataFrame, train: pd.DataFrame, facts: Sequence[Fact] = ()) -> Evaluation:
        """Every question gets a forced answer. `train` is for the question-only baseline, and may be empty.

        `facts` are the dataset's. They have the values that the model never saw, which count among its misses.
        """
        read = cache(self.vqa.reader.read)
        readings, images = list(map(read, rows["question"])), examples_of(rows)
        collator = self.collator(asked(images, readings))
        answers = pd.DataFrame(self.answers(collator, images, readings), rows.index, ANSWER_COLUMNS)
        shuffled = None
        if len(by_name := {example.image: example for example in images}) > 1:
            if self.vqa.model.question_sees_image:  # its cached features would be read only once
                collator.questions = None
            others = [by_name[image] for image in shuffled_images(rows["image"].tolist())]
            shuffled = [prediction for prediction, *_ in self.answers(collator, others, readings)]
        evaluation = evaluate_rows(
            rows.join(answers), self.vqa.reader.answers, None if train.empty else train, shuffled, self.merged(facts)
        )
        if self.vqa.reader.knows_its_limits:
            evaluation.overall["declined"] = float((answers["declined"] != "").mean())
        return evaluation

    def merged(self, facts: Sequence[Fact]) -> list[Fact]:
        """Those facts with the model's operating points, and the model's other facts."""
        merged = dict(self.vqa.reader.facts)
        for fact in facts:
            merged[fact.name] = replace(fact, operating_point=merged.get(fact.name, fact).operating_point)
        return list(merged.values())

    def answers(self, collator: Collator, images: list[Example], readings: list[Reading]) -> list[tuple]:
        answers: dict[int, tuple] = {}
        for places in self.batches(images):
            some = [readings[place] for place in places]
            logits, features, index = self.run(collator, asked([images[place] for place in places], some))
            firsts = np.cumsum([0, *(len(reading.wordings) for reading in some[:-1])])
            replies = replies_to(self.vqa.model, some, logits, features, index[firsts].tolist())
            answers |= dict(zip(places, map(self.as_cells, some, replies), strict=True))
        return [answers[place] for place in range(len(images))]

    def as_cells(self, reading: Reading, reply: Reply) -> tuple[str, float, str, str]:
        shares = self.probabilities(reading, reply)
        probabilities = json.dumps(shares, ensure_ascii=False) if shares else ""
        return reply.answers[reply.best], float(reply.scores[reply.best]), reply.reason, probabilities

    def probabilities(self, reading: Reading, reply: Reply) -> dict[str, float]:
        """Those of a claim's answers, or of yes against no for a free-form question that takes them."""
        if isinstance(reading, FactReading):
            return dict(zip(reply.answers, reply.scores.tolist(), strict=True))
        if not self.vqa.reader.ids.keys() >= set(YES_NO):
            return {}
        places = self.vqa.reader.ids_of(list(YES_NO))
        if reply.best not in places and gist_of(reading.wordings[0]).form != "closed":
            return {}
        scores = reply.scores[places].astype(float).clip(min=1e-30)
        return dict(zip(YES_NO, (scores / scores.sum()).tolist(), strict=True))

    def logits(self, rows: pd.DataFrame) -> Tensor:
        """The network's own output for each question as it stands."""
        examples = examples_of(rows)
        collator, logits = self.collator(examples), torch.empty(len(rows), self.vqa.model.config.num_labels)
        for places in self.batches(examples):
            logits[places] = self.run(collator, [examples[place] for place in places])[0].float().cpu()
        return logits

    def batches(self, examples: list[Example]) -> Iterator[list[int]]:
        """The examples' places, image by image."""
        order = np.argsort(pd.factorize(pd.Series([example.image for example in examples]))[0], kind="stable")
        for start in progress_bar("Answering", range(0, len(order), self.batch_size)):
            yield order[start : start + self.batch_size].tolist()

    def collator(self, examples: list[Example]) -> Collator:
        collator = Collator(self.vqa.model, self.vqa.processor, self.cache)
        try:
            collator.prepare(examples)
        except (NoRoomError, OSError) as error:  # the cache only saves time here, and its lack must not cost a model
            if self.cache is None or not (isinstance(error, NoRoomError) or disk_fault(error)):
                raise
            return replace(self, cache=None).collator(examples)
        return collator

    @torch.no_grad()
    def run(self, collator: Collator, examples: list[Example]) -> tuple[Tensor, Tensor, Tensor]:
        """The logits, the images' features, and each example's place among those."""
        model = self.vqa.model.eval()
        inputs = {name: tensor.to(model.device) for name, tensor in collator(examples).items() if name != "labels"}
        if "pixel_values" in inputs:
            inputs["image_features"] = model.encode_images(inputs.pop("pixel_values"))
        logits = model(**inputs).logits
        if not logits.isfinite().all():
            raise InputError("The model's logits are not finite, so its training diverged. Lower --learning_rate.")
        return logits, inputs["image_features"], inputs["image_index"]


def examples_of(rows: pd.DataFrame) -> list[Example]:
    return [Example(*cells) for cells in rows[["image", "digest", "question"]].to_numpy()]


def asked(images: Sequence[Example], readings: Sequence[Reading]) -> list[Example]:
    pairs = zip(images, readings, strict=True)
    return [example._replace(question=text) for example, reading in pairs for text in reading.wordings]
