"""Converts DuckDB's types and exceptions."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import duckdb
from sqlglot import exp

from sqlsd.errors import QueryError


@contextmanager
def translate_errors(sql: str = "") -> Iterator[None]:
    """Turn DuckDB's exceptions into ours, without the excerpt of a statement the user never wrote."""
    try:
        yield
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except duckdb.OutOfMemoryException as error:
        cause = str(error).splitlines()[0]
        raise QueryError(f"{cause}\nRaise memory_limit, or free disk space in the temporary directory.", sql) from error
    except duckdb.Error as error:
        if os.strerror(errno.ENOSPC) in str(error):
            raise QueryError(
                f"{error}\nThe disk is full. Temporary files go to the directory that TMPDIR names.", sql
            ) from error
        raise QueryError(re.split(r"\s*\nLINE \d+:", str(error))[0].strip(), sql) from error
    except RuntimeError as error:
        if "Query interrupted" in str(error):
            raise KeyboardInterrupt from None
        raise


@cache
def parse_type(name: str) -> exp.DataType:
    if name.startswith("ENUM(") and name.endswith(")"):
        return exp.DataType(this=exp.DataType.Type.ENUM)
    return exp.DataType.build(name, dialect="duckdb", udt=True)
