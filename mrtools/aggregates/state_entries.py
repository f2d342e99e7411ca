"""Shuffle entries whose value is the serialized states of some decomposable accumulators."""

from collections.abc import Sequence

from mrtools.aggregates.accumulator import DecomposableAccumulator
from mrtools.aggregates.serialization import StateReader
from mrtools.columns.rows import Rows, add_values, expand_bounds, make_sequence, select_between, take_values
from mrtools.columns.strings import StringColumn, join_rows
from mrtools.kernels.rows import put_values
from mrtools.shuffle.run import Entries, Run, SortedChunk


def make_entries(keys: StringColumn, accumulators: Sequence[DecomposableAccumulator]) -> Entries:
    parts = [chunk for accumulator in accumulators for chunk in accumulator.serialize_states()]
    return Entries(keys, parts[0] if len(parts) == 1 else join_rows(parts))


def load_states(values: StringColumn, types: Sequence[type[DecomposableAccumulator]]) -> list[DecomposableAccumulator]:
    """Accumulators with one group per value."""
    reader, accumulators = StateReader(values), [make_accumulator() for make_accumulator in types]
    for accumulator in accumulators:
        accumulator.deserialize_states(reader)
    return accumulators


def combine_entries(chunk: SortedChunk, types: Sequence[type[DecomposableAccumulator]]) -> SortedChunk:
    """One entry per key. Where few keys repeat, the entries of the others are not decoded."""
    bounds = chunk.get_keys().find_run_bounds()
    if len(bounds) > chunk.row_count:
        return chunk
    sizes = add_values(bounds[1:], bounds[:-1], -1)
    repeated_groups = select_between(sizes, 2)
    if 2 * len(repeated_groups) > len(sizes):
        return SortedChunk(_combine_groups(chunk, bounds, types))
    run, order = chunk.run, chunk.order or make_sequence(chunk.row_count)
    repeated_rows = select_between(take_values(sizes, expand_bounds(bounds)), 2)
    repeated = SortedChunk(run, take_values(order, repeated_rows))
    combined = _combine_groups(repeated, repeated.get_keys().find_run_bounds(), types)
    order = take_values(order, bounds[:-1])
    put_values(make_sequence(len(combined)), repeated_groups, len(run), order)
    return SortedChunk(Run.concat([(run, 0, len(run)), (combined, 0, len(combined))]), order)


def _combine_groups(chunk: SortedChunk, bounds: Rows, types: Sequence[type[DecomposableAccumulator]]) -> Run:
    group_ids, combined = expand_bounds(bounds), [make_accumulator() for make_accumulator in types]
    for accumulator, loaded in zip(combined, load_states(chunk.get_values(), types), strict=True):
        accumulator.initialize(len(bounds) - 1)
        accumulator.combine(loaded, group_ids)
    return make_entries(chunk.get_keys().take(bounds[:-1]), combined).to_run()
