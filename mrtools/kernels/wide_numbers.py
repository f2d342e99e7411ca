"""Parses and orders numbers that need two limbs: 64-bit ids, nanosecond times, doubles printed with 19 digits.

A column that has one holds every row as a state of DECIMAL_WORDS, whose count is 0 if the row has no such number.
`powers` is the table of 10**0 to 10**MAX_DIGITS.
"""

from typing import Final

import cython
from cython import cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, Int32s, Int64s, i64
from mrtools.kernels.constants import EQUAL, GREATER, LESS, MAX_DIGITS, MAX_SCALE, SCALE_WIDE, SPACE
from mrtools.kernels.decimal_states import COUNT, DECIMAL_WORDS, LIMB_BASE, LIMBS, SCALE
from mrtools.kernels.limbs import compare_states, copy_number, get_state_sign, normalize_state
from mrtools.kernels.numbers import (
    MAX_EXPONENT,
    MINUS,
    PLUS,
    SORT_EXPONENT_BIAS,
    SORT_HEAD_BYTES,
    SORT_ZERO,
    ZERO,
    is_digit,
    parse_chunk,
    write_sort_head,
)

MAX_SORT_KEY_BYTES: Final = SORT_HEAD_BYTES + MAX_DIGITS + 1
FIRST_DIGIT_UNIT: Final = LIMB_BASE // 10


@cfunc
@inline
@nogil
def append_digits(states: Int64s, start: i64, digits: i64, digit_count: i64, powers: Int64s) -> cython.bint:
    """Multiply a magnitude by 10**digit_count, where that is at most LIMB_BASE, and add `digits`; False on overflow."""
    limit: i64 = powers[MAX_DIGITS - digit_count]
    low: i64 = states[start + LIMBS]
    if states[start + LIMBS + 1] >= limit:
        return False
    carry: i64 = low // limit if low >= limit else 0
    states[start + LIMBS] = (low - carry * limit) * powers[digit_count] + digits
    states[start + LIMBS + 1] = states[start + LIMBS + 1] * powers[digit_count] + carry
    return True


@cfunc
@inline
@nogil
def parse_exponent(data: Bytes, offset: i64, end: i64) -> i64:
    """The signed integer among what follows a number's digits, or 0."""
    exponent: i64 = 0
    sign: i64 = 1
    index: i64
    for index in range(offset, end):
        if is_digit(data[index]):
            exponent = min(10 * exponent + data[index] - ZERO, MAX_EXPONENT)
        elif data[index] == MINUS:
            sign = -1
    return sign * exponent


@cfunc
@inline
@nogil
def parse_wide(data: Bytes, offset: i64, end: i64, powers: Int64s, states: Int64s, start: i64) -> cython.bint:
    """Parse a well-formed number into a state of zeros. Return whether it fits."""
    while data[offset] == SPACE:
        offset += 1
    sign: i64 = -1 if data[offset] == MINUS else 1
    point_end: i64 = -1
    length: i64 = 8
    chunk: i64
    offset += data[offset] == MINUS or data[offset] == PLUS
    while offset < end and length:
        length = min(length, end - offset)
        chunk = parse_chunk(data, offset, length)
        if chunk < 0:  # The digits end within it.
            length //= 2
            continue
        if not append_digits(states, start, chunk >> 8, length - (chunk >> 4 & 1), powers):
            return False
        offset += length
        point_end = offset - (chunk & 15) if chunk & 16 else point_end
    scale: i64 = (offset - point_end if point_end >= 0 else 0) - parse_exponent(data, offset, end)
    while scale < 0:
        length = min(-scale, MAX_DIGITS)
        if not append_digits(states, start, 0, length, powers):
            return False
        scale += length
    states[start + SCALE] = scale
    states[start + LIMBS] *= sign
    states[start + LIMBS + 1] *= sign
    return scale <= MAX_SCALE


def widen_decimals(units: Int64s, scales: Bytes, states: Int64s) -> None:
    """Write the state of each row; one with a status gets zeros. Capacity: DECIMAL_WORDS per row."""
    row: i64
    start: i64
    with nogil:
        for row in range(len(units)):
            start = DECIMAL_WORDS * row
            states[start + COUNT] = scales[row] <= MAX_SCALE
            states[start + SCALE] = scales[row] * (scales[row] <= MAX_SCALE)
            states[start + LIMBS], states[start + LIMBS + 1] = units[row], 0


