"""Workbooks, JSON Lines, ARFF and SQLite."""

import datetime as dt
import gzip
import json
import sys

import duckdb
import pytest

from sqlsd.errors import Error, OptionError, SourceError
from sqlsd.sources.readers import staging
from tests.support.files import CLEAN_COLUMNS, CLEAN_CSV, read_source, write_file, write_sqlite, write_workbook

ROWS = [list(CLEAN_COLUMNS), *map(list, zip(*CLEAN_COLUMNS.values(), strict=True))]


def test_workbook_skips_title_offset_and_totals(tmp_path):
    rows = [[], ["Sales"], [], *ROWS[:2], [], *ROWS[2:], ["Total", None, 34.5]]
    table = read_source(write_workbook(tmp_path, sales=[[None, *row] for row in rows]))
    assert table == CLEAN_COLUMNS
    assert table.types["age"] == "BIGINT"
    assert "row 4 is taken as the header" in table.notes


def test_workbook_cell_types_are_converted(tmp_path):
    columns = {
        "stored": [1.234, 2.345],
        "mixed": [1.234, "1.234,5"],
        "day": [dt.date(2024, 1, 31), "13.02.2024"],
        "timestamp": [dt.datetime(2024, 1, 31), dt.datetime(2024, 1, 31, 9, 30)],
        "clock": [dt.time(9, 30), "#N/A"],
        "flag": [True, "FALSE"],
        "code": ["007", 1.5],
    }
    table = read_source(write_workbook(tmp_path, data=[list(columns), *zip(*columns.values(), strict=True)]))
    assert table == columns | {
        "mixed": [1.234, 1234.5],
        "day": [dt.date(2024, 1, 31), dt.date(2024, 2, 13)],
        "clock": [dt.time(9, 30), None],
        "flag": [True, False],
        "code": ["007", "1.5"],
    }


def test_workbook_merged_cell_fills_its_rows(tmp_path):
    rows = [[], [None, "a", "b"], [None, "x", 1], [None, None, 2], [None, None, 3]]
    assert read_source(write_workbook(tmp_path, merged_ranges=["B3:B4"], data=rows))["a"] == ["x", "x", None]


def test_table_option_selects_sheet(tmp_path):
    assert read_source(write_workbook(tmp_path, notes=[["Exported"], ["today"]], empty=[], sales=ROWS)) == CLEAN_COLUMNS
    path = write_workbook(tmp_path, sales=ROWS, costs=[["a", "b"], [1, 2]], empty=[])
    assert read_source(path, table="Costs") == {"a": [1], "b": [2]}
    assert read_source(path, table="sales", query="SELECT max(age) AS age FROM source") == {"age": [52]}
    with pytest.raises(SourceError, match='several sheets. Pick one with `table`: "sales", "costs"'):
        read_source(path)
    with pytest.raises(SourceError, match='Did you mean "sales"'):
        read_source(path, table="sale")
    with pytest.raises(SourceError, match="is empty"):
        read_source(path, table="empty")


def test_workbook_invalid_content_raises_source_error(tmp_path):
    with pytest.raises(SourceError, match='row 4, column "b": "1.234" .*`decimal`'):
        read_source(write_workbook(tmp_path, data=[[], ["a", "b"], ["x", 5], ["y", "1.234"]]))
    with pytest.raises(SourceError, match="as a workbook"):
        read_source(write_file(tmp_path, CLEAN_CSV, "data.xlsx"))


def test_json_reads_lines_and_arrays(tmp_path):
    items = [dict(zip(CLEAN_COLUMNS, row, strict=True)) for row in ROWS[1:]]
    lines = "\r\n\r\n".join(json.dumps(item, ensure_ascii=False) for item in items)
    assert read_source(write_file(tmp_path, "\ufeff" + lines, "data.jsonl")) == CLEAN_COLUMNS
    assert read_source(write_file(tmp_path, gzip.compress(lines.encode("utf-16")), "data.ndjson.gz")) == CLEAN_COLUMNS
    assert read_source(write_file(tmp_path, json.dumps(items, indent=2), "data.json")) == CLEAN_COLUMNS


def test_json_late_keys_add_columns(tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "_FIELDS_PER_BATCH", 1)
    lines = [
        "{}",
        '{"x": 1.234, "who": {"age": "30"}, "order": ["b", "a"], "big": 9007199254740993}',
        '{"order": null, "x": "2,5", "day": "31/01/2024"}',
    ]
    assert read_source(write_file(tmp_path, "\n".join(lines), "data.jsonl")) == {
        "x": [None, 1.234, 2.5],
        "who.age": [None, 30, None],
        "order": [None, ["b", "a"], None],
        "big": [None, 9007199254740993, None],
        "day": [None, None, dt.date(2024, 1, 31)],
    }


def test_json_keys_in_another_case_are_one_column(tmp_path):
    assert read_source(write_file(tmp_path, '{"Age": 1}\n{"age": 2}', "data.jsonl")) == {"Age": [1, 2]}
    assert read_source(write_file(tmp_path, '{"a": 1, "A": 2}', "data.jsonl")) == {"a": [1], "A_2": [2]}


