"""Results that are rounded once, to the nearest double, and printed with the fewest digits that identify it."""

from collections.abc import Callable, Iterable

from mrtools.aggregates.formatting import format_decimals, replace_results
from mrtools.columns.buffers import allocate_bytes, allocate_int32s, allocate_int64s
from mrtools.columns.decimals import POWERS_OF_TEN
from mrtools.columns.rows import Rows, select_between
from mrtools.columns.strings import StringColumn, join_rows
from mrtools.errors import JobError
from mrtools.kernels.constants import RESULT_ROUNDED, RESULT_UNDECIDED
from mrtools.kernels.decimal_states import DECIMAL_WORDS
from mrtools.kernels.doubles import convert_to_decimals


class DoubleResults:
    """A kernel fills `doubles` and `outcomes`; Python then computes the rows that it left undecided."""

    def __init__(self, row_count: int) -> None:
        self.doubles = allocate_bytes(8 * row_count)[: 8 * row_count].cast("d")
        self.outcomes = allocate_int32s(row_count)

    def select_undecided(self) -> Rows:
        return select_between(self.outcomes, RESULT_UNDECIDED)

    def compute_rows(self, rows: Iterable[int], compute: Callable[[int], float]) -> None:
        try:
            for row in rows:
                self.doubles[row], self.outcomes[row] = compute(row), RESULT_ROUNDED
        except OverflowError:
            raise JobError("a result is beyond 1.8e308, the largest double; only sum, min and max go further") from None

    def format_doubles(self) -> StringColumn:
        """No row may be undecided."""
        states, exponents = allocate_int64s(DECIMAL_WORDS * len(self.doubles)), allocate_int32s(len(self.doubles))
        convert_to_decimals(self.doubles, self.outcomes, POWERS_OF_TEN, states, exponents)
        results = format_decimals(states, len(self.doubles))
        if select_between(exponents, 1):
            suffixes = StringColumn.from_values([b"", *(b"e+%d" % exponent for exponent in range(1, 34))])
            results = join_rows([results, suffixes.take(exponents)])
        texts = {row: repr(self.doubles[row]).removesuffix(".0").encode() for row in self.select_undecided()}
        return replace_results(results, texts)


def make_ratio(units: int, scale: int, divisor: int) -> tuple[int, int]:
    """units / 10**scale / divisor as a numerator and a denominator. The scale may be negative."""
    return units * 10 ** max(0, -scale), divisor * 10 ** max(0, scale)


def divide_decimal(units: int, scale: int, divisor: int) -> float:
    numerator, denominator = make_ratio(units, scale, divisor)
    return numerator / denominator
