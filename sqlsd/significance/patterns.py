"""The totals of the response for each combination of some subgroups."""

import math
from collections.abc import Sequence

import numpy as np

from sqlsd.engine.aggregation.subgroup_totals import aggregate_by_membership
from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.language.descriptions import Description
from sqlsd.sqlgen.expressions import render_double_literal
from sqlsd.targets.response import Response


class Patterns:
    """The size and the response's moments for each combination of `descriptions` that covers some rows."""

    def __init__(self, table: EncodedTable, response: Response, descriptions: Sequence[Description]) -> None:
        self.response, self._indexes = response, {d: index for index, d in enumerate(dict.fromkeys(descriptions))}
        powers = {self._normalize_powers(i, j) for i in range(4) for j in range(4 - i) if i + j} - {(0, 0)}
        sums, self._columns = {"size": "size"}, {(0, 0): slice(0, 1)}
        for i, j in sorted(powers):
            names = list(response.sums)[: None if i else 1]
            self._columns[i, j] = slice(len(sums), len(sums) + len(names))
            sums |= {f"{name}_{i}_{j}": self._render_product([name] * i + ["exposure"] * j) for name in names}
        matrix, _, self.totals = aggregate_by_membership(table, list(self._indexes), sums)
        self._matrix, self.sizes = matrix.astype(bool), self.totals[:, 0]
        # The stored exposure of an average row.
        self.exposure_unit = self.totals[:, self._columns.get((0, 1), slice(0, 1))].sum() / self.sizes.sum() or 1.0

    def _normalize_powers(self, score_power: int, exposure_power: int) -> tuple[int, int]:
        return min(score_power, 1 if self.response.is_binomial else 3), exposure_power * bool(self.response.exposure)

    def _render_product(self, columns: Sequence[str]) -> str:
        scale, max_weight = self.response.scale, self.response.max_weight
        if len(columns) == 1:
            return columns[0]
        factors = [f"({column} / size)" for column in columns] + [f"(size / {max_weight})"] * (len(columns) - 1) * (
            max_weight > 1
        )
        product = " * ".join([*factors, render_double_literal(scale ** (1.0 - len(columns)))])
        return f"CAST(round({product}) AS BIGINT) * size"

    def get_moment(self, totals: np.ndarray, score_power: int, exposure_power: int = 0) -> np.ndarray:
        """Return from rows of `totals` the sums of these powers of each score and of the exposure, whose mean is 1."""
        i, j = self._normalize_powers(score_power, exposure_power)
        scale = self.response.observed_scale
        factor = self.response.max_weight ** (i + j - 1.0) / scale * (scale / self.exposure_unit) ** j if i + j else 1.0
        return totals[:, self._columns[i, j]] * factor

    def sum_residual_powers(self, totals: np.ndarray, means: np.ndarray, power: int) -> np.ndarray:
        terms = [math.comb(power, j) * (-means) ** j * self.get_moment(totals, power - j, j) for j in range(power + 1)]
        return sum(terms[1:], terms[0])

    def get_memberships(self, descriptions: Sequence[Description]) -> np.ndarray:
        return self._matrix[:, [self._indexes[description] for description in descriptions]]

    def get_overlap_size(self, *descriptions: Description) -> int:
        return int(self.sizes[self.get_memberships(descriptions).all(axis=1)].sum())

    def is_same_split(self, first: Description, second: Description) -> bool:
        """Return whether the two select the same rows, or are complements."""
        return len(set(np.equal(*self.get_memberships([first, second]).T).tolist())) == 1

    def get_jaccard_index(self, first: Description, second: Description) -> float:
        union_size = int(self.sizes[self.get_memberships([first, second]).any(axis=1)].sum())
        return self.get_overlap_size(first, second) / max(union_size, 1)
