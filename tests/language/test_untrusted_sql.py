"""`UntrustedSql` fails closed: it reaches a database through the allowlist or not at all."""

import duckdb
import pytest

import sqlsd
from sqlsd.language.parsing import parse_expression, parse_row_expression
from sqlsd.language.validation import BUILT_IN_TYPES
from sqlsd.utils.untrusted import UntrustedSql, join_conditions
from tests.support.environment import REPOSITORY_ROOT

SUBQUERY = "a IN (SELECT 1)"
UNTRUSTED = UntrustedSql(SUBQUERY)


def parse(sql):
    return parse_row_expression(sql, ["a", "b c"], "duckdb", "where").sql("duckdb")


def test_parse_row_expression_checks_only_untrusted_sql():
    assert parse(SUBQUERY) == SUBQUERY
    assert (parse(UntrustedSql("a > 1")), parse(UntrustedSql("b c"))) == ("a > 1", '"b c"')
    with pytest.raises(sqlsd.OptionError, match="only its own row"):
        parse(UNTRUSTED)


def test_parse_expression_rejects_untrusted_sql():
    with pytest.raises(sqlsd.OptionError, match="must be a column name"):
        parse_expression(UNTRUSTED, "duckdb", "where")


@pytest.mark.parametrize(
    "operation", [lambda sql: sql + "", lambda sql: sql.strip(), lambda sql: sql[:], lambda sql: "".join([sql])]
)
def test_string_operation_raises(operation):
    with pytest.raises((TypeError, AttributeError)):
        operation(UNTRUSTED)


@pytest.mark.parametrize("sql", [str(UNTRUSTED), repr(UNTRUSTED), f"(a > 0) AND ({UNTRUSTED})"])
def test_formatted_text_is_syntax_error(sql):
    with pytest.raises(sqlsd.OptionError, match="nor valid SQL"):
        parse(sql)
    with duckdb.connect() as connection, pytest.raises(duckdb.ParserException):
        connection.execute(f"SELECT {sql} FROM (SELECT 1 AS a)")


def test_join_conditions_keeps_mark():
    assert (join_conditions(), join_conditions("a", "b")) == ("1 = 1", "(a) AND (b)")
    assert join_conditions(UNTRUSTED) == UNTRUSTED
    assert join_conditions("a", UNTRUSTED) == UntrustedSql(f"(a) AND ({SUBQUERY})")
    assert join_conditions(UNTRUSTED, "a") == UntrustedSql(f"({SUBQUERY}) AND (a)")


def test_unchecked_text_is_read_only_for_parsing_and_storage():
    paths = (REPOSITORY_ROOT / "sqlsd").rglob("*.py")
    readers = {path.name for path in paths if "unchecked_text" in path.read_text("utf-8")}
    assert readers == {"untrusted.py", "parsing.py", "settings.py"}


def test_allowed_types_need_no_extension():
    with duckdb.connect() as connection:
        rows = connection.sql("SELECT lower(type_name) FROM duckdb_types()").fetchall()
    assert {name for (name,) in rows} >= BUILT_IN_TYPES
