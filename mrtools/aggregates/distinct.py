"""Each group's distinct values with their frequencies, and the aggregates that are derived from those."""

from collections.abc import Iterator
from functools import cached_property

from mrtools.aggregates.accumulator import HolisticAccumulator, InputKind
from mrtools.aggregates.algebraic import RowCounts
from mrtools.aggregates.collapse import JoinedValues
from mrtools.aggregates.serialization import StateReader, encode_group_ids, split_group_ids
from mrtools.aggregates.spool import Spool
from mrtools.aggregates.state_entries import combine_entries, make_entries
from mrtools.aggregates.strings import LastStrings
from mrtools.columns.buffers import allocate_int32s, allocate_zeros
from mrtools.columns.hash_table import GroupHashTable
from mrtools.columns.rows import Rows, take_values
from mrtools.columns.strings import StringColumn, join_rows
from mrtools.config import Resources
from mrtools.kernels.accumulate import select_new_maxima
from mrtools.shuffle.merger import merge_runs
from mrtools.shuffle.run import SortedChunk
from mrtools.shuffle.sorter import ExternalSorter

# Sorting a table takes this many times its size. A larger table than the maximum is slower than merging two.
_TABLE_FOOTPRINT, _MAX_TABLE_BYTES = 3, 128 << 20


class DistinctValues(HolisticAccumulator):
    """Counts the pairs of group id and value in a hash table, which is spilled as a sorted run when it is full."""

    input_kind = InputKind.TEXT

    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        self._table, self._frequencies = GroupHashTable(), RowCounts()
        self._sorter = ExternalSorter(resources, _combine_frequencies)

    def initialize(self, group_count: int) -> None:
        self.group_count = group_count

    def update(self, values: StringColumn, group_ids: Rows) -> None:
        limit_bytes = min(_MAX_TABLE_BYTES, self.resources.buffer_limit_bytes // _TABLE_FOOTPRINT)
        if self._table and self._table.nbytes + self._frequencies.nbytes > limit_bytes:
            self._sorter.add_run(self._sort_table().to_run())
            self._sorter.spill()
        pair_ids = self._table.find_or_insert(join_rows([encode_group_ids(group_ids), values]))
        self._frequencies.initialize(len(self._table))
        self._frequencies.update(None, pair_ids)

    def read_sorted(self) -> Iterator[tuple[Rows, StringColumn, StringColumn]]:
        """Group ids, distinct values and serialized frequencies, ordered by the first two. It can be called again."""
        chunks = iter(self._last_chunks)
        if stored_runs := self._sorter.stored_runs:
            chunks = merge_runs([run.open() for run in stored_runs], self.resources, _combine_frequencies).run(1)
        return ((*split_group_ids(chunk.get_keys()), chunk.get_values()) for chunk in chunks)

    @cached_property
    def _last_chunks(self) -> list[SortedChunk]:
        """What is left in the table, unless it had to join the runs that were spilled."""
        if not self._sorter.stored_runs:
            return [self._sort_table()] if self._table else []
        self._sorter.add_run(self._sort_table().to_run())
        self._sorter.spill()
        return []

    def _sort_table(self) -> SortedChunk:
        unsorted = make_entries(self._table.get_keys(), [self._frequencies]).to_run()
        self._table, self._frequencies = GroupHashTable(), RowCounts()
        return SortedChunk.sort(unsorted)


def count_values(distinct: DistinctValues) -> StringColumn:
    counts = RowCounts()
    counts.initialize(distinct.group_count)
    for group_ids, _, _ in distinct.read_sorted():
        counts.update(None, group_ids)
    return counts.format_states()


def join_values(distinct: DistinctValues) -> StringColumn | Spool:
    joined = JoinedValues(distinct.resources.split_budget(2))
    joined.initialize(distinct.group_count)
    for group_ids, values, _ in distinct.read_sorted():
        joined.update(values, group_ids)
    return joined.format_states()


def find_modes(distinct: DistinctValues) -> StringColumn:
    """Values come in ascending order and must exceed the frequency of those before them, so ties go to the least."""
    modes, max_frequencies = LastStrings(), allocate_zeros(8 * distinct.group_count).cast("q")
    modes.initialize(distinct.group_count)
    for group_ids, values, frequencies in distinct.read_sorted():
        rows = allocate_int32s(len(values))
        rows = rows[: select_new_maxima(StateReader(frequencies).read_words(1), group_ids, max_frequencies, rows)]
        modes.update(values.take(rows), take_values(group_ids, rows))
    return modes.format_states()


def _combine_frequencies(chunk: SortedChunk) -> SortedChunk:
    return combine_entries(chunk, [RowCounts])
