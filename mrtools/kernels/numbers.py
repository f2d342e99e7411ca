"""Parses exact decimal numbers. Row r is units[r] / 10**scales[r], with |units[r]| < 10**MAX_DIGITS.

`powers` is always the table of 10**0 to 10**MAX_DIGITS.
"""

from typing import Final

import cython
from cython import cast, cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, Int32s, Int64s, i64, u8, u64
from mrtools.kernels.constants import (
    MAX_DIGITS,
    MAX_SCALE,
    MAX_WIDE_DIGITS,
    SCALE_EMPTY,
    SCALE_LARGE,
    SCALE_MALFORMED,
    SCALE_TEXT,
    SPACE,
)
from mrtools.kernels.limbs import count_decimal_digits
from mrtools.kernels.primitives import (
    HIGH_BITS_MASK,
    WORD_MASK,
    load_big_endian,
    load_word,
    make_prefix_mask,
    multiply_words,
    store_word,
)

PLUS: Final = 43
MINUS: Final = 45
POINT: Final = 46
ZERO: Final = 48
ZEROS_MASK: Final = 0x3030303030303030
ABOVE_NINE_MASK: Final = 0x7676767676767676
BYTES_AFTER_MULTIPLIER: Final = 0x0706050403020100
EVEN_BYTES_MASK: Final = 0x00FF00FF00FF00FF
EVEN_PAIRS_MASK: Final = 0x0000FFFF0000FFFF
QUADS_MULTIPLIER: Final = 10_000 << 32 | 1
LOWER_CASE_MASK: Final = 0x2020202020202020
INFINITY_MASK: Final = int.from_bytes(b"infinity", "little")
INFINITY_SIGN: Final = int.from_bytes(b"\xe2\x88\x9e", "little")  # U+221E in UTF-8.
MAX_EXPONENT: Final = 1_000_000_000
SEGMENT_ROWS: Final = 256
SEGMENTS_PER_RETRY: Final = 16  # A failed attempt at a uniform segment costs half as much as parsing it.
SORT_HEAD_BYTES: Final = 10
SORT_ZERO: Final = 0x8000
SORT_EXPONENT_BIAS: Final = 2048


@cfunc
@inline
@nogil
def combine_digits(word: u64) -> u64:
    """The number whose eight digits are the bytes of a little-endian word."""
    word = multiply_words(word, 10 << 8 | 1) >> 8 & EVEN_BYTES_MASK
    word = multiply_words(word, 100 << 16 | 1) >> 16 & EVEN_PAIRS_MASK
    return multiply_words(word, QUADS_MULTIPLIER) >> 32


@cfunc
@inline
@nogil
def parse_chunk(data: Bytes, start: i64, length: i64) -> i64:
    """Parse 1 to 8 digits with at most one point among them, without a branch.

    Return value << 8 | has_point << 4 | digits after the point, or -1 for any other text.
    """
    word: u64 = (load_word(data, start) ^ ZEROS_MASK) << 64 - 8 * length & WORD_MASK
    others: u64 = ((word + ABOVE_NINE_MASK) | word) & HIGH_BITS_MASK
    point: u64 = others >> 7
    has_point: u64 = others != 0
    before: u64 = point - has_point
    errors: u64 = (point & before) | ((word & point * 0xFF) ^ point * (POINT ^ ZERO))
    word = combine_digits((word & ~(before | point * 0xFF) | (word & before) << 8) & WORD_MASK)
    word = word << 8 | has_point << 4 | multiply_words(point, BYTES_AFTER_MULTIPLIER) >> 56
    return -1 if errors else cast(i64, word)


