"""Moves each cut point to the roundest value that the data cannot tell from the best one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sqlsd.engine.aggregation.filters import render_key_predicate
from sqlsd.findings.cut_rounding import iterate_round_keys
from sqlsd.findings.residuals import Residuals
from sqlsd.language.descriptions import RANGE_OPERATORS, Condition, Description, Operator, remove_condition
from sqlsd.sqlgen.expressions import render_double_literal
from sqlsd.sqlgen.templates import render_template

# A cut point may move by this many rows of the table, within these shares of it.
_WINDOW_SIZE, _WINDOW_SHARE_LIMITS = 5000, (0.03, 0.25)
# A loss of gain is indistinguishable up to this many nats, or this many of its standard errors.
_MAX_LOSS, _MAX_LOSS_Z = 3.0, 1.5


class _Cut(NamedTuple):
    description: Description
    condition: Condition
    # -1 for a lower limit.
    sign: int
    clamped_key: str
    row_filter: str


def _build_cut(residuals: Residuals, description: Description, condition: Condition) -> _Cut:
    index, sign = condition.column_index, 1 if condition.operator == Operator.LESS_EQUAL else -1
    share = float(np.clip(_WINDOW_SIZE / residuals.table_size, *_WINDOW_SHARE_LIMITS))
    limits = sorted(sign * key for key in residuals.table.blocks.get_key_window(index, condition.keys[0], share))
    low, high = map(render_double_literal, limits)
    row_filter = render_key_predicate(
        (*remove_condition(description, condition), Condition(index, Operator.IS_NOT_NULL))
    )
    return _Cut(description, condition, sign, f"least(greatest({sign} * v{index}, {low}), {high})", row_filter)


def _choose_keys(residuals: Residuals, cut: _Cut, rows: np.ndarray) -> tuple[float, float]:
    """Return the roundest and the best cut point. `rows` are those of sql/findings/cut_point_gains.sql, by key."""
    keys, next_keys, sizes, gains = rows.T
    best = int(gains.round(6).argmax())
    best_key, encoder = cut.sign * float(keys[best]) + 0.0, residuals.table.encoders[cut.condition.column_index]
    # Each row that changes sides adds noise to the gain, in proportion to the squared effect.
    squared_effect = 2 * gains[best] / (sizes[best] * (1 - sizes[best] / residuals.table_size))
    max_losses = np.maximum(_MAX_LOSS, _MAX_LOSS_Z * np.sqrt(max(squared_effect, 0) * np.abs(sizes - sizes[best])))
    is_indistinguishable = gains >= gains[best] - np.minimum(max_losses, gains[best] / 4)
    if math.isfinite(best_key) and not encoder.has_codes:
        sides = (iterate_round_keys(best_key, encoder.descriptor, rounds_up) for rounds_up in (False, True))
        for pair in zip(*sides, strict=True):
            indexes = {key: int(np.searchsorted(keys, cut.sign * key, "right")) - 1 for key in pair}
            valid = [
                key
                for key, i in indexes.items()
                if i >= 0 and cut.sign * key < next_keys[i] and is_indistinguishable[i]
            ]
            if valid:
                return max(valid, key=lambda key: gains[indexes[key]]), best_key
    return best_key, best_key


def tune_cut_points(
    residuals: Residuals, descriptions: Sequence[Description], min_size: int, max_size: int
) -> list[tuple[Description, Description]]:
    """Return each description with round cut points, and with the best ones. Each is tuned given the others."""
    conditions = [(d, c) for d in dict.fromkeys(descriptions) for c in d if c.operator in RANGE_OPERATORS]
    cuts, table = [_build_cut(residuals, *pair) for pair in conditions], residuals.table
    new_keys = {}
    if cuts:
        query = render_template(
            "findings/cut_point_gains",
            cuts=cuts,
            residuals=table.relation,
            aggregates=table.render_aggregates(table.target_columns),
            score_columns=residuals.render_score_columns(),
            gain=residuals.render_gain(),
            has_valid_sign=residuals.render_sign_test(),
            min_size=min_size,
            max_size=min(max_size, residuals.table_size - 1),
        )
        cut_ids, *columns = table.backend.fetch_columns(query)
        for cut_id in np.unique(cut_ids):
            rows = np.column_stack([column[cut_ids == cut_id] for column in columns])
            new_keys[cuts[cut_id][:2]] = _choose_keys(residuals, cuts[cut_id], rows[rows[:, 0].argsort()])

    def replace_keys(description: Description, variant: int) -> Description:
        return tuple(
            condition._replace(keys=(keys[variant],)) if (keys := new_keys.get((description, condition))) else condition
            for condition in description
        )

    return [(replace_keys(description, 0), replace_keys(description, 1)) for description in descriptions]
