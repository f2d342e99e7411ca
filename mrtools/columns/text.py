"""String columns as UTF-8 text. An invalid byte is one character, as under Python's surrogateescape."""

from collections.abc import Callable, Sequence

from mrtools.columns.batch import find_marks
from mrtools.columns.buffers import allocate_bytes, allocate_int32s, copy_padded
from mrtools.columns.rows import MAX_INT32, Rows, add_constant, make_rows, take_values
from mrtools.columns.strings import StringColumn, Translation, join_rows
from mrtools.kernels import strings as string_kernels
from mrtools.kernels import text as kernels
from mrtools.kernels.constants import CR, LF, TAB
lazy from mrtools.columns.hash_table import GroupHashTable

ERRORS = "surrogateescape"
_ESCAPES = Translation({TAB: b"\\t", LF: b"\\n", CR: b"\\r"})
# Editing a whole buffer is this many times as fast per byte as gathering its strings.
_MAX_EXTENT_RATIO = 8


def decode_strings(column: StringColumn) -> list[str]:
    strings = str(join_rows([column, b"\n"]).get_bytes(), "utf-8", ERRORS).split("\n")
    strings.pop()
    return strings if len(strings) == len(column) else [value.decode("utf-8", ERRORS) for value in column.to_list()]


def encode_strings(strings: Sequence[str]) -> StringColumn:
    column = _split_lines("\n".join([*strings, ""]))
    if len(column) == len(strings):
        return column
    return StringColumn.from_values([string.encode("utf-8", ERRORS) for string in strings])


def select_outside(column: StringColumn, low: int, is_ascii: bool) -> Rows:
    """The rows with a byte below `low`, or with `is_ascii` one above 127."""
    rows = allocate_int32s(len(column))
    return rows[: kernels.select_outside(column.data, column.starts, column.ends, low, is_ascii, rows)]


def select_substring(column: StringColumn, value: bytes, is_prefix: bool = False) -> Rows:
    """The rows that hold, or start with, a non-empty value."""
    rows, max_offset = allocate_int32s(len(column)), 0 if is_prefix else MAX_INT32
    arguments = column.data, column.starts, column.ends, copy_padded(value), len(value)
    return rows[: kernels.select_substring(*arguments, max_offset, rows)]


def escape_controls(column: StringColumn) -> StringColumn:
    r"""Write tab, LF and CR as \t, \n and \r, for bare records."""
    return column.translate(_ESCAPES) if select_outside(column, CR + 1, is_ascii=False) else column


def lower_strings(column: StringColumn) -> StringColumn:
    if not column:
        return column
    size = string_kernels.find_extent(column.starts, column.ends)[1]
    if size > _MAX_EXTENT_RATIO * (column.measure_bytes() + len(column)):
        column = join_rows([column])
        size = column.measure_bytes()
    lowered = StringColumn(allocate_bytes(size), column.starts, column.ends)
    if not kernels.convert_to_lower_case(column.data, size, lowered.data) or not (
        rows := select_outside(column, 0, True)
    ):
        return lowered
    others = column.take(rows)
    replacements = _split_lines(str(join_rows([others, b"\n"]).get_bytes(), "utf-8", ERRORS).lower())
    if len(replacements) != len(rows):
        replacements = encode_strings([*map(str.lower, decode_strings(others))])
    return lowered.replace_rows(rows, replacements)


def slice_characters(column: StringColumn, start: int | None, stop: int | None) -> StringColumn:
    """Python's `text[start:stop]`."""
    sliced = StringColumn(column.data, allocate_int32s(len(column)), allocate_int32s(len(column)))
    bounds = start or 0, MAX_INT32 if stop is None else stop
    kernels.slice_characters(column.data, column.starts, column.ends, *bounds, sliced.starts, sliced.ends)
    return sliced


def convert_decimal_commas(column: StringColumn) -> StringColumn:
    """`1.234,5` as `1234.5`. What is not a number in that style stays as it is."""
    data, offsets = allocate_bytes(column.measure_bytes()), allocate_int32s(len(column) + 1)
    kernels.convert_decimal_commas(column.data, column.starts, column.ends, data, offsets)
    return StringColumn.from_offsets(data, offsets)


def mask_digits(column: StringColumn) -> StringColumn:
    """Each string with 0 for every digit. A column of dates has few distinct results."""
    masked = join_rows([column])
    kernels.mask_digits(masked.data, masked.measure_bytes())
    return masked


def map_distinct(column: StringColumn, classify: Callable[[StringColumn], Sequence[int]]) -> Rows:
    """Each row's class. `classify` gets the distinct strings, and returns the class of each."""
    table = GroupHashTable()
    group_ids = table.find_or_insert(column)
    return take_values(make_rows(classify(table.get_keys())), group_ids)


def _split_lines(text: str) -> StringColumn:
    encoded = text.encode("utf-8", ERRORS)
    data = copy_padded(encoded)
    marks = find_marks(data, len(encoded), LF, LF, LF)
    return StringColumn(data, add_constant(marks[:-1], 1), marks[1:])