@cfunc
@inline
@nogil
def parse_long(data: Bytes, start: i64, end: i64, powers: Int64s, units: Int64s, row: i64) -> i64:
    """Parse unsigned digits and a point, eight bytes at a time. Return the scale or SCALE_LARGE, or else -1."""
    if end - start > MAX_WIDE_DIGITS:
        return -1
    is_large: cython.bint = False
    value: i64 = 0
    scale: i64 = -1
    length: i64
    chunk: i64
    digit_count: i64
    while start < end:
        length = min(8, end - start)
        chunk = parse_chunk(data, start, length)
        digit_count = length - (chunk >> 4 & 1)
        if chunk < 0 or (scale >= 0 and chunk & 16):
            return -1
        if value >= powers[MAX_DIGITS - digit_count]:
            is_large, value = True, 0
        value = value * powers[digit_count] + (chunk >> 8)
        if scale >= 0:
            scale += length
        elif chunk & 16:
            scale = chunk & 15
        start += length
    units[row] = 0 if is_large else value
    return SCALE_LARGE if is_large else max(scale, 0)


@cfunc
@inline
@nogil
def is_digit(byte: u8) -> cython.bint:
    return ZERO <= byte <= ZERO + 9


@cfunc
@inline
@nogil
def is_infinity(data: Bytes, start: i64, end: i64) -> cython.bint:
    """Whether the text after any sign is inf or infinity in any case, or U+221E."""
    start += data[start] == MINUS or data[start] == PLUS
    if end - start != 3 and end - start != 8:
        return False
    mask: u64 = make_prefix_mask(end - start)
    word: u64 = load_word(data, start)
    return word & mask == INFINITY_SIGN or (word | LOWER_CASE_MASK) & mask == INFINITY_MASK & mask


@cfunc
@nogil
def parse_general(data: Bytes, start: i64, end: i64, powers: Int64s, units: Int64s, row: i64) -> i64:
    """Parse any spelling: spaces, a sign, an exponent, many zeros. Return the scale, which may be a SCALE_ status."""
    units[row] = 0
    while start < end and data[start] == SPACE:
        start += 1
    while start < end and data[end - 1] == SPACE:
        end -= 1
    if start == end:
        return SCALE_EMPTY
    offset: i64 = start + (data[start] == MINUS or data[start] == PLUS)
    value: i64 = 0
    scale: i64 = 0
    digit_count: i64 = 0
    significant_count: i64 = 0
    zero_count: i64 = 0  # Trailing zeros, which are not in `value`.
    has_point: cython.bint = False
    while offset < end and (is_digit(data[offset]) or (data[offset] == POINT and not has_point)):
        if data[offset] == POINT:
            has_point = True
        else:
            digit_count, scale = digit_count + 1, scale + has_point
            if data[offset] == ZERO:
                zero_count += significant_count > 0
            else:
                significant_count += zero_count + 1
                if significant_count <= MAX_DIGITS:
                    value = value * powers[zero_count + 1] + data[offset] - ZERO
                zero_count = 0
        offset += 1
    exponent: i64 = 0
    exponent_start: i64
    if digit_count and offset + 1 < end and data[offset] | 0x20 == ord("e"):
        exponent_start = offset + 1
        offset = exponent_start + (data[exponent_start] == MINUS or data[exponent_start] == PLUS)
        digit_count = end - offset
        while offset < end and is_digit(data[offset]):
            exponent = min(10 * exponent + data[offset] - ZERO, MAX_EXPONENT)
            offset += 1
        if data[exponent_start] == MINUS:
            exponent = -exponent
    if offset < end or not digit_count:
        for offset in range(start, end):
            if is_digit(data[offset]):
                return SCALE_MALFORMED
        return SCALE_MALFORMED if is_infinity(data, start, end) else SCALE_TEXT
    if not significant_count:
        return 0
    scale -= zero_count + exponent
    if significant_count - min(scale, 0) > MAX_DIGITS or scale > MAX_SCALE:
        return SCALE_LARGE
    value *= powers[max(-scale, 0)]
    units[row] = -value if data[start] == MINUS else value
    return max(scale, 0)


