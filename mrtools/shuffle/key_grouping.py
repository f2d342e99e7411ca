"""Runs for repeated keys: hash each key, keep only the values, and sort the distinct keys.

Each thread numbers keys in a table of its own. The values stay in input order until a run is built, so it is stable.
"""

from collections.abc import Sequence
from itertools import accumulate, batched
from threading import local
from typing import NamedTuple

from mrtools.columns.buffers import HUGE_PAGE_BYTES, Arena, allocate_int32s, copy_padded
from mrtools.columns.hash_table import MAX_KEY_BYTES, GroupHashTable
from mrtools.columns.rows import Rows, expand_bounds, make_sequence
from mrtools.columns.strings import ConstantColumn, StringColumn, join_rows
from mrtools.config import Resources
from mrtools.kernels import grouping as kernels
from mrtools.kernels.rows import put_values
from mrtools.shuffle.run import Entries, Run

# With this many equally frequent keys, lookups miss the cache so often that sorting every row is no slower.
_MAX_UNIFORM_GROUPS = 1 << 18
# Skewed keys, such as words, pay for longer: most lookups then hit the same few entries.
MAX_GROUPS = 1 << 20
_MIN_HIT_RATE = 0.5
# After keys proved distinct, this many blocks are sorted without hashing before the next try.
_SKIPPED_BLOCKS = 256
# Entries are the unit that merges and pages cut at.
_MAX_ENTRY_TEXT_BYTES = 16 << 10
_KEY_OVERHEAD_BYTES = 32


class GroupedValues(NamedTuple):
    table: object
    """Stands for the hash table that numbered these rows, without keeping it alive."""
    keys: StringColumn
    """The table's keys when these rows were numbered."""
    key_ids: Rows
    values: StringColumn
    text_bytes: int
    is_key_in_text: bool
    new_key_bytes: int
    """The memory that sorting the keys that these rows added to the table takes."""

    @property
    def nbytes(self) -> int:
        value_bytes = (
            0 if isinstance(self.values, ConstantColumn) else 4 * len(self.values) + self.values.measure_bytes()
        )
        return self.key_ids.nbytes + value_bytes + self.new_key_bytes


class _ThreadState(local):
    def __init__(self, slab_bytes: int) -> None:
        self.arena = Arena(slab_bytes)
        self.replace_table()

    def replace_table(self) -> None:
        self.table, self.table_token, self.row_count = GroupHashTable(), object(), 0


