"""What a dataset holds, and what in it would make a score misleading."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from itertools import combinations
from typing import Any

import pandas as pd

from clinvqa.data.groups import identifiers, stack_files
from clinvqa.data.table import OTHER, SPLITS, Splits
from clinvqa.processing.answers import normalize_answer

ANSWERS_SHOWN = 10
SPLIT_WORDS = {"train": "training", "validation": "validation", "test": "test"}
MAX_CLASSES = 60  # with more answers they are free text, of which any split lacks many
ID_HEADING = re.compile(r"id\W*$", re.IGNORECASE)
PLAIN_WORD = re.compile(r"(valid|fluid|lipid|acid|solid|grid|(thyr|amyl|ster|sigm|chor)oid|carotid)\W*$", re.IGNORECASE)


@dataclass
class SplitCounts:
    questions: int
    images: int  # distinct by content
    answers: int  # distinct after normalisation, counting the first spelling of each row
    groups: int
    open: int
    closed: int
    unanswered: int
    repeated: int  # rows that an earlier row equals in image, question and answer
    contradictory: int  # questions that have several answers on one image
    categories: dict[str, int]
    answer_counts: dict[str, int]  # the most frequent first


@dataclass
class Unseen:
    """Questions of a held-out split that accept no answer seen in training, so that no classifier gets them right."""

    questions: int
    open: int
    closed: int
    ceiling: float


@dataclass
class Overlap:
    splits: tuple[str, str]
    images: int  # of the second split, which the first has too, or a near-copy of them
    groups: int  # patients, lesions, videos or files; 0 where questions are grouped by image alone
    questions: int  # the same question on the same image
    near_copies: int  # those of `images` whose pixels differ
    files: int  # with frames on both sides
    columns: dict[str, int]  # by the heading of each unused id column, its values that are on both sides

    def counts(self) -> dict[str, int]:
        """What is shared, by a name for readers. No name holds a cell's value."""
        counts = {
            "images": self.images,
            "of which near-copies": self.near_copies,
            "patients or videos": self.groups,
            "multi-frame files": self.files,
            "questions": self.questions,
            **{f'values of the column "{heading}"': count for heading, count in self.columns.items()},
        }
        return {name: count for name, count in counts.items() if count}

    def to_json(self) -> dict[str, Any]:
        rare = ("near_copies", "files", "columns")
        return {name: value for name, value in asdict(self).items() if value or name not in rare}


@dataclass
class Audit:
    splits: dict[str, SplitCounts]
    unseen: dict[str, Unseen]
    shared: list[Overlap]
    unreadable: list[str]
    bad_rows: list[str]
    headings: dict[str, str]  # the column that was taken for each role
    ties: list[str]  # what holds groups together besides the group column
    untested: dict[str, list[str]]  # for each held-out split, the classes of training that it lacks

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"shared": [overlap.to_json() for overlap in self.shared]}

    def summary(self) -> str:
        """A line for each split, and one for each thing that bears on the scores."""
        lines = []
        if self.headings:
            lines.append("columns: " + ", ".join(f'{role} from "{name}"' for role, name in self.headings.items()))
        if self.ties:
            lines.append("rows are also grouped by: " + ", ".join(self.ties))
        for name, counts in self.splits.items():
            line = f"{name}: {counts.questions:,} questions, {counts.images:,} images, {counts.answers:,} answers"
            if counts.unanswered:
                line += f", {counts.unanswered:,} questions without an answer"
            lines.append(line)
        for name, unseen in self.unseen.items():
            if unseen.questions:
                lines.append(
                    f"{unseen.questions:,} {name} questions have an answer that training lacks: "
                    f"accuracy cannot pass {unseen.ceiling:.1%}"
                )
        for name, answers in self.untested.items():
            lines.append(f"no {name} question has these answers, so they are not measured there: {_some(answers)}")
        for overlap in self.shared:
            if counts_shared := overlap.counts():
                lines.append(f"{' and '.join(overlap.splits)} share {_listed(counts_shared)}")
        return "\n".join(lines)

    def caveats(self) -> list[str]:
        """Sentences on what could make the scores mislead. They quote no cell, since the card shows them."""
        notes = []
        for overlap in self.shared:
            if counts := overlap.counts():
                first, second = (SPLIT_WORDS[split] for split in overlap.splits)
                notes.append(
                    f"The {first} and {second} splits overlap, which can flatter the {second} figures. "
                    f"They share {_listed(counts)}."
                )
        if answers := self.untested.get("test"):
            notes.append(f"Training answers that are not measured, since no test question has them: {len(answers)}.")
        return notes

    def details(self) -> str:
        """The summary, then each split's make-up, then every row that cannot be used."""
        lines = [self.summary()]
        for name, counts in self.splits.items():
            lines += [
                f"\n{name}",
                f"  {counts.open:,} open and {counts.closed:,} closed questions in {counts.groups:,} groups",
                f"  {counts.repeated:,} repeated rows, {counts.contradictory:,} questions with contradictory answers",
            ]
            for title, tally in {"categories": counts.categories, "answers": counts.answer_counts}.items():
                if top := list(tally.items())[:ANSWERS_SHOWN]:
                    lines.append(f"  top {title}: " + ", ".join(f"{key} {n / counts.questions:.1%}" for key, n in top))
        lines.append(f"\n{len(self.unreadable):,} unreadable images, {len(self.bad_rows):,} rows that cannot be used")
        return "\n".join([*lines, *(f"  {message}" for message in self.bad_rows)])