def parse_wide_rows(
    data: Bytes, starts: Int32s, ends: Int32s, rows: Int32s, powers: Int64s, scales: Bytes, states: Int64s
) -> i64:
    """After `widen_decimals`, make SCALE_WIDE those of the SCALE_LARGE `rows` that fit a state; return their count."""
    wide_count: i64 = 0
    index: i64
    row: i64
    start: i64
    with nogil:
        for index in range(len(rows)):
            row, start = rows[index], DECIMAL_WORDS * cython.cast(i64, rows[index])
            if parse_wide(data, starts[row], ends[row], powers, states, start):
                states[start + COUNT], scales[row] = 1, SCALE_WIDE
                wide_count += 1
            else:
                states[start + SCALE] = states[start + LIMBS] = states[start + LIMBS + 1] = 0
    return wide_count


def take_states(states: Int64s, rows: Int32s, output: Int64s) -> None:
    """Capacity: DECIMAL_WORDS per row."""
    index: i64
    start: i64
    with nogil:
        for index in range(len(rows)):
            start = DECIMAL_WORDS * cython.cast(i64, rows[index])
            output[DECIMAL_WORDS * index + COUNT] = states[start + COUNT]
            copy_number(states, start, output, DECIMAL_WORDS * index)


def compare_rows(states: Int64s, other_states: Int64s, powers: Int64s, outcomes: Int32s) -> None:
    """Write LESS, EQUAL or GREATER for each of len(outcomes) pairs of rows, or 0 if either has no number."""
    start: i64
    row: i64
    order: i64
    with nogil:
        for row in range(len(outcomes)):
            start = DECIMAL_WORDS * row
            order = compare_states(states, start, other_states, start, powers)
            outcomes[row] = LESS if order < 0 else GREATER if order else EQUAL
            outcomes[row] *= states[start + COUNT] & other_states[start + COUNT]


def select_bounded(states: Int64s, bounds: Int64s, rows: Int32s) -> i64:
    """Write those of len(rows) rows whose number is within the bounds of its scale; return their count.

    For each scale, `bounds` has the low and the high limb of the least units, and then of the greatest.
    """
    count: i64 = 0
    row: i64
    offset: i64
    low: i64
    high: i64
    with nogil:
        for row in range(len(rows)):
            offset, rows[count] = 4 * states[DECIMAL_WORDS * row + SCALE], row
            low, high = states[DECIMAL_WORDS * row + LIMBS], states[DECIMAL_WORDS * row + LIMBS + 1]
            count += (
                states[DECIMAL_WORDS * row + COUNT]
                & (high + (low >= bounds[offset]) > bounds[offset + 1])
                & (high - (low <= bounds[offset + 2]) < bounds[offset + 3])
            )
    return count


def write_sort_keys(states: Int64s, powers: Int64s, output: Bytes, offsets: Int32s) -> None:
    """Like `write_sort_heads`, followed by the further digits and their terminator, for len(offsets) - 1 rows.

    Capacity: `output`, MAX_SORT_KEY_BYTES per row.
    """
    size: i64 = 0
    row: i64
    sign: i64
    exponent: i64
    leading: i64
    rest: i64
    with nogil:
        offsets[0] = 0
        for row in range(len(offsets) - 1):
            sign = get_state_sign(states, DECIMAL_WORDS * row)
            exponent, leading, rest = normalize_state(states, DECIMAL_WORDS * row, powers)
            exponent = (SORT_ZERO + sign * (exponent + SORT_EXPONENT_BIAS)) * states[DECIMAL_WORDS * row + COUNT]
            write_sort_head(output, size, exponent, sign * (2 * leading + (rest != 0)))
            size += SORT_HEAD_BYTES
            if rest:
                while rest:
                    output[size] = ZERO + (rest // FIRST_DIGIT_UNIT if sign > 0 else 9 - rest // FIRST_DIGIT_UNIT)
                    size, rest = size + 1, rest % FIRST_DIGIT_UNIT * 10
                output[size] = ord("!") if sign > 0 else ord("~")
                size += 1
            offsets[row + 1] = size
