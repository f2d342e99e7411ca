"""What the shuffle moves: entries, each a key and then a value, packed in one buffer.

An entry's *text* is what it stands for in the output. Usually that is its value. Where lines are sorted by their first
field, the text is the whole entry, so that no key is stored twice. An entry may hold the concatenated values of
several records with its key; if the text includes the key, it then repeats the key before each LF-terminated value.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from mrtools.columns.buffers import allocate_bytes, allocate_int32s
from mrtools.columns.rows import Rows, add_values, make_sequence
from mrtools.columns.strings import StringColumn, check_size, join_rows
from mrtools.kernels import merge as kernels


class Run:
    """Entry r is data[offsets[r]:offsets[r + 1]], and its key ends at key_ends[r]. Sorted, unless a name says not."""

    def __init__(
        self, data: memoryview, offsets: Rows, key_ends: Rows, is_key_in_text: bool, text_offsets: Rows | None = None
    ) -> None:
        self.data, self.offsets, self.key_ends, self.is_key_in_text = data, offsets, key_ends, is_key_in_text
        self.text_offsets = text_offsets
        """The running total of the text sizes, if some entry's text repeats its key."""

    @staticmethod
    def allocate(row_count: int, size: int, is_key_in_text: bool, repeats_keys: bool) -> Run:
        """An empty run in one buffer, which thus gets huge pages."""
        index_bytes = 4 * ((2 + repeats_keys) * row_count + 2)
        buffer = allocate_bytes(index_bytes + check_size(size))
        index = buffer[:index_bytes].cast("i")
        offsets, key_ends = index[: row_count + 1], index[row_count + 1 : 2 * row_count + 1]
        text_offsets = index[2 * row_count + 1 :]
        offsets[0] = text_offsets[0] = 0
        return Run(buffer[index_bytes:], offsets, key_ends, is_key_in_text, text_offsets if repeats_keys else None)

    @staticmethod
    def concat(slices: Sequence[RunSlice]) -> Run:
        row_count = sum(high - low for _, low, high in slices)
        size = sum(run.view.measure_bytes(low, high) for run, low, high in slices)
        repeats_keys = any(run.text_offsets is not None for run, _, _ in slices)
        result = Run.allocate(row_count, size, slices[0][0].is_key_in_text, repeats_keys)
        row, append_rows = 0, result.view.append_rows
        for run, low, high in slices:
            append_rows(row, run.view, low, high)
            row += high - low
        return result

    @cached_property
    def view(self) -> kernels.RunView:
        return kernels.RunView(self.data, self.offsets, self.key_ends, self.text_offsets or self.offsets)

    def __len__(self) -> int:
        return len(self.key_ends)

    @property
    def keys(self) -> StringColumn:
        return StringColumn(self.data, self.offsets[:-1], self.key_ends)

    @property
    def values(self) -> StringColumn:
        return StringColumn(self.data, self.key_ends, self.offsets[1:])

    @property
    def nbytes(self) -> int:
        return self.measure_stored_bytes(len(self)) - self.measure_stored_bytes(0)

    @property
    def weight(self) -> int:
        """About a third of the memory that sorting this run and producing its text take."""
        return self.view.measure_weight(0, len(self))

    def measure_stored_bytes(self, row: int) -> int:
        """A running total of the memory of the entries before `row`."""
        return self.offsets[row] + row * (8 if self.text_offsets is None else 12)

    def get_key(self, row: int, max_length: int = 2**31) -> bytes:
        start = self.offsets[row]
        return bytes(self.data[start : min(start + max_length, self.key_ends[row])])

    def find_key_bound(self, key: bytes) -> int:
        """The number of entries with a smaller key."""
        bound = Entries(StringColumn.from_values([key]), StringColumn.from_values([b""])).to_run()
        return self.view.find_key_bound(0, len(self), bound.view, 0, False)

    def slice(self, start: int, stop: int) -> Run:
        if stop - start == len(self):
            return self
        text_offsets = self.text_offsets and self.text_offsets[start : stop + 1]
        offsets, key_ends = self.offsets[start : stop + 1], self.key_ends[start:stop]
        return Run(self.data, offsets, key_ends, self.is_key_in_text, text_offsets)


