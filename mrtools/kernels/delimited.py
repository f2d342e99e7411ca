"""Fields at runs of blanks or at a separator of several bytes, and the rows of a table that are not data.

A `select_` kernel writes the indexes of the matching rows and returns their count; `rows` has room for every row.
"""

from typing import Final

import cython
from cython import cast, cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, Int32s, i64, u8, u64
from mrtools.kernels.constants import CR, LF, QUOTE, SPACE, TAB
from mrtools.kernels.primitives import are_equal, find_first_match, load_word, match_byte
from mrtools.kernels.tokenize import BIT_INDEXES, FLAG_COUNT, count_flags, pack_flags, write_marks

CASE_BIT: Final = 0x20
LAST_BOM_BYTE: Final = 0xBF
MAX_NAME_BYTES: Final = 40


def index_words(
    data: Bytes,
    size: i64,
    max_width: i64,
    flags: Bytes,
    marks: Int32s,
    starts: Int32s,
    ends: Int32s,
    row_bounds: Int32s,
    line_offsets: Int32s,
) -> i64:
    """Write the bounds of the first `max_width` words of each line; return their count.

    Row r has the words from row_bounds[r] to row_bounds[r + 1], and starts at line_offsets[r].
    Capacities: `flags`, FLAG_COUNT; `marks`, FLAG_COUNT + 4; `starts` and `ends`, the count + 1; the others, rows + 1.
    """
    bit_indexes: Bytes = BIT_INDEXES
    count: i64 = 0
    limit: i64 = max_width
    row: i64 = 1
    start: i64 = 0
    end: i64
    base: i64
    index: i64
    flag_count: i64
    mark_count: i64
    bit_count: i64
    is_line_end: i64
    byte: u8
    with nogil:
        row_bounds[0] = line_offsets[0] = 0
        for base in range(0, size, FLAG_COUNT):
            flag_count, mark_count = min(FLAG_COUNT, (size - base + 63) & ~63), 0
            for index in range(flag_count):
                byte = data[base + index]
                flags[index] = (byte == SPACE) | (byte == TAB) | (byte == LF)
            for index in range(size - base, flag_count):
                flags[index] = 0
            for index in range(0, flag_count, 64):
                bit_count = count_flags(flags, index)
                write_marks(pack_flags(flags, index), bit_count, base + index, bit_indexes, marks, mark_count)
                mark_count += bit_count
            for index in range(mark_count):
                end = marks[index]
                starts[count], ends[count] = start, end
                count += (end > start) & (count < limit)
                start, is_line_end = end + 1, data[end] == LF
                row_bounds[row], line_offsets[row] = count, start
                row += is_line_end
                limit += (count + max_width - limit) & -is_line_end
    return count


def extract_word(
    word_starts: Int32s, word_ends: Int32s, row_bounds: Int32s, position: i64, starts: Int32s, ends: Int32s
) -> None:
    """Write the bounds of the word at `position` of each row of `index_words`; empty if the row has fewer."""
    row: i64
    word: i64
    has_word: i64
    with nogil:
        for row in range(len(starts)):
            word = min(row_bounds[row] + position, row_bounds[row + 1])
            has_word = word < row_bounds[row + 1]
            starts[row], ends[row] = word_starts[word] * has_word, word_ends[word] * has_word


def filter_separator_marks(data: Bytes, marks: Int32s, separator: Bytes, length: i64) -> i64:
    """Keep the marks that are an LF or the last byte of the whole separator; return their count."""
    count: i64 = 1
    index: i64
    mark: i64
    with nogil:
        for index in range(1, len(marks)):
            mark = marks[index]
            marks[count] = mark
            count += (data[mark] == LF) | (mark >= length - 1) & are_equal(
                data, max(0, mark + 1 - length), separator, 0, length
            )
    return count


def trim_separators(data: Bytes, ends: Int32s, length: i64) -> None:
    """Move each field's end from the last byte of its separator to the first."""
    row: i64
    with nogil:
        for row in range(len(ends)):
            ends[row] -= (length - 1) * (data[ends[row]] != LF)


def select_empty_fields(
    data: Bytes,
    starts: Int32s,
    ends: Int32s,
    separator: Bytes,
    length: i64,
    allows_spaces: cython.bint,
    allows_quotes: cython.bint,
    rows: Int32s,
) -> i64:
    """Select the spans in which every field is empty, or if allowed has only spaces and one pair of quotes."""
    count: i64 = 0
    first_byte: u8 = separator[0]
    row: i64
    offset: i64
    has_quotes: cython.bint
    with nogil:
        for row in range(len(starts)):
            offset, has_quotes = starts[row], False
            while offset < ends[row]:
                if data[offset] == first_byte and are_equal(data, offset, separator, 0, length):
                    offset, has_quotes = offset + length, False
                elif data[offset] == SPACE and allows_spaces:
                    offset += 1
                elif load_word(data, offset) & 0xFFFF == QUOTE * 0x101 and allows_quotes and not has_quotes:
                    offset, has_quotes = offset + 2, True
                else:
                    break
            if offset == ends[row]:
                rows[count] = row
                count += 1
    return count


