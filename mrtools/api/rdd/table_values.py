"""Column types for Python values, and their text for the table writers. A value is written exactly, or refused."""

import datetime
import decimal
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import PurePath
from typing import Any
lazy import json
lazy import uuid

lazy import pyarrow

from mrtools.columns.schema import Column, ColumnType

type FormatValue = Callable[[Any], str]
"""Raises ValueError for a value that the format cannot hold."""


class _AwareDatetime:
    """Stands for the type of a datetime with a UTC offset, which cannot share a Parquet column with a naive one."""


def get_value_type(value: Any) -> type:
    return _AwareDatetime if isinstance(value, datetime.datetime) and value.utcoffset() is not None else type(value)


def choose_column(name: str, types: set[type], format_name: str) -> tuple[Column, FormatValue]:
    """`types` has the `get_value_type` of each value except None."""

    def has_only(*bases: type) -> bool:
        return all(issubclass(kind, bases) and (kind is not bool or bool in bases) for kind in types)

    def make_arrow_column(arrow_type: pyarrow.DataType) -> Column:
        return Column(name, ColumnType.ARROW, arrow_type)

    is_parquet = format_name == "parquet"
    if format_name in ("json", "jsonl"):
        return Column(name, ColumnType.JSON), _format_json
    if has_only(str) and is_parquet:  # Parquet tells an empty string from a null, and so does JSON text.
        return Column(name, ColumnType.JSON, pyarrow.string()), _format_json
    if has_only(int):
        return Column(name, ColumnType.INTEGER), int.__repr__
    if has_only(int, decimal.Decimal):
        return Column(name, ColumnType.DECIMAL), _format_decimal
    if has_only(int, float, decimal.Decimal):  # In Parquet, ColumnType.DOUBLE reports an infinity as an overflow.
        return (
            (make_arrow_column(pyarrow.float64()), _format_double)
            if is_parquet
            else (Column(name, ColumnType.DOUBLE), str)
        )
    if not is_parquet:
        return Column(name), partial(_format_text, format_name == "tsv")
    if has_only(bool):
        return Column(name, ColumnType.JSON, pyarrow.bool_()), _format_json
    if has_only(bytes, bytearray):
        return make_arrow_column(pyarrow.binary()), _format_binary
    if types == {datetime.date}:
        return make_arrow_column(pyarrow.date32()), str
    if has_only(datetime.datetime):
        return make_arrow_column(pyarrow.timestamp("us")), _convert_to_json
    if types == {_AwareDatetime}:
        return make_arrow_column(pyarrow.timestamp("us", "UTC")), _convert_to_json
    return Column(name, ColumnType.JSON), _format_json


def _format_decimal(value: Any) -> str:
    return format(decimal.Decimal(value), "f")


def _format_double(value: Any) -> str:
    """For a column that has floats, and perhaps other numbers."""
    if isinstance(value, float):
        return float.__repr__(value)
    number = decimal.Decimal(value)
    if (
        number.is_finite()
        and float(number) != number
        and (isinstance(value, int) or decimal.Decimal(repr(float(number))) != number)
    ):
        raise ValueError(
            f"the column has floats, and a double would round {value!r:.60}; convert its values to one type"
        )
    return repr(float(number))


def _format_binary(value: bytes) -> str:
    if not value:
        raise ValueError("empty bytes would become null; replace them with None, or decode the column")
    return value.decode(errors="surrogateescape")


def _format_json(value: Any) -> str:
    if isinstance(value, float | decimal.Decimal):
        if not decimal.Decimal(value).is_finite():
            raise ValueError(f"JSON has no number {value}; replace it with None or a string")
        return str(value)
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_convert_to_json)


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal | datetime.timedelta | uuid.UUID | PurePath):
        return str(value)
    if isinstance(value, bytes | bytearray):
        raise ValueError(f"{value!r:.60} is bytes, which only a Parquet column of bytes can hold; decode it")
    if hasattr(value, "tolist"):  # A NumPy scalar or array.
        return value.tolist()
    if isinstance(value, Collection):
        return dict(value) if isinstance(value, Mapping) else list(value)
    raise ValueError(f"a table has no type for the {type(value).__name__} {value!r:.60}; convert it to a string")


def _format_text(is_tsv: bool, value: Any) -> str:
    if not isinstance(value, str | int | float | list | tuple | dict):
        value = _convert_to_json(value)
    if not isinstance(value, str):
        return str(value) if isinstance(value, float) else _format_json(value)
    if is_tsv and ("\t" in value or "\n" in value or "\r" in value):
        raise ValueError(f"TSV cannot hold the tab, LF or CR in {value!r:.60}; write CSV")
    return value
