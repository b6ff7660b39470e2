"""From a question or a name to its words, in one spelling."""

import re
import unicodedata

from ..answers import STRAIGHT_QUOTES

SPELLINGS = {
    r"\b(can)(?:'?t|not)\b": r"\1 n't",
    r"\b(is|are|was|were|do|does|did|has|have|had|must|would|could|should)n'?t\b": r"\1 n't",
    r"\b(what|it|that|there|here|where|how)'s\b|\b(what|that)s\b": r"\1\2 is",
    r"\bain'?t\b": "is n't",
    r"\bw[au]t\b": "what",
    r"\bdiffrent\b": "different",
    r"\bkinda\b": "kind of",
    r"\bwon't\b": "would n't",
    r"'ll\b": " would",
    r"'m\b": " am",
    r"'re\b": " are",
    r"'ve\b": " have",
    r"'d\b": " would",
    r"'s\b": "",
    r"!=|≠|<>|¬": " not ",
    r"(?<=\w)\+(?!\S)": " positive",  # ER+
    r"[-\u2212]$|(?<=\w)[-\u2212](?= (?!or |and |for ))": " negative",
    r"\bw/o\b": "without ",
    r"\bw/": "with ",
    r"\br/o\b": "rule out",
    r"\by/n\b": "yes or no",
    r"/|\b(?:vs\b\.?|versus\b)": " or ",
    r"\bplain(?= (?:\w+ )?(?:ct|mri?)\b)": "non contrast",
    r"\bnon(?=[^\We_]|e\w\w)": "non ",
    r"(?<=\w)[ao]e(?=\w\w)|\b[ao]e(?=\w\w)": "e",  # naevus, oedema
    r"(?<=\w\w\w)our(?=s?\b)": "or",  # tumour
}
WORD = re.compile(r"n't|(?<!\S)-\d+(?:\.\d+)?|\d+(?:\.\d+)+|[^\W_]+|[+<>≤≥%*,]")


def words_of(text: str) -> list[str]:
    """In lower case, with contractions spelled out. A break between clauses is a comma."""
    text = unicodedata.normalize("NFKC", text).casefold().translate(STRAIGHT_QUOTES)
    text = re.sub(r"[.:;?!]\s|[–—]|\s-+\s", " , ", text.strip(" .?!\t\r\n"))
    for pattern, spelling in SPELLINGS.items():
        text = re.sub(pattern, spelling, text)
    return WORD.findall(text)


def plurals(noun: str) -> set[str]:
    endings = {"y": "ies", "us": "i", "is": "es", "um": "a", "a": "ae", "x": "xes", "s": "ses"}
    irregular = {noun[: -len(old)] + new for old, new in endings.items() if noun.endswith(old) and len(noun) > 3}
    return {noun + "s"} | irregular if len(noun) > 1 else set()


def nouns(text: str) -> frozenset[str]:
    return frozenset(form for noun in text.split() for form in {noun} | plurals(noun))


def verbs(text: str) -> frozenset[str]:
    """Each verb with its regular forms. That some of those are no English does no harm."""
    forms = set()
    for verb in text.split():
        stems = {verb.removesuffix("e"), verb + verb[-1], re.sub("y$", "i", verb)}
        forms |= {verb, verb + "s", *(stem + ending for stem in stems for ending in ("es", "ed", "ing"))}
    return frozenset(forms)


def listed(text: str) -> frozenset[str]:
    return frozenset(text.split())
