"""Parses, truncates and formats times of the proleptic Gregorian calendar.

A *time* is microseconds since 1970-01-01T00:00, in the years 1 to 9999. The parsing functions return one shifted left
by a bit, with HAS_OFFSET set if it is in UTC rather than on an unknown clock, or else INVALID.
"""

from typing import Final

import cython
from cython import cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, Int32s, Int64s, i64, u8, u64
from mrtools.kernels.constants import SPACE
from mrtools.kernels.primitives import HIGH_BITS_MASK, are_equal, copy_bytes, copy_chunk, load_word
from mrtools.kernels.scanning import skip_digits

MICROSECONDS: Final = 1_000_000
DAY_SECONDS: Final = 86_400
MIN_SECONDS: Final = -62_135_596_800
MAX_SECONDS: Final = 253_402_300_799
INVALID: Final = -(1 << 62)
HAS_OFFSET: Final = 1
_ERA_DAYS: Final = 146_097
_EPOCH_DAYS: Final = 719_468  # Since 0000-03-01.
_FIRST_MONDAY_SECONDS: Final = 4 * DAY_SECONDS
_NO_DAY: Final = 1 << 30
_MIN_DATE_CACHE_ROWS: Final = 256

# The kinds of a parsed field.
NAIVE: Final = 0
ABSOLUTE: Final = HAS_OFFSET
EMPTY: Final = 2
BAD: Final = 3

# Units, each as the length of an ISO 8601 time that is cut to it.
YEAR: Final = 4
MONTH: Final = 7
DAY: Final = 10
HOUR: Final = 13
MINUTE: Final = 16
SECOND: Final = 19

MAX_TEXT_BYTES: Final = 48
# UTC offsets are looked up for periods of 2**PERIOD_BITS seconds from MIN_SECONDS, which is a little over a year.
PERIOD_BITS: Final = 25
PERIOD_COUNT: Final = (MAX_SECONDS - MIN_SECONDS >> PERIOD_BITS) + 1

_PLUS: Final = ord("+")
_HYPHEN: Final = ord("-")
_COLON: Final = ord(":")
_SLASH: Final = ord("/")
_POINT: Final = ord(".")
_COMMA: Final = ord(",")
_PERCENT: Final = ord("%")
_ZERO: Final = ord("0")
_LOWER_CASE: Final = 32
_DATE_MASK: Final = int.from_bytes(b"0000-00-", "little")
_CLOCK_MASK: Final = int.from_bytes(b"00:00:00", "little")
# Added to a word that has been XORed with one of those, these set the high bit of any byte that does not match.
_DATE_LIMITS_MASK: Final = 0x7F76767F76767676
_CLOCK_LIMITS_MASK: Final = 0x76767F76767F7676
_UTC_WORD: Final = int.from_bytes(b"UTC", "little")
CALENDAR_NAMES = bytearray(b"".join(name.ljust(16, b"\0") for name in (
    b"january february march april may june july august september october november december "
    b"monday tuesday wednesday thursday friday saturday sunday"
).split()))  # fmt: skip
"""Sixteen bytes for each month, and then for each weekday."""


@cfunc
@inline
@nogil
def divide_floor(value: i64, divisor: i64) -> i64:
    """Division that rounds down, compiled or not."""
    return value // divisor if value >= 0 else -1 - (-1 - value) // divisor


@cfunc
@inline
@nogil
def count_days(year: i64, month: i64, day: i64) -> i64:
    """Days since the epoch. The year is positive; month 13 is the next January."""
    is_early: i64 = month <= 2
    march_year: u64 = year - is_early  # Unsigned division is quicker.
    days: u64 = cython.cast(u64, 979 * (month - 3 + 12 * is_early) + 15) >> 5
    days += march_year * 365 + march_year // 4 - march_year // 100 + march_year // 400
    return cython.cast(i64, days) + day - 1 - _EPOCH_DAYS


