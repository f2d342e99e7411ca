"""Counts, and exact sums and extremes. A kernel holds each state in a few words; what overflows them is kept apart."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable
from typing import Self

from mrtools.aggregates.accumulator import DecomposableAccumulator, InputKind
from mrtools.aggregates.formatting import format_big_decimal, format_counts, format_decimals, replace_results
from mrtools.columns.buffers import allocate_int64s, grow_array
from mrtools.columns.decimals import POWERS_OF_TEN, BigDecimal, DecimalColumn, read_state
from mrtools.columns.rows import Rows, select_between
from mrtools.columns.strings import ConstantColumn, StringColumn
from mrtools.kernels import accumulate as kernels
from mrtools.kernels.constants import GREATER
from mrtools.kernels.decimal_states import COUNT, DECIMAL_WORDS, SCALE, SQUARE_WORDS
lazy from mrtools.aggregates.serialization import StateReader, encode_strings, encode_words

# A dictionary entry and an integer of up to 4,000 digits, as the square of the widest sum has.
_MAX_OVERFLOW_BYTES = 2000
_NO_WORDS = allocate_int64s(0)


class WordAccumulator(DecomposableAccumulator):
    """Each state is `width` 64-bit words, which start as zeros."""

    width = 1
    words = _NO_WORDS

    @property
    def nbytes(self) -> int:
        return self.words.nbytes

    def initialize(self, group_count: int) -> None:
        if self.width * group_count > len(self.words):
            self.words = grow_array(self.words, self.width * max(group_count, len(self.words) // self.width * 3 // 2))
        self.group_count = group_count

    def serialize_states(self) -> list[StringColumn]:
        return [encode_words(self.words, self.width, self.group_count)]

    def deserialize_states(self, reader: StateReader) -> None:
        self.words, self.group_count = reader.read_words(self.width), len(reader)


class RowCounts(WordAccumulator):
    input_kind = InputKind.NOTHING

    def update(self, values: None, group_ids: Rows) -> None:
        kernels.count_rows(group_ids, self.words)

    def combine(self, later: Self, group_ids: Rows) -> None:
        kernels.add_counts(later.words, group_ids, self.words)

    def format_states(self) -> StringColumn:
        return format_counts(self.words, self.group_count)


class DecimalAccumulator(WordAccumulator):
    """A group's value is that of its words, merged with its entry in `overflows` if it has one."""

    input_kind, width = InputKind.NUMBERS, DECIMAL_WORDS

    def __init__(self) -> None:
        self.overflows: dict[int, BigDecimal] = {}

    @abstractmethod
    def merge_values(self, left: BigDecimal, right: BigDecimal) -> BigDecimal: ...

    @property
    def nbytes(self) -> int:
        return self.words.nbytes + _MAX_OVERFLOW_BYTES * len(self.overflows)

    def get_count(self, group: int) -> int:
        return self.words[self.width * group + COUNT]

    def get_value(self, group: int) -> BigDecimal:
        """The group must have a number."""
        if (overflow := self.overflows.get(group)) is None:
            return self.read_limbs(group)
        return self.merge_values(overflow, self.read_limbs(group)) if self.get_count(group) else overflow

    def read_limbs(self, group: int) -> BigDecimal:
        return read_state(self.words, self.width, group)

    def add_overflow(self, group: int, value: BigDecimal) -> None:
        earlier = self.overflows.get(group)
        self.overflows[group] = value if earlier is None else self.merge_values(earlier, value)

    def combine(self, later: Self, group_ids: Rows) -> None:
        for row, value in later.overflows.items():
            self.add_overflow(group_ids[row], value)

    def serialize_states(self) -> list[StringColumn]:
        texts = {group: b"%x %d" % value for group, value in self.overflows.items()}
        return [
            *super().serialize_states(),
            *encode_strings(replace_results(ConstantColumn(b"", self.group_count), texts)),
        ]

    def deserialize_states(self, reader: StateReader) -> None:
        super().deserialize_states(reader)
        texts = reader.read_strings()
        for row in select_between(texts.get_lengths(), 1):
            units, scale = texts[row].split()
            self.overflows[row] = BigDecimal(int(units, 16), int(scale))

    def format_states(self) -> StringColumn:
        texts = {group: format_big_decimal(self.get_value(group)) for group in self.overflows}
        return replace_results(format_decimals(self.words, self.group_count), texts)


