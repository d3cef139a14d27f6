"""A formula is a DuckDB expression over the names of sums and statistics, with one more function.

`quantize(x)` rounds a unitless quality to about 12 decimals, so that equal qualities compare equal.
Unlike `round`, it gives the same result on every backend.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache
from string import Template

import sqlglot
from sqlglot import exp

# Adding and subtracting this discards the bits below its unit in the last place.
QUANTIZATION_OFFSET = 2**13


@dataclass(frozen=True)
class Formula:
    tree: exp.Expr
    # The SQL, with a placeholder for each of `names`.
    template: Template
    names: Collection[str]

    def bind(self, resolve: Callable[[str], str]) -> str:
        """Return parenthesized SQL in which `resolve(name)` stands for each name."""
        return f"({self.template.substitute({name: resolve(name) for name in self.names})})"


def is_quantize_call(node: exp.Expr) -> bool:
    return isinstance(node, exp.Anonymous) and node.name == "quantize"


@lru_cache(maxsize=4096)
def parse_formula(text: str) -> Formula:
    # A ranking has thousands of formulas that are a single name.
    if text.isidentifier():
        return Formula(exp.Column(this=exp.Identifier(this=text)), Template(f"${text.lower()}"), [text.lower()])
    tree, names = sqlglot.parse_one(text, read="duckdb"), set()

    def expand_node(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Column):
            names.add(node.name.lower())
            return exp.Placeholder(this=node.name.lower())
        if is_quantize_call(node):
            argument = exp.Paren(this=node.expressions[0].transform(expand_node, copy=False))
            shifted = exp.Paren(this=exp.Add(this=argument, expression=exp.convert(QUANTIZATION_OFFSET)))
            return exp.Paren(this=exp.Sub(this=shifted, expression=exp.convert(QUANTIZATION_OFFSET)))
        return node

    return Formula(tree, Template(tree.transform(expand_node).sql("duckdb", copy=False, comments=False)), names)
