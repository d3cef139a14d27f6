"""The engine's tuning constants. They choose between query plans, and none of them changes a result.

`python benchmarks/fast_paths.py` switches each alternative plan off in turn, and docs/benchmarks.md has
what each gains.
"""

import math
from contextvars import ContextVar
from dataclasses import dataclass

from sqlsd.engine.strategies import Strategy


@dataclass(frozen=True)
class CostModel:
    # An input of up to this many values is copied, as encoding reads it several times.
    max_copied_value_count: int = 50_000_000
    # A dictionary is inlined if it has no more codes than the table has dictionaries, within these limits.
    # The time to plan joins grows with the square of their number.
    inline_code_count_limits: tuple[int, int] = (8, 200)
    # Up to this many edges, a search is inlined.
    max_inline_edge_count: int = 64
    # Above this many rows, even DuckDB sorts the values of a target in buckets.
    max_unbucketed_row_count: int = 1_000_000

    # From this many rows, each scan group is a scan with an inlined filter, and not a row in a join.
    min_inline_scan_row_count: int = 20_000
    # Each scan allocates its own hash table, so a few scans per aggregation keep those tables small.
    scans_per_aggregation: int = 10
    # Up to this many columns, GROUPING SETS beat unpivoting a list, which is faster to plan.
    max_grouping_set_count: int = 24
    # Relative to aggregating a row: testing a row for a scan group, and adding a segment's block to a parent.
    filter_cost: float = 0.15
    segment_cost: float = 4
    # An estimate, since a base description is planned after the scan groups that use it.
    segments_per_base: int = 5
    # A key range with a smaller share of the rows is aggregated in vain, and not tested for.
    min_skipped_share: float = 0.02

    # Blocks are expanded per scan group, and not per parent, from these two sizes on.
    min_parents_per_scan_group: float = 6
    min_shared_value_count: int = 100_000
    # The factor by which each split shrinks the chunks of a block.
    chunks_per_split: int = 8
    # The factor by which a top-k query is widened when its rows do not determine the top k.
    rank_limit_growth_factor: int = 4

    # These bound the memory of one batch of descriptions, of parents or of replicates.
    descriptions_per_batch: int = 500
    parents_per_batch: int = 1000
    new_parents_per_batch: int = 100_000
    totals_per_batch: int = 1_500_000
    replicates_per_batch: int = 25
    replicate_rows_per_batch: int = 500_000
    replicate_totals_per_batch: int = 2_000_000
    row_classes_per_batch: int = 1_000_000

    def choose_block_count(
        self, row_count: int, column_count: int, sum_count: int, strategy: Strategy, is_permuted: bool
    ) -> int:
        """Return the blocks per column. More make the windows longer, and fewer leave more rows to expand.

        Bounds rule out less on a permuted target, and on one with many sums.
        """
        block_count = math.sqrt(row_count) * (1 if is_permuted else 0.6)
        if sum_count <= 16 and not is_permuted:
            block_count = min(math.sqrt(row_count) * min(0.8, 1.3 / column_count**0.25), 8 * row_count**0.25)
        block_count = min(max(block_count, 20), 48 if strategy.has_all_intervals else 512)
        if strategy.is_best_only and not (strategy.uses_bins or strategy.has_all_intervals):
            # Even a column of noise must give its exact best cut point, which is cheap only in small blocks.
            block_count *= min(max(row_count**0.25 / 3, 1), 5)
        return int(block_count)


# A run reads this once, so tests and benchmarks can set another model around a call.
ACTIVE_COST_MODEL = ContextVar("cost_model", default=CostModel())  # noqa: B039
