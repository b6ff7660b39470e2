"""Compares two runs on the same test rows, from their `predictions.csv`."""

import json
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from clinvqa.configuration.errors import InputError
from clinvqa.configuration.facts import Fact
from clinvqa.data.tables.files import read_table_file
from clinvqa.data.tables.spreadsheet import from_cell
from clinvqa.evaluation.comparison import Comparison, compare_rows
from clinvqa.processing.answers import normalize_answer

if TYPE_CHECKING:  # comparing files needs no model, whose import takes seconds
    from clinvqa.reporting.run import Run

ANSWERS = ["question", "answer", "prediction", "correct"]
PAIRING = ["image_hash", "group_hash", "fact"]
EVALUATE_AGAIN = "`clinvqa evaluate MODEL DATASET --output_dir FOLDER`"


def compare(run_a: "str | PathLike | Run", run_b: "str | PathLike | Run") -> Comparison:
    """How the second run's figures differ from the first's, each with a 95% interval and a p-value, paired by patient.

    Args:
        run_a: A run's output folder, its `predictions.csv`, or what `train` or `evaluate` returned.
        run_b: Another, with the same test rows.
    """
    name_a, rows_a, facts_a = open_run(run_a)
    name_b, rows_b, facts_b = open_run(run_b)
    first, second = by_identity(rows_a, name_a), by_identity(rows_b, name_b)
    require_same_rows(first.index, second.index, name_a, name_b)
    first, second = first.reset_index(drop=True), second.loc[first.index].reset_index(drop=True)
    shared = {
        "group": joined_groups(first["group_hash"], second["group_hash"]),
        "fact": first["fact"].mask(first["fact"] == "", second["fact"]),
        "answers": [[answer] for answer in first["answer"]],
    }
    first, second = first.assign(**shared), second.assign(**shared)
    differences = compare_rows(first, second, facts_of(first, [*facts_a, *facts_b]))
    return Comparison((name_a, name_b), first["group"].nunique(), differences)


def open_run(run: "str | PathLike | Run") -> tuple[str, pd.DataFrame, list[Fact]]:
    """Its name, its predictions, and its model's facts if the model is at hand."""
    if not isinstance(run, str | PathLike):
        facts = list(run.pipeline.reader.facts.values()) if run.pipeline else []
        return run.output_dir or run.name, run.predictions, facts
    file = Path(run) if Path(run).is_file() else Path(run, "predictions.csv")
    if not file.is_file():
        problem = "holds no predictions.csv" if Path(run).is_dir() else "does not exist"
        raise InputError(f"{run} {problem}. Name the output folder of a run with a test split, or of {EVALUATE_AGAIN}.")
    try:
        lines = [cells for _, cells in read_table_file(file, [*ANSWERS, *PAIRING])]
    except InputError as error:
        raise InputError(
            f"{error}\nThis is not a table that compare reads. Write one with {EVALUATE_AGAIN}."
        ) from error
    rows = pd.DataFrame(lines, columns=[*ANSWERS, *PAIRING]).map(from_cell)
    rows["correct"] = rows["correct"].map(lambda cell: {"true": True, "false": False}.get(cell.lower()))
    return fspath(run), rows, stored_facts(file.with_name("config.json"))


def stored_facts(config: Path) -> list[Fact]:
    if not config.is_file():
        return []
    try:
        return [Fact(**fields) for fields in json.loads(config.read_bytes()).get("facts") or []]
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{config} is damaged: {error}") from error


def by_identity(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    """The scored rows, indexed by what makes two of them the same case wherever their files lie."""
    rows = rows[rows["answer"] != ""]
    if rows.empty:
        raise InputError(f"{name} has no test question with a reference answer, so there is nothing to compare.")
    if rows["correct"].isna().any():
        raise InputError(f"{name}: the column `correct` must be True or False in every row that has an answer.")
    parts = [rows["image_hash"], rows["question"].map(normalize_answer), rows["answer"].map(normalize_answer)]
    return rows.set_axis(pd.MultiIndex.from_arrays([*parts, rows.groupby(parts).cumcount()]))


def require_same_rows(first: pd.Index, second: pd.Index, name_a: str, name_b: str) -> None:
    if (shared := len(first.intersection(second))) == len(first) == len(second):
        return
    same_images = set(first.get_level_values(0)) == set(second.get_level_values(0))
    cause = "The images are the same, but questions or reference answers differ. " if same_images else ""
    raise InputError(
        f"The runs were tested on different rows: {name_a} has {len(first):,}, {name_b} has {len(second):,}, and they "
        f"share {shared:,}. {cause}Score both models on one table that neither was trained on, with {EVALUATE_AGAIN}."
    )


def joined_groups(first: pd.Series, second: pd.Series) -> np.ndarray:
    """Rows belong to one patient if either run says so."""
    one, other = pd.factorize(first)[0], pd.factorize(second)[0] + len(first)
    links = sparse.coo_array((np.ones(len(one)), (one, other)), shape=(2 * len(one), 2 * len(one)))
    return connected_components(links, directed=False)[1][one]


def facts_of(rows: pd.DataFrame, known: list[Fact]) -> list[Fact]:
    """The rows name the facts and their values. Only a model knows the groups and the titles."""
    facts = []
    for name, answers in rows[rows["fact"] != ""].groupby("fact")["answer"]:
        model = next((fact for fact in reversed(known) if fact.name == name), Fact(name, "", []))
        facts.append(Fact(name, "", sorted({*answers, *model.values}), model.groups, names=model.names))
    return facts
