"""The rows whose questions a model's tokenizer cannot take in."""

import logging
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from tokenizers.models import WordLevel

from clinvqa.configuration.errors import InputError
from clinvqa.data.checks import describe_faults
from clinvqa.data.table import Splits
from clinvqa.processing.processor import MAX_QUESTION_TOKENS
from clinvqa.settings.settings import Settings
from clinvqa.training.building import starting_tokenizer

logger = logging.getLogger(__name__)

MULTILINGUAL_BACKBONE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Far below a half: an English vocabulary has a few hundred Chinese signs, and each that it lacks is a word.
MAX_UNKNOWN_SHARE = 0.2


def readable_for_training(splits: Splits, settings: Settings) -> Splits:
    """Checked before the model is built, so that it learns no answer from a row that is left out."""
    tokenizer = starting_tokenizer(settings.model, settings.config, splits["train"])
    return readable_rows(splits, tokenizer, settings.data.skip_bad_rows)


def readable_rows(splits: Splits, tokenizer: Any, skip_bad_rows: bool) -> Splits:
    """The splits, if the model can read every question. With `skip_bad_rows`, the others are left out and counted."""
    reasons = question_faults(splits.rows["question"].unique(), tokenizer)
    if not reasons:
        return splits
    is_bad = splits.rows["question"].isin(list(reasons))
    bad, kept = splits.rows[is_bad], splits.rows[~is_bad].reset_index(drop=True)
    faults = [f"{row.file}, row {row.number}: {reasons[row.question]}" for row in bad.itertuples()]
    listing = describe_faults(f"{len(bad):,} of {len(splits.rows):,} rows cannot be used", faults)
    if emptied := sorted(set(bad["split"]) - set(kept["split"])):
        raise InputError(f"{listing}\nWithout them, no {' or '.join(emptied)} split is left.")
    if not skip_bad_rows:
        raise InputError(f"{listing}\nMend them, or pass --skip_bad_rows.")
    logger.warning("%s\nThey are left out.", listing)
    return replace(splits, rows=kept, skipped=splits.skipped + len(bad), unreadable=bad)


def question_faults(questions: Iterable[str], tokenizer: Any) -> dict[str, str]:
    """Why the model cannot read each of the questions that it cannot."""
    limit = min(tokenizer.model_max_length, MAX_QUESTION_TOKENS)
    texts = list(questions)
    lengths = map(len, tokenizer(texts, truncation=True, max_length=limit + 1)["input_ids"] if texts else [])
    checks_script = not _learnt_other_scripts(tokenizer)
    faults = {}
    for question, length in zip(texts, lengths, strict=True):
        if checks_script and _unknown_share(question, tokenizer) > MAX_UNKNOWN_SHARE:
            faults[question] = (
                f"the tokenizer does not know the script of {question[:60]!r}; train a new model with "
                f"--recipe q2a-compact --text_backbone {MULTILINGUAL_BACKBONE}"
            )
        elif length > limit:
            faults[question] = f"the question {question[:60]!r}… is longer than the model's limit of {limit} tokens"
    return faults


def _unknown_share(question: str, tokenizer: Any) -> float:
    """The share of tokens that are unknown and not in Latin letters. A vocabulary may lack a word, but not a script."""
    if question.isascii():
        return 0
    other = "".join(sign if _is_other_script(sign) else " " for sign in question)
    unknown = tokenizer.encode(other, add_special_tokens=False).count(tokenizer.unk_token_id)
    return unknown / max(len(tokenizer.tokenize(question)), 1)


def _learnt_other_scripts(tokenizer: Any) -> bool:
    """An LSTM's vocabulary is that of the training questions. A held-out question with new words is hard, not bad."""
    by_words = tokenizer.is_fast and isinstance(tokenizer.backend_tokenizer.model, WordLevel)
    return by_words and any(_is_other_script(word[0]) for word in tokenizer.get_vocab())


def _is_other_script(sign: str) -> bool:
    is_letter = unicodedata.category(sign) in ("Lo", "Ll", "Lu", "Lm", "Mn", "Mc")
    return is_letter and not unicodedata.name(sign, "").startswith(("LATIN", "COMBINING"))
