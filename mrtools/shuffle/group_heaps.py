"""The least entries of each group, for input in any order: what a sort with a limit per group needs to see."""

from mrtools.columns.buffers import allocate_bytes, allocate_int32s, allocate_zeros, grow_array
from mrtools.columns.hash_table import GroupHashTable
from mrtools.columns.rows import Rows
from mrtools.columns.strings import StringColumn, check_size
from mrtools.kernels import group_limit as kernels
from mrtools.shuffle.run import Entries

# The arena grows by this factor, and its evicted entries are dropped each time.
_GROWTH_FACTOR, _MIN_ARENA_BYTES = 4, 8 << 20


class GroupHeaps:
    def __init__(self, limit: int, is_key_constant: bool, max_bytes: int) -> None:
        """With `is_key_constant`, a group's entries have equal keys. The arena exceeds `max_bytes` by one batch."""
        self._limit, self._is_key_constant, self._max_bytes = limit, is_key_constant, max_bytes
        self._table = GroupHashTable()
        self._reset_arena(0)
        self._is_key_in_text = False
        self.offered_count = 0

    def __len__(self) -> int:
        """The number of entries that are kept."""
        return self._entry_count

    @property
    def is_full(self) -> bool:
        return self._table.nbytes + self._heaps.nbytes + 4 * self._word_count > self._max_bytes

    def add_entries(self, entries: Entries, group_keys: StringColumn) -> None:
        self._is_key_in_text = entries.is_key_in_text
        self.offered_count += len(group_keys)
        size = _measure_nodes(entries)
        if 4 * self._word_count + size > self._capacity:
            kept, group_ids = self._list_entries()
            kept_size = _measure_nodes(kept)
            capacity = min(self._max_bytes // 2, max(_MIN_ARENA_BYTES, _GROWTH_FACTOR * kept_size))
            self._reset_arena(max(capacity, 2 * kept_size) + size)
            self._push_entries(kept, group_ids)
        self._push_entries(entries, self._table.find_or_insert(group_keys))

    def get_entries(self) -> Entries:
        """Those of one group are in order of arrival."""
        return self._list_entries()[0]

    def _reset_arena(self, capacity: int) -> None:
        self._capacity = check_size(capacity + -capacity % 4 + 4)
        self._arena = allocate_bytes(self._capacity)
        self._words, self._heaps = self._arena.cast("i"), allocate_zeros(8).cast("i")
        self._word_count, self._entry_count = 1, 0

    def _push_entries(self, entries: Entries, group_ids: Rows) -> None:
        if 2 * len(self._table) > len(self._heaps):
            self._heaps = grow_array(self._heaps, 4 * len(self._table))
        keys, values = entries.keys, entries.values
        buffers = keys.data, keys.starts, keys.ends, values.data, values.starts, values.ends, group_ids
        self._word_count, added_count = kernels.push_entries(
            *buffers, self._limit, self._is_key_constant, self._heaps, self._words, self._arena, self._word_count
        )
        self._entry_count += added_count

    def _list_entries(self) -> tuple[Entries, Rows]:
        starts, key_ends, ends, group_ids = (allocate_int32s(self._entry_count) for _ in range(4))
        kernels.list_entries(self._words, self._word_count, starts, key_ends, ends, group_ids)
        keys, values = StringColumn(self._arena, starts, key_ends), StringColumn(self._arena, key_ends, ends)
        return Entries(keys, values, self._is_key_in_text), group_ids


def _measure_nodes(entries: Entries) -> int:
    keys, values = entries.keys, entries.values
    return keys.measure_bytes() + values.measure_bytes() + kernels.NODE_OVERHEAD_BYTES * len(keys)
