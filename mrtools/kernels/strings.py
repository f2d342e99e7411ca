"""Comparisons, copies and edits of string columns. String r of a column is data[starts[r]:ends[r]].

A `select_` kernel writes the indexes of the matching rows and returns their count; `rows` has room for every row.
"""

from typing import Final

import cython
from cython import cast, cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, Int32s, UInt64s, i32, i64, u8, u64
from mrtools.kernels.constants import EQUAL, GREATER, LESS
from mrtools.kernels.primitives import HALF_WORD_MASK, are_equal, compare_bytes, copy_bytes, store_word

MAX_JOINED_COLUMNS: Final = 4


def measure_strings(starts: Int32s, ends: Int32s) -> i64:
    """The total length."""
    total: i64 = 0
    row: i64
    with nogil:
        for row in range(len(starts)):
            total += ends[row] - starts[row]
    return total


def find_extent(starts: Int32s, ends: Int32s) -> tuple[int, int]:
    """The least start and the greatest end of one or more strings."""
    start: i32 = starts[0]
    end: i32 = ends[0]
    row: i64
    with nogil:
        for row in range(len(starts)):
            start = min(start, starts[row])
            end = max(end, ends[row])
    return start, end


def select_equal(data: Bytes, starts: Int32s, ends: Int32s, value: Bytes, length: i64, rows: Int32s) -> i64:
    count: i64 = 0
    row: i64
    with nogil:
        for row in range(len(starts)):
            rows[count] = row
            if length <= 16:  # Cheaper than a branch on the row's length.
                count += (ends[row] - starts[row] == length) & are_equal(data, starts[row], value, 0, length)
            elif ends[row] - starts[row] == length:
                count += are_equal(data, starts[row], value, 0, length)
    return count


def select_compared(
    data: Bytes,
    starts: Int32s,
    ends: Int32s,
    other: Bytes,
    other_starts: Int32s,
    other_ends: Int32s,
    outcomes: i64,
    rows: Int32s,
) -> i64:
    """Select the rows whose comparison with the same row of the other column has one of the `outcomes` bits."""
    count: i64 = 0
    row: i64
    order: i64
    with nogil:
        for row in range(len(starts)):
            order = compare_bytes(data, starts[row], ends[row], other, other_starts[row], other_ends[row])
            rows[count] = row
            count += outcomes & ((order < 0) * LESS | (order == 0) * EQUAL | (order > 0) * GREATER) != 0
    return count


def select_containing(data: Bytes, starts: Int32s, ends: Int32s, byte_set: Bytes, rows: Int32s) -> i64:
    """Select the rows that hold a byte b with byte_set[b] == 1."""
    count: i64 = 0
    row: i64
    index: i64
    found: u8
    with nogil:
        for row in range(len(starts)):
            found = 0
            for index in range(starts[row], ends[row]):
                found |= byte_set[data[index]]
            rows[count] = row
            count += found
    return count


def find_run_bounds(data: Bytes, starts: Int32s, ends: Int32s, bounds: Int32s) -> i64:
    """Write the first row of each run of equal strings, then the row count; return the number of runs.

    Capacity: `bounds`, one more than the rows, of which there is at least one.
    """
    count: i64 = 1
    row: i64
    length: i64
    with nogil:
        bounds[0] = 0
        for row in range(1, len(starts)):
            length = min(ends[row] - starts[row], ends[row - 1] - starts[row - 1])
            bounds[count] = row
            count += 1 - (
                (ends[row] - starts[row] == ends[row - 1] - starts[row - 1])
                & are_equal(data, starts[row], data, starts[row - 1], length)
            )
        bounds[count] = len(starts)
    return count


@cfunc
@inline
@nogil
def append_field(data: Bytes, start: i64, end: i64, suffix: u64, suffix_length: i64, output: Bytes, size: i64) -> i64:
    copy_bytes(data, start, output, size, end - start)
    store_word(output, size + end - start, suffix)
    return size + end - start + suffix_length


