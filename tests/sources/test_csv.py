"""Delimited text files: delimiters, encodings, titles and ragged rows."""

import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import sqlsd
from sqlsd.errors import OptionError, SourceError
from tests.support.files import CLEAN_COLUMNS, CLEAN_CSV, read_source, write_file


@pytest.fixture
def read_text(tmp_path):
    return lambda content, name="data.csv", **options: read_source(write_file(tmp_path, content, name), **options)


CSV_VARIANTS = {
    "semicolons": CLEAN_CSV.replace(",", ";"),
    "decimal commas": CLEAN_CSV.replace(",", ";").replace(".", ","),
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "pipes": CLEAN_CSV.replace(",", "|"),
    "spaces after": CLEAN_CSV.replace(",", ", "),
    "aligned": CLEAN_CSV.replace(",", "  ,   "),
    "aligned quotes": 'city,age,spend\n  "Zürich",  "30",1.5\nCrème,41,2.25\nMálaga,52,30.75',
    "single quotes": "city,age,spend\n'Zürich',30,1.5\n'Crème',41,2.25\n'Málaga',52,30.75\n",
    "crlf": CLEAN_CSV.replace("\n", "\r\n"),
    "cr": CLEAN_CSV.replace("\n", "\r"),
    "mixed line ends": CLEAN_CSV.replace("\n", "\r\n", 2),
    "bom": "\ufeff" + CLEAN_CSV,
    "decomposed accents": CLEAN_CSV.replace("ü", "u\u0308"),
    "nul padding": CLEAN_CSV.replace("Crème", "Crème\0\0"),
    "sep line": "sep=;\n" + CLEAN_CSV.replace(",", ";"),
    "title": "Sales report\n" + CLEAN_CSV,
    "padded title": "Sales report,,\n,,\n" + CLEAN_CSV,
    "title with commas": "Sales, by city, 2024\n\n" + CLEAN_CSV,
    "title over semicolons": "Sales, by city\n" + CLEAN_CSV.replace(",", ";"),
    "export details": "Exported,2024-01-31\nSource,shop\n\n" + CLEAN_CSV,
    "comments": "# Exported: today\n# Source: shop, web, app\n" + CLEAN_CSV,
    "group names": "Who,,Money\n" + CLEAN_CSV,
    "units": CLEAN_CSV.replace("\n", "\n,years,€\n", 1),
    "blank lines": "\n\n" + CLEAN_CSV.replace("\n", "\n\n"),
    "line of spaces": CLEAN_CSV.replace("1.5\n", "1.5\n  \n"),
    "rows of commas": CLEAN_CSV.replace("1.5\n", "1.5\n,,\n") + ",,\n, ,\n",
    "trailing separators": CLEAN_CSV.replace("\n", ",\n"),
    "trailing separator in header": CLEAN_CSV.replace("\n", ",\n", 1),
    "trailing separator in rows": CLEAN_CSV.replace("5\n", "5,\n"),
    "totals": CLEAN_CSV + "Total,123,34.5\n",
    "partial totals": CLEAN_CSV + "TOTAL,,34.5\n",
    "repeated header": CLEAN_CSV.replace("1.5\n", "1.5\ncity,age,spend\n"),
    "code fence": f"```csv\n{CLEAN_CSV}```\n",
    **{name: CLEAN_CSV.encode(name) for name in ("cp1252", "utf-16", "utf-16-le", "utf-16-be")},
    "utf-16-be with bom": ("\ufeff" + CLEAN_CSV).encode("utf-16-be"),
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variant_equals_clean_file(read_text, variant):
    table = read_text(CSV_VARIANTS[variant])
    assert table == CLEAN_COLUMNS
    assert list(table.types.values()) == ["VARCHAR", "BIGINT", "DOUBLE"]


@pytest.mark.parametrize(
    ("variant", "note"),
    [
        ("cp1252", "read as cp1252"),
        ("padded title", "line 3 is taken as the header"),
        ("units", "line 2 is taken as units"),
        ("totals", "taken as totals"),
        ("repeated header", "recurs in 1 "),
    ],
)
def test_csv_detection_adds_note(read_text, variant, note):
    assert note in read_text(CSV_VARIANTS[variant]).notes


def test_csv_clean_file_has_no_notes(read_text):
    assert read_text(CLEAN_CSV).notes == ""


def test_csv_accepts_other_suffixes(read_text):
    assert read_text(gzip.compress(CSV_VARIANTS["cp1252"]), "data.csv.gz") == CLEAN_COLUMNS
    assert read_text(CSV_VARIANTS["tabs"], "DATA.TSV") == CLEAN_COLUMNS
    assert read_text(CLEAN_CSV.replace(",", "   "), "data.txt") == CLEAN_COLUMNS


def test_delimiter_is_semicolon_with_decimal_commas(read_text):
    assert read_text("a;b\n1,5;2,25\n3,5;4,75\n") == {"a": [1.5, 3.5], "b": [2.25, 4.75]}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("text", ["“5 €” ‘x’", "£ €", "é", "±§¤¶"])
def test_encoding_preserves_symbols(read_text, text, encoding):
    assert read_text(f"a,b\n{text},1\n".encode(encoding))["a"] == [text]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_encoding_is_detected_from_late_rows(read_text, encoding):
    assert read_text(("a,b\n" + "plain,1\n" * 20_000 + "Crème,2\n").encode(encoding))["a"][-1] == "Crème"


def test_encoding_option_overrides_detection(read_text):
    assert read_text("a,b\nŁódź,1\n".encode("cp1250"), encoding="cp1250")["a"] == ["Łódź"]
    with pytest.raises(SourceError, match="line 2 is not utf-8 text. Set `encoding`"):
        read_text(CSV_VARIANTS["cp1252"], encoding="utf-8")
    with pytest.raises(OptionError, match='No encoding "klingon"'):
        read_text(CLEAN_CSV, encoding="klingon")


def test_delimiter_option_overrides_detection(read_text):
    assert read_text(CLEAN_CSV.replace(",", ":"), delimiter=":") == CLEAN_COLUMNS
    assert read_text(CSV_VARIANTS["tabs"], delimiter="tab") == CLEAN_COLUMNS
    assert read_text("a\n1,5\n2,5\n", delimiter=";") == {"a": [1.5, 2.5]}
    with pytest.raises(OptionError, match="one character"):
        read_text(CLEAN_CSV, delimiter="::")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3\n4,5\n7,8,9\n", "line 3 has 2 fields, but the header has 3"),
        ("a,b,c\n1,2,3\n4,5,6\nSource: shop\n", "line 4 has 1 field, "),
        ("a,b,c\n1,2,3\n4,5,6\n7,8,9\n11,12,13,14\n", "(?s)line 5 has 4 fields.*`delimiter`"),
        ("a,b,c\nAnn,1,2\nBob,3,4\nSmith, John,5,\n", "line 4 has 4 fields"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2 has 3 fields"),
        ("a,b\nx,y,z\nq,r,s\nt,u,v\n", "line 2 has 3 fields"),
        ('Title\n\na,b\n"x\ny",1\n2\n', "line 6 has 1 field"),
        ('a,b\n"w",0\n"x,1\ny,2\nz,3\n', "line 3 has a quote"),
        ("39,State-gov,7\n50,Private,8\n38,Private,2\n", "line 1 holds values, not column names"),
        ("", "is empty"),
        ("\n,,\n", "is empty"),
    ],
)
def test_csv_error_names_line(read_text, content, message):
    with pytest.raises(SourceError, match=message):
        read_text(content)


