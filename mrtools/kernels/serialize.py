"""Encodes string columns for output. Row r of a result is output[offsets[r]:offsets[r + 1]].

Capacity: `offsets`, always one more than the rows.
"""

from typing import Final

import cython
from cython import cast, cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, Int32s, UInt64s, VectorBytes, i64, u8, u64
from mrtools.kernels.constants import CR, LF, QUOTE, SPACE
from mrtools.kernels.primitives import (
    copy_bytes,
    find_byte,
    load_word,
    make_prefix_mask,
    match_byte,
    store_word,
)
from mrtools.kernels.scanning import skip_digits

APOSTROPHE: Final = 39
PLUS: Final = 43
MINUS: Final = 45
POINT: Final = 46
ZERO: Final = 48
EQUALS_SIGN: Final = 61
AT_SIGN: Final = 64
BACKSLASH: Final = 92
NEEDS_QUOTES: Final = 1
HAS_QUOTE: Final = 2
BOM_WORD: Final = 0xBFBBEF
TOP_THREE_BITS_MASK: Final = 0xE0E0E0E0E0E0E0E0


@cfunc
@inline
@nogil
def is_exponent_or_end(data: Bytes, offset: i64, end: i64) -> cython.bint:
    if offset + 1 >= end or data[offset] | 0x20 != ord("e"):
        return offset == end
    offset += 1 + (data[offset + 1] == PLUS or data[offset + 1] == MINUS)
    return offset < end and skip_digits(data, offset, end) == end


@cfunc
@inline
@nogil
def is_formula(data: Bytes, start: i64, end: i64) -> cython.bint:
    first: u8 = data[start]
    if end - start < 2 or (first != PLUS and first != MINUS):
        return end - start >= 2 and first in (EQUALS_SIGN, AT_SIGN)
    offset: i64 = skip_digits(data, start + 1, end)
    has_point: i64 = offset < end and data[offset] == POINT
    offset = skip_digits(data, offset + has_point, end)
    return offset == start + 1 + has_point or not is_exponent_or_end(data, offset, end)


@cfunc
@inline
@nogil
def classify_field(data: Bytes, start: i64, end: i64, separator: u8) -> u8:
    """0 if a CSV field needs no quotes; otherwise NEEDS_QUOTES, HAS_QUOTE, or both."""
    # Readers drop a byte-order mark at the start of a line, unless a quote precedes it.
    flags: u8 = (load_word(data, start) & 0xFFFFFF == BOM_WORD) & (end - start >= 3)
    lanes: VectorBytes = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]
    index: i64
    length: u8
    byte: u8
    while start < end:
        length = min(end - start, 16)
        for index in range(16):  # The C compiler vectorizes this loop.
            byte = data[start + index]
            flags |= cast(u8, (byte == separator) | (byte == LF) | (byte == CR) | (byte == QUOTE) * HAS_QUOTE) & cast(
                u8, (lanes[index] < length) * 0xFF
            )
        start += 16
    return flags


def extend_quoted_spans(
    data: Bytes,
    starts: Int32s,
    ends: Int32s,
    separator: u8,
    escapes_formulas: cython.bint,
    new_starts: Int32s,
    new_ends: Int32s,
) -> cython.bint:
    """Write the spans of `data` that equal the results of `quote_csv_fields`; return False if a field has none.

    A field that needs quotes has such a span if quotes enclose it in `data`. Capacities: the outputs, len(starts).
    """
    row: i64 = 0
    start: i64
    end: i64
    flags: u8
    with nogil:
        while row < len(starts):
            start, end = starts[row], ends[row]
            flags = classify_field(data, start, end, separator)
            if flags and (flags != NEEDS_QUOTES or not start or data[start - 1] != QUOTE or data[end] != QUOTE):
                break
            if escapes_formulas and is_formula(data, start, end):
                break
            new_starts[row], new_ends[row] = start - flags, end + flags
            row += 1
    return row == len(starts)


