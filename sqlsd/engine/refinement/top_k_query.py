"""The second query of a level, which is a branch and bound over blocks.

It bounds the quality of any cut point within a block, expands only the blocks whose bound reaches the cutoff,
and returns the best conditions.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sqlsd.backends.base import Relation
from sqlsd.engine.aggregation.scan_sql import ScanPlan
from sqlsd.engine.refinement.block_expansion import build_key_totals_ctes
from sqlsd.engine.refinement.candidate_ranges import build_annotated_totals, build_candidate_range_ctes
from sqlsd.engine.refinement.config import RefinementConfig, TopKRequest
from sqlsd.language.descriptions import Candidate
from sqlsd.sqlgen.expressions import Numbers, render_values_table
from sqlsd.sqlgen.templates import Cte, build_query, load_cte, render_template


@dataclass(frozen=True)
class TopKQuery:
    config: RefinementConfig
    plan: ScanPlan
    running_totals: Relation
    equal_width_positions: Relation | None
    # The parents to refine, by their ids in `plan`.
    parents: Mapping[int, Candidate]
    # A value per parent for `replicate_id`, `max_size` and `requested_cutoff`.
    parent_columns: Mapping[str, Numbers]
    request: TopKRequest
    # How many estimates lie above the estimated cutoff, and how many ranks a partition returns.
    rank_limit: int

    def _build_range_bounds(self, name: str, ranges: Cte, output_columns: Sequence[str] = ()) -> Cte:
        config, objective = self.config, self.config.objective
        if not config.expands_blocks:
            # Each range is one condition, so its estimate is exact.
            objective = replace(objective, bound="quality")
        block_start_totals = (f"block_start_{column}" for column in config.key_columns)
        return load_cte(
            "refinement/range_bounds",
            name=name,
            materialized=True,
            ranges=ranges,
            objective=objective,
            min_size=self.request.min_size,
            is_round_robin=self.request.is_round_robin,
            has_local_bins=config.strategy.has_local_bins,
            unpacked_sums=config.table.packing.render_unpacked_columns(config.block_sums, "subset_", "superset_"),
            output_columns=[*self.parent_columns, *block_start_totals, *output_columns],
        )

    def _build_chunk_ctes(self, ranges: Cte) -> list[Cte]:
        """Return the CTEs that narrow pairs of blocks down to pairs of the smallest chunks."""
        table, sums, factor = self.config.table, self.config.key_columns, self.config.table.cost_model.chunks_per_split
        split_count = max(1, math.floor(math.log(max(table.row_count / table.blocks_per_column, 1), factor)))
        ctes: list[Cte] = []
        for size in (factor**exponent for exponent in range(split_count, 0, -1)):
            chunks_sql = render_template(
                "refinement/chunks", sums=sums, chunk_size=size, parent_chunk_size=size * factor
            )
            chunks = Cte(f"chunks_{size}", chunks_sql, materialized=True)
            pairs_sql = render_template(
                "refinement/chunk_pairs", sums=sums, ranges=ranges, chunks=chunks, is_first_split=not ctes
            )
            pairs = Cte(f"chunk_pairs_{size}", pairs_sql)
            output_columns = ["lower_chunk", "upper_chunk", "effective_cutoff"]
            bounds = self._build_range_bounds(f"chunk_pair_bounds_{size}", pairs, output_columns)
            ranges = load_cte("refinement/surviving_chunk_pairs", name=f"surviving_pairs_{size}", pair_bounds=bounds)
            ctes += [chunks, pairs, bounds, ranges]
        return ctes

    def _build_refinement_totals_ctes(self, ranges: Cte) -> list[Cte]:
        config, strategy, sums = self.config, self.config.strategy, self.config.key_columns
        parent_columns = list(self.parent_columns)
        if not config.expands_blocks:
            sql = render_template("refinement/refinement_totals_unexpanded", sums=sums, parent_columns=parent_columns)
            return [Cte("refinement_totals", sql)]
        chunk_ctes = self._build_chunk_ctes(ranges) if strategy.has_all_intervals else []
        sql = render_template(
            "refinement/refinement_totals_expanded",
            sums=sums,
            parent_columns=parent_columns,
            ranges=chunk_ctes[-1] if chunk_ctes else ranges,
            strategy=strategy,
            chunk_size=config.table.cost_model.chunks_per_split,
        )
        return [
            load_cte("refinement/blocks_to_expand"),
            *build_key_totals_ctes(config, self.plan, self.parents),
            load_cte("refinement/running_key_totals", materialized=True, sums=sums, has_key_numbers=bool(chunk_ctes)),
            *chunk_ctes,
            Cte("refinement_totals", sql),
        ]

    def render_query(self) -> str:
        config, strategy, objective = self.config, self.config.strategy, self.config.objective
        ctes = [
            Cte("parents", render_values_table({"parent_id": list(self.parents), **self.parent_columns})),
            build_annotated_totals(config, self.running_totals, len(self.parents) < self.plan.parent_count),
            *build_candidate_range_ctes(config, self.equal_width_positions),
        ]
        ctes.append(self._build_range_bounds("range_bounds", ctes[-1]))
        if strategy.is_best_only:
            ctes.append(load_cte("refinement/group_cutoffs", materialized=True))
        partition_cutoffs = load_cte(
            "refinement/partition_cutoffs",
            materialized=True,
            estimates=ctes[-1],
            rank_limit=self.rank_limit,
            is_round_robin=self.request.is_round_robin,
        )
        # Only an estimate that a condition attains can rule out the rest of its selection group.
        has_group_cutoffs = strategy.is_best_only and not strategy.has_local_bins
        ranges = load_cte("refinement/surviving_ranges", materialized=True, has_group_cutoffs=has_group_cutoffs)
        qualities = load_cte(
            "refinement/refinement_qualities",
            objective=objective,
            min_size=self.request.min_size,
            unpacked_sums=config.table.packing.render_unpacked_columns(objective.sums, ""),
        )
        ctes += [partition_cutoffs, ranges, *self._build_refinement_totals_ctes(ranges), qualities]
        if strategy.is_best_only:
            ctes.append(load_cte("refinement/best_per_group"))
        select = render_template(
            "refinement/top_k_refinements", refinements=ctes[-1], sums=objective.sums, rank_limit=self.rank_limit
        )
        return build_query(ctes, select)
