"""Searches and edits of the text in string columns: substrings, letter case, slices and decimal commas.

A `select_` kernel writes the indexes of the matching rows and returns their count; `rows` has room for every row.
"""

from typing import Final

import cython
from cython import cast, cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, Int32s, i64, u8, u64
from mrtools.kernels.constants import SPACE
from mrtools.kernels.primitives import (
    HIGH_BITS_MASK,
    LOW_BITS_MASK,
    are_equal,
    find_first_match,
    load_word,
    make_prefix_mask,
    match_byte,
)

ZERO: Final = 48
POINT: Final = 46
COMMA: Final = 44


@cfunc
@inline
@nogil
def find_bytes_outside(data: Bytes, start: i64, end: i64, low: u64, high_bits: u64) -> u64:
    """Non-zero if data[start:end] has a byte below `low`, which is at most 128, or with a bit of `high_bits`."""
    found: u64 = 0
    word: u64
    while True:
        word = load_word(data, start)
        found |= (~((word | HIGH_BITS_MASK) - low * LOW_BITS_MASK | word) & HIGH_BITS_MASK | word & high_bits) & (
            make_prefix_mask(end - start)
        )
        start += 8
        if start >= end:
            return found


def select_outside(data: Bytes, starts: Int32s, ends: Int32s, low: u8, is_ascii: cython.bint, rows: Int32s) -> i64:
    """Select the rows with a byte below `low`, which is at most 128, or with `is_ascii` one above 127."""
    high_bits: u64 = HIGH_BITS_MASK if is_ascii else 0
    count: i64 = 0
    row: i64
    with nogil:
        for row in range(len(starts)):
            rows[count] = row
            count += find_bytes_outside(data, starts[row], ends[row], low, high_bits) != 0
    return count


@cfunc
@inline
@nogil
def has_substring(data: Bytes, start: i64, last_start: i64, value: Bytes, length: i64) -> cython.bint:
    """Tests the first and the last byte of eight positions at a time."""
    matches: u64
    while start <= last_start:
        matches = match_byte(load_word(data, start), value[0]) & make_prefix_mask(last_start + 1 - start)
        matches &= match_byte(load_word(data, start + length - 1), value[length - 1])
        while matches:
            if are_equal(data, start + find_first_match(matches), value, 0, length):
                return True
            matches &= matches - 1
        start += 8
    return False


def select_substring(
    data: Bytes, starts: Int32s, ends: Int32s, value: Bytes, length: i64, max_offset: i64, rows: Int32s
) -> i64:
    """Select the rows that hold the non-empty value[:length] at an offset of at most `max_offset`."""
    count: i64 = 0
    row: i64
    with nogil:
        for row in range(len(starts)):
            rows[count] = row
            count += has_substring(data, starts[row], min(ends[row] - length, starts[row] + max_offset), value, length)
    return count


def match_classes(
    data: Bytes,
    starts: Int32s,
    ends: Int32s,
    tables: Bytes,
    counts: Int32s,
    group_bounds: Int32s,
    step_offsets: Int32s,
    rows: Int32s,
    output: Int32s,
) -> i64:
    """Find the leftmost matches of a sequence of steps that do not overlap; return their count.

    Step s takes as many bytes b with tables[256 * s + b] as it can, from counts[2 * s] to counts[2 * s + 1]; the first
    step takes at least one. For match m, output[i * len(rows) + m] is the offset at which step group_bounds[i] starts.
    Capacities: `step_offsets`, the steps + 1; `rows`, the matches; `output`, len(rows) * len(group_bounds).
    """
    step_count: i64 = len(counts) // 2
    count: i64 = 0
    row: i64
    start: i64
    end: i64
    offset: i64
    limit: i64
    step: i64
    index: i64
    with nogil:
        for row in range(len(starts)):
            start, end = starts[row], ends[row]
            while True:
                while start < end and not tables[data[start]]:
                    start += 1
                if start >= end:
                    break
                offset, step = start, 0
                while step < step_count:
                    step_offsets[step], limit = offset, min(end, offset + counts[2 * step + 1])
                    while offset < limit and tables[256 * step + data[offset]]:
                        offset += 1
                    step_offsets[step + 1] = offset
                    if offset - step_offsets[step] < counts[2 * step]:
                        break
                    step += 1
                if step == step_count:
                    rows[count] = row
                    for index in range(len(group_bounds)):
                        output[index * len(rows) + count] = step_offsets[group_bounds[index]]
                    count, start = count + 1, offset
                elif step_offsets[1] - start < counts[1]:  # Any later start in the first step's run fails alike.
                    start = step_offsets[1]
                else:
                    start += 1
    return count