@cfunc
@inline
@nogil
def compute_date(days: i64) -> i64:
    """The inverse of `count_days`, as year * 512 + month * 32 + day."""
    era: i64 = divide_floor(days + _EPOCH_DAYS, _ERA_DAYS)
    quarters: u64 = 4 * (days + _EPOCH_DAYS - era * _ERA_DAYS) + 3  # Quarter days, so that leap days divide evenly.
    century: u64 = quarters // _ERA_DAYS
    quarters = quarters % _ERA_DAYS | 3
    day: u64 = quarters % 1461 // 4  # From March 1.
    month: u64 = (5 * day + 2) // 153
    is_early: u64 = month >= 10
    year: i64 = century * 100 + quarters // 1461 + is_early
    month_and_day: i64 = (month + 3 - 12 * is_early) * 32 + day - (979 * month + 15 >> 5) + 1
    return (year + era * 400) * 512 + month_and_day


@cfunc
@inline
@nogil
def convert_date(year: i64, month: i64, day: i64) -> i64:
    """Days since the epoch, or INVALID if there is no such date."""
    if year < 1 or month < 1 or month > 12 or day < 1:
        return INVALID
    days: i64 = count_days(year, month, day)
    return days if day <= 28 or days < count_days(year, month + 1, 1) else INVALID


@cfunc
@inline
@nogil
def convert_clock(hour: i64, minute: i64, second: i64) -> i64:
    """Seconds since midnight, or -1. A leap second counts as the one before it."""
    if (
        hour < 0
        or minute < 0
        or second < 0
        or minute > 59
        or second > 60
        or hour * 3600 + minute + second > DAY_SECONDS
    ):
        return -1
    return hour * 3600 + minute * 60 + min(second, 59)


@cfunc
@inline
@nogil
def pack_time(seconds: i64, microseconds: i64, kind: i64) -> i64:
    if seconds < MIN_SECONDS or seconds > MAX_SECONDS:
        return INVALID
    return (seconds * MICROSECONDS + microseconds) * 2 + kind


@cfunc
@inline
@nogil
def parse_pair(data: Bytes, offset: i64) -> i64:
    """Two digits, or a number below -9999."""
    high: u8 = (data[offset] - _ZERO) & 0xFF
    low: u8 = (data[offset + 1] - _ZERO) & 0xFF
    return high * 10 + low if (high < 10) & (low < 10) else -10_000


@cfunc
@inline
@nogil
def parse_digits(data: Bytes, offset: i64, end: i64) -> i64:
    value: i64 = 0
    while offset < end:
        value = value * 10 + data[offset] - _ZERO
        offset += 1
    return value


@cfunc
@inline
@nogil
def parse_fraction(data: Bytes, offset: i64, end: i64) -> i64:
    """The digits after a point as millionths, rounded down."""
    value: i64 = 0
    index: i64
    for index in range(offset, offset + 6):
        value = value * 10 + (data[index] - _ZERO if index < end else 0)
    return value


@cfunc
@inline
@nogil
def parse_offset(data: Bytes, start: i64, end: i64) -> i64:
    """The seconds of Z, UTC, +01, +0100, +01:00 or +01:00:00, or INVALID."""
    length: i64 = end - start
    if (length == 1 and data[start] | _LOWER_CASE == ord("z")) or (
        length == 3 and load_word(data, start) & 0xFFFFFF == _UTC_WORD
    ):
        return 0
    has_colon: i64 = length > 3 and data[start + 3] == _COLON
    has_second: cython.bint = length == 9 and data[start + 3] == _COLON and data[start + 6] == _COLON
    if (data[start] != _PLUS and data[start] != _HYPHEN) or not (length == 3 or length == 5 + has_colon or has_second):
        return INVALID
    minute: i64 = parse_pair(data, start + 3 + has_colon) if length > 3 else 0
    seconds: i64 = convert_clock(parse_pair(data, start + 1), minute, parse_pair(data, start + 7) if has_second else 0)
    if seconds < 0 or seconds >= DAY_SECONDS:
        return INVALID
    return seconds if data[start] == _PLUS else -seconds


