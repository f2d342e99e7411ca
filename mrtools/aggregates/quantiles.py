"""Quantiles by selection: quickselect for groups in memory, and radix selection for one that was spilled.

Numbers are held as the codes of `mrtools.kernels.quantiles`. The ones that their code does not identify, called
inexact here, are also kept in full, and are looked up only if a quantile falls on one.
"""

import os
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

from mrtools.aggregates.accumulator import HolisticAccumulator, InputKind
from mrtools.aggregates.doubles import DoubleResults, divide_decimal
from mrtools.aggregates.spool import Spool
from mrtools.columns.buffers import allocate_int32s, allocate_int64s, allocate_zeros, grow_array
from mrtools.columns.decimals import POWERS_OF_TEN, BigDecimal, DecimalColumn, read_state
from mrtools.columns.rows import Rows
from mrtools.columns.strings import StringColumn
from mrtools.config import Resources
from mrtools.kernels import quantiles as kernels
from mrtools.kernels.decimal_states import DECIMAL_WORDS
from mrtools.kernels.quantiles import CODE_DIGITS, DECADE_COUNT, DECADE_SIZE, HISTOGRAM_BITS, MIN_DIGITS, MIN_EXPONENT
lazy from mrtools.aggregates.inexact_numbers import InexactNumbers

_SEED = int.from_bytes(os.urandom(8))
# A spilled group of up to this size is read back whole, since each histogram takes half as much.
_MAX_RELOADED_BYTES = 1 << 20


