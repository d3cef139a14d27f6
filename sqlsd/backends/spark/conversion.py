"""Converts Spark's types and exceptions."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped]
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import types as spark_types
from sqlglot import exp

from sqlsd.errors import QueryError
from sqlsd.language.types import Type

_ATOMIC_TYPES = (
    spark_types.NumericType,
    spark_types.BooleanType,
    spark_types.DateType,
    spark_types.TimestampType,
    spark_types.TimestampNTZType,
    spark_types.BinaryType,
)


@contextmanager
def translate_errors(sql: str = "") -> Iterator[None]:
    """Turn Spark's exceptions into ours, without the plan and the stack trace."""
    try:
        yield
    except (PySparkException, Py4JJavaError) as error:
        text = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
        raise QueryError(re.split(r"\s*SQLSTATE:|\n", str(text).strip())[0], sql) from error


def _convert_type(data_type: spark_types.DataType) -> exp.DataType:
    if isinstance(data_type, spark_types.ArrayType):
        return exp.DataType(this=Type.ARRAY, expressions=[_convert_type(data_type.elementType)], nested=True)
    if isinstance(data_type, spark_types.StringType | spark_types.VarcharType | spark_types.CharType):
        return exp.DataType(this=Type.TEXT)
    if isinstance(data_type, _ATOMIC_TYPES):
        return exp.DataType.build(data_type.simpleString(), dialect="spark")
    nested = {"struct": Type.STRUCT, "map": Type.MAP}.get(data_type.typeName())
    return exp.DataType(this=nested or Type.USERDEFINED, kind=data_type.simpleString())


def get_frame_types(frame: DataFrame) -> dict[str, exp.DataType]:
    return {field.name: _convert_type(field.dataType) for field in frame.schema.fields}
