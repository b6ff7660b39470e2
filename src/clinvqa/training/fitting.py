"""Trains a model on rows of the table."""

import logging
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from accelerate.utils import extract_model_from_parallel
from transformers import EvalPrediction
from transformers.trainer_utils import IntervalStrategy, SaveStrategy

from clinvqa.configuration.errors import InputError
from clinvqa.data.cache import cache_folder
from clinvqa.evaluation.metrics import score_classes
from clinvqa.features.batches import Collator
from clinvqa.modeling.backbones import is_frozen
from clinvqa.modeling.base import VQAModel
from clinvqa.modeling.reference import untuned_copy
from clinvqa.processing.processor import VQAProcessor
from clinvqa.settings.settings import Settings
from clinvqa.training.answers import class_weights, labelled
from clinvqa.training.limits import note_images
from clinvqa.training.resuming import require_same_run
from clinvqa.training.sampling import TrainingSet
from clinvqa.training.trainer import SampledTrainer

logger = logging.getLogger(__name__)
MAX_RUN_LENGTH = 8


@dataclass(frozen=True)
class Fit:
    figures: dict[str, float]
    history: list[dict[str, float]]  # Trainer's log


def feature_cache(settings: Settings) -> Path | None:
    return cache_folder("features", settings.data.cache_dir) if settings.run.feature_cache else None


def fit(
    model: VQAModel,
    processor: VQAProcessor,
    train: pd.DataFrame,
    validation: pd.DataFrame,
    settings: Settings,
    identity: dict[str, Any],
    resume_from: Path | None = None,
) -> Fit:
    """Trains the model in place. `identity` is what a run must share with this one to resume its checkpoints."""
    args, reference = copy(settings.run), untuned_copy(model.image_encoder) if settings.model.pretrained else None
    model.set_reference(None)  # training has no use for it
    if resume_from:
        require_same_run(resume_from, identity, model.config)
    if args.question_budget:
        args.num_train_epochs = min(args.num_train_epochs, max(1, args.question_budget // len(train)))
    length = f"{args.max_steps} steps" if args.max_steps > 0 else f"{args.num_train_epochs:g} epochs"
    logger.info("Training on %s questions for %s at a learning rate of %g", len(train), length, args.learning_rate)
    if validation.empty:  # a refit, which has no epoch to choose, and starts over if it is interrupted
        args.eval_strategy, args.save_strategy = IntervalStrategy.NO, SaveStrategy.NO
        args.load_best_model_at_end = args.eval_on_start = False
    examples = [example for example in labelled(train, model.config.id2label) if example.label >= 0]
    if rare := len(train) - len(examples):
        logger.info("%s training questions are left out, since their answers are rarer than --min_answer_count", rare)
    if settings.model.balance_answers:
        model.config.class_weights = class_weights(examples, model.config.num_labels, settings.model.balance_answers)

    frozen = is_frozen(model.image_encoder)
    views = 0 if not args.augment else args.cached_views if frozen and args.feature_cache else None
    run_length = 1 if frozen else min(MAX_RUN_LENGTH, max(1, args.per_device_train_batch_size // 2))
    training_set, held_out = TrainingSet(examples, views, run_length), labelled(validation, model.config.id2label)
    collator = Collator(model.to(args.device), processor, feature_cache(settings), args.bf16)
    with args.main_process_first(desc="the feature cache"):
        collator.prepare([*training_set.in_every_view(), *held_out])

    trainer = SampledTrainer(
        model,
        args,
        identity,
        data_collator=collator,
        train_dataset=training_set,
        eval_dataset=held_out,
        processing_class=processor,
        compute_metrics=epoch_figures,
        preprocess_logits_for_metrics=lambda logits, _: logits.argmax(1),
    )
    figures = trainer.train(resume_from).metrics
    if resume_from:  # Trainer adds up only the losses since then, and divides them by all steps
        figures = {name: value for name, value in figures.items() if name != "train_loss"}
        figures |= logged_loss(trainer.state.log_history)
    extract_model_from_parallel(model, keep_fp32_wrapper=False).eval()  # answers are given in full precision
    if not all(weight.isfinite().all() for weight in model.parameters() if weight.requires_grad):
        raise InputError("The model's weights are not finite, so its training diverged. Lower --learning_rate.")
    model.set_reference(reference and reference.to(model.device))
    model.set_familiar_images(*note_images(collator, examples, train))
    return Fit(figures | {"train_samples": len(examples), "train_rare_answer_samples": rare}, trainer.state.log_history)


def logged_loss(history: list[dict[str, float]]) -> dict[str, float]:
    entries = [entry for entry in history if "loss" in entry]
    if not entries:
        return {}
    steps = np.diff([entry["step"] for entry in entries], prepend=0)
    return {"train_loss": float(np.average([entry["loss"] for entry in entries], weights=steps))}


def epoch_figures(output: EvalPrediction) -> dict[str, float]:
    return score_classes(output.label_ids, output.predictions)
