"""Every call of PySpark's private API."""

from collections.abc import Callable
from typing import Any

from pyspark.sql import DataFrame, SparkSession


def clone_session(session: SparkSession) -> SparkSession:
    return SparkSession(session.sparkContext, session._jsparkSession.cloneSession())


def _build_frame(plan: Any, session: SparkSession) -> DataFrame:
    jvm: Any = session._jvm
    return DataFrame(jvm.org.apache.spark.sql.classic.Dataset.ofRows(session._jsparkSession, plan), session)


def move_frame(frame: DataFrame, session: SparkSession) -> DataFrame:
    """Return the same rows in another session. Dropping a view made for this would uncache the caller's frame."""
    return _build_frame(frame._jdf.queryExecution().analyzed(), session)


def _count_or_release(count: Callable[[], int], release: Callable[[], object]) -> tuple[int, Callable[[], object]]:
    try:
        return count(), release
    except BaseException:
        release()
        raise


def cache_frame(frame: DataFrame) -> tuple[DataFrame, int, Callable[[], object]]:
    """Store by column, in a way that survives the loss of an executor. Return the rows, their count and a cleanup."""
    # The new frame names the cache itself, since Spark does not always recognize a cached plan in a query.
    cached = _build_frame(frame.persist()._jdf.queryExecution().withCachedData(), frame.sparkSession)
    return cached, *_count_or_release(cached.count, frame.unpersist)


def checkpoint_frame(frame: DataFrame) -> tuple[DataFrame, int, Callable[[], object]]:
    """Store without the plan, which would otherwise grow with each table that is made from another."""
    frame = frame.localCheckpoint(eager=False)
    rdd = frame._jdf.logicalPlan().rdd()
    # The RDD's own `unpersist` logs a warning for each checkpoint.
    context = frame.sparkSession.sparkContext._jsc.sc()
    return frame, *_count_or_release(rdd.count, lambda: context.unpersistRDD(rdd.id(), False))
