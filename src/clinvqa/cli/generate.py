"""`clinvqa generate`: turn frame-wise annotations into questions."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from clinvqa.configuration.errors import InputError
from clinvqa.data.video.generation import TABLE_NAME, generate
from clinvqa.data.video.question_templates import DEFAULT_TEMPLATES, read_templates


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("clinvqa generate", description="Turn frame-wise annotations into questions.")
    parser.add_argument("annotations", type=Path, help="a table with a row for each frame, or each instrument on it")
    parser.add_argument("--output_dir", type=Path, required=True, help="the folder to write, for use as --dataset")
    parser.add_argument("--templates", type=Path, default=DEFAULT_TEMPLATES, help="a YAML file (default: %(default)s)")
    parser.add_argument("--image_dir", help="where the frames are (default: beside the table)")
    parser.add_argument("--overwrite_output_dir", action="store_true", help=f"replace an existing {TABLE_NAME}")
    args = parser.parse_args(argv)

    table = args.output_dir / TABLE_NAME
    if table.exists() and not args.overwrite_output_dir:
        raise InputError(f"{table} exists; choose another --output_dir, or pass --overwrite_output_dir")
    result = generate(args.annotations, read_templates(args.templates), args.output_dir, args.image_dir)

    print(f"Wrote {result.questions.total():,} questions on {result.frames:,} frames to {table}")
    for category, count in result.questions.items():
        print(f"  {category}: {count:,}")
    print(f"Left out {result.ambiguous:,} questions that have several answers on their frame")
    for template in result.unused:
        print(f'Left out "{template.question}": the annotations lack a column of {", ".join(template.fields)}')
