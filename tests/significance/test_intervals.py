"""The confidence intervals, against SciPy."""

import numpy as np
import pytest
from scipy import stats

import sqlsd
from tests.support.tables import DESCRIPTORS, TARGETS, make_planted_table

TABLE = make_planted_table()


def compute_change_interval(rows):
    return stats.ttest_ind(*(rows.metric[rows.arm == arm] for arm in ("new", "old")), equal_var=False)


def compute_slope_interval(rows):
    fit = stats.linregress(rows.x, rows.y)
    return stats.t.interval(0.95, len(rows) - 2, fit.slope, fit.stderr)


# Each kind's reference, and the tolerance as a share of the width. Some use other degrees of freedom than SciPy.
REFERENCES = {
    "binary": (lambda rows: stats.binomtest(rows.hit.sum(), len(rows)).proportion_ci(method="wilson"), 1e-9),
    "categorical": (
        lambda rows: stats.binomtest((rows.color == "red").sum(), len(rows)).proportion_ci(method="wilson"),
        1e-9,
    ),
    "numeric": (lambda rows: stats.ttest_1samp(rows.amount, 0).confidence_interval(), 1e-6),
    "correlation": (lambda rows: stats.pearsonr(rows.x, rows.y).confidence_interval(), 0.02),
    "regression": (compute_slope_interval, 0.001),
    "change": (lambda rows: compute_change_interval(rows).confidence_interval(), 0.01),
}


@pytest.mark.parametrize("kind", REFERENCES)
def test_interval_matches_scipy(kind):
    result = sqlsd.discover(TABLE, TARGETS[kind], columns=DESCRIPTORS, top=1)
    compute_interval, tolerance = REFERENCES[kind]
    expected = tuple(compute_interval(result[0].rows()))
    assert (result[0].ci_low, result[0].ci_high) == pytest.approx(expected, abs=tolerance * np.ptp(expected))
    assert "95% interval" in str(result)


def test_interval_of_empty_or_single_row_subgroup_is_null():
    table = TABLE.assign(number=TABLE.index)
    assert sqlsd.evaluate(table, "amount", ["number < 0", "number < 1"]).ci_low.isna().all()
    assert sqlsd.evaluate(table, "hit", ["number < 0"]).ci_low.isna().all()
