"""The moments of two numeric inputs, from which correlations and regression lines follow."""

from sqlsd.sqlgen.expressions import render_double_literal
from sqlsd.targets.formulas.sums import Statistic, Sum
from sqlsd.targets.statistics.numeric_summary import NumericSummary


def build_bivariate_sums(x: NumericSummary, y: NumericSummary) -> dict[str, Sum]:
    return {**x.build_moment_sums("x_"), **y.build_moment_sums("y_"), "centered_products": x.build_product_sum(y)}


def build_bivariate_statistics(x: NumericSummary, y: NumericSummary) -> dict[str, Statistic]:
    # A row adds ab to the cross deviations and a^2 and b^2 to the squared ones, and |ab| <= (k a^2 + b^2 / k) / 2.
    scale = render_double_literal(y.robust_scale / x.robust_scale)
    return {
        **x.build_moment_statistics("x_"),
        **y.build_moment_statistics("y_"),
        "sum_cross_deviations": Statistic(
            "centered_products - x_centered_sum * y_centered_sum / greatest(size, 1)",
            variation_limit=f"({scale} * x_sum_squared_deviations + y_sum_squared_deviations / {scale}) / 2",
        ),
    }