type RunSlice = tuple[Run, int, int]
"""A run, a first row and an end."""


class Entries(NamedTuple):
    """The shuffle's input, in any order."""

    keys: StringColumn
    values: StringColumn
    is_key_in_text: bool = False
    lines: StringColumn | None = None
    """Each key and its value as one string, if they are already adjacent."""

    def divide(self, slice_bytes: int) -> list[Entries]:
        """Consecutive slices of about `slice_bytes`."""
        keys, values = self.keys, self.values
        step = 1 + len(keys) * slice_bytes // (keys.measure_bytes() + values.measure_bytes() + 8 * len(keys) + 1)
        bounds = [(start, min(start + step, len(keys))) for start in range(0, len(keys), step)]
        return [Entries(keys.slice(*rows), values.slice(*rows), self.is_key_in_text) for rows in bounds]

    @staticmethod
    def pack(keys: StringColumn, value_parts: Sequence[StringColumn | bytes]) -> Entries:
        """Entries whose value is the concatenation of some parts, which is then copied only once."""
        lines = join_rows([keys, *value_parts])
        key_ends = add_values(lines.starts, keys.get_lengths())
        packed_keys = StringColumn(lines.data, lines.starts, key_ends)
        return Entries(packed_keys, StringColumn(lines.data, key_ends, lines.ends), lines=lines)

    def to_run(self) -> Run:
        """An unsorted run."""
        is_packed = self.lines is not None and self.lines.offsets is not None
        keys, _, _, lines = self if is_packed else Entries.pack(self.keys, [self.values])
        assert lines is not None and lines.offsets is not None
        return Run(lines.data, lines.offsets, keys.ends, self.is_key_in_text)


class SortedChunk(NamedTuple):
    """Entries in key order, not yet copied into that order. Equal keys keep the order of the input."""

    run: Run
    order: Rows | None = None

    @staticmethod
    def sort(unsorted: Run) -> SortedChunk:
        return SortedChunk(unsorted, unsorted.keys.find_order())

    @property
    def row_count(self) -> int:
        return len(self.run if self.order is None else self.order)

    def get_keys(self) -> StringColumn:
        return self._apply_order(self.run.keys)

    def get_values(self) -> StringColumn:
        return self._apply_order(self.run.values)

    def get_text(self) -> StringColumn:
        """Each entry's text, packed."""
        run = self.run
        if not run.is_key_in_text:
            return self.get_values().pack()
        if run.text_offsets is None:
            run = self.to_run()
            return StringColumn.from_offsets(run.data, run.offsets)
        order = make_sequence(len(run)) if self.order is None else self.order
        offsets = allocate_int32s(len(order) + 1)
        kernels.gather_offsets(run.text_offsets, order, offsets)
        data = allocate_bytes(offsets[-1])
        kernels.expand_entries(run.data, run.offsets, run.key_ends, order, data)
        return StringColumn.from_offsets(data, offsets)

    def slice(self, start: int, stop: int) -> SortedChunk:
        if self.order is None:
            return SortedChunk(self.run.slice(start, stop))
        return SortedChunk(self.run, self.order[start:stop])

    def to_run(self) -> Run:
        source, order = self
        if order is None:
            return source
        entries = StringColumn.from_offsets(source.data, source.offsets)
        size = (entries if len(order) == len(source) else entries.take(order)).measure_bytes()
        run = Run.allocate(len(order), size, source.is_key_in_text, source.text_offsets is not None)
        kernels.gather_entries(source.data, source.offsets, source.key_ends, order, run.data, run.offsets, run.key_ends)
        if source.text_offsets is not None and run.text_offsets is not None:
            kernels.gather_offsets(source.text_offsets, order, run.text_offsets)
        return run

    def _apply_order(self, column: StringColumn) -> StringColumn:
        return column if self.order is None else column.take(self.order)


type Combine = Callable[[SortedChunk], SortedChunk]
"""Turns all entries of each key into one. It may be applied to its own results any number of times, on any thread."""
