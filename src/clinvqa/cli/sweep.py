"""`clinvqa sweep`: compare variants over seeds or folds."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from clinvqa.configuration.errors import InputError
from clinvqa.data.table import SPLITS
from clinvqa.process import is_first_process, tune_process
from clinvqa.runs.output_folder.ownership import TABLE
from clinvqa.runs.sweep import Protocol, sweep
from clinvqa.settings.recipe import SWEEPS, shipped_names
from clinvqa.settings.settings import PARSER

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
    if args.pool is not SPLITS and not (args.folds or args.random_splits):
        raise InputError("--pool would have no effect: it needs --folds or --random_splits.")

    tune_process()
    protocol = Protocol(args.seeds, args.folds, args.random_splits, args.pool)
    table = sweep(args.sweep, protocol, args.variants, output_dir=args.output_dir, **PARSER.given(flags))
    if is_first_process():
        print(table.filter(regex=SHOWN).to_string(index=False, float_format="{:.3f}".format, na_rep=""))
        print(f"All figures are in {args.output_dir / TABLE}.")
    if not table["runs"].any():
        raise InputError("No variant could be run.")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)
