"""ARFF declarations, Parquet directories, table formats and URIs."""

import datetime as dt
import json
import struct
import sys
import traceback
import zlib
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

import sqlsd
from sqlsd.errors import Error, SourceError
from tests.support.files import read_source, write_file


def write_arff(directory, declaration, row):
    return write_file(directory, f"@relation r\n@attribute a {declaration}\n@data\n{row}\n", "data.arff")


LEVELS = ",".join(f"v{index}" for index in range(40))


@pytest.mark.parametrize(
    ("declaration", "row", "expected"),
    [
        (f"{{{LEVELS}}} % the class", "v1 % first", "v1"),
        (f"{{{LEVELS}}}% it's {{a}}", "v1", "v1"),
        (f"{{{LEVELS}, New York}}", "'New York'", "New York"),
        ("{'5 %', \"it's\", 'a, b'} % rate", "'5 %'", "5 %"),
        ("{'5 %', \"it's\", 'a, b'}", '"it\'s"', "it's"),
        ("string % name", "x", "x"),
    ],
)
def test_arff_trailing_comment_is_skipped(tmp_path, declaration, row, expected):
    assert read_source(write_arff(tmp_path, declaration, row)) == {"a": [expected]}


def test_arff_trailing_text_after_nominal_list_is_rejected(tmp_path):
    with pytest.raises(SourceError, match="line 2 declares a type"):
        read_source(write_arff(tmp_path, f"{{{LEVELS}", "v1"))


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("M.d.yyyy", "1.2.2024", dt.date(2024, 1, 2)),
        ('"d/M/yy" % day', "1/2/24", dt.date(2024, 2, 1)),
        ("'EEE, d MMM yyyy h:mm a'", "'Thu, 1 Feb 2024 3:04 PM'", dt.datetime(2024, 2, 1, 15, 4)),
        ("\"yyyyMMdd'T'HHmmss.SSS\"", "20240201T030405.250", dt.datetime(2024, 2, 1, 3, 4, 5, 250_000)),
        ("'d.M.yyyy H:mmZ'", "'1.2.2024 3:04+0100'", dt.datetime(2024, 2, 1, 2, 4, tzinfo=dt.UTC)),
        ("HH:mm", "09:30", dt.time(9, 30)),
    ],
)
def test_arff_date_follows_java_pattern(tmp_path, pattern, text, expected):
    assert read_source(write_arff(tmp_path, f"date {pattern}", text)) == {"a": [expected]}


def test_arff_date_outside_its_pattern_is_rejected(tmp_path):
    path = write_arff(tmp_path, "date M/d/yyyy", "1.2.2024")
    with pytest.raises(SourceError, match="line 4 .*`date_format`"):
        read_source(path)
    assert read_source(path, date_format="%m.%d.%Y") == {"a": [dt.date(2024, 1, 2)]}


def write_parquet(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"x": [value]}), path)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("", [1, 2, 3]),
        ("**", [1, 2, 3]),
        ("**/*.parquet", [1, 3]),
        ("*", [1, 2]),
        ("_temporary/**/*.parquet", [9]),
    ],
)
def test_parquet_directory_gives_only_data_files(tmp_path, pattern, expected):
    root = tmp_path / "_exports"
    files = {"a.parquet": 1, "000000_0": 2, "more/b.parquet": 3, "_temporary/0/c.parquet": 9, "_metadata": 9}
    for name, value in files.items():
        write_parquet(root / name, value)
    write_file(root, "", "_SUCCESS")
    assert sorted(read_source(root / pattern)["x"]) == expected


def test_csv_pattern_skips_temporary_directory(tmp_path):
    write_file(tmp_path, "a,b\n1,2\n", "_first.csv")
    write_file(tmp_path, "a,b\n3,4\n", "_temporary/part.csv")
    assert read_source(tmp_path / "**/*.csv") == {"a": [1], "b": [2]}


@pytest.mark.parametrize("step", ["7h", "1ns"])
def test_parquet_utc_nanoseconds_are_mined(tmp_path, step):
    times = pd.date_range("2024-01-01", periods=200, freq=step, tz="UTC", unit="ns")
    path = tmp_path / "data.parquet"
    pd.DataFrame({"ts": times, "y": [0] * 133 + [1] * 67}).to_parquet(path)
    result = sqlsd.discover(path, "y", depth=1)
    assert result.subgroups["size"][0] == 67
    assert result.data.filter(result[0].predicate).count("*").fetchall() == [(67,)]


def test_parquet_utc_predicate_runs_on_the_file(tmp_path):
    times = pd.date_range("2024-01-01", periods=200, freq="7h", tz="UTC", unit="ns")
    path = tmp_path / "data.parquet"
    pd.DataFrame({"ts": times, "y": [0] * 133 + [1] * 67}).to_parquet(path)
    result = sqlsd.discover(path, "y", depth=1)
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'Asia/Tokyo'")
        assert connection.read_parquet(str(path)).filter(result[0].predicate).count("*").fetchall() == [(67,)]


def test_parquet_pandas_index_is_not_mined(tmp_path):
    path = tmp_path / "data.parquet"
    pd.DataFrame({"x": [1, 2, 3]}, index=[7, 3, 3]).to_parquet(path)
    assert read_source(path) == {"x": [1, 2, 3]}
    assert "__index_level_0__" in read_source(path, exclude=["__index_level_0__"])


