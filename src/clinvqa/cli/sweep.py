"""`clinvqa sweep`: compare variants over seeds or folds."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from accelerate import PartialState

from clinvqa.configuration.errors import InputError
from clinvqa.data.table import SPLITS
from clinvqa.data.tables.spreadsheet import write_csv
from clinvqa.process import tune_process
from clinvqa.training.recipe import shipped_names
from clinvqa.training.sweep import SWEEPS, Protocol, read_variants, run_sweep, tabulate

SHOWN = r"^(variant|runs|not_run|(eval|test)_(balanced_)?accuracy(_sd)?)$"


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        "clinvqa sweep",
        description="Compare variants over seeds or folds. Run it again to continue where it stopped.",
        epilog="Any flag of `clinvqa train` applies to all variants.",
        allow_abbrev=False,
    )
    parser.add_argument("sweep", help=f"A YAML file, or one of {', '.join(shipped_names(SWEEPS))}.")
    parser.add_argument("--output_dir", type=Path, default=Path("out/sweep"), help="For results.csv and each run.")
    parser.add_argument("--variants", nargs="+", metavar="NAME", help="Run only these.")
    parser.add_argument("--seeds", type=positive, default=1, help="How many seeds, counting up from --seed.")
    cuts = parser.add_mutually_exclusive_group()
    cuts.add_argument("--folds", type=positive, help="Grouped k-fold: no patient, video or image is on both sides.")
    cuts.add_argument("--random_splits", type=positive, help="Random 80/20 splits by question, which share images.")
    parser.add_argument("--pool", nargs="+", choices=SPLITS, default=SPLITS, help="The splits that those are cut from.")
    args, flags = parser.parse_known_args(argv)

    tune_process()
    protocol = Protocol(args.seeds, args.folds, args.random_splits, args.pool)
    table = tabulate(list(run_sweep(read_variants(args.sweep, flags), protocol, args.output_dir, args.variants)))
    if PartialState().is_main_process:
        args.output_dir.mkdir(parents=True, exist_ok=True)
        write_csv(table, args.output_dir / "results.csv")
        print(table.filter(regex=SHOWN).to_string(index=False, float_format="{:.3f}".format, na_rep=""))
        print(f"All figures are in {args.output_dir / 'results.csv'}.")
    if not table["runs"].any():
        raise InputError("No variant could be run.")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)
