"""Trains a model, saves it and reports on it."""

import logging
from dataclasses import replace
from os import PathLike
from typing import Any

from clinvqa.configuration.export import remote_code
from clinvqa.data.table import InMemory
from clinvqa.evaluation.audit import audit
from clinvqa.reporting.run import Run
from clinvqa.runs.evaluate import run_evaluation, with_dataset
from clinvqa.runs.isolation import isolated
from clinvqa.runs.learning import learn
from clinvqa.runs.output_folder import OutputFolder
from clinvqa.runs.output_folder.ownership import CARD, MODEL_FILES, RESULT_FILES
from clinvqa.runs.provenance import SEEN_FILE, read_splits
from clinvqa.runs.questions import readable_for_training
from clinvqa.runs.results import describe, tested
from clinvqa.runs.saving import open_hub, push_model, save_model, save_results
from clinvqa.settings.effects import EVALUATION_FLAGS
from clinvqa.settings.settings import Settings, make_settings
from clinvqa.training.resuming import remove_checkpoints

logger = logging.getLogger(__name__)
WHAT_TO_EVALUATE = {"dataset", "model_name_or_path", "predictions_file", "recipe", "max_train_samples"}
WHAT_TO_EVALUATE |= {"do_train", "do_eval", "do_predict", "revision"}


def train(data: str | PathLike | InMemory | None = None, **flags: Any) -> Run:
    """Trains a model, saves it in `output_dir`, and returns the run with its `figures`, `predictions` and `pipeline`.

    Args:
        data: Whatever `--dataset` takes, a DataFrame, a `Dataset` or a `DatasetDict`.
        flags: Any flag of `clinvqa train`, such as `recipe="q2a-best"` or `num_train_epochs=5`.
    """
    with isolated(flags.get("hub_token")):
        settings = make_settings(**with_dataset(data, flags))
        if settings.run.do_train:
            return run_training(settings)
        # transformers' users evaluate by adding --do_eval to the command that trained.
        if unused := sorted(flags.keys() - EVALUATION_FLAGS - WHAT_TO_EVALUATE):
            logger.warning("This run does not train, so it has no use for --%s.", ", --".join(unused))
        return run_evaluation(settings)


def run_training(settings: Settings) -> Run:
    args = settings.run
    with OutputFolder(args.output_dir, args.should_save) as folder:
        resume_from = folder.claim_for_training([*MODEL_FILES, *remote_code(), SEEN_FILE, CARD, *RESULT_FILES], args)
        splits, settings = read_splits(settings)
        splits = readable_for_training(splits, settings)
        repo_id = open_hub(args) if args.push_when_done and args.should_save else None
        if args.should_save:
            logger.info(audit(splits).summary())

        learned = learn(splits, settings, resume_from)
        run = describe(splits, settings, learned)
        if not args.should_save:
            return run
        model_files = save_model(learned.pipeline, run, settings.data, folder)

        if args.do_predict:
            run = tested(run, splits, settings)
        run = replace(run, name=repo_id or run.name, output_dir=args.output_dir)
        save_results(run, folder)
        if repo_id:
            run = replace(run, hub_url=push_model(repo_id, model_files, args))
        remove_checkpoints(folder.path)  # until here, resuming would finish the run
        return run
