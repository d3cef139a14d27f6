"""The columns in which a file marks values as text."""

import pytest

from sqlsd.backends.duckdb.backend import DuckDBBackend
from sqlsd.settings import Settings
from sqlsd.sources.readers import csv, excel, json, sqlite
from tests.support.files import write_file, write_sqlite, write_workbook

CSV = '"a","b","c"\n1,"2.10",""\n2,"x ""y"",\nz",5" nail\n'
SQL = "CREATE TABLE t (a, b, c); INSERT INTO t VALUES (1, '2.10', NULL)"
SHEET = [[], [None, "a", "b", "c"], [None, 1, "2.10", None], [None, 2, "2.1", 1.5]]


@pytest.mark.parametrize(
    ("reader", "write_source"),
    [
        (csv, lambda directory: write_file(directory, CSV)),
        (json, lambda directory: write_file(directory, '{"a": 1, "b": "2.10", "c": null}', "t.jsonl")),
        (sqlite, lambda directory: write_sqlite(directory / "t.sqlite", SQL)),
        (excel, lambda directory: write_workbook(directory, data=SHEET)),
    ],
)
def test_reader_reports_marked_text_columns(tmp_path, reader, write_source):
    with DuckDBBackend(None, None) as backend:
        assert reader.read_file(backend, write_source(tmp_path), Settings()).marked_text_indexes == {1}
