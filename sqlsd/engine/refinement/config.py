"""What a search refines with, and what it asks of a batch of parents."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field

from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.engine.strategies import Strategy
from sqlsd.language.descriptions import DescriptionId


@dataclass(frozen=True)
class Objective:
    """A measure as SQL over the totals of `sums`."""

    sums: Sequence[str]
    quality: str
    # An upper bound on the quality in a candidate range, over its subset_ and superset_ totals.
    bound: str
    # More sums, of which bounds read only the difference between the superset and the subset.
    variation_sums: Sequence[str] = ()

    @property
    def all_sums(self) -> list[str]:
        return [*self.sums, *self.variation_sums]


@dataclass(frozen=True)
class RefinementConfig:
    """Everything that stays the same from level to level."""

    table: EncodedTable
    objective: Objective
    strategy: Strategy
    bin_count: int
    binning: str
    column_indexes: Sequence[int]
    # Whether IN, <> and NULL tests are offered, which the papers do not have.
    has_extended_conditions: bool = False

    @property
    def expands_blocks(self) -> bool:
        return bool(self.table.blocks.multi_key_columns)

    @property
    def block_sums(self) -> Sequence[str]:
        """The sums that are totalled per block. Blocks of one key need no bounds."""
        return self.objective.all_sums if self.expands_blocks else self.objective.sums

    @property
    def block_columns(self) -> list[str]:
        """The sums stay packed until a formula reads them, but the size positions the cut points."""
        return list(dict.fromkeys(["size", *self.table.packing.get_columns(self.block_sums)]))

    @property
    def key_columns(self) -> list[str]:
        """The columns that are totalled per key of an expanded block. Only pairs of keys are bounded again."""
        exact_columns = {"size", *self.table.packing.get_columns(self.objective.sums)}
        return [name for name in self.block_columns if name in exact_columns or self.strategy.has_all_intervals]


@dataclass(frozen=True)
class TopKRequest:
    """Asks for the best `k` refinements of each replicate, or for all if `k` is None."""

    k: int | None
    min_size: int
    max_size: float = math.inf
    # By replicate id, the quality below which nothing is needed.
    quality_cutoffs: Mapping[int, float] = field(default_factory=dict)
    excluded: Container[DescriptionId] = frozenset()
    # If True, the order is the best refinement on each column, then the second best on each, and so on.
    is_round_robin: bool = False
    # Whether a condition that keeps all rows of its parent counts as a refinement.
    allows_whole_parent: bool = False

    def get_cutoff(self, replicate_id: int) -> float:
        return self.quality_cutoffs.get(replicate_id, -math.inf)

    def includes(self, other: TopKRequest) -> bool:
        """Return whether a query for this request considers every refinement that the other allows."""
        return (
            (self.is_round_robin, self.allows_whole_parent) == (other.is_round_robin, other.allows_whole_parent)
            and self.min_size <= other.min_size
            and self.max_size >= other.max_size
            and all(other.get_cutoff(id_) >= cutoff for id_, cutoff in self.quality_cutoffs.items())
        )
