"""Tests which clusters of rows are dependent, and estimates the design effect by which they inflate a variance.

For a contrast t, the design effect is 1 + rho * (sum over clusters of (sum t)^2 - sum t^2) / sum t^2, where rho is the
intraclass correlation of the residuals over the whole table.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sqlsd.backends.base import RelationSql
from sqlsd.engine.aggregation.subgroup_totals import render_with_pattern_values
from sqlsd.language.descriptions import Description, Operator
from sqlsd.problem.preparation import Problem
from sqlsd.significance.clusterings import (
    TIME_RANGE_COUNTS,
    Clustering,
    list_unit_clusterings,
    list_value_clusterings,
)
from sqlsd.significance.list_model import Effect, ListModel
from sqlsd.sqlgen.expressions import render_double_literal
from sqlsd.sqlgen.templates import render_template
from sqlsd.utils.numbers import round_significant

# A clustering counts if its correlation is this many standard errors above zero.
_MIN_Z = 3.0
# A smaller design effect is not worth a query or a note.
MIN_DESIGN_EFFECT = 1.1
# Up to this design effect, an upper limit on it will do.
MAX_WEAK_DESIGN_EFFECT = 1.5
_MIN_DEGREES_OF_FREEDOM = 20
_MAX_SCORE_COUNT, _MAX_CLUSTERING_COUNT = 8, 6


class DesignEffect(NamedTuple):
    factor: float = 1.0
    # Of the estimate of `factor`.
    degrees_of_freedom: float = math.inf
    # The factor for the subgroup's own mean, and not its difference from the other rows.
    mean_factor: float = 1.0
    label: str | None = None


class _ClusterSums(NamedTuple):
    cluster_count: int
    mean_size: float
    # The share of all pairs of rows that lie in one cluster.
    pair_share: float
    # The variance of `correlations` if the rows are independent.
    null_variance: float
    # Per value: the sum of the products of all pairs of rows in one cluster, and their weighted mean.
    cross_products: np.ndarray
    correlations: np.ndarray


class Dependence:
    """The clusterings within which the response is correlated, the strongest first."""

    def __init__(
        self, problem: Problem, model: ListModel, unit: str | bool | None, column_indexes: Sequence[int]
    ) -> None:
        self._table, self._response, self._size = problem.encoded_table, model.patterns.response, problem.size
        self._descriptors = problem.input_table.descriptors
        self._exposure_unit = model.patterns.exposure_unit
        clusterings = list_unit_clusterings(problem) + (
            list_value_clusterings(problem, column_indexes) if unit is None else []
        )
        residuals = [
            self._render_residual(index, render_double_literal(model.table_means[index]), model.table_variances[index])
            for index in np.flatnonzero(np.isfinite(model.table_variances))[:_MAX_SCORE_COUNT].tolist()
        ]
        all_sums, strengths = self._fetch_sums(clusterings, self._table.relation, residuals), {}
        # Each clustering's intraclass correlation, given the findings so far.
        self.correlations: dict[Clustering, float] = {}
        for clustering, sums in all_sums.items():
            correlation = float(sums.correlations.max(initial=0))
            strength = 1 + correlation * (sums.mean_size - 1)
            is_correlated = correlation > _MIN_Z * math.sqrt(sums.null_variance) and strength > MIN_DESIGN_EFFECT
            if unit or (is_correlated and sums.pair_share * clustering.min_count <= 1):
                strengths[clustering], self.correlations[clustering] = strength, correlation
        # Ranges of times are judged together, since the long ones are too few to show a correlation.
        for clustering, sums in all_sums.items():
            if clustering.order and any(other.label == clustering.label for other in strengths):
                strengths.setdefault(clustering, 1)
                self.correlations.setdefault(clustering, float(sums.correlations.max(initial=0)))
        self.clusterings = sorted(strengths, key=lambda clustering: -strengths[clustering])[:_MAX_CLUSTERING_COUNT]
        # The design effect of a subgroup that is made of whole clusters.
        self.max_factor = max(
            [1.0, *(1 + self.correlations[c] * all_sums[c].pair_share * self._size for c in self.clusterings)]
        )
        # The same for a value that is constant within clusters, such as the arm of a user.
        self.max_unit_size = max(
            [self.max_factor, *(1 + all_sums[c].pair_share * self._size for c in self.clusterings if not c.order)]
        )
        self._column_overlaps: dict[Clustering, np.ndarray] | None = None

    def _render_residual(self, score_index: int, mean: str, variance: float) -> str:
        observed = f"{list(self._response.sums)[score_index]} / {self._response.observed_scale}"
        exposure = f"{self._response.exposure_column} / {render_double_literal(self._exposure_unit)}"
        return f"({observed} - {exposure} * {mean}) * {render_double_literal(max(variance, 1e-300) ** -0.5)}"

    def _fetch_sums(
        self, clusterings: Sequence[Clustering], rows: RelationSql, values: Sequence[str]
    ) -> Mapping[Clustering, _ClusterSums]:
        """Omit a clustering that has no two rows in one cluster. `values` are SQL for a row's weighted total."""
        keys = [key for clustering in clusterings for key in (clustering.key, clustering.baseline_key) if key]
        if not keys or not values:
            return {}
        named_values = {f"value_{index}": value for index, value in enumerate(values)}
        query = render_template("significance/cluster_sums", cluster_keys=keys, rows=rows, values=named_values)
        by_key = {}
        for key_index, count, *row in self._table.backend.fetch(query):
            if count:
                # Rounded so that the order of the additions cannot change them.
                size, pair_count, pair_weight, null_sum, *products = (round_significant(value, 6) for value in row)
                cross_products, weighted_products = np.array(products).reshape(-1, 2).T
                variance = 2 * null_sum / pair_weight**2
                by_key[keys[key_index]] = _ClusterSums(
                    count,
                    size / count,
                    pair_count / self._size**2,
                    variance,
                    cross_products,
                    weighted_products / pair_weight,
                )
        return {
            clustering: sums._replace(correlations=sums.correlations - baseline.correlations.clip(min=0))
            if (baseline := by_key.get(clustering.baseline_key or ""))
            else sums
            for clustering in clusterings
            if (sums := by_key.get(clustering.key))
        }

    def compute_column_factors(self) -> np.ndarray:
        """Return for each column the design effect of a typical condition on it."""
        table, column_count = self._table, len(self._table.encoders)
        if self._column_overlaps is None:
            moments = map(
                table.blocks.get_block_id_moments,
                range(column_count if self.max_factor >= MAX_WEAK_DESIGN_EFFECT else 0),
            )
            values = [
                f"size * (b{index} - {render_double_literal(mean)}) / {render_double_literal(variance**0.5 or 1)}"
                for index, (mean, variance) in enumerate(moments)
            ]
            all_sums = self._fetch_sums(self.clusterings, table.relation, values)
            self._column_overlaps = {
                clustering: sums.cross_products / self._size for clustering, sums in all_sums.items()
            }
        factors = (
            1 + self.correlations[clustering] * overlaps for clustering, overlaps in self._column_overlaps.items()
        )
        return np.max([np.ones(column_count), *factors], axis=0)

    def _names_one_cluster(self, description: Description, clustering: Clustering) -> bool:
        """Return whether the subgroup is one unit or period, such as the only host that fails, or an outage."""
        return all(
            self._descriptors[index].name == clustering.column_name and (clustering.order or operator == Operator.EQUAL)
            for index, operator, _ in description
        )

    def estimate_design_effect(self, model: ListModel, effect: Effect) -> tuple[DesignEffect, dict[Clustering, float]]:
        """Return the largest design effect, and the correlations that remain once the subgroup is in the model."""
        if not self.clusterings or effect.contrast is None:
            return DesignEffect(), {}
        fitted_means, residual_variance = model.fit_cells(effect)
        unexplained_share = residual_variance / model.table_variances[effect.score_index]
        is_inside = np.repeat([True, False], len(model.memberships))
        cells = np.column_stack([np.tile(model.memberships, (2, 1)), is_inside])
        columns = {
            "contrast": effect.contrast,
            "fitted_mean": fitted_means,
            "is_inside": is_inside.astype(float),
        }
        rows = render_with_pattern_values(self._table, [*model.listed, effect.description], cells, columns)
        residual = self._render_residual(effect.score_index, "fitted_mean", residual_variance)
        design, mean_factor, correlations = DesignEffect(), 1.0, {}
        all_sums = self._fetch_sums(self.clusterings, rows, [residual, "size * contrast", "size * is_inside"])
        for clustering, sums in all_sums.items():
            # After a perfect fit, the residuals are rounding errors, and it takes many clusters to be significant.
            correlation = self.correlations[clustering] if unexplained_share < 1e-6 else float(sums.correlations[0])
            if unexplained_share < 1e-3 and self._names_one_cluster(effect.description, clustering):
                correlation = 0
            correlation = correlations[clustering] = min(max(correlation, 0), 1)
            overlap = sums.cross_products[1] / effect.contrast_squares
            mean_factor = max(mean_factor, 1 + correlation * sums.cross_products[2] / effect.size)
            if (factor := 1 + correlation * overlap) > design.factor:
                variance = overlap**2 * sums.null_variance * (1 + correlation * (sums.mean_size - 1)) ** 2
                design = DesignEffect(factor, 2 * factor**2 / variance, label=clustering.label)
                if design.degrees_of_freedom < _MIN_DEGREES_OF_FREEDOM and sums.cluster_count > max(TIME_RANGE_COUNTS):
                    # An estimate from many clusters is about normal, so Student's tail would be far too heavy.
                    design = DesignEffect(
                        factor + _MIN_Z * math.sqrt(variance), sums.cluster_count, label=clustering.label
                    )
        return design._replace(mean_factor=mean_factor), correlations
