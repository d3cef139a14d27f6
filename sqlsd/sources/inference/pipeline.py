"""Gives each column of the staging table the one type that all its values fit."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from sqlsd.errors import SourceError
from sqlsd.language.quoting import quote_identifier
from sqlsd.settings import Settings
from sqlsd.sources.column_notes import build_column_note, build_note, redact_notes
from sqlsd.sources.inference import categories, dates, numbers, serial_dates, units
from sqlsd.sources.inference.option_lists import is_option_list
from sqlsd.sources.inference.profile import (
    MIN_DISTINCT_MEASUREMENTS,
    ColumnConversion,
    ColumnProfile,
    TypeInferenceError,
    profile_columns,
)
from sqlsd.sources.queries import QueryColumns
from sqlsd.sources.readers.staging import StagingTable
from sqlsd.sources.typed_table import TypedTable
from sqlsd.utils.names import format_names

_CASTS = {"boolean": "CAST({} AS BOOLEAN)", "list": "CAST(CAST({} AS JSON) AS VARCHAR[])", "bytes": "unhex({}[2:])"}
_PATTERNS_BY_TYPE = {"a number": numbers.PATTERNS, "a date": dates.PATTERNS, "true or false": {"boolean"}}
_MAX_NOTE_ENTRIES = 6
_MAX_QUOTED_CHARACTERS = 60


def _mentions_column(sql: str | None, name: str) -> bool:
    return bool(sql and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql.replace('""', '"'), re.IGNORECASE))


def _is_selected(name: str, settings: Settings) -> bool:
    is_listed = settings.columns is None or any(_mentions_column(entry, name) for entry in settings.columns)
    return is_listed and name.lower() not in map(str.lower, settings.exclude or ())


def _convert_by_cast(column: ColumnProfile) -> ColumnConversion | None:
    cast = _CASTS.get(min(column.patterns)) if len(column.patterns) == 1 else None
    return column.build_conversion(cast.format(column.value_sql)) if cast else None


class _TypeInference:
    """Tries the conversion rules on each column, in order. A column that no rule converts is text."""

    def __init__(self, staging: StagingTable, settings: Settings) -> None:
        self._staging, self._settings = staging, settings
        self.query_columns = QueryColumns.from_query(settings.query)
        self.notes: list[str] = []
        self.columns = self._profile_columns()
        untyped = [column for column in self.columns if column.index not in staging.declared_text_indexes]
        # An option list is not evidence of the decimal separator of other columns, so it is excluded first.
        candidates = [column for column in untyped if column.patterns and not self._is_option_list(column)]
        self._dates = dates.DateConverter(staging.backend, candidates, settings.date_format)
        self._decimal_separators = numbers.find_decimal_separators(candidates)
        self._numeric_columns: list[ColumnProfile] = []
        conversions = {column.index: conversion for column in candidates if (conversion := self._apply_rules(column))}
        if settings.date_format and not self._dates.is_format_used:
            self.notes.append(f'date_format "{settings.date_format}" fits no column, so it is not used.')
        conversions |= numbers.narrow_to_integers(self._numeric_columns, conversions)
        for column in self._numeric_columns if settings.normalize_text else ():
            conversions[column.index] = serial_dates.convert_serial_dates(column, conversions[column.index])
        text_columns = [column for column in untyped if column.index not in conversions]
        self.conversions = conversions | categories.convert_text_columns(text_columns, settings.normalize_text)

    def _profile_columns(self) -> list[ColumnProfile]:
        staging, changed_names = self._staging, {}
        columns = profile_columns(staging.backend, staging.relation, staging.names)
        for index, column in columns.items() if self._settings.normalize_text else ():
            if index not in staging.declared_text_indexes and (note := units.remove_unit(column)):
                self.notes.append(note)
                changed_names[index] = column.name
        return list((columns | profile_columns(staging.backend, staging.relation, changed_names)).values())

    def _add_text_note(self, column: ColumnProfile, verb: str, reason: str, end: str = ".") -> None:
        start = f'Column "{column.name}" is {verb} as text'
        self.notes.append(build_column_note(column.name, start, f", because {reason}", end))

    def _is_option_list(self, column: ColumnProfile) -> bool:
        if self._settings.decimal == "," or not is_option_list(column, self._staging.is_comma_separated):
            return False
        reason = f'"{column.get_example({"comma"})}" is a list of options'
        self._add_text_note(column, "read", reason, '. If it holds numbers, set `decimal` to ",".')
        return True

    def _apply_rules(self, column: ColumnProfile) -> ColumnConversion | None:
        rules = (
            self._dates.convert_with_format,
            self._convert_compact_dates,
            self._convert_numbers,
            self._dates.convert_dates,
            dates.convert_times,
            _convert_by_cast,
        )
        try:
            for rule in rules:
                if conversion := rule(column):
                    return conversion
            self._check_invalid_values(column)
        except TypeInferenceError as error:
            reason = f'"{error.value[:_MAX_QUOTED_CHARACTERS]}" {error.reason}'
            if self._is_fatal(column.name, error):
                raise SourceError(
                    f'{self._staging.locate_value(column.index, error.value)}, column "{column.name}": {reason}. '
                    f"{error.remedy}, or leave the column out with `exclude`."
                ) from None
            self._add_text_note(column, "left", reason)
        return None

    def _is_fatal(self, name: str, error: TypeInferenceError) -> bool:
        if self.query_columns.is_referenced(name):
            # A query is the user's way to repair invalid values.
            return error.is_ambiguous
        is_mentioned = _mentions_column(self._settings.where, name) or _mentions_column(self._settings.weight, name)
        return self.query_columns.is_read(name) and (is_mentioned or _is_selected(name, self._settings))

    def _convert_compact_dates(self, column: ColumnProfile) -> ColumnConversion | None:
        return serial_dates.convert_compact_dates(column) if self._settings.normalize_text else None

    def _convert_numbers(self, column: ColumnProfile) -> ColumnConversion | None:
        decimal, staging = self._settings.decimal, self._staging
        keeps_unit = not self._settings.normalize_text and any(count.token for count in column.get_counts())
        if keeps_unit or not column.patterns <= numbers.get_valid_patterns(decimal):
            return None
        conversion = numbers.convert_numbers(column, decimal, self._decimal_separators, staging.is_comma_separated)
        if column.index in staging.marked_text_indexes and (merged := numbers.find_merged_values(column, conversion)):
            reason = f'"{merged[0]}" and "{merged[1]}" would become the same number'
            self._add_text_note(column, "read", reason, ". If it holds numbers, cast it in `query`.")
            return None
        self._numeric_columns.append(column)
        return conversion

    def _check_invalid_values(self, column: ColumnProfile) -> None:
        """A few invalid values must not silently turn measurements into categories."""
        decimal, row_count = self._settings.decimal, column.count_rows()
        if not (invalid_patterns := column.patterns - numbers.get_valid_patterns(decimal)):
            return
        if decimal and column.patterns <= numbers.PATTERNS:
            reason = f'is not a number with the decimal separator "{decimal}"'
            raise TypeInferenceError(column.get_example(invalid_patterns), reason, "Change `decimal`")
        # Leading zeros show that the digits are codes.
        if "digits" in column.patterns and not column.patterns & {"fraction", "point", "comma", "stored_float"}:
            return
        for type_name, patterns in _PATTERNS_BY_TYPE.items():
            if 2 * column.count_rows(patterns) > row_count:
                value = column.get_example(column.patterns - patterns)
                reason = f"is not {type_name}, unlike most of the column"
                is_code = patterns is numbers.PATTERNS and column.count_distinct(patterns) < MIN_DISTINCT_MEASUREMENTS
                if not is_code and 10 * column.count_rows(patterns) >= 9 * row_count:
                    raise TypeInferenceError(value, reason, "Correct or empty the field, convert the column in `query`")
                self._add_text_note(column, "read", f'"{value[:_MAX_QUOTED_CHARACTERS]}" {reason}')


def _build_null_token_note(null_tokens: Mapping[str, Sequence[str]]) -> str:
    def render(names: Collection[str]) -> str:
        names_by_tokens = defaultdict(list)
        for name in names:
            names_by_tokens[format_names(sorted(null_tokens[name]))].append(name)
        entries = [f"{tokens} in {format_names(group, max_count=6)}" for tokens, group in names_by_tokens.items()]
        ellipsis = ["and others"] if entries[_MAX_NOTE_ENTRIES:] else []
        return f"Read as missing: {'; '.join(entries[:_MAX_NOTE_ENTRIES] + ellipsis)}." if entries else ""

    return build_note(render, [name for name in null_tokens if null_tokens[name]])


def infer_types(staging: StagingTable, settings: Settings) -> TypedTable:
    """Return the rows of `staging` as a typed table, and drop its relation."""
    with staging.relation:
        inference = _TypeInference(staging, settings)
        conversions = {
            column.name: inference.conversions.get(column.index, ColumnConversion(column.value_sql))
            for column in inference.columns
        }
        inputs = ", ".join(column.projection_sql for column in inference.columns)
        outputs = ", ".join(f"{conversion.sql} AS {quote_identifier(name)}" for name, conversion in conversions.items())
        relation = staging.backend.materialize(
            "source", f"SELECT {outputs} FROM (SELECT {inputs} FROM {staging.relation})"
        )
    null_token_note = _build_null_token_note({name: conversions[name].null_tokens for name in conversions})
    notes = [*staging.notes, null_token_note, *inference.notes]
    notes += [note for conversion in conversions.values() for note in conversion.notes]
    used_names = {
        name for name in conversions if inference.query_columns.is_unchanged(name) and _is_selected(name, settings)
    }
    metadata = {name: conversion.metadata for name, conversion in conversions.items() if conversion.metadata}
    return TypedTable(relation, list(dict.fromkeys(redact_notes(notes, used_names))), metadata)
