"""Finds where JSON values end, and moves their bytes. On invalid text, which msgspec refuses, they stay in bounds."""

from typing import Final

import cython
from cython import cast, cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, Int32s, Int64s, i32, i64, u8, u64
from mrtools.kernels.constants import CR, LF, PADDING, QUOTE, SPACE, TAB
from mrtools.kernels.primitives import (
    are_equal,
    find_byte,
    find_first_match,
    load_prefix,
    load_word,
    match_byte,
    multiply_words,
)
from mrtools.kernels.scanning import compute_prefix_xor
from mrtools.kernels.tokenize import BIT_INDEXES, DE_BRUIJN_MULTIPLIER, count_flags, pack_flags

BACKSLASH: Final = ord("\\")
COMMA: Final = ord(",")
COLON: Final = ord(":")
LEFT_BRACE: Final = ord("{")
RIGHT_BRACE: Final = ord("}")
LEFT_BRACKET: Final = ord("[")
RIGHT_BRACKET: Final = ord("]")
NULL_INITIAL: Final = ord("n")
# A parser's own limit is the C stack, which differs between threads and machines.
MAX_DEPTH: Final = 1000
MAX_ESCAPE_LENGTH: Final = 6
RECENT_NAME_COUNT: Final = 256
NAME_HASH_MULTIPLIER: Final = 0x9E3779B97F4A7C15

# The statuses of a line.
BRACED: Final = 0
BLANK: Final = 1
UNBRACED: Final = 2
TOO_DEEP: Final = 3


@cfunc
@inline
@nogil
def get_depth_change(byte: u8) -> i64:
    """1 for an opening bracket or brace, -1 for a closing one, else 0."""
    change: i64 = (byte | 32) == LEFT_BRACE
    return change - ((byte | 32) == RIGHT_BRACE)


@cfunc
@inline
@nogil
def find_quote_or_backslash(data: Bytes, offset: i64, end: i64) -> i64:
    """The offset of the first one from `offset` on, or `end`."""
    word: u64
    matches: u64
    while offset < end:
        word = load_word(data, offset)
        matches = match_byte(word, QUOTE) | match_byte(word, BACKSLASH)
        if matches:
            return min(offset + find_first_match(matches), end)
        offset += 8
    return end


@cfunc
@inline
@nogil
def find_closing_quote(data: Bytes, offset: i64, end: i64) -> i64:
    """The offset of the first quote from `offset` on that no backslash escapes, or `end`."""
    while True:
        offset = find_quote_or_backslash(data, offset, end)
        if data[offset] == QUOTE or offset == end:
            return offset
        offset += 2


@cfunc
@inline
@nogil
def skip_value(data: Bytes, offset: i64, end: i64) -> i64:
    """The end of the value that starts at `offset`, or `end`. A value may be empty."""
    depth: i64 = 0
    if data[offset] == QUOTE:
        return min(find_closing_quote(data, offset + 1, end) + 1, end)
    if get_depth_change(data[offset]) <= 0:
        while offset < end and data[offset] != COMMA and data[offset] | 32 != RIGHT_BRACE and data[offset] > SPACE:
            offset += 1
        return min(offset, end)
    while offset < end:
        if data[offset] == QUOTE:
            offset = find_closing_quote(data, offset + 1, end)
        depth += get_depth_change(data[offset])
        offset += 1
        if not depth:
            break
    return min(offset, end)


@cfunc
@inline
@nogil
def skip_whitespace(data: Bytes, offset: i64, end: i64) -> i64:
    while data[offset] <= SPACE and offset < end and (data[offset] == SPACE or TAB <= data[offset] <= CR):
        offset += 1
    return offset


@cfunc
@nogil
def exceeds_max_depth(data: Bytes, start: i64, end: i64) -> cython.bint:
    depth: i64 = 0
    opening_count: i32 = 0
    offset: i64
    for offset in range(start, end):
        opening_count += data[offset] | 32 == LEFT_BRACE
    while start < end and depth <= MAX_DEPTH < opening_count:
        if data[start] == QUOTE:
            start = find_closing_quote(data, start + 1, end)
        else:
            depth += get_depth_change(data[start])
        start += 1
    return depth > MAX_DEPTH


