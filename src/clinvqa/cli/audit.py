"""`clinvqa audit`: count a dataset and find its leaks and faults."""

import argparse
import json
from collections.abc import Sequence
from dataclasses import fields

from clinvqa.data.arguments import DataArguments
from clinvqa.data.loading import load_splits, load_uncut
from clinvqa.evaluation.audit import Audit, audit


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("clinvqa audit", description="Count a dataset and find its leaks and faults.")
    dataset, *flags = fields(DataArguments)
    parser.add_argument("dataset", help=dataset.metadata["help"])
    parser.add_argument("--json", action="store_true", help="Print one JSON object.")
    # The flags of training, without HfArgumentParser, whose import would take longer than most audits.
    for flag in flags:
        if flag.type is bool:
            parser.add_argument(f"--{flag.name}", action="store_true", help=flag.metadata["help"])
        elif flag.type in (list[str], list[str] | None):
            parser.add_argument(f"--{flag.name}", nargs="+", default=argparse.SUPPRESS, help=flag.metadata["help"])
        else:
            kind = int if flag.type is int else str
            parser.add_argument(f"--{flag.name}", type=kind, default=flag.default, help=flag.metadata["help"])
    options = vars(parser.parse_args(argv))
    as_json = options.pop("json")

    result = _audit(DataArguments(**options))
    print(json.dumps(result.to_json()) if as_json else result.details())


def _audit(args: DataArguments) -> Audit:
    if args.split_by or args.reviews:
        return audit(load_splits(args))
    splits, findings = load_uncut(args)
    return audit(splits, sorted(findings.unreadable.values()), list(findings.faults.values()))
