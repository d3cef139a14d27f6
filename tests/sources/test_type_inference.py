"""Type inference for columns of text."""

import datetime as dt

import pytest

from sqlsd.errors import OptionError, SourceError
from tests.support.files import read_source, write_file

DAYS = [dt.date(2024, 1, 31), dt.date(2024, 9, 2)]
TIMESTAMPS = [dt.datetime(2024, 1, 31, 15, 4), dt.datetime(2024, 9, 2, 0, 30)]
MEASUREMENTS = [f"{n}.5" for n in range(20)]


@pytest.fixture
def read_columns(tmp_path):
    def read_columns(columns, /, separator=";", **options):
        columns = {"x": columns} if isinstance(columns, list) else columns
        rows = [
            ["row", *columns],
            *([f"r{n}", *row] for n, row in enumerate(zip(*columns.values(), strict=True))),
        ]
        text = "\n".join(separator.join(f'"{field}"' for field in row) for row in rows)
        return read_source(write_file(tmp_path, text), **options)

    return read_columns


# Each case is the fields, then their type and values.
CASES = [
    (["1", "-2", "+3", ""], "BIGINT", [1, -2, 3, None]),
    (["12.0", "1e3", "7"], "BIGINT", [12, 1000, 7]),
    (["9007199254740993", "1"], "BIGINT", [9007199254740993, 1]),
    (["1" * 23, "2"], "HUGEINT", [int("1" * 23), 2]),
    (["1.5", ".5", "1.25E-3", "-inf"], "DOUBLE", [1.5, 0.5, 0.00125, float("-inf")]),
    (["0.10549527957022953", "1.234"], "DOUBLE", [0.10549527957022953, 1.234]),
    (["1,234.5", "1,234", "12,34,567"], "DOUBLE", [1234.5, 1234, 1234567]),
    (["1.234,5", "1.234", "0,125"], "DOUBLE", [1234.5, 1234, 0.125]),
    (["1.234.567", "1.234"], "BIGINT", [1234567, 1234]),
    (["1\xa0234,5", "2 000", "−3"], "DOUBLE", [1234.5, 2000, -3]),
    (["1'234.5", "１２．５"], "DOUBLE", [1234.5, 12.5]),
    (["12%", "3,5 %", "0"], "DOUBLE", [12, 3.5, 0]),
    (["$1,200.50", "-$3", "($4.00)", "5"], "DOUBLE", [1200.5, -3, -4, 5]),
    (["1.200,50 €", "EUR", "3 €"], "VARCHAR", ["1.200,50 €", "EUR", "3 €"]),
    (["1.200,50 €", "-3 €"], "DOUBLE", [1200.5, -3]),
    (["1", "?", "NA", "n/a", "-", "NaN", "None", "#DIV/0!", " "], "BIGINT", [1] + [None] * 8),
    (["01234", "12345"], "VARCHAR", ["01234", "12345"]),
    (["0x1A", "1_000", "5"], "VARCHAR", ["0x1A", "1_000", "5"]),
    (["1", "2", "3+"], "VARCHAR", ["1", "2", "3+"]),
    (["1.2.10", "1.3.11"], "VARCHAR", ["1.2.10", "1.3.11"]),
    (["TRUE", "false", "True", "NA"], "BOOLEAN", [True, False, True, None]),
    (["yes", "no"], "VARCHAR", ["yes", "no"]),
    (["Yes", "No", "-", "unknown"], "VARCHAR", ["Yes", "No", None, "unknown"]),
    (["+", "-"], "VARCHAR", ["+", "-"]),
    (["Y", "-"], "VARCHAR", ["Y", "-"]),
    (["card", "card", "card.", "ｃａｒｄ", "cash"], "VARCHAR", ["card"] * 4 + ["cash"]),
    (["F", "F"], "VARCHAR", ["F", "F"]),
    (["DE", "NA", "EMEA", "?"], "VARCHAR", ["DE", "NA", "EMEA", None]),
    (["M", "F", "NA"], "VARCHAR", ["M", "F", None]),
    (["YES", "NO", "NA"], "VARCHAR", ["YES", "NO", None]),
    (["Mild", "None", "-", "unknown", "NULL"], "VARCHAR", ["Mild", "None", "-", "unknown", None]),
    (["NA", ""], "VARCHAR", [None, None]),
    (["Paris", " paris", "PARIS\xa0", "Paris", "Rome"], "VARCHAR", ["Paris"] * 4 + ["Rome"]),
    (["O'Hare", "o'hare", "O'Hare", "Orly"], "VARCHAR", ["O'Hare"] * 3 + ["Orly"]),
    (["AA", "Aa", "aa"], "VARCHAR", ["AA", "Aa", "aa"]),
    (["NL"] * 9 + ["nl", "DE"], "VARCHAR", ["NL"] * 10 + ["DE"]),
    (["2024-01-31", "2024-9-2", "0000-00-00"], "DATE", [*DAYS, None]),
    (["2024/01/31", "2024.09.02"], "DATE", DAYS),
    (["31/01/2024", "02/09/2024"], "DATE", DAYS),
    (["1/31/2024", "9/2/2024"], "DATE", DAYS),
    (["1/31/24", "9/2/24"], "DATE", DAYS),
    (["31.01.24", "02.09.24"], "DATE", DAYS),
    (["02.09.2024", "2. 9. 2024"], "DATE", DAYS[1:] * 2),
    (["01/01/2024", "02/02/2024"], "DATE", [dt.date(2024, 1, 1), dt.date(2024, 2, 2)]),
    (["31 Jan 2024", "2nd September 2024", "31-JAN-24", "02Sep2024"], "DATE", DAYS * 2),
    (["January 31, 2024", "Sept. 2, 2024"], "DATE", DAYS),
    (["2024-01-31", "2 Sep 2024"], "DATE", DAYS),
    (["2024-01-31T15:04", "2024-09-02 00:30:00.0"], "TIMESTAMP", TIMESTAMPS),
    (["1/31/2024 3:04 PM", "9/2/2024 12:30:00 am"], "TIMESTAMP", TIMESTAMPS),
    (["31.01.2024, 15:04:00.000", "02.09.2024"], "TIMESTAMP", [TIMESTAMPS[0], dt.datetime(2024, 9, 2)]),
    (
        ["2024-01-31T15:04Z", "2024-09-02 02:30:00 +0200", "2024-01-31 15:04:00 UTC", "2024-09-02 01:30+01"],
        "TIMESTAMP WITH TIME ZONE",
        [value.replace(tzinfo=dt.UTC) for value in TIMESTAMPS * 2],
    ),
    (["9:30", "3:04:05 pm"], "TIME", [dt.time(9, 30), dt.time(15, 4, 5)]),
    (["45:10", "12:10"], "VARCHAR", ["45:10", "12:10"]),
]