class KeyGrouper:
    def __init__(self, resources: Resources) -> None:
        self._max_table_bytes = min(
            resources.working_bytes // (4 * resources.workers), MAX_KEY_BYTES // resources.workers
        )
        self._max_groups = min(MAX_GROUPS, self._max_table_bytes // 64 + 1)
        self._state = _ThreadState(min(4 * HUGE_PAGE_BYTES, self._max_table_bytes // 4))
        self._blocks_to_skip = 0

    def group_values(self, entries: Entries) -> GroupedValues | None:
        """None if keys repeat too seldom for hashing to pay. No value may be empty."""
        if self._blocks_to_skip > 0:
            self._blocks_to_skip -= 1
            return None
        state, (keys, values, is_key_in_text, _) = self._state, entries
        table, token = state.table, state.table_token
        known_count, known_bytes = len(table), table.key_bytes
        key_ids = table.find_or_insert(keys, state.arena if known_count else None)
        state.row_count += len(keys)
        # Keys drawn evenly from the largest set that pays would be found this often in a table of the present size.
        uniform_count = min(self._max_groups, _MAX_UNIFORM_GROUPS)
        min_hit_rate = min(_MIN_HIT_RATE, (known_count + len(table)) / 2 / uniform_count)
        is_distinct = len(table) - known_count > (1 - min_hit_rate) * len(keys)
        if is_distinct or len(table) > self._max_groups or table.nbytes > self._max_table_bytes:
            is_distinct |= len(table) > _MIN_HIT_RATE * state.row_count
            state.replace_table()
        if is_distinct:
            self._blocks_to_skip = _SKIPPED_BLOCKS
            return None
        values = _detect_constant(values)
        values = values if isinstance(values, ConstantColumn) else join_rows([values], state.arena)
        text_bytes = values.measure_bytes() + (keys.measure_bytes() if is_key_in_text else 0)
        new_key_bytes = table.key_bytes - known_bytes + _KEY_OVERHEAD_BYTES * (len(table) - known_count)
        return GroupedValues(token, table.get_keys(), key_ids, values, text_bytes, is_key_in_text, new_key_bytes)


def _detect_constant(values: StringColumn) -> StringColumn:
    if isinstance(values, ConstantColumn) or not values[0] == values[len(values) // 2] == values[-1]:
        return values
    return ConstantColumn(values[0], len(values)) if len(values.select_equal(values[0])) == len(values) else values


def partition_blocks(blocks: Sequence[GroupedValues], part_count: int) -> list[list[GroupedValues]]:
    """Parts that can become consecutive runs at the same time."""
    if _get_common_value(blocks):  # Then the order cannot show, and each table's keys need be sorted only once.
        tables = dict.fromkeys(block.table for block in blocks)
        return [[block for block in blocks if block.table is table] for table in tables]
    return [[*part] for part in batched(blocks, -(-len(blocks) // part_count), strict=False)]


def _get_common_value(blocks: Sequence[GroupedValues]) -> bytes | None:
    values = {block.values.value if isinstance(block.values, ConstantColumn) else None for block in blocks}
    return values.pop() if len(values) == 1 else None


def build_grouped_run(blocks: Sequence[GroupedValues]) -> Run:
    """A sorted run of the blocks' values. It overwrites their `key_ids`."""
    tables = {block.table: block.keys for block in blocks}  # A later block's keys include an earlier one's.
    first_ids = dict(zip(tables, accumulate(map(len, tables.values()), initial=0), strict=False))
    keys = StringColumn.concat([*tables.values()])
    capacity = len(keys) + sum(block.text_bytes for block in blocks) // _MAX_ENTRY_TEXT_BYTES + 1
    if value := _get_common_value(blocks):
        return _build_constant_run(blocks, first_ids, keys, value, capacity)
    return _scatter_values(blocks, first_ids, keys, capacity)


def _build_constant_run(
    blocks: Sequence[GroupedValues],
    first_ids: dict[object, int],
    keys: StringColumn,
    value: bytes,
    capacity: int,
) -> Run:
    """Where all values are equal their order cannot show, so the rows of each key are only counted."""
    counts, repeats_key = make_sequence(len(keys), 0, 0), blocks[0].is_key_in_text
    for block in blocks:
        kernels.count_ids(block.key_ids, counts[first_ids[block.table] :])
    order = keys.find_order() or make_sequence(len(keys))
    key_ids, value_ends, text_offsets = (allocate_int32s(capacity + 1) for _ in range(3))
    arguments = keys.starts, keys.ends, order, counts, len(value), repeats_key, _MAX_ENTRY_TEXT_BYTES
    row_count = kernels.split_repeats(*arguments, key_ids, value_ends, text_offsets)
    copies = copy_padded(value * (_MAX_ENTRY_TEXT_BYTES // len(value) + 1))
    values = StringColumn(copies, make_sequence(row_count, 0, 0), value_ends[:row_count])
    run = Entries(keys.take(key_ids[:row_count]), values).to_run()
    return Run(run.data, run.offsets, run.key_ends, repeats_key, text_offsets[: row_count + 1] if repeats_key else None)


def _scatter_values(
    blocks: Sequence[GroupedValues], first_ids: dict[object, int], keys: StringColumn, capacity: int
) -> Run:
    keys, ranks = _rank_keys(keys)
    repeats_key = blocks[0].is_key_in_text
    entries, tails = allocate_int32s(kernels.ENTRY_FIELDS * capacity), allocate_int32s(len(keys))
    kernels.initialize_entries(keys.starts, keys.ends, repeats_key, entries, tails)
    entry_count = len(keys)
    for table, _, key_ids, values, *_ in blocks:
        values = values.slice(0, len(values))  # The offsets of a constant are not kept.
        arguments = key_ids, ranks[first_ids[table] :], values.starts, values.ends, _MAX_ENTRY_TEXT_BYTES
        entry_count = kernels.assign_entries(*arguments, entries, tails, entry_count)
    row_count, size = kernels.measure_entries(keys.starts, keys.ends, entries)
    run = Run.allocate(row_count, size, repeats_key, repeats_key)
    index = run.offsets, run.key_ends, run.text_offsets or allocate_int32s(row_count + 1)
    kernels.lay_out_entries(keys.data, keys.starts, keys.ends, repeats_key, entries, run.data, *index)
    for _, _, entry_ids, values, *_ in blocks:
        values = values.slice(0, len(values))
        kernels.scatter_values(values.data, values.starts, values.ends, entry_ids, entries, run.data)
    return run


def _rank_keys(keys: StringColumn) -> tuple[StringColumn, Rows]:
    """The distinct keys in order, and each row's index among them."""
    order = keys.find_order() or make_sequence(len(keys))
    ordered = keys.take(order)
    bounds, ranks = ordered.find_run_bounds(), allocate_int32s(len(keys))
    put_values(expand_bounds(bounds), order, 0, ranks)
    return ordered.take(bounds[:-1]), ranks
