"""The accumulators of all aggregates of a spec, updated and finalized together."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from mrtools.aggregates.accumulator import Accumulator, DecomposableAccumulator, HolisticAccumulator, InputKind
from mrtools.aggregates.spec import Aggregate, AggregateSpec
from mrtools.columns.rows import Rows, make_rows
from mrtools.columns.strings import StringColumn
from mrtools.config import Resources
lazy from mrtools.aggregates.inputs import AggregateInput
lazy from mrtools.aggregates.spool import Spool


class Slot(NamedTuple):
    """An accumulator that any number of aggregates share."""

    type: type[Accumulator]
    field: int


class StateLayout:
    def __init__(self, spec: AggregateSpec) -> None:
        slots_by_aggregate = [_list_slots(aggregate) for aggregate in spec.aggregates]
        self.slots = [*dict.fromkeys(slot for slots in slots_by_aggregate for slot in slots)]
        indexes = {slot: index for index, slot in enumerate(self.slots)}
        self._finalizers = [
            (aggregate.function, [indexes[slot] for slot in slots])
            for aggregate, slots in zip(spec.aggregates, slots_by_aggregate, strict=True)
        ]
        self._holistic_count = sum(issubclass(slot.type, HolisticAccumulator) for slot in self.slots)

    @property
    def decomposable_types(self) -> list[type[DecomposableAccumulator]]:
        return [slot.type for slot in self.slots if issubclass(slot.type, DecomposableAccumulator)]

    def make_accumulators(self, group_count: int, resources: Resources) -> list[Any]:
        """One for each slot. The holistic ones share the memory of `resources`."""
        share = resources.split_budget(self._holistic_count) if self._holistic_count else resources
        accumulators = [kind(share) if issubclass(kind, HolisticAccumulator) else kind() for kind, _ in self.slots]
        for accumulator in accumulators:
            accumulator.initialize(group_count)
        return accumulators

    def read_values(self, rows: AggregateInput) -> list[Any]:
        """What each slot's accumulator takes of the rows."""
        readers: dict[InputKind, Callable[[int], Any]] = {
            InputKind.NUMBERS: rows.numbers.get,
            InputKind.TEXT: rows.batch.get_field,
        }
        return [readers[kind.input_kind](field) if kind.input_kind in readers else None for kind, field in self.slots]

    def finalize(self, accumulators: Sequence[Accumulator]) -> list[StringColumn | Spool]:
        """Each aggregate's results."""
        return [function.finalize(*(accumulators[i] for i in indexes)) for function, indexes in self._finalizers]

    def finalize_columns(self, accumulators: Sequence[Accumulator]) -> list[StringColumn]:
        """Like `finalize`, where each result is known to fit in memory."""
        return [_load_result(result) for result in self.finalize(accumulators)]


def update_accumulators(accumulators: Iterable[Accumulator], values: Iterable[Any], group_ids: Rows) -> None:
    for accumulator, column in zip(accumulators, values, strict=True):
        accumulator.update(column, group_ids)


def slice_values(values: Iterable[Any], start: int, stop: int) -> list[Any]:
    return [None if column is None else column.slice(start, stop) for column in values]


def _list_slots(aggregate: Aggregate) -> list[Slot]:
    field = aggregate.field if aggregate.function.reads_field else 0
    return [Slot(kind, field) for kind in aggregate.function.get_accumulator_types()]


def _load_result(result: StringColumn | Spool) -> StringColumn:
    if isinstance(result, StringColumn):
        return result
    return StringColumn.from_offsets(result.read_all(), make_rows([0, result.size]))