@pytest.mark.parametrize(("fields", "sql_type", "values"), CASES, ids=[" ".join(case[0][:2]) for case in CASES])
def test_column_type_is_inferred(read_columns, fields, sql_type, values):
    table = read_columns(fields)
    assert (table.types["x"], table["x"]) == (sql_type, values)


def test_inference_preserves_nanoseconds_and_durations(read_columns):
    table = read_columns(
        {"t": ["2024-01-31 00:00:00.123456789"], "d": ["30:15:00"]},
        query="SELECT t::TEXT AS t, epoch(d) AS d FROM source",
    )
    assert table == {"t": ["2024-01-31 00:00:00.123456789"], "d": [108_900]}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (["950", "1.234"], 'line 3, column "x": "1.234" may have .* `decimal`'),
        (["1,234", "5"], 'line 2, column "x": "1,234" may have .* `decimal`'),
        (["1.5", "2.5", "3,5"], 'line 4, column "x": "3,5" has another decimal separator'),
        (["$5", "$6", "€7"], 'line 4, column "x": "€7" has another unit'),
        (["5%", "6%", "0.5"], '"0.5" has another unit'),
        ([*MEASUREMENTS, "about 12"], 'line 22, column "x": "about 12" is not a number.*`exclude`'),
        (["01/02/2020", "03/04/2020"], 'line 2, column "x".*`date_format` to %d/%m/%Y or %m/%d/%Y'),
        (["01/02/20"], "%d/%m/%y or %m/%d/%y or %y/%m/%d"),
        (["31/01/2020", "01/31/2020"], 'line 3, .*month first, but "31/01/2020"'),
        (["2024-01-31", "2024-02-30"], 'line 3, column "x": "2024-02-30" is not a valid date'),
        (["31/01/2024", "31/02/2024"], 'line 3, column "x": "31/02/2024" is not a valid date'),
        (["2024-01-31"] * 9 + ["soon"], 'line 11, column "x": "soon" is not a date'),
        (["2024-01-31 10:00Z", "2024-01-31 10:00"], "line 3, .* has no time zone"),
    ],
)
def test_ambiguous_column_raises_source_error(read_columns, fields, message):
    with pytest.raises(SourceError, match=message):
        read_columns(fields)


def test_decimal_separator_is_resolved_by_option_or_evidence(read_columns):
    assert read_columns(["1.234"], decimal=".")["x"] == [1.234]
    assert read_columns(["1.234"], decimal=",")["x"] == [1234]
    assert read_columns({"x": ["1.234"], "y": ["2,5"]})["x"] == [1234]
    assert read_columns({"x": ["1.234"], "y": ["2.5"]})["x"] == [1.234]
    by_separator = read_columns(["1.234"], separator=",")
    assert by_separator["x"] == [1.234]
    assert "`decimal` overrides" in by_separator.notes
    with pytest.raises(SourceError, match='"2.5" is not a number with the decimal separator ","'):
        read_columns(["2.5"], decimal=",")


