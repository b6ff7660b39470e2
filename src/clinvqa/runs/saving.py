"""Writes a run's files, and uploads those that may leave the machine."""

import json
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, HTTPError, OfflineModeIsEnabled

from clinvqa.configuration.errors import InputError
from clinvqa.configuration.hub import open_repository
from clinvqa.data.arguments import DataArguments
from clinvqa.data.tables.spreadsheet import to_cell, write_csv
from clinvqa.processing.pipeline import VQAPipeline
from clinvqa.reporting.card import model_card
from clinvqa.reporting.report import html_report
from clinvqa.reporting.run import Run
from clinvqa.runs.output_folder import OutputFolder
from clinvqa.runs.output_folder.ownership import CARD, FIGURES, PREDICTIONS, REPORT
from clinvqa.runs.provenance import SEEN_FILE, Seen
from clinvqa.settings.arguments import RunArguments


def save_model(vqa: VQAPipeline, run: Run, data: DataArguments, folder: OutputFolder) -> list[str]:
    """Puts the model and its figures so far in place of all that an earlier run wrote. Returns the model's files."""
    with folder.writing(in_place_of=folder.written()) as place:
        vqa.save_pretrained(place)
        share_weights(place)
        files = [path.name for path in place.iterdir()]
        private(place / SEEN_FILE).write_text(Seen.load(vqa.model.config.trained_on, data).to_json())
        write_figures(run, place)
    return files


def save_results(run: Run, folder: OutputFolder) -> None:
    """The report comes last and on its own, since it takes longest and no other file needs it."""
    with folder.writing(in_place_of=folder.written() & {PREDICTIONS, REPORT}) as place:
        write_figures(run, place)
        if "test" in run.evaluations:
            write_csv(run.predictions.rename(columns=to_cell), private(place / PREDICTIONS))
        if run.train_samples and run.pipeline:
            (place / CARD).write_text(model_card(run, run.pipeline.model.config), encoding="utf-8")
    report = html_report(run, run.pipeline)
    with folder.writing() as place:
        private(place / REPORT).write_text(report, encoding="utf-8")


def write_figures(run: Run, place: Path) -> None:
    (place / FIGURES).write_text(json.dumps(run.figures, indent=2, sort_keys=True) + "\n", encoding="utf-8")


def private(file: Path) -> Path:
    """Creates a file that only its owner can read, for what derives from single patients."""
    file.touch(mode=0o600)
    return file


def share_weights(place: Path) -> None:
    for weights in place.glob("*.safetensors"):  # safetensors lets only the owner read them
        shutil.copymode(place / "config.json", weights)


def open_hub(args: RunArguments) -> str:
    """The id of the repository, which is checked before training so that a refusal costs none."""
    repo_id = args.hub_model_id or Path(args.output_dir).resolve().name
    with reaching_hub(f"--push_to_hub cannot open {repo_id}"):
        return open_repository(repo_id, args.hub_private_repo, args.hub_token)


def push_model(repo_id: str, files: Collection[str], args: RunArguments) -> str:
    """One commit of the model's files and its card. Returns the commit's address."""
    api = HfApi(token=args.hub_token)
    with reaching_hub(f"The model is saved in {args.output_dir}, but was not uploaded"):
        if args.hub_revision:
            api.create_branch(repo_id, branch=args.hub_revision, exist_ok=True)
        return api.upload_folder(
            repo_id=repo_id, folder_path=args.output_dir, allow_patterns=[*files, CARD], revision=args.hub_revision
        ).commit_url


@contextmanager
def reaching_hub(failure: str) -> Iterator[None]:
    try:
        yield
    except HFValidationError as error:
        raise InputError(f"{failure}. Name it with --hub_model_id: {error}") from error
    except HfHubHTTPError as error:
        status = error.response.status_code
        advice = " Log in with `hf auth login`, with a token that may write there." if status in (401, 403) else ""
        raise ConnectionError(
            f"{failure}: the Hub answered {status}, {error.response.reason_phrase}.{advice}"
        ) from error
    except (HTTPError, OfflineModeIsEnabled) as error:
        raise ConnectionError(f"{failure}: the Hub cannot be reached ({error}).") from error
