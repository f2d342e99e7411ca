"""Per-element loops over (key, value) pairs of Python objects: partitioning, combining, grouping and joining."""

from collections.abc import Callable, Iterable, Iterator
from operator import add
from typing import Any, Final

import cython
from cython import cast, cclass, cfunc, final, inline

from mrtools.kernels.c_types import i64, u64
from mrtools.kernels.object_sizes import estimate_bytes
from mrtools.kernels.portable_hash import STATE_MASK, compute_hash

GOLDEN_MULTIPLIER: Final = 0x9E3779B97F4A7C15
# A dictionary's entry, and the list of a group.
ENTRY_BYTES: Final = 40
GROUP_BYTES: Final = 128
_MISSING = object()


@cclass
class Partitioner:
    """Assigns each key to one of `slot_count` slots."""

    slot_count = cython.declare(i64, visibility="readonly")

    @cfunc
    def find_slot(self, key: Any) -> i64:
        raise NotImplementedError

    def distribute_pairs(self, pairs: Iterator[Any], limit_bytes: i64) -> dict[int, tuple[list[Any], list[Any]]]:
        """The keys and the values by slot of the next pairs, until their memory reaches `limit_bytes`."""
        keys_by_slot: list[Any] = [None] * self.slot_count
        values_by_slot: list[Any] = [None] * self.slot_count
        columns: dict[int, tuple[list[Any], list[Any]]] = {}
        keys: list[Any]
        values: list[Any]
        for key, value in pairs:
            slot: i64 = self.find_slot(key)
            if keys_by_slot[slot] is None:
                columns[slot] = keys_by_slot[slot], values_by_slot[slot] = [], []
            keys, values = keys_by_slot[slot], values_by_slot[slot]
            keys.append(key)
            values.append(value)
            limit_bytes -= estimate_bytes(key) + estimate_bytes(value)
            if limit_bytes <= 0:
                break
        return columns


@final
@cclass
class HashPartitioner(Partitioner):
    """slot = partition * bucket_count + bucket. Each `seed` divides the keys among the buckets differently."""

    _partition_count: i64
    _bucket_count: i64
    _seed: u64
    _hash_other: Callable[[Any], int]
    _partition_function: Any

    def __init__(
        self,
        partition_count: i64,
        bucket_count: i64,
        seed: u64,
        hash_other: Callable[[Any], int],
        partition_function: Any = None,
    ) -> None:
        self._partition_count, self._bucket_count, self._seed = partition_count, bucket_count, seed
        self._hash_other, self._partition_function = hash_other, partition_function
        self.slot_count = partition_count * bucket_count

    @cfunc
    def find_slot(self, key: Any) -> i64:
        key_hash: i64 = 0
        partition: i64
        if self._partition_function is None or self._bucket_count > 1:
            key_hash = compute_hash(key, self._hash_other)
        if self._partition_function is None:
            partition = key_hash % self._partition_count
            if partition < 0:
                partition += self._partition_count
        else:
            partition = self._partition_function(key) % self._partition_count
        mixed: u64 = (cast(u64, key_hash) + self._seed) * GOLDEN_MULTIPLIER & STATE_MASK
        mixed = (mixed ^ mixed >> 32) * GOLDEN_MULTIPLIER & STATE_MASK
        return partition * self._bucket_count + cast(i64, (mixed >> 32) * cast(u64, self._bucket_count) >> 32)


@final
@cclass
class RangePartitioner(Partitioner):
    """Slot 2i + 1 has the keys equal to bounds[i], and slot 2i those just below. `is_reversed` mirrors the slots."""

    _bounds: list[Any]
    _is_reversed: cython.bint

    def __init__(self, bounds: list[Any], is_reversed: cython.bint) -> None:
        self._bounds, self._is_reversed = bounds, is_reversed
        self.slot_count = 2 * len(bounds) + 1

    @cfunc
    def find_slot(self, key: Any) -> i64:
        low: i64 = 0
        high: i64 = len(self._bounds)
        while low < high:
            middle: i64 = (low + high) >> 1
            if self._bounds[middle] < key:
                low = middle + 1
            else:
                high = middle
        slot: i64 = 2 * low
        if low < len(self._bounds) and not key < self._bounds[low]:
            slot += 1
        return self.slot_count - 1 - slot if self._is_reversed else slot


@cfunc
@inline
def _is_number(value: Any) -> cython.bint:
    return type(value) is int or type(value) is float


def combine_pairs(
    table: dict[Any, Any], pairs: Iterator[Any], create: Any, merge: Callable[[Any, Any], Any], free_bytes: i64
) -> int:
    """Fold pairs into `table` until they end or may have used `free_bytes`, and return what is left of that.

    `create` makes a key's combiner of its first value; with None, the value is the combiner.
    """
    missing = _MISSING
    is_addition: cython.bint = merge is add
    for key, value in pairs:
        combiner = table.get(key, missing)
        if combiner is missing:
            combiner = value if create is None else create(value)
            free_bytes -= ENTRY_BYTES + estimate_bytes(key) + estimate_bytes(combiner)
        else:
            combiner = combiner + value if is_addition else merge(combiner, value)
            if not _is_number(combiner):
                free_bytes -= estimate_bytes(value)
        table[key] = combiner
        if free_bytes <= 0:
            break
    return free_bytes


def measure_table(table: dict[Any, Any]) -> int:
    size: i64 = 0
    for key, combiner in table.items():
        size += ENTRY_BYTES + estimate_bytes(key) + estimate_bytes(combiner)
    return size


def group_values(table: dict[Any, list[Any]], keys: list[Any], values: list[Any]) -> int:
    """Append each value to its key's list, and return the memory that this adds."""
    size: i64 = 0
    index: i64
    for index in range(len(keys)):
        key, value = keys[index], values[index]
        group: list[Any] | None = table.get(key)
        if group is None:
            table[key] = [value]
            size += GROUP_BYTES + estimate_bytes(key)
        else:
            group.append(value)
        size += estimate_bytes(value)
    return size


def join_groups(
    left: dict[Any, Any], right: dict[Any, Any], keeps_left: cython.bint, keeps_right: cython.bint
) -> Iterable[tuple[Any, tuple[Any, Any]]]:
    """The flags say whether a side's unmatched values are paired with None."""
    unmatched = (None,) if keeps_left else None
    for key, left_values in left.items():
        right_values = right.get(key, unmatched)
        if right_values is not None:
            for left_value in left_values:
                for right_value in right_values:
                    yield key, (left_value, right_value)
    if keeps_right:
        for key, right_values in right.items():
            if key not in left:
                for right_value in right_values:
                    yield key, (None, right_value)
