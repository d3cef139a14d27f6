"""Finds a mix shift: a subgroup whose share of the table changed, and whose level differs from the other rows'."""

import math
from collections.abc import Iterator

import numpy as np

from sqlsd.engine.aggregation.subgroup_totals import compute_block_totals
from sqlsd.findings.selection import Finding, FindingList
from sqlsd.language.descriptions import Condition, Description, Operator
from sqlsd.significance.dependence import DesignEffect
from sqlsd.significance.tails import compute_log_student_tail

# A shift is listed if it is this large relative to the overall change, and comes first if it is most of it.
_MIN_EFFECT_RATIO, _MAIN_EFFECT_RATIO = 0.2, 0.5
_MIN_SHARE, _CUT_COUNT = 0.005, 20


def _render_share_variance(arm: str) -> str:
    squares = f"{arm}_denominator_squares * pow(rest_{arm}_share, 2)"
    return f"({squares} + rest_{arm}_denominator_squares * pow({arm}_share, 2)) / pow(table_{arm}_denominator, 2)"


def _render_level(scope: str, statistic: str) -> str:
    test, control = f"{scope}test_{statistic}", f"{scope}control_{statistic}"
    return f"coalesce(({test} + {control}) / {2 if statistic == 'mean' else 4}, {test}, {control})"


# The change in the share and its variance, then the same for the level against the other rows'.
_FORMULAS = [
    "test_share - control_share",
    f"{_render_share_variance('test')} + {_render_share_variance('control')}",
    f"{_render_level('', 'mean')} - {_render_level('rest_', 'mean')}",
    f"{_render_level('', 'variance')} + {_render_level('rest_', 'variance')}",
    "table_change",
]


def _iterate_conditions(findings: FindingList, columns: list[str]) -> Iterator[tuple[Condition, np.ndarray]]:
    """Yield single conditions with their totals."""
    table, size = findings.problem.encoded_table, findings.problem.size
    blocks = np.array(compute_block_totals(table, columns))
    for index in findings.costs.column_indexes:
        totals, (min_keys, max_keys) = blocks[blocks[:, 0] == index, 1:], table.blocks.get_key_limits(index)
        if np.isnan(min_keys[-1]):
            yield Condition(index, Operator.IS_NULL), totals[-1]
            totals = totals[:-1]
        if not table.encoders[index].descriptor.is_ordered:
            for key, row in zip(min_keys.tolist(), totals, strict=False):
                if key >= 0 and row[0] >= _MIN_SHARE * size:
                    yield Condition(index, Operator.EQUAL, (key,)), row
            continue
        prefixes = totals.cumsum(axis=0)
        for cut in range(0, len(totals) - 1, math.ceil(len(totals) / _CUT_COUNT) or 1):
            yield Condition(index, Operator.LESS_EQUAL, (float(max_keys[cut]),)), prefixes[cut]
            yield Condition(index, Operator.GREATER_EQUAL, (float(min_keys[cut + 1]),)), prefixes[-1] - prefixes[cut]


def add_mix_finding(findings: FindingList) -> None:
    """List the condition whose shift accounts for most of the change. Of two sides, it names the one that grew."""
    problem, limits, factor = findings.problem, findings.limits, findings.dependence.max_unit_size
    columns = problem.compiler.find_columns(_FORMULAS)
    candidates = [
        (c, row.tolist())
        for c, row in _iterate_conditions(findings, columns)
        if limits.min_size <= row[0] <= limits.max_size
    ]
    values = problem.compiler.evaluate(_FORMULAS, columns, [totals for _, totals in candidates])
    shifts: list[tuple[float, bool, Description, float]] = []
    for (condition, (size, *_)), (shift, shift_variance, gap, gap_variance, change) in zip(
        candidates, values.tolist(), strict=True
    ):
        if not abs(shift * gap) > _MIN_EFFECT_RATIO * abs(change):
            continue
        z_squared = np.min([shift**2 / (shift_variance + 1e-300), gap**2 / (gap_variance + 1e-300)]) / factor
        log_tail = compute_log_student_tail(math.sqrt(z_squared), min(size, problem.size - size) / factor / 2 - 1)
        log_p_value = log_tail + findings.costs.compute_cost((condition,))
        ratio = shift * gap / change if change else math.inf
        # A cube of a few cells has too few rows for a test, but no noise that could pass for most of the change.
        is_evident = findings.response.is_accounting and ratio > _MAIN_EFFECT_RATIO and not z_squared < 4
        if findings.is_significant(log_p_value) or is_evident:
            shifts.append((float(f"{ratio:.6g}"), shift > 0, (condition,), log_p_value))
    if not shifts:
        return
    ratio, _, description, log_p_value = max(shifts, key=lambda shift: (abs(shift[0]), *shift[1:]))
    model, is_main = findings.fit_model([description]), ratio > _MAIN_EFFECT_RATIO
    effect = model.estimate_effect(description, findings.signs)
    twins = [f for f in findings.findings if model.patterns.is_same_split(f.description, description)]
    if findings.meets_limits(effect) and not twins:
        others = [f for f in findings.findings if findings.is_significant(f.log_p_value) or not is_main]
        others.insert(
            0 if is_main else len(others), Finding(effect, log_p_value, DesignEffect(factor, mean_factor=factor))
        )
        findings.findings = others[: limits.top]