def join_columns(
    column_count: i64,
    data_0: Bytes,
    starts_0: Int32s,
    ends_0: Int32s,
    data_1: Bytes,
    starts_1: Int32s,
    ends_1: Int32s,
    data_2: Bytes,
    starts_2: Int32s,
    ends_2: Int32s,
    data_3: Bytes,
    starts_3: Int32s,
    ends_3: Int32s,
    suffixes: UInt64s,
    output: Bytes,
    offsets: Int32s,
) -> None:
    """Concatenate each row of the first `column_count` columns; row r becomes output[offsets[r]:offsets[r + 1]].

    Column c is followed by the first suffixes[2 * c + 1] bytes of the little-endian word suffixes[2 * c].
    Capacities: `output`, the total length; `offsets`, one more than the rows.
    """
    words = cython.declare(cython.ulonglong[4])
    lengths = cython.declare(cython.longlong[4])
    size: i64 = 0
    row: i64
    with nogil:
        for row in range(column_count):
            words[row], lengths[row] = suffixes[2 * row], suffixes[2 * row + 1]
        for row in range(len(starts_0)):
            offsets[row] = size
            size = append_field(data_0, starts_0[row], ends_0[row], words[0], lengths[0], output, size)
            if column_count > 1:
                size = append_field(data_1, starts_1[row], ends_1[row], words[1], lengths[1], output, size)
            if column_count > 2:
                size = append_field(data_2, starts_2[row], ends_2[row], words[2], lengths[2], output, size)
            if column_count > 3:
                size = append_field(data_3, starts_3[row], ends_3[row], words[3], lengths[3], output, size)
        offsets[len(starts_0)] = size


def translate_strings(
    data: Bytes, starts: Int32s, ends: Int32s, table: UInt64s, output: Bytes, offsets: Int32s
) -> None:
    """Replace each byte b by the low bytes of table[b], whose top byte is their number, up to 7.

    Capacities: `output`, the total length times the longest replacement; `offsets`, one more than the rows.
    """
    size: i64 = 0
    row: i64
    index: i64
    replacement: u64
    with nogil:
        for row in range(len(starts)):
            offsets[row] = size
            for index in range(starts[row], ends[row]):
                replacement = table[data[index]]
                store_word(output, size, replacement)
                size += cast(i64, replacement >> 56)
        offsets[len(starts)] = size


def invert_bytes(data: Bytes, size: i64) -> None:
    index: i64
    with nogil:
        for index in range(size):
            data[index] ^= 0xFF


def unescape_keys(data: Bytes, starts: Int32s, ends: Int32s, output: Bytes, offsets: Int32s) -> None:
    """Undo the escapes of a key field: 01 01 is the byte 00, and 01 02 the byte 01.

    Capacities: `output`, the total length; `offsets`, one more than the rows.
    """
    size: i64 = 0
    row: i64
    index: i64
    is_escape: i64
    with nogil:
        for row in range(len(starts)):
            offsets[row] = size
            index = starts[row]
            while index < ends[row]:
                is_escape = data[index] == 1
                output[size] = (data[index + is_escape] - is_escape) & 0xFF
                size, index = size + 1, index + 1 + is_escape
        offsets[len(starts)] = size


def write_partitions(data: Bytes, starts: Int32s, ends: Int32s, partition_count: u64, output: Bytes) -> None:
    """Write each string's partition under Hadoop's default hash, as 4 big-endian bytes. Capacity: 4 per row."""
    row: i64
    index: i64
    digest: u64
    with nogil:
        for row in range(len(starts)):
            digest = 1
            for index in range(starts[row], ends[row]):
                digest = (31 * digest + (data[index] ^ 0x80) + HALF_WORD_MASK - 127) & HALF_WORD_MASK  # Signed bytes.
            digest = cast(cython.uint, digest & 0x7FFFFFFF) % cast(cython.uint, partition_count)
            for index in range(4):
                output[4 * row + index] = digest >> 24 - 8 * index & 0xFF
