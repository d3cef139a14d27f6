"""Headers of several rows, totals, quotes, delimiters and encodings."""

import csv
import io
import subprocess
import sys

import numpy as np
import pytest

from sqlsd.errors import OptionError, SourceError
from tests.support.files import read_source, write_file, write_workbook

SURVEY_ROWS = [[20 + index, index % 3 + 1, 3 - index % 3, ["City", "Village"][index % 2]] for index in range(30)]
QUESTIONS = ["How old\nare you?", "Rank - Price", "Rank - Speed", "Where do you live?"]
NAMES = ["age", "Price", "Speed", "home"]
HEADERS = {
    "qualtrics": [NAMES, QUESTIONS, [f'{{"ImportId": "Q{number}"}}' for number in range(4)]],
    "questions": [NAMES, QUESTIONS],
    "title and questions": [["Survey"], [], NAMES, QUESTIONS],
    "placeholders": [["age", "Rank", "", "home"], ["Open-Ended Response", "Price", "Speed", "Response"]],
    "gaps": [["age", "Rank", "", "home"], ["", "Price", "Speed", ""]],
    "repeated span": [["age", "Rank", "Rank", "home"], ["", "Price", "Speed", ""]],
    "types and roles": [NAMES, ["c", "d", "d", "City Village"], ["", "meta", "", "class"]],
    "types without roles": [NAMES, ["continuous", "continuous", "continuous", "discrete"], [""] * 4],
}


def format_csv(rows, delimiter=","):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows(rows)
    return buffer.getvalue()


def build_columns(names, rows):
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def write_rows(directory, rows, suffix="csv"):
    if suffix == "xlsx":
        return write_workbook(directory, data=rows)
    return write_file(directory, format_csv(rows, "\t" if suffix == "tab" else ","), f"data.{suffix}")


@pytest.mark.parametrize("suffix", ["csv", "tab", "xlsx"])
@pytest.mark.parametrize("header", HEADERS)
def test_header_of_several_rows_is_detected(tmp_path, header, suffix):
    assert read_source(write_rows(tmp_path, HEADERS[header] + SURVEY_ROWS, suffix)) == build_columns(NAMES, SURVEY_ROWS)


@pytest.mark.parametrize(
    ("header", "row_count"),
    [("qualtrics", 3), ("placeholders", 2), ("types without roles", 3), ("title and questions", 2),
     ("title and questions", 4)],
)  # fmt: skip
def test_header_rows_option_loses_no_data_row(tmp_path, header, row_count):
    path = write_rows(tmp_path, HEADERS[header] + SURVEY_ROWS)
    assert read_source(path, header_rows=row_count) == build_columns(NAMES, SURVEY_ROWS)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_header_rows_option_resolves_text_rows(tmp_path, suffix):
    path = write_rows(tmp_path, [["a", "b"], ["first", "second"], ["x", "y"], ["x", "z"]], suffix)
    assert read_source(path)["a"] == ["first", "x", "x"]
    assert read_source(path, header_rows=2) == {"a": ["x", "x"], "b": ["y", "z"]}


def test_header_rows_option_keeps_a_row_that_looks_like_units(tmp_path):
    assert read_source(write_file(tmp_path, "a,b\nlow,few\n1,2\n1,2\n"), header_rows=1)["a"] == ["low", "1", "1"]


def test_header_repeated_subordinate_names_get_their_span(tmp_path):
    table = read_source(write_file(tmp_path, "shop,Sales,,Cost,\n,2023,2024,2023,2024\nx,1,2,3,4\ny,5,6,7,8\n"))
    assert list(table) == ["shop", "Sales 2023", "Sales 2024", "Cost 2023", "Cost 2024"]
    assert table["shop"] == ["x", "y"]


def test_header_ambiguous_second_row_error_names_option(tmp_path):
    rows = [["name", "age"], ["Name", "Age"], *([f"n{index}", index] for index in range(30))]
    with pytest.raises(SourceError, match="`header_rows`"):
        read_source(write_rows(tmp_path, rows))


GROUPS = [
    [[region, f"Line {index}", 100 * number + 7 * index] for index in range(4)]
    for number, region in enumerate(["North", "South", "East"], start=1)
]
SALES = [row for group in GROUPS for row in group]


def build_total_row(rows, label, *extra_fields):
    return [label, "", *extra_fields, sum(row[2] for row in rows)]


def build_subtotal_rows(make_group):
    return [row for group in GROUPS for row in make_group(group)]


TOTALS = {
    "subtotals": build_subtotal_rows(lambda rows: [*rows, build_total_row(rows, f"{rows[0][0]} Total")])
    + [build_total_row(SALES, "Grand Total")],
    "leading subtotals": [build_total_row(SALES, "Total")]
    + build_subtotal_rows(lambda rows: [build_total_row(rows, "Subtotal"), *rows]),
    "label in second column": build_subtotal_rows(
        lambda rows: [*rows, [rows[0][0], "Total", build_total_row(rows, "")[2]]]
    ),
    "unlabeled subtotals": build_subtotal_rows(lambda rows: [*rows, build_total_row(rows, "")])
    + [build_total_row(SALES, "Total")],
    "first": [build_total_row(SALES, "Total"), *SALES],
    "unlabeled": [*SALES, build_total_row(SALES, "")],
    "unlabeled first": [build_total_row(SALES, ""), *SALES],
    "margins": [*SALES, build_total_row(SALES, "All")],
    "extra field": [*SALES, build_total_row(SALES, "Total", "")],
    "extra last field": [*SALES, [*build_total_row(SALES, "Total"), "EUR"]],
    "missing field": [*SALES, ["Total", build_total_row(SALES, "")[2]]],
}


