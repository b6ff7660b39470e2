"""`clinvqa train`: train and evaluate a model."""

import logging
from collections.abc import Sequence
from pathlib import Path

from clinvqa.checkpoints import load_checkpoint
from clinvqa.configuration.errors import InputError
from clinvqa.configuration.hub import open_repository
from clinvqa.data.loading import load_splits
from clinvqa.evaluation.audit import audit
from clinvqa.evaluation.predictions_file import join_predictions
from clinvqa.evaluation.results import evaluate_rows
from clinvqa.processing.pipeline import VQAPipeline
from clinvqa.reporting.summary import summary
from clinvqa.training.experiment import Experiment
from clinvqa.training.hardware import tune_process
from clinvqa.training.output_folder import claim_output_folder
from clinvqa.training.provenance import provenance, splits_to_evaluate
from clinvqa.training.saving import push_model, save_model, save_results
from clinvqa.training.settings import Settings, parse_settings

logger = logging.getLogger(__name__)


def main(argv: Sequence[str]) -> None:
    tune_process()
    settings = parse_settings(argv)
    args = settings.run
    resume_from = claim_output_folder(args)
    if args.push_when_done and not args.do_train:
        raise InputError("--push_to_hub uploads the model that a run trains, and this run trains none.")
    if args.do_train:
        experiment, vqa = train(settings, resume_from)
    elif args.predictions_file:
        experiment, vqa = score_predictions(settings, args.predictions_file), None
    else:
        experiment, vqa = evaluate(settings)
    if args.should_save:
        save_results(vqa, experiment)
        print(summary(experiment.evaluations), f"Saved to {args.output_dir}; open report.html there.", sep="\n")


def train(settings: Settings, resume_from: str | None) -> tuple[Experiment, VQAPipeline]:
    args = settings.run
    with args.main_process_first(desc="the dataset"):
        splits = load_splits(settings.data)
    repo_id = None
    if args.should_save:
        logger.info(audit(splits.table, splits.digests).summary())
        if args.push_when_done:  # now, so that a refusal costs no training
            repo_id = args.hub_model_id or Path(args.output_dir).resolve().name
            repo_id = args.hub_model_id = open_repository(repo_id, args.hub_private_repo, args.hub_token)

    experiment = Experiment(settings, splits)
    model, processor = experiment.train(resume_from)
    model.config.trained_on = provenance(splits, settings.data)
    if args.do_predict:
        experiment.evaluate(model, processor, "test")

    vqa = VQAPipeline(model, processor=processor, device=model.device)
    if args.should_save:
        save_model(vqa, experiment)
    if repo_id:
        logger.info("Uploaded to %s", push_model(repo_id, args))
    return experiment, vqa


def evaluate(settings: Settings) -> tuple[Experiment, VQAPipeline]:
    if not settings.model.model_name_or_path:
        raise InputError("Without training, name what to evaluate: --model_name_or_path or --predictions_file.")
    model, processor = load_checkpoint(settings.model.model_name_or_path, **settings.config)
    experiment = Experiment(settings, splits_to_evaluate(settings.data, model.config.trained_on))
    if not experiment.rows.keys() - {"train"}:
        raise InputError(f"{settings.data.dataset} has no validation or test split.")
    experiment.check_questions(processor)
    for split in ("validation", "test"):
        experiment.evaluate(model.requires_grad_(False), processor, split)
    return experiment, VQAPipeline(model, processor=processor, device=model.device)


def score_predictions(settings: Settings, path: str) -> Experiment:
    experiment = Experiment(settings, splits_to_evaluate(settings.data, None))
    if "test" not in experiment.rows:
        raise InputError(f"{settings.data.dataset} has no test split.")
    rows, train = join_predictions(experiment.rows["test"], path), experiment.rows.get("train")
    if missing := (rows["prediction"] == "").sum():
        logger.info("%s has no answer to %s test questions, which count as wrong", path, missing)
    experiment.evaluations["test"] = evaluate_rows(rows, None if train is None else set(train["answers"].str[0]), train)
    return experiment