class Sums(DecimalAccumulator):
    """Each group's count of numbers, and their sum."""

    def merge_values(self, left: BigDecimal, right: BigDecimal) -> BigDecimal:
        scale = max(left.scale, right.scale)
        return BigDecimal(left.units * 10 ** (scale - left.scale) + right.units * 10 ** (scale - right.scale), scale)

    def compute_term_sums(self, units: list[int], scale: int) -> BigDecimal:
        return BigDecimal(sum(units), scale)

    def get_kernel(self) -> Callable[..., int]:
        return kernels.add_numbers

    def make_terms(self, states: memoryview) -> memoryview:
        """What each number adds, as a state of this accumulator's width."""
        return states

    def update(self, values: DecimalColumn, group_ids: Rows) -> None:
        if values.states:
            self._add_states(self.make_terms(values.states), group_ids)
        else:
            add_rows, scratch, row = self.get_kernel(), allocate_int64s(self.width), -1
            columns = values.units, values.scales, group_ids
            while (row := add_rows(*columns, row + 1, POWERS_OF_TEN, scratch, self.words)) < len(group_ids):
                self._evict_state(group_ids[row], self.compute_term_sums([values.units[row]], values.scales[row]))
        for (group, scale), units in _group_large_numbers(values, group_ids).items():
            self.words[self.width * group + COUNT] += len(units)
            self.add_overflow(group, self.compute_term_sums(units, scale))

    def combine(self, later: Self, group_ids: Rows) -> None:
        self._add_states(later.words, group_ids)
        super().combine(later, group_ids)

    def _add_states(self, states: memoryview, group_ids: Rows) -> None:
        source, row = (states, self.width, group_ids), -1
        while (row := kernels.add_states(*source, row + 1, POWERS_OF_TEN, self.words)) < len(group_ids):
            self._evict_state(group_ids[row], read_state(states, self.width, row))

    def _evict_state(self, group: int, term: BigDecimal) -> None:
        """Move the group's sum and the term that overflowed it to `overflows`, so that later terms fit again."""
        self.add_overflow(group, self.merge_values(self.read_limbs(group), term))
        for index in range(SCALE, self.width):
            self.words[self.width * group + index] = 0


class SquareSums(Sums):
    width = SQUARE_WORDS

    def compute_term_sums(self, units: list[int], scale: int) -> BigDecimal:
        return BigDecimal(sum(value * value for value in units), 2 * scale)

    def get_kernel(self) -> Callable[..., int]:
        return kernels.add_squares

    def make_terms(self, states: memoryview) -> memoryview:
        squares = allocate_int64s(len(states) // DECIMAL_WORDS * SQUARE_WORDS)
        kernels.square_states(states, squares)
        return squares


class Maxima(DecimalAccumulator):
    sign = 1
    _may_be_wide = False

    def merge_values(self, left: BigDecimal, right: BigDecimal) -> BigDecimal:
        return left if (left.compare(right) == GREATER) == (self.sign > 0) else right

    def update(self, values: DecimalColumn, group_ids: Rows) -> None:
        if values.states or self._may_be_wide:
            self._add_states(values.to_states(), group_ids)
        else:
            kernels.update_extremes(values.units, values.scales, group_ids, self.sign, POWERS_OF_TEN, self.words)
        for (group, scale), units in _group_large_numbers(values, group_ids).items():
            self.add_overflow(group, BigDecimal(max(units) if self.sign > 0 else min(units), scale))

    def combine(self, later: Self, group_ids: Rows) -> None:
        self._add_states(later.words, group_ids)
        super().combine(later, group_ids)

    def _add_states(self, states: memoryview, group_ids: Rows) -> None:
        kernels.combine_extremes(states, group_ids, self.sign, POWERS_OF_TEN, self.words)
        self._may_be_wide = True


class Minima(Maxima):
    sign = -1


def _group_large_numbers(values: DecimalColumn, group_ids: Rows) -> dict[tuple[int, int], list[int]]:
    """The units of the SCALE_LARGE rows, by group and scale."""
    grouped = defaultdict(list)
    for row, (units, scale) in values.large.items():
        grouped[group_ids[row], scale].append(units)
    return grouped
