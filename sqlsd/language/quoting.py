"""Writes users' names, texts and expressions as SQL, always through sqlglot."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlglot import ErrorLevel, exp


@dataclass(frozen=True)
class Dialect:
    # As sqlglot and the option `engine` call it.
    name: str
    # Corrects what sqlglot alone would get wrong.
    rewrite: Callable[[exp.Expr], exp.Expr] = lambda tree: tree

    def render(self, tree: exp.Expr) -> str:
        """Return the SQL of a tree that may hold descriptors' expressions. It may change the tree."""
        return self.rewrite(tree).sql(self.name, copy=False, unsupported_level=ErrorLevel.RAISE)


DUCKDB = Dialect("duckdb")


def quote_identifier(name: str) -> str:
    return DUCKDB.render(exp.to_identifier(name, quoted=True))


def quote_string(text: str) -> str:
    return DUCKDB.render(exp.Literal.string(text))
