"""The options `query` and `table`, and the name `source` in a user's SQL."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import duckdb
import sqlglot
from sqlglot import TokenType, exp

from sqlsd.backends.base import Relation
from sqlsd.backends.duckdb.conversion import translate_errors
from sqlsd.errors import OptionError, SourceError
from sqlsd.language.read_only import check_read_only
from sqlsd.utils.names import find_name, format_names


def build_source_query(relation: Relation, dialect: str) -> exp.Select:
    """Return `SELECT * FROM source`, with a WITH clause that binds `source` to `relation`."""
    # DuckDB would copy a CTE that a subquery reads too. Spark has no such keyword.
    materialized = False if dialect == "duckdb" else None
    return exp.select("*").from_("source").with_("source", f"SELECT * FROM {relation}", materialized=materialized)


def choose_table(names: Sequence[str], requested_name: str | None, noun: str = "table") -> str:
    """Return the name that the option `table` selects, or else the only one."""
    if requested_name is not None:
        return find_name(requested_name, names, noun, SourceError)
    if not names:
        raise SourceError(f"The source contains no {noun}.")
    if len(names) > 1:
        raise SourceError(f"The source contains several {noun}s. Pick one with `table`: {format_names(names)}.")
    return names[0]


def strip_semicolon(query: str) -> str:
    """Return `query` for use as a subquery. A comment may follow its semicolon."""
    # The database reports what cannot be tokenized.
    with suppress(sqlglot.TokenError):
        tokens = sqlglot.tokenize(query, "duckdb")
        while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
            query = query[: tokens.pop().start]
    return query.strip()


def _parse_duckdb_select(query: str) -> exp.Expr | None:
    """Use DuckDB's parser, and keep the text verbatim, since sqlglot covers only a part of DuckDB's syntax."""
    # The default connection, which the module's functions use, belongs to the user and is not thread-safe.
    with translate_errors(query), duckdb.connect() as parser:
        statements = parser.extract_statements(query)
        if len(statements) != 1:
            return None
        select = exp.Var(this=f"\n{strip_semicolon(statements[0].query)}\n")
        # A PIVOT has this type, as does CREATE TABLE AS PIVOT, which does not parse as a subquery.
        if statements[0].type == duckdb.StatementType.MULTI:
            with suppress(duckdb.ParserException):
                parser.extract_statements(f"FROM ({select.name})")
                return select
        return select if statements[0].type == duckdb.StatementType.SELECT else None


def _parse_spark_select(query: str) -> exp.Expr | None:
    try:
        trees = [tree for tree in sqlglot.parse(query, read="spark") if tree]
    except sqlglot.errors.SqlglotError as error:
        raise OptionError(f"query is not valid Spark SQL: {query}") from error
    return trees[0] if len(trees) == 1 and isinstance(trees[0], exp.Query) else None


def parse_select(query: str, dialect: str, definitions: Iterable[tuple[str, str]] = ()) -> exp.Expr:
    """Parse one SELECT without side effects. `definitions` has the DuckDB macros and views that it can use."""
    if dialect == "duckdb":
        check_read_only(query, "query", definitions=definitions)
    if select := _parse_duckdb_select(query) if dialect == "duckdb" else _parse_spark_select(query):
        return select
    raise OptionError("query must be one SELECT statement.")


def validate_select(query: str, definitions: Iterable[tuple[str, str]] = ()) -> str:
    """Return the text of a DuckDB query that `parse_select` accepts."""
    return parse_select(query, "duckdb", definitions).name.strip()


@dataclass(frozen=True)
class QueryColumns:
    """The columns that `query` reads from a file or DataFrame. All names are in lowercase."""

    referenced: frozenset[str] = frozenset()
    # The names to which the query assigns an expression, or None if they are unknown.
    assigned: frozenset[str] | None = frozenset()
    # For each wildcard, the names in its EXCLUDE list.
    wildcards: tuple[frozenset[str], ...] = (frozenset(),)

    @classmethod
    def from_query(cls, query: str | None) -> QueryColumns:
        if not query:
            return cls()
        try:
            tree = sqlglot.parse_one(query, read="duckdb")
        except sqlglot.errors.SqlglotError:
            return cls(frozenset(re.findall(r"\w+", query.lower())), assigned=None)
        referenced = frozenset(
            node.name.lower()
            for node in tree.find_all(exp.Identifier)
            if isinstance(node.parent, exp.Column | exp.Join) and node.parent.arg_key != "except_"
        )
        wildcards = tuple(
            frozenset(column.name.lower() for column in node.args.get("except_") or ())
            for node in tree.find_all(exp.Star, exp.Columns, exp.Pivot, exp.PositionalColumn)
            if not isinstance(node.parent, exp.Count)
        )
        return cls(referenced, frozenset(alias.alias.lower() for alias in tree.find_all(exp.Alias)), wildcards)

    def is_referenced(self, name: str) -> bool:
        return name.lower() in self.referenced

    def is_read(self, name: str) -> bool:
        return self.is_referenced(name) or any(name.lower() not in names for names in self.wildcards)

    def is_unchanged(self, name: str) -> bool:
        """Whether the output column `name` holds the values of the input column."""
        return self.is_read(name) and self.assigned is not None and name.lower() not in self.assigned
