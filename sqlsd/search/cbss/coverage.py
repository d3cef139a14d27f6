"""Counts, in the database, how many of the selected subgroups cover each row."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from sqlsd.backends.base import Relation
from sqlsd.engine.aggregation.filters import render_key_predicate
from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.language.descriptions import Description, KeyRange, build_interval_edges
from sqlsd.search.cbss.weights import DECAY, RowClassWeights
from sqlsd.sqlgen.expressions import render_double_literal
from sqlsd.sqlgen.interval_lookup import render_binary_search, render_inline_search
from sqlsd.sqlgen.templates import render_template

# The driver holds a bit per row class and condition.
_MAX_BIT_COUNT = 2**32


class Coverage:
    def __init__(self, table: EncodedTable, replicate_id: int) -> None:
        self._table = table
        self._columns = ", ".join([*(f"v{index}" for index in range(len(table.encoders))), "size"])
        is_included = f"replicate_id = {replicate_id}" if table.has_replicates else "TRUE"
        query = f"SELECT {self._columns}, 0 AS cover_count FROM {table.relation} WHERE {is_included}"
        self._rows: Relation = table.backend.create_view("cover_counts", query)

    def add_subgroups(self, descriptions: Sequence[Description]) -> None:
        if descriptions:
            counts = " + ".join(f"CAST({render_key_predicate(description)} AS INTEGER)" for description in descriptions)
            with self._rows as previous_rows:
                query = f"SELECT {self._columns}, cover_count + {counts} AS cover_count FROM {previous_rows}"
                self._rows = self._table.backend.materialize("cover_counts", query)

    def fetch_weights(self, descriptions: Sequence[Description]) -> RowClassWeights | None:
        """Return None if there are more row classes than the driver should hold."""
        conditions, cost_model = {c for description in descriptions for c in description}, self._table.cost_model
        ranges: dict[int, list[KeyRange]] = defaultdict(list)
        for condition in conditions:
            ranges[condition.column_index] += condition.to_key_ranges()
        edges = {index: build_interval_edges(ranges[index]) for index in sorted(ranges)}
        max_count = min(cost_model.row_classes_per_batch * 10 // max(10, len(edges)), _MAX_BIT_COUNT // len(conditions))
        rows, intervals = self._rows.name, {}
        for index, column_edges in edges.items():
            if (edge_count := len(column_edges)) > cost_model.max_inline_edge_count:
                rows = render_binary_search(rows, f"v{index}", column_edges, "1", str(edge_count), edge_count)
                intervals[f"interval_{index}"] = f"v{index}_interval - 1"
            else:
                intervals[f"interval_{index}"] = render_inline_search(f"v{index}", column_edges)
        decay = render_double_literal(DECAY)
        query = render_template(
            "cbss/row_class_weights", rows=rows, intervals=intervals, decay=decay, row_limit=max_count + 1
        )
        *interval_indexes, weights = self._table.backend.fetch_columns(query)
        if len(weights) > max_count:
            return None
        keys = {index: np.array(edges[index])[indexes] for index, indexes in zip(edges, interval_indexes, strict=True)}
        return RowClassWeights(keys, weights.copy(), descriptions)

    def close(self) -> None:
        self._rows.drop()