@cfunc
@inline
@nogil
def parse_time_of_day(data: Bytes, offset: i64, end: i64, days: i64) -> i64:
    """Parse hh, hh:mm or hh:mm:ss.fff, or those without colons, and an optional UTC offset, on the given day."""
    hour: i64 = parse_pair(data, offset)
    minute: i64 = 0
    second: i64 = 0
    fraction: i64 = 0
    offset += 2
    has_colon: i64 = data[offset] == _COLON
    if offset + has_colon + 2 <= end and parse_pair(data, offset + has_colon) >= 0:
        minute = parse_pair(data, offset + has_colon)
        offset += has_colon + 2
        if offset + has_colon + 2 <= end and (data[offset] == _COLON) == has_colon:
            second = parse_pair(data, offset + has_colon)
            offset += has_colon + 2 if second >= 0 else 0
            if second >= 0 and offset + 1 < end and (data[offset] == _POINT or data[offset] == _COMMA):
                fraction_end: i64 = skip_digits(data, offset + 1, end)
                fraction = parse_fraction(data, offset + 1, fraction_end)
                offset = fraction_end if fraction_end > offset + 1 else offset
    seconds: i64 = convert_clock(hour, minute, max(second, 0))
    if days == INVALID or seconds < 0 or offset > end:
        return INVALID
    seconds += days * DAY_SECONDS
    if offset == end:
        return pack_time(seconds, fraction, NAIVE)
    utc_offset: i64 = parse_offset(data, offset + (data[offset] == SPACE), end)
    return pack_time(seconds - utc_offset, fraction, ABSOLUTE)


@cfunc
@inline
@nogil
def find_name(data: Bytes, offset: i64, names: Bytes, first: i64, stop: i64) -> i64:
    """The index, from `first` to `stop`, of the name that starts with these three letters in any case, or -1."""
    letters: i64 = (load_word(data, offset) | 0x202020) & 0xFFFFFF
    index: i64
    for index in range(first, stop):
        if letters == cython.cast(i64, load_word(names, 16 * index) & 0xFFFFFF):
            return index
    return -1


@cfunc
@inline
@nogil
def parse_apache_time(data: Bytes, start: i64, end: i64, names: Bytes) -> i64:
    """Parse 17/May/2015:10:05:03 +0000. `names` is CALENDAR_NAMES."""
    if end - start < 20 or data[start + 2] != _SLASH or data[start + 6] != _SLASH or data[start + 11] != _COLON:
        return INVALID
    year: i64 = parse_pair(data, start + 7) * 100 + parse_pair(data, start + 9)
    days: i64 = convert_date(year, find_name(data, start + 3, names, 0, 12) + 1, parse_pair(data, start))
    return parse_time_of_day(data, start + 12, end, days)


@cfunc
@inline
@nogil
def parse_iso_time(data: Bytes, start: i64, end: i64) -> i64:
    """Parse a month, or a calendar, week or ordinal date with an optional time of day."""
    year: i64 = parse_pair(data, start) * 100 + parse_pair(data, start + 2)
    has_hyphen: i64 = data[start + 4] == _HYPHEN
    offset: i64 = start + 4 + has_hyphen
    days: i64 = INVALID
    if year < 1:
        return INVALID
    if data[offset] == ord("W"):
        week: i64 = parse_pair(data, offset + 1)
        weekday: i64 = data[offset + 3 + has_hyphen] - _ZERO - 1
        thursday: i64 = (divide_floor(count_days(year, 1, 4) + 3, 7) + week - 1) * 7
        if week > 0 and 0 <= weekday < 7 and thursday < count_days(year + 1, 1, 1):
            days = thursday - 3 + weekday if data[offset + 3] == _HYPHEN or not has_hyphen else INVALID
        offset += 4 + has_hyphen
    elif has_hyphen and offset + 2 == end:
        days = convert_date(year, parse_pair(data, offset), 1)
        offset = end
    elif has_hyphen and data[offset + 2] != _HYPHEN:
        ordinal: i64 = parse_digits(data, offset, offset + 3)
        if skip_digits(data, offset, end) == offset + 3 and 0 < ordinal <= 365 + (convert_date(year, 2, 29) != INVALID):
            days = count_days(year, 1, ordinal)
        offset += 3
    else:
        days = convert_date(year, parse_pair(data, offset), parse_pair(data, offset + 2 + has_hyphen))
        offset += 4 + has_hyphen
    if offset >= end:
        return pack_time(days * DAY_SECONDS, 0, NAIVE) if offset == end and days != INVALID else INVALID
    if data[offset] != SPACE and data[offset] | _LOWER_CASE != ord("t"):
        return INVALID
    return parse_time_of_day(data, offset + 1, end, days)


