"""Adds reviews to the training split of a dataset that is cut already, so that its other splits stay as they are."""

import logging
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.checks import check_rows, describe_faults
from clinvqa.data.reviews.patients import place_reviews, rounded_identifiers
from clinvqa.data.reviews.sheet import read_sheet
from clinvqa.data.reviews.verdicts import Topic, Verdict, read_verdicts, topic_of
from clinvqa.data.table import OTHER, Splits, to_frame
from clinvqa.processing.answers import normalize_answer

logger = logging.getLogger(__name__)
FROM_REVIEW = "from_review"  # a column that marks the rows that are not the dataset's own
WITHDRAWN = "withdrawn"  # the split of a training row that a review contradicts; it stays to identify the dataset

NEW, CORRECTING, CONFIRMING = "give a new label", "correct a training label", "confirm a training label"
HELD_OUT = "are of an image or a patient of the validation or test split"
UNSETTLED = "leave more than one value possible"
RULING_OUT = "rule out a training label, which is dropped, but leave more than one value possible"
OFF_TOPIC = "answer a question that is about none of the dataset's labels"
USED = (NEW, CORRECTING, CONFIRMING)


def with_reviews(splits: Splits, args: DataArguments) -> Splits:
    if args.reviews is None or (isinstance(args.reviews, list) and not args.reviews):
        return splits
    reviews, verdicts, skipped = _usable_reviews(splits, args)
    reviews = place_reviews(reviews, splits, args)
    confirmed, contradicted = _compare(splits.rows, verdicts)
    has_free_form = (splits.rows["fact"] == "").any()

    outcomes = pd.Series(UNSETTLED, reviews.index)
    added, withdrawn = [], []
    for topic, verdict in verdicts.items():
        if reviews["held_out"][verdict.reviews].any():
            continue
        if not (verdict.fact or has_free_form):  # no held-out row could measure or calibrate its answers
            outcomes[verdict.reviews] = OFF_TOPIC
            continue
        withdrawn += contradicted.get(topic, [])
        if len(verdict.answers) > 1:
            if topic in contradicted:
                outcomes[verdict.reviews] = RULING_OUT
            continue
        if topic not in confirmed:
            added.append(_label(reviews.loc[verdict.reviews[0]], verdict))
        outcomes[verdict.reviews] = CORRECTING if topic in contradicted else CONFIRMING if topic in confirmed else NEW
    _report(outcomes.mask(reviews["held_out"], HELD_OUT), reviews, is_useful=bool(added or withdrawn))

    rows = splits.rows.assign(split=splits.rows["split"].mask(splits.rows.index.isin(withdrawn), WITHDRAWN))
    if added:
        labels = pd.DataFrame(added).reindex(columns=rows.columns).astype(rows.dtypes)
        labels = labels.fillna({column: "" for column in rows.columns if column.startswith(OTHER)})
        rows = pd.concat([rows.assign(**{FROM_REVIEW: False}), labels.assign(**{FROM_REVIEW: True})], ignore_index=True)
    return replace(splits, rows=rows, skipped=splits.skipped + skipped)


def without_reviews(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[~rows[FROM_REVIEW]] if FROM_REVIEW in rows else rows


def _usable_reviews(splits: Splits, args: DataArguments) -> tuple[pd.DataFrame, dict[Topic, Verdict], int]:
    """The reviews, their verdicts, and how many bad ones are skipped."""
    sheets = args.reviews if isinstance(args.reviews, list) else [args.reviews]
    uncut = replace(args, group_column=None, split_by="image")  # a sheet need not name patients
    reviews = to_frame([row for sheet in sheets for row in read_sheet(sheet, uncut).rows])
    findings = check_rows(reviews, args.cache_dir)
    usable = reviews.drop(list(findings.faults))
    usable = usable.assign(digest=[findings.images[image].digest for image in usable["image"]])
    reasons = rounded_identifiers(usable, splits)
    verdicts, unfit = read_verdicts(usable.drop(list(reasons)), splits.facts)
    faults = findings.faults | {index: f"{_place(reviews, index)}: {why}" for index, why in (reasons | unfit).items()}
    if faults:
        headline = f"{len(faults):,} of {len(reviews):,} reviews cannot be used"
        listing = describe_faults(headline, [faults[index] for index in sorted(faults)])
        if findings.unreadable:
            listing += "\nIf the images have moved, put the sheet in a folder that holds them."
        if len(faults) == len(reviews):
            raise InputError(f"{listing}\nMend them.")
        if not args.skip_bad_rows:
            raise InputError(f"{listing}\nMend or empty them, or pass --skip_bad_rows.")
        logger.warning("%s\nThey are left out.", listing)
    return reviews.drop(list(faults)), verdicts, len(faults)


def _compare(rows: pd.DataFrame, verdicts: Mapping[Topic, Verdict]) -> tuple[set[Topic], dict[Topic, list[int]]]:
    """The topics on which a training row agrees with the verdict, and the training rows that do not."""
    confirmed: set[Topic] = set()
    contradicted: dict[Topic, list[int]] = {}
    reviewed = rows[(rows["split"] == "train") & rows["digest"].isin({digest for digest, _ in verdicts})]
    for index, digest, question, answers in reviewed[["digest", "question", "answers"]].itertuples():
        if (topic := topic_of(digest, question)) not in verdicts:
            continue
        if verdicts[topic].answers.keys() & map(normalize_answer, answers):
            confirmed.add(topic)
        else:
            contradicted.setdefault(topic, []).append(index)
    return confirmed, contradicted


def _label(review: pd.Series, verdict: Verdict) -> dict:
    row = review.to_dict() | {"split": "train", "answers": list(verdict.answers.values())}
    if fact := verdict.fact:
        answer_type = "closed" if fact.is_yes_no else "open"
        return row | {"question": fact.question, "fact": fact.name, "category": fact.title, "answer_type": answer_type}
    return row


def _report(outcomes: pd.Series, reviews: pd.DataFrame, is_useful: bool) -> None:
    lines = [f"Of {len(reviews):,} reviews:"]
    for outcome in (*USED, HELD_OUT, UNSETTLED, RULING_OUT, OFF_TOPIC):
        indices = outcomes.index[outcomes == outcome]
        if len(indices) and outcome in USED:
            lines.append(f"{len(indices):,} {outcome}")
        elif len(indices):
            first = _place(reviews, indices[0])
            lines.append(f"{len(indices):,} are not trained on, as they {outcome} (the first is {first})")
    if not is_useful:
        lines.append("So they change nothing.")
    logger.log(logging.INFO if is_useful and outcomes.isin(USED).all() else logging.WARNING, "\n  ".join(lines))


def _place(reviews: pd.DataFrame, index: int) -> str:
    return f"{reviews['file'][index]}, row {reviews['number'][index]}"