@cfunc
@inline
@nogil
def parse_single_digits(data: Bytes, starts: Int32s, ends: Int32s, low: i64, high: i64, units: Int64s) -> cython.bint:
    """Whether each of rows `low` to `high` is one digit, as the values of a count are."""
    errors: i64 = 0
    row: i64
    digit: i64
    for row in range(low, high):
        units[row] = digit = data[starts[row]] ^ ZERO
        errors |= (ends[row] - starts[row] - 1) | (digit + 6) >> 4
    return not errors


@cfunc
@inline
@nogil
def parse_fixed_point(
    data: Bytes, starts: Int32s, ends: Int32s, low: i64, high: i64, scale: i64, units: Int64s
) -> cython.bint:
    """Whether each of rows `low` to `high` is up to 8 bytes after its sign, with exactly `scale` decimals."""
    point: u64 = cast(u64, scale > 0) << 56 - 8 * scale
    before: u64 = point - (scale > 0)
    point_pattern: u64 = point * (POINT ^ ZERO)
    limits: u64 = ABOVE_NINE_MASK + point * 9
    errors: u64 = 0
    length_bits: i64 = 0
    row: i64
    is_negative: i64
    last: i64
    word: u64
    for row in range(low, high):
        is_negative = data[starts[row]] == MINUS
        last = ends[row] - starts[row] - is_negative - 1
        word = (load_word(data, starts[row] + is_negative) ^ ZEROS_MASK) << (56 - 8 * last & 63) & WORD_MASK
        word ^= point_pattern
        errors, length_bits = errors | (word + limits) | word, length_bits | last
        word = combine_digits((word + (word & before) * 0xFF) & WORD_MASK)
        units[row] = (cast(i64, word) ^ -is_negative) + is_negative
    return not errors & HIGH_BITS_MASK and not length_bits >> 3


@cfunc
@inline
@nogil
def parse_uniform(data: Bytes, starts: Int32s, ends: Int32s, low: i64, high: i64, units: Int64s) -> i64:
    """Parse rows `low` to `high` if all are short and have the first one's scale. Return it, or else -1."""
    scale: i64 = 0
    offset: i64
    if ends[low] - starts[low] == 1 and parse_single_digits(data, starts, ends, low, high, units):
        return 0
    if ends[low] - starts[low] > 9:
        return -1
    for offset in range(max(starts[low], ends[low] - 8), ends[low]):
        if data[offset] == POINT:
            scale = ends[low] - offset - 1
    return scale if parse_fixed_point(data, starts, ends, low, high, scale, units) else -1


@cfunc
@inline
@nogil
def parse_number(data: Bytes, start: i64, end: i64, powers: Int64s, units: Int64s, row: i64) -> i64:
    """Return the scale, which may be a SCALE_ status."""
    is_negative: i64 = data[start] == MINUS
    length: i64 = end - start - is_negative
    chunk: i64
    scale: i64
    if 0 < length <= 8:
        chunk = parse_chunk(data, start + is_negative, length)
        if chunk >= 0 and length > (chunk >> 4 & 1):
            units[row] = (chunk >> 8 ^ -is_negative) + is_negative
            return chunk & 15
    scale = parse_long(data, start + is_negative, end, powers, units, row) if length > 8 else -1
    if scale < 0:
        return parse_general(data, start, end, powers, units, row)
    units[row] = (units[row] ^ -is_negative) + is_negative
    return scale


def parse_decimals(data: Bytes, starts: Int32s, ends: Int32s, powers: Int64s, units: Int64s, scales: Bytes) -> i64:
    """Return the number of rows whose scale is a SCALE_ status; their units are 0. Capacities: one per row."""
    status_count: i64 = 0
    retry_row: i64 = 0
    low: i64 = 0
    high: i64
    row: i64
    scale: i64
    with nogil:
        while low < len(starts):
            high, scale = min(low + SEGMENT_ROWS, len(starts)), -1
            if low >= retry_row:
                scale = parse_uniform(data, starts, ends, low, high, units)
                retry_row = high if scale >= 0 else low + SEGMENTS_PER_RETRY * SEGMENT_ROWS
            if scale >= 0:
                for row in range(low, high):
                    scales[row] = scale
            else:
                for row in range(low, high):
                    scale = parse_number(data, starts[row], ends[row], powers, units, row)
                    scales[row], status_count = scale, status_count + (scale > MAX_SCALE)
            low = high
    return status_count


