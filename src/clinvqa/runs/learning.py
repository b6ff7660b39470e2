"""From ready splits to a fitted, calibrated pipeline. Of files, it writes only the cache and Trainer's checkpoints."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from transformers import set_seed

from clinvqa.data.table import Splits
from clinvqa.evaluation.assessing import answer, assess, calibration
from clinvqa.evaluation.results import Evaluation
from clinvqa.features.store import fingerprint
from clinvqa.processing.pipeline import VQAPipeline
from clinvqa.runs.provenance import record_training, table_key
from clinvqa.settings.arguments import RunArguments
from clinvqa.settings.settings import Settings, public_value
from clinvqa.training.building import starting_model
from clinvqa.training.fitting import Fit, feature_cache, fit
from clinvqa.training.resuming import deciding_flags, require_same_run


@dataclass(frozen=True)
class Learned:
    pipeline: VQAPipeline
    train: pd.DataFrame  # the rows that it was trained on
    validation: Evaluation | None  # only in the process that saves
    fit: Fit


def learn(splits: Splits, settings: Settings, resume_from: Path | None = None) -> Learned:
    """Fits a model, then calibrates it on the validation split. A refit keeps that calibration and those figures."""
    args = settings.run
    train, validation = chosen_rows(splits, "train", args), chosen_rows(splits, "validation", args)
    vqa, result = fitted(train, validation, splits, settings, resume_from)
    evaluation = None
    if args.should_save:  # one process answers, so each question counts once
        logits = answer(vqa, validation, feature_cache(settings), args.eval_batch_size)
        vqa.model.config.temperature, vqa.model.config.score_ceiling = calibration(vqa.model, validation, logits)
        evaluation = assess(vqa.model, validation, logits, train)
    if args.refit:
        first, train = vqa.model.config, pd.concat([train, validation], ignore_index=True)
        del vqa  # two models may not fit in memory
        vqa, refit = fitted(train, validation[:0], splits, settings)
        vqa.model.config.temperature, vqa.model.config.score_ceiling = first.temperature, first.score_ceiling
        result = Fit(refit.figures, result.history)
    return Learned(vqa, train, evaluation, result)


def fitted(
    train: pd.DataFrame, validation: pd.DataFrame, splits: Splits, settings: Settings, resume_from: Path | None = None
) -> tuple[VQAPipeline, Fit]:
    set_seed(settings.run.seed)
    model, processor = starting_model(settings.model, settings.config, train)
    model.config.trained_on = record_training(train, splits, settings.data, model.config.trained_on, validation.empty)
    identity = {
        "the table's rows, answers or splits": table_key(splits),
        "the backbones' weights": fingerprint(*model.backbones().values()),
        "the number of processes": settings.run.world_size,
        **{name: public_value(name[2:], value) for name, value in deciding_flags(settings.model).items()},
        **deciding_flags(settings.run),
    }
    if resume_from:
        require_same_run(resume_from, identity, model.config)
    result = fit(model, processor, train, validation, settings, identity, resume_from)
    return VQAPipeline(model, processor=processor, device=model.device), result


def chosen_rows(splits: Splits, split: str, args: RunArguments) -> pd.DataFrame:
    """The split, or as many of its rows as a flag allows: the same in every run, and random, as files are sorted."""
    limits = {"train": args.max_train_samples, "validation": args.max_eval_samples, "test": args.max_predict_samples}
    rows, limit = splits[split], limits[split]
    if limit is None or limit >= len(rows):
        return rows
    return rows.sample(limit, random_state=0).sort_index().reset_index(drop=True)
