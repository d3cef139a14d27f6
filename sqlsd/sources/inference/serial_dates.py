"""Dates stored as numbers: 31 January 2024 as a spreadsheet's serial date 45322, or as 20240131."""

import re
from dataclasses import replace

from sqlsd.sources.column_notes import build_column_note
from sqlsd.sources.inference.profile import ColumnConversion, ColumnProfile

# 1990 to 2049 is converted under a date's name. Under any other name, 2000 to 2039 adds a note.
_CONVERTED_RANGE, _NOTED_RANGE = (32874, 54789), (36526, 51136)
_EVENTS = (
    "created|updated|modified|deleted|added|joined|registered|started|ended|finished|completed|opened|closed"
    "|ordered|purchased|shipped|delivered|received|submitted|published|posted|issued|hired|cancell?ed"
)
_DATE_NAME = re.compile(
    r"(\w+_)?((birth|start|end|order|ship|due|hire)?date|datetime|timestamp|birthday|\w*datum"
    rf"|({_EVENTS})_(at|on))|(date_of|fecha)(_\w+)?|sign_?up|created|updated|joined|born|dob"
)
# As in sales_to_date and salary_at_start_date.
_AMOUNT_NAME = re.compile(r"_(to|at|per|by|on|since|until|based)_")
_COMPACT_DATE = r"(19|20)\d{6}"
# Fewer distinct integers than this may all be valid dates by chance.
_MIN_COMPACT_DATES = 5
_OVERRIDE_HINT = "`normalize_text=False` keeps the numbers."


def _is_date_name(name: str) -> bool:
    words = "_".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    return bool(_DATE_NAME.fullmatch(words)) and not _AMOUNT_NAME.search(words)


def _may_be_serial_date(column: ColumnProfile) -> bool:
    """Whether the column has no unit, and a date's name or five integer digits. This avoids most scans."""
    counts = column.get_counts()
    has_five_digits = all(re.fullmatch(r"\d{5}([.,]\d+)?", count.example) for count in counts)
    return (has_five_digits or _is_date_name(column.name)) and not any(count.token for count in counts)


def convert_serial_dates(column: ColumnProfile, number: ColumnConversion) -> ColumnConversion:
    """Return a conversion to dates instead of `number`, if the column's name and range both indicate them."""
    if not _may_be_serial_date(column):
        return number
    has_date_name = _is_date_name(column.name)
    ((low, high, has_time),) = column.backend.fetch(f"""
        SELECT min(days), max(days), bool_or(days <> trunc(days))
        FROM (SELECT {number.sql} AS days FROM {column.rows_sql})""")
    start = f'Column "{column.name}" is read as'
    if has_date_name and _CONVERTED_RANGE[0] <= low and high < _CONVERTED_RANGE[1]:
        timestamp = f"TIMESTAMP '1899-12-30' + to_seconds(round({number.sql} * 86400e0))"
        note = f"{start} a spreadsheet's dates, counted in days from 1900. {_OVERRIDE_HINT}"
        return replace(number, sql=timestamp if has_time else f"CAST({timestamp} AS DATE)", notes=[note])
    if not _NOTED_RANGE[0] <= (high if has_date_name else low) <= high < _NOTED_RANGE[1]:
        return number
    start += " numbers. If they are a spreadsheet's dates,"
    if has_date_name:
        note = build_column_note(column.name, f"{start} empty the cells", f" such as {low:g}", " before 1990.")
    else:
        note = f'{start} end its name in "_date".'
    return replace(number, notes=[*number.notes, note])


def convert_compact_dates(column: ColumnProfile) -> ColumnConversion | None:
    """Convert the column if every value is a valid YYYYMMDD from 1900 to 2099."""
    if column.patterns != {"integer"} or not re.fullmatch(_COMPACT_DATE, column.get_example()):
        return None
    if column.count_distinct() < _MIN_COMPACT_DATES and not _is_date_name(column.name):
        return None
    date = f"CAST(try_strptime({column.value_sql}, '%Y%m%d') AS DATE)"
    is_invalid = f"{date} IS NULL OR NOT regexp_full_match({column.value_sql}, '{_COMPACT_DATE}')"
    if column.has_row(f"{column.value_sql} IS NOT NULL AND {column.render_null_if_token(f'({is_invalid})')}"):
        return None
    note = f'Column "{column.name}" is read as dates in the format YYYYMMDD. {_OVERRIDE_HINT}'
    return column.build_conversion(date, [note])
