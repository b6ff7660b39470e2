"""`clinvqa train`: train and evaluate a model."""

import logging
from collections.abc import Sequence
from pathlib import Path

from clinvqa.checkpoints import load_checkpoint
from clinvqa.configuration.errors import InputError
from clinvqa.configuration.hub import open_repository
from clinvqa.evaluation.audit import audit
from clinvqa.evaluation.predictions_file import join_predictions
from clinvqa.evaluation.results import evaluate_rows
from clinvqa.process import tune_process
from clinvqa.processing.pipeline import VQAPipeline
from clinvqa.reporting.summary import summary
from clinvqa.training.experiment import Experiment
from clinvqa.training.output_folder import claim_output_folder
from clinvqa.training.provenance import splits_for
from clinvqa.training.saving import push_model, save_model, save_results
from clinvqa.training.settings import parse_settings

logger = logging.getLogger(__name__)


def main(argv: Sequence[str]) -> None:
    tune_process()
    settings = parse_settings(argv)
    args, checkpoint = settings.run, settings.model.model_name_or_path
    if not (args.do_train or args.predictions_file or checkpoint):
        raise InputError("Without training, name what to evaluate: --model_name_or_path or --predictions_file.")
    resume_from = claim_output_folder(args)

    with args.main_process_first(desc="the dataset"):
        splits, settings.data = splits_for(settings.data, checkpoint, args.do_train)
    if pushes := args.push_when_done and args.should_save:  # checked now, so that a refusal costs no training
        repo_id = args.hub_model_id or Path(args.output_dir).resolve().name
        args.hub_model_id = open_repository(repo_id, args.hub_private_repo, args.hub_token)

    experiment = Experiment(settings, splits)
    if args.predictions_file:
        vqa = None
        score_predictions(experiment, args.predictions_file)
    else:
        vqa = train(experiment, resume_from) if args.do_train else evaluate(experiment, str(checkpoint))

    if args.should_save:
        save_results(vqa, experiment)
        print(f"Saved to {args.output_dir}; open report.html there.", summary(experiment.evaluations), sep="\n")
    if pushes:
        print("Uploaded to", push_model(args))


def train(experiment: Experiment, resume_from: str | None) -> VQAPipeline:
    args = experiment.settings.run
    if args.should_save:
        logger.info(audit(experiment.splits).summary())
    model, processor = experiment.train(resume_from)
    if args.do_predict:
        experiment.evaluate(model, processor, "test")
    vqa = VQAPipeline(model, processor=processor, device=model.device)
    if args.should_save:
        save_model(vqa, experiment)
    return vqa


def evaluate(experiment: Experiment, checkpoint: str) -> VQAPipeline:
    model, processor = load_checkpoint(checkpoint)
    experiment.check_questions(processor)
    experiment.evaluate(model.requires_grad_(False), processor, "validation")
    if experiment.settings.run.do_predict:
        experiment.evaluate(model, processor, "test")
    return VQAPipeline(model, processor=processor, device=model.device)


def score_predictions(experiment: Experiment, path: str) -> None:
    if "test" not in experiment.rows:
        raise InputError(f"{experiment.settings.data.dataset_name} has no test split.")
    rows, train = join_predictions(experiment.rows["test"], path), experiment.rows.get("train")
    if missing := int((rows["prediction"] == "").sum()):
        if train is None:
            raise InputError(
                f"{path} answers {len(rows) - missing} of the {len(rows)} questions of a dataset that has no splits. "
                "Give its test rows alone, a `split` column, or the --split_by and --split_seed that cut it."
            )
        logger.warning("%s has no answer to %s test questions, which count as wrong", path, missing)
    evaluation = evaluate_rows(rows, None if train is None else set(train["answers"].str[0]), train)
    evaluation.overall["missing_predictions"] = missing
    experiment.evaluations["test"] = evaluation
