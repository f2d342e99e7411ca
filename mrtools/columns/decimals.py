"""A column of exact decimal numbers, parsed from text. Each row has its own scale, so one outlier costs one row."""

from array import array
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple
lazy import re

from mrtools.columns.buffers import allocate_bytes, allocate_int32s, allocate_int64s
from mrtools.columns.rows import NO_ROWS, Rows, make_rows
from mrtools.columns.strings import StringColumn
from mrtools.kernels import numbers as kernels
from mrtools.kernels.constants import (
    EQUAL,
    GREATER,
    LESS,
    MAX_DIGITS,
    MAX_SCALE,
    SCALE_LARGE,
    SCALE_MALFORMED,
    SCALE_TEXT,
    SCALE_WIDE,
)
from mrtools.kernels.decimal_states import DECIMAL_WORDS, LIMB_BASE, LIMBS, SCALE
lazy from mrtools.kernels import wide_numbers

MAX_WRITTEN_DIGITS = 1000
POWERS_OF_TEN = memoryview(array("q", [10**exponent for exponent in range(MAX_DIGITS + 1)]))
_NUMBER_PATTERN = rb" *([-+]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:[eE]([-+]?)0*(\d+))? *"
_MAX_EXPONENT_DIGITS = 9
_NO_STATES = allocate_int64s(0)


class BigDecimal(NamedTuple):
    """units / 10**scale. The scale may be negative."""

    units: int
    scale: int

    def compare(self, other: BigDecimal) -> int:
        """LESS, EQUAL or GREATER."""
        scale = max(self.scale, other.scale)
        difference = self.units * 10 ** (scale - self.scale) - other.units * 10 ** (scale - other.scale)
        return LESS if difference < 0 else GREATER if difference else EQUAL


class DecimalColumn:
    """Row r is units[r] / 10**scales[r], unless its scale is one of the SCALE_ statuses, with units of 0."""

    def __init__(self, units: memoryview, scales: memoryview, has_statuses: bool) -> None:
        self.units, self.scales = units, scales
        self.has_statuses = has_statuses
        """False if every row has its value in `units`."""
        self.states = _NO_STATES
        """What `to_states` returns if a row may be SCALE_WIDE; otherwise empty."""
        self.large: dict[int, BigDecimal] = {}
        """The value of each row whose status is SCALE_LARGE."""

    @staticmethod
    def parse(strings: StringColumn) -> DecimalColumn:
        if isinstance(strings.numbers, DecimalColumn):
            return strings.numbers
        units, scales = allocate_int64s(len(strings)), allocate_bytes(len(strings))
        status_count = kernels.parse_decimals(strings.data, strings.starts, strings.ends, POWERS_OF_TEN, units, scales)
        column = DecimalColumn(units, scales, status_count > 0)
        if rows := column.select_statuses(SCALE_LARGE, SCALE_LARGE):
            column._parse_long_rows(strings, rows)
        if (rows := column.select_statuses(SCALE_TEXT, SCALE_TEXT)) and strings.take(rows).may_contain(0x80, 0xFF):
            kernels.mark_unicode_digits(strings.data, strings.starts, strings.ends, rows, _make_digit_table(), scales)
        return column

    def _parse_long_rows(self, strings: StringColumn, rows: Rows) -> None:
        states, spans = self.to_states(), (strings.data, strings.starts, strings.ends)
        if wide_numbers.parse_wide_rows(*spans, rows, POWERS_OF_TEN, self.scales, states):
            self.states = states
        for row in self.select_statuses(SCALE_LARGE, SCALE_LARGE):
            if (value := parse_big_decimal(strings[row])) is None:
                self.scales[row] = SCALE_MALFORMED
            else:
                self.large[row] = value

    def __len__(self) -> int:
        return len(self.units)

    def to_states(self) -> memoryview:
        """DECIMAL_WORDS for each row, with a count of 1 if it has a number that is not SCALE_LARGE, or else zeros."""
        if not (states := self.states):
            states = allocate_int64s(DECIMAL_WORDS * len(self))
            wide_numbers.widen_decimals(self.units, self.scales, states)
        return states

    def get_value(self, row: int) -> BigDecimal | None:
        if self.scales[row] == SCALE_WIDE:
            return read_state(self.states, DECIMAL_WORDS, row)
        return BigDecimal(self.units[row], self.scales[row]) if self.scales[row] <= MAX_SCALE else self.large.get(row)

    def select_statuses(self, low: int, high: int) -> Rows:
        """The rows whose SCALE_ status is from `low` to `high`."""
        if not self.has_statuses:
            return NO_ROWS
        rows = allocate_int32s(len(self))
        return rows[: kernels.select_scales(self.scales, len(self), low, high, rows)]

    def select_compared(self, limit: BigDecimal, outcomes: int) -> Rows:
        """The numbers that are LESS than, EQUAL to or GREATER than `limit`. `outcomes` has one or two adjacent bits."""
        rows = allocate_int32s(len(self))
        if self.states:
            rows = rows[: wide_numbers.select_bounded(self.states, _make_wide_bounds(limit, outcomes), rows)]
        else:
            rows = rows[: kernels.select_bounded(self.units, self.scales, _make_bounds(limit, outcomes), rows)]
        large_rows = [row for row, value in self.large.items() if value.compare(limit) & outcomes]
        return make_rows(sorted([*rows, *large_rows])) if large_rows else rows

    def compare_rows(self, other: DecimalColumn) -> Rows:
        """LESS, EQUAL or GREATER for each row, or 0 if either column has no number there."""
        outcomes = allocate_int32s(len(self))
        wide_numbers.compare_rows(self.to_states(), other.to_states(), POWERS_OF_TEN, outcomes)
        for row in {*self.large, *other.large}:
            if (left := self.get_value(row)) and (right := other.get_value(row)):
                outcomes[row] = left.compare(right)
        return outcomes

    def slice(self, start: int, stop: int) -> DecimalColumn:
        column = DecimalColumn(self.units[start:stop], self.scales[start:], self.has_statuses)
        column.states = self.states[DECIMAL_WORDS * start : DECIMAL_WORDS * stop]
        column.large = {row - start: value for row, value in self.large.items() if start <= row < stop}
        return column

    def take(self, rows: Rows) -> DecimalColumn:
        column = DecimalColumn(allocate_int64s(len(rows)), allocate_bytes(len(rows)), self.has_statuses)
        kernels.take_decimals(self.units, self.scales, rows, column.units, column.scales)
        if self.states:
            column.states = allocate_int64s(DECIMAL_WORDS * len(rows))
            wide_numbers.take_states(self.states, rows, column.states)
        if self.large:
            column.large = {row: self.large[rows[row]] for row in column.select_statuses(SCALE_LARGE, SCALE_LARGE)}
        return column