def classify_lines(data: Bytes, starts: Int32s, ends: Int32s, statuses: Int32s) -> i64:
    """Write each line's status; return the greatest. No object can span two adjacent BRACED lines."""
    worst: i64 = BRACED
    row: i64
    start: i64
    end: i64
    with nogil:
        for row in range(len(starts)):
            end = ends[row]
            start = skip_whitespace(data, starts[row], end)
            while end > start and (data[end - 1] == SPACE or TAB <= data[end - 1] <= CR):
                end -= 1
            if start == end:
                statuses[row] = BLANK
            elif end - start > MAX_DEPTH and exceeds_max_depth(data, start, end):
                statuses[row] = TOO_DEEP
            else:
                statuses[row] = BRACED if data[start] == LEFT_BRACE and data[end - 1] == RIGHT_BRACE else UNBRACED
            worst = max(worst, statuses[row])
    return worst


def select_initial(data: Bytes, starts: Int32s, ends: Int32s, initial: u8, rows: Int32s) -> i64:
    """Write the rows that start with the byte `initial`; return their count. Capacity: `rows`, len(starts)."""
    count: i64 = 0
    row: i64
    with nogil:
        for row in range(len(starts)):
            rows[count] = row
            count += (data[starts[row]] == initial) & (starts[row] < ends[row])
    return count


def unquote_values(
    data: Bytes, starts: Int32s, ends: Int32s, text_starts: Int32s, text_ends: Int32s, escaped_rows: Int32s
) -> i64:
    """Write the span of each string without its quotes, an empty one for null, and that of any other value.

    Write the rows of the strings that have an escape; return their count. Capacity of each output: len(starts).
    """
    count: i64 = 0
    row: i64
    start: i64
    end: i64
    with nogil:
        for row in range(len(starts)):
            start, end = starts[row], ends[row]
            if data[start] == QUOTE and start < end:
                start, end = start + 1, end - 1
                escaped_rows[count] = row
                count += find_byte(data, start, end, BACKSLASH) < end
            elif data[start] == NULL_INITIAL:
                end = start
            text_starts[row], text_ends[row] = start, end
    return count


@cfunc
@inline
@nogil
def parse_code_unit(data: Bytes, offset: i64) -> i64:
    """Four hexadecimal digits."""
    unit: i64 = 0
    index: i64
    for index in range(offset, offset + 4):
        unit = unit << 4 | ((data[index] & 15) + 9 * (data[index] >> 6)) & 15
    return unit


@cfunc
@nogil
def unescape_string(data: Bytes, offset: i64, end: i64, output: Bytes, size: i64) -> i64:
    """Append a string's text, given without quotes, as UTF-8; return the new size."""
    code: i64
    tail_length: i64
    while offset < end:
        code, tail_length = data[offset], 0
        offset += 1
        if code == BACKSLASH:
            code = data[offset]
            offset += 1
            if code == ord("u"):
                code = parse_code_unit(data, offset)
                offset += 4
                if 0xD800 <= code < 0xDC00:
                    code = 0x10000 + ((code & 0x3FF) << 10 | parse_code_unit(data, offset + 2) & 0x3FF)
                    offset += 6
                tail_length = 0 if code < 0x80 else 1 if code < 0x800 else 2 if code < 0x10000 else 3
            elif code > BACKSLASH:  # b, f, n, r or t
                code = 8 if code == 98 else 12 if code == 102 else LF if code == 110 else CR if code == 114 else TAB
        output[size] = (0xFF80 >> tail_length | code >> 6 * tail_length) & 0xFF if tail_length else code
        size += 1
        while tail_length:
            tail_length -= 1
            output[size] = 0x80 | code >> 6 * tail_length & 0x3F
            size += 1
    return size


def unescape_strings(data: Bytes, starts: Int32s, ends: Int32s, output: Bytes, offsets: Int32s) -> None:
    """Capacities: `output`, the total length of the strings; `offsets`, len(starts) + 1."""
    row: i64
    with nogil:
        offsets[0] = 0
        for row in range(len(starts)):
            offsets[row + 1] = unescape_string(data, starts[row], ends[row], output, offsets[row])


