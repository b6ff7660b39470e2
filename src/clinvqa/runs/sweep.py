"""Runs variants over seeds or folds, and tabulates them."""

import json
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id

from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.cache import write_whole
from clinvqa.data.loading import Splits, load_splits
from clinvqa.data.splits import folds, random_splits
from clinvqa.data.table import SPLITS
from clinvqa.data.tables.spreadsheet import write_csv
from clinvqa.disk import disk_fault, writing_to
from clinvqa.runs.isolation import isolated
from clinvqa.runs.learning import learn
from clinvqa.runs.output_folder import OutputFolder
from clinvqa.runs.output_folder.ownership import TABLE
from clinvqa.runs.provenance import require_unseen, splits_for, table_key
from clinvqa.runs.questions import readable_for_training
from clinvqa.runs.results import describe, tested
from clinvqa.settings.arguments import RunArguments
from clinvqa.settings.parsing import Flags
from clinvqa.settings.recipe import SWEEPS, beside, read_yaml
from clinvqa.settings.settings import PARSER, Settings, flags_without_effect, make_settings
from clinvqa.training.resuming import is_own, numbered_folders, read_object, remove_checkpoints

logger = logging.getLogger(__name__)
RECORD = "run.json"
FIGURES = (
    "accuracy",
    "open_accuracy",
    "closed_accuracy",
    "balanced_accuracy",
    "macro_f1",
    "macro_recall",
    "question_only_accuracy",
    "question_only_balanced_accuracy",
)


@dataclass
class Protocol:
    seeds: int = 1
    folds: int | None = None
    random_splits: int | None = None
    pool: Sequence[str] = SPLITS  # the splits that folds and random splits are cut from

    def cuts(self, data: DataArguments, checkpoint: str | None) -> dict[str, Splits]:
        if not (self.folds or self.random_splits):
            return {"": splits_for(data, checkpoint, for_training=True)[0]}
        splits = load_splits(data)
        require_unseen(splits, checkpoint, data)
        rows = splits.rows[splits.rows["split"].isin(self.pool) & (splits.rows["answers"].map(len) > 0)]
        name, cut = ("fold", folds) if self.folds else ("split", random_splits)
        tables = cut(rows, self.folds or self.random_splits or 0, data.split_seed)
        return {f"{name}-{number}-": replace(splits, rows=table) for number, table in enumerate(tables)}


def sweep(name: str, protocol: Protocol, only: Sequence[str] | None = None, **flags: Any) -> pd.DataFrame:
    """Runs a sweep file's variants, each with these flags of `train`. Outside `only`, nothing is trained."""
    with isolated(flags.get("hub_token")):
        variants = read_variants(name, flags)
        if unknown := set(only or ()) - variants.keys():
            raise InputError(f"There is no variant {min(unknown)!r}, only {', '.join(map(repr, variants))}.")
        parsed = {title: make_settings(**own) for title, own in variants.items()}  # a mistyped flag stops it at once
        for settings in parsed.values():
            require_training_alone(settings.run)
        args = settings.run
        with OutputFolder(Path(flags["output_dir"]), args.should_save) as folder:
            folder.require_free([TABLE], replace=True)
            table = tabulate(list(run_variants(variants, parsed, protocol, folder.path, only)))
            if args.should_save:
                with folder.writing() as place:
                    write_csv(table, place / TABLE)
    return table


def read_variants(name: str, flags: Flags) -> dict[str, Flags]:
    """Each variant's flags: the file's `flags`, then the user's, then the variant's own."""
    sweep = read_yaml(name, SWEEPS)
    common, variants = sweep.get("flags") or {}, sweep.get("variants")
    well_formed = isinstance(common, dict) and isinstance(variants, dict) and sweep.keys() <= {"flags", "variants"}
    if not well_formed or not variants or not all(isinstance(own, dict | None) for own in variants.values()):
        raise InputError(f"{name} must hold `variants`, each a name with its flags, and may hold `flags` for all.")
    if len({folder_name(str(title)) for title in variants}) < len(variants):
        raise InputError(f"{name}: the variants' names must differ in their letters or digits.")
    shared = PARSER.checked(beside(name, common) | flags)
    own_flags = {str(title): PARSER.checked(beside(name, own or {})) for title, own in variants.items()}
    if "output_dir" in common or any("output_dir" in own for own in own_flags.values()):
        raise InputError(f"{name} cannot set --output_dir: give it on the command line.")
    # A shared flag is for the variants that can use it. One that none can use stays, and is refused.
    idle = {title: flags_without_effect(shared | own) - own.keys() for title, own in own_flags.items()}
    useless = set.intersection(*idle.values())
    return {
        title: {flag: value for flag, value in (shared | own).items() if flag not in idle[title] - useless}
        for title, own in own_flags.items()
    }