def test_json_accepts_trailing_commas(tmp_path):
    lines = ['{"a": "x,}", "b": ["y\\",]",],},', '{"a": "z" , }']
    expected = {"a": ["x,}", "z"], "b": [['y",]'], None]}
    assert read_source(write_file(tmp_path, "\n".join(lines), "data.jsonl")) == expected
    assert read_source(write_file(tmp_path, "[" + "\n".join(lines) + ",\n]", "data.json")) == expected


def test_json_skips_code_fence_and_comment(tmp_path):
    assert read_source(write_file(tmp_path, '```json\n// export\n[{"a": 1}]\n```', "data.json")) == {"a": [1]}


def test_json_replaces_unpaired_surrogate(tmp_path):
    assert read_source(write_file(tmp_path, '{"a": "cut \\ud83d"}', "data.jsonl")) == {"a": ["cut ?"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n\n{"a": }', "line 3 is not valid JSON"),
        ('{"a": 1}\n5', "line 2 is not an object"),
        ("", "empty"),
    ],
)
def test_json_invalid_content_raises_source_error(tmp_path, content, message):
    with pytest.raises(SourceError, match=message):
        read_source(write_file(tmp_path, content, "data.jsonl"))


ARFF = """% A comment
@RELATION my sales
@ATTRIBUTE\t'home town'\t{Zürich, 'New York', NA}
@attribute size{1,2}
@attribute age integer [0, 99]
@attribute day date "dd/MM/yyyy"
@data
'New York',1,1.234,01/02/2024
% Another
NA, 2, ?, ?
{0 Zürich, 2 7, 3 ?}
"""


def test_arff_keeps_its_declared_types(tmp_path):
    assert read_source(write_file(tmp_path, ARFF.encode("cp1252"), "data.arff")) == {
        "home town": ["New York", "NA", "Zürich"],
        "size": ["1", "2", "1"],
        "age": [1.234, None, 7],
        "day": [dt.date(2024, 2, 1), None, None],
    }


@pytest.mark.parametrize(
    ("row", "message"),
    [("NA,1", "one value for each"), ("5%,1,1,?", "does not declare"), ("NA,1,old,?", "numeric attribute")],
)
def test_arff_error_names_line(tmp_path, row, message):
    with pytest.raises(SourceError, match=f"line 12 .*{message}"):
        read_source(write_file(tmp_path, ARFF + row, "data.arff"))


@pytest.mark.parametrize(("module", "name"), [("arff", "data.arff"), ("python_calamine", "data.xlsx")])
def test_missing_extra_gives_the_install_command(tmp_path, monkeypatch, module, name):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(Error, match=r"pip install .*\[formats\]"):
        read_source(write_file(tmp_path, ARFF, name))


SHOP_SQL = """
    CREATE TABLE "my ""orders" (
        id INTEGER PRIMARY KEY AUTOINCREMENT, price REAL, day TEXT, n INT, photo BLOB);
    INSERT INTO "my ""orders" VALUES (1, 1.234, '2024-01-31', 5, x'00ff'), (2, 2, NULL, 'n/a', NULL);"""


@pytest.mark.parametrize("name", ["shop.sqlite", "shop #1?.db"])
def test_sqlite_is_read_without_modification(tmp_path, name):
    path = write_sqlite(tmp_path / name, SHOP_SQL)
    before, table = path.read_bytes(), read_source(path)
    assert table == {
        "id": [1, 2],
        "price": [1.234, 2],
        "day": [dt.date(2024, 1, 31), None],
        "n": [5, None],
        "photo": [b"\x00\xff", None],
    }
    assert table.label.endswith(': my "orders')
    assert path.read_bytes() == before


def test_sqlite_supports_table_and_query(tmp_path):
    path = write_sqlite(
        tmp_path / "shop.db", "CREATE TABLE t (x); INSERT INTO t VALUES (1); CREATE VIEW v AS SELECT 2 AS y"
    )
    assert read_source(path, table="V") == {"y": [2]}
    assert read_source(path, query="SELECT x + y AS z FROM t, v;") == {"z": [3]}
    assert read_source(path, query="SELECT x FROM t WHERE x > 5 -- none") == {"x": []}
    with pytest.raises(SourceError, match='`table`: "t", "v"'):
        read_source(path)
    with pytest.raises(SourceError, match="no such column: w"):
        read_source(path, query="SELECT w FROM t")
    with pytest.raises(SourceError, match="SQLite"):
        read_source(path, query="DELETE FROM t")
    assert read_source(path, table="t") == {"x": [1]}


def test_db_suffix_detects_duckdb(tmp_path):
    with duckdb.connect(tmp_path / "shop.db") as connection:
        connection.execute("CREATE TABLE t AS SELECT '1' AS x")
    assert read_source(tmp_path / "shop.db") == {"x": ["1"]}


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("data.csv", "table"),
        ("data.xlsx", "encoding"),
        ("data.jsonl", "delimiter"),
        ("data.arff", "decimal"),
        ("data.sqlite", "delimiter"),
        ("data.parquet", "date_format"),
        ("data.duckdb", "decimal"),
    ],
)
def test_option_of_another_format_is_rejected(tmp_path, name, option):
    with pytest.raises(OptionError, match=f"{option} applies only to .*{name}"):
        read_source(write_file(tmp_path, "", name), **{option: ","})
