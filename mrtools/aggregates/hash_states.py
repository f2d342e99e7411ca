"""Decomposable states for keys that come in any order."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mrtools.aggregates.accumulator import DecomposableAccumulator
from mrtools.aggregates.inputs import AggregateInput
from mrtools.aggregates.states import StateLayout, update_accumulators
from mrtools.columns.dictionary_strings import DictionaryStrings
from mrtools.columns.hash_table import GroupHashTable
from mrtools.columns.rows import Rows, expand_bounds, take_values
from mrtools.columns.sort_keys import pack_fields
from mrtools.columns.strings import StringColumn

# Offsets have 32 bits, and a table's serialized or formatted states may be twice its size.
MAX_TABLE_BYTES = 512 << 20
# A table is copied when it grows, and again when it is serialized or finalized.
TABLE_FOOTPRINT = 3
_SAMPLE_COUNT = 6


class KeyedValues(NamedTuple):
    """A batch, ready to be added to a table. Rows with equal keys may share one entry of `keys`."""

    keys: StringColumn
    key_indexes: Rows | None
    """Each row's index in `keys`, unless that has every row."""
    values: list[Any]


def prepare_rows(rows: AggregateInput, key_fields: Sequence[int], layout: StateLayout) -> list[KeyedValues]:
    """Nothing if there are no rows. Thread-safe."""
    if not (keys := pack_fields([*map(rows.batch.get_field, key_fields)], len(rows.batch))):
        return []
    if isinstance(keys, DictionaryStrings):
        return [KeyedValues(*keys.compact_dictionary(), layout.read_values(rows))]
    # Comparing neighbors is cheaper than hashing, so it is done if a sample of them are mostly equal.
    sample = range(1, len(keys), len(keys) // _SAMPLE_COUNT + 1)
    if sum(keys[row] == keys[row - 1] for row in sample) < _SAMPLE_COUNT - 1:
        return [KeyedValues(keys, None, layout.read_values(rows))]
    bounds = keys.find_run_bounds()
    return [KeyedValues(keys.take(bounds[:-1]), expand_bounds(bounds), layout.read_values(rows))]


class HashStates:
    def __init__(self, layout: StateLayout) -> None:
        self._table = GroupHashTable()
        self.accumulators: list[DecomposableAccumulator] = [kind() for kind in layout.decomposable_types]
        self.lookup_count = 0

    def __len__(self) -> int:
        return len(self._table)

    @property
    def nbytes(self) -> int:
        return self._table.nbytes + sum(accumulator.nbytes for accumulator in self.accumulators)

    def get_keys(self) -> StringColumn:
        return self._table.get_keys()

    def add_rows(self, rows: KeyedValues) -> None:
        group_ids = self._table.find_or_insert(rows.keys)
        self.lookup_count += len(rows.keys)
        if rows.key_indexes is not None:
            group_ids = take_values(group_ids, rows.key_indexes)
        for accumulator in self.accumulators:
            accumulator.initialize(len(self._table))
        update_accumulators(self.accumulators, rows.values, group_ids)
