"""The ten numeric strategies of Meeng and Knobbe (2021)."""

from dataclasses import dataclass
from typing import Literal

from sqlsd.utils.names import find_name


@dataclass(frozen=True)
class Strategy:
    # Whether the cut points are chosen once for the table, and not per parent.
    is_global: bool = False
    # The paper's "binaries" have one limit, and its "nominal" intervals lie between consecutive cut points.
    intervals: Literal["one_sided", "consecutive", "all"] = "one_sided"
    # Whether only the edges of bins are cut points, and not every value.
    is_coarse: bool = False
    # Whether only the best condition of a column counts.
    is_best_only: bool = False

    @classmethod
    def from_name(cls, name: object) -> Strategy:
        strategies = {key: strategy for strategy in STRATEGIES for key in (strategy.letters, strategy.name)}
        return strategies[find_name(name, strategies, "strategy")]

    @property
    def letters(self) -> str:
        interval_letter = {"one_sided": "b", "consecutive": "n", "all": "x"}[self.intervals]
        return "lg"[self.is_global] + interval_letter + "fc"[self.is_coarse] + "ab"[self.is_best_only]

    @property
    def name(self) -> str:
        return f"{STRATEGIES[self]}-{self.letters}"

    @property
    def has_all_intervals(self) -> bool:
        return self.intervals == "all"

    @property
    def has_local_bins(self) -> bool:
        return self.is_coarse and not self.is_global

    @property
    def uses_bins(self) -> bool:
        return self.is_coarse or self.is_global

    @property
    def is_strict(self) -> bool:
        """Whether a lower limit is `x > cut point`, the complement of an upper one, and not `>=`."""
        return self.is_global or self.intervals == "consecutive"


# Each strategy with its number in the paper.
STRATEGIES = {
    Strategy(): 1,
    Strategy(is_best_only=True): 2,
    Strategy(is_coarse=True): 3,
    Strategy(is_coarse=True, is_best_only=True): 4,
    Strategy(intervals="consecutive", is_coarse=True): 7,
    Strategy(intervals="consecutive", is_coarse=True, is_best_only=True): 8,
    Strategy(is_global=True): 9,
    Strategy(is_global=True, is_best_only=True): 10,
    Strategy(is_global=True, intervals="consecutive", is_coarse=True): 15,
    Strategy(intervals="all", is_best_only=True): 17,
}
