"""`--late`: aggregates a stream in any order, and outputs each time window as soon as it closes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mrtools.aggregates.spec import AggregateSpec
from mrtools.columns.batch import Batch, ColumnBatch
from mrtools.columns.buffers import allocate_bytes, allocate_int32s, allocate_int64s
from mrtools.columns.counters import ACCEPTED, StageCounters
from mrtools.columns.rows import Rows, make_rows, select_others
from mrtools.columns.sort_keys import SortKey, view_fixed_width
from mrtools.columns.strings import ConstantColumn, StringColumn
from mrtools.errors import quote_bytes
from mrtools.fields import KeyField
from mrtools.kernels import windows as kernels
from mrtools.kernels.constants import LESS
from mrtools.operators.aggregate import HashAggregate, SortedAggregate
from mrtools.operators.aggregate.base import AggregateOperator
from mrtools.operators.base import OperatorContext, ShuffleOperator
from mrtools.operators.sort import Sort
from mrtools.operators.time_modifier import TimeModifier
from mrtools.pipeline import Pipeline
from mrtools.shuffle.run import SortedChunk
from mrtools.shuffle.run_queue import RunQueue

# Before the year 1, in microseconds.
_INITIAL_WATERMARK = -(10**17)
# Longer than the 10,000 years that times span.
_MAX_DELAY_SECONDS = 4 * 10**11


class _TimedRows(NamedTuple):
    batch: Batch
    window_names: StringColumn
    times: memoryview
    window_ends: memoryview

    def drop_rows(self, rows: Rows) -> _TimedRows:
        if not rows:
            return self
        kept = select_others(rows, len(self.batch))
        times, window_ends = allocate_int64s(len(kept)), allocate_int64s(len(kept))
        kernels.take_times(self.times, kept, times)
        kernels.take_times(self.window_ends, kept, window_ends)
        return _TimedRows(self.batch.take(kept), self.window_names.take(kept), times, window_ends)


class WindowAggregate(AggregateOperator):
    """The first field of the spec's key is a time, which this operator truncates with `modifier`."""

    buffers_records = True

    def __init__(self, spec: AggregateSpec, modifier: TimeModifier, delay_seconds: int) -> None:
        super().__init__(spec)
        self.key, self._modifier, self._delay_seconds = spec.key, modifier, min(delay_seconds, _MAX_DELAY_SECONDS)
        # Two fields follow the input's: the window's end, since names with offsets do not order by time, and its name.
        self._width = max(spec.used_fields) + 1
        key = (self._width, self._width + 1, *spec.key[1:])
        inner_spec, sort_key = spec._replace(max_width=None, named_fields=()), SortKey(tuple(map(KeyField, key)))
        self._shuffle: ShuffleOperator
        self._reducer: SortedAggregate | None = None
        if spec.is_decomposable:
            self._shuffle = HashAggregate(inner_spec._replace(key=key), sort_key)
        else:
            self._reducer = SortedAggregate(inner_spec._replace(key=key[1:]), is_validated=True)
            self._shuffle = Sort(sort_key, value_fields=self._reducer.spec.used_fields)

    def format_description(self) -> str:
        return f"{super().format_description()} in windows of one {self._modifier.name}, {self._delay_seconds} s late"

    def process_batches(self, batches: Pipeline[Batch], context: OperatorContext) -> Pipeline[Batch]:
        return Pipeline.of(self._aggregate_windows(batches, context), is_serial=True)

    def _aggregate_windows(self, batches: Pipeline[Batch], context: OperatorContext) -> Iterator[Batch]:
        timed = batches.map(lambda batch: self._read_times(batch, context.counters)).run(context.resources.workers)
        on_time = self._reject_late_rows(timed, context.counters)
        inner = OperatorContext(context.resources.split_budget(3)._replace(workers=1), StageCounters())
        queue = RunQueue(inner.resources, self._shuffle.get_combine())
        bound: bytes | None = None

        def read_until_closed() -> Iterator[Batch]:
            """Set `bound` above the keys of the windows that have closed, or to None at the end of the input."""
            nonlocal bound
            least_end = (queue.get_least_key() or b"\xff" * kernels.END_BYTES)[: kernels.END_BYTES]
            for batch, bound in on_time:
                yield batch
                ends = batch.get_field(self._width)
                if earlier := ends.select_compared(ConstantColumn(least_end, len(ends)), LESS):
                    ends = ends.take(earlier)
                    least_end = ends[(ends.find_order() or [0])[0]]
                if least_end < bound:
                    return
            bound = None

        while True:
            for run in self._shuffle.build_runs(Pipeline.of(read_until_closed(), is_serial=True), inner):
                queue.add_run(run)
            yield from self._finish_windows(queue.take_entries(bound), inner).run(1)
            if bound is None:
                return

    def _read_times(self, batch: Batch, counters: StageCounters) -> _TimedRows:
        texts = batch.get_field(self.key[0])
        truncated = self._modifier.truncate_column(texts)
        rows = _TimedRows(batch, truncated.texts, truncated.times, truncated.window_ends)
        if truncated.bad_rows or truncated.empty_rows:
            bad_rows = make_rows(sorted({*truncated.bad_rows, *truncated.empty_rows} - {*batch.select_blank()}))
            counters.reject_rows(batch, bad_rows, lambda row: self._modifier.explain_bad_value(texts[row]))
            rows = rows.drop_rows(make_rows(sorted([*truncated.bad_rows, *truncated.empty_rows])))
        valid = self.validate_batch(rows.batch, counters).batch
        counters.add_count(ACCEPTED, -len(valid))  # Some may be late.
        return rows if len(valid) == len(rows.batch) else self._read_times(valid, StageCounters())

    def _reject_late_rows(self, timed: Iterable[_TimedRows], counters: StageCounters) -> Iterator[tuple[Batch, bytes]]:
        """Each batch with the fields of its windows, and the encoded watermark after it."""
        watermark, delay = _INITIAL_WATERMARK, self._delay_seconds * kernels.MICROSECONDS
        for rows in timed:
            late_rows = allocate_int32s(len(rows.batch))
            count, watermark = kernels.select_late_rows(rows.times, rows.window_ends, delay, watermark, late_rows)
            names = rows.window_names
            counters.reject_rows(rows.batch, late_rows[:count], lambda row: _explain_late_row(names[row]))  # noqa: B023
            batch, names, _, window_ends = rows.drop_rows(late_rows[:count])
            counters.add_count(ACCEPTED, len(batch))
            if batch:
                columns = [*map(batch.get_field, range(self._width)), _encode_times(window_ends), names]
                times = allocate_int64s(1)
                times[0] = watermark
                yield ColumnBatch(columns), _encode_times(times)[0]

    def _finish_windows(self, chunks: Pipeline[SortedChunk], context: OperatorContext) -> Pipeline[Batch]:
        results = self._shuffle.finish_chunks(chunks, context)
        if self._reducer:
            return self._reducer.process_batches(results, context)
        return results.map(lambda batch: ColumnBatch([*map(batch.get_field, range(1, batch.max_width))]))


def _encode_times(times: memoryview) -> StringColumn:
    data = allocate_bytes(kernels.END_BYTES * len(times))
    kernels.encode_window_ends(times, data)
    return view_fixed_width(data, len(times), kernels.END_BYTES)


def _explain_late_row(window_name: bytes) -> str:
    return f"the window {quote_bytes(window_name)} has closed already; raise --late, or use"
