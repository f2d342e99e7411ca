"""The text form of Arrow values, which the JSON and Parquet writers parse again. Null is empty text.

Numbers are in their shortest exact form, decimals keep their scale, times are ISO 8601, and a struct, list or map is
JSON. A timestamp with a zone is in UTC and ends in +00:00, which unlike Z sorts before a fraction of a second.
"""

lazy from decimal import Decimal

import pyarrow as pa
from pyarrow import types
lazy import pyarrow.compute as pc

from mrtools.columns.buffers import allocate_bytes, allocate_int32s, allocate_int64s, copy_padded
from mrtools.columns.decimals import POWERS_OF_TEN, DecimalColumn
from mrtools.columns.dictionary_strings import DictionaryStrings
from mrtools.columns.number_strings import NumberStrings, format_numbers
from mrtools.columns.rows import Rows, add_constant, make_sequence, select_between
from mrtools.columns.strings import ConstantColumn, StringColumn, join_rows
from mrtools.columns.times import format_times
from mrtools.kernels import arrow_values as kernels
from mrtools.kernels.constants import MAX_DIGITS, SCALE_LARGE
from mrtools.kernels.rows import put_values
lazy from mrtools.formats.writers.arrow_arrays import wrap_binary, wrap_int32s
lazy from mrtools.formats.writers.json import quote_strings

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_UUID_GROUPS = ((0, 8), (8, 12), (12, 16), (16, 20), (20, 32))
# Decoding imports pyarrow.compute, which takes far longer than copying a dictionary of this size.
_MAX_COPIED_DICTIONARY_BYTES = 256 << 10


def format_array(array: pa.Array) -> StringColumn:
    if array.null_count == len(array):
        return ConstantColumn(b"", len(array))
    column = _format_values(array)
    return _clear_nulls(array, column) if array.null_count and column.numbers is None else column


def _clear_nulls(array: pa.Array, column: StringColumn) -> StringColumn:
    ends = allocate_int32s(len(array))
    kernels.clear_null_strings(_get_validity(array), array.offset, column.starts, column.ends, ends)
    return StringColumn(column.data, column.starts, ends)


def _is_list(arrow_type: pa.DataType) -> bool:
    return bool(types.is_nested(arrow_type) and arrow_type.num_fields == 1 and not types.is_struct(arrow_type))


def _format_values(array: pa.Array) -> StringColumn:
    """A null's text is arbitrary."""
    arrow_type = array.type
    if not len(array):
        return ConstantColumn(b"", 0)
    if types.is_string(arrow_type) or types.is_binary(arrow_type):
        offsets = _get_values(array, "i", 1)
        data = copy_padded(memoryview(array.buffers()[2] or b"").cast("B")[offsets[0] : offsets[-1]])
        return StringColumn.from_offsets(data, add_constant(offsets, -offsets[0]))
    if types.is_dictionary(arrow_type):
        indexes = array.indices if arrow_type.index_type == pa.int32() else array.indices.cast(pa.int32())
        entry_count = len(array.dictionary)
        if entry_count > len(array) and _MAX_COPIED_DICTIONARY_BYTES < array.dictionary.nbytes < entry_count << 10:
            return format_array(array.dictionary_decode())
        rows = _get_values(indexes, "i")
        if array.null_count:  # Arrow leaves the index of a null undefined.
            null_rows = _select_nulls(array)
            put_values(make_sequence(len(null_rows), 0, 0), null_rows, 0, rows)
        dictionary = format_array(array.dictionary)
        if dictionary.numbers is not None or entry_count > len(array):
            return dictionary.take(rows)
        return DictionaryStrings(dictionary, rows)
    if types.is_integer(arrow_type) and arrow_type != pa.uint64():
        return _format_integers(array if arrow_type == pa.int64() else array.cast(pa.int64()), 0)
    if types.is_float64(arrow_type):
        return _format_doubles(array)
    if types.is_decimal(arrow_type):
        return _format_decimals(array)
    if types.is_timestamp(arrow_type):
        return format_times(
            _get_values(array, "q"), _TICKS_PER_SECOND[arrow_type.unit], b"+00:00" * bool(arrow_type.tz)
        )
    if isinstance(arrow_type, pa.UuidType):
        data = copy_padded(_get_bytes(array.storage).hex().encode())
        spans = [[make_sequence(len(array), offset, 32) for offset in group] for group in _UUID_GROUPS]
        return join_rows([part for group in spans for part in (b"-", StringColumn(data, *group))][1:])
    if isinstance(arrow_type, pa.BaseExtensionType):
        return _format_values(array.storage)
    if types.is_struct(arrow_type):
        return _format_structs(array)
    if _is_list(arrow_type):
        return _format_lists(array)
    return _format_values(array.cast(pa.binary() if _is_binary(arrow_type) else pa.string()))


def _get_validity(array: pa.Array) -> memoryview:
    return memoryview(array.buffers()[0]).cast("B")


def _get_bytes(array: pa.Array, extra_count: int = 0, width: int | None = None) -> memoryview:
    width = width or array.type.byte_width
    return memoryview(array.buffers()[1]).cast("B")[
        width * array.offset : width * (array.offset + len(array) + extra_count)
    ]


