"""Decides whether subgroups deviate in the same direction on two tables."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

type Frames = Mapping[str, pd.DataFrame]

_QUANTILE_GRID = np.linspace(0, 1, 201)


def _compute_cdf_differences(distributions: pd.DataFrame) -> dict[Hashable, np.ndarray]:
    """For each rank, the subgroup's CDF minus the table's (rank 0), at the table's quantiles."""
    sizes = distributions.pivot_table("size", index="x", columns="rank", aggfunc="sum", fill_value=0)
    cdfs = sizes.cumsum() / sizes.sum()
    return {
        rank: np.interp(_QUANTILE_GRID, [0, *cdfs[0]], [0, *(cdfs[rank] - cdfs[0])]) for rank in cdfs.columns.tolist()
    }


def _compare_distributions(old: Frames, new: Frames) -> pd.Series:
    """Histograms also show a change in spread or shape. A subgroup that has none is compared by its mean."""
    before, after = old["subgroups"], new["subgroups"]
    old_curves, new_curves = (_compute_cdf_differences(frames["distributions"]) for frames in (old, new))
    products = {rank: old_curves[rank] @ new_curves[rank] for rank in old_curves.keys() & new_curves.keys()}
    mean_products = (before["mean"] - before.table_mean) * (after["mean"] - after.table_mean)
    return before["rank"].map(products).fillna(mean_products)


def has_same_direction(old: Frames, new: Frames) -> pd.Series:
    """For each subgroup, whether the inner product of its old and new deviations is positive.

    An unsigned `deviation` is replaced by the vector of differences in the target's detail table.
    """
    if new.keys() == {"subgroups", "distributions"}:
        return _compare_distributions(old, new) > 0
    agreement = old["subgroups"].deviation * new["subgroups"].deviation
    for name in new.keys() - {"subgroups", "distributions"}:
        keys = [column for column, values in new[name].items() if column == "rank" or values.dtype == "str"]
        joined = old[name].merge(new[name], on=keys)
        products = (joined.difference_x * joined.difference_y).groupby(joined["rank"]).sum()
        agreement = old["subgroups"]["rank"].map(products)
    return agreement > 0
