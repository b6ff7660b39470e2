"""`clinvqa compare`: tell whether one run beats another."""

import argparse
import json
from collections.abc import Sequence

from clinvqa.runs.compare import compare


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        "clinvqa compare", description="Compare two runs on the same test rows, paired by patient."
    )
    parser.add_argument("run_a", metavar="RUN_A", help="The output folder of `clinvqa train` or `clinvqa evaluate`.")
    parser.add_argument(
        "run_b", metavar="RUN_B", help="Another. Each difference is this run's figure less the first's."
    )
    parser.add_argument("--json", action="store_true", help="Print one JSON object.")
    args = parser.parse_args(argv)
    comparison = compare(args.run_a, args.run_b)
    print(json.dumps(comparison.figures, indent=2) if args.json else comparison)
