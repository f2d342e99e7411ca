"""Aggregates decomposable functions in hash tables before the shuffle, which then moves only their states."""

from collections.abc import Callable, Iterator
from functools import partial
from threading import get_ident
from typing import cast

from mrtools.aggregates.accumulator import DecomposableAccumulator
from mrtools.aggregates.hash_states import MAX_TABLE_BYTES, HashStates, KeyedValues, prepare_rows
from mrtools.aggregates.spec import AggregateSpec
from mrtools.aggregates.state_entries import combine_entries, load_states, make_entries
from mrtools.aggregates.states import StateLayout, update_accumulators
from mrtools.columns.batch import Batch, ColumnBatch
from mrtools.columns.rows import make_sequence
from mrtools.columns.sort_keys import SortKey, unpack_fields
from mrtools.columns.strings import StringColumn
from mrtools.config import Resources
from mrtools.operators.aggregate.base import AggregateOperator
from mrtools.operators.base import OperatorContext, ShuffleOperator
from mrtools.pipeline import Pipeline
from mrtools.shuffle.run import Combine, Entries, Run, SortedChunk
from mrtools.shuffle.run_builder import build_runs
lazy from mrtools.aggregates.strings import FirstStrings

# If a table has this many keys and nearly every lookup added one, hashing only adds to the sort that follows.
_MIN_BYPASS_KEYS, _MIN_BYPASS_RATE, _BYPASSED_BATCHES = 1 << 16, 0.98, 32
# A flushed table is sorted in slices of this size, which stay in the cache.
_MAX_SLICE_BYTES = 1 << 20
_COPIES_IN_FLUSH = 1.5  # The serialized states and the runs made of them, in table sizes.
# A table that overflows costs several times as much per row, so where memory is short the threads feed a single one.
_MIN_THREAD_TABLE_BYTES = 48 << 20

type _EncodeStates = Callable[[StringColumn, list[DecomposableAccumulator]], Entries]


def _get_table_limit(resources: Resources) -> int:
    """For one table per worker. Workers seldom grow or serialize theirs at the same moment."""
    budget = resources.working_bytes + resources.buffer_limit_bytes
    return min(MAX_TABLE_BYTES, int(budget / (resources.workers + _COPIES_IN_FLUSH)))


class _Preaggregator:
    """One thread's table. It returns the entries that leave it, which for one key are in input order."""

    def __init__(self, layout: StateLayout, encode_states: _EncodeStates, resources: Resources) -> None:
        self._layout, self._encode_states, self._resources = layout, encode_states, resources
        self._limit_bytes = _get_table_limit(resources)
        self._states, self._batches_to_bypass = HashStates(layout), 0

    def add_rows(self, rows: KeyedValues) -> list[Entries]:
        if self._batches_to_bypass:
            self._batches_to_bypass -= 1
            accumulators = self._layout.make_accumulators(len(rows.keys), self._resources)
            update_accumulators(accumulators, rows.values, rows.key_indexes or make_sequence(len(rows.keys)))
            return [self._encode_states(rows.keys, accumulators)]
        states = self._states
        states.add_rows(rows)
        is_full = states.nbytes > self._limit_bytes
        if (is_full or len(states) > _MIN_BYPASS_KEYS) and len(states) > _MIN_BYPASS_RATE * states.lookup_count:
            self._batches_to_bypass = _BYPASSED_BATCHES
        return self.flush_table() if is_full or self._batches_to_bypass else []

    def flush_table(self) -> list[Entries]:
        states, self._states = self._states, HashStates(self._layout)
        if not states:
            return []
        entries = self._encode_states(states.get_keys(), states.accumulators)
        return entries.divide(min(_MAX_SLICE_BYTES, 2 * self._resources.block_bytes))


