"""Key filters as SQL: one filter as an inline predicate, or many as the rows of a table."""

import math
from collections.abc import Sequence
from itertools import pairwise

from sqlsd.language.descriptions import (
    Description,
    KeyFilter,
    KeyRange,
    build_key_filter,
    get_next_key,
    get_previous_key,
)
from sqlsd.sqlgen.expressions import render_double_literal

_ALL_KEYS: KeyRange = (-math.inf, math.nan)
_NO_KEYS: KeyRange = (math.inf, -math.inf)
# A column index and a range of its keys.
type _RangeTest = tuple[int, KeyRange]


def _build_range_tests(key_filter: KeyFilter) -> tuple[list[_RangeTest], list[_RangeTest]]:
    """Return the hull of each column's ranges, in which a key must lie, and the gaps, in which it must not."""
    hulls = [
        (column_index, (ranges[0][0], ranges[-1][1]) if ranges else _NO_KEYS)
        for column_index, ranges in key_filter.items()
    ]
    gaps = [
        (column_index, (get_next_key(high), math.inf if math.isnan(low) else get_previous_key(low)))
        for column_index, ranges in key_filter.items()
        for (_, high), (low, _) in pairwise(ranges)
    ]
    return hulls, gaps


def _render_range_test(column_index: int, key_range: KeyRange) -> str:
    low, high = map(render_double_literal, key_range)
    if low == high:
        return f"v{column_index} = {low}"
    return f"v{column_index} " + (f"<= {high}" if key_range[0] == -math.inf else f"BETWEEN {low} AND {high}")


def render_key_filter(key_filter: KeyFilter) -> str:
    hulls, gaps = _build_range_tests(key_filter)
    tests = [_render_range_test(*hull) for hull in hulls]
    return " AND ".join(tests + [f"NOT ({_render_range_test(*gap)})" for gap in gaps]) or "TRUE"


def render_key_predicate(description: Description) -> str:
    return render_key_filter(build_key_filter(description))


class FilterTable:
    """Filters as `columns` with a row each, so that planning costs the same for one as for thousands.

    `match_sql` tests such a row against the list `filter_keys` of a table row, whose expression is `keys`.
    """

    def __init__(self, key_filters: Sequence[KeyFilter]) -> None:
        column_indexes = sorted({index for key_filter in key_filters for index in key_filter}) or [0]
        self.positions = {index: position for position, index in enumerate(column_indexes, start=1)}
        self.keys = f"[{', '.join(f'v{index}' for index in column_indexes)}]"
        self.columns: dict[str, Sequence[float]] = {}
        hulls, gaps = zip(*map(_build_range_tests, key_filters), strict=True)
        tests = [
            self._add_slot(f"hull_{slot}", [row[slot] if row[slot:] else None for row in hulls], _ALL_KEYS)
            for slot in range(max(1, *map(len, hulls)))
        ]
        for slot in range(max(map(len, gaps))):
            slot_gaps = [row[slot] if row[slot:] else None for row in gaps]
            tests.append(f"NOT ({self._add_slot(f'gap_{slot}', slot_gaps, _NO_KEYS)})")
        self.match_sql = " AND ".join(tests)

    def _add_slot(self, name: str, tests: Sequence[_RangeTest | None], default: KeyRange) -> str:
        """Add the columns for one test of each filter, and return the SQL of that test."""
        self.columns[f"{name}_position"] = [self.positions[test[0]] if test else 1 for test in tests]
        lows, highs = zip(*(test[1] if test else default for test in tests), strict=True)
        self.columns |= {f"{name}_low": lows, f"{name}_high": highs}
        return f"filter_keys[{name}_position] BETWEEN {name}_low AND {name}_high"
