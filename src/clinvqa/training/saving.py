"""Writes a run's output folder, and uploads the part of it that may leave the machine."""

import json
import shutil
from pathlib import Path

from huggingface_hub import HfApi

from clinvqa.configuration.export import remote_code
from clinvqa.data.tables.spreadsheet import write_csv
from clinvqa.processing.pipeline import VQAPipeline
from clinvqa.reporting.card import model_card
from clinvqa.reporting.report import html_report
from clinvqa.reporting.run import Run
from clinvqa.training.arguments import RunArguments
from clinvqa.training.experiment import Experiment
from clinvqa.training.output_folder import RESULT_FILES, remove_checkpoints
from clinvqa.training.provenance import SEEN_FILE, Seen
from clinvqa.training.settings import is_local

CHECKPOINT_FILES = (
    "README.md",
    "config.json",
    "model.safetensors",
    "processor_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
)
PREDICTION_COLUMNS = ["image", "question", "answer", "prediction", "score", "correct", "answer_type", "category"]


def save_model(vqa: VQAPipeline, experiment: Experiment) -> None:
    folder = Path(experiment.settings.run.output_dir)
    vqa.save_pretrained(folder)
    for weights in folder.glob("model*.safetensors"):  # safetensors lets only the owner read them
        shutil.copymode(folder / "config.json", weights)
    (folder / "README.md").write_text(model_card(describe(experiment), vqa.model.config), encoding="utf-8")
    (folder / SEEN_FILE).write_text(Seen.load(vqa.model.config.trained_on, experiment.settings.data).to_json())
    remove_checkpoints(folder)


def save_results(vqa: VQAPipeline | None, experiment: Experiment) -> None:
    folder = Path(experiment.settings.run.output_dir)
    folder.mkdir(parents=True, exist_ok=True)
    figures, predictions, report = (folder / name for name in RESULT_FILES)
    figures.write_text(json.dumps(experiment.figures(), indent=2, sort_keys=True) + "\n", encoding="utf-8")
    if test := experiment.evaluations.get("test"):
        write_csv(
            test.rows.assign(answer=test.rows["answers"].map(lambda answers: "".join(answers[:1])))[PREDICTION_COLUMNS],
            predictions,
        )
    else:
        predictions.unlink(missing_ok=True)  # an earlier model's
    report.write_text(html_report(describe(experiment), vqa), encoding="utf-8")


def push_model(args: RunArguments) -> str:
    """One commit of a fixed list of files. The repository has passed `open_repository`."""
    api, repo_id = HfApi(token=args.hub_token), args.hub_model_id
    if args.hub_revision:
        api.create_branch(repo_id, branch=args.hub_revision, exist_ok=True)
    files = [*CHECKPOINT_FILES, *remote_code()]
    return api.upload_folder(
        repo_id=repo_id, folder_path=args.output_dir, allow_patterns=files, revision=args.hub_revision
    ).commit_url


def describe(experiment: Experiment) -> Run:
    settings, splits = experiment.settings, experiment.splits
    model = settings.model
    parts = [model.image_backbone, model.text_backbone, model.language_backbone] if model.pretrained else []
    if settings.config.get("question_encoder") == "lstm":
        parts = parts[:1]
    if model.model_name_or_path:
        parts = [model.model_name_or_path]
    if settings.run.predictions_file:  # some other model's answers
        parts = []
    seen = {name: set(rows["digest"]) for name, rows in experiment.rows.items()}
    test = seen.get("test", set())
    return Run(
        name=(settings.run.hub_model_id or Path(settings.run.output_dir).resolve().name),
        source=splits.source,
        command=settings.command(splits.source.hub_id),
        evaluations=experiment.evaluations,
        backbones=list(dict.fromkeys(part for part in parts if part and not is_local(part))),
        train_samples=int(experiment.training_figures.get("train_samples", 0)),
        skipped_rows=splits.skipped,
        shared_images=len(test & (seen.get("train", set()) | experiment.seen_images)) / max(len(test), 1),
        history=experiment.history,
    )
