"""Scores a checkpoint, or a file of any other model's answers, on a dataset."""

import logging
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from clinvqa.checkpoints import load_checkpoint
from clinvqa.configuration.errors import InputError
from clinvqa.data.table import InMemory, Splits
from clinvqa.evaluation.clinical.subgroups import subgroup_columns
from clinvqa.evaluation.predictions_file import join_predictions
from clinvqa.evaluation.results import evaluate_rows
from clinvqa.processing.pipeline import VQAPipeline
from clinvqa.reporting.run import Run
from clinvqa.runs.isolation import isolated
from clinvqa.runs.learning import chosen_rows
from clinvqa.runs.output_folder import OutputFolder
from clinvqa.runs.output_folder.ownership import RESULT_FILES
from clinvqa.runs.provenance import read_splits
from clinvqa.runs.questions import readable_rows
from clinvqa.runs.results import describe, tested, with_subgroups
from clinvqa.runs.saving import save_results
from clinvqa.settings.effects import EVALUATION_FLAGS
from clinvqa.settings.parsing import Flags
from clinvqa.settings.settings import Settings, make_settings

logger = logging.getLogger(__name__)


def evaluate(model: str | PathLike, data: str | PathLike | InMemory | None = None, **flags: Any) -> Run:
    """Scores a model on the rows that it was not trained on, and returns the run. Only with `output_dir` is it saved.

    Args:
        model: A checkpoint's folder or Hub id.
        data: Whatever `--dataset` takes, a DataFrame, a `Dataset` or a `DatasetDict`.
        flags: Any flag of `clinvqa evaluate`, such as `image_dir="scans"`.
    """
    flags = {name: value for name, value in with_dataset(data, flags).items() if value is not None}
    if "dataset" not in flags:
        raise InputError("Name the data to evaluate the model on.")
    if unknown := flags.keys() - EVALUATION_FLAGS - {"dataset", "revision"}:
        raise InputError(f"--{min(unknown)} is not a flag of clinvqa evaluate.")
    with isolated(flags.get("hub_token")):
        settings = make_settings(**flags | {"model_name_or_path": model, "do_eval": True})
        return run_evaluation(settings, save="output_dir" in flags)


def with_dataset(data: str | PathLike | InMemory | None, flags: Flags) -> Flags:
    if data is not None and "dataset" in flags:
        raise InputError("Give the data once: as the first argument, or as `dataset`.")
    return flags if data is None else flags | {"dataset": data}


def run_evaluation(settings: Settings, save: bool = True) -> Run:
    args, checkpoint = settings.run, settings.model.model_name_or_path
    if not (args.predictions_file or checkpoint):
        raise InputError("Without training, name what to evaluate: --model_name_or_path or --predictions_file.")
    if args.predictions_file and checkpoint:
        raise InputError("Name one thing to evaluate: --model_name_or_path or --predictions_file.")
    with OutputFolder(args.output_dir, save and args.should_save) as folder:
        if folder.active:
            require_no_other_model(folder, checkpoint)
            folder.require_free(RESULT_FILES, args.overwrite_output_dir)
        splits, settings = read_splits(settings)
        subgroup_columns(splits, args.subgroups)  # a wrong heading is refused before any image is scored
        run = score_file(splits, settings) if args.predictions_file else score_model(splits, settings)
        if folder.active:
            run = replace(run, output_dir=args.output_dir)
            save_results(run, folder)
        return run


def require_no_other_model(folder: OutputFolder, checkpoint: str | None) -> None:
    if "config.json" in folder.written() and not (checkpoint and Path(checkpoint).resolve() == folder.path.resolve()):
        raise InputError(f"{folder.path} holds a model, and these results are another's. Choose another --output_dir.")


def score_model(splits: Splits, settings: Settings) -> Run:
    checkpoint = str(settings.model.model_name_or_path)
    model, processor = load_checkpoint(checkpoint)
    splits = readable_rows(splits, processor.tokenizer, settings.data.skip_bad_rows)
    vqa = VQAPipeline(model.requires_grad_(False), processor=processor, device=settings.run.device)
    run = tested(describe(splits, settings, vqa=vqa), splits, settings, "validation")
    if settings.run.do_predict:
        run = tested(run, splits, settings)
    return run


def score_file(splits: Splits, settings: Settings) -> Run:
    path, train = str(settings.run.predictions_file), chosen_rows(splits, "train", settings.run)
    if splits["test"].empty:
        raise InputError(f"{settings.data.dataset_name} has no test split.")
    rows = join_predictions(splits["test"], path, splits.rows["image"].unique())
    if missing := int((rows["prediction"] == "").sum()):
        if train.empty:
            raise InputError(
                f"{path} answers {len(rows) - missing} of the {len(rows)} questions of a dataset that has no splits. "
                "Give its test rows alone, a `split` column, or the --split_by and --split_seed that cut it."
            )
        logger.warning("%s has no answer to %s test questions, which count as wrong", path, missing)
    known, train = (None, None) if train.empty else (set(train["answers"].str[0]), train)
    evaluation = with_subgroups(evaluate_rows(rows, known, train, facts=splits.facts), splits, settings)
    evaluation.overall["missing_predictions"] = missing
    return replace(describe(splits, settings), evaluations={"test": evaluation})
