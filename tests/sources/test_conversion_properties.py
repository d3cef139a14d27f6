"""Properties of every source format: conversion keeps values distinct, and predicates select `size` rows."""

import csv
from itertools import combinations

import duckdb
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

import sqlsd
from tests.support.assertions import assert_predicates_match_sizes
from tests.support.files import read_source, write_table

FORMATS = ["csv", "tsv", "jsonl", "xlsx", "sqlite", "arff", "parquet", "pandas"]
NULL_TOKENS = ["NA", "?"]
CITIES = ["paris", "Paris", "PARIS", "Paris.", " Paris", "rome", "Rome", "O'Hare", "New York", "NEW YORK"]
VALUE_POOLS = [
    st.sampled_from([*CITIES, "NA"]),
    st.sampled_from(["AaBb", "aABb", "aabb", "mPa", "MPa", "bar", "?"]),
    st.from_regex(r"[12]\.[12]0?", fullmatch=True),
    st.sampled_from(["7", "07", "+7", "7.0", "7e0", "70", "$7", "NA"]),
    st.sampled_from(["1", "2", "1,2", "1,3", "2,3", "1,2,3"]),
    st.integers(2**53, 2**53 + 3).map(str) | st.just("NA"),
    st.sampled_from(["20260131", "20260201", "20261301", "45322", "19723"]),
]
COLUMN_LISTS = st.tuples(*(st.lists(pool, min_size=8, max_size=8) for pool in VALUE_POOLS))
SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)


def build_source(directory, source_format, columns):
    """A source that marks its strings as text."""
    path = directory / f"t.{source_format}"
    if source_format == "pandas":
        return pd.DataFrame(columns)
    if source_format == "parquet":
        pd.DataFrame(columns).to_parquet(path)
    elif source_format == "arff":
        kinds = {name: "string" if isinstance(values[0], str) else "numeric" for name, values in columns.items()}
        attributes = [f"@attribute {name} {kind}" for name, kind in kinds.items()]
        rows = [",".join(map(repr, row)) for row in zip(*columns.values(), strict=True)]
        path.write_text("\n".join(["@relation t", *attributes, "@data", *rows]))
    else:
        write_table(path, columns, csv.QUOTE_NONNUMERIC, "\t" if source_format == "tsv" else ",")
    return path


def is_documented_merge(left, right):
    """Null tokens, padding, a final point and whole-word letter case, as in docs/types.md."""
    values = {value.strip().removesuffix(".") for value in (left, right)}
    styles = {style(min(values)) for style in (str.lower, str.upper, str.title)}
    return len(values) == 1 or values <= styles or values <= set(NULL_TOKENS)


@pytest.mark.parametrize("source_format", FORMATS)
@settings(SEEDED, max_examples=4)
@given(column_lists=COLUMN_LISTS)
@example(column_lists=(["2.1", "2.10", "2.2"], ["mPa", "MPa", "bar"]))
def test_conversion_keeps_values_distinct(tmp_path, source_format, column_lists):
    columns = {f"x{index}": values for index, values in enumerate(column_lists)}
    table = read_source(build_source(tmp_path, source_format, {**columns, "y": range(len(columns["x0"]))}))
    for name, values in columns.items():
        for (left, converted_left), (right, converted_right) in combinations(zip(values, table[name], strict=True), 2):
            if left == right:
                assert converted_left == converted_right
            elif converted_left == converted_right:
                assert is_documented_merge(left, right)


@pytest.mark.parametrize("source_format", FORMATS)
@settings(SEEDED, max_examples=2)
@given(column_lists=COLUMN_LISTS, cities=st.permutations(CITIES))
def test_predicates_select_size_rows(tmp_path, source_format, column_lists, cities):
    columns = {f"x{index}": values * 5 for index, values in enumerate(column_lists[1:])}
    source = build_source(tmp_path, source_format, {**columns, "city": cities * 4, "y": range(40)})
    result = sqlsd.discover(source, "y", depth=1, prune=False, top=None, min_size=1, direction="both")
    assert_predicates_match_sizes(result)
    city_subgroups = result.subgroups[result.subgroups.description.str.startswith("city")]
    assert len(city_subgroups) > 0
    original = duckdb.connect().from_df(pd.DataFrame({"city": cities * 4}))
    if source_format != "arff":
        sizes = [len(original.filter(predicate)) for predicate in city_subgroups.predicate]
        assert sizes == city_subgroups["size"].tolist()
