"""The scan plan as CTEs. One scan totals all segments of a group, and a parent is a signed sum of segments."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import batched, pairwise

from sqlsd.engine.aggregation.filters import FilterTable, render_key_filter
from sqlsd.engine.aggregation.scan_planner import ScanGroup, ScanPlanner
from sqlsd.engine.aggregation.segments import get_scanned_segments
from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.language.descriptions import DescriptionId, KeyFilter, build_key_filter
from sqlsd.sqlgen.expressions import render_values_table
from sqlsd.sqlgen.interval_lookup import render_binary_search, render_inline_search
from sqlsd.sqlgen.templates import Cte, load_cte


class _GroupScan:
    """A scan group with the segments from the first to the last that it scans, numbered from `first_id`."""

    def __init__(self, table: EncodedTable, group: ScanGroup, first_id: int) -> None:
        self._table, self._column, self.first_id = table, group.split_column, first_id
        self.replicate_id, self._base = group.base
        self._segments = get_scanned_segments(group.signed_segments)
        self.id_offset = first_id - self._segments[0]
        self.edges = (self._column.edges if self._column else [math.nan])[self._segments[0] : self._segments[-1] + 1]
        self.split_index = self._column.column_index if self._column else None

    def build_filter(self, max_gap_count: int | None = None) -> KeyFilter:
        """Select the base, less the largest gaps between the scanned segments."""
        if not (column := self._column):
            return build_key_filter(self._base)
        gaps = [(sum(column.shares[end + 1 : start]), end, start) for end, start in pairwise(self._segments)]
        skipped_gaps = [gap for gap in gaps if gap[0] > self._table.cost_model.min_skipped_share]
        ends = [end for _, *gap_ends in sorted(skipped_gaps, reverse=True)[:max_gap_count] for end in gap_ends]
        runs = batched(sorted([self._segments[0], *ends, self._segments[-1]]), 2, strict=True)
        return build_key_filter(self._base) | {column.column_index: [column.get_key_range(*run) for run in runs]}

    def render_filter(self) -> str:
        sql = render_key_filter(self.build_filter())
        return f"{sql} AND replicate_id = {self.replicate_id}" if self._table.has_replicates else sql

    def render_segment_id(self) -> str:
        return render_inline_search(f"v{self.split_index}", self.edges, self.first_id)


class ScanPlan:
    """The shared scans of some descriptions. The `parent_id` of each is its index in `ids`."""

    def __init__(self, table: EncodedTable, ids: Sequence[DescriptionId], sizes: Mapping[DescriptionId, float]) -> None:
        self.table, self.parent_count = table, len(ids)
        self.scans: list[_GroupScan] = []
        self._edges: list[float] = []
        terms: dict[int, list[tuple[int, int, int]]] = {}
        for group_id, group in enumerate(ScanPlanner(table, ids, sizes).plan_groups()):
            scan = _GroupScan(table, group, first_id=len(self._edges) + 1)
            self.scans.append(scan)
            self._edges += scan.edges
            base_terms = [] if group.base_member_index is None else terms[group.base_member_index]
            for member_index, (sign, segments) in group.signed_segments.items():
                member_terms = [(group_id, segment + scan.id_offset, sign) for segment in segments]
                terms[member_index] = base_terms + member_terms if sign < 0 else member_terms
        rows = ((parent_id, *term) for parent_id in range(len(ids)) for term in terms[parent_id])
        columns = zip(("parent_id", "group_id", "segment_id", "sign"), zip(*rows, strict=True), strict=True)
        self.parent_segments = Cte("parent_segments", render_values_table(dict(columns)))

    @cached_property
    def filters(self) -> FilterTable:
        # A gap of one group costs a test in all of them.
        return FilterTable([scan.build_filter(max_gap_count=1) for scan in self.scans])

    @cached_property
    def scan_groups(self) -> Cte:
        positions = self.filters.positions
        columns = {
            "group_id": range(len(self.scans)),
            "replicate_id": [scan.replicate_id for scan in self.scans],
            "split_position": [1 if s.split_index is None else positions[s.split_index] for s in self.scans],
            "first_segment_id": [scan.first_id for scan in self.scans],
            "last_segment_id": [scan.first_id + len(scan.edges) - 1 for scan in self.scans],
        }
        return Cte("scan_groups", render_values_table({**columns, **self.filters.columns}))

    def render_segment_search(self, rows: Cte) -> str:
        """Return a SELECT that adds `segment_id` to rows with `split_key` and the columns of their group."""
        max_edge_count = max(len(scan.edges) for scan in self.scans)
        searched_rows = render_binary_search(
            rows.name, "split_key", self._edges, "first_segment_id", "last_segment_id", max_edge_count
        )
        return f"SELECT *, split_key_interval AS segment_id FROM {searched_rows} AS searched_rows"

    def build_scan_ctes(
        self, columns: Mapping[str, str], is_split: bool = False, materialized: bool | None = None
    ) -> tuple[list[Cte], list[Cte]]:
        """Return the supporting CTEs, and those with `columns` and `segment_id` per group and scanned row.

        The latter are just `scanned_rows`, unless `is_split` allows several. `materialized` applies to a join.
        """
        table, cost_model = self.table, self.table.cost_model
        if table.backend.profile.has_cheap_scans and table.row_count >= cost_model.min_inline_scan_row_count:
            scan_count = cost_model.scans_per_aggregation if is_split else len(self.scans)
            return [self.parent_segments], [
                load_cte(
                    "aggregation/scanned_rows",
                    name=f"scanned_rows{index or ''}",
                    scans=scans,
                    columns=columns,
                    encoded=table.relation,
                )
                for index, scans in enumerate(batched(self.scans, scan_count, strict=False))
            ]
        filtered_rows = load_cte(
            "aggregation/filtered_rows",
            columns=columns,
            filters=self.filters,
            encoded=table.relation,
            has_replicates=table.has_replicates,
        )
        scanned_rows = Cte("scanned_rows", self.render_segment_search(filtered_rows), materialized)
        return [self.parent_segments, self.scan_groups, filtered_rows], [scanned_rows]