@pytest.mark.parametrize(
    ("layout", "suffix"),
    [*((layout, "csv") for layout in TOTALS), ("subtotals", "xlsx"), ("extra field", "xlsx")],
)
def test_totals_are_dropped(tmp_path, layout, suffix):
    names = ["region", "product", "sales"]
    table = read_source(write_rows(tmp_path, [names, *TOTALS[layout]], suffix))
    assert table == build_columns(names, SALES)
    assert "taken as totals" in table.notes
    assert "North" not in table.notes


@pytest.mark.parametrize("last_row", [["Total", "", 5], ["", "", 5], ["Total War", "Line 1", 120]])
def test_totals_require_matching_sum(tmp_path, last_row):
    assert read_source(write_rows(tmp_path, [["a", "b", "c"], *SALES, last_row]))["c"][-1] == last_row[2]


def test_totals_keep_a_data_row_with_a_total_label(tmp_path):
    product = ["North", "Total Care", 55]
    groups = [[*GROUPS[0][:2], product, *GROUPS[0][2:]], *GROUPS[1:]]
    rows = [row for group in groups for row in [*group, build_total_row(group, "Total")]]
    table = read_source(write_rows(tmp_path, [["a", "b", "c"], *rows]))
    assert table["c"] == [row[2] for group in groups for row in group]


@pytest.mark.parametrize("row_count", [30, 600])
def test_totals_ignore_coincidences_among_small_integers(tmp_path, row_count):
    rng = np.random.default_rng(row_count)
    rows = [[rng.choice(["Total", "Shell", "BP", ""]), *rng.integers(0, 4, 6)] for _ in range(row_count)]
    assert len(read_source(write_rows(tmp_path, [list("abcdefg"), *rows]))["a"]) == row_count


def test_totals_ragged_row_that_is_no_sum_is_rejected(tmp_path):
    with pytest.raises(SourceError, match="line 14 has 4 fields") as error:
        read_source(write_rows(tmp_path, [["a", "b", "c"], *SALES, ["Total", "private", 1, 2]]))
    assert "private" not in str(error.value)


@pytest.mark.parametrize(
    "titles", [['"Weird Al" Live', "b", "c"], ['"Open', "b", 'Close"'], ["a", '"Never closed', "c"]]
)
def test_tsv_literal_quotes_keep_every_line(tmp_path, titles):
    content = "title\tyear\n" + "".join(f"{title}\t1990\n" for title in titles)
    assert read_source(write_file(tmp_path, content, "data.tsv")) == {"title": titles, "year": [1990] * 3}


def test_tsv_quoted_fields_stay_quoted(tmp_path):
    rows = [["two\nlines", 1], ['say "hi"', 2], ["a\tb", 3]]
    assert read_source(write_rows(tmp_path, [["a", "b"], *rows], "tab")) == build_columns("ab", rows)


def test_quote_option_overrides_detection(tmp_path):
    path = write_file(tmp_path, 'a,b\n"x" y,1\n"z",2\n')
    assert read_source(path, quote="none")["a"] == ['"x" y', '"z"']
    with pytest.raises(SourceError, match="`quote`"):
        read_source(path)
    assert read_source(write_file(tmp_path, 'a;b\n~x;y,z~;1\n"q;2\n'), quote="~") == {"a": ["x;y,z", '"q'], "b": [1, 2]}
    for invalid in ("ab", " "):
        with pytest.raises(OptionError, match="quote must be"):
            read_source(path, quote=invalid)


@pytest.mark.parametrize(("delimiter", "separator", "title"), [(",", ";", ""), (";", ",", ""), (",", "|", "Poll\n")])
def test_delimiter_is_not_the_list_separator(tmp_path, delimiter, separator, title):
    choice = separator.join(["Price", "Speed", "Design", "Support", ""])
    content = f"{title}age{delimiter}choice\n" + "".join(f"{age}{delimiter}{choice}\n" for age in range(20, 50))
    table = read_source(write_file(tmp_path, content))
    assert list(table) == ["age", "choice"]
    assert table["age"] == list(range(20, 50))


def test_csv_field_size_limit_of_process_is_unchanged(tmp_path):
    path = write_file(tmp_path, "a,b\n" + "x,1\n" * 200 + "y" * 200_000 + ',  "2"\n')
    script = "import csv, sys, sqlsd; sqlsd.columns(sys.argv[1]); print(csv.field_size_limit())"
    assert subprocess.check_output([sys.executable, "-c", script, path]).strip() == b"131072"


@pytest.mark.parametrize(
    ("encoding", "cities"),
    [
        ("cp1250", ["Łódź", "Kraków", "Gdańsk"]),
        ("cp1250", ["Plzeň", "Třebíč"]),
        ("cp1251", ["Москва", "Казань"]),
    ],
)
def test_encoding_of_another_code_page_is_rejected(tmp_path, encoding, cities):
    rows = [[city, "the order was returned", 1234.5] for city in cities * 20]
    path = write_file(tmp_path, format_csv([["city", "status", "amount"], *rows]).encode(encoding))
    with pytest.raises(SourceError, match="`encoding`"):
        read_source(path)
    assert read_source(path, encoding=encoding)["city"] == cities * 20


@pytest.mark.parametrize("ascii_row_count", [0, 10_000])
@pytest.mark.parametrize("encodings", [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_encoding_mixture_is_rejected(tmp_path, encodings, ascii_row_count):
    first, second = ("Zürich,1\n".encode(encoding) for encoding in encodings)
    with pytest.raises(SourceError, match="`encoding`"):
        read_source(write_file(tmp_path, b"city,y\n" + first * 30 + b"Berlin,0\n" * ascii_row_count + second))
