"""Finds the record boundaries of a JSON input that arrives in chunks. It validates only what lies between records.

`state` is STATE_LENGTH zeros at first, and carries a scan from one chunk to the next. No chunk needs padding.
"""

from typing import Final

import cython
from cython import cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, Int64s, ReadOnlyBytes, i64, u8
from mrtools.kernels.constants import CR, LF, QUOTE, SPACE, TAB
from mrtools.kernels.json_values import (
    BACKSLASH,
    COLON,
    COMMA,
    LEFT_BRACE,
    LEFT_BRACKET,
    RIGHT_BRACKET,
    get_depth_change,
)

# Indexes into `state`.
PHASE: Final = 0
DEPTH: Final = 1
QUOTING: Final = 2
LINE_COUNT: Final = 3
RECORD_LINE: Final = 4
SPACING: Final = 5
STATE_LENGTH: Final = 6

UNQUOTED: Final = 0
IN_STRING: Final = 1
IN_ESCAPE: Final = 2

# Layouts.
UNDECIDED: Final = 0
JSON_LINES: Final = 1
DOCUMENTS: Final = 2

# The phases of `detect_layout`, within a line.
AT_LINE_START: Final = 0
IN_INDENT: Final = 1
IN_OBJECT: Final = 2
AFTER_OBJECT: Final = 3
IN_OTHER_TEXT: Final = 4

# The phases of `number_records`.
AT_INPUT_START: Final = 0
BETWEEN_OBJECTS: Final = 1
AFTER_ARRAY: Final = 2
BEFORE_FIRST_ELEMENT: Final = 3
BEFORE_ELEMENT: Final = 4
AFTER_ELEMENT: Final = 5
IN_RECORD: Final = 6
IN_ELEMENT: Final = 7

# What precedes a byte inside a record.
AFTER_PUNCTUATION: Final = 0
AFTER_LITERAL: Final = 1
AFTER_LITERAL_AND_SPACE: Final = 2

LINE_NUMBER_DIGITS: Final = 10
MAX_EXPANSION: Final = LINE_NUMBER_DIGITS + 2


@cfunc
@inline
@nogil
def is_whitespace(byte: u8) -> cython.bint:
    return byte <= SPACE and (byte == SPACE or byte == LF or byte == TAB or byte == CR)  # noqa: SIM109


@cfunc
@inline
@nogil
def advance_quoting(quoting: i64, byte: u8) -> i64:
    """The quoting state after a byte inside a string."""
    if quoting == IN_ESCAPE:
        return IN_STRING
    return UNQUOTED if byte == QUOTE else IN_ESCAPE if byte == BACKSLASH else IN_STRING


def detect_layout(data: ReadOnlyBytes, state: Int64s) -> i64:
    """JSON_LINES if the first or second non-blank line is one unindented object, and the first starts with no `[`."""
    phase: i64 = state[PHASE]
    depth: i64 = state[DEPTH]
    quoting: i64 = state[QUOTING]
    layout: i64 = UNDECIDED
    offset: i64 = 0
    byte: u8
    with nogil:
        while offset < len(data) and layout == UNDECIDED:
            byte = data[offset]
            offset += 1
            if byte == LF:
                state[LINE_COUNT] += phase > IN_INDENT
                layout = JSON_LINES if phase == AFTER_OBJECT else DOCUMENTS if state[LINE_COUNT] == 2 else UNDECIDED
                phase, quoting = AT_LINE_START, UNQUOTED
            elif quoting != UNQUOTED:
                quoting = advance_quoting(quoting, byte)
            elif phase == IN_OBJECT:
                depth += get_depth_change(byte)
                quoting = IN_STRING if byte == QUOTE else UNQUOTED
                phase = IN_OBJECT if depth else AFTER_OBJECT
            elif is_whitespace(byte):
                phase = max(phase, IN_INDENT)
            elif phase == AT_LINE_START and byte == LEFT_BRACE:
                phase, depth = IN_OBJECT, 1
            elif phase <= IN_INDENT and byte == LEFT_BRACKET and not state[LINE_COUNT]:
                layout = DOCUMENTS
            else:
                phase = IN_OTHER_TEXT
        state[PHASE], state[DEPTH], state[QUOTING] = phase, depth, quoting
    return layout


@cfunc
@inline
@nogil
def write_line_number(line: i64, output: Bytes, size: i64) -> cython.void:
    index: i64
    digit: i64
    for index in range(LINE_NUMBER_DIGITS):
        digit = line >> 4 * (LINE_NUMBER_DIGITS - 1 - index) & 15
        output[size + index] = digit + (48 if digit < 10 else 87)