def require_training_alone(args: RunArguments) -> None:
    if not args.do_train or args.push_when_done or args.resume_from_checkpoint:
        raise InputError(
            "A sweep trains each variant, keeps no model and continues by itself. So it takes neither --push_to_hub, "
            "--resume_from_checkpoint and --predictions_file, nor --do_eval or --do_predict without --do_train."
        )


def run_variants(
    variants: dict[str, Flags],
    parsed: dict[str, Settings],
    protocol: Protocol,
    folder: Path,
    only: Sequence[str] | None,
) -> Iterator[dict[str, Any]]:
    """Yields the figures of each run, or why a variant could not be run."""
    datasets: dict[str, dict[str, Splits]] = {}
    for title, settings in parsed.items():
        if (key := repr((vars(settings.data), settings.model.model_name_or_path))) not in datasets:
            datasets[key] = protocol.cuts(settings.data, settings.model.model_name_or_path)
        try:
            for cut, splits in datasets[key].items():
                for seed in range(settings.run.seed, settings.run.seed + protocol.seeds):
                    place = folder / folder_name(title) / f"{cut}seed-{seed}"
                    if not only or title in only or (place / RECORD).is_file():
                        own = make_settings(**variants[title] | {"seed": seed, "output_dir": place})
                        # The table holds no figure that a twin's training would change.
                        own.run.calibration_twin = own.values.get("calibration_twin", False)
                        yield {"variant": title, **run_once(own, splits)}
        except OSError as error:  # such as a backbone that cannot be downloaded
            if disk_fault(error):
                raise
            logger.warning("%s was not run: %s", title, error)
            yield {"variant": title, "not_run": str(error).splitlines()[0]}


def run_once(settings: Settings, splits: Splits) -> dict[str, float]:
    """Trains and evaluates, unless an earlier sweep has. Only the figures are kept."""
    args, folder = settings.run, Path(settings.run.output_dir)
    flags = {
        name: value
        for name, value in settings.values.items()
        if not name.endswith(("_dir", "dataset", "tqdm", "token"))
    }
    identity = {"flags": flags, "data": table_key(splits), "backbones": local_backbones(settings)}
    if (folder / RECORD).exists():
        earlier = read_object(folder / RECORD)
        if earlier.get("identity") == identity:
            return earlier["figures"]
        if "identity" not in earlier:
            raise InputError(f"{folder / RECORD} is no sweep's. Move it, or choose another --output_dir.")
        if not args.overwrite_output_dir:
            raise InputError(
                f"{folder} holds a run with other flags or data. Choose another --output_dir, or run it anew with "
                "--overwrite_output_dir."
            )

    if foreign := [path for path in numbered_folders(folder) if not is_own(path)]:
        raise InputError(f"{foreign[0]} is no sweep's. Move it, or choose another --output_dir.")
    require_backbones(settings)
    logger.info("Running %s", folder)
    splits = readable_for_training(splits, settings)
    run = describe(splits, settings, learn(splits, settings))
    if args.do_predict:
        run = tested(run, splits, settings)
    if args.should_save:
        with writing_to(folder):
            write_whole(folder / RECORD, json.dumps({"identity": identity, "figures": run.figures}, indent=2).encode())
        remove_checkpoints(folder)
    return run.figures


def require_backbones(settings: Settings) -> None:
    """A folder that is not there yet only holds up its own variant, as a download that fails does."""
    for name in (settings.model.image_backbone, settings.model.text_backbone, settings.model.language_backbone):
        if name and not Path(name).is_dir():
            try:
                validate_repo_id(name)
            except HFValidationError:
                raise FileNotFoundError(f"{name}: no such folder") from None


def local_backbones(settings: Settings) -> list[int]:
    """When the weights of each backbone that is a folder were written."""
    folders = (
        Path(value) for name, value in settings.values.items() if value and name.endswith(("_backbone", "_or_path"))
    )
    return [file.stat().st_mtime_ns for folder in folders for file in sorted(folder.glob("*.safetensors"))]


def tabulate(runs: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """A row for each variant, with the mean and the standard deviation of each figure over its runs."""
    table = pd.DataFrame(runs)
    variants = table.groupby("variant", sort=False)
    names = [name for split in ("eval", "test") for figure in FIGURES if (name := f"{split}_{figure}") in table]
    columns = {"runs": variants.size() - (variants["not_run"].count() if "not_run" in table else 0)}
    for name in names:
        columns |= {name: variants[name].mean(), f"{name}_sd": variants[name].std()}
    if "not_run" in table:
        columns["not_run"] = variants["not_run"].first()
    return pd.DataFrame(columns).reset_index()


def folder_name(title: str) -> str:
    return re.sub(r"\W+", "-", title.casefold()).strip("-") or "variant"
