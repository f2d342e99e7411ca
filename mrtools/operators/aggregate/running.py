"""`--running`: each record, followed by the aggregates of its group so far."""

from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any, NamedTuple

from mrtools.aggregates.algebraic import DecimalAccumulator, WordAccumulator
from mrtools.aggregates.formatting import round_numbers
from mrtools.aggregates.inputs import parse_records
from mrtools.aggregates.spec import AggregateSpec
from mrtools.aggregates.states import StateLayout, update_accumulators
from mrtools.columns.batch import Batch, ColumnBatch
from mrtools.columns.buffers import grow_array
from mrtools.columns.rows import Rows, add_constant, make_rows, make_sequence
from mrtools.errors import UsageError
from mrtools.kernels.rows import put_values
from mrtools.operators.aggregate.base import AggregateOperator
from mrtools.operators.base import OperatorContext
from mrtools.operators.groups import Groups, GroupTracker, find_groups
from mrtools.pipeline import Pipeline

RUNNING_AGGREGATES = ("count", "sum", "mean", "min", "max")


class _RowStates(NamedTuple):
    groups: Groups
    accumulators: list[Any]
    """With a state for each row, and one more that receives the total of each group."""


class RunningAggregate(AggregateOperator):
    """For grouped input. It also applies the spec's `round_digits`."""

    buffers_records = True

    def __init__(self, spec: AggregateSpec, is_validated: bool = False) -> None:
        super().__init__(spec)
        self.key, self.is_validated = spec.key, is_validated
        for name in (aggregate.name for aggregate in spec.aggregates if aggregate.name not in RUNNING_AGGREGATES):
            raise UsageError(f"--running cannot compute {name}; choose from: {' '.join(RUNNING_AGGREGATES)}")

    def format_description(self) -> str:
        return f"running {super().format_description()}"

    def process_batches(self, batches: Pipeline[Batch], context: OperatorContext) -> Pipeline[Batch]:
        layout = StateLayout(self.spec)

        def make_pipeline() -> Pipeline[Batch]:
            workers = batches.limit_workers(context.resources.workers)
            states = batches.flat_map(lambda batch: self._make_states(batch, layout, context)).run(workers)
            totals = Pipeline.of(self._accumulate_batches(states, context), is_serial=workers == 1)
            return totals.map(lambda rows: self._format_rows(rows, layout))

        return Pipeline.defer(make_pipeline)

    def _make_states(self, batch: Batch, layout: StateLayout, context: OperatorContext) -> list[_RowStates]:
        rows = parse_records(batch, self.spec) if self.is_validated else self.validate_batch(batch, context.counters)
        if not rows.batch:
            return []
        accumulators = layout.make_accumulators(len(rows.batch) + 1, context.resources)
        update_accumulators(accumulators, layout.read_values(rows), make_sequence(len(rows.batch)))
        return [_RowStates(find_groups(rows.batch, self.key), accumulators)]

    def _accumulate_batches(self, batches: Iterable[_RowStates], context: OperatorContext) -> Iterator[_RowStates]:
        tracker, last_states = GroupTracker(len(self.key), context.resources), list[WordAccumulator]()
        for rows in batches:
            if tracker.add_groups(rows.groups):
                for accumulator, last_state in zip(rows.accumulators, last_states, strict=True):
                    accumulator.combine(last_state, make_rows([0]))
            row_count, last_rows = len(rows.groups.batch), add_constant(rows.groups.bounds[1:], -1)
            successors = make_sequence(row_count, 1)
            put_values(make_sequence(len(last_rows), row_count, 0), last_rows, 0, successors)
            for accumulator in rows.accumulators:
                _accumulate_states(accumulator, successors)
            last_states = [*map(_copy_last_state, rows.accumulators)]
            yield rows
        tracker.verify_grouping()

    def _format_rows(self, rows: _RowStates, layout: StateLayout) -> Batch:
        batch, results = rows.groups.batch, layout.finalize_columns(rows.accumulators)
        if self.spec.round_digits is not None:
            results = [round_numbers(column, self.spec.round_digits) for column in results]
        if self.spec.record_fields is None:
            return ColumnBatch([batch.get_bare_lines(), *results]).to_line_batch()
        return ColumnBatch([*map(batch.get_field, self.spec.record_fields), *results])


def _accumulate_states(accumulator: WordAccumulator, successors: Rows) -> None:
    """Combine each row's state into its successor's. The kernels go in row order, so that makes running totals."""
    row_count, earlier = len(successors), copy(accumulator)
    if isinstance(earlier, DecimalAccumulator):
        earlier.overflows = {}
    accumulator.combine(earlier, successors)
    accumulator.group_count = row_count
    if isinstance(accumulator, DecimalAccumulator) and (overflows := accumulator.overflows):
        for row in range(min(overflows), row_count):
            if row in overflows and successors[row] < row_count:
                accumulator.add_overflow(row + 1, overflows[row])
        overflows.pop(row_count, None)


def _copy_last_state(accumulator: WordAccumulator) -> WordAccumulator:
    state, row, width = copy(accumulator), accumulator.group_count - 1, accumulator.width
    state.words, state.group_count = grow_array(accumulator.words[width * row : width * (row + 1)], width), 1
    if isinstance(state, DecimalAccumulator):
        state.overflows = {0: state.overflows[row]} if row in state.overflows else {}
    return state