@cfunc
@inline
@nogil
def parse_usual_time(data: Bytes, start: i64, end: i64) -> i64:
    """Parse 2026-03-01T09:05:07, with or without a Z, a word at a time. Any other text gives INVALID."""
    kind: i64 = end - start - SECOND
    date: u64 = load_word(data, start) ^ _DATE_MASK
    clock: u64 = load_word(data, start + 11) ^ _CLOCK_MASK
    if kind != NAIVE and (kind != ABSOLUTE or data[end - 1] != ord("Z")):
        return INVALID
    if (date | date + _DATE_LIMITS_MASK | clock | clock + _CLOCK_LIMITS_MASK) & HIGH_BITS_MASK:
        return INVALID
    date, clock = date * 10 + (date >> 8), clock * 10 + (clock >> 8)  # Each byte becomes a pair of digits.
    year: i64 = (date & 0xFF) * 100 + (date >> 16 & 0xFF)
    days: i64 = convert_date(year, date >> 40 & 0xFF, parse_pair(data, start + 8))
    seconds: i64 = convert_clock(clock & 0xFF, clock >> 24 & 0xFF, clock >> 48 & 0xFF)
    if days == INVALID or seconds < 0 or (data[start + DAY] != ord("T") and data[start + DAY] != SPACE):
        return INVALID
    return pack_time(days * DAY_SECONDS + seconds, 0, kind)


@cfunc
@inline
@nogil
def parse_time(data: Bytes, start: i64, end: i64, names: Bytes) -> i64:
    """Parse ISO 8601, Apache's form with or without brackets, or an integer."""
    length: i64 = end - start
    if data[start] == ord("["):
        return parse_apache_time(data, start + 1, end - (data[end - 1] == ord("]")), names)
    if data[start + 2] == _SLASH:
        return parse_apache_time(data, start, end, names)
    if data[start + 4] == _HYPHEN or length == 8 or skip_digits(data, start, end) < end:
        return parse_iso_time(data, start, end)
    if length < 9 or length == 11 or length > 13:
        return INVALID
    return pack_time(0, parse_digits(data, start, end) * (MICROSECONDS if length < 11 else 1000), ABSOLUTE)


