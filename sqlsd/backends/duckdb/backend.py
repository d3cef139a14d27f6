"""The DuckDB backend: a private in-memory database, so the user's own is never touched."""

import os
import threading
import weakref
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any

import duckdb
import numpy as np
from sqlglot import exp

from sqlsd.backends.base import Backend, Query, Relation, Workload
from sqlsd.backends.duckdb.conversion import parse_type, translate_errors
from sqlsd.backends.duckdb.tuning import Tuning, choose_tuning
from sqlsd.errors import OptionError
from sqlsd.language.quoting import DUCKDB, quote_string
from sqlsd.utils.temporary import TemporaryDirectory

SPILL_CATALOG = "sqlsd_spill"
_POLL_INTERVAL_SECONDS = 0.05


class _Database:
    """What the sessions of one backend share."""

    def __init__(self, threads: int | None, memory_limit: str | None) -> None:
        directory = TemporaryDirectory()
        config: dict[str, Any] = {"threads": threads, "memory_limit": memory_limit, "temp_directory": directory.name}
        try:
            connection = duckdb.connect(config={name: value for name, value in config.items() if value is not None})
        except duckdb.Error as error:
            directory.cleanup()
            raise OptionError(f'memory_limit must be a size such as "4GB", not "{memory_limit}".') from error
        self.spill_path = os.path.join(directory.name, "spill.duckdb")
        # The first is the database's own, and the others are those of workers.
        self.connections = [connection]
        # A native relation keeps its connection alive, and may outlive this object.
        self.remove_directory = weakref.finalize(connection, directory.cleanup)


class DuckDBSession(Backend):
    sql_dialect = DUCKDB

    def __init__(
        self,
        database: _Database,
        tuning: Tuning,
        parent: Backend | None = None,
        worker_connection: duckdb.DuckDBPyConnection | None = None,
        cancel_event: threading.Event | None = None,
    ) -> None:
        super().__init__(tuning.profile, parent)
        self._database, self._tuning, self._cancel_event = database, tuning, cancel_event
        self.connection = worker_connection or database.connections[0]
        # Temporary tables are private to a connection, so workers do not wait for each other's catalog.
        self._catalog = "temp" if worker_connection else SPILL_CATALOG if tuning.uses_disk else "work"

    def _render(self, query: Query) -> str:
        return query if isinstance(query, str) else DUCKDB.render(query.copy())

    @contextmanager
    def _execute(self, query: Query) -> Iterator[duckdb.DuckDBPyConnection]:
        if self._cancel_event and self._cancel_event.is_set():
            raise KeyboardInterrupt
        sql = self._render(query)
        self.log.append(sql)
        # Results stream, so an error can also come from the fetch.
        with translate_errors(sql):
            yield self.connection.execute(sql)

    def _try_statement(self, sql: str) -> None:
        """Run a statement whose failure changes no result, and must not hide an earlier error."""
        with suppress(duckdb.Error):
            self.connection.execute(sql).fetchall()

    def fetch(self, query: Query) -> list[tuple[Any, ...]]:
        with self._execute(query) as result:
            return result.fetchall()

    def fetch_columns(self, query: Query) -> list[np.ndarray]:
        with self._execute(query) as result:
            return [np.asarray(column) for column in result.fetchnumpy().values()]

    def fetch_types(self, query: Query) -> dict[str, exp.DataType]:
        relation = self.build_native_relation(query)
        return dict(zip(relation.columns, map(parse_type, map(str, relation.types)), strict=True))

    def build_native_relation(self, query: Query) -> duckdb.DuckDBPyRelation:
        sql = self._render(query)
        with translate_errors(sql):
            return self.connection.sql(sql)

    def _create_from_query(self, object_type: str, label: str, query: Query) -> Relation:
        def create(name: str) -> Callable[[], None]:
            target = f"{object_type} {self._catalog}.main.{name}"
            self.fetch(f"CREATE {'TEMP ' if self._catalog == 'temp' else ''}{target} AS\n{self._render(query)}")
            return lambda: self._try_statement(f"DROP {target}")

        return self._create_relation(label, create)

    def materialize(self, label: str, query: Query) -> Relation:
        return self._create_from_query("TABLE", label, query)

    def create_view(self, label: str, query: Query) -> Relation:
        return self._create_from_query("VIEW", label, query)

    def register(self, label: str, frame: Any) -> Relation:
        def create(name: str) -> Callable[[], object]:
            with translate_errors():
                self.connection.register(name, frame)
            return lambda: self._try_statement(f"DROP VIEW temp.main.{name}")

        return self._create_relation(label, create)

    def _apply_tuning(self, tuning: Tuning, previous: Tuning) -> None:
        resets = [f"RESET {name}" for name in previous.settings if name not in tuning.settings]
        self._try_statement("; ".join(resets + [f"SET {name} = {value}" for name, value in tuning.settings.items()]))
        if tuning.scans_by_vector != previous.scans_by_vector:
            self._try_statement(f"PRAGMA {'' if tuning.scans_by_vector else 'disable_'}verify_parallelism")

    @contextmanager
    def open_session(self, workload: Workload) -> Iterator[Backend]:
        tuning = choose_tuning(self, workload)
        if tuning.uses_disk:
            self.fetch(f"ATTACH IF NOT EXISTS {quote_string(self._database.spill_path)} AS {SPILL_CATALOG}")
            self.fetch(f"SET search_path = 'work.main,{SPILL_CATALOG}.main'")
        self._apply_tuning(tuning, self._tuning)
        try:
            with DuckDBSession(self._database, tuning, self) as session:
                yield session
        finally:
            self._apply_tuning(self._tuning, tuning)

    def map_in_sessions[Item, Output](
        self, job: Callable[[Backend, Item], Output], items: Sequence[Item]
    ) -> Generator[Output]:
        """One thread plans a query and runs much of a small one, so only several at once fill the cores."""
        if self.profile.worker_count == 1 or len(items) == 1:
            yield from super().map_in_sessions(job, items)
            return
        cancel_event, connections = threading.Event(), self._database.connections

        def run_job(item: Item) -> Output:
            with self.connection.cursor() as connection:
                connections.append(connection)
                session = DuckDBSession(self._database, self._tuning, self, connection, cancel_event)
                session.fetch("USE work; SET enable_progress_bar = false")
                session._apply_tuning(self._tuning, self._tuning)
                return job(session, item)

        with ThreadPoolExecutor(self.profile.worker_count, "sqlsd") as pool:
            futures = [pool.submit(run_job, item) for item in items]
            try:
                yield from (future.result() for future in futures)
            finally:
                cancel_event.set()
                running = [future for future in futures if not future.cancel()]
                while wait(running, _POLL_INTERVAL_SECONDS).not_done:
                    self.interrupt()
                del connections[1:]

    def interrupt(self) -> None:
        for connection in list(self._database.connections):
            with suppress(duckdb.ConnectionException):
                connection.interrupt()


class DuckDBBackend(DuckDBSession):
    """The root session of a new database."""

    def __init__(self, threads: int | None = None, memory_limit: str | None = None) -> None:
        super().__init__(_Database(threads, memory_limit), Tuning())
        self.fetch(
            "SET enable_progress_bar = false; SET python_enable_replacements = false; "
            "SET pandas_analyze_sample = 1000000000; ATTACH ':memory:' AS work; USE work"
        )

    def close(self) -> None:
        self.connection.close()
        self._database.remove_directory()
