"""Aggregates input whose equal keys are adjacent.

Groups that lie within a batch are finished on its thread. Its first and last group may continue in other batches, so
their rows are added in order to the one open group.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from mrtools.aggregates.inputs import parse_records
from mrtools.aggregates.spec import AggregateSpec
from mrtools.aggregates.states import StateLayout, slice_values, update_accumulators
from mrtools.columns.batch import Batch, ColumnBatch, FieldChunk
from mrtools.columns.rows import add_constant, expand_bounds, make_sequence
from mrtools.columns.sort_keys import unpack_fields
from mrtools.columns.strings import StringColumn
from mrtools.config import Resources
from mrtools.operators.aggregate.base import AggregateOperator
from mrtools.operators.base import OperatorContext
from mrtools.operators.groups import Groups, GroupTracker, find_groups
from mrtools.pipeline import Pipeline
lazy from mrtools.aggregates.spool import Spool


class _ReducedBatch(NamedTuple):
    groups: Groups
    values: list[Any]
    inner_results: list[Batch]
    """For all groups but the first and the last."""


class _OpenGroup:
    def __init__(self, key: bytes, layout: StateLayout, resources: Resources) -> None:
        self._key, self._layout, self._accumulators = key, layout, layout.make_accumulators(1, resources)

    def add_rows(self, reduced: _ReducedBatch, group: int) -> None:
        start, stop = reduced.groups.bounds[group : group + 2]
        group_ids = make_sequence(stop - start, 0, 0)
        update_accumulators(self._accumulators, slice_values(reduced.values, start, stop), group_ids)

    def finish_group(self, key_width: int) -> Iterable[Batch]:
        keys = unpack_fields(StringColumn.from_values([self._key]), key_width)
        fields = [*keys, *self._layout.finalize(self._accumulators)]
        columns = [field for field in fields if isinstance(field, StringColumn)]
        return [ColumnBatch(columns)] if len(columns) == len(fields) else _stream_record(fields)


class SortedAggregate(AggregateOperator):
    """With `is_validated`, ValidateAggregateInput has seen the records, and they may have lost their unused fields."""

    buffers_records = True

    def __init__(self, spec: AggregateSpec, is_validated: bool = False) -> None:
        super().__init__(spec)
        self.key, self.is_validated = spec.key, is_validated

    def process_batches(self, batches: Pipeline[Batch], context: OperatorContext) -> Pipeline[Batch]:
        def make_pipeline() -> Pipeline[Batch]:
            is_serial = batches.limit_workers(context.resources.workers) == 1
            return Pipeline.of(self._aggregate_batches(batches, context), is_serial)

        return Pipeline.defer(make_pipeline)

    def _aggregate_batches(self, batches: Pipeline[Batch], context: OperatorContext) -> Iterator[Batch]:
        layout, key_width, resources = StateLayout(self.spec), len(self.key), context.resources
        tracker, share = GroupTracker(key_width, resources), resources.split_budget(2)
        open_group: _OpenGroup | None = None
        reduced_batches = batches.flat_map(lambda batch: self._reduce_batch(batch, layout, context))
        for reduced in reduced_batches.run(resources.workers):
            keys = reduced.groups.keys
            if not tracker.add_groups(reduced.groups) or open_group is None:
                yield from open_group.finish_group(key_width) if open_group else ()
                open_group = _OpenGroup(keys[0], layout, share)
            open_group.add_rows(reduced, 0)
            if len(keys) > 1:
                yield from open_group.finish_group(key_width)
                yield from reduced.inner_results
                open_group = _OpenGroup(keys[-1], layout, share)
                open_group.add_rows(reduced, len(keys) - 1)
        tracker.verify_grouping()
        if open_group or not self.key:  # Without a key, no input is still one group.
            yield from (open_group or _OpenGroup(b"", layout, share)).finish_group(key_width)

    def _reduce_batch(self, batch: Batch, layout: StateLayout, context: OperatorContext) -> list[_ReducedBatch]:
        rows = parse_records(batch, self.spec) if self.is_validated else self.validate_batch(batch, context.counters)
        if not rows.batch:
            return []
        groups, values = find_groups(rows.batch, self.key), layout.read_values(rows)
        if (inner_count := len(groups.keys) - 2) <= 0:
            return [_ReducedBatch(groups, values, [])]
        start, stop = groups.bounds[1], groups.bounds[-2]
        accumulators = layout.make_accumulators(inner_count, context.resources)
        group_ids = expand_bounds(add_constant(groups.bounds[1:-1], -start))
        update_accumulators(accumulators, slice_values(values, start, stop), group_ids)
        keys = unpack_fields(groups.keys.slice(1, inner_count + 1), len(self.key))
        return [_ReducedBatch(groups, values, [ColumnBatch([*keys, *layout.finalize_columns(accumulators)])])]


def _stream_record(fields: Sequence[StringColumn | Spool]) -> Iterator[Batch]:
    """One record that is too long to hold."""
    for number, field in enumerate(fields, 1):
        chunks = [memoryview(field[0])] if isinstance(field, StringColumn) else field.read_chunks()
        yield from (FieldChunk(chunk) for chunk in chunks if chunk)
        yield FieldChunk(b"\t" if number < len(fields) else b"\n", is_terminator=True)
