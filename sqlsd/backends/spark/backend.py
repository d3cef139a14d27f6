"""The Spark backend."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
from pyspark.sql import DataFrame
from sqlglot import exp

from sqlsd.backends.base import Backend, ExecutionProfile, Query, Relation, Workload
from sqlsd.backends.spark import jvm, planning
from sqlsd.backends.spark.conversion import get_frame_types
from sqlsd.backends.spark.dialect import SPARK
from sqlsd.backends.spark.executor import TINY_VALUE_COUNT, SparkExecutor
from sqlsd.backends.spark.translation import translate_query

# Spark would hash every column for each of the GROUPING SETS.
_PROFILE = ExecutionProfile(has_cheap_scans=False, rows_per_sort_bucket=1_000_000)


class SparkQuerySession(Backend):
    sql_dialect = SPARK

    def __init__(self, executor: SparkExecutor, parent: Backend | None = None, uses_checkpoints: bool = False) -> None:
        super().__init__(_PROFILE, parent)
        self._executor, self._uses_checkpoints = executor, uses_checkpoints

    def _store_frame(self, label: str, frame: DataFrame, is_checkpoint: bool) -> Relation:
        def create(name: str) -> Callable[[], object]:
            stored, row_count, cleanup = (jvm.checkpoint_frame if is_checkpoint else jvm.cache_frame)(frame)
            self._executor.create_view(name, stored, row_count)
            return cleanup

        return self._create_relation(label, create)

    def _run_query[Output](
        self, query: Query, action: Callable[[DataFrame], Output], is_stored: bool = False, is_lazy: bool = False
    ) -> Output:
        """Apply `action` to the query as a frame. Unless that `is_lazy`, store its MATERIALIZED CTEs first."""
        executor, log = self._executor, [] if is_lazy and not is_stored else self.log

        def run_job() -> Output:
            with ExitStack() as stack:

                def checkpoint_cte(name: str, body: exp.Query) -> str:
                    with executor.plan_query(body, True, log) as frame:
                        return stack.enter_context(self._store_frame(name, frame, is_checkpoint=True)).name

                tree = translate_query(query, executor.schemas) if isinstance(query, str) else query
                if isinstance(query, str) and is_stored and not tree.args.get("limit"):
                    tree.set("order", None)
                if isinstance(query, str) and not is_lazy:
                    tree = planning.store_materialized_ctes(tree, checkpoint_cte)
                # Spark cannot parse the keyword, which the CTEs of a lazy query still have.
                for cte in tree.find_all(exp.CTE):
                    cte.set("materialized", None)
                with executor.plan_query(tree, isinstance(query, str), log) as frame:
                    return action(frame)

        return executor.run_job(run_job)

    def fetch(self, query: Query) -> list[tuple[Any, ...]]:
        return self._run_query(query, lambda frame: [tuple(row) for row in frame.collect()])

    def fetch_columns(self, query: Query) -> list[np.ndarray]:
        return self._run_query(query, lambda frame: [column.to_numpy() for column in frame.toArrow().columns])

    def fetch_types(self, query: Query) -> dict[str, exp.DataType]:
        return self._run_query(query, get_frame_types, is_lazy=True)

    def build_native_relation(self, query: Query) -> DataFrame:
        return self._run_query(query, lambda frame: jvm.move_frame(frame, self._executor.caller), is_lazy=True)

    def materialize(self, label: str, query: Query) -> Relation:
        # A lost part of a cache is computed again, which a dropped CTE would not allow.
        is_checkpoint = self._uses_checkpoints
        return self._run_query(
            query,
            lambda frame: self._store_frame(label, frame, is_checkpoint),
            is_stored=True,
            is_lazy=not is_checkpoint,
        )

    def create_view(self, label: str, query: Query) -> Relation:
        return self._run_query(query, lambda frame: self.register(label, frame), is_lazy=True)

    def register(self, label: str, frame: DataFrame) -> Relation:
        def create(name: str) -> Callable[[], None]:
            self._executor.create_view(name, jvm.move_frame(frame, self._executor.session))
            # Dropping the view would uncache a frame of the caller that has the same rows.
            return lambda: None

        return self._create_relation(label, create)

    def open_session(self, workload: Workload) -> SparkQuerySession:
        is_short_lived = workload.search_sum_count is not None or workload.value_count <= TINY_VALUE_COUNT
        return SparkQuerySession(self._executor, self, uses_checkpoints=is_short_lived)

    def interrupt(self) -> None:
        self._executor.interrupt()


class SparkBackend(SparkQuerySession):
    """The root session, in a clone of the Spark session that `frame` belongs to."""

    def __init__(self, frame: DataFrame) -> None:
        super().__init__(SparkExecutor(frame.sparkSession))

    def close(self) -> None:
        self._executor.thread_pool.shutdown()
        super().close()
