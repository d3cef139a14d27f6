"""The exceptions that sqlsd raises."""

from typing import Any


class Error(Exception):
    """Base class of every exception that sqlsd raises. The message says what to change."""


class OptionError(Error):
    """An option or argument is unknown, out of range or incompatible with another."""


class SourceError(Error):
    """The source cannot be found or read, or has no rows or columns to mine."""


class TargetError(Error):
    """The target is invalid, has an unsupported type or is constant."""


class StorageError(Error):
    """A result file, plot or report cannot be read or written.

    Attributes
    ----------
    result : Result, Study or None
        The completed work, if writing failed after the search.
    """

    result: Any = None


class QueryError(Error):
    """The database rejected a statement.

    Parameters
    ----------
    message : str
        The database's error message.
    sql : str
        The statement, which is kept as the attribute `sql`.
    """

    def __init__(self, message: str, sql: str = "") -> None:
        super().__init__(message)
        self.sql = sql
