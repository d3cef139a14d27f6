"""Allowlist for the expressions in a result file, which are untrusted and may read only the current row."""

import re
from itertools import pairwise

import sqlglot
from sqlglot import TokenType, exp

from sqlsd.errors import OptionError

_FORBIDDEN_NODES = (
    *(exp.Query, exp.Table, exp.Values, exp.Describe, exp.Summarize, exp.Pivot, exp.Command),
    *(exp.AggFunc, exp.Window, exp.Star, exp.Parameter, exp.Placeholder, exp.SessionParameter),
)
# Every word that may stand before an opening parenthesis. Any other could be a function that reads other data.
_SYNTAX = """
    and between case cast decimal distinct double else enum extract from ilike in interval is like not or
    struct then timestamp try try_cast varchar when xor zone
"""
_FUNCTIONS = """
    abs acos asin atan atan2 atanh cbrt ceil ceiling cos degrees exp floor greatest isfinite isinf isnan least
    ln log log10 log2 mod pi pow power radians round sign sin sqrt tan tanh trunc
    coalesce if ifnull nullif
    concat concat_ws contains ends_with endswith instr left len length levenshtein locate lower ltrim position
    prefix regexp_extract regexp_full_match regexp_like regexp_matches regexp_replace replace reverse right
    rtrim split split_part starts_with startswith str_split string_split strip_accents strpos substr substring
    suffix trim upper
    convert_timezone date date_add date_diff date_format date_part date_sub date_trunc datediff day dayname
    dayofmonth dayofweek dayofyear epoch epoch_ms epoch_us from_utc_timestamp hour isodow last_day make_date
    minute month monthname quarter second strftime strptime time_bucket timezone to_date to_days to_timestamp
    to_utc_timestamp try_strptime week weekday weekofyear year
    array array_contains array_length element_at json_extract json_extract_string list_contains list_extract
    list_position size struct_extract
"""
# The types that need no extension.
_TYPES = """
    array bigint bignum binary bit bitstring blob bool boolean bpchar bytea char date datetime dec decimal double enum
    float float4 float8 geometry guid hugeint int int1 int128 int16 int2 int32 int4 int64 int8 integer integral interval
    json list logical long map null numeric nvarchar oid parquet_variant real row short signed smallint string struct
    text time time_ns timestamp timestamp_ms timestamp_ns timestamp_s timestamp_us timestamptz timestamptz_ns timetz
    tinyint tuple type ubigint uhugeint uint128 uint16 uint32 uint64 uint8 uinteger union usmallint utinyint uuid
    varbinary varchar variant varint
"""
BUILT_IN_TYPES = frozenset(_TYPES.split())
_ALLOWED_CALLS = frozenset((_SYNTAX + _FUNCTIONS).split())
_BUILT_IN_COLLATIONS = frozenset(["binary", "c", "nfc", "noaccent", "nocase", "posix"])


def _may_need_extension(node: exp.Expr) -> bool:
    """DuckDB installs an extension when it binds a type or collation that the extension provides."""
    if isinstance(node, exp.Collate):
        return not set(node.expression.sql("duckdb").lower().replace('"', "").split(".")) <= _BUILT_IN_COLLATIONS
    if isinstance(node, exp.DataType):
        return re.split(r"[ (\[]", node.sql("duckdb").lower())[0] not in BUILT_IN_TYPES
    return False


def _find_forbidden_construct(sql: str, dialect: str) -> str | None:
    for tree in sqlglot.parse(f"SELECT {sql}", read=dialect):
        for node in list(tree.walk())[1:] if tree else ():
            if isinstance(node, _FORBIDDEN_NODES) or node.key.startswith(("current", "session")):
                return node.sql(dialect)
            if dialect == "duckdb" and _may_need_extension(node):
                return node.sql(dialect)
    for token, next_token in pairwise(sqlglot.tokenize(sql, read=dialect)):
        is_name = token.token_type in (TokenType.IDENTIFIER, TokenType.STRING) or token.text[:1].isidentifier()
        if next_token.token_type == TokenType.L_PAREN and is_name and token.text.lower() not in _ALLOWED_CALLS:
            return token.text
    return None


def check_row_local(expression: exp.Expr, dialect: str, parameter: str) -> None:
    """Raise OptionError unless the rendered SQL passes the allowlist. Rendering a tree can rename its functions."""
    try:
        violation = _find_forbidden_construct(expression.sql(dialect), dialect)
    except sqlglot.errors.SqlglotError:
        violation = "SQL that cannot be checked"
    if violation:
        raise OptionError(
            f"{parameter} may use only its own row and common functions and types, but it has: {violation}"
        )