@cfunc
@inline
@nogil
def find_name_slot(data: Bytes, start: i64, length: i64, names: Bytes, name_offsets: Int32s, slots: Int32s) -> i64:
    """The slot of the name data[start : start + length] in the hash table `slots`, or the free slot for it."""
    digest: u64 = load_prefix(data, start, length)
    if length > 8:
        digest = multiply_words(digest, NAME_HASH_MULTIPLIER) ^ load_word(data, start + length - 8)
    slot: i64 = (multiply_words(digest, NAME_HASH_MULTIPLIER) >> 32) * len(slots) >> 32
    column: i64 = slots[slot]
    while column >= 0 and not (
        name_offsets[column + 1] - name_offsets[column] == length
        and are_equal(data, start, names, name_offsets[column], length)
    ):
        slot = slot + 1 if slot + 1 < len(slots) else 0
        column = slots[slot]
    return slot


def index_names(names: Bytes, name_offsets: Int32s, slots: Int32s) -> None:
    """Insert distinct names into the hash table `slots`, which is all -1 at first and longer than their count."""
    column: i64
    start: i64
    with nogil:
        for column in range(len(name_offsets) - 1):
            start = name_offsets[column]
            slots[find_name_slot(names, start, name_offsets[column + 1] - start, names, name_offsets, slots)] = column


@cfunc
@inline
@nogil
def find_escape_starts(backslashes: u64) -> u64:
    """The bits of `backslashes` that the preceding backslash does not escape."""
    initials: u64 = 0
    lowest: u64
    while backslashes:
        lowest = backslashes & ~(backslashes - 1)
        initials |= lowest
        backslashes &= ~(lowest | lowest << 1)
    return initials


def find_members(
    data: Bytes,
    starts: Int32s,
    ends: Int32s,
    names: Bytes,
    name_offsets: Int32s,
    slots: Int32s,
    flags: Bytes,
    scratch: Bytes,
    recent_names: Int32s,
    member_starts: Int32s,
    member_ends: Int32s,
) -> tuple[int, bool]:
    """Write the span of each object's last member of each name in `index_names`' table, column by column.

    An absent member keeps its span. Return the count of rows that are one closed object and nothing but whitespace,
    and whether any member has a name that is not in the table. `recent_names` is 3 * RECENT_NAME_COUNT zeros; it caches
    the offset, the length through the colon, and the column of the latest name at each member position.
    Capacities: `flags`, 3 * 64; `scratch`, MAX_ESCAPE_LENGTH * the longest name's length; `member_starts` and
    `member_ends`, rows * names, or 0 to write no spans.
    """
    bit_indexes: Bytes = BIT_INDEXES
    row_count: i64 = len(starts)
    object_count: i64 = 0
    has_other_names: cython.bint = False
    row: i64
    position: i64
    entry: i64
    name_start: i64
    column: i64
    base: i64
    index: i64
    mark: i64
    offset: i64
    start: i64
    end: i64
    depth: i64
    length: i64
    quotes: u64
    escapes: u64
    marks: u64
    string_bits: u64
    is_escaped: u64
    byte: u8
    with nogil:
        for row in range(row_count):
            end = ends[row]
            start = base = skip_whitespace(data, starts[row], end) + 1
            depth = base <= end and data[base - 1] == LEFT_BRACE
            position, string_bits, is_escaped = 0, 0, 0
            while depth:
                # `marks` has a bit for each comma, bracket and brace outside strings in 64 bytes, and one for `end`.
                for index in range(64):
                    byte = data[base + index]
                    flags[index] = byte == QUOTE
                    flags[64 + index] = (byte == COMMA) | (byte | 32 == LEFT_BRACE) | (byte | 32 == RIGHT_BRACE)
                    flags[128 + index] = byte == BACKSLASH
                quotes = pack_flags(flags, 0)
                if count_flags(flags, 128) | is_escaped:
                    escapes = find_escape_starts(pack_flags(flags, 128) & ~is_escaped)
                    quotes &= ~(escapes << 1 | is_escaped)
                    is_escaped = escapes >> 63
                string_bits = compute_prefix_xor(quotes ^ string_bits >> 63)
                marks = pack_flags(flags, 64) & ~string_bits
                marks |= cast(u64, end - base < 64) << (end - base & 63)
                while marks:
                    mark = base + bit_indexes[multiply_words(marks & ~(marks - 1), DE_BRUIJN_MULTIPLIER) >> 58]
                    marks &= marks - 1
                    byte = data[mark]
                    if mark == end:
                        depth = 0
                    elif byte != COMMA:
                        depth += (byte & 2) - 1  # Only an opening bracket or brace has this bit.
                        if depth:
                            continue
                    elif depth > 1:
                        continue
                    # data[start:mark] is one member. Most have the name of the same member of the previous row.
                    entry = 3 * (position & RECENT_NAME_COUNT - 1)
                    length, column = recent_names[entry + 1], recent_names[entry + 2]
                    if not (0 < length <= mark - start and are_equal(data, start, data, recent_names[entry], length)):
                        name_start = skip_whitespace(data, start, mark) + 1
                        offset = find_quote_or_backslash(data, name_start, mark)
                        column = -1
                        if data[offset] == QUOTE and name_start <= offset:
                            length = offset - name_start
                            column = slots[find_name_slot(data, name_start, length, names, name_offsets, slots)]
                        else:
                            offset = find_closing_quote(data, offset, mark)
                            if offset - name_start <= len(scratch) - PADDING:
                                length = unescape_string(data, name_start, offset, scratch, 0)
                                column = slots[find_name_slot(scratch, 0, length, names, name_offsets, slots)]
                        length = skip_whitespace(data, offset + 1, mark) + 1 - start
                        if length <= mark - start:
                            recent_names[entry], recent_names[entry + 1] = start, length
                            recent_names[entry + 2] = column
                            has_other_names |= column < 0
                    if column >= 0 and len(member_starts):
                        start, offset = skip_whitespace(data, start + length, mark), mark
                        while data[offset - 1] <= SPACE and start < offset < end:
                            offset -= 1
                        if start < offset:
                            index = column * row_count + row
                            member_starts[index], member_ends[index] = start, offset
                    position += 1
                    start = mark + 1
                    if not depth:
                        object_count += skip_whitespace(data, start, end) == end
                        break
                base += 64
    return object_count, has_other_names


