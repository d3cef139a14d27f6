"""Measurements that are written with their unit, such as 38 km."""

import re

from sqlsd.language.quoting import quote_string
from sqlsd.sources.inference.numbers import build_unit_note
from sqlsd.sources.inference.profile import MIN_DISTINCT_MEASUREMENTS, ColumnProfile

_NUMBER = r"[-+]?(?:0|[1-9]\d*)(?:[.,]\d+)*"
_MEASUREMENT = re.compile(rf"{_NUMBER}\s?((?:[^\W\d_]|[°/℃]){{1,12}})")


def remove_unit(column: ColumnProfile) -> str | None:
    """Remove the unit from the staged fields if all have the same one, and return a note."""
    if column.patterns != {"text"} or column.count_distinct() < MIN_DISTINCT_MEASUREMENTS:
        return None
    if not (match := _MEASUREMENT.fullmatch(column.get_example())):
        return None
    field, pattern = column.field_sql, quote_string(f"^\\s*({_NUMBER})[\\s\xa0\u202f]?{match[1]}\\s*$")
    has_unit = f"regexp_matches({field}, {pattern})"
    if column.backend.fetch(f"SELECT count(*) FROM {column.relation} WHERE {has_unit}") != [(column.count_rows(),)]:
        return None
    column.backend.fetch(
        f"UPDATE {column.relation} SET {field} = regexp_extract({field}, {pattern}, 1) WHERE {has_unit}"
    )
    return build_unit_note(column.name, "bare values", match[1], match[0])
