"""Variants of a text value, which differ only in letter case, character width, whitespace or a final period."""

import re
import string
from collections.abc import Iterable

LETTERS = string.ascii_letters + string.digits
FULL_WIDTH_LETTERS = "".join(chr(ord(letter) + 0xFEE0) for letter in LETTERS)
_TO_HALF_WIDTH = str.maketrans(FULL_WIDTH_LETTERS, LETTERS)
_WORD = re.compile(r"[^\W\d_]+")


def normalize_variant(value: str) -> str:
    """Return `value` in half-width characters and without a final period, in its original letter case."""
    return re.sub(r"(?<=[^\W\d_])\.$", "", value.translate(_TO_HALF_WIDTH))


def _has_whole_word_case(value: str) -> bool:
    words = _WORD.findall(value)
    return value == value.lower() or (
        not any(word.islower() for word in words[:1])
        and all(word in (word.lower(), word.upper(), word.capitalize()) for word in words)
    )


def can_fold(variants: Iterable[str]) -> bool:
    """True for paris, Paris and PARIS. In mPa or AaBb, the case of single letters is significant."""
    normalized = set(map(normalize_variant, variants))
    return len(normalized) == 1 or all(map(_has_whole_word_case, normalized))


def is_short_code(value: str) -> bool:
    """Whether `value` is like Aa, mg or A/a, in which even the case of a whole word may be significant."""
    return all(len(word) <= 2 for word in _WORD.findall(value)) and value.lower() not in ("y", "n", "no")