class RankedNumbers(HolisticAccumulator):
    input_kind = InputKind.NUMBERS

    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        self._spool, self._sizes = Spool(resources.split_budget(2)), allocate_int64s(0)
        self._histograms: dict[int, tuple[int, memoryview]] = {}

    def initialize(self, group_count: int) -> None:
        self._sizes, self.group_count = grow_array(self._sizes, group_count), group_count

    def update(self, values: DecimalColumn, group_ids: Rows) -> None:
        large_codes = memoryview(array("q", map(encode_number, values.large.values())))
        codes, inexact_rows = allocate_int64s(len(values)), allocate_int32s(len(values))
        numbers = values.units, values.scales, values.states, large_codes
        code_count, inexact_count = kernels.encode_numbers(
            *numbers, group_ids, POWERS_OF_TEN, self._sizes, codes, inexact_rows
        )
        if code_count:
            self._spool.append_bytes(codes[:code_count].cast("B"))
        if inexact_rows := inexact_rows[:inexact_count]:
            self._inexact.add_rows(values, inexact_rows, group_ids, large_codes)

    def format_quantiles(self, numerator: int, denominator: int) -> StringColumn:
        """Interpolates linearly between the two numbers on either side of each group's quantile."""
        ranks, weights, lowers, uppers = (allocate_int64s(self.group_count) for _ in range(4))
        kernels.compute_ranks(self._sizes, numerator, denominator, ranks, weights)
        if self._codes is None:
            lowers[0], uppers[0] = self._select_spilled(ranks[0]), self._select_spilled(ranks[0] + (weights[0] > 0))
        else:
            kernels.select_neighbors(self._codes, self._sizes, ranks, weights, _SEED, lowers, uppers)
        neighbors, large = self._find_neighbors(lowers, uppers, ranks, weights)
        results = DoubleResults(self.group_count)
        outputs = results.doubles, results.outcomes
        kernels.interpolate_codes(lowers, uppers, neighbors, weights, self._sizes, denominator, POWERS_OF_TEN, *outputs)

        def get_number(code: int, position: int) -> BigDecimal:
            return (
                (large.get(position) or read_state(neighbors, DECIMAL_WORDS, position))
                if code & 1
                else decode_number(code)
            )

        def interpolate_numbers(group: int) -> float:
            lower, upper = get_number(lowers[group], 2 * group), get_number(uppers[group], 2 * group + 1)
            scale, weight = max(lower.scale, upper.scale), weights[group]
            units = lower.units * 10 ** (scale - lower.scale) * (denominator - weight)
            return divide_decimal(units + upper.units * 10 ** (scale - upper.scale) * weight, scale, denominator)

        results.compute_rows(results.select_undecided(), interpolate_numbers)
        return results.format_doubles()

    @cached_property
    def _inexact(self) -> InexactNumbers:
        return InexactNumbers(self.resources.split_budget(2))

    @cached_property
    def _codes(self) -> memoryview | None:
        """None if they are too many to hold."""
        if self.group_count == 1 and self._spool.is_spilled and self._spool.size > _MAX_RELOADED_BYTES:
            return None
        return self._spool.read_all()[: self._spool.size].cast("q")

    def _read_spilled_codes(self) -> Iterator[memoryview]:
        return (chunk.cast("q") for chunk in self._spool.read_chunks())

    def _select_spilled(self, rank: int) -> int:
        """Each pass over the codes finds another HISTOGRAM_BITS of the one at `rank`."""
        prefix = -1 << HISTOGRAM_BITS - 1
        for shift in range(64 - HISTOGRAM_BITS, -1, -HISTOGRAM_BITS):
            totals = self._count_digits(prefix, shift)
            digit = bisect_right(totals, rank) - 1
            rank, prefix = rank - totals[digit], prefix + digit << (HISTOGRAM_BITS if shift else 0)
        return prefix

    def _count_digits(self, prefix: int, shift: int) -> memoryview:
        """The running totals of a histogram. The last of each level is kept, since the next rank usually needs it."""
        if shift not in self._histograms or self._histograms[shift][0] != prefix:
            histogram = allocate_zeros(8 << HISTOGRAM_BITS).cast("q")
            for codes in self._read_spilled_codes():
                kernels.count_digits(codes, prefix, shift, histogram)
            self._histograms[shift] = prefix, memoryview(array("q", accumulate(histogram, initial=0)))
        return self._histograms[shift][1]

    def _find_neighbors(
        self, lowers: memoryview, uppers: memoryview, ranks: memoryview, weights: memoryview
    ) -> tuple[memoryview, dict[int, BigDecimal]]:
        """The numbers that odd codes stand for, as from `take_numbers`: each group's lower one, and then its upper."""
        if not kernels.count_odd(lowers, uppers):
            return allocate_int64s(0), {}
        below_counts = allocate_zeros(8 * self.group_count).cast("q")
        if self._codes is None:
            for codes in self._read_spilled_codes():
                kernels.count_below(codes, memoryview(array("q", [len(codes)])), lowers, below_counts)
        else:
            kernels.count_below(self._codes, self._sizes, lowers, below_counts)
        selected, indexes = self._inexact.sort_selected(lowers, uppers), allocate_int64s(2 * self.group_count)
        kernels.locate_neighbors(lowers, uppers, ranks, weights, below_counts, selected.sizes.words, indexes)
        return selected.take_numbers(indexes)


def encode_number(number: BigDecimal) -> int:
    """The code of a number other than zero."""
    magnitude, sign = abs(number.units), -1 if number.units < 0 else 1
    digit_count = len(str(magnitude))
    decade = digit_count - 1 - number.scale - MIN_EXPONENT
    if not 0 <= decade < DECADE_COUNT:
        return sign * (1 if decade < 0 else 2 * DECADE_COUNT * DECADE_SIZE + 1)
    digits, remainder = divmod(magnitude * 10**CODE_DIGITS, int(10**digit_count))
    return sign * (2 * (decade * DECADE_SIZE + digits - MIN_DIGITS + 1) + (remainder > 0))


def decode_number(code: int) -> BigDecimal:
    """The number of an even code."""
    if not code:
        return BigDecimal(0, 0)
    decade, digits = divmod(abs(code) // 2 - 1, DECADE_SIZE)
    return BigDecimal((digits + MIN_DIGITS) * (-1 if code < 0 else 1), CODE_DIGITS - 1 - MIN_EXPONENT - decade)
