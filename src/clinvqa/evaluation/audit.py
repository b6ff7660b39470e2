"""What a dataset holds, and what in it would make a score misleading."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from itertools import combinations
from typing import Any

import pandas as pd

from clinvqa.data.table import SPLITS, Splits
from clinvqa.processing.answers import normalize_answer

ANSWERS_SHOWN = 10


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
    images: int
    groups: int  # patients or videos; 0 where questions are grouped by image alone
    questions: int  # the same question on the same image


@dataclass
class Audit:
    splits: dict[str, SplitCounts]
    unseen: dict[str, Unseen]
    shared: list[Overlap]
    unreadable: list[str]
    bad_rows: list[str]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def summary(self) -> str:
        """A line for each split, and one for each thing that bears on the scores."""
        lines = [
            f"{name}: {counts.questions:,} questions, {counts.images:,} images, {counts.answers:,} answers"
            + f", {counts.unanswered:,} questions without an answer" * bool(counts.unanswered)
            for name, counts in self.splits.items()
        ]
        for name, unseen in self.unseen.items():
            if unseen.questions:
                lines.append(
                    f"{unseen.questions:,} {name} questions have an answer that training lacks: "
                    f"accuracy cannot pass {unseen.ceiling:.1%}"
                )
        for overlap in self.shared:
            shared = {"images": overlap.images, "patients or videos": overlap.groups, "questions": overlap.questions}
            if listed := ", ".join(f"{what}: {count:,}" for what, count in shared.items() if count):
                lines.append(f"{' and '.join(overlap.splits)} share {listed}")
        return "\n".join(lines)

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
    return Audit(
        splits={name: split.counts() for name, split in splits.items()},
        unseen={name: split.unseen(splits["train"]) for name, split in held_out.items() if "train" in splits},
        shared=[
            Overlap(
                (first, second),
                images=len(one.images & other.images),
                groups=len((one.groups & other.groups) - one.images),
                questions=len(one.asked.keys() & other.asked.keys()),
            )
            for (first, one), (second, other) in combinations(splits.items(), 2)
        ],
        unreadable=list(unreadable),
        bad_rows=list(bad_rows),
    )


class _Split:
    """The tallies of one split, taken in one pass."""

    def __init__(self, rows: pd.DataFrame) -> None:
        normalize = cache(normalize_answer)
        self.images: set[str] = set()
        self.groups: set[str] = set()
        self.categories: Counter[str] = Counter()
        self.answer_counts: Counter[str] = Counter()
        self.accepted: Counter[tuple[str, tuple[str, ...]]] = Counter()  # by answer type and accepted answers
        self.asked: dict[tuple[str, str], tuple[str, ...]] = defaultdict(tuple)  # (image, question) -> its answers
        names = ("digest", "question", "answers", "answer_type", "category", "group")
        for image, question, spellings, answer_type, category, group in rows[list(names)].to_numpy():
            answers = tuple(map(normalize, spellings))
            self.images.add(image)
            self.groups.add(group)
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
            images=len(self.images - {""}),
            answers=len(self.answer_counts),
            groups=len(self.groups - {""}),
            open=questions - closed,
            closed=closed,
            unanswered=questions - answered,
            repeated=answered - sum(map(len, self.asked.values())),
            contradictory=sum(len(answers) > 1 for answers in self.asked.values()),
            categories={name: count for name, count in self.categories.most_common() if name},
            answer_counts=dict(self.answer_counts.most_common()),
        )

    def unseen(self, training: "_Split") -> Unseen:
        missed: Counter[str] = Counter()
        for (answer_type, answers), count in self.accepted.items():
            if answers and not any(answer in training.answer_counts for answer in answers):
                missed[answer_type] += count
        return Unseen(missed.total(), missed["open"], missed["closed"], 1 - missed.total() / self.answer_counts.total())
