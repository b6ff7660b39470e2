import unicodedata

STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def normalize_answer(answer: str) -> str:
    """The form in which answers are compared: one letter case, single spaces, straight quotes, no final full stop.

    Signs, digits and inner punctuation carry meaning ("-5", "2.5 cm", "007"), so they stay.
    """
    text = " ".join(unicodedata.normalize("NFC", answer.casefold()).translate(STRAIGHT_QUOTES).split())
    return text.rstrip(". ") or text