def test_csv_late_ragged_row_raises_source_error(read_text):
    with pytest.raises(SourceError, match="line 5,002 has 3 fields"):
        read_text("a,b\n" + "1,2\n" * 5000 + "1,2,3\n1,2\n")


def test_gzip_truncated_file_raises_source_error(read_text):
    with pytest.raises(SourceError, match='Cannot read "data.csv.gz"'):
        read_text(gzip.compress(CLEAN_CSV.encode())[:-12], "data.csv.gz")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id,v\n#1,2\n2,3\n3,4\n5,6\n", {"id": ["#1", "2", "3", "5"], "v": [2, 3, 4, 6]}),
        ("2019,2020\n1,2\n3,4\n", {"2019": [1, 3], "2020": [2, 4]}),
        ("Sales\n\nshop,2019,2020\nx,1,2\ny,3,4\n", {"shop": ["x", "y"], "2019": [1, 3], "2020": [2, 4]}),
        ("a,b\n39, State-gov\n50, ?\n", {"a": [39, 50], "b": ["State-gov", None]}),
        ("shop,10%,5%\nx,1,2\ny,3,4\n", {"shop": ["x", "y"], "10%": [1, 3], "5%": [2, 4]}),
        ("a\n1\n\n2\n", {"a": [1, 2]}),
        (",a\n0,x\n1,y\n", {"column_1": [0, 1], "a": ["x", "y"]}),
        ("a,,c\nx,y,z\nq,r,s\n", {"a": ["x", "q"], "column_2": ["y", "r"], "c": ["z", "s"]}),
        ("Title,,\na,,c\n1,2,3\n4,5,6\n", {"a": [1, 4], "column_2": [2, 5], "c": [3, 6]}),
        ("Title,\na,b\nx,y\nq,r\n", {"a": ["x", "q"], "b": ["y", "r"]}),
        ("a,b\n\nx,y\n\nq,r\n", {"a": ["x", "q"], "b": ["y", "r"]}),
        ("a,b\nNA,NA\n1,2\n3,4\n", {"a": [None, 1, 3], "b": [None, 2, 4]}),
        ("a,b\nShell,5\nBP,4\nTotal,3\n", {"a": ["Shell", "BP", "Total"], "b": [5, 4, 3]}),
        ('"a ""b""",c.d\n"x,\ny",5" nail\n', {'a "b"': ["x,\ny"], "c.d": ['5" nail']}),
        ('a,b\n"x \\"q\\" y",1\n"C:\\d",2\n', {"a": ['x "q" y', "C:\\d"], "b": [1, 2]}),
        ("x; DROP TABLE t,b\nO'Brien,1\nD'Arcy,2\n", {"x; DROP TABLE t": ["O'Brien", "D'Arcy"], "b": [1, 2]}),
        (
            "a,b\n'80s,1\n'90s,2\nrock,3\nkids',4\n",
            {"a": ["'80s", "'90s", "rock", "kids'"], "b": [1, 2, 3, 4]},
        ),
        ("c1,v0,rowid\n1,2,3\n", {"c1": [1], "v0": [2], "rowid": [3]}),
    ],
)
def test_csv_preserves_rows_and_names(read_text, content, expected):
    assert read_text(content) == expected


