"""SQL for the index of the interval that holds a key. An edge is the largest key of its interval."""

from collections.abc import Sequence
from itertools import pairwise

from sqlsd.sqlgen.expressions import render_array, render_array_row, render_double_literal
from sqlsd.sqlgen.templates import render_template


def render_linear_search(key: str, edges: Sequence[float]) -> str:
    """Count the edges below the key, which is the fastest lookup to plan."""
    return f"len(list_filter({render_array(edges)}, lambda edge: edge < {key}))" if edges else "0"


def render_inline_search(key: str, edges: Sequence[float], first_index: int = 0) -> str:
    """Search by nested CASE expressions, which is the fastest lookup to run on a few edges."""
    if len(edges) == 1:
        return str(first_index)
    middle = len(edges) // 2
    lower = render_inline_search(key, edges[:middle], first_index)
    upper = render_inline_search(key, edges[middle:], first_index + middle)
    return f"CASE WHEN {key} <= {render_double_literal(edges[middle - 1])} THEN {lower} ELSE {upper} END"


def render_binary_search(
    rows: str, key: str, edges: Sequence[float], first: str, last: str, max_edge_count: int
) -> str:
    """Return a subquery of `rows` with `<key>_interval`, the position of the key's edge, counted from 1.

    Each row searches the positions from `first` to `last`, which are at most `max_edge_count`.
    """
    lists = render_array_row({f"{key}_edges": edges, f"{key}_positions": range(1, len(edges) + 1)})
    rows, position = f"(SELECT * FROM {rows} AS input_rows CROSS JOIN {lists} AS lists)", first
    for step in (1 << bit for bit in reversed(range((max_edge_count - 1).bit_length()))):
        is_beyond = f"CAST({key}_edges[least({position} + {step - 1}, {last})] < {key} AS BIGINT)"
        rows = f"(SELECT *, {position} + {step} * {is_beyond} AS {key}_{step}\n    FROM {rows} AS searched)"
        position = f"{key}_{step}"
    # A value from a constant list has a range that the planner knows, so grouping by it is direct.
    return f"(SELECT *, {key}_positions[{position}] AS {key}_interval FROM {rows} AS searched)"


class GridLookup:
    """One list with the interval of each slot in the uniform grids of several keys, sent as run lengths."""

    def __init__(self) -> None:
        self._run_lengths: list[int] = []
        self._slot_count = 0

    def add_grid(self, slot: str, last_slots: Sequence[int]) -> str:
        """Return SQL for the interval of a slot, which counts from -1. Each interval ends at a last slot."""
        interval = f"grid_blocks[{slot} + {self._slot_count + 2}] - {len(self._run_lengths) + 1}"
        self._run_lengths += [end - start for start, end in pairwise([-2, *last_slots])]
        self._slot_count += last_slots[-1] + 2
        return interval

    def render_relation(self) -> str | None:
        """Return the one-row subquery that those expressions read, or None if there is no grid."""
        if not self._run_lengths:
            return None
        lengths = render_array_row({"run_lengths": self._run_lengths})
        select = render_template("encoding/grid_lookup", run_lengths=lengths, run_count=len(self._run_lengths))
        return f"(\n{select}\n)"
