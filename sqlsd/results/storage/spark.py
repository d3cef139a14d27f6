"""Result tables in a Spark catalog: one schema, which any number of runs share."""

from collections.abc import Mapping
from functools import reduce

import pandas as pd
import pyarrow as pa  # type: ignore[import-untyped]
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import lit

from sqlsd.backends.spark.conversion import translate_errors
from sqlsd.errors import QueryError, StorageError
from sqlsd.results.schema import FORMAT_VERSION, get_sql_type
from sqlsd.results.storage.duckdb import choose_run_name

_ARROW_TYPES = {"BIGINT": pa.int64(), "DOUBLE": pa.float64(), "VARCHAR": pa.string(), "BOOLEAN": pa.bool_()}


def _choose_unused_name(stored: Mapping[str, DataFrame], schema: str, name: str | None) -> str:
    """Check every table: Spark has no transactions, so a failed write may have left a name that `runs` lacks."""
    if "runs" in stored and not stored["runs"].where(f"format_version > {FORMAT_VERSION}").isEmpty():
        raise StorageError(f"The schema {schema} holds results from a newer sqlsd. Upgrade sqlsd to use it.")
    names = [table.select("run") for table in stored.values()]
    used_names = reduce(DataFrame.union, names).distinct().collect() if names else []
    return choose_run_name((run for (run,) in used_names), name)


def _build_spark_frame(session: SparkSession, rows: pd.DataFrame, name: str) -> DataFrame:
    types = pa.schema([(column, _ARROW_TYPES[get_sql_type(column)]) for column in rows.columns])
    frame = session.createDataFrame(pa.Table.from_pandas(rows, types, preserve_index=False))
    return frame.select(lit(name).alias("run"), "*")


def _append_rows(session: SparkSession, table_name: str, rows: DataFrame) -> None:
    stored = session.table(table_name)
    # The statistics columns differ between targets.
    if definitions := [f"`{column}` {sql_type}" for column, sql_type in rows.dtypes if column not in stored.columns]:
        session.sql(f"ALTER TABLE {table_name} ADD COLUMNS ({', '.join(definitions)})")
    aligned = session.table(table_name).limit(0).unionByName(rows, allowMissingColumns=True)
    aligned.coalesce(1).write.insertInto(table_name)


def write_spark_run(session: SparkSession, schema: str, frames: Mapping[str, pd.DataFrame], name: str | None) -> str:
    """Add a run and return its name. Its row in `runs` is written last, so a run listed there is complete."""
    try:
        with translate_errors():
            session.sql(f"CREATE SCHEMA IF NOT EXISTS {schema}")
            catalog_rows = session.sql(f"SHOW TABLES IN {schema}").collect()
            existing = frames.keys() & {row.tableName for row in catalog_rows if not row.isTemporary}
            name = _choose_unused_name({table: session.table(f"{schema}.{table}") for table in existing}, schema, name)
            for table in sorted(frames, key=lambda table: table == "runs"):
                table_name, rows = f"{schema}.{table}", _build_spark_frame(session, frames[table], name)
                if table in existing:
                    _append_rows(session, table_name, rows)
                else:
                    rows.coalesce(1).write.saveAsTable(table_name)
    except QueryError as error:
        raise StorageError(f"Cannot write to the schema {schema}: {error}") from error
    return name