@cfunc
@nogil
def parse_formatted_time(data: Bytes, offset: i64, end: i64, pattern: Bytes, length: i64, names: Bytes) -> i64:
    """Parse with the common directives of strptime. Any other directive gives INVALID."""
    year: i64 = 1900
    month: i64 = 1
    day: i64 = 1
    hour: i64 = 0
    minute: i64 = 0
    second: i64 = 0
    fraction: i64 = 0
    clock_hour: i64 = -1  # From 0 to 11.
    afternoon_hours: i64 = 0
    utc_offset: i64 = 0
    kind: i64 = NAIVE
    index: i64 = 0
    start: i64
    value: i64
    code: u8
    while index < length:
        start, code = offset, pattern[index]
        index += 1
        if code != _PERCENT:
            offset += offset < end and data[offset] == code
            while code == SPACE and offset < end and data[offset] == SPACE:
                offset += 1
            if offset == start:
                return INVALID
            continue
        code = pattern[index]
        index += 1
        if code | _LOWER_CASE == ord("b") or code | _LOWER_CASE == ord("a"):
            value = find_name(data, offset, names, 12 * (code & 1), 12 + 7 * (code & 1))
            if value < 0:
                return INVALID
            month = value + 1 if value < 12 else month
            offset += 3
            while not code & _LOWER_CASE and names[16 * value + offset - start]:
                if data[offset] | _LOWER_CASE != names[16 * value + offset - start]:
                    return INVALID
                offset += 1
        elif code == ord("p"):
            value = load_word(data, offset) & 0xFFFF | 0x2020
            if value != ord("m") * 256 + ord("a") and value != ord("m") * 256 + ord("p"):
                return INVALID
            afternoon_hours = 12 * (value & 0xFF == ord("p"))
            offset += 2
        elif code == ord("z"):
            offset = skip_digits(data, offset + 1, end)
            offset = skip_digits(data, offset + 1, end) if offset < end and data[offset] == _COLON else offset
            utc_offset, kind = parse_offset(data, start, offset), ABSOLUTE
        else:
            offset = skip_digits(
                data, offset, min(end, offset + (4 if code == ord("Y") else 9 if code == ord("f") else 2))
            )
            value = parse_digits(data, start, offset)
            if offset == start:
                return INVALID
            if code == ord("Y") and offset == start + 4:
                year = value
            elif code == ord("y") and offset == start + 2:
                year = value + (2000 if value < 69 else 1900)
            elif code == ord("m"):
                month = value
            elif code == ord("d"):
                day = value
            elif code == ord("H") and value < 24:
                hour = value
            elif code == ord("I") and 1 <= value <= 12:
                clock_hour = value % 12
            elif code == ord("M"):
                minute = value
            elif code == ord("S"):
                second = value
            elif code == ord("f"):
                fraction = parse_fraction(data, start, offset)
            else:
                return INVALID
        if offset > end:
            return INVALID
    days: i64 = convert_date(year, month, day)
    seconds: i64 = convert_clock(hour if clock_hour < 0 else clock_hour + afternoon_hours, minute, second)
    if offset != end or days == INVALID or seconds < 0:
        return INVALID
    return pack_time(days * DAY_SECONDS + seconds - utc_offset, fraction, kind)


def parse_times(
    data: Bytes, starts: Int32s, ends: Int32s, pattern: Bytes, pattern_length: i64, times: Int64s, kinds: Int32s
) -> i64:
    """Write each field's time and kind; return the greatest kind. Spaces around a field are ignored.

    An empty strptime `pattern` means the standard spellings. Capacities: `times` and `kinds`, len(starts).
    """
    names: Bytes = memoryview(CALENDAR_NAMES)
    greatest_kind: i64 = NAIVE
    row: i64
    start: i64
    end: i64
    packed: i64 = INVALID
    previous_start: i64 = 0
    previous_length: i64 = 0
    with nogil:
        for row in range(len(starts)):
            start, end = starts[row], ends[row]
            while start < end and data[start] == SPACE:
                start += 1
            while start < end and data[end - 1] == SPACE:
                end -= 1
            if start == end:
                packed = INVALID
            elif end - start != previous_length or not are_equal(data, start, data, previous_start, end - start):
                if pattern_length:
                    packed = parse_formatted_time(data, start, end, pattern, pattern_length, names)
                else:
                    packed = parse_usual_time(data, start, end)
                    if packed == INVALID:
                        packed = parse_time(data, start, end, names)
            previous_start, previous_length = start, end - start
            times[row] = 0 if packed == INVALID else packed >> 1
            kinds[row] = EMPTY if start == end else BAD if packed == INVALID else packed & HAS_OFFSET
            greatest_kind = max(greatest_kind, kinds[row])
    return greatest_kind


@cfunc
@inline
@nogil
def write_pair(output: Bytes, offset: i64, prefix: u8, value: u64) -> cython.void:
    """Write one byte and two digits."""
    output[offset] = prefix
    output[offset + 1] = _ZERO + value // 10
    output[offset + 2] = _ZERO + value % 10


@cfunc
@inline
@nogil
def write_digits(output: Bytes, offset: i64, value: u64, count: i64) -> cython.void:
    while count:
        count -= 1
        output[offset + count] = _ZERO + value % 10
        value //= 10


