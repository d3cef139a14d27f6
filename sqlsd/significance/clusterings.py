"""The ways in which rows may be dependent: by an identifier, a time, a unit's measurement, or as duplicates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlsd.engine.encoding.quantiles import compute_deterministic_quantiles
from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.language.types import DATES, Type
from sqlsd.problem.preparation import Problem
from sqlsd.sqlgen.interval_lookup import render_inline_search
from sqlsd.sqlgen.templates import render_template

TIME_RANGE_COUNTS = (20, 100)
# The limits within which a measurement may stand for a unit.
_MIN_DISTINCT_COUNT, _MAX_DISTINCT_SHARE, _MAX_MEAN_UNIT_SIZE = 100, 0.75, 100
_CHECKED_ROW_COUNT, _MAX_CHECKED_PAIR_COUNT, _MIN_CONSTANT_SHARE = 3000, 1200, 0.8
# Per row, if the columns were independent.
_MAX_CHANCE_DUPLICATE_COUNT = 0.5
_MAX_UNIQUE_SHARE = 0.995
DUPLICATES_LABEL = "are duplicates"
_BLOCKS_PER_BASELINE, _MAX_COLUMN_COUNT = 5, 200


@dataclass(frozen=True)
class Clustering:
    # Completes "Rows are not independent if they".
    label: str
    # SQL over the encoded table, which is NULL for a row in no cluster.
    key: str
    # A coarser clustering, whose correlation is the smooth effect of a measurement and no dependence.
    baseline_key: str | None = None
    # The order of the rows within a cluster, if it matters.
    order: str | None = None
    # With a smaller effective number of clusters, these are categories to compare.
    min_count: float = 30
    # The column that identifies the clusters, if there is one.
    column_name: str | None = None


def list_unit_clusterings(problem: Problem) -> list[Clustering]:
    table, clusterings = problem.encoded_table, []
    for index, column in enumerate(problem.unit_columns):
        key, name = f"unit_{index}", column.descriptor.name
        if not column.is_time:
            clusterings.append(
                Clustering(f'have the same "{name}"', key, min_count=column.min_count / 3, column_name=name)
            )
            continue
        if problem.fitted_target.comparison == "total":
            # The sign of this score is the period, so it is correlated in time by construction.
            continue
        label, is_timestamp = f'are close in "{name}"', column.descriptor.type.this in DATES - {Type.DATE}
        clusterings.append(
            Clustering(
                label, f"floor({key} / 86400)" if is_timestamp else key, order=key, min_count=0, column_name=name
            )
        )
        rows, range_count = f"(SELECT {key}, size AS weight FROM {table.relation})", max(TIME_RANGE_COUNTS)
        keys, shares = [f"CAST({key} AS DOUBLE)"], [index / range_count for index in range(range_count)]
        (quantiles,) = compute_deterministic_quantiles(table.backend, rows, keys, range_count, shares)
        for count in TIME_RANGE_COUNTS if quantiles else ():
            step = range_count // count
            search = render_inline_search(key, sorted(set(quantiles[step::step])))
            clusterings.append(
                Clustering(
                    label, f"CASE WHEN {key} IS NOT NULL THEN {search} END", order=key, min_count=0, column_name=name
                )
            )
    return clusterings


def _identifies_units(table: EncodedTable, index: int, column_indexes: Sequence[int], max_count: int) -> bool:
    """Return whether the column determines another, as a customer's income determines the customer's age."""
    # The columns of one unit tend to be adjacent.
    others = sorted(set(column_indexes) - {index}, key=lambda other: (abs(other - index), other))[:max_count]
    if not others:
        return False
    step = min(max(table.row_count // _CHECKED_ROW_COUNT, 1), 47) | 1
    query = render_template(
        "significance/constant_shares", encoded=table.relation, index=index, others=others, step=step
    )
    return max(share or 0 for share in table.backend.fetch(query)[0]) >= _MIN_CONSTANT_SHARE


def list_value_clusterings(problem: Problem, column_indexes: Sequence[int]) -> list[Clustering]:
    """Return those by a measurement that belongs to a unit without an identifier, and by whole rows."""
    table, unit_names = problem.encoded_table, {column.descriptor.name for column in problem.unit_columns}
    descriptors = problem.input_table.descriptors
    columns = [index for index in column_indexes[:_MAX_COLUMN_COUNT] if not descriptors[index].part]
    indexes = [index for index in columns if index in table.blocks.multi_key_columns]
    aggregates = ", ".join(["count(*)", *(f"approx_count_distinct(v{index})" for index in indexes)])
    ((row_count, *distinct_counts),) = table.backend.fetch(f"SELECT {aggregates} FROM {table.relation}")
    candidates = [
        index
        for index, count in zip(indexes, distinct_counts, strict=True)
        if max(_MIN_DISTINCT_COUNT, row_count / _MAX_MEAN_UNIT_SIZE) <= count <= _MAX_DISTINCT_SHARE * row_count
        and descriptors[index].name not in unit_names
    ]
    varying_columns = [index for index in columns if table.blocks.get_collision_probability(index) <= 0.6]
    clusterings = [
        Clustering(
            f'have the same "{descriptors[index].name}"',
            f"v{index}",
            baseline_key=f"b{index} // {_BLOCKS_PER_BASELINE}",
        )
        for index in candidates
        if _identifies_units(table, index, varying_columns, _MAX_CHECKED_PAIR_COUNT // len(candidates))
    ]
    # A weight declares independent rows. Among few values, equal rows are no duplicates.
    collision_probability = math.prod(
        1 / distinct_counts[indexes.index(index)] if index in indexes else table.blocks.get_collision_probability(index)
        for index in columns
    )
    if not table.is_weighted and collision_probability * row_count < _MAX_CHANCE_DUPLICATE_COUNT:
        key = f"hash({', '.join(f'v{index}' for index in columns)})"
        ((distinct_row_count,),) = table.backend.fetch(f"SELECT count(DISTINCT {key}) FROM {table.relation}")
        if distinct_row_count < _MAX_UNIQUE_SHARE * row_count:
            # A measurement with nearly a value per distinct row repeats only because the rows do.
            counts = {f"v{index}": count for index, count in zip(indexes, distinct_counts, strict=True)}
            clusterings = [
                replace(c, label=DUPLICATES_LABEL) if counts[c.key] > distinct_row_count / 2 else c for c in clusterings
            ]
            clusterings.append(Clustering(DUPLICATES_LABEL, key))
    return clusterings
