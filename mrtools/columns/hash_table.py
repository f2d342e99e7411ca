"""Numbers distinct strings from 0, in order of first appearance."""

import os

from mrtools.columns.buffers import Arena, allocate_bytes, allocate_int32s, allocate_zeros, grow_array
from mrtools.columns.rows import Rows
from mrtools.columns.strings import StringColumn
from mrtools.kernels import hash_table as kernels
from mrtools.kernels.constants import PADDING

# The hash is seeded per process. Group ids do not depend on it, so it never reaches the output.
_SEED = int.from_bytes(os.urandom(8)) | 1
_INITIAL_GROUPS = 256
# A collision costs a mispredicted branch, and a larger table a cache miss: so small tables are kept sparser.
_MAX_SPARSE_GROUPS = 1 << 15
MAX_KEY_BYTES = 1 << 30
"""A caller starts a new table before its keys reach this size, since offsets have 32 bits."""


class GroupHashTable:
    def __init__(self) -> None:
        self._group_count = 0
        self._key_offsets = allocate_zeros(4).cast("i")
        self._entries = allocate_zeros(8 * kernels.ENTRY_WORDS).cast("Q")
        self._arena = allocate_bytes(16 * _INITIAL_GROUPS)
        self._grow_entries(_INITIAL_GROUPS)

    def __len__(self) -> int:
        return self._group_count

    @property
    def nbytes(self) -> int:
        return self._entries.nbytes + self._key_offsets.nbytes + self._slots.nbytes + self.key_bytes

    @property
    def key_bytes(self) -> int:
        return self._key_offsets[self._group_count]

    def get_keys(self) -> StringColumn:
        """The keys so far, by group id. Later insertions leave this column valid."""
        return StringColumn.from_offsets(self._arena, self._key_offsets[: self._group_count + 1])

    def find_or_insert(self, keys: StringColumn, arena: Arena | None = None) -> Rows:
        """Each row's group id."""
        group_ids = arena.allocate_int32s(len(keys) + 1) if arena else allocate_int32s(len(keys) + 1)
        row = 0
        while True:
            row, self._group_count = self._probe_keys(keys, row, True, group_ids)
            if row == len(keys):
                return group_ids[:-1]
            if self._group_count + 1 == len(self._key_offsets):
                self._grow_entries(len(self._key_offsets) * (4 if self._group_count < _MAX_SPARSE_GROUPS // 2 else 2))
            else:
                self._grow_arena(self.key_bytes + keys.ends[row] - keys.starts[row])

    def find(self, keys: StringColumn) -> Rows:
        """Each row's group id, or -1. Thread-safe while nothing is inserted."""
        group_ids = allocate_int32s(len(keys) + 1)
        self._probe_keys(keys, 0, False, group_ids)
        return group_ids[:-1]

    def _probe_keys(self, keys: StringColumn, first_row: int, may_insert: bool, group_ids: Rows) -> tuple[int, int]:
        return kernels.find_or_insert_keys(
            keys.data,
            keys.starts,
            keys.ends,
            first_row,
            may_insert,
            _SEED,
            self._slots,
            self._slot_bits,
            self._entries,
            self._arena,
            len(self._arena) - PADDING,
            self._key_offsets,
            self._group_count,
            group_ids,
        )

    def _grow_entries(self, capacity: int) -> None:
        self._key_offsets = grow_array(self._key_offsets, capacity)
        self._entries = grow_array(self._entries, kernels.ENTRY_WORDS * capacity)
        self._slot_bits = (capacity - 1).bit_length() + (3 if capacity <= _MAX_SPARSE_GROUPS else 2)
        self._slots = allocate_int32s(1 << self._slot_bits)
        kernels.rebuild_slots(self._entries, self._group_count, self._slots, self._slot_bits)

    def _grow_arena(self, required_bytes: int) -> None:
        arena = allocate_bytes(required_bytes + min(required_bytes, MAX_KEY_BYTES // 2))
        arena[: self.key_bytes] = self._arena[: self.key_bytes]
        self._arena = arena
