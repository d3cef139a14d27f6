"""Renders the Jinja templates in sql/, and combines them into queries.

A parameter is a relation, a scalar expression, a list of columns, or a Boolean that selects a branch of the
template. A list of columns is a sequence of expressions, or a mapping from aliases to expressions.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jinja2

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
# A wheel has sql/ inside the package, and a checkout has it beside the package.
SQL_DIRECTORY = next(path for path in (_PACKAGE_DIRECTORY / "sql", _PACKAGE_DIRECTORY.parent / "sql") if path.is_dir())

type Columns = Iterable[str] | Mapping[str, str]


def render_columns(columns: Columns) -> str:
    if isinstance(columns, Mapping):
        return "\n    , ".join(f"{expression} AS {alias}" for alias, expression in columns.items())
    return ", ".join(columns)


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(SQL_DIRECTORY),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_ENVIRONMENT.filters["columns"] = render_columns
_ENVIRONMENT.filters["more_columns"] = lambda columns: f", {render_columns(columns)}" if columns else ""


@cache
def _load_template(path: str) -> tuple[jinja2.Template, set[str]]:
    """Return the compiled template and the names of its parameters."""
    tree = _ENVIRONMENT.parse((SQL_DIRECTORY / f"{path}.sql").read_text(encoding="utf-8"))
    variables = list(tree.find_all(jinja2.nodes.Name))
    local_names = {"loop", *(variable.name for variable in variables if variable.ctx != "load")}
    return _ENVIRONMENT.from_string(tree), {variable.name for variable in variables} - local_names


def render_template(path: str, /, **parameters: object) -> str:
    """Return the SELECT in sql/<path>.sql. A missing or unused parameter raises TypeError."""
    template, parameter_names = _load_template(path)
    if parameters.keys() != parameter_names:
        raise TypeError(f"sql/{path}.sql takes {sorted(parameter_names)}, not {sorted(parameters)}.")
    return template.render(parameters)


@dataclass(frozen=True)
class Cte:
    """A named SELECT. If `materialized` is None, the database decides."""

    name: str
    sql: str
    materialized: bool | None = None

    def __str__(self) -> str:
        return self.name


def load_cte(path: str, /, *, name: str | None = None, materialized: bool | None = None, **parameters: object) -> Cte:
    """Render a template as a CTE, which by default has the name of its file."""
    return Cte(name or path.rpartition("/")[2], render_template(path, **parameters), materialized)


def build_query(ctes: Iterable[Cte], select: str) -> str:
    modifiers = {None: "", True: "MATERIALIZED ", False: "NOT MATERIALIZED "}
    definitions = (f"{cte.name} AS {modifiers[cte.materialized]}(\n{cte.sql}\n)" for cte in ctes)
    return "WITH\n" + ",\n".join(definitions) + f"\n{select}"
