"""A beam search by merit, and the hill climbing that simplifies its best subgroups."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Sequence

import numpy as np

from sqlsd.findings.level import LevelQuery, Refinement, Status
from sqlsd.language.descriptions import Description, list_generalizations

_MAX_CLIMBING_STEP_COUNT = 5
# A step that raises the merit by a smaller share is the last.
_MIN_CLIMBING_GAIN_RATIO = 0.05
_CLEAR_MERIT, _MIN_PARENT_MERIT_RATIO = 10.0, 0.15


def select_round_robin(ranked: Iterable[Refinement], count: int) -> list[Refinement]:
    """Take the best refinement on each column, then the second best on each, and so on."""
    distinct: dict[Description, Refinement] = {}
    for refinement in ranked:
        distinct.setdefault(refinement.description, refinement)
    column_counts: Counter[int] = Counter()

    def take_round_index(refinement: Refinement) -> int:
        column_counts[refinement.column_index] += 1
        return column_counts[refinement.column_index]

    return sorted(distinct.values(), key=take_round_index)[:count]


def search_beam(
    query: LevelQuery,
    depth: int,
    width: int,
    pools: Sequence[list[Refinement]],
    is_narrow: bool = False,
    known_merit: float = -np.inf,
) -> Generator[None]:
    """Add the refinements of each replicate to its pool, and yield after each level.

    A replicate's search ends at the first level after the second that brings no higher merit than the earlier ones
    and `known_merit`. If `is_narrow`, parents far below a clearly significant one are left to a later round,
    and its conditions after the second to hill climbing.
    """
    parents = [root for replicate_id in range(len(pools)) for root in query.list_roots(replicate_id)]
    # For each replicate, the best merit of a possible finding and of a possible parent.
    best_merits = np.full((len(pools), 2), known_merit)
    for level in range(1, depth + 1):
        by_replicate = defaultdict(list)
        for refinement in query.find_refinements(parents):
            parent = parents[refinement.parent_index]
            # A condition that only dilutes a good parent would crowd the beam. A weak parent may be half of an XOR.
            if (
                refinement.column_index >= 0
                and refinement.size != parent.size
                and (refinement.merit > parent.merit or parent.merit <= 0)
            ):
                by_replicate[refinement.replicate_id].append(refinement)
        parents = []
        for replicate_id, refinements in by_replicate.items():
            pools[replicate_id].extend(refinements)
            best_merit = next((r.merit for r in refinements if r.status == Status.FINDING), -np.inf)
            merits = (
                best_merit,
                next((r.merit for r in refinements if r.status == Status.PARENT_ONLY and r.merit > 0), -np.inf),
            )
            is_clear = is_narrow and best_merit > _CLEAR_MERIT
            if level == 1 or ((merits > best_merits[replicate_id]).any() and not is_clear):
                best_merits[replicate_id] = np.maximum(merits, best_merits[replicate_id])
                min_merit = _MIN_PARENT_MERIT_RATIO * best_merit if is_clear else -np.inf
                # The first level is the only one from which every column can start a description.
                count = width * (1 + (level == 1))
                parents += select_round_robin(
                    (r for r in refinements if r.size > query.min_size and r.merit >= min_merit), count
                )
        yield
        if not parents:
            return


def climb_hills(
    query: LevelQuery, starts: Sequence[Refinement], depth: int, max_size: int
) -> tuple[list[Refinement], list[float]]:
    """Drop, replace or add one condition of each subgroup at a time, while its merit rises.

    Also return by how much a condition beyond `depth` would raise each merit.
    """
    current = list(starts)
    pending, forgone_merits = list(range(len(starts))), [0.0] * len(starts)
    for _ in range(_MAX_CLIMBING_STEP_COUNT):
        owners = [
            (index, description)
            for index in pending
            for description in [current[index].description, *list_generalizations(current[index].description)]
        ]
        pending, moved = [], []
        for step in query.find_refinements([current[index]._replace(description=parent) for index, parent in owners]):
            old = current[index := owners[step.parent_index][0]]
            is_better = step.merit > old.merit and step.description != old.description and index not in moved
            is_valid = step.status <= Status.OVERSIZED and step.size <= max_size
            if is_better and is_valid and np.dot(step.residuals, old.residuals) > 0:  # type: ignore[arg-type]
                if len(step.description) > depth:
                    forgone_merits[index] = max(forgone_merits[index], step.merit - old.merit)
                else:
                    current[index], forgone_merits[index] = step, 0.0
                    moved.append(index)
                    pending += [index] * (step.merit - old.merit > _MIN_CLIMBING_GAIN_RATIO * old.merit)
        if not pending:
            break
    return current, forgone_merits
