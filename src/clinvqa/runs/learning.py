"""From ready splits to a fitted, calibrated pipeline. Of files, it writes only the cache and Trainer's checkpoints."""

import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pandas as pd
from transformers import set_seed

from clinvqa.checkpoints import read_config
from clinvqa.configuration.errors import InputError
from clinvqa.data.splits import hold_out
from clinvqa.data.table import Splits
from clinvqa.evaluation.assessing import Examiner
from clinvqa.evaluation.calibrating import Calibration, calibrate, try_on
from clinvqa.evaluation.clinical.operating_points import aims_by_fact, choose_points, require_cases
from clinvqa.evaluation.clinical.subgroups import subgroup_columns
from clinvqa.evaluation.results import Evaluation
from clinvqa.features.store import fingerprint
from clinvqa.processing.pipeline import VQAPipeline
from clinvqa.runs.provenance import record_training, table_key
from clinvqa.settings.aims import Aim, read_aims
from clinvqa.settings.arguments import RunArguments
from clinvqa.settings.settings import Settings, public_value
from clinvqa.training.building import starting_model
from clinvqa.training.fitting import Fit, feature_cache, fit
from clinvqa.training.limits import note_wordings, trained_facts
from clinvqa.training.resuming import deciding_flags

logger = logging.getLogger(__name__)
MAX_REPEATED = 0.25  # of the validation questions, on groups of training; with more, its scores would not hold
MIN_TWIN_GROUPS = 20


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
    subgroup_columns(splits, args.subgroups)  # a wrong heading is refused before it costs a training
    aims = checked_aims(train, validation, splits, settings)
    calibration = calibration_on_new_patients(train, validation, splits, settings)
    vqa, result = fitted(train, validation, splits, settings, resume_from)
    evaluation = None
    if args.should_save:  # one process answers, so each question counts once
        calibration = calibration or calibrate([try_on(examiner(vqa, settings), validation)])
        calibration.apply(vqa.model.config)
        points = choose_points(examiner(vqa, settings), validation, aims, splits.facts)
        calibration = replace(calibration, operating_points=points)
        calibration.apply(vqa.model.config)
        evaluation = examiner(vqa, settings).assess(validation, train, splits.facts)
    if args.refit:
        del vqa  # two models may not fit in memory
        train = pd.concat([train, validation], ignore_index=True)
        vqa, refit = fitted(train, validation[:0], splits, settings)
        (calibration or Calibration()).apply(vqa.model.config)
        result = Fit(refit.figures, result.history)
    return Learned(vqa, train, evaluation, result)


def checked_aims(train: pd.DataFrame, validation: pd.DataFrame, splits: Splits, settings: Settings) -> dict[str, Aim]:
    """By fact. Without the flag, a checkpoint that is trained further keeps the aims of its operating points."""
    words, checkpoint = settings.run.operating_point, settings.model.model_name_or_path
    aims = read_aims(words or [])
    if words is None and checkpoint:
        points = {fact["name"]: fact.get("operating_point") for fact in read_config(checkpoint).get("facts") or []}
        aims = [
            Aim(f"{fact.name} {point['name']}", point["figure"], point["target"])
            for fact in splits.facts
            if (point := points.get(fact.name))
        ]
    try:
        by_fact = aims_by_fact(aims, splits.facts)
        for fact in splits.facts:
            if fact.name in by_fact:
                require_cases(by_fact[fact.name], fact, train, validation, settings.model.min_answer_count)
    except InputError as error:
        if words is None:
            error.add_note(f"The point comes from {checkpoint}; `--operating_point none` drops it.")
        raise
    return by_fact


def calibration_on_new_patients(
    train: pd.DataFrame, validation: pd.DataFrame, splits: Splits, settings: Settings
) -> Calibration | None:
    """Where validation repeats the training images, as in VQA-RAD, twins train on half and are tried on the rest."""
    rows = pd.concat([train, validation], ignore_index=True)
    repeated = validation["group"].isin(set(train["group"])).mean()
    if not settings.run.calibration_twin or repeated < MAX_REPEATED or rows["group"].nunique() < MIN_TWIN_GROUPS:
        return None
    logger.info("Validation repeats images or patients of training, so two twins set the scores for new ones")
    half, trials = hold_out(rows["group"].tolist(), 0.5, settings.data.split_seed), []
    for new in (half, ~half):
        twin, _ = fitted(rows[~new], validation[:0], splits, settings)
        if settings.run.should_save:
            trials.append(try_on(examiner(twin, settings), rows[new]))
    return calibrate(trials) if trials else None


def examiner(vqa: VQAPipeline, settings: Settings) -> Examiner:
    return Examiner(vqa, feature_cache(settings), settings.run.eval_batch_size)


def fitted(
    train: pd.DataFrame, validation: pd.DataFrame, splits: Splits, settings: Settings, resume_from: Path | None = None
) -> tuple[VQAPipeline, Fit]:
    set_seed(settings.run.seed)
    model, processor = starting_model(settings.model, settings.config, train)
    facts = trained_facts(splits.facts, train, model.config.id2label.values())
    model.config.trained_on = record_training(train, splits, settings.data, model.config.trained_on, validation.empty)
    identity = {
        "the table's rows, answers or splits": table_key(splits),
        "the backbones' weights": fingerprint(*model.backbones().values()),
        "the number of processes": settings.run.world_size,
        **{name: public_value(name[2:], value) for name, value in deciding_flags(settings.model).items()},
        **deciding_flags(settings.run),
    }
    result = fit(model, processor, train, validation, settings, identity, resume_from)
    model.config.facts = [asdict(fact) for fact in facts] or None
    if len(free_form := train[train["fact"] == ""]):
        model.config.wordings = asdict(note_wordings(free_form, model.config.id2label.values()))
    return VQAPipeline(model, processor=processor, device=model.device), result


def chosen_rows(splits: Splits, split: str, args: RunArguments) -> pd.DataFrame:
    """The split, or as many of its rows as a flag allows: the same in every run, and random, as files are sorted."""
    limits = {"train": args.max_train_samples, "validation": args.max_eval_samples, "test": args.max_predict_samples}
    rows, limit = splits[split], limits[split]
    if limit is None or limit >= len(rows):
        return rows
    return rows.sample(limit, random_state=0).sort_index().reset_index(drop=True)
