"""Converts columns of text to typed Arrow arrays. Python objects are kept from pyarrow, which would import pandas."""

from contextlib import suppress
from decimal import Decimal

import pyarrow as pa
lazy import pyarrow.compute
lazy import pyarrow.json

from mrtools.columns.decimals import parse_big_decimal
from mrtools.columns.rows import Rows, select_between
from mrtools.columns.schema import Column, ColumnType
from mrtools.columns.strings import StringColumn, join_rows
from mrtools.formats.writers.json import encode_source_text

DECIMAL_DIGITS, DECIMAL_SCALE = 38, 18
_DEFAULT_TYPES = frozendict(
    {
        ColumnType.TEXT: pa.string(),
        ColumnType.CSV_TEXT: pa.string(),
        ColumnType.INTEGER: pa.int64(),
        ColumnType.DECIMAL: pa.decimal128(DECIMAL_DIGITS, DECIMAL_SCALE),
        ColumnType.DOUBLE: pa.float64(),
        ColumnType.JSON: pa.json_(),
    }
)
_TYPES = pa.types
_JSON_SCALAR_TESTS = (_TYPES.is_integer, _TYPES.is_floating, _TYPES.is_boolean, _TYPES.is_string)
_CAST_TESTS = (*_JSON_SCALAR_TESTS, _TYPES.is_decimal, _TYPES.is_date, _TYPES.is_timestamp, _TYPES.is_time)


def choose_arrow_type(column: Column) -> pa.DataType:
    """The column's own type if its text can be parsed as that."""
    arrow_type = column.arrow_type
    if arrow_type is None:
        return _DEFAULT_TYPES[column.type]
    if _TYPES.is_dictionary(arrow_type):
        return choose_arrow_type(column._replace(arrow_type=arrow_type.value_type))
    if _TYPES.is_nested(arrow_type) or isinstance(arrow_type, pa.JsonType):
        return arrow_type if _has_json_form(arrow_type) else pa.json_()
    if _TYPES.is_binary(arrow_type) or _TYPES.is_large_binary(arrow_type) or _TYPES.is_fixed_size_binary(arrow_type):
        return pa.binary()
    return arrow_type if any(test(arrow_type) for test in _CAST_TESTS) else pa.string()


def convert_strings(strings: StringColumn, column: Column, arrow_type: pa.DataType) -> pa.Array:
    """Raises ArrowInvalid if a value does not fit `arrow_type`."""
    if column.type in (ColumnType.TEXT, ColumnType.CSV_TEXT):
        return wrap_binary(strings, None).cast(arrow_type)
    if arrow_type != pa.json_() and (column.type is ColumnType.JSON or _TYPES.is_nested(arrow_type)):
        return _parse_json(strings, arrow_type)
    validity = wrap_int32s(strings.get_lengths()).cast(pa.bool_()).buffers()[1]
    if _TYPES.is_binary(arrow_type):
        return wrap_binary(strings, validity)
    if _TYPES.is_time(arrow_type):  # Arrow parses a time only as part of a timestamp.
        text = wrap_binary(join_rows([b"1970-01-01T", strings]), validity).cast(pa.string())
        return text.cast(pa.timestamp(arrow_type.unit)).cast(arrow_type)
    if _TYPES.is_decimal(arrow_type):
        text = wrap_binary(_normalize_long_decimals(strings, arrow_type), validity).cast(pa.string())
        # Arrow rescales a parsed value with no overflow check. In 256 bits, 38 digits and a scale of 38 fit.
        return text.cast(pa.decimal256(2 * DECIMAL_DIGITS, arrow_type.scale)).cast(arrow_type)
    array = wrap_binary(strings, validity).cast(pa.string()).cast(arrow_type)
    if column.type is ColumnType.DOUBLE and pa.compute.any(pa.compute.is_inf(array)).as_py():
        raise pa.ArrowInvalid("overflow")
    return array


def find_invalid_value(strings: StringColumn, column: Column, arrow_type: pa.DataType) -> bytes:
    """The first value that `convert_strings` refuses, by bisection."""
    while len(strings) > 1:
        middle = len(strings) // 2
        first_half, second_half = strings.slice(0, middle), strings.slice(middle, len(strings))
        strings = first_half
        with suppress(pa.ArrowInvalid):
            convert_strings(first_half, column, arrow_type)
            strings = second_half
    return strings[0]


def wrap_int32s(values: Rows) -> pa.Array:
    return pa.Array.from_buffers(pa.int32(), len(values), [None, pa.py_buffer(values)])


def wrap_binary(strings: StringColumn, validity: pa.Buffer | None) -> pa.Array:
    packed = strings.pack()
    buffers = [validity, pa.py_buffer(packed.offsets), pa.py_buffer(packed.data)]
    return pa.Array.from_buffers(pa.binary(), len(packed), buffers)


def _has_json_form(arrow_type: pa.DataType) -> bool:
    if _TYPES.is_list(arrow_type) or _TYPES.is_struct(arrow_type):
        return all(_has_json_form(arrow_type.field(index).type) for index in range(arrow_type.num_fields))
    return any(test(arrow_type) for test in _JSON_SCALAR_TESTS)


def _parse_json(values: StringColumn, arrow_type: pa.DataType) -> pa.Array:
    text = join_rows([b'{"v":', encode_source_text(values), b"}\n"]).get_bytes()
    table = pa.json.read_json(
        pa.BufferReader(text),
        pa.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
        pa.json.ParseOptions(pa.schema([("v", arrow_type)])),
    )
    return pa.concat_arrays(table.column(0).chunks)


def _normalize_long_decimals(strings: StringColumn, arrow_type: pa.DataType) -> StringColumn:
    """Arrow's parser wraps around at 128 bits, so values that could reach that are checked here."""

    def normalize_decimal(text: bytes) -> bytes:
        value = parse_big_decimal(text)
        if value is None or value.scale > arrow_type.scale:
            raise pa.ArrowInvalid("too many decimals")
        if abs(value.units) * 10 ** (arrow_type.scale - value.scale) >= 10**arrow_type.precision:
            raise pa.ArrowInvalid("overflow")
        return format(Decimal(f"{value.units}e{-value.scale}"), "f").encode()

    strings = strings.edit_rows(strings.select_containing(b"eE "), normalize_decimal)
    return strings.edit_rows(select_between(strings.get_lengths(), DECIMAL_DIGITS + 1), normalize_decimal)
