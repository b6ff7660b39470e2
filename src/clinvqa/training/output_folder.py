"""Keeps a run from overwriting a model, and finds where an interrupted one stopped."""

import json
import shutil
from dataclasses import fields
from pathlib import Path

from transformers import PreTrainedConfig

from clinvqa.checkpoints import read_config
from clinvqa.configuration.errors import InputError
from clinvqa.training.arguments import TrainerArguments

RESULT_FILES = ("all_results.json", "predictions.csv", "report.html")


def claim_output_folder(args: TrainerArguments) -> str | None:
    """Returns the checkpoint to resume from, if any."""
    folder = Path(args.output_dir)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--output_dir {folder} is a file.")
    resume = resume_point(args) if args.resume_from_checkpoint else None
    own = resume is not None and resume.resolve().parent == folder.resolve()
    patterns = ("config.json", "*.safetensors", "checkpoint-*", *["README.md"] * args.do_train)
    held = [path for pattern in patterns for path in folder.glob(pattern)]
    if held and not (own or args.overwrite_output_dir):
        raise InputError(
            f"{folder} already holds {held[0].name}. Choose another --output_dir, replace it with "
            "--overwrite_output_dir, or continue an interrupted run with --resume_from_checkpoint latest."
        )
    with args.main_process_first():
        pass  # every process has looked before any writes
    return str(resume) if resume else None


def resume_point(args: TrainerArguments) -> Path:
    given = str(args.resume_from_checkpoint)
    place = Path(args.output_dir if given.lower() in ("latest", "true") else given)
    # The state is written last, so a checkpoint without it was cut off.
    states = [*place.glob("trainer_state.json"), *place.glob("checkpoint-*/trainer_state.json")]
    if not (whole := [state for state in states if state.stat().st_size]):
        raise InputError(f"--resume_from_checkpoint: {place} holds no complete checkpoint.")
    return max(whole, key=lambda state: (len(state.parent.name), state.parent.name)).parent


def require_same_model(config: PreTrainedConfig, checkpoint: str) -> None:
    """Trainer would load the weights under other answers, or go on with another cut of the data."""
    ours, theirs = json.loads(config.to_json_string()), read_config(checkpoint)
    compared = ours.keys() & {field.name for field in fields(config)} - {"transformers_version", "dtype"}
    if changed := [name for name in sorted(compared - set(config.sub_configs)) if ours[name] != theirs.get(name)]:
        raise InputError(f"{checkpoint} comes from a run with other data or flags: its {changed[0]} differs.")


def remove_checkpoints(folder: Path) -> None:
    for checkpoint in folder.glob("checkpoint-[0-9]*"):
        shutil.rmtree(checkpoint)
