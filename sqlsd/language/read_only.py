"""Checks that a user's DuckDB SQL has no side effects.

The statement type is not enough: `WITH d AS (DELETE ... RETURNING *) SELECT ...` is a SELECT. The check uses
DuckDB's tokenizer, because DuckDB exports no syntax tree for a PIVOT.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from sqlsd.errors import Error, OptionError

_WRITE_KEYWORDS = frozenset(["copy", "delete", "insert", "merge", "truncate", "update"])
# Functions that change a database, a file or a setting, or that run SQL given as a string.
_SIDE_EFFECT_FUNCTION = re.compile(
    r"nextval|setval|write_log|truncate_duckdb_logs|(force_)?checkpoint|(en|dis)able_(logging|profiling)"
    r"|(add|remove)_grammar_extension|(create|destroy|register|deregister)_external_resource(_type)?"
    r"|query|json_execute_serialized_sql|(mysql|postgres|sqlite)_(attach|execute|query)|dbgen|dsdgen"
)


def _tokenize(sql: str) -> list[str]:
    """Return the tokens in lowercase, without comments."""
    # `sqlsd --help` imports this module, and must not load DuckDB.
    import duckdb

    encoded = sql.encode(errors="replace")
    offsets = [*duckdb.tokenize(encoded.decode()), (len(encoded), None)]
    return [
        encoded[start:end].decode().strip().lower()
        for (start, token_type), (end, _) in pairwise(offsets)
        if token_type != duckdb.token_type.comment
    ]


def _find_side_effects(tokens: list[str]) -> Iterator[str]:
    # For each open parenthesis, whether it encloses the body of a CTE.
    is_cte_body: list[bool] = []
    may_start_statement = False
    for previous, token in pairwise(["", *tokens]):
        if may_start_statement and token in _WRITE_KEYWORDS:
            yield token.upper()
        if token == "(":
            if _SIDE_EFFECT_FUNCTION.fullmatch(name := previous.strip("\"'")):
                yield f"{name}()"
            may_start_statement = previous in ("as", "materialized")
            is_cte_body.append(may_start_statement)
        else:
            may_start_statement = token == ")" and bool(is_cte_body) and is_cte_body.pop()


def check_read_only(
    sql: str, parameter: str, error: type[Error] = OptionError, definitions: Iterable[tuple[str, str]] = ()
) -> None:
    """Raise `error` if `sql` has a side effect, also through `definitions`: macros and views by name."""
    pending, unvisited = [sql], list(definitions)
    while pending:
        tokens = _tokenize(pending.pop())
        for side_effect in _find_side_effects(tokens):
            raise error(f"{parameter} must be read-only, but it uses {side_effect}.")
        names = {token.strip("\"'") for token in tokens}
        pending += [body for name, body in unvisited if name.lower() in names]
        unvisited = [(name, body) for name, body in unvisited if name.lower() not in names]
