"""Totals and overlaps of given descriptions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sqlsd.backends.base import RelationSql
from sqlsd.engine.aggregation.block_totals import build_block_totals_ctes
from sqlsd.engine.aggregation.filters import render_key_predicate
from sqlsd.engine.aggregation.scan_sql import ScanPlan
from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.language.descriptions import Condition, Description, DescriptionId, build_key_filter, get_previous_key
from sqlsd.sqlgen.expressions import render_values_table
from sqlsd.sqlgen.templates import build_query, render_template

# A description takes one bit of a BIGINT mask.
_BITS_PER_MASK = 62
_PATTERNS_PER_BATCH = 100_000


def _estimate_size(table: EncodedTable, description: Description) -> float:
    """Estimate the size as if the columns were independent."""
    size, estimate_share = float(table.row_count), table.blocks.estimate_cumulative_share
    for index, ranges in build_key_filter(description).items():
        size *= sum(estimate_share(index, high) - estimate_share(index, get_previous_key(low)) for low, high in ranges)
    return size


def plan_scans(table: EncodedTable, ids: Sequence[DescriptionId]) -> ScanPlan:
    return ScanPlan(table, ids, {id_: _estimate_size(table, id_[1]) for id_ in ids})


def run_per_subgroup_query(
    table: EncodedTable, descriptions: Sequence[Description], columns: Sequence[str], select: str
) -> dict[int, tuple]:
    """Return the rows of `select` by the index of their description, which it calls `parent_id`.

    `select` reads `parent_segments`, and `columns` from `scanned_rows`.
    """
    rows: dict[int, tuple] = {}
    batch_size = table.cost_model.descriptions_per_batch
    for start in range(0, len(descriptions), batch_size):
        plan = plan_scans(table, [(0, description) for description in descriptions[start : start + batch_size]])
        ctes, scanned_rows = plan.build_scan_ctes({name: name for name in columns})
        rows |= {start + row[0]: row[1:] for row in table.backend.fetch(build_query(ctes + scanned_rows, select))}
    return rows


def compute_subgroup_totals(
    table: EncodedTable, descriptions: Sequence[Description], sums: Sequence[str]
) -> list[tuple[int, ...]]:
    select = render_template("aggregation/subgroup_totals", aggregates=table.render_aggregates(sums))
    totals = run_per_subgroup_query(table, descriptions, sums, select)
    return [totals.get(index, (0,) * len(sums)) for index in range(len(descriptions))]


def compute_block_totals(table: EncodedTable, sums: Sequence[str]) -> list[tuple[int, ...]]:
    """Return a row per block of the whole table, in order: its column index and its totals."""
    ctes = build_block_totals_ctes(plan_scans(table, [(0, ())]), sums, range(len(table.encoders)))
    select = f"SELECT column_index, {', '.join(sums)} FROM {ctes[-1]} JOIN {table.blocks.relation} USING (block_id)"
    return table.backend.fetch(build_query(ctes, f"{select} ORDER BY block_id"))


class MembershipPatterns(NamedTuple):
    """Each array has a row per group and combination of descriptions that covers some rows."""

    membership_matrix: np.ndarray
    group_ids: np.ndarray
    totals: np.ndarray


def _render_exclusion_masks(descriptions: Sequence[Description]) -> dict[str, str]:
    """Return integer columns with a bit for each description that a row fails."""
    columns: dict[str, str] = {}
    for start in range(0, len(descriptions) or 1, _BITS_PER_MASK):
        # Each condition is tested once, for all the descriptions that have it.
        masks: dict[Condition, int] = defaultdict(int)
        for bit, description in enumerate(descriptions[start : start + _BITS_PER_MASK]):
            for condition in description:
                masks[condition] |= 1 << bit
        terms = [f"CASE WHEN {render_key_predicate((c,))} THEN 0 ELSE {mask} END" for c, mask in masks.items()]
        columns[f"exclusion_mask_{len(columns)}"] = "\n        | ".join(terms) or "0"
    return columns


def aggregate_by_membership(
    table: EncodedTable, descriptions: Sequence[Description], sums: Mapping[str, str], groups: Sequence[str] = ("0",)
) -> MembershipPatterns:
    """Total the expressions `sums` by the descriptions that cover a row, once for each expression in `groups`."""
    masks = _render_exclusion_masks(descriptions)
    query = render_template(
        "aggregation/membership_patterns",
        encoded=table.relation,
        sums=sums,
        exclusion_masks=masks,
        group_expression=groups[0] if len(groups) == 1 else f"unnest([{', '.join(groups)}])",
    )
    columns = table.backend.fetch_columns(query)
    mask_bytes = ((~mask).astype("<i8").view(np.uint8).reshape(-1, 8) for mask in columns[: len(masks)])
    matrix = np.hstack([np.unpackbits(mask, axis=1, count=_BITS_PER_MASK, bitorder="little") for mask in mask_bytes])
    group_ids, *totals = columns[len(masks) :]
    return MembershipPatterns(matrix[:, : len(descriptions)], group_ids.astype(np.int64), np.column_stack(totals))


def render_with_pattern_values(
    table: EncodedTable,
    descriptions: Sequence[Description],
    membership_matrix: np.ndarray,
    values: Mapping[str, np.ndarray],
) -> RelationSql:
    """Return the table with the columns `values`, which have an entry per row of `membership_matrix`."""
    masks, columns = _render_exclusion_masks(descriptions), {name: array.tolist() for name, array in values.items()}
    for index, name in enumerate(masks):
        is_excluded = ~membership_matrix[:, index * _BITS_PER_MASK : (index + 1) * _BITS_PER_MASK]
        columns[name] = (is_excluded @ (1 << np.arange(is_excluded.shape[1]))).tolist()
    pattern_values = render_values_table(columns)
    query = render_template(
        "aggregation/pattern_values", encoded=table.relation, exclusion_masks=masks, pattern_values=pattern_values
    )
    return f"({query})"


def compute_overlap_sizes(membership_matrix: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the size of the intersection of each two descriptions."""
    overlaps = np.zeros((membership_matrix.shape[1],) * 2)
    for start in range(0, len(sizes), _PATTERNS_PER_BATCH):
        batch = membership_matrix[start : start + _PATTERNS_PER_BATCH].astype(float)
        overlaps += (batch.T * sizes[start : start + _PATTERNS_PER_BATCH]) @ batch
    return overlaps.astype(np.int64)
