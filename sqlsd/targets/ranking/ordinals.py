"""Parses ranks that are written as text, such as "2", "1st choice", "Rank 3" or "first"."""

import re

_ORDINAL_TEXT = """
    first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
    thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth
"""
_ORDINAL_WORDS = _ORDINAL_TEXT.split()
_NOUN = "rank|ranked|ranking|choice|preference|pref|place|position|priority|pick"
_RANK = re.compile(
    rf"(?:(?:{_NOUN})[ :-]*?)?(?:#|no\.)? ?"
    rf"(?:(?P<number>(?<!\w)-\d+|\d+(?:\.\d+)?)(?:st|nd|rd|th|\.)?|(?P<word>{'|'.join(_ORDINAL_WORDS)}))"
    rf"(?:[ -]*(?:{_NOUN}))?"
    # The end of a scale is often annotated, as in "1 (best)".
    r"(?: \(\D*\))?"
)


def parse_rank(text: str) -> float | None:
    """Return the rank that the whole of `text` denotes, or None."""
    if not (match := _RANK.fullmatch(" ".join(text.lower().replace("_", " ").split()))):
        return None
    return float(match["number"] or _ORDINAL_WORDS.index(match["word"]) + 1)