def mark_unicode_digits(
    data: Bytes, starts: Int32s, ends: Int32s, rows: Int32s, is_decimal: Bytes, scales: Bytes
) -> None:
    """Make SCALE_MALFORMED those of `rows` whose UTF-8 text has a code point that is true in `is_decimal`."""
    index: i64
    offset: i64
    code_point: i64
    missing_count: i64
    with nogil:
        for index in range(len(rows)):
            code_point = missing_count = 0
            for offset in range(starts[rows[index]], ends[rows[index]]):
                if data[offset] >> 6 == 2 and missing_count:
                    code_point, missing_count = code_point << 6 | data[offset] & 0x3F, missing_count - 1
                    if not missing_count and code_point < len(is_decimal) and is_decimal[code_point]:
                        scales[rows[index]] = SCALE_MALFORMED
                else:
                    missing_count = (data[offset] >= 0xC2) + (data[offset] >= 0xE0) + (data[offset] >= 0xF0)
                    code_point = data[offset] & 0x3F >> missing_count


def select_scales(scales: Bytes, row_count: i64, low: i64, high: i64, rows: Int32s) -> i64:
    """Write the rows whose scale or status is in low..high; return their count. Capacity: `row_count`."""
    count: i64 = 0
    row: i64
    with nogil:
        for row in range(row_count):
            rows[count] = row
            count += (scales[row] >= low) & (scales[row] <= high)
    return count


def select_bounded(units: Int64s, scales: Bytes, bounds: Int64s, rows: Int32s) -> i64:
    """Write the rows with bounds[2s] <= units <= bounds[2s + 1], where s is their scale; return their count.

    Capacities: `bounds`, 512; `rows`, one per row.
    """
    count: i64 = 0
    row: i64
    with nogil:
        for row in range(len(units)):
            rows[count] = row
            count += (units[row] >= bounds[2 * scales[row]]) & (units[row] <= bounds[2 * scales[row] + 1])
    return count


def take_decimals(units: Int64s, scales: Bytes, rows: Int32s, output_units: Int64s, output_scales: Bytes) -> None:
    """Capacities: len(rows)."""
    index: i64
    with nogil:
        for index in range(len(rows)):
            output_units[index] = units[rows[index]]
            output_scales[index] = scales[rows[index]]


@cfunc
@inline
@nogil
def write_sort_head(output: Bytes, offset: i64, exponent: i64, digits: i64) -> cython.void:
    output[offset], output[offset + 1] = exponent >> 8, exponent & 0xFF
    store_word(output, offset + 2, cast(u64, digits) & WORD_MASK)
    store_word(output, offset + 2, load_big_endian(output, offset + 2))


def write_sort_heads(units: Int64s, scales: Bytes, powers: Int64s, output: Bytes) -> None:
    """Write SORT_HEAD_BYTES per row that order as the numbers do: sign and exponent, then twice the first 18 digits.

    A row with a status gets zeros, which sort first.
    """
    row: i64
    magnitude: i64
    sign: i64
    digit_count: i64
    exponent: i64
    digits: i64
    with nogil:
        for row in range(len(units)):
            magnitude, sign = max(units[row], -units[row]), (units[row] > 0) - (units[row] < 0)
            digit_count = count_decimal_digits(magnitude, powers)
            exponent = (SORT_ZERO + sign * (digit_count - scales[row] + SORT_EXPONENT_BIAS)) * (
                scales[row] <= MAX_SCALE
            )
            digits = 2 * units[row] * powers[MAX_DIGITS - digit_count]
            write_sort_head(output, SORT_HEAD_BYTES * row, exponent, digits)
