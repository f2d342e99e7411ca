"""States as the values of shuffle entries: varints and length-prefixed strings, one after another."""

from mrtools.columns.buffers import allocate_bytes, allocate_int32s, allocate_int64s
from mrtools.columns.rows import Rows, add_constant
from mrtools.columns.sort_keys import view_fixed_width
from mrtools.columns.strings import ConstantColumn, StringColumn
from mrtools.kernels import varints as kernels


def encode_words(words: memoryview, width: int, row_count: int) -> StringColumn:
    data, offsets = allocate_bytes(kernels.MAX_VARINT_BYTES * width * row_count), allocate_int32s(row_count + 1)
    kernels.write_words(words, width, data, offsets)
    return StringColumn.from_offsets(data, offsets)


def encode_strings(strings: StringColumn) -> list[StringColumn]:
    if not strings.measure_bytes():
        return [ConstantColumn(b"\0", len(strings))]
    data, offsets = allocate_bytes(kernels.MAX_VARINT_BYTES * len(strings)), allocate_int32s(len(strings) + 1)
    kernels.write_lengths(strings.starts, strings.ends, data, offsets)
    return [StringColumn.from_offsets(data, offsets), strings]


def encode_group_ids(group_ids: Rows) -> StringColumn:
    """Key prefixes that sort as the ids do."""
    data = allocate_bytes(kernels.GROUP_ID_BYTES * len(group_ids))
    kernels.write_group_ids(group_ids, data)
    return view_fixed_width(data, len(group_ids), kernels.GROUP_ID_BYTES)


def split_group_ids(keys: StringColumn) -> tuple[Rows, StringColumn]:
    """The group id that each key starts with, and the rest of the key."""
    group_ids = allocate_int32s(len(keys))
    kernels.read_group_ids(keys.data, keys.starts, group_ids)
    return group_ids, StringColumn(keys.data, add_constant(keys.starts, kernels.GROUP_ID_BYTES), keys.ends)


class StateReader:
    """Reads the same sequence of parts from every row."""

    def __init__(self, values: StringColumn) -> None:
        self._data, self._cursors = values.data, add_constant(values.starts, 0)

    def __len__(self) -> int:
        return len(self._cursors)

    def read_words(self, width: int) -> memoryview:
        words = allocate_int64s(width * len(self))
        kernels.read_words(self._data, self._cursors, width, words)
        return words

    def read_strings(self) -> StringColumn:
        starts, ends = allocate_int32s(len(self)), allocate_int32s(len(self))
        kernels.read_strings(self._data, self._cursors, starts, ends)
        return StringColumn(self._data, starts, ends)
