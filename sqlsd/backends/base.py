"""What the engine needs from a database. Every statement goes through a `Backend`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, Self

import numpy as np
from sqlglot import exp

from sqlsd.language.quoting import Dialect

# Text is DuckDB SQL over names of our own. A tree may hold the user's names and expressions.
type Query = str | exp.Query
# What can follow FROM: a relation, or a subquery in parentheses.
type RelationSql = Relation | str


@dataclass(frozen=True)
class Relation:
    """A table or view with a unique name. It lives until `drop`, or the end of its `with` block or session."""

    name: str
    drop: Callable[[], None]

    def __str__(self) -> str:
        return self.name

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.drop()


@dataclass(frozen=True)
class Workload:
    row_count: int
    column_count: int
    # If given, only the queries of a search follow, and each aggregates this many sums.
    search_sum_count: int | None = None

    @property
    def value_count(self) -> int:
        return self.row_count * self.column_count


@dataclass(frozen=True)
class ExecutionProfile:
    """How a session executes queries, as far as the engine's plans depend on it."""

    # Whether a query may scan a table many times, and group by many GROUPING SETS.
    has_cheap_scans: bool
    # One thread reads a table of up to this many rows, and runs all operators that follow.
    rows_per_task: int = 0
    # How many jobs `map_in_sessions` runs at a time.
    worker_count: int = 1
    # If given, a sort runs in one task, so a table must be split into buckets of about this many rows.
    rows_per_sort_bucket: int | None = None

    def get_sort_bucket_count(self, row_count: int) -> int:
        return max(16, row_count // self.rows_per_sort_bucket) if self.rows_per_sort_bucket else 1


class Backend(ABC):
    """A database session. It sees the relations of its parent, and drops its own when it closes."""

    sql_dialect: Dialect

    def __init__(self, profile: ExecutionProfile, parent: Backend | None) -> None:
        self.profile = profile
        self.log: list[str] = parent.log if parent else []
        self._relation_numbers: Iterator[int] = parent._relation_numbers if parent else count(1)
        self._cleanups: dict[str, Callable[[], object]] = {}

    @property
    def dialect(self) -> str:
        return self.sql_dialect.name

    @abstractmethod
    def fetch(self, query: Query) -> list[tuple[Any, ...]]:
        """Run a query with a small result. Raise KeyboardInterrupt if it is interrupted."""

    @abstractmethod
    def fetch_columns(self, query: Query) -> list[np.ndarray]:
        """Run a query that returns many numbers, none of them NULL."""

    @abstractmethod
    def fetch_types(self, query: Query) -> dict[str, exp.DataType]:
        """Return the columns of a query, without running it."""

    @abstractmethod
    def build_native_relation(self, query: Query) -> Any:
        """Return a query as the database's own lazy table, for the user."""

    @abstractmethod
    def materialize(self, label: str, query: Query) -> Relation:
        """Store the rows of a query under a name that contains `label`."""

    @abstractmethod
    def create_view(self, label: str, query: Query) -> Relation:
        """Name a query without running it."""

    @abstractmethod
    def register(self, label: str, frame: Any) -> Relation:
        """Name a frame that the database can read in place."""

    @abstractmethod
    def open_session(self, workload: Workload) -> AbstractContextManager[Backend]:
        """Open a child session that is configured for `workload`."""

    @abstractmethod
    def interrupt(self) -> None:
        """Stop the running queries, from another thread."""

    def map_in_sessions[Item, Output](
        self, job: Callable[[Backend, Item], Output], items: Sequence[Item]
    ) -> Generator[Output]:
        """Yield the output of `job` for each item, in order. Jobs may run in parallel child sessions."""
        return (job(self, item) for item in items)

    def _create_relation(self, label: str, create: Callable[[str], Callable[[], object]]) -> Relation:
        """Call `create` with a new name. It returns the function that drops the relation."""
        name = f"sqlsd_{label}_{next(self._relation_numbers)}"
        self._cleanups[name] = create(name)
        return Relation(name, partial(self._drop_relation, name))

    def _drop_relation(self, name: str) -> None:
        if cleanup := self._cleanups.pop(name, None):
            cleanup()

    def close(self) -> None:
        for name in reversed(list(self._cleanups)):
            self._drop_relation(name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