def test_csv_duplicate_names_get_unique_suffixes(read_text):
    table = read_text("a,a,A,a_1,a_2\n1,2,3,4,5\n")
    assert table == {"a": [1], "a_2_": [2], "A_3": [3], "a_1": [4], "a_2": [5]}
    assert 'Column 3 repeats the name "A"' in table.notes


def test_inference_uses_all_rows(read_text):
    table = read_text("a,b,c,d\n" + "1,1,x,2020-01-01\n" * 50_000 + '1.6,01234,"y",2020-01-01 10:30:00\n')
    assert [str(column[-1]) for column in table.values()] == ["1.6", "01234", "y", "2020-01-01 10:30:00"]


def test_csv_path_is_not_partition_or_pattern(tmp_path):
    assert read_source(write_file(tmp_path, "x,y\n5,7\n", "y=1/data.csv")) == {"x": [5], "y": [7]}
    write_file(tmp_path, "x,y\n1,1\n", "d1.csv")
    assert read_source(write_file(tmp_path, "x,y\n2,2\n", "d[1].csv")) == {"x": [2], "y": [2]}


def test_glob_matches_columns_by_name_and_types_them_together(tmp_path):
    write_file(tmp_path, "a,b\n1,x\n", "1.csv")
    write_file(tmp_path, "Title\nB;A;c\né;2,5;7\n".encode("cp1252"), "2.csv")
    table = read_source(tmp_path / "*.csv")
    assert table == {"a": [1, 2.5], "b": ["x", "é"], "c": [None, 7]}
    assert '"2.csv" differs from the files before it in the columns "c"' in table.notes
    write_file(tmp_path, "a,b\n1.5,x\n3,y\n7.5,x\n", "3.csv")
    with pytest.raises(SourceError, match='"2.csv", line 3, column "a"'):
        read_source(tmp_path / "*.csv")
    write_file(tmp_path, "p,q\n1,2\n", "3.csv")
    with pytest.raises(SourceError, match='"3.csv" shares no column'):
        read_source(tmp_path / "*.csv")


def test_csv_reads_1000_columns(read_text):
    rows = [[f"x{n}" for n in range(1000)], *([f"{n + row}.5" for n in range(1000)] for row in range(3))]
    table = read_text("\n".join(map(",".join, rows)))
    assert len(table) == 1000
    assert table["x999"] == [999.5, 1000.5, 1001.5]


def test_csv_removes_temporary_files(read_text, tmp_path, monkeypatch):
    temporary_directory = tmp_path / "temporary_directory"
    temporary_directory.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    read_text(CLEAN_CSV)
    with pytest.raises(SourceError):
        read_text(CLEAN_CSV + "1\n")
    assert not list(temporary_directory.iterdir())


def test_discover_german_export_equals_clean_file(tmp_path):
    clean = Path(__file__).parents[2] / "examples" / "customers.csv"
    export = write_file(tmp_path, "Kunden\n\n" + clean.read_text().replace(",", ";").replace(".", ","))
    expected, result = (sqlsd.discover(path, "spend", depth=1) for path in (clean, export))
    assert result.subgroups.equals(expected.subgroups)
    assert any("line 3 is taken as the header" in note for note in result.notes)
    assert result.data.filter(result[0].predicate).count("*").fetchall() == [(result.subgroups["size"][0],)]


def test_detectors_are_imported_lazily():
    script = "import sys, sqlsd.sources.dispatch; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"clevercsv", "chardet", "python_calamine", "arff"} & set(loaded.stdout.split())


def test_ambiguous_target_raises_despite_columns_option(tmp_path):
    path = write_file(tmp_path, "kind;price\n" + "".join(f"k{n % 3};1.{n:03}\n" for n in range(1, 60)))
    with pytest.raises(SourceError, match="decimal"):
        sqlsd.discover(path, "price", columns=["kind"])
