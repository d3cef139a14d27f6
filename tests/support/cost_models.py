"""Cost models that force the engine onto a chosen query plan."""

from dataclasses import dataclass

from sqlsd.engine.cost_model import ACTIVE_COST_MODEL, CostModel


@dataclass(frozen=True)
class FixedBlockCountModel(CostModel):
    block_count: int = 2

    def choose_block_count(self, *_):
        return self.block_count


def use_cost_model(**fields):
    """Return a context manager within which runs use a cost model with these fields."""
    return ACTIVE_COST_MODEL.set(CostModel(**fields))


def use_block_count(block_count):
    """Return a context manager within which runs divide each ordered column into about `block_count` blocks."""
    return ACTIVE_COST_MODEL.set(FixedBlockCountModel(block_count=block_count))
