import unicodedata


def normalize_answer(answer: str) -> str:
    """The form in which answers are compared: one letter case, single spaces and no full stop at the end.

    Signs, digits and inner punctuation carry meaning ("-5", "2.5 cm", "007"), so they stay.
    """
    text = " ".join(unicodedata.normalize("NFC", answer).casefold().split())
    return text.rstrip(". ") or text
