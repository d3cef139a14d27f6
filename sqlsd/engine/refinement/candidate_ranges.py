"""The CTEs that list every condition that a strategy offers, to the nearest block."""

from sqlsd.backends.base import Relation
from sqlsd.engine.refinement.config import RefinementConfig
from sqlsd.sqlgen.expressions import render_array
from sqlsd.sqlgen.templates import Cte, load_cte


def build_annotated_totals(config: RefinementConfig, running_totals: Relation, is_subset: bool) -> Cte:
    """Return the CTE for all parents, or if `is_subset` for those in the CTE `parents`."""
    variation_sums, packing = config.objective.variation_sums, config.table.packing
    return load_cte(
        "refinement/annotated_block_totals",
        materialized=False,
        running_totals=running_totals,
        blocks=config.table.blocks.relation,
        is_subset_of_parents=is_subset,
        totals={
            prefix + name: "0" if prefix and name in variation_sums else packing.render_total(name, prefix)
            for name in config.block_columns
            for prefix in ("", "preceding_", "nonnull_")
        },
    )


def _build_cut_points(config: RefinementConfig, equal_width_positions: Relation | None) -> Cte:
    path, is_strict = "refinement/cut_points", config.strategy.is_strict
    if equal_width_positions:
        return load_cte(
            f"{path}_equal_width", name="cut_points", is_strict=is_strict, equal_width_positions=equal_width_positions
        )
    if config.strategy.has_local_bins:
        return load_cte(f"{path}_equal_frequency", name="cut_points", is_strict=is_strict, bin_count=config.bin_count)
    return load_cte(f"{path}_all", name="cut_points")


def build_candidate_range_ctes(config: RefinementConfig, equal_width_positions: Relation | None) -> list[Cte]:
    """Return the CTEs from `annotated_block_totals`, exclusive, to `candidate_ranges`."""
    table, strategy, objective, sums = config.table, config.strategy, config.objective, config.block_columns
    ctes = [
        load_cte("refinement/block_directions", sums=sums),
        _build_cut_points(config, equal_width_positions),
        load_cte("refinement/cut_totals", sums=sums, is_strict=strategy.is_strict),
    ]
    ordered, exact = [], []
    is_one_sided, is_consecutive = strategy.intervals == "one_sided", strategy.intervals == "consecutive"
    if not is_consecutive:
        ordered.append(load_cte("refinement/ranges_one_sided", sums=sums, has_group_per_direction=is_one_sided))
    if not is_one_sided:
        ordered.append(load_cte("refinement/ranges_two_sided", sums=sums, is_consecutive=is_consecutive))
    if not all(encoder.descriptor.is_ordered for encoder in table.encoders):
        exact.append(load_cte("refinement/ranges_equality", sums=sums))
    # A part of a date is NULL only where the date is.
    nullable = [index for index in table.blocks.nullable_columns if not table.encoders[index].descriptor.part]
    if config.has_extended_conditions and nullable:
        exact.append(load_cte("refinement/ranges_null", sums=sums, column_indexes=render_array(nullable)))
    if config.has_extended_conditions and table.blocks.multiclass_columns:
        ranked_categories = load_cte(
            "refinement/ranked_categories",
            materialized=True,
            sums=sums,
            column_indexes=render_array(table.blocks.multiclass_columns),
            quality=objective.quality,
            unpacked_sums=table.packing.render_unpacked_columns(objective.sums, ""),
        )
        ctes.append(ranked_categories)
        exact.append(load_cte("refinement/ranges_set", sums=sums))
    union = load_cte("refinement/candidate_ranges", sums=sums, ordered_inputs=ordered, exact_inputs=exact)
    return [*ctes, *ordered, *exact, union]
