"""An expression or a job's function as a reducer or combiner."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from itertools import chain, groupby
from typing import Any

from mrtools.columns.batch import Batch
from mrtools.columns.counters import ACCEPTED, StageCounters
from mrtools.columns.locations import UNKNOWN_LOCATION, RowLocator
from mrtools.columns.rows import add_constant, make_rows, make_sequence, take_values
from mrtools.columns.sort_keys import SortKey, unpack_fields
from mrtools.columns.strings import ConstantColumn, StringColumn, join_fields
from mrtools.errors import JobError, UsageError, quote_bytes
from mrtools.fields import KeyField, format_fields
from mrtools.kernels.constants import GREATER, LESS
from mrtools.kernels.python_arguments import GroupCalls, ListObjects, ObjectColumn
from mrtools.operators.base import Operator, OperatorContext
from mrtools.operators.field_check import FieldCheck
from mrtools.operators.groups import GroupTracker, find_groups
from mrtools.operators.python_udf.annotations import get_base_type, get_item_type, get_parameter_types
from mrtools.operators.python_udf.collector import ResultCollector, iterate_result
from mrtools.operators.python_udf.formatting import JoinedFields
from mrtools.operators.python_udf.group_calls import ChunkCursor, GroupChunk
from mrtools.operators.python_udf.reading import ParameterDecoder, extract_values, limit_batch_size
from mrtools.pipeline import Pipeline, add_ticks
lazy from mrtools.operators.python_udf.constant_groups import ConstantGroups, expand_records, get_constant_value
lazy from mrtools.operators.sort import Sort
lazy from mrtools.shuffle.merger import MAX_FAN_IN, merge_pages
lazy from mrtools.shuffle.run import Run

_MAX_CHUNK_GROUPS = 1 << 14


class PythonReducer(Operator):
    """Calls `function(key, values)` for each group of adjacent records with equal `key` fields."""

    runs_user_python = holds_gil = True

    def __init__(self, function: Callable[..., Any], key: tuple[int, ...], yields_values: bool = False) -> None:
        """With `yields_values`, as for -e, the function's results are values of its key, not whole records."""
        types = get_parameter_types(function)
        if len(types) != 2:
            raise UsageError("a reducer or combiner takes two parameters, the key and its values")
        self.function, self.key, self.field_check = function, key, FieldCheck(key)
        self._yields_values, self._passes_list = yields_values, get_base_type(types[1]) is list
        self._key_decoder = ParameterDecoder(types[0], is_key=len(key) == 1)
        self._value_decoder = ParameterDecoder(get_item_type(types[1]))

    def format_description(self) -> str:
        return f"Python reducer by {format_fields(self.key)}" if self.key else "Python reducer of all records"

    def verify_counts(self, counts: Counter[str]) -> None:
        self.field_check.verify_counts(counts)

    def process_batches(self, batches: Pipeline[Batch], context: OperatorContext) -> Pipeline[Batch]:
        return Pipeline.of(self._generate_batches(batches, context), is_serial=True)

    def _generate_batches(self, batches: Pipeline[Batch], context: OperatorContext) -> Iterator[Batch]:
        # Other threads would only wait for the GIL.
        yield from self._reduce_chunks(self._read_chunks(batches.run(1), context), context)

    def _read_chunks(self, batches: Iterable[Batch], context: OperatorContext) -> Iterator[GroupChunk]:
        tracker, is_empty = GroupTracker(len(self.key), context.resources), True
        for batch in chain.from_iterable(map(limit_batch_size, batches)):
            if chunk := self._make_chunk(batch.drop(batch.select_blank()), tracker, context.counters):
                is_empty = False
                yield chunk
        tracker.verify_grouping()
        if is_empty and not self.key:
            keys, bounds = ListObjects([""]), make_rows([0, 0])
            yield GroupChunk(ConstantColumn(b"", 1), keys, bounds, ListObjects([]), False, UNKNOWN_LOCATION)

    def _make_chunk(self, batch: Batch, tracker: GroupTracker, counters: StageCounters) -> GroupChunk | None:
        if not batch:
            return None
        value_texts = extract_values(batch, self.key)
        if (values := self._value_decoder.decode_column(value_texts)) is None:
            batch = self._value_decoder.reject_invalid_rows(batch, value_texts, counters)
            return self._make_chunk(batch, tracker, counters)
        groups = find_groups(batch, self.key)
        key_texts = join_fields(unpack_fields(groups.keys, len(self.key))) if self.key else groups.keys
        if (keys := self._decode_keys(key_texts)) is None:
            batch = self._key_decoder.reject_invalid_rows(batch, self._join_key_fields(batch), counters)
            return self._make_chunk(batch, tracker, counters)
        counters.add_count(ACCEPTED, len(batch))
        self.field_check.record_field_counts(batch, counters)
        locator = batch.locator.derive(partial(take_values, groups.bounds))
        return GroupChunk(key_texts, keys, groups.bounds, values, tracker.add_groups(groups), locator)

    def _decode_keys(self, key_texts: StringColumn) -> ObjectColumn | None:
        keys = self._key_decoder.decode_column(key_texts)
        if keys is None or len(self.key) < 2:
            return keys
        return ListObjects([JoinedFields(key) if type(key) is str else key for key in keys.to_list(len(key_texts))])

    def _join_key_fields(self, batch: Batch) -> StringColumn:
        return join_fields([*map(batch.get_field, self.key)]) if self.key else ConstantColumn(b"", len(batch))

    def _reduce_chunks(self, chunks: Iterator[GroupChunk], context: OperatorContext) -> Iterator[Batch]:
        cursor = ChunkCursor(chunks)
        while chunk := cursor.chunk:
            continuation = cursor.extend_last_group()
            try:
                for batch in self._call_groups(chunk, continuation, context):
                    cursor.raise_input_error()
                    self._verify_output(batch, chunk)
                    yield batch
            except JobError:
                cursor.raise_input_error()
                raise
            cursor.finish_last_group(continuation)

    def _call_groups(self, chunk: GroupChunk, continuation: object, context: OperatorContext) -> Iterator[Batch]:
        """The results of the groups that start in `chunk`. Each row's locator gives its group."""
        first, function = int(chunk.is_continued), self.function
        if self._yields_values and not self.key:
            function = partial(_call_without_key, function)
        attach_key = _attach_key if self._yields_values and self.key else None
        calls = GroupCalls(
            function, chunk.keys, chunk.values, chunk.bounds, first, continuation, self._passes_list, attach_key
        )

        def is_group_key(call: int, result: Any) -> bool:
            return chunk.is_key(first + call, calls.get_key(), result)

        locator = RowLocator((), lambda rows: add_constant(rows, first), chunk.describe_group)
        call_count = len(chunk.key_texts) - first
        collector = ResultCollector(calls, call_count, locator, is_group_key=is_group_key if self.key else None)
        return collector.collect_batches(context.resources.block_bytes)

    def _verify_output(self, batch: Batch, chunk: GroupChunk) -> None:
        """A reducer may output any key."""


