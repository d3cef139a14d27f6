"""Runs the user's SQL on result tables."""

from collections.abc import Mapping

import duckdb
import pandas as pd

from sqlsd.backends.duckdb.conversion import translate_errors
from sqlsd.errors import QueryError, StorageError
from sqlsd.language.quoting import quote_identifier
from sqlsd.results.storage.duckdb import append_frames
from sqlsd.results.storage.result_file import ResultFile, open_result_file
from sqlsd.sources.queries import validate_select
from sqlsd.utils.files import PathLike


def query_frames(frames: Mapping[str, pd.DataFrame], name: str, sql: str) -> pd.DataFrame:
    """Query `frames` as if they were stored under the run name `name`."""
    select = validate_select(sql)
    with translate_errors(sql), duckdb.connect(config={"python_enable_replacements": False}) as connection:
        append_frames(ResultFile(connection, "memory"), frames, name)
        return connection.execute(select).df()


def query_file(location: PathLike, sql: str) -> pd.DataFrame:
    """Query the file's base tables. Its views, macros and tables with generated columns are not visible."""
    select = validate_select(sql)
    with open_result_file(location) as file:
        for schema, table, definition in file.list_tables():
            if "GENERATED ALWAYS" not in definition:
                file.connection.execute(
                    f"CREATE SCHEMA IF NOT EXISTS {quote_identifier(schema)}; "
                    f"CREATE VIEW {quote_identifier(schema)}.{quote_identifier(table)} "
                    f"AS FROM {file.qualify_name(schema, table)}"
                )
        try:
            with translate_errors(sql):
                return file.connection.sql(select).df()
        except QueryError as error:
            message = str(error)
            if isinstance(error.__cause__, duckdb.CatalogException):
                message = (
                    f"{message.splitlines()[0]}\nThe views and macros of a result file, "
                    "and its tables with generated columns, cannot be queried."
                )
            raise StorageError(message) from error