@pytest.fixture
def delta_directory(tmp_path):
    directory = tmp_path / "orders"
    write_deltalake(directory, pa.table({"x": range(6), "year": [2023, 2024] * 3}), partition_by=["year"])
    DeltaTable(directory).delete("x < 3")
    return directory


def test_delta_table_gives_current_version(delta_directory):
    table = read_source(delta_directory)
    assert sorted(zip(table["x"], table["year"], strict=True)) == [(3, 2024), (4, 2023), (5, 2024)]
    assert read_source(delta_directory, query="SELECT count(*) AS n FROM source") == {"n": [3]}


def write_delta_log(directory, features, configuration, field_metadata, **add_fields):
    field = {"name": "x", "type": "long", "nullable": True, "metadata": field_metadata}
    size = (directory / "a.parquet").stat().st_size
    actions = [
        {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features,
                      "writerFeatures": features}},
        {"metaData": {"id": "1", "format": {"provider": "parquet", "options": {}}, "partitionColumns": [],
                      "schemaString": json.dumps({"type": "struct", "fields": [field]}),
                      "configuration": configuration}},
        {"add": {"path": "a.parquet", "partitionValues": {}, "size": size, "modificationTime": 0,
                 "dataChange": True, "stats": '{"numRecords": 3}', **add_fields}},
    ]  # fmt: skip
    write_file(directory, "\n".join(map(json.dumps, actions)), f"_delta_log/{0:020}.json")


def test_delta_deletion_vector_is_applied(tmp_path):
    pq.write_table(pa.table({"x": [10, 11, 12]}), tmp_path / "a.parquet")
    # A portable 64-bit Roaring bitmap, after Delta's magic number, that holds the row index 1.
    bitmap = struct.pack("<IQIIIHHIH", 1681511377, 1, 0, 12346, 1, 0, 0, 16, 1)
    content = struct.pack(">BI", 1, len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    uri = write_file(tmp_path, content, "deleted.bin").as_uri()
    vector = {
        "storageType": "p",
        "pathOrInlineDv": uri,
        "offset": 1,
        "sizeInBytes": len(bitmap),
        "cardinality": 1,
    }
    write_delta_log(tmp_path, ["deletionVectors"], {}, {}, deletionVector=vector)
    assert read_source(tmp_path) == {"x": [10, 12]}


def test_delta_column_mapping_is_applied(tmp_path):
    pq.write_table(pa.table({"col-1": [10, 11, 12]}), tmp_path / "a.parquet")
    metadata = {"delta.columnMapping.id": 1, "delta.columnMapping.physicalName": "col-1"}
    write_delta_log(tmp_path, ["columnMapping"], {"delta.columnMapping.mode": "name"}, metadata)
    assert read_source(tmp_path) == {"x": [10, 11, 12]}


def test_delta_unknown_reader_feature_is_rejected(tmp_path):
    write_parquet(tmp_path / "a.parquet", 1)
    write_delta_log(tmp_path, ["futureFeature"], {}, {})
    with pytest.raises(SourceError, match="Delta Lake"):
        read_source(tmp_path)


@pytest.mark.parametrize("pattern", ["**/*.parquet", "year=2024", "*/*", ".."])
def test_delta_files_are_not_read_as_parquet(delta_directory, pattern):
    with pytest.raises(SourceError, match='Delta Lake table ".*orders"'):
        read_source(delta_directory / pattern)


def test_delta_missing_extra_gives_install_command(delta_directory, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(Error, match=r"pip install .*\[delta\]"):
        read_source(delta_directory)


@pytest.mark.parametrize("pattern", ["", "data/*.parquet"])
@pytest.mark.parametrize(
    ("table_format", "metadata"),
    [("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/hoodie.properties")],
)
def test_other_table_format_is_rejected_by_name(tmp_path, table_format, metadata, pattern):
    write_parquet(tmp_path / "data/a.parquet", 1)
    write_file(tmp_path, "{}", metadata)
    with pytest.raises(SourceError, match=f"{table_format} is not supported"):
        read_source(tmp_path / pattern)


@pytest.mark.parametrize("engine", ["duckdb", "spark"])
@pytest.mark.parametrize(
    "source",
    [
        "postgresql://ann:hunter2@db.invalid/shop",
        Path("postgresql://ann:hunter2@db.invalid/shop"),
        "postgres://db.invalid/shop?password=hunter2",
        "jdbc:postgresql://db.invalid/shop?user=ann&password=hunter2",
        "host=db.invalid user=ann password = 'hunter2'",
        "Server=db.invalid;Uid=ann;Pwd=hunter2",
        "ann:hunter2@db.invalid/shop",
        "s3a://ann:a/hunter2@bucket.invalid/data.parquet",
        "https://files.invalid/data.csv?sig=hunter2",
    ],
)
def test_uri_is_rejected_without_its_credentials(source, engine):
    with pytest.raises(SourceError, match="not supported as a source") as error:
        sqlsd.discover(source, "y", engine=engine)
    assert "hunter2" not in "".join(traceback.format_exception(error.value))
