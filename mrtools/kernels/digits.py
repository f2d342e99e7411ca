"""Writes exact numbers as text, in plain notation without trailing zeros.

Digits are produced from the right, so the rows are written last to first, down from output[end]. Row r becomes
output[offsets[r]:offsets[r + 1]], for len(offsets) - 1 rows.
"""

from typing import Final

from cython import cast, nogil

from mrtools.kernels.c_types import Bytes, Int32s, Int64s, i64, u64
from mrtools.kernels.constants import MAX_DIGITS, MAX_SCALE
from mrtools.kernels.decimal_states import COUNT, DECIMAL_WORDS, LIMB_BASE, LIMBS, SCALE

MAX_COUNT_BYTES: Final = 19
MAX_DECIMAL_BYTES: Final = 39


def format_counts(counts: Int64s, output: Bytes, end: i64, offsets: Int32s) -> None:
    """No count is negative. Capacity: `end`, MAX_COUNT_BYTES per row."""
    row: i64
    remaining: u64
    with nogil:
        for row in range(len(offsets) - 2, -1, -1):
            offsets[row + 1], remaining = end, counts[row]
            while remaining or end == offsets[row + 1]:
                end -= 1
                output[end] = ord("0") + remaining % 10
                remaining //= 10
        offsets[0] = end


def format_decimals(states: Int64s, output: Bytes, end: i64, offsets: Int32s) -> None:
    """A state without a number is empty. Scales are at most MAX_SCALE. Capacity: `end`, MAX_DECIMAL_BYTES per row."""
    row: i64
    low: i64
    high: i64
    sign: i64
    scale: i64
    position: i64
    remaining: u64
    row_end: i64
    with nogil:
        for row in range(len(offsets) - 2, -1, -1):
            offsets[row + 1] = row_end = end
            if not states[DECIMAL_WORDS * row + COUNT]:
                continue
            low, high = states[DECIMAL_WORDS * row + LIMBS], states[DECIMAL_WORDS * row + LIMBS + 1]
            scale, sign = states[DECIMAL_WORDS * row + SCALE], -1 if (high or low) < 0 else 1
            low, high = sign * low, sign * high
            if low < 0:
                low, high = low + LIMB_BASE, high - 1
            remaining, position = cast(u64, low), 0
            while remaining or high or position <= scale:
                if position == scale and end < row_end:
                    end -= 1
                    output[end] = ord(".")
                output[end - 1] = ord("0") + remaining % 10
                end -= (position >= scale) | (remaining % 10 != 0) | (end < row_end)
                remaining, position = remaining // 10, position + 1
                if position == MAX_DIGITS:
                    remaining, high = cast(u64, high), 0
            if sign < 0:
                end -= 1
                output[end] = ord("-")
        offsets[0] = end


def round_decimals(units: Int64s, scales: Bytes, digit_count: i64, powers: Int64s, states: Int64s) -> None:
    """Round half to even to at most `digit_count` decimals. A row with a status gets a state without a number.

    Capacity: `states`, DECIMAL_WORDS per row.
    """
    row: i64
    shift: i64
    magnitude: i64
    remainder: i64
    with nogil:
        for row in range(len(units)):
            magnitude, shift = max(units[row], -units[row]), max(0, scales[row] - digit_count)
            if shift > MAX_DIGITS:
                magnitude = 0
            elif shift:
                magnitude, remainder = magnitude // powers[shift], magnitude % powers[shift]
                magnitude += 2 * remainder + (magnitude & 1) > powers[shift]
            states[DECIMAL_WORDS * row + COUNT] = scales[row] <= MAX_SCALE
            states[DECIMAL_WORDS * row + SCALE] = scales[row] - shift
            states[DECIMAL_WORDS * row + LIMBS] = magnitude if units[row] > 0 else -magnitude
            states[DECIMAL_WORDS * row + LIMBS + 1] = 0
