"""Columns of dates and times, and the order of day and month."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from sqlsd.backends.base import Backend
from sqlsd.errors import OptionError, QueryError
from sqlsd.language.quoting import quote_string
from sqlsd.sources import patterns
from sqlsd.sources.inference.profile import ColumnConversion, ColumnProfile, TypeInferenceError

PATTERNS = set(patterns.DATE_PATTERNS)
_ISO_PATTERNS = {"iso_date", "iso_datetime", "iso_nanoseconds"}
_SHORT_YEAR_PATTERNS = {"short_year", "short_dotted", "short_named"}
_AMBIGUOUS_PATTERNS = {"year_last", "dotted", "short_year", "short_dotted"}
_TIME_FORMATS = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%n", "%I:%M:%S%p", "%I:%M%p", "%I:%M:%S.%n%p"]
_TIME_SUFFIX = quote_string(patterns.TIME_OF_DAY + "$")


def _find_min_matching_value(column: ColumnProfile, condition: str) -> str | None:
    """Return the smallest value that meets `condition` and is not a null token."""
    # Deduplication is worth its cost only if parsing is slow.
    select = "(SELECT" if column.patterns <= _ISO_PATTERNS else "MATERIALIZED (SELECT DISTINCT"
    return column.backend.fetch(f"""
        WITH normalized AS {select} {column.projection_sql} FROM {column.relation})
        SELECT min({column.value_sql}) FROM normalized WHERE {column.render_null_if_token(condition)}""")[0][0]


class _ParseAttempt(NamedTuple):
    sql: str
    # A value for which `sql` is NULL.
    invalid_value: str | None


def _try_parse(column: ColumnProfile, sql: str) -> _ParseAttempt:
    return _ParseAttempt(sql, _find_min_matching_value(column, f"{sql} IS NULL"))


def _build_format(order: str, separator: str) -> str:
    return separator.join(f"%{letter}" for letter in order)


def _render_time(text: str) -> str:
    return f"CAST(try_strptime(replace({text}, ' ', ''), {_TIME_FORMATS}) AS TIME)"


def _render_date(column: ColumnProfile, order: str) -> str:
    text = f"regexp_replace({column.value_sql}, {_TIME_SUFFIX}, '')"
    if column.patterns & {"named", "short_named"}:
        # 1st September 2024 and 01Sep2024 both become 1-Sep-2024.
        text = rf"regexp_replace({text}, '(\d)(st|nd|rd|th)', '\1')"
        text = rf"regexp_replace({text}, '([A-Za-z]{{3}})[A-Za-z]*', '-\1-')"
    text = rf"ltrim(regexp_replace({text}, '[-/., ]+', '-', 'g'), '-')"
    short_format = _build_format(order, "-")
    # %Y also accepts a year of two digits, so it comes last.
    formats = [short_format, "%d-%b-%y", short_format.replace("y", "Y"), "%d-%b-%Y", "%b-%d-%Y"]
    return rf"""CAST(CASE
        WHEN regexp_matches({column.value_sql}, '^\d{{4}}') THEN try_strptime({text}, '%Y-%m-%d')
        ELSE try_strptime({text}, {formats}) END AS DATE)"""


def _render_non_iso(column: ColumnProfile, order: str, has_time: bool) -> str:
    sql = _render_date(column, order)
    if has_time:
        time_text = f"coalesce(nullif(regexp_extract({column.value_sql}, {_TIME_SUFFIX}, 1), ''), '0:00')"
        sql = f"({sql} + {_render_time(time_text)})"
    if not column.patterns <= {"year_last", "dotted"}:
        return sql
    # Most values have the format of the example, and a single format is parsed much faster.
    example = column.get_example()
    example_format = _build_format(order.replace("y", "Y"), example.lstrip("0123456789")[0])
    example_format += ["", " %H:%M", " %H:%M:%S"][example.count(":")]
    fast_path = f"try_strptime({column.value_sql}, {quote_string(example_format)})"
    return f"coalesce({fast_path if has_time else f'CAST({fast_path} AS DATE)'}, {sql})"


def _render_iso(column: ColumnProfile) -> str:
    if "zoned" not in column.patterns:
        timestamp_type = "TIMESTAMP_NS" if "iso_nanoseconds" in column.patterns else "TIMESTAMP"
        return f"TRY_CAST({column.value_sql} AS {'DATE' if column.patterns == {'iso_date'} else timestamp_type})"
    if local_patterns := column.patterns - {"zoned"}:
        reason = f'has no time zone, unlike "{column.get_example({"zoned"})}" in the same column'
        raise TypeInferenceError(column.get_example(local_patterns), reason, "Give all values a time zone or none")
    text = rf"regexp_replace(regexp_replace({column.value_sql}, 'UTC$', 'Z'), ' ([-+Z])', '\1')"
    return f"TRY_CAST({text} AS TIMESTAMPTZ)"


def _try_orders(column: ColumnProfile) -> dict[str, _ParseAttempt]:
    """Parse the column with each plausible order of day, month and year."""
    orders = ["dmy", "mdy"] if column.patterns & _AMBIGUOUS_PATTERNS else ["dmy"]
    starts_with_one_digit = rf"regexp_matches({column.value_sql}, '^\d\D')"
    if column.patterns == {"short_year"} and not _find_min_matching_value(column, starts_with_one_digit):
        orders.append("ymd")
    has_time = _find_min_matching_value(column, f"contains({column.value_sql}, ':')") is not None
    return {order: _try_parse(column, _render_non_iso(column, order, has_time)) for order in orders}


def _check_date_format(backend: Backend, date_format: str) -> None:
    with suppress(QueryError):
        if "%" in date_format and backend.fetch(f"SELECT try_strptime('', {quote_string(date_format)})"):
            return
    raise OptionError(f'date_format must be a pattern such as %d/%m/%Y, not "{date_format}".')


class DateConverter:
    """Converts a file's date columns. One with an unambiguous order of day and month resolves the others."""

    def __init__(self, backend: Backend, columns: Sequence[ColumnProfile], date_format: str | None) -> None:
        if date_format is not None:
            _check_date_format(backend, date_format)
        self._date_format, self.is_format_used = date_format, False
        self._attempts = {
            column.index: _try_orders(column)
            for column in columns
            if column.patterns <= PATTERNS - {"zoned"} and column.patterns - _ISO_PATTERNS
        }
        valid_orders = (self._list_valid_orders(column) for column in columns if column.patterns & _AMBIGUOUS_PATTERNS)
        self._evidence = {orders[0] for orders in valid_orders if len(orders) == 1}

    def _list_valid_orders(self, column: ColumnProfile) -> list[str]:
        attempts = self._attempts.get(column.index, {})
        return [order for order in attempts if attempts[order].invalid_value is None]

    def convert_with_format(self, column: ColumnProfile) -> ColumnConversion | None:
        """Convert the column by `date_format`, if that matches every value."""
        if self._date_format is None:
            return None
        date_format = quote_string(self._date_format)
        timestamp = f"try_strptime({column.value_sql}, {date_format})"
        is_valid = f"year({timestamp}) >= 1000"
        if column.patterns <= {"integer", "digits"}:
            # %Y%m%d alone would also accept the number 100011.
            is_valid += f" AND strftime({timestamp}, {date_format}) = {column.value_sql}"
        if _find_min_matching_value(column, f"({is_valid}) IS NOT TRUE") is not None:
            return None
        self.is_format_used = True
        has_time = re.search("%-?[HIMSTXcfgnp]", self._date_format)
        return column.build_conversion(timestamp if has_time else f"CAST({timestamp} AS DATE)")

    def convert_dates(self, column: ColumnProfile) -> ColumnConversion | None:
        if not column.patterns <= PATTERNS:
            return None
        attempts = self._attempts.get(column.index)
        sql, invalid_value = (
            attempts[self._choose_order(column)] if attempts else _try_parse(column, _render_iso(column))
        )
        if invalid_value is not None:
            if self._date_format and column.patterns & _AMBIGUOUS_PATTERNS:
                reason = f"is not a valid date as {self._date_format}"
                raise TypeInferenceError(invalid_value, reason, "Correct it, change `date_format`")
            raise TypeInferenceError(invalid_value, "is not a valid date", "Correct it")
        note = f'In column "{column.name}", years of two digits are read as 1969 to 2068.'
        return column.build_conversion(sql, [note] if column.patterns & _SHORT_YEAR_PATTERNS else [])

    def _choose_order(self, column: ColumnProfile) -> str:
        attempts, orders = self._attempts[column.index], self._list_valid_orders(column)
        requested_order = "".join(re.findall("%-?([dmyY])", self._date_format or "")).lower()
        if requested_order in attempts:
            self.is_format_used = True
            return requested_order
        if not orders:
            day_first, month_first = attempts["dmy"], attempts.get("mdy", _ParseAttempt("NULL", None))
            if invalid_value := _find_min_matching_value(
                column, f"{day_first.sql} IS NULL AND {month_first.sql} IS NULL"
            ):
                raise TypeInferenceError(invalid_value, "is not a valid date", "Correct it")
            reason = f'has the month first, but "{month_first.invalid_value}" in the same column has the day first'
            raise TypeInferenceError(str(day_first.invalid_value), reason, "Use one order throughout")
        if len(self._evidence) == 1 and self._evidence <= set(orders):
            return next(iter(self._evidence))
        # Dates with periods have the day first.
        if len(orders) == 1 or not column.patterns & {"year_last", "short_year"}:
            return orders[0]
        is_ambiguous = " OR ".join(f"{attempts[orders[0]].sql} <> {attempts[order].sql}" for order in orders[1:])
        if (example := _find_min_matching_value(column, f"({is_ambiguous})")) is None:
            return orders[0]
        formats = " or ".join(_build_format(order, "/" if "/" in example else "-") for order in orders)
        remedy = f"Set `date_format` to {formats if 'short_year' in column.patterns else formats.replace('y', 'Y')}"
        raise TypeInferenceError(example, "can be read as more than one date", remedy, is_ambiguous=True)


def convert_times(column: ColumnProfile) -> ColumnConversion | None:
    """Convert times of day, or else durations. Values such as the score 45:10 are neither."""
    if column.patterns <= {"clock_time", "duration"}:
        value = column.value_sql
        is_duration = f"regexp_full_match({value}, {quote_string(patterns.PATTERNS['duration'])})"
        for sql in (_render_time(value), f"CASE WHEN {is_duration} THEN TRY_CAST({value} AS INTERVAL) END"):
            if _try_parse(column, sql).invalid_value is None:
                return column.build_conversion(sql)
    return None
