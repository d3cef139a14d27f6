"""Finds codes, and the columns that cannot describe a subgroup: constants, identifiers and free text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from sqlglot import exp

from sqlsd.backends.base import Backend
from sqlsd.language.types import INTEGERS, build_column, get_metadata, get_type_kind

# In fewer rows, the values of any column may be all distinct.
_MIN_ROW_COUNT = 20
_MIN_IDENTIFIER_DISTINCT_SHARE = 0.9
_MAX_CATEGORY_ID_COUNT = 100
_MIN_FREE_TEXT_LENGTH = 40
_ID_NAME = re.compile(r"((?i:(^|[\W_])id)|[a-z]I[dD])$")
_NUMBER_NAME = re.compile(r"(^|[\W_])(key|no|nr|number|index|idx|code|row|#)\.?$|^unnamed", re.IGNORECASE)
_ENTITY = (
    "store|shop|branch|outlet|site|warehouse|customer|client|user|account|member|patient|employee|vendor|supplier|merchant"
    "|product|item|article|part|machine|device|sensor|dept|department|school|district|county|region|route|flight"
)
_CODE_NAME = re.compile(
    rf"(\w+_)?(id|code|zip|zip5|zipcode|postal|postcode|postalcode|plz|fips|sku|naics|mcc)"
    rf"|({_ENTITY})(_?(id|no|nr|nbr|num|number|key|code))?"
)


def split_words(name: str) -> str:
    """Return the name in snake case."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))).lower()


def is_code_name(name: str) -> bool:
    return bool(_CODE_NAME.fullmatch(split_words(name)))


def _fetch_aggregates(backend: Backend, rows: exp.Select, aggregates: Mapping[int, Sequence[str]]) -> dict[int, tuple]:
    """Return the values of `aggregates`, by column index."""
    if not aggregates:
        return {}
    select_list = ", ".join(sql for expressions in aggregates.values() for sql in expressions)
    with backend.create_view("screened", rows) as view:
        values = iter(backend.fetch(f"SELECT {select_list} FROM {view}")[0])
    return {index: tuple(islice(values, len(expressions))) for index, expressions in aggregates.items()}


def _rename_columns(rows: exp.Select, names: Iterable[str]) -> exp.Select:
    return rows.select(*(build_column(name).as_(f"x{index}") for index, name in enumerate(names)), append=False)


def fetch_distinct_estimates(backend: Backend, rows: exp.Select, names: Sequence[str]) -> list[int]:
    aggregates = {index: [f"approx_count_distinct(x{index})"] for index in range(len(names))}
    return [count for (count,) in _fetch_aggregates(backend, _rename_columns(rows, names), aggregates).values()]


def find_code_columns(backend: Backend, rows: exp.Select, names: Iterable[str], size: int) -> list[str]:
    """Return those of the numeric columns `names` that are named like codes and hold repeated integers."""
    names = list(filter(is_code_name, names))
    aggregates = {
        index: [
            f"count(DISTINCT x{index})",
            f"bool_and(x{index} = floor(x{index}) AND isfinite(CAST(x{index} AS DOUBLE)))",
        ]
        for index in range(len(names))
    }
    return [
        names[index]
        for index, (count, is_integral) in _fetch_aggregates(backend, _rename_columns(rows, names), aggregates).items()
        if is_integral and count < _MIN_IDENTIFIER_DISTINCT_SHARE * size
    ]


def _render_max_distinct_count(column: str, data_type: exp.DataType) -> str:
    """Return a cheap upper estimate, which makes an exact count unnecessary for most columns."""
    if data_type.this in INTEGERS:
        return f"CAST(max({column}) AS DOUBLE) - CAST(min({column}) AS DOUBLE) + 1"
    return f"2 * approx_count_distinct({column})" if get_type_kind(data_type) == "text" else "0"


def _may_be_row_identifier(name: str, nonnull_size: int, range_size: float) -> bool:
    """A row number has few gaps. Other integers are measurements, unless their name says otherwise."""
    is_dense = range_size <= 2 * nonnull_size
    return bool(_ID_NAME.search(name) or nonnull_size <= range_size and (is_dense or _NUMBER_NAME.search(name)))


def _classify_column(name: str, nonnull_size: int, distinct_count: int, mean_length: float | None = None) -> str | None:
    if mean_length is None:
        is_key = distinct_count == nonnull_size or (distinct_count > _MAX_CATEGORY_ID_COUNT and _ID_NAME.search(name))
        return "identifier" if is_key else None
    if mean_length >= _MIN_FREE_TEXT_LENGTH and distinct_count >= nonnull_size / 2:
        return "free text"
    return "identifier" if distinct_count >= _MIN_IDENTIFIER_DISTINCT_SHARE * nonnull_size else None


def screen_columns(
    backend: Backend, rows: exp.Select, types: Mapping[str, exp.DataType], weight: exp.Expr, size: int
) -> dict[str, str]:
    """Return the reason for each skipped column. Rows count by weight, as if an aggregated table were expanded."""
    names, summaries = list(types), {}
    rows = _rename_columns(rows, names).select(weight.as_("weight"))
    for index, data_type in enumerate(types.values()):
        column = f"x{index}"
        size_sql = f"count({column})" if weight.is_number else f"sum(CASE WHEN {column} IS NULL THEN 0 ELSE weight END)"
        summaries[index] = [size_sql, f"min({column}) = max({column})", _render_max_distinct_count(column, data_type)]
    reasons, identifier_candidates = {}, {}
    summary_values = _fetch_aggregates(backend, rows, summaries)
    for index, (nonnull_size, has_single_value, max_distinct_count) in summary_values.items():
        data_type = types[names[index]]
        metadata, distinct_count_sql = get_metadata(data_type), f"count(DISTINCT x{index})"
        if nonnull_size == 0:
            reasons[index] = "empty"
        elif nonnull_size == size and has_single_value:
            reasons[index] = "constant"
        elif nonnull_size < _MIN_ROW_COUNT or metadata.levels:
            continue
        elif metadata.label_count or get_type_kind(data_type) == "text" and max_distinct_count >= nonnull_size / 2:
            identifier_candidates[index] = [distinct_count_sql, f"avg(length(CAST(x{index} AS VARCHAR)))"]
        elif data_type.this in INTEGERS and _may_be_row_identifier(names[index], nonnull_size, max_distinct_count):
            identifier_candidates[index] = [distinct_count_sql]
    for index, statistics in _fetch_aggregates(backend, rows, identifier_candidates).items():
        if reason := _classify_column(names[index], summary_values[index][0], *statistics):
            reasons[index] = reason
    return {names[index]: reason for index, reason in sorted(reasons.items())}
