"""The source, target and settings of a run, from which a result reads its rows again.

The source is opened only when needed, so a result holds no lock on the user's files.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from sqlglot import exp

from sqlsd.backends.duckdb.conversion import translate_errors
from sqlsd.engine.encoding.input_table import InputTable
from sqlsd.errors import OptionError, SourceError
from sqlsd.problem.selection import parse_conditions, select_rows
from sqlsd.results.storage.validation import translate_corruption_errors
from sqlsd.settings import TEXT_FILE_OPTIONS, Measure, Settings, get_option_names
from sqlsd.sources.dispatch import SourceSession, open_source, resolve_source
from sqlsd.sources.spark import is_spark_source
from sqlsd.targets.base import FittedTarget, Target
from sqlsd.targets.registry import from_json, resolve_target
from sqlsd.utils.untrusted import UntrustedSql, join_conditions

# These do not carry over to a source of another format.
_UNSET_FORMAT_OPTIONS: dict[str, Any] = dict.fromkeys(["table", "query", *TEXT_FILE_OPTIONS, "engine"])
_ROW_INDEX = "sqlsd row index"


def _get_format(source: Any) -> str:
    return getattr(source, "format", None) or type(source).__name__


def _get_engine(source: Any, settings: Settings) -> str:
    return "spark" if is_spark_source(source, settings) else "duckdb"


@dataclass(frozen=True)
class _StoredTarget(Target):
    """A target from a result file, whose expressions are untrusted."""

    target: Target

    def get_expressions(self) -> Sequence[Any]:
        return list(map(UntrustedSql, self.target.get_expressions()))

    def bind_columns(self, column_names: Collection[str], dialect: str) -> Target:
        return _StoredTarget(self.target.bind_columns(column_names, dialect))

    def build_presence_filter(self, inputs: Sequence[exp.Expr], types: Sequence[exp.DataType]) -> exp.Expr:
        return self.target.build_presence_filter(inputs, types)

    def fit(self, table: InputTable, settings: Settings) -> FittedTarget:
        return self.target.fit(table, settings)


@dataclass(frozen=True)
class RunSpec:
    # None for a loaded result, until the user passes it.
    source: Any
    source_format: str
    target: Target
    settings: Settings
    engine: str
    # Whether the run, or one that it refines, was loaded from a result file.
    is_stored: bool = False
    # A result file's `query`. It is never run, so it is kept out of `settings`.
    stored_query: str | None = None

    def __post_init__(self) -> None:
        if self.is_stored and not isinstance(self.target, _StoredTarget):
            object.__setattr__(self, "target", _StoredTarget(self.target))

    @classmethod
    def from_arguments(cls, source: Any, target: object, settings: Settings) -> RunSpec:
        source = resolve_source(source, settings)
        return cls(source, _get_format(source), resolve_target(target), settings, _get_engine(source, settings))

    @classmethod
    def from_stored_run(cls, run: Mapping[str, Any]) -> RunSpec:
        """Mark the expressions of a row of `runs` as untrusted, and ignore its output and resource options."""
        with translate_corruption_errors():
            stored = json.loads(run["settings"])
            options = {name: stored.get(name) for name in (*get_option_names("Data", "Search"), "engine")}
            if isinstance(options["measure"], dict):
                options["measure"] = Measure(options["measure"]["sql"])
            marked: dict[str, Any] = {name: UntrustedSql(stored[name]) for name in ("where", "weight") if options[name]}
            settings = replace(Settings.from_options(options), query=None, **marked)
            target = from_json(run["target_definition"])
            engine = "spark" if run["engine"] == "spark" else "duckdb"
            return cls(None, run["source_format"], target, settings, engine, True, options["query"])

    def with_source(self, source: Any, options: Mapping[str, Any]) -> RunSpec:
        """Return a copy for `source`, or for the current source if it is None, with `options` overridden."""
        overrides, settings, stored_query = Settings.from_options(options), self.settings, self.stored_query
        if source is not None:
            engine = overrides.engine or (settings.engine if _get_format(source) == self.source_format else None)
            source = resolve_source(source, replace(overrides, engine=engine))
            if _get_format(source) != self.source_format:
                settings, stored_query = replace(settings, **_UNSET_FORMAT_OPTIONS), None
        elif (source := self.source) is None:
            raise SourceError("A result file holds no rows. Pass the table that was mined as `source`.")
        if options.keys() & {"table", "query"}:
            settings = replace(settings, table=None, query=None)
        elif stored_query:
            raise OptionError(f"A stored query is never run. If you trust it, pass it as `query`:\n{stored_query}")
        settings = replace(settings, **{name: getattr(overrides, name) for name in options})
        if _get_engine(source, settings) != self.engine:
            name = "Spark" if self.engine == "spark" else "DuckDB"
            raise OptionError(f"This result's expressions are in {name}'s SQL, so follow it up on {name}.")
        return replace(self, source=source, source_format=_get_format(source), settings=settings, stored_query=None)

    def with_where(self, *conditions: str | UntrustedSql | None) -> RunSpec:
        """Return a copy whose `where` is the conjunction of `conditions`. In a stored run it is always untrusted."""
        where: Any = join_conditions(*filter(None, conditions))
        where = UntrustedSql(where) if self.is_stored and isinstance(where, str) else where
        return replace(self, settings=replace(self.settings, where=where))

    def open(self) -> SourceSession:
        """Open the source. The caller closes the session."""
        # Readers search these options for column names, since they tolerate ambiguous types only in unused columns.
        where, weight, columns = self.settings.where, self.settings.weight, self.settings.columns
        settings = replace(self.settings, where=str(where) if where else None, weight=str(weight) if weight else None)
        columns = None if columns is None else [*columns, *map(str, self.target.get_expressions())]
        source = open_source(self.source, replace(settings, columns=columns))
        if self.is_stored and self.engine == "duckdb":
            # After opening, since the user's source or query may need an extension.
            source.backend.fetch("SET autoinstall_known_extensions = false; SET autoload_known_extensions = false")
        return source

    def _build_row_query(self, source: SourceSession, predicate: Any) -> exp.Select:
        selection = select_rows(source, self.target, self.settings)
        filters = parse_conditions(source, [predicate], selection.types, "A predicate") if predicate else []
        return selection.rows.where(*filters)

    def open_relation(self, predicate: UntrustedSql | None = None) -> Any:
        """Return the mined rows as a lazy relation. A DuckDB session is released with its last relation."""
        source = self.open()
        try:
            return source.backend.build_native_relation(self._build_row_query(source, predicate))
        except BaseException:
            source.backend.close()
            raise

    def fetch_rows(self, predicate: UntrustedSql) -> pd.DataFrame:
        """Return the mined rows that satisfy `predicate`, with the index of a pandas source."""
        with self.open() as source:
            query = self._build_row_query(source, predicate)
            if keeps_index := isinstance(self.source, pd.DataFrame) and not self.settings.query:
                indexed = f'(SELECT *, row_number() OVER () - 1 AS "{_ROW_INDEX}" FROM {source.relation}) AS source'
                query = query.from_(indexed, dialect="duckdb").order_by(f'"{_ROW_INDEX}"')
            with translate_errors():
                rows = source.backend.build_native_relation(query).df()
        if not keeps_index:
            return rows
        rows.index = self.source.index.take(rows.pop(_ROW_INDEX))
        # The named levels of the index were mined as columns.
        levels = [str(name) for name in rows.index.names if name is not None and name not in self.source]
        return rows.drop(columns=levels)
