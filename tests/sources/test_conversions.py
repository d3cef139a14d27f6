"""Conversions that must lose no distinction, declared categories, and the privacy of unused columns."""

import csv
import datetime as dt

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sqlsd
from sqlsd.errors import SourceError
from tests.support.assertions import assert_predicates_match_sizes
from tests.support.files import read_source, write_table

LEVELS = ["none", "low", "mid", "high", "severe"]


@pytest.fixture
def read_column(tmp_path):
    def read_column(values, name="x", delimiter=",", **options):
        columns = {name: values, "y": range(len(values))}
        return read_source(write_table(tmp_path / "t.csv", columns, delimiter=delimiter), **options)

    return read_column


@pytest.fixture
def private_path(tmp_path):
    """Every column but team and y causes a note. Its values contain 777 or secret."""
    indexes = range(60)
    return write_table(
        tmp_path / "private.csv",
        {
            "email": ["Secret@a.example", "secret@a.example", *(f"u{n}@a.example" for n in indexes[2:])],
            "salary": [f"${n + 1},777" for n in indexes],
            "glucose": ["secret", *(777 + n % 5 for n in indexes[1:])],
            "distance": [f"777{n % 20} secrets" for n in indexes],
            "hire_date": [777, *[45322] * 59],
            "score": ["unknown", *(n % 3 for n in indexes[1:])],
            "team": ["ab"[n % 2] for n in indexes],
            "y": [n % 2 for n in indexes],
        },
    )


@pytest.mark.parametrize(
    "options",
    [
        {"exclude": ["salary", "glucose", "distance", "hire_date", "score"]},
        {"columns": ["team"]},
        {"query": "SELECT team, y FROM source"},
        {"query": "SELECT * EXCLUDE (salary, glucose, distance, hire_date, score) FROM source"},
        {"query": "SELECT team, y, salary > 9000 AS salary FROM source WHERE glucose <> ''"},
    ],
    ids=["exclude", "columns", "query", "wildcard", "replaced"],
)
def test_notes_quote_no_unused_column(private_path, tmp_path, options):
    sqlsd.discover(private_path, "y", depth=1, out=tmp_path / "out.duckdb", **options)
    notes = " ".join(sqlsd.load(tmp_path / "out.duckdb").notes).lower()
    assert [value for value in ("secret", "777", "unknown") if value in notes] == []


def test_evaluate_and_columns_quote_no_unused_column(private_path):
    evaluated = sqlsd.evaluate(private_path, "y", "salary > 9000")
    listed = sqlsd.columns(private_path, "y", exclude=["glucose", "distance"])
    for frame in (evaluated, listed):
        notes = " ".join(frame.attrs["notes"])
        assert '"$1,777"' in notes
        assert "secret" not in notes.lower()


def test_notes_quote_used_columns_only(private_path):
    notes = " ".join(sqlsd.discover(private_path, "salary", depth=1, exclude=["distance", "glucose"]).notes)
    assert 'without the "$" of "$1,777"' in notes
    assert 'Read as missing: "unknown" in "score"' in notes
    assert "secret" not in notes.lower()


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx", ".sqlite"])
def test_marked_text_stays_text_if_values_would_merge(tmp_path, suffix):
    columns = {"version": ["2.1", "2.10", "2.9"], "price": ["2.5", "2.75", "3"], "y": [1, 2, 3]}
    table = read_source(write_table(tmp_path / f"t{suffix}", columns, csv.QUOTE_NONNUMERIC))
    assert table == {**columns, "price": [2.5, 2.75, 3]}
    assert '"2.1" and "2.10" would become the same number' in table.notes


@pytest.mark.parametrize(
    ("values", "delimiter"),
    [
        (["1", "2", "1,3", "2,3", "1,2"], ","),
        (["1", "2", "1,3", "2,3", "1,2"], ";"),
        (["1", "2", "3", "3,1", "1,2"], ","),
        ([*(f"{a},{b}" for a in range(1, 6) for b in range(a + 1, 7)), "1,2,3"], ","),
    ],
)
def test_option_list_is_text(read_column, values, delimiter):
    assert read_column(values, delimiter=delimiter)["x"] == values


def test_option_list_is_not_evidence_of_decimal_separator(tmp_path):
    columns = {"channels": ["1", "2", "1,2"], "height": ["1.791", "1.630", "1.753"]}
    assert read_source(write_table(tmp_path / "t.csv", columns))["height"] == [1.791, 1.63, 1.753]


@pytest.mark.parametrize(
    "values", [["1", "1,5", "2", "2,5", "5"], ["1,3", "2,3", "3", "3,3"], ["1,2", "1,4", "1,9", "2"]]
)
def test_decimal_comma_is_not_option_list(read_column, values):
    assert read_column(values, delimiter=";")["x"] == [float(value.replace(",", ".")) for value in values]