def audit(data: Splits, unreadable: Sequence[str] = (), bad_rows: Sequence[str] = ()) -> Audit:
    splits = {name: _Split(rows) for name in SPLITS if len(rows := data[name])}
    held_out = {name: split for name, split in splits.items() if name != "train" and split.answer_counts}
    if "train" not in splits:
        held_out = {}
    untested = {name: split.untested(splits["train"]) for name, split in held_out.items()}
    return Audit(
        splits={name: split.counts() for name, split in splits.items()},
        unseen={name: split.unseen(splits["train"]) for name, split in held_out.items()},
        shared=[_overlap((first, second), splits[first], splits[second]) for first, second in combinations(splits, 2)],
        unreadable=list(unreadable),
        bad_rows=list(bad_rows),
        headings=dict(data.headings),
        ties=list(data.ties),
        untested={name: answers for name, answers in untested.items() if answers},
    )


def _overlap(names: tuple[str, str], one: "_Split", other: "_Split") -> Overlap:
    pictures = set(one.pictures.values()) - {""}
    shared = {digest for digest, picture in other.pictures.items() if picture in pictures}
    columns = {heading: len(values & other.ids[heading]) for heading, values in one.ids.items()}
    return Overlap(
        names,
        images=len(shared),
        groups=len(one.subjects & other.subjects),
        questions=len(one.asked.keys() & other.asked.keys()),
        near_copies=len(shared - one.pictures.keys()),
        files=len(one.files & other.files),
        columns={heading: count for heading, count in columns.items() if count},
    )


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name}: {count:,}" for name, count in counts.items())


def _some(answers: Sequence[str]) -> str:
    shown = ", ".join(answers[:ANSWERS_SHOWN])
    return shown if len(answers) <= ANSWERS_SHOWN else f"{shown} and {len(answers) - ANSWERS_SHOWN} more"


def _values(cells: pd.Series) -> set[str]:
    return set(cells.unique().tolist()) - {""}


def _is_id_column(name: str) -> bool:
    return name.startswith(OTHER) and bool(ID_HEADING.search(name)) and not PLAIN_WORD.search(name)


class _Split:
    """The tallies of one split, taken in one pass."""

    def __init__(self, rows: pd.DataFrame) -> None:
        normalize = cache(normalize_answer)
        self.pictures: dict[str, str] = dict(rows[["digest", "picture"]].drop_duplicates().to_numpy())
        self.groups, self.subjects = _values(rows["group"]), _values(rows["subject"])
        self.files = _values(stack_files(rows["image"]))
        self.ids = {name.removeprefix(OTHER): _values(identifiers(rows[name])) for name in filter(_is_id_column, rows)}
        self.categories: Counter[str] = Counter()
        self.answer_counts: Counter[str] = Counter()
        self.accepted: Counter[tuple[str, tuple[str, ...]]] = Counter()  # by answer type and accepted answers
        self.asked: dict[tuple[str, str], tuple[str, ...]] = defaultdict(tuple)  # (image, question) -> its answers
        names = ("digest", "question", "answers", "answer_type", "category")
        for image, question, spellings, answer_type, category in rows[list(names)].to_numpy():
            answers = tuple(map(normalize, spellings))
            self.categories[category] += 1
            self.accepted[answer_type, answers] += 1
            key = image, normalize(question).rstrip("? ")
            if answers:
                self.answer_counts[answers[0]] += 1
                if answers[0] not in self.asked[key]:
                    self.asked[key] += answers[:1]

    def counts(self) -> SplitCounts:
        questions, answered = self.accepted.total(), self.answer_counts.total()
        closed = sum(count for (answer_type, _), count in self.accepted.items() if answer_type == "closed")
        return SplitCounts(
            questions=questions,
            images=len(self.pictures.keys() - {""}),
            answers=len(self.answer_counts),
            groups=len(self.groups),
            open=questions - closed,
            closed=closed,
            unanswered=questions - answered,
            repeated=answered - sum(map(len, self.asked.values())),
            contradictory=sum(len(answers) > 1 for answers in self.asked.values()),
            categories={name: count for name, count in self.categories.most_common() if name},
            answer_counts=dict(self.answer_counts.most_common()),
        )

    def untested(self, training: "_Split") -> list[str]:
        if len(training.answer_counts) > MAX_CLASSES:
            return []
        accepted = {answer for _, answers in self.accepted for answer in answers}
        return [answer for answer, _ in training.answer_counts.most_common() if answer not in accepted]

    def unseen(self, training: "_Split") -> Unseen:
        missed: Counter[str] = Counter()
        for (answer_type, answers), count in self.accepted.items():
            if answers and not any(answer in training.answer_counts for answer in answers):
                missed[answer_type] += count
        return Unseen(missed.total(), missed["open"], missed["closed"], 1 - missed.total() / self.answer_counts.total())
