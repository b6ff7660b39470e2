"""One model on one cut of the data: trained if asked, then evaluated."""

from dataclasses import dataclass, field

import pandas as pd
from transformers import set_seed

from clinvqa.configuration.errors import InputError
from clinvqa.data.loading import Splits
from clinvqa.evaluation.results import Evaluation
from clinvqa.modeling.base import VQAModel
from clinvqa.processing.processor import VQAProcessor
from clinvqa.training.assessing import assess
from clinvqa.training.batches import Collator
from clinvqa.training.building import starting_model
from clinvqa.training.fitting import feature_cache, fit
from clinvqa.training.output_folder import require_same_model
from clinvqa.training.provenance import Seen, record_training
from clinvqa.training.settings import Settings


@dataclass
class Experiment:
    settings: Settings
    splits: Splits
    evaluations: dict[str, Evaluation] = field(default_factory=dict)
    training_figures: dict[str, float] = field(default_factory=dict)
    history: list[dict[str, float]] = field(default_factory=list)
    seen_images: set[str] = field(default_factory=set)  # those that the evaluated model is known to have trained on

    def __post_init__(self) -> None:
        args = self.settings.run
        limits = {
            "train": args.max_train_samples,
            "validation": args.max_eval_samples,
            "test": args.max_predict_samples,
        }
        self.rows = {name: sample(rows, limit) for name, limit in limits.items() if len(rows := self.splits[name])}
        self.digests = dict(self.splits.rows[["image", "digest"]].to_numpy())

    def train(self, resume_from: str | None = None) -> tuple[VQAModel, VQAProcessor]:
        """Trains, then calibrates on the validation split. A refit keeps that calibration and those figures."""
        train, validation = self.rows["train"], self.rows["validation"]
        model, processor = self.fitted(train, validation, resume_from)
        self.evaluate(model, processor, "validation", calibrate=True)
        if self.settings.run.refit:
            calibration, history = (model.config.temperature, model.config.score_ceiling), self.history
            self.rows["train"] = pd.concat([train, validation], ignore_index=True)
            model, processor = self.fitted(self.rows["train"], validation[:0])
            (model.config.temperature, model.config.score_ceiling), self.history = calibration, history
        return model, processor

    def fitted(
        self, train: pd.DataFrame, validation: pd.DataFrame, resume_from: str | None = None
    ) -> tuple[VQAModel, VQAProcessor]:
        set_seed(self.settings.run.seed)
        model, processor = starting_model(self.settings.model, self.settings.config, train)
        self.check_questions(processor)
        earlier = model.config.trained_on
        model.config.trained_on = record_training(train, self.splits, self.settings.data, earlier, validation.empty)
        if resume_from:
            require_same_model(model.config, resume_from)
        self.training_figures, self.history = fit(
            model, processor, train, validation, self.digests, self.settings, resume_from
        )
        return model, processor

    def evaluate(self, model: VQAModel, processor: VQAProcessor, split: str, calibrate: bool = False) -> None:
        args = self.settings.run
        if split in self.rows and args.should_save:  # one process answers, so each question counts once
            self.seen_images = Seen.load(model.config.trained_on, self.settings.data).images
            collator = Collator(model.to(args.device), processor, self.digests, feature_cache(self.settings))
            self.evaluations[split] = assess(
                collator, self.rows[split], self.rows.get("train"), args.eval_batch_size, calibrate
            )

    def check_questions(self, processor: VQAProcessor) -> None:
        """Refuses a question that is too long for the tokenizer now, and not after the training."""
        faults = []
        for split, rows in self.rows.items():
            for question, image in rows.drop_duplicates("question")[["question", "image"]].to_numpy():
                try:
                    processor.tokenize([question])
                except InputError as error:
                    faults.append(f"{split} split, {image}: {error}")
        if faults:
            raise InputError("\n".join(faults))

    def figures(self) -> dict[str, float]:
        """What `all_results.json` holds."""
        figures = self.training_figures | {"skipped_rows": self.splits.skipped}
        for split, evaluation in self.evaluations.items():
            figures |= evaluation.flat("eval" if split == "validation" else split)
        return figures


def sample(rows: pd.DataFrame, limit: int | None) -> pd.DataFrame:
    """The same rows in every run, drawn at random: files are often sorted by category."""
    return (
        rows
        if limit is None or limit >= len(rows)
        else rows.sample(limit, random_state=0).sort_index().reset_index(drop=True)
    )