@pytest.mark.parametrize(
    "values",
    [["AABB", "AaBb", "aabb", "other"], ["mPa", "MPa", "bar"], ["A/A", "A/a", "a/a", "B/B"], ["Yes", "YES"]],
)
def test_meaningful_case_is_kept(read_column, values):
    table = read_column(values)
    assert table["x"] == values
    assert "kept apart" in table.notes


def test_case_folding_keeps_column_nonconstant_despite_whitespace(read_column):
    assert read_column(["Yes", "Yes ", "YES", "NA"])["x"] == ["Yes", "Yes", "YES", None]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("x", ["Paris", "PARIS", "Rome"], None),
        ("x", [f"{n} km" for n in range(12)], None),
        ("x", ["$5", "$6", "€7"], None),
        ("order_date", ["45322", "45537"], [45322, 45537]),
        ("order_date", ["20240131", "20240902"], [20240131, 20240902]),
    ],
)
def test_normalize_text_false_keeps_values(read_column, name, values, expected):
    assert read_column(values, name, normalize_text=False)[name] == (expected or values)


def write_cities(path, variants):
    cities = [*variants, "Rome", "Oslo"] * 30
    return write_table(path, {"city": cities, "y": [int(city in variants) for city in cities]})


@pytest.mark.parametrize(
    ("january", "february"),
    [
        (["Paris", "Paris", "PARIS"], ["PARIS", "PARIS", "Paris"]),
        (["Paris"], ["PARIS", "PARIS", "Paris"]),
        (["Paris", "Paris", "PARIS"], ["paris"]),
        (["PARIS"], ["Paris"]),
    ],
)
def test_evaluate_matches_other_case_variants(tmp_path, january, february):
    result = sqlsd.discover(write_cities(tmp_path / "1.csv", january), "y", depth=1, direction="high")
    first = result.evaluate(write_cities(tmp_path / "2.csv", february)).iloc[0]
    assert (first["size"], first["holds"]) == (30 * len(february), True)


def test_predicate_covers_every_variant_in_the_file(tmp_path):
    path = write_cities(tmp_path / "t.csv", ["Paris", "Paris", "PARIS", "paris ", "Paris."])
    result = sqlsd.discover(path, "y", depth=1, direction="high")
    assert result[0].description == "city = 'Paris'"
    assert len(duckdb.connect().read_csv(path).filter(result[0].predicate)) == result[0].size == 150


@pytest.mark.parametrize("collation", ["NOCASE", "NOCASE.NOACCENT"])
def test_predicate_follows_collation(tmp_path, collation):
    path = tmp_path / "t.duckdb"
    with duckdb.connect(path) as connection:
        connection.execute(f"""
            CREATE TABLE t (city VARCHAR COLLATE {collation}, y BOOLEAN);
            INSERT INTO t SELECT ['Orléans', 'ORLÉANS', 'orleans', 'Rome', 'ROME', 'Oslo'][n % 6 + 1],
                n % 6 < 1
            FROM range(120) AS numbers(n)""").fetchall()
    results = [sqlsd.discover(path, "y", depth=1, prune=False)]
    with duckdb.connect(path) as connection:
        results.append(sqlsd.discover(connection, "y", depth=1, prune=False))
        for subgroups in (result.subgroups for result in results):
            sizes = [len(connection.table("t").filter(predicate)) for predicate in subgroups.predicate]
            assert sizes == subgroups["size"].tolist() != []


@pytest.mark.parametrize(("name", "values"), [("order_date", [19723, 19976]), ("valued_at", [35000, 52000])])
def test_serial_dates_need_name_and_range(read_column, name, values):
    assert read_column(values, name)[name] == values


def test_compact_dates_are_dates(read_column):
    days = [dt.date(2026, 1, day) for day in range(1, 8)]
    numbers = [int(f"{day:%Y%m%d}") for day in days]
    assert read_column([*numbers, "NA", ""])["x"] == [*days, None, None]
    assert read_column(numbers[:2], "Date")["Date"] == days[:2]
    assert read_column(numbers[:2])["x"] == numbers[:2]
    assert read_column([*numbers, 20260132])["x"] == [*numbers, 20260132]


def test_integer_category_is_labels():
    frame = pd.DataFrame({"store": pd.Categorical([10, 20, 30, 40] * 30), "region": list("abbb") * 30})
    frame["y"] = frame.store.isin([10, 20])
    result = sqlsd.discover(frame, "y", columns=["store"], depth=1, direction="high")
    assert result[0].description == "store IN (10, 20)"
    assert_predicates_match_sizes(result)
    assert sqlsd.columns(frame).kind[0] == "text"
    classes = sqlsd.discover(frame, "store", depth=1)
    assert classes.subgroups.equals(sqlsd.discover(frame, sqlsd.Categorical("store"), depth=1).subgroups)
    assert sqlsd.evaluate(frame, "store", classes[0].predicate).quality[0] == pytest.approx(classes[0].quality)


