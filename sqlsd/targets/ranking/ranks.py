"""Rankings as one number per label: lower is better, and NULL is unranked."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from sqlsd.backends.base import Backend, RelationSql
from sqlsd.errors import TargetError
from sqlsd.utils.names import format_names

MAX_LABEL_COUNT = 100
# The number of distinct rankings from which the input format is validated.
SAMPLE_SIZE = 2000
type Pair = tuple[int, int]


@dataclass(frozen=True)
class Ranks:
    labels: Sequence[str]
    # The input rows, with the columns r0, r1, ...
    rows: RelationSql
    notes: Sequence[str] = ()

    @classmethod
    def from_expressions(cls, labels: Sequence[str], expressions: Sequence[str], rows: RelationSql) -> Ranks:
        """`expressions` has each label's rank as SQL over `rows`."""
        ranks = ", ".join(f"{expression} AS r{index}" for index, expression in enumerate(expressions))
        return cls(labels, f"(SELECT *, {ranks} FROM {rows} AS input_rows)")

    @property
    def columns_sql(self) -> str:
        return ", ".join(f"r{index}" for index in range(len(self.labels)))

    @property
    def pairs(self) -> dict[Pair, str]:
        """The pairs of label indexes, with the suffix of their sums and statistics."""
        return {(i, j): f"{i}_{j}" for i, j in combinations(range(len(self.labels)), 2)}

    def fetch_mean_preferences(self, backend: Backend) -> Sequence[float | None]:
        """Return each pair's mean preference over the rows that rank both labels."""
        signs = [render_preference(*pair) for pair in self.pairs]
        means = ", ".join(f"sum({sign} * weight) / sum(CASE WHEN {sign} IS NOT NULL THEN weight END)" for sign in signs)
        return backend.fetch(f"SELECT {means} FROM {self.rows} AS ranked")[0]

    def render_position(self, index: int) -> str:
        """Return SQL for the number of labels that a row prefers to this one."""
        preferred = f"list_filter([{self.columns_sql}], lambda other: other < r{index})"
        return f"CASE WHEN r{index} IS NOT NULL THEN len({preferred}) END"


def render_preference(first: int, second: int) -> str:
    """Return SQL for 1 if the first label is preferred, -1 if the second, 0 if tied, NULL if either is unranked."""
    return f"(CAST(r{first} < r{second} AS INTEGER) - CAST(r{first} > r{second} AS INTEGER))"


def check_label_count(labels: Sequence[str]) -> None:
    if not 2 <= len(labels) <= MAX_LABEL_COUNT:
        raise TargetError(
            f"A ranking needs from 2 to {MAX_LABEL_COUNT} labels, "
            f"but this one has {'more' if labels[2:] else 'only'}: {format_names(labels)}."
        )
