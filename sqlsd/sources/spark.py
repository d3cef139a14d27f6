"""Spark DataFrames, tables and paths. Nothing imports pyspark until one of them is opened."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from sqlsd.backends.base import Backend
from sqlsd.errors import OptionError, SourceError
from sqlsd.settings import TEXT_FILE_OPTIONS, Settings
from sqlsd.sources.parquet import find_index_columns
from sqlsd.sources.table_formats import reject_table_roots
from sqlsd.sources.typed_table import TypedTable
from sqlsd.sources.uris import reject_uri
from sqlsd.utils.optional import require_extra

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_FORMATS = {".parquet": "parquet", ".orc": "orc", ".json": "json", ".jsonl": "json", ".csv": "csv"}
_CSV_OPTIONS = {
    "header": "true",
    "inferSchema": "true",
    "multiLine": "true",
    "escape": '"',
    # With these three, Spark fails on what it would otherwise misread.
    "enforceSchema": "false",
    "mode": "FAILFAST",
    "unescapedQuoteHandling": "RAISE_ERROR",
}
# Each check is a request to the file system, so a table with more partitions is sampled.
_MAX_CHECKED_DIRECTORIES = 100
_CLASSIC_SESSION_REQUIRED = "sqlsd needs a classic Spark session, and this one uses Spark Connect."


def is_spark_source(source: Any, settings: Settings) -> bool:
    return settings.engine == "spark" or type(source).__module__.startswith("pyspark")


def check_options(settings: Settings) -> None:
    if settings.engine == "duckdb":
        raise OptionError("A Spark DataFrame is mined on Spark. For DuckDB, pass its toArrow().")
    for name in ("threads", "memory_limit"):
        if getattr(settings, name) is not None:
            raise OptionError(f"{name} is for DuckDB. Spark takes its resources from its session configuration.")
    for name in TEXT_FILE_OPTIONS:
        if getattr(settings, name) is not None:
            raise OptionError(f"{name} is for DuckDB. On Spark, read the file with spark.read and pass the frame.")
    if settings.table:
        raise OptionError("On Spark, give the table's name as the source, in place of `table`.")


def _reject_table_files(session: SparkSession, raw_path: str, paths: Iterable[str]) -> None:
    """Raise a SourceError if one of `paths` is within a Delta Lake, Iceberg or Hudi table."""
    from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped]

    java: Any = session._jvm
    hadoop_path, configuration = java.org.apache.hadoop.fs.Path, session._jsc.hadoopConfiguration()
    directories: dict[str, None] = {}
    for path in paths:
        directory = hadoop_path(path)
        while directory is not None and (text := directory.toString()) not in directories:
            directories[text] = None
            directory = directory.getParent()

    def has_match(directory: str, pattern: str) -> bool:
        path = hadoop_path(directory, pattern)
        try:
            return bool(path.getFileSystem(configuration).globStatus(path))
        except Py4JJavaError:
            # A parent directory need not be readable. Spark reports an unreadable source itself.
            return False

    advice = "Read the table with its Spark connector, and pass the DataFrame."
    reject_table_roots(raw_path, directories, has_match, lambda _: advice)


def _read_csv(session: SparkSession, path: str) -> DataFrame:
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException

    session.read.format("text").load(path)  # Reports a missing path as such.
    try:
        frame = session.read.load(path, "csv", None, **_CSV_OPTIONS)
        # Spark checks only the fields that a query uses, so all are parsed once.
        frame.write.format("noop").mode("overwrite").save()
    except Py4JJavaError, PySparkException:
        # Spark's message quotes the row.
        raise SourceError(
            f'Spark cannot read "{path}" as CSV: every file needs the same header, and every row the same '
            'fields, quoted as in RFC 4180. Use engine="duckdb", or pass a DataFrame from spark.read.'
        ) from None
    return frame


def _read_table_or_path(session: SparkSession, name: str, settings: Settings) -> DataFrame:
    """Read a table, or a path in the format that its suffix names, or else in Spark's default format."""
    file_format = _FORMATS.get(PurePosixPath(name.lower().removesuffix(".gz")).suffix)
    if not (file_format or "/" in name or os.path.exists(name)):
        return session.table(name)
    path = os.path.expanduser(name)
    if not hasattr(session, "_jsc"):
        raise SourceError(_CLASSIC_SESSION_REQUIRED)
    if file_format == "csv":
        return _read_csv(session, path)
    if (file_format or session.conf.get("spark.sql.sources.default")) not in ("parquet", "orc"):
        return session.read.load(path, file_format)
    _reject_table_files(session, name, [path])
    frame = session.read.load(path, file_format)
    directories = sorted({unquote(file).rpartition("/")[0] for file in frame.inputFiles()})
    _reject_table_files(session, name, directories[:: len(directories) // _MAX_CHECKED_DIRECTORIES + 1])
    return frame.drop(*find_index_columns(frame.columns, settings))


def load_frame(source: Any, settings: Settings) -> tuple[DataFrame, str]:
    """Return `source` as a DataFrame, and its label."""
    from pyspark.sql import DataFrame, SparkSession

    if isinstance(source, DataFrame):
        return source, "a Spark DataFrame"
    if not isinstance(source, str | os.PathLike):
        type_name = f"{type(source).__module__.partition('.')[0]} {type(source).__name__}"
        raise SourceError(f"Spark mines a Spark DataFrame, a table's name or a path, not a {type_name}.")
    name = os.fspath(source)
    reject_uri(name, allow_file_systems=True)
    return _read_table_or_path(SparkSession.builder.getOrCreate(), name, settings), name


def open_frame(source: Any, settings: Settings, stack: ExitStack) -> tuple[Backend, TypedTable, str]:
    """Return a new backend that `stack` closes, the rows of `source` in it, and the source's label."""
    with require_extra("spark", "Mining on Spark"):
        from sqlsd.backends.spark.backend import SparkBackend
        from sqlsd.backends.spark.conversion import translate_errors
    with translate_errors():
        frame, label = load_frame(source, settings)
    if not hasattr(frame, "_jdf"):
        raise SourceError(_CLASSIC_SESSION_REQUIRED)
    backend = stack.enter_context(SparkBackend(frame))
    return backend, TypedTable(backend.register("source", frame)), label
