"""The table in which each row has its observed and expected response, and the gain of a subgroup in it, as SQL."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sqlsd.engine.aggregation.subgroup_totals import render_with_pattern_values
from sqlsd.engine.encoding.packing import Packing
from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.significance.list_model import MIN_EXPOSURE, ListModel
from sqlsd.significance.priority import LAGGING_PRIORITY, MAX_OPPOSED_SHARE, OPPOSED_PRIORITY, SHARE_EXPONENT
from sqlsd.sqlgen.expressions import render_balanced_sum, render_double_literal
from sqlsd.sqlgen.templates import render_columns


@dataclass(frozen=True)
class Residuals:
    """The totals of `table.target_columns` are the size, then the observed and the expected scores."""

    table: EncodedTable
    model: ListModel
    signs: tuple[int, ...]

    @classmethod
    def materialize(cls, table: EncodedTable, model: ListModel, signs: tuple[int, ...]) -> Residuals:
        response = model.patterns.response
        # The expected score per stored unit of exposure.
        means = model.compute_adjusted_means() * response.scale / model.patterns.exposure_unit
        means = (
            means
            if response.exposure
            else np.rint(means.clip(-4 * response.scale, 4 * response.scale)).astype(np.int64)
        )
        values = {f"mean_{index}": column for index, column in enumerate(means.T)}
        columns = {name: name for name in ("size", *response.all_sums)}
        for index, name in enumerate(response.sums):
            product = f"mean_{index} * {response.exposure_column}"
            columns[f"expected_{name}"] = f"CAST(round({product}) AS BIGINT)" if response.exposure else product
        descriptors = (f"v{index}, b{index}" for index in range(len(table.encoders)))
        units = (name for name in table.target_columns if name.startswith("unit_"))
        rows = render_with_pattern_values(table, model.listed, model.memberships, values)
        query = f"SELECT {render_columns([*descriptors, *units])}, {render_columns(columns)} FROM {rows} AS fitted_rows"
        relation = table.backend.materialize("residuals", query)
        return cls(replace(table, relation=relation, target_columns=list(columns), packing=Packing({})), model, signs)

    def __enter__(self) -> Residuals:
        return self

    def __exit__(self, *_: object) -> None:
        self.table.relation.__exit__()

    @property
    def table_size(self) -> int:
        return int(self.model.sizes.sum())

    def render_score_columns(self) -> dict[str, str]:
        """Return what the formulas read: the exposure as `weight`, and each score's observed and residual total."""
        response, unit = self.model.patterns.response, render_double_literal(self.model.patterns.exposure_unit)
        columns = {"weight": f"greatest(exposure / {unit}, {MIN_EXPOSURE})" if response.exposure else "size"}
        for index, name in enumerate(response.sums):
            observed = columns[f"observed_{index}"] = f"{name} / {render_double_literal(response.observed_scale)}"
            columns[f"residual_{index}"] = f"{observed} - expected_{name} / {render_double_literal(response.scale)}"
        return columns

    def render_residuals(self) -> list[str]:
        """Return each score's total residual, in standard deviations."""
        scales = map(render_double_literal, self.model.table_variances**-0.5)
        return [f"residual_{index} * {scale}" for index, scale in enumerate(scales)]

    def compute_residuals(self, totals: Sequence[int]) -> np.ndarray:
        response = self.model.patterns.response
        observed, expected = (
            np.delete(totals[1:], [len(response.sums)] * bool(response.exposure)).astype(float).reshape(2, -1)
        )
        return (observed / response.observed_scale - expected / response.scale) / np.sqrt(self.model.table_variances)

    def _render_total_gain(self) -> str:
        """Return the subgroup's gain against the other rows, summed over the scores, ignoring overlaps."""
        response, rest_size, terms = self.model.patterns.response, f"{self.table_size} - size", []
        for index, (mean, variance) in enumerate(
            zip(self.model.table_means, self.model.residual_variances, strict=True)
        ):
            observed, residual = f"observed_{index}", f"residual_{index}"
            if response.is_binomial:
                # The four cells of the subgroup and the rest. Their residuals differ only in sign.
                rest = f"{render_double_literal(mean * self.table_size)} - {observed}"
                cells = [(observed, "-"), (f"size - {observed}", "+"), (rest, "+"), (f"{rest_size} - ({rest})", "-")]
                terms += [
                    f"({n}) * ln(greatest({n}, 1e-9) / greatest({n} {sign} {residual}, 1e-9))" for n, sign in cells
                ]
            else:
                terms.append(f"{residual} * {residual} * {render_double_literal(self.table_size / (2 * variance))}")
        gain = (
            f"{render_balanced_sum(terms)} * {render_double_literal(response.degrees_of_freedom / len(response.sums))}"
        )
        return (
            gain if response.is_binomial else f"{gain} / weight / greatest({self.table_size} - weight, {MIN_EXPOSURE})"
        )

    def render_gain(self) -> str:
        """Return `combine_gains` of the total gain."""
        if not (excess := (self.model.patterns.response.degrees_of_freedom - 1) / 2):
            return self._render_total_gain()
        ratio = f"greatest({self._render_total_gain()} / {render_double_literal(excess)}, 1e0)"
        return f"list_transform([{ratio}], lambda ratio: ratio - 1 - ln(ratio))[1] * {render_double_literal(excess)}"

    def render_priority(self) -> str:
        """Return `compute_priority`."""
        response, share, factors = self.model.patterns.response, f"(weight / {self.table_size})", ["1e0"]
        if response.is_accounting:
            factors.append(f"pow(greatest(4 * {share} * (1 - {share}), 1e-12), {SHARE_EXPONENT})")
        if response.trend:
            trend, mean = map(render_double_literal, (response.trend, self.model.table_means[0]))
            is_opposed = f"{share} <= {MAX_OPPOSED_SHARE} AND (observed_0 / weight - {mean} + {trend}) * {trend} < 0"
            against = f"WHEN {is_opposed} THEN {OPPOSED_PRIORITY} ELSE {LAGGING_PRIORITY}"
            factors.append(f"CASE WHEN residual_0 * {trend} >= 0 THEN 1 {against} END")
        return " * ".join(factors)

    def render_deviation(self) -> str:
        """Return the subgroup's own distance from the table, in standard deviations and in its residuals' direction."""
        moments = zip(self.model.table_means, self.model.table_variances, strict=True)
        products = [
            f"(observed_{index} / weight - {render_double_literal(mean)}) * residual_{index}"
            f" * {render_double_literal(1 / variance)}"
            for index, (mean, variance) in enumerate(moments)
        ]
        squares = [f"pow({residual}, 2)" for residual in self.render_residuals()]
        return f"{render_balanced_sum(products)} / sqrt({render_balanced_sum(squares)} + 1e-300)"

    def render_sign_test(self) -> str:
        return "TRUE" if len(self.signs) > 1 else f"residual_0 {'>' if self.signs[0] > 0 else '<'} 0"
