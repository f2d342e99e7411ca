"""Accumulators that keep one string per group."""

from typing import Self

from mrtools.aggregates.accumulator import DecomposableAccumulator, InputKind
from mrtools.columns.buffers import allocate_bytes, grow_array
from mrtools.columns.rows import NO_ROWS, Rows, select_between
from mrtools.columns.strings import StringColumn, check_size
from mrtools.kernels import accumulate as kernels
from mrtools.kernels.constants import PADDING
lazy from mrtools.aggregates.serialization import StateReader, encode_strings


class KeptStrings(DecomposableAccumulator):
    input_kind = InputKind.TEXT
    policy: int

    def __init__(self) -> None:
        self._arena, self._size = allocate_bytes(1), 1
        self._starts = self._ends = NO_ROWS

    @property
    def nbytes(self) -> int:
        return self._size + 2 * self._starts.nbytes

    def initialize(self, group_count: int) -> None:
        if group_count > len(self._starts):
            capacity = max(group_count, 2 * len(self._starts))
            self._starts, self._ends = grow_array(self._starts, capacity), grow_array(self._ends, capacity)
        self.group_count = group_count

    def update(self, values: StringColumn, group_ids: Rows) -> None:
        if self._size + (added_bytes := values.measure_bytes()) > len(self._arena) - PADDING:
            self._compact_arena(added_bytes)
        self._update_strings(values, group_ids)

    def combine(self, later: Self, group_ids: Rows) -> None:
        self.update(later.format_states(), group_ids)

    def serialize_states(self) -> list[StringColumn]:
        return encode_strings(self.format_states())

    def deserialize_states(self, reader: StateReader) -> None:
        strings = reader.read_strings()
        self._arena, self._starts, self._ends = strings.data, strings.starts, strings.ends
        self.group_count = len(strings)

    def format_states(self) -> StringColumn:
        return StringColumn(self._arena, self._starts[: self.group_count], self._ends[: self.group_count])

    def _update_strings(self, values: StringColumn, group_ids: Rows) -> None:
        state = self._arena, self._size, self._starts, self._ends
        self._size = kernels.update_strings(values.data, values.starts, values.ends, group_ids, self.policy, *state)

    def _compact_arena(self, added_bytes: int) -> None:
        """Move the strings to a new arena, with enough spare room that the cost of moving them stays linear."""
        groups = select_between(self._starts, 1)
        kept = self.format_states().take(groups)
        spare_bytes = kept.measure_bytes() // 2 + 4 * self.group_count + added_bytes * bool(groups)
        self._arena, self._size = allocate_bytes(check_size(1 + kept.measure_bytes() + added_bytes + spare_bytes)), 1
        self._starts, self._ends = (grow_array(NO_ROWS, len(self._starts)) for _ in range(2))
        self._update_strings(kept, groups)


class FirstStrings(KeptStrings):
    policy = kernels.KEEP_FIRST


class LastStrings(KeptStrings):
    policy = kernels.KEEP_LAST


class LeastStrings(KeptStrings):
    policy = kernels.KEEP_LEAST


class GreatestStrings(KeptStrings):
    policy = kernels.KEEP_GREATEST