@cfunc
@inline
@nogil
def write_clock(output: Bytes, offset: i64, clock: u64, unit: i64) -> i64:
    """Write `clock`, in seconds since midnight, after the date at `offset`; return the end of `unit`."""
    write_pair(output, offset + DAY, ord("T"), clock // 3600)
    if unit > HOUR:
        write_pair(output, offset + HOUR, _COLON, clock // 60 % 60)
        write_pair(output, offset + MINUTE, _COLON, clock % 60)
    return offset + unit


@cfunc
@inline
@nogil
def write_iso_time(output: Bytes, offset: i64, seconds: i64, unit: i64) -> i64:
    """Write a time cut to `unit`, and overwrite up to MAX_TEXT_BYTES; return its end. A far year has a sign."""
    days: i64 = divide_floor(seconds, DAY_SECONDS)
    date: i64 = compute_date(days)
    year: i64 = date >> 9
    if 0 <= year <= 9999:
        write_pair(output, offset + 1, 0, year % 100)
        output[offset], output[offset + 1] = _ZERO + year // 1000, _ZERO + year // 100 % 10
    else:
        output[offset] = _HYPHEN if year < 0 else _PLUS
        write_digits(output, offset + 1, max(year, -year), 9)
        offset += 6
    write_pair(output, offset + YEAR, _HYPHEN, date >> 5 & 15)
    write_pair(output, offset + MONTH, _HYPHEN, date & 31)
    return write_clock(output, offset, seconds - days * DAY_SECONDS, unit)


@cfunc
@inline
@nogil
def write_utc_offset(output: Bytes, offset: i64, utc_offset: i64) -> i64:
    """Write +hh:mm, and seconds if there are any; return the end."""
    seconds: i64 = max(utc_offset, -utc_offset)
    write_pair(output, offset, _HYPHEN if utc_offset < 0 else _PLUS, seconds // 3600)
    write_pair(output, offset + 3, _COLON, seconds // 60 % 60)
    write_pair(output, offset + 6, _COLON, seconds % 60)
    return offset + (9 if seconds % 60 else 6)


def format_times(
    values: Int64s, ticks_per_second: i64, suffix: Bytes, suffix_length: i64, output: Bytes, offsets: Int32s
) -> None:
    """Write ticks since the epoch as ISO 8601, with a fraction that has no trailing zeros, and then `suffix`.

    `ticks_per_second` divides 10**9. Capacities: `output`, MAX_TEXT_BYTES per row; `offsets`, len(values) + 1.
    """
    size: i64 = 0
    row: i64
    seconds: i64
    ticks: i64
    with nogil:
        offsets[0] = 0
        for row in range(len(values)):
            seconds = divide_floor(values[row], ticks_per_second)
            ticks = (
                values[row] - (seconds + (seconds < 0)) * ticks_per_second + (ticks_per_second if seconds < 0 else 0)
            )
            size = write_iso_time(output, size, seconds, SECOND)
            if ticks:
                output[size] = _POINT
                write_digits(output, size + 1, ticks * (1_000_000_000 // ticks_per_second), 9)
                size += 10
                while output[size - 1] == _ZERO:
                    size -= 1
            copy_bytes(suffix, 0, output, size, suffix_length)
            size += suffix_length
            offsets[row + 1] = size


def find_missing_period(times: Int64s, kinds: Int32s, row: i64, is_loaded: Bytes) -> i64:
    """The first ABSOLUTE time from `row` on whose period is not flagged, or len(times). Capacity: PERIOD_COUNT."""
    with nogil:
        while row < len(times) and (
            kinds[row] != ABSOLUTE or is_loaded[divide_floor(times[row], MICROSECONDS) - MIN_SECONDS >> PERIOD_BITS]
        ):
            row += 1
    return row


@cfunc
@inline
@nogil
def find_interval(transitions: Int64s, seconds: i64) -> i64:
    """The index of the last transition that is not after `seconds`, or 0."""
    low: i64 = 0
    high: i64 = len(transitions)
    while high - low > 1:
        if transitions[low + high >> 1] <= seconds:
            low = low + high >> 1
        else:
            high = low + high >> 1
    return low


@cfunc
@inline
@nogil
def find_window_bound(seconds: i64, unit: i64, width: i64, index: i64) -> i64:
    """The start of the window that holds `seconds` if `index` is 0, and its end if 1. Weeks start on Monday."""
    if width:
        if width == 3600:  # Division by a constant is several times as fast.
            return (divide_floor(seconds, 3600) + index) * 3600
        origin: i64 = 0 if width % (7 * DAY_SECONDS) else _FIRST_MONDAY_SECONDS
        return (divide_floor(seconds - origin, width) + index) * width + origin
    date: i64 = compute_date(divide_floor(seconds, DAY_SECONDS))
    if unit == YEAR:
        return count_days((date >> 9) + index, 1, 1) * DAY_SECONDS
    return count_days(date >> 9, (date >> 5 & 15) + index, 1) * DAY_SECONDS


def truncate_times(
    times: Int64s,
    kinds: Int32s,
    unit: i64,
    width: i64,
    transitions: Int64s,
    utc_offsets: Int64s,
    shows_offset: cython.bint,
    output: Bytes,
    starts: Int32s,
    ends: Int32s,
    window_ends: Int64s,
) -> None:
    """Write the text of each time's window, and the time at which the window ends. Other kinds get "" and 0.

    A window lasts `width` seconds, or if that is 0, a MONTH or YEAR. utc_offsets[i] is in force from transitions[i],
    in seconds; there is at least one. Capacities: `output`, MAX_TEXT_BYTES per row; the other outputs, len(times).
    """
    # A direct-mapped cache of the offset in `output` of each day's date, since computing a date is slow.
    cached_days = cython.declare(cython.longlong[4096])
    date_offsets = cython.declare(cython.longlong[4096])
    slot_mask: i64 = 4095 if len(times) >= _MIN_DATE_CACHE_ROWS else 0
    size: i64 = 0
    text_start: i64 = 0
    window_end: i64 = 0
    cached_kind: i64 = BAD
    cached_low: i64 = 0  # The text that ends at `size` stands for the seconds from here to `cached_high`.
    cached_high: i64 = 0
    row: i64
    seconds: i64
    interval: i64
    other: i64
    utc_offset: i64
    start_offset: i64
    local_start: i64
    local_end: i64
    days: i64
    slot: i64
    with nogil:
        for slot in range(slot_mask + 1):
            cached_days[slot] = _NO_DAY
        for row in range(len(times)):
            if kinds[row] > ABSOLUTE:
                starts[row], ends[row], window_ends[row] = 0, 0, 0
                continue
            seconds = divide_floor(times[row], MICROSECONDS)
            if kinds[row] != cached_kind or not cached_low <= seconds < cached_high:
                cached_kind, interval = kinds[row], find_interval(transitions, seconds)
                utc_offset = start_offset = utc_offsets[interval] * cached_kind
                local_start = find_window_bound(seconds + utc_offset, unit, width, 0)
                local_end = local_start + width if width else find_window_bound(local_start, unit, 0, 1)
                cached_low, cached_high = local_start - utc_offset, local_end - utc_offset
                window_end = cached_high
                if cached_kind == ABSOLUTE and len(transitions) > 1:
                    # A window that spans a transition is named after its start, and ends by the later clock.
                    start_offset = utc_offsets[find_interval(transitions, cached_low)]
                    other = find_interval(transitions, cached_high)
                    if other != interval:
                        window_end = max(transitions[other], local_end - utc_offsets[other])
                        local_end = transitions[other] + utc_offsets[other]
                        if unit > DAY and find_window_bound(local_end, unit, width, 0) == local_end:
                            window_end = transitions[other]
                        cached_high = transitions[interval + 1]
                    cached_low = max(cached_low, transitions[interval])
                text_start, days = size, divide_floor(local_start, DAY_SECONDS)
                slot = days & slot_mask
                if cached_days[slot] == days:
                    copy_chunk(output, date_offsets[slot], output, size)
                    size = write_clock(output, size, local_start - days * DAY_SECONDS, unit)
                else:
                    size = write_iso_time(output, size, local_start, unit)
                    # A year with a sign is longer, and is not cached.
                    cached_days[slot], date_offsets[slot] = days if size == text_start + unit else _NO_DAY, text_start
                if shows_offset and cached_kind == ABSOLUTE:
                    size = write_utc_offset(output, size, start_offset)
            starts[row], ends[row], window_ends[row] = text_start, size, window_end * MICROSECONDS
