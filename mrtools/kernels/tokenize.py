"""Finds the lines, fields and words of a block.

A block's *marks* are the offsets of its separators and LFs, after a first mark of -1. Row r owns the marks from
row_marks[r] + 1 to row_marks[r + 1]; field i of the row lies between marks[row_marks[r] + i] and the next mark.
"""

from typing import Final

import cython
from cython import cast, cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, Int32s, ReadOnlyBytes, i64, u8, u64
from mrtools.kernels.constants import CANCEL, CR, LF, TAB
from mrtools.kernels.primitives import LOW_BITS_MASK, copy_bytes, find_byte, load_word, multiply_words

PACK_MULTIPLIER: Final = 0x0102040810204080
DE_BRUIJN_MULTIPLIER: Final = 0x03F79D71B4CB0A89
FLAG_COUNT: Final = 2048
BOM_WORD: Final = 0xBFBBEF
BIT_INDEXES = memoryview(bytearray(sorted(range(64), key=lambda bit: (DE_BRUIJN_MULTIPLIER << bit) % 2**64 >> 58)))


@cfunc
@inline
@nogil
def pack_flags(flags: Bytes, offset: i64) -> u64:
    """64 flags of 0 or 1, as bits."""
    bits: u64 = 0
    lane: i64
    for lane in range(0, 64, 16):
        bits |= multiply_words(load_word(flags, offset + lane), PACK_MULTIPLIER) >> 56 << lane
        bits |= multiply_words(load_word(flags, offset + lane + 8), PACK_MULTIPLIER) >> 56 << lane + 8
    return bits


@cfunc
@inline
@nogil
def count_flags(flags: Bytes, offset: i64) -> i64:
    """How many of 64 flags are 1."""
    total: u64 = 0
    lane: i64
    for lane in range(0, 64, 16):
        total += load_word(flags, offset + lane) + load_word(flags, offset + lane + 8)
    return multiply_words(total, LOW_BITS_MASK) >> 56


@cfunc
@inline
@nogil
def write_marks(bits: u64, bit_count: i64, base: i64, bit_indexes: Bytes, marks: Int32s, count: i64) -> cython.void:
    """Write the offset of each set bit at marks[count:], four at a time, which mispredicts less than one by one."""
    end: i64 = count + bit_count
    lane: i64
    while count < end:
        for lane in range(4):
            marks[count + lane] = base + bit_indexes[multiply_words(bits & ~(bits - 1), DE_BRUIJN_MULTIPLIER) >> 58]
            bits &= bits - 1
        count += 4


def find_marks(data: Bytes, size: i64, low: u8, high: u8, extra: u8, flags: Bytes, marks: Int32s) -> i64:
    """Write -1, then the offset of each byte that is in low..high or equals `extra`. Return the number written.

    Capacities: `flags`, FLAG_COUNT; `marks`, size + 72.
    """
    bit_indexes: Bytes = BIT_INDEXES
    span: u8 = high - low
    count: i64 = 1
    base: i64
    index: i64
    flag_count: i64
    bit_count: i64
    byte: u8
    with nogil:
        marks[0] = -1
        for base in range(0, size, FLAG_COUNT):
            flag_count = min(FLAG_COUNT, (size - base + 63) & ~63)
            for index in range(flag_count):
                byte = data[base + index]
                flags[index] = (cast(u8, (byte - low) & 0xFF) <= span) | (byte == extra)
            for index in range(0, flag_count, 64):
                bit_count = count_flags(flags, index)
                if bit_count:
                    write_marks(pack_flags(flags, index), bit_count, base + index, bit_indexes, marks, count)
                    count += bit_count
        while marks[count - 1] >= size:
            count -= 1
    return count


def has_byte_between(data: Bytes, start: i64, end: i64, low: u8, high: u8) -> cython.bint:
    span: u8 = high - low
    least: u8 = 0xFF
    index: i64
    with nogil:
        for index in range(start, end):
            least = min(least, cast(u8, (data[index] - low) & 0xFF))
    return start < end and least <= span


@cfunc
@inline
@nogil
def needs_cleaning(byte: u8) -> u8:
    return (byte == CR) | (byte == CANCEL) | (byte == 0xEF)


