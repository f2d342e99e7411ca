"""mr-combine's built-in aggregates: input in any order, and output with the input's layout."""

from collections.abc import Iterable, Iterator

from mrtools.aggregates.hash_states import MAX_TABLE_BYTES, TABLE_FOOTPRINT, HashStates, KeyedValues, prepare_rows
from mrtools.aggregates.spec import AggregateSpec
from mrtools.aggregates.states import StateLayout
from mrtools.columns.batch import Batch, ColumnBatch
from mrtools.columns.rows import make_sequence
from mrtools.columns.sort_keys import unpack_fields
from mrtools.columns.strings import StringColumn, join_fields
from mrtools.operators.aggregate.base import AggregateOperator
from mrtools.operators.base import OperatorContext
from mrtools.pipeline import Pipeline, add_ticks


class CombineAggregate(AggregateOperator):
    """Flushes when its memory is full, every `flush_seconds`, and at the end. `spec` comes from `as_combiner`."""

    buffers_records = True

    def __init__(self, spec: AggregateSpec, flush_seconds: float | None = None) -> None:
        super().__init__(spec)
        self.key, self.flush_seconds = spec.key, flush_seconds

    def process_batches(self, batches: Pipeline[Batch], context: OperatorContext) -> Pipeline[Batch]:
        # Serial, so that no thread reads ahead while a flushed table is still held.
        return Pipeline.of(self._combine_batches(batches, context), is_serial=True)

    def _combine_batches(self, batches: Pipeline[Batch], context: OperatorContext) -> Iterator[Batch]:
        layout, resources = StateLayout(self.spec), context.resources
        limit_bytes = min(MAX_TABLE_BYTES, resources.buffer_limit_bytes // TABLE_FOOTPRINT)

        def prepare_batch(batch: Batch) -> list[KeyedValues]:
            return prepare_rows(self.validate_batch(batch, context.counters), self.key, layout)

        prepared: Iterable[KeyedValues | None] = batches.flat_map(prepare_batch).run(resources.workers)
        states = HashStates(layout)
        for rows in add_ticks(prepared, self.flush_seconds) if self.flush_seconds else prepared:
            if rows is not None:
                states.add_rows(rows)
            if states and (rows is None or states.nbytes > limit_bytes):
                yield from self._flush_table(states, layout, resources.block_bytes)
                states = HashStates(layout)
        if states:
            yield from self._flush_table(states, layout, resources.block_bytes)

    def _flush_table(self, states: HashStates, layout: StateLayout, block_bytes: int) -> Iterator[Batch]:
        """Sorted by the key's text, as Hadoop needs of a combiner's output."""
        keys = unpack_fields(states.get_keys(), len(self.key))
        fields = dict(zip(self.key, keys, strict=True))
        for aggregate, results in zip(self.spec.aggregates, layout.finalize_columns(states.accumulators), strict=True):
            fields[aggregate.field] = self._escape_absent_texts(results) if aggregate.function.is_numeric else results
        columns = [fields[index] for index in sorted(fields)]
        order = (keys and join_fields(keys).find_order()) or make_sequence(len(states))
        step = 1 + len(order) * block_bytes // sum(column.measure_bytes() + len(order) for column in columns)
        for start in range(0, len(order), step):
            yield ColumnBatch([column.take(order[start : start + step]) for column in columns])

    def _escape_absent_texts(self, numbers: StringColumn) -> StringColumn:
        """A sum may come out as -999, which the reducer's --na -999 would skip. -999.0 is safe."""
        for text in sorted(filter(None, (text.strip(b" ") for text in self.spec.na)), key=len):
            numbers = numbers.edit_rows(numbers.select_equal(text), _append_zero)
        return numbers


def _append_zero(number: bytes) -> bytes:
    return number + (b"0" if b"." in number else b".0")