@cfunc
@inline
@nogil
def is_padding(byte: u8) -> cython.bint:
    return (byte == SPACE) | (byte == TAB) | (byte == QUOTE)


@cfunc
@inline
@nogil
def is_separator(byte: u8, separator: u8) -> cython.bint:
    """A separator of SPACE stands for tab too."""
    return byte == separator or (byte == TAB and separator == SPACE)


@cfunc
@nogil
def is_field_edge(data: Bytes, offset: i64, step: i64, separator: u8) -> cython.bint:
    """Whether only padding lies between `offset` and the field's edge, in the direction of `step`."""
    while offset >= 0 and is_padding(data[offset]) and not is_separator(data[offset], separator):
        offset += step
    if offset < 0 or is_separator(data[offset], separator):
        return True
    return data[offset] == LF or data[offset] == (CR if step > 0 else LAST_BOM_BYTE)


@cfunc
@inline
@nogil
def is_equal_ignoring_case(data: Bytes, offset: i64, name: Bytes, length: i64) -> cython.bint:
    index: i64
    for index in range(length):  # noqa: SIM110
        if data[offset + index] | CASE_BIT != name[index] | CASE_BIT:
            return False
    return True


def select_named(
    data: Bytes,
    line_offsets: Int32s,
    name: Bytes,
    length: i64,
    is_prefix: cython.bint,
    separator_first: u8,
    separator_last: u8,
    flags: Bytes,
    rows: Int32s,
) -> i64:
    """Select at least the lines with a field that is, or with `is_prefix` starts with, `name` in any ASCII case.

    `length` is from 1 to MAX_NAME_BYTES, and line_offsets[0] is 0. Capacity: `flags`, FLAG_COUNT.
    """
    size: i64 = line_offsets[len(line_offsets) - 1]
    first: u8 = name[0]
    last: u8 = name[length - 1]
    max_following: u8 = 0xFF if is_prefix else QUOTE
    count: i64 = 0
    row: i64 = 0
    base: i64
    index: i64
    offset: i64
    flag_count: i64
    flag: u8
    following: u8
    least: u8
    candidates: u64
    with nogil:
        for base in range(0, size, FLAG_COUNT):
            flag_count, least = min(FLAG_COUNT, (size - base + 63) & ~63), 0xFF
            for index in range(flag_count):  # A flag is 0 where the first, the last and the following byte fit.
                following = data[base + length + index]
                flag = ((data[base + index] ^ first) | (data[base + length - 1 + index] ^ last)) & (0xFF ^ CASE_BIT)
                flag |= min(
                    cast(u8, max(following, max_following) - max_following), cast(u8, following ^ separator_first)
                )
                flags[index] = flag
                least = min(least, flag)
            for index in range(0, 0 if least else flag_count, 8):
                candidates = match_byte(load_word(flags, index), 0)
                while candidates:
                    offset = base + index + find_first_match(candidates)
                    candidates &= candidates - 1
                    if (
                        offset < size - length
                        and (is_prefix or is_field_edge(data, offset + length, 1, separator_first))
                        and is_field_edge(data, offset - 1, -1, separator_last)
                        and is_equal_ignoring_case(data, offset, name, length)
                    ):
                        while line_offsets[row + 1] <= offset:
                            row += 1
                        if not count or rows[count - 1] != row:
                            rows[count] = row
                            count += 1
    return count


def select_with_number(data: Bytes, starts: Int32s, ends: Int32s, separator_last: u8, rows: Int32s) -> i64:
    """Select the lines with a field that starts, after any padding and a sign, with a digit."""
    count: i64 = 0
    row: i64
    offset: i64
    start: i64
    with nogil:
        for row in range(len(starts)):
            start = starts[row]
            for offset in range(starts[row], ends[row]):
                if is_separator(data[offset], separator_last):
                    start = offset + 1
                elif offset == start and is_padding(data[offset]):
                    start += 1
                elif ord("0") <= data[offset] <= ord("9") and (
                    offset == start or (offset == start + 1 and (data[start] == ord("-") or data[start] == ord("+")))
                ):
                    rows[count] = row
                    count += 1
                    break
    return count