class PythonCombiner(PythonReducer):
    """Buffers records in any order until its memory is full, or for `flush_seconds`, and reduces them in key order."""

    buffers_records = True

    def __init__(
        self,
        function: Callable[..., Any],
        key: tuple[int, ...],
        yields_values: bool = False,
        flush_seconds: float | None = None,
    ) -> None:
        super().__init__(function, key, yields_values)
        self.flush_seconds = flush_seconds

    def format_description(self) -> str:
        return f"Python combiner by {format_fields(self.key)}"

    def _generate_batches(self, batches: Pipeline[Batch], context: OperatorContext) -> Iterator[Batch]:
        context = context._replace(resources=context.resources._replace(workers=1))
        items = add_ticks(batches.run(1), self.flush_seconds) if self.flush_seconds else batches.run(1)
        for is_tick, interval in groupby(items, lambda item: item is None):
            if not is_tick:
                remaining = yield from self._combine_constant_values(filter(None, interval), context)
                yield from self._combine_by_sorting(remaining, context)

    def _combine_constant_values(
        self, batches: Iterator[Batch], context: OperatorContext
    ) -> Generator[Batch, None, Iterator[Batch]]:
        """Combine while all records have one value. Return those that are not combined yet."""
        groups = None
        for batch in batches:
            value = get_constant_value(batch) if self.key == (0,) else None
            if value is None or (groups and groups.value != value):
                block_bytes = context.resources.block_bytes
                counted = expand_records(*groups.sort_groups(), groups.value, block_bytes) if groups else ()
                return chain(counted, [batch], batches)
            groups = groups or ConstantGroups(value)
            groups.add_keys(batch.get_field(0))
            if groups.is_full(context.resources.buffer_limit_bytes):
                yield from self._reduce_constant_groups(groups, context)
                groups = None
        if groups:
            yield from self._reduce_constant_groups(groups, context)
        return batches

    def _reduce_constant_groups(self, groups: ConstantGroups, context: OperatorContext) -> Iterator[Batch]:
        all_keys, all_bounds = groups.sort_groups()
        for start in range(0, len(all_keys), _MAX_CHUNK_GROUPS):
            key_texts = all_keys.slice(start, start + _MAX_CHUNK_GROUPS)
            bounds = add_constant(all_bounds[start : start + len(key_texts) + 1], -all_bounds[start])
            keys, values = self._decode_keys(key_texts), self._value_decoder.decode_constant(groups.value)
            if keys is None or values is None:  # The general path rejects bad records, and copies mutable values.
                records = expand_records(key_texts, bounds, groups.value, context.resources.block_bytes)
                yield from self._reduce_chunks(self._read_chunks(records, context), context)
                continue
            context.counters.add_count(ACCEPTED, bounds[-1])
            chunk = GroupChunk(key_texts, keys, bounds, values, False, UNKNOWN_LOCATION)
            yield from self._reduce_chunks(iter([chunk]), context)

    def _combine_by_sorting(self, batches: Iterator[Batch], context: OperatorContext) -> Iterator[Batch]:
        sort = Sort(SortKey(tuple(map(KeyField, self.key))), requires_key_fields=False)
        sort_context = context._replace(counters=StageCounters())  # Records are counted as they are reduced.
        runs = sort.build_runs(Pipeline.of(batches, is_serial=True), sort_context)
        while buffered := _buffer_runs(runs, context.resources.buffer_limit_bytes):
            chunks = merge_pages([iter([run]) for run in buffered], context.resources, None)
            del buffered
            records = sort.finish_chunks(chunks, sort_context).run(1)
            yield from self._reduce_chunks(self._read_chunks(records, context), context)

    def _verify_output(self, batch: Batch, chunk: GroupChunk) -> None:
        given = chunk.key_texts.take(batch.locator.get_lines(make_sequence(len(batch))))
        returned = self._join_key_fields(batch)
        for row in given.select_compared(returned, LESS | GREATER)[:1]:
            cause = f"the combiner changed the key {quote_bytes(given[row])} to {quote_bytes(returned[row])}"
            raise JobError(f"{cause}; it may run any number of times, so change keys in the mapper or reducer")


def _buffer_runs(runs: Iterator[Run], limit_bytes: int) -> list[Run]:
    buffered, total_bytes = [], 0
    for run in runs:
        buffered.append(run)
        total_bytes += run.nbytes
        if total_bytes > limit_bytes or len(buffered) >= MAX_FAN_IN:
            break
    return buffered


def _attach_key(key: Any, result: Any) -> Any:
    values = iterate_result(result)
    return (key, result) if values is None else ((key, value) for value in values if value is not None)


def _call_without_key(function: Callable[..., Any], key: Any, values: Any) -> Any:
    """Each value that the function returns is a whole record."""
    if (result := function(key, values)) is None:
        return None
    return (value if isinstance(value, tuple) else (value,) for value in iterate_result(result) or [result])