def _get_values(array: pa.Array, code: str, extra_count: int = 0) -> memoryview:
    """A copy of an array's values, or with `extra_count` its offsets, as numbers of the `struct` type `code`."""
    source = _get_bytes(array, extra_count, 4 if code == "i" else None)
    values: memoryview = copy_padded(source)[: len(source)].cast(code)  # type: ignore[call-overload]
    return values


def _make_numbers(array: pa.Array, units: memoryview, scales: memoryview, has_statuses: bool) -> DecimalColumn:
    if array.null_count:
        kernels.clear_null_numbers(_get_validity(array), array.offset, units, scales)
    return DecimalColumn(units, scales, has_statuses or array.null_count > 0)


def _format_integers(array: pa.Array, scale: int) -> StringColumn:
    units, scales = allocate_int64s(len(array)), allocate_bytes(len(array))
    fits = kernels.convert_integers(_get_values(array, "q"), array.type.byte_width // 8, scale, units, scales)
    numbers = _make_numbers(array, units, scales, False)
    return NumberStrings(numbers) if fits else format_numbers(numbers)


def _format_doubles(array: pa.Array) -> StringColumn:
    bits, units, scales = _get_values(array, "q"), allocate_int64s(len(array)), allocate_bytes(len(array))
    failure_count = kernels.convert_doubles(bits.cast("B").cast("d"), bits, POWERS_OF_TEN, units, scales)
    numbers = _make_numbers(array, units, scales, failure_count > 0)
    if not (rows := numbers.select_statuses(SCALE_LARGE, SCALE_LARGE)):
        return NumberStrings(numbers)
    column = format_numbers(numbers)
    return column.replace_rows(rows, _format_values(array.take(wrap_int32s(rows)).cast(pa.string())))


def _format_decimals(array: pa.Array) -> StringColumn:
    precision, scale, width = array.type.precision, array.type.scale, array.type.byte_width
    if width >= 8 and 0 <= scale <= precision <= MAX_DIGITS:  # The low word holds the whole value.
        return _format_integers(array, scale)
    column = _format_values(array.cast(pa.string()))
    rows = column.select_containing(b"E")  # Arrow gives a small number an exponent.
    return column.edit_rows(rows, lambda text: format(Decimal(text.decode()), "f").encode())


def _format_structs(array: pa.Array) -> StringColumn:
    parts: list[StringColumn | bytes] = [ConstantColumn(b"{", len(array))]
    for index, (field, child) in enumerate(zip(array.type, array.flatten(), strict=True)):
        name = quote_strings(ConstantColumn(field.name.encode(), 1))[0]
        parts += [b"," * bool(index) + name + b":", _format_json(child)]
    return join_rows([*parts, b"}"])


def _format_lists(array: pa.Array) -> StringColumn:
    is_map = types.is_map(array.type)
    array = array if is_map else array.cast(pa.list_(array.type.value_field))
    offsets = _get_values(array, "i", 1)
    children = array.values.slice(offsets[0], offsets[-1] - offsets[0])
    if is_map:
        keys, values = children.flatten()
        items = join_rows([quote_strings(format_array(keys)), b":", _format_json(values)])
    else:
        items = _format_json(children)
    lists = pa.ListArray.from_arrays(wrap_int32s(add_constant(offsets, -offsets[0])), wrap_binary(items, None))
    bodies = _format_values(pc.binary_join(lists, wrap_binary(ConstantColumn(b",", 1), None)[0]))
    return join_rows([b"{", bodies, b"}"] if is_map else [b"[", bodies, b"]"])


def _format_json(array: pa.Array) -> StringColumn:
    column = _quote_values(format_array(array), array.type)
    rows = _select_nulls(array)
    return column.replace_rows(rows, ConstantColumn(b"null", len(rows)))


def _select_nulls(array: pa.Array) -> Rows:
    if array.null_count in (0, len(array)):
        return make_sequence(array.null_count)
    return select_between(_clear_nulls(array, ConstantColumn(b"x", len(array))).ends, 0, 0)


def _quote_values(column: StringColumn, arrow_type: pa.DataType) -> StringColumn:
    if types.is_dictionary(arrow_type):
        return _quote_values(column, arrow_type.value_type)
    if isinstance(arrow_type, pa.JsonType):
        return column
    if isinstance(arrow_type, pa.BaseExtensionType):
        return _quote_values(column, arrow_type.storage_type)
    if types.is_floating(arrow_type):
        rows = column.select_containing(b"n")
        return column.replace_rows(rows, quote_strings(column.take(rows)))
    predicates = types.is_integer, types.is_decimal, types.is_boolean, types.is_duration, types.is_nested
    return column if any(predicate(arrow_type) for predicate in predicates) else quote_strings(column)


def _is_binary(arrow_type: pa.DataType) -> bool:
    predicates = types.is_binary, types.is_large_binary, types.is_fixed_size_binary, types.is_binary_view
    return any(predicate(arrow_type) for predicate in predicates)