def read_state(words: memoryview, width: int, row: int) -> BigDecimal:
    """The value of one of an array of states of `width` words."""
    start, units = width * row, 0
    for index in range(start + width - 1, start + LIMBS - 1, -1):
        units = units * LIMB_BASE + words[index]
    return BigDecimal(units, words[start + SCALE])


def parse_big_decimal(text: bytes) -> BigDecimal | None:
    """None if the text is not a number, or would take more than MAX_WRITTEN_DIGITS to write out."""
    if text.isdigit() and len(text) <= MAX_WRITTEN_DIGITS:
        return BigDecimal(int(text), 0)
    if not (match := re.fullmatch(_NUMBER_PATTERN, text)):
        return None
    sign, whole, fraction, exponent_sign, exponent = match.groups(b"")
    digits = (whole + fraction).rstrip(b"0")
    scale, digits = len(digits) - len(whole), digits.lstrip(b"0")
    if not digits:
        return BigDecimal(0, 0)
    if len(exponent) > _MAX_EXPONENT_DIGITS:
        return None
    scale -= int(exponent_sign + exponent or b"0")
    written_digits = max(len(digits), scale + 1) if scale > 0 else len(digits) - scale
    return BigDecimal(int(sign + digits), scale) if written_digits <= MAX_WRITTEN_DIGITS else None


def explain_invalid_number(text: bytes) -> str:
    """Why a field is not a number, as a clause that a remedy can follow."""
    if re.fullmatch(rb" *[-+]?[\d.]*\d,\d[\d,.]* *", text):
        return "has a comma; if that is a decimal comma, use --decimal-comma; else"
    if re.fullmatch(_NUMBER_PATTERN, text):
        return f"is over {MAX_WRITTEN_DIGITS} digits long when written out;"
    return "is not a number;"


@cache
def _make_digit_table() -> memoryview:
    """For each code point of the two planes that have digits, whether it is one."""
    return memoryview(bytearray(map(str.isdecimal, map(chr, range(0x20000)))))


def _list_bounds(limit: BigDecimal, outcomes: int, infinity: int) -> Iterator[int]:
    """For each scale, the least and the greatest units that meet the comparison."""
    for scale in range(MAX_SCALE + 1):
        numerator, denominator = limit.units * 10 ** max(0, scale - limit.scale), 10 ** max(0, limit.scale - scale)
        floor, ceiling = numerator // denominator, -(-numerator // denominator)
        low = -infinity if outcomes & LESS else ceiling if outcomes & EQUAL else floor + 1
        high = infinity if outcomes & GREATER else floor if outcomes & EQUAL else ceiling - 1
        yield from (max(-infinity, min(infinity, bound)) for bound in (low, high))


@lru_cache(64)
def _make_bounds(limit: BigDecimal, outcomes: int) -> memoryview:
    """A status is within no bounds."""
    return memoryview(array("q", [*_list_bounds(limit, outcomes, LIMB_BASE), *[1, 0] * (255 - MAX_SCALE)]))


@lru_cache(64)
def _make_wide_bounds(limit: BigDecimal, outcomes: int) -> memoryview:
    limbs = array("q")
    for bound in _list_bounds(limit, outcomes, LIMB_BASE**2):
        high, low = divmod(abs(bound), LIMB_BASE)
        limbs.extend((-low, -high) if bound < 0 else (low, high))
    return memoryview(limbs)
