"""Patterns of text values, as regular expressions that are valid in both DuckDB and Python."""

from sqlsd.language.quoting import quote_string

# These mean "missing" in any column.
NULL_TOKENS = r"NA|N/A|n/a|NaN|nan|NaT|NULL|null|\\N|<NA>|\?|#N/A|#(DIV/0|VALUE|REF|NUM|NULL)!|#NAME\?"
# These mean "missing" only among numbers, dates and booleans. In text they may be a category.
_WEAK_NULL_TOKENS = r"None|0000-00-00( 00:00:00)?|[-–—.?]+|(?i:n\.?a\.?|n/a|nan|null|nil|missing|unknown|#nv)"

UNIT = r"(?:US|R|A|C)?\$|[%€£¥₹₩₽]|EUR|USD|GBP|CHF"
_SPACE = "[ \xa0\u2009\u202f]"
_NON_ASCII, _ASCII = "０１２３４５６７８９．，−–’\xa0\u2009\u202f", "0123456789.,--'   "
_SIGN = "[-+−–]?"
_DIGITS = f"[0-9.,'’ {_NON_ASCII[:12]}\xa0\u2009\u202f]+([eE][-+]?[0-9]+)?"
_AMOUNT = f"{_SIGN}(({UNIT}){_SPACE}*{_SIGN})?{_DIGITS}({UNIT})?"
FORMATTED_NUMBER = rf"{_AMOUNT}|({UNIT})?{_SPACE}*\({_AMOUNT}\)"


def render_strip_formatting(value: str) -> str:
    """Return a FORMATTED_NUMBER without its unit, with ASCII digits, and with parentheses as a minus sign."""
    formatting = quote_string(f"{_SPACE}*({UNIT}){_SPACE}*|\\)")
    stripped = f"regexp_replace({value}, {formatting}, '', 'g')"
    return f"translate({stripped}, {quote_string(_NON_ASCII + '(')}, {quote_string(_ASCII + '-')})"


_INTEGER = r"(0|[1-9]\d*)"
_EXPONENT = r"([eE][-+]?\d{1,3})?"
# Digits after a separator that are neither all zero nor a group of thousands.
FRACTION = r"(\d?[1-9]|[1-9]0|\d{3,}[1-9])"
_THREE_DECIMALS = r"[-+]?[1-9]\d{0,2}%s\d{3}"


def _build_number_pattern(decimal: str, thousands: str) -> str:
    # The third alternative is Indian digit grouping: 12,34,567.
    integer = rf"{_INTEGER}|[1-9]\d{{0,2}}([{thousands} ']\d{{3}})+|[1-9]\d?([{thousands}]\d\d)+[{thousands}]\d{{3}}"
    return rf"[-+]?(({integer})([{decimal}]\d*)?|[{decimal}]\d+){_EXPONENT}"


# These match numbers without their formatting. The first match counts.
NUMBER_PATTERNS = {
    "any_separator": rf"[-+]?({_INTEGER}|[1-9]\d{{0,2}}([ ']\d{{3}})+){_EXPONENT}",
    "point_or_thousands": _THREE_DECIMALS % r"\.",
    "comma_or_thousands": _THREE_DECIMALS % ",",
    "point": _build_number_pattern(".", ","),
    "comma": _build_number_pattern(",", "."),
}

_TIME = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?"
_AM_PM = " ?[AaPp][Mm]"
TIME_OF_DAY = rf"(?:T|,? +)({_TIME}({_AM_PM})?)"
_ISO_DATE = r"\d{4}-\d\d?-\d\d?"
_MONTH = (
    "(?i:jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    r"|nov(ember)?|dec(ember)?)\.?"
)
_DAY = r"\d\d?(st|nd|rd|th|\.)?"
_DATES = {
    "year_first": r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    "year_last": r"\d\d?[-/]\d\d?[-/]\d{4}",
    "dotted": r"\d\d?\. ?\d\d?\. ?\d{4}",
    "short_year": r"\d\d?[-/]\d\d?[-/]\d\d",
    # 1.2.10 is more likely a version.
    "short_dotted": r"\d\d\.\d\d\.\d\d",
    "named": rf"({_DAY}[-/ ]?{_MONTH}|{_MONTH}[-/ ]{_DAY}),?[-/ ]?\d{{4}}",
    "short_named": rf"{_DAY}[-/ ]{_MONTH}[-/ ]\d\d",
}
DATE_PATTERNS = {
    "iso_date": _ISO_DATE,
    "iso_nanoseconds": rf"{_ISO_DATE}[T ]\d\d:\d\d:\d\d\.\d{{7,9}}",
    "iso_datetime": rf"{_ISO_DATE}[T ]{_TIME}",
    "zoned": rf"{_ISO_DATE}[T ]{_TIME} ?(Z|UTC|[-+]\d\d(:?\d\d)?)",
    **{name: f"{pattern}({TIME_OF_DAY})?" for name, pattern in _DATES.items()},
}

# The first match counts. The most frequent patterns come first, since they are tried in order.
PATTERNS = {
    "integer": r"[-+]?(0|[1-9]\d{0,17})",
    "fraction": rf"[-+]?({_INTEGER}\.{FRACTION}|0\.\d*[1-9]\d*)",
    "comma": rf"[-+]?({_INTEGER},{FRACTION}|0,\d+)",
    "null_token": f"{NULL_TOKENS}|{_WEAK_NULL_TOKENS}",
    **{name: DATE_PATTERNS[name] for name in ("iso_date", "iso_nanoseconds", "iso_datetime")},
    "long_integer": r"[-+]?[1-9]\d{18,37}",
    "digits": r"0\d+|\d{39,}",
    "boolean": "(?i:true|false)",
    "infinity": "[-+]?(?i:inf|infinity)",
    # YES and NO are not codes, and NA among them is missing.
    "yes": "YES",
    "code": "[A-Z]{2,5}",
    **DATE_PATTERNS,
    "clock_time": f"{_TIME}({_AM_PM})?",
    "duration": r"-?\d+:\d\d:\d\d(\.\d+)?",
}
