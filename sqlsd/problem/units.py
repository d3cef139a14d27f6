"""Finds the columns that may group rows into dependent units: repeated identifiers, and times."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from sqlsd.backends.base import Backend
from sqlsd.engine.encoding.keys import render_as_double
from sqlsd.language.types import DATES, INTEGERS, Descriptor, Type, get_type_kind
from sqlsd.problem.column_screening import fetch_distinct_estimates, is_code_name, split_words
from sqlsd.problem.selection import Selection
from sqlsd.settings import Settings
from sqlsd.utils.names import find_name

_PERSON_NAME = re.compile(
    r"(\w+_)?(user|customer|cust|client|account|member|patient|subject|participant|respondent|person|employee|student"
    r"|household|visitor|player|driver)(_?(id|no|nr|number|code|key|name))?|uid|pid"
)
_TIME_NAME = re.compile(r"t|(day|week|month|period|time|step|tick|date|timestamp)(_?(id|no|nr|number|index|idx))?")
# Fewer values are categories to compare, and not a sample of units.
_MIN_PERSON_COUNT, _MIN_IDENTIFIER_COUNT, _MIN_TIME_COUNT = 10, 100, 32
_MAX_DISTINCT_SHARE = 0.9
_MAX_SCREENED_COUNT, _MAX_UNIT_COLUMN_COUNT = 200, 8


@dataclass(frozen=True)
class UnitColumn:
    descriptor: Descriptor
    is_time: bool
    # The number of values that it must have.
    min_count: int = 0

    def render_key(self, column: str) -> str:
        """Return SQL for an integer that identifies the value. That of a time keeps the order, and counts seconds."""
        if not self.is_time:
            return f"CASE WHEN {column} IS NOT NULL THEN hash({column}) % {2**62} END"
        key = render_as_double(column, self.descriptor)
        key = f"floor({key} / 1e6)" if self.descriptor.type.this in DATES - {Type.DATE} else key
        return f"CASE WHEN abs({key}) < 1e18 THEN {key} END"


def find_unit_columns(
    backend: Backend, selection: Selection, skip_reasons: Mapping[str, str], settings: Settings
) -> list[UnitColumn]:
    """Return the candidates, including the columns that describe no subgroup, or else the declared `unit`."""
    if settings.unit is False:
        return []
    if settings.unit is not None:
        name = find_name(settings.unit, selection.types, "column")
        return [UnitColumn(Descriptor.from_column(name, selection.types[name]), is_time=False)]
    candidates: list[UnitColumn] = []
    for name, data_type in selection.types.items():
        descriptor, words = Descriptor.from_column(name, data_type), split_words(name)
        is_integer, is_text = data_type.this in INTEGERS, get_type_kind(data_type) == "text"
        is_in_target = skip_reasons.get(name) in ("target", "weight")
        if descriptor.type.this in DATES or (is_integer and _TIME_NAME.fullmatch(words) and not is_in_target):
            candidates.append(UnitColumn(descriptor, is_time=True, min_count=_MIN_TIME_COUNT))
        elif is_in_target:
            continue
        elif (is_text or get_type_kind(data_type) == "number") and _PERSON_NAME.fullmatch(words):
            candidates.append(UnitColumn(descriptor, is_time=False, min_count=_MIN_PERSON_COUNT))
        elif is_text or (is_integer and (is_code_name(name) or not descriptor.is_ordered)):
            candidates.append(UnitColumn(descriptor, is_time=False, min_count=_MIN_IDENTIFIER_COUNT))
    candidates = sorted(candidates, key=lambda candidate: candidate.min_count)[:_MAX_SCREENED_COUNT]
    counts = fetch_distinct_estimates(backend, selection.rows, [column.descriptor.name for column in candidates])
    return [
        column
        for column, count in zip(candidates, counts, strict=True)
        if count >= column.min_count and (column.is_time or count <= _MAX_DISTINCT_SHARE * selection.row_count)
    ][:_MAX_UNIT_COLUMN_COUNT]
