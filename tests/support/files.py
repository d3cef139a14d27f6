"""Writes source files, and reads a source into lists."""

import csv
import json
import sqlite3
from contextlib import closing

import openpyxl

from sqlsd.settings import Settings
from sqlsd.sources.dispatch import open_source, resolve_source

CLEAN_CSV = "city,age,spend\nZürich,30,1.5\nCrème,41,2.25\nMálaga,52,30.75\n"
CLEAN_COLUMNS = {"city": ["Zürich", "Crème", "Málaga"], "age": [30, 41, 52], "spend": [1.5, 2.25, 30.75]}


class SourceTable(dict):
    """A source's columns as lists, with the attributes `types`, `notes` and `label`."""


def read_source(source, **options):
    settings = Settings.from_options(options)
    with open_source(resolve_source(source, settings), settings) as session:
        relation = session.backend.build_native_relation(f"SELECT * FROM {session.relation}")
        table = SourceTable(relation.to_arrow_table().to_pydict())
        table.types = dict(zip(relation.columns, map(str, relation.types), strict=True))
    table.notes, table.label = "\n".join(session.notes), session.label
    return table


def write_file(directory, content, name="data.csv"):
    path = directory / name
    path.parent.mkdir(exist_ok=True, parents=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def write_workbook(directory, merged_ranges=(), name="data.xlsx", **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for sheet_name, rows in sheets.items():
        sheet = workbook.create_sheet(sheet_name)
        for row in rows:
            sheet.append(row)
        for merged_range in merged_ranges:
            sheet.merge_cells(merged_range)
    workbook.save(directory / name)
    return directory / name


def write_sqlite(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


def write_table(path, columns, quoting=csv.QUOTE_MINIMAL, delimiter=","):
    """Write `columns` in the format that the suffix of `path` names."""
    names, rows = list(columns), list(zip(*columns.values(), strict=True))
    path.unlink(missing_ok=True)
    if path.suffix == ".jsonl":
        path.write_text("\n".join(json.dumps(dict(zip(names, row, strict=True))) for row in rows))
    elif path.suffix == ".xlsx":
        write_workbook(path.parent, name=path.name, data=[names, *rows])
    elif path.suffix == ".sqlite":
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute(f"CREATE TABLE t ({', '.join(names)})")
            connection.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(names))})", rows)
    else:
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, quoting=quoting, delimiter=delimiter).writerows([names, *rows])
    return path