class HashAggregate(AggregateOperator, ShuffleOperator):
    """`key` has the fields of the spec's key, in any order, and sets the order of the results."""

    shrinks_input = True

    def __init__(self, spec: AggregateSpec, key: SortKey) -> None:
        super().__init__(spec)
        self.key, self._positions = key, [field.position for field in key.fields]
        assert spec.is_decomposable and sorted(self._positions) == sorted(spec.key)
        # Unless the shuffle's key can be decoded, the packed fields travel with the states, as the last of them.
        self._stores_key = not key.is_packed_fields

    def build_runs(self, batches: Pipeline[Batch], context: OperatorContext) -> Iterator[Run]:
        workers = batches.limit_workers(context.resources.workers)
        share = context.resources._replace(workers=workers).split_budget(2)
        entries = Pipeline.of(self._preaggregate_batches(batches, context, share), is_serial=workers == 1)
        return build_runs(entries, share, self.get_combine())

    def get_combine(self) -> Combine:
        return partial(combine_entries, types=self._list_stored_types(StateLayout(self.spec)))

    def finish_chunks(self, chunks: Pipeline[SortedChunk], context: OperatorContext) -> Pipeline[Batch]:
        layout = StateLayout(self.spec)
        results = chunks.map(partial(self._finalize_chunk, layout))
        if self.spec.key:
            return results

        def finalize_total() -> Iterator[Batch]:
            """Without a key, no input is still one group."""
            yield from [*results.run(1)] or [
                ColumnBatch(layout.finalize_columns(layout.make_accumulators(1, context.resources)))
            ]

        return Pipeline.of(finalize_total(), is_serial=True)

    def _preaggregate_batches(
        self, batches: Pipeline[Batch], context: OperatorContext, share: Resources
    ) -> Iterator[Entries]:
        layout, workers, tables = StateLayout(self.spec), share.workers, dict[int, _Preaggregator]()
        table_share = context.resources._replace(workers=workers)
        has_one_table = self.spec.depends_on_order or _get_table_limit(table_share) < _MIN_THREAD_TABLE_BYTES
        table_share = table_share._replace(workers=1 if has_one_table else workers)

        def prepare_batch(batch: Batch) -> list[KeyedValues]:
            return prepare_rows(self.validate_batch(batch, context.counters), self._positions, layout)

        def add_rows(rows: KeyedValues) -> list[Entries]:
            owner = 0 if has_one_table else get_ident()
            if owner not in tables:
                tables[owner] = _Preaggregator(layout, self._encode_states, table_share)
            return tables[owner].add_rows(rows)

        prepared = batches.flat_map(prepare_batch)
        if has_one_table:
            prepared = Pipeline.of(prepared.run(workers), is_serial=True)
        yield from prepared.flat_map(add_rows).run(workers)
        while tables:
            yield from tables.popitem()[1].flush_table()

    def _encode_states(self, packed_keys: StringColumn, accumulators: list[DecomposableAccumulator]) -> Entries:
        if not self._stores_key:
            return make_entries(packed_keys, accumulators)
        stored_keys = FirstStrings()
        stored_keys.initialize(len(packed_keys))
        stored_keys.update(packed_keys, make_sequence(len(packed_keys)))
        fields = self._unpack_keys(packed_keys)
        batch = ColumnBatch([fields.get(index, packed_keys) for index in range(max(fields, default=0) + 1)])
        return make_entries(self.key.encode(batch), [*accumulators, stored_keys])

    def _finalize_chunk(self, layout: StateLayout, chunk: SortedChunk) -> Batch:
        accumulators = load_states(chunk.get_values(), self._list_stored_types(layout))
        keys = cast(FirstStrings, accumulators[-1]).format_states() if self._stores_key else chunk.get_keys()
        fields = self._unpack_keys(keys)
        return ColumnBatch([*(fields[index] for index in self.spec.key), *layout.finalize_columns(accumulators)])

    def _list_stored_types(self, layout: StateLayout) -> list[type[DecomposableAccumulator]]:
        return [*layout.decomposable_types, FirstStrings] if self._stores_key else layout.decomposable_types

    def _unpack_keys(self, packed_keys: StringColumn) -> dict[int, StringColumn]:
        return dict(zip(self._positions, unpack_fields(packed_keys, len(self._positions)), strict=True))