def convert_to_lower_case(data: Bytes, size: i64, output: Bytes) -> cython.bint:
    """Copy data[:size] with A to Z in lower case; return whether it has a byte above 127."""
    union: u8 = 0
    index: i64
    byte: u8
    with nogil:
        for index in range(size):
            byte = data[index]
            output[index] = byte | (32 if cast(u8, (byte - ord("A")) & 0xFF) < 26 else 0)
            union |= byte
    return union > 127


def mask_digits(data: Bytes, size: i64) -> None:
    """Replace every digit by 0."""
    index: i64
    with nogil:
        for index in range(size):
            data[index] = ZERO if cast(u8, (data[index] - ZERO) & 0xFF) < 10 else data[index]


@cfunc
@inline
@nogil
def measure_character(data: Bytes, start: i64, end: i64) -> i64:
    """The length of the UTF-8 sequence at `start`. A byte that starts no valid one is a character, as in Python."""
    lead: u8 = data[start]
    if lead < 0xC2 or lead > 0xF4:
        return 1
    length: i64 = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    low: u8 = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
    high: u8 = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
    index: i64
    if start + length > end or not low <= data[start + 1] <= high:
        return 1
    for index in range(2, length):
        if data[start + index] & 0xC0 != 0x80:
            return 1
    return length


@cfunc
@nogil
def find_character(data: Bytes, start: i64, end: i64, position: i64) -> i64:
    """The offset of a bound of a Python slice."""
    offset: i64 = start
    if position < 0:
        while offset < end:
            offset, position = offset + measure_character(data, offset, end), position + 1
    while start < end and position > 0:
        start, position = start + measure_character(data, start, end), position - 1
    return start


def slice_characters(
    data: Bytes, starts: Int32s, ends: Int32s, first: i64, stop: i64, output_starts: Int32s, output_ends: Int32s
) -> None:
    """Write the bounds of Python's text[first:stop] for each row."""
    row: i64
    start: i64
    end: i64
    low: i64
    high: i64
    with nogil:
        for row in range(len(starts)):
            start, end = starts[row], ends[row]
            if find_bytes_outside(data, start, end, 0, HIGH_BITS_MASK):
                low, high = find_character(data, start, end, first), find_character(data, start, end, stop)
            else:
                low = max(start, end + first) if first < 0 else min(end, start + first)
                high = max(start, end + stop) if stop < 0 else min(end, start + stop)
            output_starts[row], output_ends[row] = low, max(low, high)


@cfunc
@inline
@nogil
def skip_range(data: Bytes, offset: i64, end: i64, low: u8, high: u8) -> i64:
    while offset < end and low <= data[offset] <= high:
        offset += 1
    return offset


@cfunc
@inline
@nogil
def skip_sign(data: Bytes, offset: i64, end: i64) -> i64:
    return offset + (offset < end and (data[offset] == ord("-") or data[offset] == ord("+")))


@cfunc
@nogil
def has_decimal_comma_style(data: Bytes, start: i64, end: i64) -> cython.bint:
    """Whether the text is like 1234,5 or 1.234,5, with an optional sign, exponent and surrounding spaces."""
    start = skip_sign(data, skip_range(data, start, end, SPACE, SPACE), end)
    offset: i64 = skip_range(data, start, end, ZERO, ZERO + 9)
    if 0 < offset - start <= 3 and data[start] != ZERO:
        while offset < end and data[offset] == POINT:
            start, offset = offset + 1, skip_range(data, offset + 1, end, ZERO, ZERO + 9)
            if offset - start != 3:
                return False
    if offset < end and data[offset] == COMMA:
        start, offset = offset + 1, skip_range(data, offset + 1, end, ZERO, ZERO + 9)
        if offset == start:
            return False
    if offset < end and data[offset] | 0x20 == ord("e"):
        start = skip_sign(data, offset + 1, end)
        offset = skip_range(data, start, end, ZERO, ZERO + 9)
        if offset == start:
            return False
    return skip_range(data, offset, end, SPACE, SPACE) == end


def convert_decimal_commas(data: Bytes, starts: Int32s, ends: Int32s, output: Bytes, offsets: Int32s) -> None:
    """Copy each row, with 1.234,5 as 1234.5. Capacities: `output`, the total length; `offsets`, the rows + 1."""
    size: i64 = 0
    row: i64
    index: i64
    is_number: cython.bint
    with nogil:
        for row in range(len(starts)):
            offsets[row] = size
            is_number = has_decimal_comma_style(data, starts[row], ends[row])
            for index in range(starts[row], ends[row]):
                output[size] = POINT if is_number and data[index] == COMMA else data[index]
                size += not (is_number and data[index] == POINT)
        offsets[len(starts)] = size