def test_date_order_is_resolved_by_option_or_evidence(read_columns):
    february, january = [dt.date(2020, 2, 1)], [dt.date(2020, 1, 2)]
    assert read_columns(["01/02/2020"], date_format="%d/%m/%Y")["x"] == february
    assert read_columns(["01/02/20"], date_format="%m/%d/%y")["x"] == january
    assert read_columns(["01/02/20"], date_format="%d/%m/%Y")["x"] == february
    assert read_columns(["01/02/2020 10:00"], date_format="%d/%m/%Y")["x"] == [dt.datetime(2020, 2, 1, 10)]
    assert read_columns({"x": ["01/02/2020"], "y": ["01/31/2020"]})["x"] == january
    compact = read_columns({"x": ["20200201"], "y": ["100011"]}, date_format="%Y%m%d")
    assert (compact["x"], compact["y"]) == (february, [100011])
    with pytest.raises(SourceError, match="is not a valid date as %d/%m/%Y"):
        read_columns(["01/31/2020"], date_format="%d/%m/%Y")
    with pytest.raises(OptionError, match="pattern such as"):
        read_columns(["01/02/2020"], date_format="dd/mm/yyyy")


def test_date_format_without_match_adds_note(read_columns):
    assert "fits no column" in read_columns(["2020_01_31"], date_format="%d~%m~%Y").notes


@pytest.mark.parametrize("name", ["signup", "Order Date", "createdAt", "date_of_birth", "Bestelldatum"])
def test_serial_dates_are_detected_by_name(read_columns, name):
    table = read_columns({name: ["45322", "45537", "NA"]})
    assert table[name] == [*DAYS, None]
    assert "spreadsheet's dates" in table.notes
    assert read_columns({name: ["45322,6277777778", "45537,0208333333"]})[name] == TIMESTAMPS
    assert read_columns({name: ["45322", "99999"]})[name] == [45322, 99999]
    assert "empty the cells such as 0" in read_columns({name: ["45322", "0"]}).notes


@pytest.mark.parametrize(
    "name",
    ["salary", "time", "validate", "sales_to_date", "miles_since", "salary_at_start_date", "amount_based_on"],
)
def test_serial_dates_stay_numbers_under_other_names(read_columns, name):
    table = read_columns({name: ["45322", "45537"], "price": ["12000", "45000"]})
    assert table[name] == [45322, 45537]
    assert f'"{name}" is read as numbers. If they are a spreadsheet\'s dates' in table.notes
    assert "price" not in table.notes


@pytest.mark.parametrize("unit", [" km", "kg", " °C", " km/h"])
def test_unit_in_every_field_is_removed(read_columns, unit):
    table = read_columns([*(f"{n},5{unit}" for n in range(12)), "NA"])
    assert table["x"] == [*(n + 0.5 for n in range(12)), None]
    assert f'without the "{unit.strip()}"' in table.notes


@pytest.mark.parametrize("fields", [["3G", "4G", "5G"], [*(f"{n} days" for n in range(12)), "1 year"]])
def test_units_stay_text_if_few_or_mixed(read_columns, fields):
    assert read_columns(fields)["x"] == fields


@pytest.mark.parametrize("options", [{"exclude": ["X"]}, {"columns": ["row"]}])
def test_unused_ambiguous_column_stays_text(read_columns, options):
    table = read_columns(["01/02/2020"], **options)
    assert table["x"] == ["01/02/2020"]
    assert 'Column "x" is left as text' in table.notes
    with pytest.raises(SourceError, match="date_format"):
        read_columns(["01/02/2020"], where="x > '2020-01-15'", **options)


def test_query_can_repair_or_avoid_a_column(read_columns):
    repaired = read_columns([*MEASUREMENTS, "?!"], query="SELECT * REPLACE (TRY_CAST(x AS DOUBLE) AS x) FROM source")
    assert repaired["x"][-2:] == [19.5, None]
    assert read_columns(["1.234"], query='SELECT "row" FROM source') == {"row": ["r0"]}
    with pytest.raises(SourceError, match="decimal"):
        read_columns(["1.234"], query="SELECT * FROM source")


@pytest.mark.parametrize(
    ("fields", "note"),
    [
        (["1", "?"], 'Read as missing: "?" in "x"'),
        (["5%"], 'without the "%"'),
        (["Yes", "Yes", "yes", "No"], 'taken as one, such as "yes" and "Yes"'),
        (["1", "2", "3+"], 'read as text, because "3+" is not a number'),
        (["1/31/24"], "1969 to 2068"),
    ],
)
def test_conversion_adds_note(read_columns, fields, note):
    assert note in read_columns(fields).notes
