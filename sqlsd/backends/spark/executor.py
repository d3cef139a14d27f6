"""Runs queries in a private clone of the caller's session, so its views and settings stay as they are."""

import math
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

from pyspark import inheritable_thread_target
from pyspark.sql import DataFrame, SparkSession
from sqlglot import UnsupportedError, exp

from sqlsd.backends.spark import jvm, planning
from sqlsd.backends.spark.conversion import get_frame_types, translate_errors
from sqlsd.backends.spark.dialect import SPARK
from sqlsd.errors import QueryError

# Up to here, compiling a query and planning it again after each stage take longer than running it.
TINY_VALUE_COUNT = 200_000
_MAX_BROADCAST_VALUE_COUNT = 5_000_000
_VALUES_PER_PARTITION = 2_000_000
_POLL_INTERVAL_SECONDS = 0.05

_CODEGEN = "spark.sql.codegen.factoryMode"
_PARTITIONS = "spark.sql.shuffle.partitions"
_SESSION_SETTINGS = {
    # Inferring constraints takes exponential time in the number of aliases.
    "spark.sql.constraintPropagation.enabled": "false",
    # The JVM never compiles a longer method, so such a stage is faster in pieces.
    "spark.sql.codegen.hugeMethodLimit": "8000",
    "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true",
    "spark.sql.ui.explainMode": "simple",
    # Spark warns when it shortens the text of a plan.
    "spark.sql.debug.maxToStringFields": "100000",
    # sqlglot escapes text for these.
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.variable.substitute": "false",
}
# What the translation assumes. The user's own expressions are read under the caller's settings.
_INTERNAL_SQL_SETTINGS = {"spark.sql.ansi.enabled": "true", "spark.sql.session.timeZone": "UTC"}
_TINY_TABLE_SETTINGS = {
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    _CODEGEN: "NO_CODEGEN",
    _PARTITIONS: "2",
}


class SparkExecutor:
    def __init__(self, caller: SparkSession) -> None:
        self.caller, self.session, self._context = caller, jvm.clone_session(caller), caller.sparkContext
        self._configure(_SESSION_SETTINGS)
        self.schemas: dict[str, dict[str, exp.DataType]] = {}
        self._value_counts: dict[str, float] = {}
        self._job_tag, self._is_interrupted = f"sqlsd-{uuid.uuid4().hex}", False
        self.thread_pool = ThreadPoolExecutor(1, "sqlsd-spark")

    def run_job[Output](self, job: Callable[[], Output]) -> Output:
        """Run `job` in another thread, since Ctrl-C within a call into the JVM would leave that call running."""

        def run_tagged_job() -> Output:
            self._context.addJobTag(self._job_tag)
            return job()

        self._is_interrupted = False
        future = self.thread_pool.submit(inheritable_thread_target(self.caller)(run_tagged_job))
        try:
            return future.result()
        except KeyboardInterrupt:
            while wait([future], _POLL_INTERVAL_SECONDS).not_done:
                self.interrupt()
            raise
        except QueryError:
            if self._is_interrupted:
                raise KeyboardInterrupt from None
            raise

    def interrupt(self) -> None:
        self._is_interrupted = True
        self._context.cancelJobsWithTag(self._job_tag)

    def create_view(self, name: str, frame: DataFrame, row_count: float = math.inf) -> None:
        frame.createTempView(name)
        self.schemas[name] = get_frame_types(frame)
        self._value_counts[name] = row_count * len(self.schemas[name])

    def _configure(self, settings: Mapping[str, str]) -> dict[str, str]:
        """Apply `settings`, and return the previous values of those that changed."""
        previous = {name: old for name, value in settings.items() if (old := str(self.session.conf.get(name))) != value}
        for name in previous:
            self.session.conf.set(name, settings[name])
        return previous

    def _count_values(self, names: Iterable[str]) -> float:
        return sum(self._value_counts.get(name, math.inf) for name in names)

    def _choose_size_settings(self, query: exp.Query) -> dict[str, str]:
        value_count = self._count_values(planning.find_base_tables(query, planning.get_ctes(query)))
        if value_count <= TINY_VALUE_COUNT:
            return _TINY_TABLE_SETTINGS
        # Each task writes a file per partition, however few rows it has.
        partition_count = max(self._context.defaultParallelism, value_count / _VALUES_PER_PARTITION)
        configured = str(self.session.conf.get(_PARTITIONS))
        is_fewer = configured.isdecimal() and partition_count < int(configured)
        return {_PARTITIONS: str(int(partition_count))} if is_fewer else {}

    @contextmanager
    def plan_query(self, query: exp.Query, is_internal_sql: bool, log: list[str]) -> Iterator[DataFrame]:
        """Yield the query as a frame, with the settings in force under which it must run."""
        if self._is_interrupted:
            raise KeyboardInterrupt
        if is_internal_sql:
            planning.add_broadcast_hints(query, self._count_values, _MAX_BROADCAST_VALUE_COUNT)
        try:
            sql = SPARK.render(query)
        except UnsupportedError as error:
            raise QueryError(f"Spark cannot run this SQL: {error}") from error
        log.append(sql)
        previous = self._configure(
            (_INTERNAL_SQL_SETTINGS if is_internal_sql else {}) | self._choose_size_settings(query)
        )
        # The tasks that fill a checkpoint belong to no SQL query, and read their settings from here.
        self._context.setLocalProperty(_CODEGEN, str(self.session.conf.get(_CODEGEN)))
        try:
            with translate_errors(sql):
                yield self.session.sql(sql)
        finally:
            self._configure(previous)
