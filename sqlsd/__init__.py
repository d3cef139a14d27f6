"""sqlsd finds the subgroups of a table in which a target is unusual.

The public names are listed in __init__.pyi, which editors and type checkers read in place of this file. Each is
imported on first use, so that `sqlsd --help` does not load DuckDB and pandas.
"""

import ast
from importlib import import_module
from pathlib import Path

__version__ = "0.1.0"
_MODULE_BY_NAME = {
    alias.name: str(statement.module)
    for statement in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(statement, ast.ImportFrom)
    for alias in statement.names
}
__all__ = sorted(_MODULE_BY_NAME)


def __getattr__(name: str) -> object:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'sqlsd' has no attribute '{name}'")
    return getattr(import_module(_MODULE_BY_NAME[name]), name)


def __dir__() -> list[str]:
    return __all__
