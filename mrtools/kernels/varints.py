"""Serializes the states of aggregates as zigzag varints, since most of their words are small."""

from typing import Final

from cython import cast, cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, Int32s, Int64s, i64, u64

MAX_VARINT_BYTES: Final = 10
GROUP_ID_BYTES: Final = 4


@cfunc
@inline
@nogil
def write_varint(value: i64, output: Bytes, size: i64) -> i64:
    remaining: u64 = cast(u64, value ^ value >> 63) << 1 | (value < 0)
    while remaining > 0x7F:
        output[size] = remaining & 0x7F | 0x80
        size, remaining = size + 1, remaining >> 7
    output[size] = remaining
    return size + 1


@cfunc
@inline
@nogil
def read_varint(data: Bytes, cursors: Int32s, row: i64) -> i64:
    offset: i64 = cursors[row]
    encoded: u64 = data[offset] & 0x7F
    shift: i64 = 7
    while data[offset] > 0x7F:
        offset += 1
        encoded |= cast(u64, data[offset] & 0x7F) << shift
        shift += 7
    cursors[row] = offset + 1
    return cast(i64, encoded >> 1) ^ -cast(i64, encoded & 1)


def write_words(words: Int64s, width: i64, output: Bytes, offsets: Int32s) -> None:
    """Encode `width` words for each of len(offsets) - 1 rows. Capacity: `output`, MAX_VARINT_BYTES per word."""
    size: i64 = 0
    row: i64
    index: i64
    with nogil:
        offsets[0] = 0
        for row in range(len(offsets) - 1):
            for index in range(width):
                size = write_varint(words[width * row + index], output, size)
            offsets[row + 1] = size


def read_words(data: Bytes, cursors: Int32s, width: i64, words: Int64s) -> None:
    """Decode `width` words at each cursor, and advance it. Capacity: `words`, `width` per cursor."""
    row: i64
    index: i64
    with nogil:
        for row in range(len(cursors)):
            for index in range(width):
                words[width * row + index] = read_varint(data, cursors, row)


def write_lengths(starts: Int32s, ends: Int32s, output: Bytes, offsets: Int32s) -> None:
    """Capacities: `output`, MAX_VARINT_BYTES per row; `offsets`, one more than the rows."""
    row: i64
    with nogil:
        offsets[0] = 0
        for row in range(len(starts)):
            offsets[row + 1] = write_varint(ends[row] - starts[row], output, offsets[row])


def read_strings(data: Bytes, cursors: Int32s, starts: Int32s, ends: Int32s) -> None:
    """Locate the length-prefixed string at each cursor, and advance it. Capacities: one per cursor."""
    row: i64
    length: i64
    with nogil:
        for row in range(len(cursors)):
            length = read_varint(data, cursors, row)
            starts[row] = cursors[row]
            cursors[row] = ends[row] = starts[row] + length


def write_group_ids(group_ids: Int32s, output: Bytes) -> None:
    """Big-endian, so that they sort as numbers. Capacity: GROUP_ID_BYTES per row."""
    row: i64
    index: i64
    with nogil:
        for row in range(len(group_ids)):
            for index in range(GROUP_ID_BYTES):
                output[GROUP_ID_BYTES * row + index] = group_ids[row] >> 24 - 8 * index & 0xFF


def read_group_ids(data: Bytes, starts: Int32s, group_ids: Int32s) -> None:
    """Undo `write_group_ids` at each start. Capacity: one per row."""
    row: i64
    index: i64
    group: i64
    with nogil:
        for row in range(len(starts)):
            group = 0
            for index in range(GROUP_ID_BYTES):
                group = group << 8 | data[starts[row] + index]
            group_ids[row] = group