def number_records(data: ReadOnlyBytes, state: Int64s, output: Bytes) -> tuple[int, int]:
    """Rewrite a sequence of objects, or the elements of one array, as *numbered lines*.

    Each is the record's line number in hexadecimal, and its text with a CR for each LF and no other whitespace than
    keeps two literals apart. Return the bytes read, which are fewer than `data` has at an error, and those written.
    Capacity: `output`, MAX_EXPANSION * len(data).
    """
    phase: i64 = state[PHASE]
    depth: i64 = state[DEPTH]
    quoting: i64 = state[QUOTING]
    spacing: i64 = state[SPACING]
    line_count: i64 = state[LINE_COUNT]
    end: i64 = len(data)
    offset: i64 = 0
    size: i64 = 0
    change: i64
    byte: u8
    with nogil:
        while offset < end:
            byte = data[offset]
            if quoting != UNQUOTED:
                while quoting == IN_STRING and byte > QUOTE and byte != BACKSLASH and offset + 1 < end:
                    output[size] = byte
                    size += 1
                    offset += 1
                    byte = data[offset]
                if byte < SPACE:
                    break
                quoting = advance_quoting(quoting, byte)
                output[size] = byte
                size += 1
            elif is_whitespace(byte):
                spacing = AFTER_LITERAL_AND_SPACE if spacing else AFTER_PUNCTUATION
                if byte == LF:
                    line_count += 1
                    output[size] = CR
                    size += phase >= IN_RECORD
            elif phase >= IN_RECORD:
                change = get_depth_change(byte)
                if not depth and (change < 0 or byte == COMMA):  # The end of an element that is a literal or string.
                    output[size] = LF
                    size += 1
                    phase = AFTER_ELEMENT
                    continue
                if change or byte == COMMA or byte == COLON or byte == QUOTE:  # noqa: SIM109
                    spacing = AFTER_PUNCTUATION
                    quoting = IN_STRING if byte == QUOTE else UNQUOTED
                else:
                    output[size] = SPACE
                    size += spacing == AFTER_LITERAL_AND_SPACE
                    spacing = AFTER_LITERAL
                output[size] = byte
                size += 1
                depth += change
                if change < 0 and not depth:
                    output[size] = LF
                    size += 1
                    phase = AFTER_ELEMENT if phase == IN_ELEMENT else BETWEEN_OBJECTS
            elif phase == AT_INPUT_START and byte == LEFT_BRACKET:
                phase = BEFORE_FIRST_ELEMENT
            elif byte == RIGHT_BRACKET and (phase == BEFORE_FIRST_ELEMENT or phase == AFTER_ELEMENT):  # noqa: SIM109
                phase = AFTER_ARRAY
            elif phase == AFTER_ELEMENT and byte == COMMA:
                phase = BEFORE_ELEMENT
            elif (phase <= BETWEEN_OBJECTS and byte == LEFT_BRACE) or (
                BEFORE_FIRST_ELEMENT <= phase <= BEFORE_ELEMENT and byte != COMMA and get_depth_change(byte) >= 0
            ):
                state[RECORD_LINE] = line_count + 1
                write_line_number(line_count + 1, output, size)
                size += LINE_NUMBER_DIGITS
                phase, spacing = IN_RECORD if phase <= BETWEEN_OBJECTS else IN_ELEMENT, AFTER_PUNCTUATION
                continue
            else:
                break
            offset += 1
        state[PHASE], state[DEPTH], state[QUOTING] = phase, depth, quoting
        state[SPACING], state[LINE_COUNT] = spacing, line_count
    return offset, size


def find_element_end(data: ReadOnlyBytes, min_offset: i64, state: Int64s) -> i64:
    """Inside an array: the offset of the first of its commas from `min_offset` on, of its end, or else len(data)."""
    depth: i64 = state[DEPTH]
    quoting: i64 = state[QUOTING]
    offset: i64 = 0
    byte: u8
    with nogil:
        while offset < len(data):
            byte = data[offset]
            if quoting != UNQUOTED:
                quoting = advance_quoting(quoting, byte)
            elif byte == QUOTE:
                quoting = IN_STRING
            elif not depth and (get_depth_change(byte) < 0 or (byte == COMMA and offset >= min_offset)):
                break
            else:
                depth += get_depth_change(byte)
            offset += 1
        state[DEPTH], state[QUOTING] = depth, quoting
    return offset