def make_level_frame(levels=LEVELS):
    """The target is true for the second to fourth level."""
    codes = np.tile([3, 0, 4, 1, -1, 2, 0, 4], 25)
    risk = pd.Categorical.from_codes(codes, levels, ordered=True)
    return pd.DataFrame({"risk": risk, "y": (codes >= 1) & (codes <= 3)})


LEVEL_SOURCES = {
    "pandas": (make_level_frame, "'low' <= risk <= 'high'"),
    "arrow": (lambda: pa.table(make_level_frame()), "'low' <= risk <= 'high'"),
    "polars": (
        lambda: pl.from_pandas(make_level_frame()).cast({"risk": pl.String}).cast({"risk": pl.Enum(LEVELS)}),
        "'low' <= risk <= 'high'",
    ),
    "cut": (lambda: make_level_frame(pd.interval_range(0, 25, 5)), "'(5, 10]' <= risk <= '(15, 20]'"),
    "descending": (lambda: make_level_frame([5, 4, 3, 2, 1]), "4 <= risk <= 2"),
}


@pytest.mark.parametrize("kind", LEVEL_SOURCES)
def test_ordered_category_gives_a_range(tmp_path, kind):
    make_source, expected = LEVEL_SOURCES[kind]
    result = sqlsd.discover(make_source(), "y", direction="high", out=tmp_path / "out.duckdb")
    assert (result[0].description, result[0].size) == (expected, 75)
    assert_predicates_match_sizes(result)
    evaluated = sqlsd.load(tmp_path / "out.duckdb").evaluate(make_source())
    assert evaluated["size"].tolist() == result.subgroups["size"].tolist()


@pytest.mark.parametrize("options", [{"strategy": "gnca"}, {"strategy": "lbca", "binning": "width"}])
def test_level_predicates_select_their_size_with_bins(options):
    result = sqlsd.discover(make_level_frame(), "y", depth=2, prune=False, bins=3, **options)
    assert "<=" in " ".join(result.subgroups.description)
    assert_predicates_match_sizes(result)


def test_evaluate_compares_levels_in_declared_order():
    predicates = ["risk >= 'high'", "risk BETWEEN 'none' AND 'low'", "'mid' > risk"]
    assert sqlsd.evaluate(make_level_frame(), "y", predicates)["size"].tolist() == [75, 75, 75]


def test_unordered_category_stays_labels():
    frame = make_level_frame()
    result = sqlsd.discover(frame.assign(risk=frame.risk.cat.as_unordered()), "y", direction="high")
    assert result[0].description.startswith("risk IN (")


@pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frame_numbers_as_text_are_converted(make_frame):
    unchanged = {"code": ["1", "2", None], "version": ["2.1", "2.10", " "], "zip": ["01234", "12345", ""]}
    table = read_source(make_frame({"charges": ["29.85", " ", "1889.5"], "count": ["1", "", "NA"], **unchanged}))
    assert table == {"charges": [29.85, None, 1889.5], "count": [1, None, None], **unchanged}


def test_frame_with_arrow_stream_is_accepted():
    class Frame:
        def __arrow_c_stream__(self, requested_schema=None):
            return pa.table({"x": [1, 2]}).__arrow_c_stream__(requested_schema)

    assert read_source(Frame()) == {"x": [1, 2]}
    with pytest.raises(SourceError, match="Cannot mine a Series"):
        read_source(pd.Series([1]))


@pytest.mark.parametrize(
    "query",
    ["SELECT y, count(*) AS n FROM source GROUP BY y", "SELECT * EXCLUDE (x) FROM source"],
)
def test_query_ignores_unread_ambiguous_column(read_column, query):
    assert read_column(["01/02/2020"], query=query)["y"] == [0]


def test_bins_without_effect_add_note():
    def has_note(**options):
        return "uses no bins" in " ".join(sqlsd.discover(make_level_frame(), "y", depth=1, **options).notes)

    assert has_note(strategy="lbfb", bins=4)
    assert not has_note(strategy="lbfb")
    assert not has_note(strategy="lbca", bins=4)


@pytest.mark.parametrize("convert", [pa.table, lambda columns: pa.table(columns).to_pandas()])
def test_zoned_nanoseconds_are_a_timestamp(convert):
    nanoseconds = [1_700_000_000 * 10**9 + n * 60 * 10**9 + 999 for n in range(100)]
    times = pa.array(nanoseconds, pa.timestamp("ns", "UTC"))
    result = sqlsd.discover(convert({"t": times, "y": [25 <= n < 35 for n in range(100)]}), "y", depth=2)
    assert (" <= t <= " in result[0].description, result[0].size, result[0].significant) == (True, 10, True)
    assert_predicates_match_sizes(result)
