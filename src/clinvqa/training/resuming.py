"""The checkpoints of a training that is under way: which are its own, and which run may resume them."""

import json
import re
import shutil
from collections.abc import Collection
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedConfig

from clinvqa.configuration.errors import InputError
from clinvqa.configuration.export import ENTRY
from clinvqa.settings.arguments import TrainerArguments

IDENTITY_FILE = "run_identity.json"
DISCARDED = ".discarded-checkpoint"
# Parts of the names of flags that change neither the weights nor what the card says of them.
FREE_FLAGS = re.compile(
    r"_dir$|hub|resume|run_name|report_to|project|trackio|tqdm|^log|^do_|^ddp_|^dataloader_|^save_total|^use_cpu$"
    r"|_checkpointing|^per_device_eval|^max_predict|^local_rank$|^feature_cache$|_config$|^debug$|^skip_memory"
    r"|^subgroups$"
)


def numbered_folders(folder: Path) -> list[Path]:
    """All that Trainer might write into, from the first step to the last."""
    paths = [path for path in folder.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", path.name)]
    return sorted(paths, key=lambda path: (len(path.name), path.name))


def own_checkpoints(folder: Path) -> list[Path]:
    return list(filter(is_own, numbered_folders(folder)))


def whole_checkpoints(folder: Path) -> list[Path]:
    """Those in the folder, or the folder itself. The state is written last, so one without it was cut off."""
    return [path for path in (*own_checkpoints(folder), folder) if read_object(path / "trainer_state.json")]


def is_own(checkpoint: Path) -> bool:
    if checkpoint.is_symlink() or not checkpoint.is_dir():
        return False
    names = {path.name for path in checkpoint.iterdir()}
    if not names or names & {IDENTITY_FILE, f"{ENTRY}.py"}:
        return True
    return "training_args.bin" in names and b"clinvqa." in (checkpoint / "training_args.bin").read_bytes()


def begin_checkpoint(checkpoint: Path, identity: dict[str, Any]) -> None:
    (checkpoint / "trainer_state.json").unlink(missing_ok=True)  # until it is whole again
    checkpoint.mkdir(mode=0o700, exist_ok=True)  # Trainer stores every flag there, a token too
    (checkpoint / IDENTITY_FILE).write_text(json.dumps(identity, indent=2), encoding="utf-8")


def remove_checkpoints(folder: Path, but: Collection[Path] = ()) -> None:
    shutil.rmtree(folder / DISCARDED, ignore_errors=True)
    for checkpoint in own_checkpoints(folder):
        if checkpoint not in but:
            shutil.rmtree(checkpoint.rename(folder / DISCARDED))  # half of one is never taken for a whole one


def resume_point(args: TrainerArguments) -> Path | None:
    if not (given := args.resume_from_checkpoint):
        return None
    place = Path(args.output_dir if given.lower() in ("latest", "true") else given)
    if not (whole := whole_checkpoints(place)):
        raise InputError(f"--resume_from_checkpoint: {place} holds no complete checkpoint.")
    if not (whole[-1] / "optimizer.pt").is_file():
        raise InputError(f"--resume_from_checkpoint: {whole[-1]} has no optimiser, as after --save_only_model.")
    return whole[-1]


def deciding_flags(*arguments: Any) -> dict[str, Any]:
    """The values in these dataclasses that a resumed run may not change."""
    values = {field.name: getattr(owner, field.name) for owner in arguments for field in fields(owner)}
    return {f"--{name}": value for name, value in values.items() if not FREE_FLAGS.search(name)}


def require_same_run(checkpoint: Path, identity: dict[str, Any], config: PreTrainedConfig | None = None) -> None:
    """Trainer would go on with other data, other answers or its stored learning rate, and say nothing."""
    ours, theirs = json.loads(json.dumps(identity)), read_object(checkpoint / IDENTITY_FILE)
    if not theirs:  # the first release stored none
        rates = torch.load(checkpoint / "scheduler.pt").get("base_lrs", [])
        theirs = {"--learning_rate": max(rates)} if rates and ours["--learning_rate"] not in rates else {}
    if config is not None:
        stored = read_object(checkpoint / "config.json")
        compared = {field.name for field in fields(config)} - {"transformers_version", "dtype", "format_version"}
        for name, value in json.loads(config.to_json_string()).items():
            if name in stored and name in compared - set(config.sub_configs):
                ours[f"its config's {name}"], theirs[f"its config's {name}"] = value, stored[name]
    changes = [
        f"{name} was {json.dumps(theirs[name])} and is {json.dumps(value)}" if name[0] == "-" else f"{name} changed"
        for name, value in ours.items()
        if theirs.get(name, value) != value
    ]
    if changes:
        raise InputError(
            f"{checkpoint} comes from a run with other data or flags: {'; '.join(changes)}. "
            "Resume with what that run had, or start anew with --overwrite_output_dir in place of resuming."
        )


def read_object(file: Path) -> dict[str, Any]:
    """A JSON object, or an empty one if the file is missing, cut short or holds something else."""
    try:
        content = json.loads(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}