def quote_csv_fields(
    data: Bytes,
    starts: Int32s,
    ends: Int32s,
    separator: u8,
    escapes_formulas: cython.bint,
    output: Bytes,
    offsets: Int32s,
) -> i64:
    """Quote the fields that need it; return the number of formulas that got a leading apostrophe.

    Capacity: `output`, twice the total length and 3 bytes per row.
    """
    size: i64 = 0
    formula_count: i64 = 0
    row: i64
    index: i64
    start: i64
    end: i64
    flags: u8
    with nogil:
        for row in range(len(starts)):
            offsets[row] = size
            start, end = starts[row], ends[row]
            flags = classify_field(data, start, end, separator)
            output[size] = QUOTE
            size += flags != 0
            if escapes_formulas and is_formula(data, start, end):
                output[size] = APOSTROPHE
                size, formula_count = size + 1, formula_count + 1
            if not flags & HAS_QUOTE:
                copy_bytes(data, start, output, size, end - start)
                size += end - start
                output[size] = QUOTE
                size += flags
                continue
            while start <= end:  # Each stretch is followed by a quote: a doubled one, or the closing one.
                index = find_byte(data, start, end, QUOTE)
                copy_bytes(data, start, output, size, index - start)
                size += index - start
                output[size] = output[size + 1] = QUOTE
                size, start = size + 1 + (index < end), index + 1
        offsets[len(starts)] = size
    return formula_count


def quote_json_strings(
    data: Bytes, starts: Int32s, ends: Int32s, escapes: UInt64s, output: Bytes, offsets: Int32s
) -> None:
    """Write each string between quotes. `escapes` is a table as `translate_strings` takes it.

    Capacity: `output`, 6 times the total length and 2 bytes per row.
    """
    size: i64 = 0
    row: i64
    index: i64
    end: i64
    offset: i64
    length: i64
    word: u64
    matches: u64
    with nogil:
        for row in range(len(starts)):
            offsets[row] = size
            output[size] = QUOTE
            size += 1
            end = ends[row]
            for index in range(starts[row], end, 8):
                word, length = load_word(data, index), min(8, end - index)
                matches = match_byte(word & TOP_THREE_BITS_MASK, 0) | match_byte(word, QUOTE)
                if (matches | match_byte(word, BACKSLASH)) & make_prefix_mask(length):
                    for offset in range(index, index + length):
                        word = escapes[data[offset]]
                        store_word(output, size, word)
                        size += cast(i64, word >> 56)
                else:
                    store_word(output, size, word)
                    size += length
            output[size] = QUOTE
            size += 1
        offsets[len(starts)] = size


def select_non_json_numbers(data: Bytes, starts: Int32s, ends: Int32s, rows: Int32s) -> i64:
    """Write the rows that are neither empty nor a number in JSON's grammar; return their count."""
    count: i64 = 0
    row: i64
    start: i64
    end: i64
    offset: i64
    is_valid: cython.bint
    with nogil:
        for row in range(len(starts)):
            end = ends[row]
            start = starts[row] + (data[starts[row]] == MINUS)
            offset = skip_digits(data, start, end)
            is_valid = offset == start + 1 or (offset > start and data[start] != ZERO)
            if offset < end and data[offset] == POINT:
                start = offset + 1
                offset = skip_digits(data, start, end)
                is_valid &= offset > start
            rows[count] = row
            count += end > starts[row] and not (is_valid and is_exponent_or_end(data, offset, end))
    return count


def fill_empty_strings(
    data: Bytes, starts: Int32s, ends: Int32s, word: u64, length: i64, output: Bytes, offsets: Int32s
) -> None:
    """Replace each empty string by the first `length` bytes of `word`. Capacity: `output`, the resulting length."""
    size: i64 = 0
    row: i64
    with nogil:
        for row in range(len(starts)):
            offsets[row] = size
            if starts[row] == ends[row]:
                store_word(output, size, word)
                size += length
            else:
                copy_bytes(data, starts[row], output, size, ends[row] - starts[row])
                size += ends[row] - starts[row]
        offsets[len(starts)] = size


def count_characters(data: Bytes, starts: Int32s, ends: Int32s, counts: Int32s) -> None:
    """Write the number of bytes in each string that do not continue a UTF-8 sequence."""
    row: i64
    index: i64
    count: i64
    with nogil:
        for row in range(len(starts)):
            count = 0
            for index in range(starts[row], ends[row]):
                count += data[index] & 0xC0 != 0x80
            counts[row] = count


def measure_padding(counts: Int32s, width: i64, paddings: Int32s) -> None:
    """Write how far each count is below `width`, or 0."""
    row: i64
    with nogil:
        for row in range(len(counts)):
            paddings[row] = max(0, width - counts[row])


def trim_line_ends(data: Bytes, starts: Int32s, ends: Int32s, trimmed_ends: Int32s) -> None:
    """Write the end of each LF-terminated line without that LF and the spaces before it."""
    row: i64
    end: i64
    with nogil:
        for row in range(len(starts)):
            end = ends[row] - 1
            while end > starts[row] and data[end - 1] == SPACE:
                end -= 1
            trimmed_ends[row] = end
