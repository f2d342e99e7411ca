"""Splits the lines of an access log in the common or the combined format."""

from typing import Final

import cython
from cython import cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, Int32s, Int64s, i64
from mrtools.kernels.constants import LF, QUOTE, SPACE
from mrtools.kernels.json_values import find_closing_quote, skip_whitespace
from mrtools.kernels.primitives import are_equal, find_byte, load_word
from mrtools.kernels.scanning import skip_digits
from mrtools.kernels.times import CALENDAR_NAMES, HAS_OFFSET, INVALID, parse_apache_time

HOST: Final = 0
IDENT: Final = 1
USER: Final = 2
TIME: Final = 3
METHOD: Final = 4
PATH: Final = 5
PROTOCOL: Final = 6
STATUS: Final = 7
BYTES: Final = 8
REFERER: Final = 9
AGENT: Final = 10
FIELD_COUNT: Final = 11

# The statuses of a line. Any lower one is the field at which it fails.
BLANK: Final = FIELD_COUNT
VALID: Final = FIELD_COUNT + 1

MIN_LINE_BYTES: Final = 32
TIME_BYTES: Final = len("17/May/2015:10:05:03 +0000")
_DASH: Final = ord("-")
_HTTP_WORD: Final = int.from_bytes(b"HTTP", "little")


@cfunc
@inline
@nogil
def set_span(data: Bytes, start: i64, end: i64, slot: i64, row: i64, starts: Int32s, ends: Int32s) -> cython.void:
    """Record a field, if it is in use. A dash is an empty field."""
    if slot >= 0:
        starts[slot + row] = start
        ends[slot + row] = end - (end == start + 1 and data[start] == _DASH)


@cfunc
@inline
@nogil
def split_request(
    data: Bytes, start: i64, end: i64, slots: Int32s, row: i64, starts: Int32s, ends: Int32s
) -> cython.void:
    """A request that does not start with a method and a space leaves all three fields empty."""
    method_end: i64 = start
    while ord("A") <= data[method_end] <= ord("Z") or (data[method_end] == _DASH and method_end > start):
        method_end += 1
    path_start: i64 = method_end + 1
    if method_end == start or data[method_end] != SPACE:
        start = method_end = path_start = end
    protocol_start: i64 = end - 8
    if protocol_start < path_start or data[protocol_start - 1] != SPACE:
        protocol_start = end
        while protocol_start > path_start and data[protocol_start - 1] != SPACE:
            protocol_start -= 1
    path_end: i64 = protocol_start - 1
    if protocol_start == path_start or load_word(data, protocol_start) & 0x7FFFFFFF != _HTTP_WORD:
        path_end = protocol_start = end
    set_span(data, start, method_end, slots[METHOD], row, starts, ends)
    set_span(data, path_start, path_end, slots[PATH], row, starts, ends)
    set_span(data, protocol_start, end, slots[PROTOCOL], row, starts, ends)


@cfunc
@inline
@nogil
def split_client(data: Bytes, start: i64, end: i64, slots: Int32s, row: i64, starts: Int32s, ends: Int32s) -> i64:
    """Record the fields before the time; return its offset, or -1. Only the user may hold spaces."""
    host_end: i64 = find_byte(data, start, end, SPACE)
    ident_end: i64 = find_byte(data, host_end + 1, end, SPACE)
    user_end: i64 = find_byte(data, ident_end + 1, end, SPACE)
    while user_end < end and (data[user_end + 1] != ord("[") or data[user_end + 4] != ord("/")):
        user_end = find_byte(data, user_end + 1, end, SPACE)
    if host_end == start or user_end >= end:
        return -1
    set_span(data, start, host_end, slots[HOST], row, starts, ends)
    set_span(data, host_end + 1, ident_end, slots[IDENT], row, starts, ends)
    set_span(data, ident_end + 1, user_end, slots[USER], row, starts, ends)
    return user_end + 2


@cfunc
@inline
@nogil
def split_response(data: Bytes, offset: i64, end: i64, slots: Int32s, row: i64, starts: Int32s, ends: Int32s) -> i64:
    """Record the fields from the request on; return the line's status. Further fields after them are ignored."""
    field: i64
    start: i64 = offset + 2
    if data[offset] != SPACE or data[offset + 1] != QUOTE:
        return METHOD
    offset = find_closing_quote(data, start, end)
    if offset == end:
        return METHOD
    split_request(data, start, offset, slots, row, starts, ends)
    offset += 1
    for field in range(STATUS, BYTES + 1):
        if data[offset] != SPACE:
            return field
        start = offset + 1
        offset = start + 1 if data[start] == _DASH else skip_digits(data, start, end)
        if offset == start or (data[offset] != SPACE and data[offset] != LF):
            return field
        set_span(data, start, offset, slots[field], row, starts, ends)
    for field in range(REFERER, AGENT + 1):
        if offset < end and data[offset + 1] == QUOTE:
            start = offset + 2
            offset = find_closing_quote(data, start, end)
            if offset == end or (data[offset + 1] != SPACE and data[offset + 1] != LF):
                return field
            set_span(data, start, offset, slots[field], row, starts, ends)
            offset += 1
        else:
            set_span(data, end, end, slots[field], row, starts, ends)
    return VALID


def split_lines(
    data: Bytes, offsets: Int32s, slots: Int32s, starts: Int32s, ends: Int32s, times: Int64s, statuses: Int32s
) -> i64:
    """Write the status of each line, and the fields and time of each valid one; return the count of those.

    Line r is data[offsets[r]:offsets[r + 1]], with its LF. Field f of the i-th valid line goes to index slots[f] + i,
    unless slots[f] is -1. Capacity: in each slot and in `times`, one more than the valid lines, of which none is
    shorter than MIN_LINE_BYTES.
    """
    names: Bytes = memoryview(CALENDAR_NAMES)
    count: i64 = 0
    packed: i64 = INVALID
    parsed_start: i64 = -1
    row: i64
    start: i64
    end: i64
    with nogil:
        for row in range(len(offsets) - 1):
            start, end = offsets[row], offsets[row + 1] - 1
            while not data[start]:
                start += 1
            if skip_whitespace(data, start, end) == end:
                statuses[row] = BLANK
                continue
            start = split_client(data, start, end, slots, count, starts, ends)
            if start < 0:
                statuses[row] = HOST
                continue
            if parsed_start < 0 or not are_equal(data, start, data, parsed_start, TIME_BYTES):
                packed, parsed_start = parse_apache_time(data, start, start + TIME_BYTES, names), start
            if not packed & HAS_OFFSET or data[start + TIME_BYTES] != ord("]"):
                statuses[row] = TIME
                continue
            times[count] = packed >> 1
            statuses[row] = split_response(data, start + TIME_BYTES + 1, end, slots, count, starts, ends)
            count += statuses[row] == VALID
    return count