def scan_lines(data: ReadOnlyBytes, size: i64) -> tuple[int, bool]:
    """Count the LFs, and report whether the block holds a CR, a CANCEL byte or the first byte of a byte-order mark.

    `data` needs no padding.
    """
    total: i64 = 0
    base: i64
    index: i64
    count: u8
    found: u8 = 0
    with nogil:
        for base in range(0, size - 239, 240):
            count = 0  # A byte-wide counter vectorizes best.
            for index in range(240):
                count += data[base + index] == LF
                found |= needs_cleaning(data[base + index])
            total += count
        for index in range(size - size % 240, size):
            total += data[index] == LF
            found |= needs_cleaning(data[index])
    return total, found != 0


def clean_lines(data: Bytes, marks: Int32s, output: Bytes) -> i64:
    """Copy the lines that end at `marks`, without leading byte-order marks and trailing CRs; return the new size.

    Capacity: `output`, the size of the block.
    """
    size: i64 = 0
    row: i64
    start: i64
    end: i64
    with nogil:
        for row in range(len(marks) - 1):
            start, end = marks[row] + 1, marks[row + 1]
            while load_word(data, start) & 0xFFFFFF == BOM_WORD:
                start += 3
            while end > start and data[end - 1] == CR:
                end -= 1
            copy_bytes(data, start, output, size, end - start)
            size += end - start + 1
            output[size - 1] = LF
    return size


def find_last_byte(data: Bytes, start: i64, end: i64, byte: u8) -> i64:
    """The offset of the last `byte` in data[start:end], or -1."""
    with nogil:
        while end > start and data[end - 1] != byte:
            end -= 1
    return end - 1 if end > start else -1


def find_first_byte(data: Bytes, start: i64, end: i64, byte: u8) -> i64:
    """The offset of the first `byte` in data[start:end], or `end`."""
    with nogil:
        end = find_byte(data, start, end, byte)
    return end  # noqa: RET504 (returning needs the GIL)


def index_rows(data: Bytes, marks: Int32s, row_marks: Int32s) -> tuple[int, int]:
    """Fill `row_marks`; return the least and the greatest number of fields in a row.

    Capacity: `row_marks`, exactly the number of LF marks + 1. The last mark is an LF.
    """
    row_count: i64 = len(row_marks) - 1
    min_width: i64 = (len(marks) - 1) // max(row_count, 1)
    max_width: i64 = min_width
    mismatches: i64 = min_width * row_count != len(marks) - 1
    row: i64
    index: i64
    with nogil:
        row_marks[0] = 0
        if not mismatches:  # Most blocks have one width, which takes a load per row to confirm.
            for row in range(1, row_count + 1):
                row_marks[row] = row * min_width
                mismatches |= data[marks[row * min_width]] ^ LF
        if mismatches:
            row = 1
            for index in range(1, len(marks)):
                row_marks[row] = index
                row += data[marks[index]] == LF
            for row in range(row_count):
                min_width = min(min_width, row_marks[row + 1] - row_marks[row])
                max_width = max(max_width, row_marks[row + 1] - row_marks[row])
    return min_width, max_width


def extract_span(marks: Int32s, row_marks: Int32s, first: i64, last: i64, starts: Int32s, ends: Int32s) -> None:
    """Write the bounds of fields `first` to `last` of each row; a row without them gets an empty span at its end."""
    row: i64
    row_start: i64
    row_end: i64
    end: i64
    with nogil:
        for row in range(len(starts)):
            row_start, row_end = row_marks[row], row_marks[row + 1]
            end = marks[min(row_start + last + 1, row_end)]
            starts[row] = min(marks[min(row_start + first, row_end)] + 1, end)
            ends[row] = end


def find_first_field_ends(data: Bytes, starts: Int32s, ends: Int32s, field_ends: Int32s) -> None:
    """Write the offset of the first tab of each LF-terminated line, or else of that LF."""
    row: i64
    with nogil:
        for row in range(len(starts)):
            field_ends[row] = find_byte(data, starts[row], ends[row] - 1, TAB)


def split_words(marks: Int32s, starts: Int32s, ends: Int32s) -> i64:
    """Write the bounds of the non-empty spans between marks; return their count. Capacities: len(marks)."""
    count: i64 = 0
    index: i64
    start: i64
    end: i64
    with nogil:
        for index in range(1, len(marks)):
            start, end = marks[index - 1] + 1, marks[index]
            starts[count] = start
            ends[count] = end
            count += end > start
    return count
