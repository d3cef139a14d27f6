"""The columns that descriptions are made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

Type = exp.DataType.Type

FLOATS = {Type.FLOAT, Type.DOUBLE}
INTEGERS = {
    Type.TINYINT, Type.SMALLINT, Type.INT, Type.BIGINT, Type.INT128,
    Type.UTINYINT, Type.USMALLINT, Type.UINT, Type.UBIGINT, Type.UINT128, Type.BIGNUM,
}  # fmt: skip
NUMBERS = FLOATS | INTEGERS | {Type.DECIMAL}
TIMESTAMPS = {
    Type.TIMESTAMP,
    Type.TIMESTAMPNTZ,
    Type.TIMESTAMPTZ,
    Type.TIMESTAMP_S,
    Type.TIMESTAMP_MS,
    Type.TIMESTAMP_NS,
}
DATES = TIMESTAMPS | {Type.DATE}
TIMES = {Type.TIME, Type.TIME_NS, Type.TIMETZ, Type.INTERVAL}
TEXT = {Type.TEXT, Type.VARCHAR, Type.CHAR, Type.ENUM, Type.UUID}
_DATE_PARTS = {"month": ("monthname", Type.TEXT), "weekday": ("dayname", Type.TEXT), "hour": ("hour", Type.INT)}


@dataclass(frozen=True)
class ColumnMetadata:
    """What a source declares about a column, or its reader infers, beyond the SQL type."""

    # The number of categories, if the column's numbers are labels.
    label_count: int = 0
    # The values of an ordered category as text, from lowest to highest.
    levels: tuple[str, ...] = ()
    # Whether a value in another whole-word style, such as PARIS for Paris, is the same value.
    folds_case: bool = False
    # For each value that the file spells in several ways, the other spellings.
    variants: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Reported if the run uses the column.
    notes: Sequence[str] = ()


def attach_metadata(data_type: exp.DataType, metadata: ColumnMetadata) -> exp.DataType:
    annotated = data_type.copy()
    annotated.meta["column"] = metadata
    return annotated


def get_metadata(data_type: exp.DataType) -> ColumnMetadata:
    return data_type.meta_get("column") or ColumnMetadata()


def _is_timestamptz_ns(data_type: exp.DataType) -> bool:
    return data_type.this == Type.USERDEFINED and data_type.sql("duckdb") == "TIMESTAMPTZ_NS"


def get_type_kind(data_type: exp.DataType) -> str:
    if _is_timestamptz_ns(data_type):
        return "date"
    kinds = {"number": NUMBERS, "date": DATES, "time": TIMES, "boolean": {Type.BOOLEAN}, "text": TEXT}
    return next((kind for kind, types in kinds.items() if data_type.this in types), "other")


def build_column(name: str) -> exp.Column:
    return exp.column(name, quoted=True)


def build_not_null(value: exp.Expr, data_type: exp.DataType) -> exp.Expr:
    """True unless the value is NULL or NaN."""
    not_null = exp.not_(exp.paren(value).is_(exp.null()))
    return exp.and_(not_null, exp.not_(exp.IsNan(this=value.copy()))) if data_type.this in FLOATS else not_null


def build_call(function: str, *arguments: exp.Expr) -> exp.Expr:
    """A call that sqlglot writes as it stands, in any dialect."""
    return exp.Anonymous(this=function, expressions=list(arguments))


@dataclass(frozen=True)
class Descriptor:
    name: str
    type: exp.DataType
    # A part of a date column, such as "weekday". Then `type` is the part's.
    part: str | None = None
    is_utc: bool = False
    # Whether conditions are on the column cast to `type`.
    needs_cast: bool = False

    @classmethod
    def from_column(cls, name: str, data_type: exp.DataType) -> Descriptor:
        # DuckDB has few functions for TIMESTAMPTZ_NS, so cut points on it have microsecond precision.
        if _is_timestamptz_ns(data_type):
            return cls(name, exp.DataType(this=Type.TIMESTAMPTZ), needs_cast=True)
        return cls(name, data_type)

    @property
    def metadata(self) -> ColumnMetadata:
        return get_metadata(self.type)

    @property
    def label(self) -> str:
        return f"{self.part}({self.name})" if self.part else self.name

    @property
    def expression(self) -> exp.Expr:
        if not self.part:
            return exp.cast(build_column(self.name), self.type) if self.needs_cast else build_column(self.name)
        # Without a fixed zone, the session's would decide.
        timestamp = (
            exp.AtTimeZone(this=build_column(self.name), zone=exp.Literal.string("UTC"))
            if self.is_utc
            else build_column(self.name)
        )
        part = build_call(_DATE_PARTS[self.part][0], timestamp)
        part.meta["part"] = self.part
        return part

    def list_date_parts(self) -> list[Descriptor]:
        if self.type.this not in DATES:
            return []
        names = [part for part in _DATE_PARTS if part != "hour" or self.type.this != Type.DATE]
        return [
            Descriptor(self.name, exp.DataType(this=_DATE_PARTS[part][1]), part, self.type.this == Type.TIMESTAMPTZ)
            for part in names
        ]

    @property
    def is_ordered(self) -> bool:
        if self.metadata.levels:
            return True
        return get_type_kind(self.type) in ("number", "date", "time") and not self.metadata.label_count

    @property
    def scale(self) -> int:
        """The digits after a DECIMAL's point."""
        return int(self.type.expressions[1].name) if self.type.this == Type.DECIMAL else 0
