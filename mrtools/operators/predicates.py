"""The tests that `--where` applies to a column."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from mrtools.columns.batch import Batch
from mrtools.columns.rows import NO_ROWS, Rows, make_rows, select_between, select_others, take_values
from mrtools.columns.strings import ConstantColumn, StringColumn, join_rows
from mrtools.errors import UsageError, quote_bytes
from mrtools.kernels import rows as row_kernels
from mrtools.kernels.constants import EQUAL, GREATER, LESS, SCALE_MALFORMED
from mrtools.operators.project import ColumnExpression
lazy from mrtools.columns import decimals, text
lazy from mrtools.columns.instants import InstantColumn
lazy from mrtools.operators.patterns import get_matcher
lazy from mrtools.operators.time_formats import TimeFormat, find_time_format, has_byte_order

OUTCOMES = frozendict(
    {"=": EQUAL, "!=": LESS | GREATER, "<": LESS, "<=": LESS | EQUAL, ">": GREATER, ">=": GREATER | EQUAL}
)
_INFINITY = r"\A *[-+]?(?ai:inf|infinity|∞) *\Z"
_NUMBER_PREFIX = r"""\s*["']?[-+\N{MINUS SIGN}]?(?:[$€£¥] ?)?[.,]?\d|""" + _INFINITY
_NUMERIC_TEXT = r"\d|" + _INFINITY
_COMPARABLE, _NO_VALUE, _INCOMPARABLE = range(3)


class Verdict(NamedTuple):
    matching: Rows
    incomparable: Rows = NO_ROWS
    """Bad records: `1,500` might have met the test, so dropping it could be wrong. `N/A` just fails it."""


class Predicate(ABC):
    holds_gil = False
    operands: tuple[ColumnExpression, ...] = ()
    """The further columns that it reads."""

    @abstractmethod
    def test_column(self, column: StringColumn, batch: Batch) -> Verdict: ...

    def explain_incomparable(self, value: bytes, batch: Batch, row: int) -> str:
        """A clause that follows the value."""
        return decimals.explain_invalid_number(value)


class TextEquality(Predicate):
    def __init__(self, value: bytes, is_negated: bool) -> None:
        self._value, self._is_negated = value, is_negated

    def test_column(self, column: StringColumn, batch: Batch) -> Verdict:
        rows = column.select_equal(self._value)
        return Verdict(select_others(rows, len(column)) if self._is_negated else rows)


class PatternSearch(Predicate):
    def __init__(self, pattern: str, is_negated: bool) -> None:
        self._pattern, self._is_negated = pattern, is_negated
        self.holds_gil = get_matcher(pattern).needs_python

    def test_column(self, column: StringColumn, batch: Batch) -> Verdict:
        rows = get_matcher(self._pattern).select_matching(column)
        return Verdict(select_others(rows, len(column)) if self._is_negated else rows)


class NumberComparison(Predicate):
    def __init__(self, limit: decimals.BigDecimal, outcomes: int) -> None:
        self._limit, self._outcomes = limit, outcomes

    def test_column(self, column: StringColumn, batch: Batch) -> Verdict:
        numbers = decimals.DecimalColumn.parse(column)
        matching = numbers.select_compared(self._limit, self._outcomes)
        return Verdict(matching, numbers.select_statuses(SCALE_MALFORMED, SCALE_MALFORMED))


class TextComparison(Predicate):
    """By bytes."""

    def __init__(self, limit: bytes, outcomes: int) -> None:
        self._limit, self._outcomes = limit, outcomes

    def test_column(self, column: StringColumn, batch: Batch) -> Verdict:
        return Verdict(column.select_compared(ConstantColumn(self._limit, len(column)), self._outcomes))


class TimeComparison(Predicate):
    """By instant. A field that is not just a time, such as a log line, compares as bytes where that is the same."""

    def __init__(self, limit: bytes, outcomes: int, time_format: TimeFormat, timezone: str | None) -> None:
        self._limit, self._outcomes, self._time_format, self._timezone = limit, outcomes, time_format, timezone
        self._limit_shape = re.sub(r"\d", "0", os.fsdecode(limit))

    def test_column(self, column: StringColumn, batch: Batch) -> Verdict:
        limit = InstantColumn.parse(StringColumn.from_values([self._limit]))
        return _resolve_undecided_rows(
            InstantColumn.parse(column).compare_rows(limit, self._timezone),
            self._outcomes,
            lambda rows: self._compare_as_text(column.take(rows)),
        )

    def explain_incomparable(self, value: bytes, batch: Batch, row: int) -> str:
        return f"is not in the format of {quote_bytes(self._limit)} ({self._time_format.name});"

    def _compare_as_text(self, column: StringColumn) -> Verdict:
        classes = text.map_distinct(text.mask_digits(column), self._classify_shapes)
        return _compare_bytes(column, ConstantColumn(self._limit, len(column)), self._outcomes, classes)

    def _classify_shapes(self, shapes: StringColumn) -> list[int]:
        return [_classify_time(shape, self._limit_shape, self._time_format) for shape in text.decode_strings(shapes)]


class ColumnComparison(Predicate):
    """Against another column. Order is that of numbers, of times, or else of bytes."""

    def __init__(self, other: ColumnExpression, operator: str, timezone: str | None) -> None:
        self.operands, self._outcomes, self._is_order = (other,), OUTCOMES[operator], operator[0] in "<>"
        self._timezone = timezone

    def test_column(self, column: StringColumn, batch: Batch) -> Verdict:
        other = self.operands[0].evaluate_column(batch)
        if not self._is_order:
            return Verdict(column.select_compared(other, self._outcomes))
        return _resolve_undecided_rows(
            decimals.DecimalColumn.parse(column).compare_rows(decimals.DecimalColumn.parse(other)),
            self._outcomes,
            lambda rows: self._compare_as_times(column.take(rows), other.take(rows)),
        )

    def explain_incomparable(self, value: bytes, batch: Batch, row: int) -> str:
        other = quote_bytes(self.operands[0].evaluate_column(batch)[row])
        return f"and {other} in {self.operands[0].label} are neither two numbers nor two times;"

    def _compare_as_times(self, column: StringColumn, other: StringColumn) -> Verdict:
        return _resolve_undecided_rows(
            InstantColumn.parse(column).compare_rows(InstantColumn.parse(other), self._timezone),
            self._outcomes,
            lambda rows: self._compare_as_text(column.take(rows), other.take(rows)),
        )

    def _compare_as_text(self, column: StringColumn, other: StringColumn) -> Verdict:
        shapes = text.mask_digits(join_rows([text.escape_controls(column), b"\t", other]))
        return _compare_bytes(column, other, self._outcomes, text.map_distinct(shapes, _classify_pairs))


def make_comparison(
    operator: str, limit: bytes, decimal_comma: bool, get_timezone: Callable[[], str | None]
) -> Predicate:
    """An order test, whose limit is read as the fields are. One that is nearly a number would compare as bytes."""
    if decimal_comma:
        limit = text.convert_decimal_commas(StringColumn.from_values([limit]))[0]
    if not limit:
        raise UsageError(f"--where: {operator} has no VALUE after it; is a shell variable unset?")
    if (number := decimals.parse_big_decimal(limit)) is not None:
        return NumberComparison(number, OUTCOMES[operator])
    if time_format := find_time_format(os.fsdecode(limit)):
        return TimeComparison(limit, OUTCOMES[operator], time_format, get_timezone())
    if re.match(_NUMBER_PREFIX, os.fsdecode(limit)):
        raise UsageError(
            f"--where: {quote_bytes(limit)} is not a number, so it would be compared as text; write a number without "
            "a unit (1500.5; see --decimal-comma), a date (2026-01-31) or a time (09:30), or compare text with -e"
        )
    return TextComparison(limit, OUTCOMES[operator])


def _resolve_undecided_rows(orders: Rows, outcomes: int, test_rows: Callable[[Rows], Verdict]) -> Verdict:
    """`orders` has LESS, EQUAL or GREATER for each row, or 0 for one that `test_rows` decides."""
    is_match = take_values(make_rows(bool(order & outcomes) for order in range(GREATER + 1)), orders)
    if not (rows := select_between(orders, 0, 0)):
        return Verdict(select_between(is_match, 1))
    matching, incomparable = test_rows(rows)
    row_kernels.put_values(matching, take_values(rows, matching), 1, is_match)
    return Verdict(select_between(is_match, 1), take_values(rows, incomparable))


def _compare_bytes(column: StringColumn, other: StringColumn, outcomes: int, classes: Rows) -> Verdict:
    rows = column.select_compared(other, outcomes)
    rows = take_values(rows, select_between(take_values(classes, rows), _COMPARABLE, _COMPARABLE))
    return Verdict(rows, select_between(classes, _INCOMPARABLE))


def _classify_time(shape: str, limit_shape: str, time_format: TimeFormat) -> int:
    if time_format.is_comparable(shape) and has_byte_order(shape, limit_shape):
        return _COMPARABLE
    return _INCOMPARABLE if re.search(_NUMERIC_TEXT, shape) else _NO_VALUE


def _classify_pairs(shapes: StringColumn) -> list[int]:
    return [_classify_pair(*pair.split("\t", 1)) for pair in text.decode_strings(shapes)]


def _classify_pair(left: str, right: str) -> int:
    """For two values with masked digits, which are not both numbers."""
    if not (re.match(_NUMBER_PREFIX, left) or re.match(_NUMBER_PREFIX, right)):
        return _COMPARABLE if left.strip() and right.strip() else _NO_VALUE
    for limit, field in ((right, left), (left, right)):
        if decimals.parse_big_decimal(os.fsencode(limit)) is not None:
            if not re.search(_NUMERIC_TEXT, field):
                return _NO_VALUE
        elif time_format := find_time_format(limit):
            return _classify_time(field, limit, time_format)
    return _INCOMPARABLE
