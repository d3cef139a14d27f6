"""Literals, constant relations and long sums."""

from collections.abc import Mapping, Sequence

from sqlsd.sqlgen.templates import render_columns

type Numbers = Sequence[int] | Sequence[float]


def render_double_literal(value: float) -> str:
    """Return a DOUBLE literal. Without an exponent the databases would read a DECIMAL."""
    text = repr(float(value))
    if special_value := {"inf": "Infinity", "-inf": "-Infinity", "nan": "NaN"}.get(text):
        return f"CAST('{special_value}' AS DOUBLE)"
    text = text if "e" in text else text + "e0"
    return f"({text})" if text.startswith("-") else text


def render_array(values: Numbers) -> str:
    """Return a constant list. One string is parsed many times faster than as many literals."""
    has_floats = any(issubclass(value_type, float) for value_type in set(map(type, values)))
    return f"CAST('[{', '.join(map(str, values))}]' AS {'DOUBLE' if has_floats else 'BIGINT'}[])"


def render_array_row(columns: Mapping[str, Numbers]) -> str:
    """Return a subquery with one row of lists. A long list is read much faster from it than as a constant."""
    return f"(SELECT {render_columns({name: render_array(values) for name, values in columns.items()})})"


def render_values_table(columns: Mapping[str, Numbers]) -> str:
    """Return a subquery with these columns of numbers."""
    unnested = {name: f"unnest({render_array(values)})" for name, values in columns.items()}
    return f"(SELECT {render_columns(unnested)})"


def render_list_positions(count: int) -> str:
    """Return a subquery whose column `list_position` counts from 1, by which a row's list is unpivoted."""
    return render_values_table({"list_position": range(1, count + 1)})


def render_balanced_sum(terms: Sequence[str]) -> str:
    """Return a sum as a balanced tree, since a chain of 1,000 terms is deeper than the databases allow."""
    if len(terms) <= 4:
        return f"({' + '.join(terms)})"
    middle = len(terms) // 2
    return f"({render_balanced_sum(terms[:middle])} + {render_balanced_sum(terms[middle:])})"