def find_indexed_elements(
    data: Bytes, starts: Int32s, ends: Int32s, index: i64, element_starts: Int32s, element_ends: Int32s
) -> None:
    """Write the span of each array's element `index`. Other rows keep theirs."""
    row: i64
    offset: i64
    start: i64
    end: i64
    position: i64
    with nogil:
        for row in range(len(starts)):
            end = ends[row]
            offset, position = skip_whitespace(data, starts[row], end), 0
            while offset < end and position <= index and data[offset] == (COMMA if position else LEFT_BRACKET):
                start = skip_whitespace(data, offset + 1, end)
                offset = skip_value(data, start, end)
                if position == index and start < offset:
                    element_starts[row], element_ends[row] = start, offset
                offset = skip_whitespace(data, offset, end)
                position += 1


def find_elements(
    data: Bytes,
    starts: Int32s,
    ends: Int32s,
    weights: Int32s,
    max_weight: i64,
    cursor: Int64s,
    rows: Int32s,
    element_starts: Int32s,
    element_ends: Int32s,
) -> i64:
    """Write the row and span of the next elements of valid arrays; return their count, which is 0 at the end.

    It stops when `rows` is full, or when the elements' lengths and their rows' `weights` add up to `max_weight`.
    `cursor` is two zeros at first. Capacities: `element_starts` and `element_ends`, len(rows).
    """
    row: i64 = cursor[0]
    offset: i64 = cursor[1]
    count: i64 = 0
    start: i64
    with nogil:
        while row < len(starts) and count < len(rows) and max_weight > 0:
            start = skip_whitespace(data, (offset if offset else starts[row]) + 1, ends[row])
            if start >= ends[row] - 1:
                row, offset = row + 1, 0
                continue
            offset = skip_value(data, start, ends[row])
            rows[count], element_starts[count], element_ends[count] = row, start, offset
            count += 1
            max_weight -= offset - start + weights[row]
            offset = skip_whitespace(data, offset, ends[row])
        cursor[0], cursor[1] = row, offset
    return count
