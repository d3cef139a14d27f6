"""Fields: the values of a file, as text."""

import datetime as dt
import json
import re
import unicodedata
from collections.abc import Sequence

from sqlsd.language.quoting import quote_string

# Starts a field that the file stores as a float, a list or bytes, so that no text pattern applies to it.
TYPED_VALUE_PREFIX = "\x01"
_WHITESPACE = "[\x01-\x20\xa0\u2009\u200b\u202f\u3000\ufeff]"
_OUTER_WHITESPACE = f"^{_WHITESPACE}+|{_WHITESPACE}+$"


def normalize_field(field: str) -> str:
    """Return `field` trimmed and in Unicode NFC."""
    return unicodedata.normalize("NFC", re.sub(_OUTER_WHITESPACE, "", field))


def render_normalize_field(field: str) -> str:
    """Return `normalize_field` as SQL, with NULL for an empty field. Trimmed ASCII text takes a fast path."""
    normalized = f"nullif(nfc_normalize(regexp_replace({field}, {quote_string(_OUTER_WHITESPACE)}, '', 'g')), '')"
    return f"CASE WHEN regexp_full_match({field}, '[!-~]([ -~]*[!-~])?') THEN {field} ELSE {normalized} END"


def is_empty_row(fields: Sequence[str]) -> bool:
    return not any(map(normalize_field, fields))


def format_field(value: object) -> str:
    """Return a value of a format that has types, such as JSON, as a field."""
    if isinstance(value, str):
        # JSON can hold an unpaired surrogate, which is invalid in UTF-8.
        return (value if value.isascii() else value.encode(errors="replace").decode()).replace("\0", "")
    if value is None:
        return ""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{TYPED_VALUE_PREFIX}{value!r}"
    if isinstance(value, list):
        return TYPED_VALUE_PREFIX + json.dumps(value)
    if isinstance(value, bytes):
        return f"{TYPED_VALUE_PREFIX}x{value.hex()}"
    if isinstance(value, dt.timedelta):
        minutes, seconds = divmod(abs(value), dt.timedelta(minutes=1))
        sign = "-" if value < dt.timedelta() else ""
        return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds.total_seconds():09.6f}"
    return str(value)
