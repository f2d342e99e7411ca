"""Parses and compares the dates and clock times that `--where` orders."""

from typing import Final

import cython
from cython import cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, Int32s, Int64s, i64, u8
from mrtools.kernels.constants import EQUAL, GREATER, LESS, SPACE
from mrtools.kernels.primitives import copy_bytes
from mrtools.kernels.scanning import skip_digits
from mrtools.kernels.times import (
    ABSOLUTE,
    BAD,
    DAY_SECONDS,
    HAS_OFFSET,
    INVALID,
    MICROSECONDS,
    divide_floor,
    find_interval,
    parse_fraction,
    parse_time,
    parse_time_of_day,
)

CLOCK: Final = 4  # A further kind: a time of day without a date. With an offset, it is converted to UTC.
MAX_INSTANT_BYTES: Final = 64
_DAY_MICROSECONDS: Final = DAY_SECONDS * MICROSECONDS


@cfunc
@inline
@nogil
def parse_date_time(data: Bytes, start: i64, end: i64, names: Bytes, scratch: Bytes) -> i64:
    """Like `parse_time`, with / or . in the date and _ after it, but without epoch times, which look like dates."""
    length: i64 = end - start
    separator: u8 = data[start + 4]
    if length < 7 or length > MAX_INSTANT_BYTES or (length != 8 and skip_digits(data, start, end) == end):
        return INVALID
    has_other_separator: cython.bint = separator == ord("/") or separator == ord(".")
    date_length: i64 = 10 if has_other_separator or separator == ord("-") else 8
    if not has_other_separator and data[start + date_length] != ord("_"):
        return parse_time(data, start, end, names)
    copy_bytes(data, start, scratch, 0, length)
    if has_other_separator:
        if length > 7 and scratch[7] != separator:
            return INVALID
        scratch[4] = scratch[7] = ord("-")
    if scratch[date_length] == ord("_"):
        scratch[date_length] = ord("T")
    return parse_time(scratch, 0, length, names)


@cfunc
@inline
@nogil
def parse_picoseconds(data: Bytes, first: i64, end: i64) -> i64:
    """Decimals 7 to 12 of a time whose point, if it has one, is within five bytes from `first`."""
    offset: i64
    for offset in range(first, min(first + 5, end - 7)):
        if data[offset] == ord(".") or data[offset] == ord(","):
            return parse_fraction(data, offset + 7, skip_digits(data, offset + 1, end))
    return 0


def parse_instants(
    data: Bytes,
    starts: Int32s,
    ends: Int32s,
    names: Bytes,
    scratch: Bytes,
    times: Int64s,
    kinds: Int32s,
    picoseconds: Int32s,
) -> None:
    """Write each field's time, its kind (NAIVE, ABSOLUTE, CLOCK or BAD) and what it has beyond microseconds.

    `names` is CALENDAR_NAMES. Capacities: `scratch`, MAX_INSTANT_BYTES; the outputs, len(starts).
    """
    row: i64
    start: i64
    end: i64
    packed: i64
    with nogil:
        for row in range(len(starts)):
            start, end = starts[row], ends[row]
            while start < end and data[start] == SPACE:
                start += 1
            while start < end and data[end - 1] == SPACE:
                end -= 1
            if end - start >= 5 and data[start + 2] == ord(":"):
                packed = parse_time_of_day(data, start, end, 1)
                times[row], kinds[row] = max(packed >> 1, 0) % _DAY_MICROSECONDS, CLOCK
                if packed >> 2 == _DAY_MICROSECONDS:  # 24:00 is the end of the day.
                    times[row] = _DAY_MICROSECONDS
                picoseconds[row] = parse_picoseconds(data, start + 8, end)
            else:
                packed = parse_date_time(data, start, end, names, scratch)
                times[row], kinds[row] = packed >> 1, packed & HAS_OFFSET
                picoseconds[row] = parse_picoseconds(data, start + 15, end)
            if packed == INVALID:
                times[row], kinds[row] = 0, BAD


@cfunc
@inline
@nogil
def convert_to_local(time: i64, kind: i64, transitions: Int64s, utc_offsets: Int64s) -> i64:
    if kind != ABSOLUTE:
        return time
    return time + utc_offsets[find_interval(transitions, divide_floor(time, MICROSECONDS))] * MICROSECONDS


def compare_instants(
    times: Int64s,
    kinds: Int32s,
    picoseconds: Int32s,
    other_times: Int64s,
    other_kinds: Int32s,
    other_picoseconds: Int32s,
    transitions: Int64s,
    utc_offsets: Int64s,
    outcomes: Int32s,
) -> None:
    """Write LESS, EQUAL or GREATER for each row, or 0 unless both sides are dates or both are clock times.

    The other side has as many rows, or one. A NAIVE time is on the clock that `transitions` and `utc_offsets` describe.
    """
    step: i64 = len(other_times) > 1
    row: i64
    other: i64
    order: i64
    with nogil:
        for row in range(len(times)):
            other = row * step
            order = times[row] - other_times[other]
            if kinds[row] + other_kinds[other] == ABSOLUTE:  # Only one side has an offset.
                order = convert_to_local(times[row], kinds[row], transitions, utc_offsets)
                order -= convert_to_local(other_times[other], other_kinds[other], transitions, utc_offsets)
            order = order or picoseconds[row] - other_picoseconds[other]
            outcomes[row] = (LESS if order < 0 else GREATER if order else EQUAL) * (
                (kinds[row] | other_kinds[other]) <= ABSOLUTE or kinds[row] == other_kinds[other] == CLOCK
            )
