"""The transformations that shuffle, as datasets."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

from mrtools.api.rdd.closures import capture_variables
from mrtools.api.rdd.datasets import (
    Cached,
    Compute,
    Dataset,
    Dependency,
    Derived,
    Lineage,
    Partition,
    Partitioning,
    Stored,
    Transformed,
    describe_step,
    make_task,
)
from mrtools.api.rdd.results import ResultIterable
from mrtools.api.rdd.session import Session, StepOutput, send_report
from mrtools.columns.batch import Batch, RawText
from mrtools.formats.elements import encode_frame, iterate_batches, pack_batch, read_frames
from mrtools.kernels.element_tables import HashPartitioner, Partitioner, RangePartitioner, join_groups
from mrtools.operators.base import OperatorContext
from mrtools.operators.elements.blocks import Block, BlockShuffle, encode_blocks, group_by_slot, make_blocks
from mrtools.operators.elements.grouping import GroupTable, Merge, combine_locally, group_blocks, merge_blocks
from mrtools.operators.elements.hashing import hash_other, portable_hash
from mrtools.storage.split import Split
lazy from mrtools.operators.elements.sorting import KeySampler, choose_bounds, sort_ranges

# The input of a shuffle for each bucket. In memory it is some ten times as large.
BUCKET_INPUT_BYTES = 1 << 20
_MAX_SLOT_COUNT = 2048

type PlanSlots = Callable[[int], tuple[Callable[[], Partitioner], int]]
"""Given the size of the input in bytes: what makes a task's partitioner, and the number of slots per partition."""
type FinishGroups = Callable[..., Iterable[Any]]
"""Given a table for each side."""


class Shuffled(Stored):
    """Its elements are `Block`s in the order of their slots. Each parent is a dataset of pairs, and one side."""

    def __init__(self, name: str, parents: dict[int, Dataset], partition_count: int, plan_slots: PlanSlots) -> None:
        self.lineage = Lineage("shuffle", tuple(parent.lineage for parent in parents.values()), is_stored=True)
        self._name, self._partition_count = name, partition_count
        self._parents = {side: parent.capture_variables() for side, parent in parents.items()}
        self._plan_slots: PlanSlots | None = plan_slots
        self._output: StepOutput | None = None

    @property
    def partition_count(self) -> int:
        return self._partition_count

    def is_missing(self, index: int) -> bool:
        return self._output is None

    def list_inputs(self, indexes: Sequence[int]) -> list[Dependency]:
        return [partition for parent in self._parents.values() for partition in parent.list_partitions()]

    def store_partitions(self, session: Session, indexes: Sequence[int]) -> None:
        assert self._plan_slots
        inputs = [
            (side, index, parent.bind_partition(index))
            for side, parent in self._parents.items()
            for index in range(parent.partition_count)
        ]
        slots = self._plan_slots(sum(split.size or 0 for *_, partition in inputs for split in partition.splits))
        tasks = [make_task(partition, index, partial(_encode_pairs, side, *slots)) for side, index, partition in inputs]
        input_steps = frozenset().union(*(partition.steps for *_, partition in inputs))
        description = describe_step(self._parents.values(), self._name)
        self._output = session.run_step(description, tasks, input_steps, BlockShuffle(self._partition_count))
        self._parents, self._plan_slots = {}, None  # Removes the files of earlier steps, unless an RDD refers to them.

    def make_partition(self, index: int, inputs: list[Partition]) -> Partition:
        assert self._output
        splits = self._output.splits.get(index, [])
        return Partition(partial(_read_blocks, splits), splits, frozenset([self._output.number]))


def _encode_pairs(
    side: int,
    make_partitioner: Callable[[], Partitioner],
    slots_per_partition: int,
    context: OperatorContext,
    index: int,
    pairs: Iterable[Any],
) -> Iterable[Batch]:
    return encode_blocks(pairs, side, make_partitioner(), slots_per_partition)


def _read_blocks(splits: Sequence[Split], context: OperatorContext) -> Iterator[Block]:
    return map(Block.from_frame, read_frames(splits))


def _shuffle_by_hash(name: str, parents: dict[int, Dataset], target: Partitioning, has_buckets: bool) -> Shuffled:
    count = target.partition_count
    function = None if target.function is portable_hash else capture_variables(target.function)

    def plan_slots(input_bytes: int) -> tuple[Callable[[], Partitioner], int]:
        bucket_count = max(1, min(input_bytes // BUCKET_INPUT_BYTES, _MAX_SLOT_COUNT) // count) if has_buckets else 1
        return partial(HashPartitioner, count, bucket_count, 0, hash_other, function), bucket_count

    return Shuffled(name, parents, count, plan_slots)


def _zip_partitions(
    name: str,
    parents: Sequence[Dataset],
    combine: Callable[[Sequence[Compute], OperatorContext], Iterable[Any]],
    partitioning: Partitioning | None,
) -> Derived:
    dependencies = [[(parent, index) for parent in parents] for index in range(parents[0].partition_count)]
    return Derived(Lineage(name, tuple(parent.lineage for parent in parents)), dependencies, combine, partitioning)


def partition_pairs(name: str, parent: Dataset, target: Partitioning) -> Dataset:
    if parent.partitioning == target:
        return parent
    return _zip_partitions(name, [_shuffle_by_hash(name, {0: parent}, target, False)], _iterate_pairs, target)


def _iterate_pairs(inputs: Sequence[Compute], context: OperatorContext) -> Iterable[Any]:
    return chain.from_iterable(zip(block.keys, block.values, strict=True) for block in inputs[0](context))


def combine_by_key(
    name: str,
    parent: Dataset,
    target: Partitioning,
    create: Callable[[Any], Any] | None,
    merge_value: Merge,
    merge_combiners: Merge,
) -> Dataset:
    combined = Transformed.extend(parent, "combine", partial(_combine_partition, create, merge_value), True)
    blocks: Dataset
    if parent.partitioning == target:
        blocks = _convert_to_blocks(combined, 0)
    else:
        blocks = _shuffle_by_hash(name, {0: combined}, target, has_buckets=True)
    return _zip_partitions(name, [blocks], partial(_merge_buckets, capture_variables(merge_combiners)), target)


def _combine_partition(create: Any, merge: Merge, index: int, pairs: Iterator[Any]) -> Iterable[Any]:
    return combine_locally(pairs, create, merge)


def _convert_to_blocks(parent: Dataset, side: int) -> Dataset:
    blocks = Transformed.extend(parent.capture_variables(), "", partial(_make_side_blocks, side), False)
    blocks.lineage = parent.lineage
    return blocks


def _make_side_blocks(side: int, index: int, pairs: Iterator[Any]) -> Iterator[Block]:
    return make_blocks(pairs, side)


def _merge_buckets(merge: Merge, inputs: Sequence[Compute], context: OperatorContext) -> Iterable[Any]:
    buckets = group_by_slot(inputs[0](context))
    return chain.from_iterable(view for _, blocks in buckets for view in merge_blocks(blocks, merge, context.resources))


def group_by_key(name: str, parents: Sequence[Dataset], target: Partitioning, finish: FinishGroups) -> Dataset:
    """A parent that is already partitioned like `target` is not shuffled, and then each partition is one bucket."""
    moved = {side: parent for side, parent in enumerate(parents) if parent.partitioning != target}
    inputs = [_convert_to_blocks(parent, side) for side, parent in enumerate(parents) if side not in moved]
    has_buckets = not inputs
    if moved:
        inputs.append(_shuffle_by_hash(name, moved, target, has_buckets))
    grouped = _zip_partitions(name, inputs, partial(_group_buckets, len(parents), has_buckets, finish), target)
    # The shuffle's output is kept anyway, and a copy would need each group in memory.
    grouped.is_worth_caching = not (has_buckets and finish in (list_groups, list_cogroups))
    return grouped


def _group_buckets(
    side_count: int, has_buckets: bool, finish: FinishGroups, inputs: Sequence[Compute], context: OperatorContext
) -> Iterable[Any]:
    blocks = chain.from_iterable(compute(context) for compute in inputs)
    buckets = (bucket for _, bucket in group_by_slot(blocks)) if has_buckets else [blocks]
    return chain.from_iterable(
        finish(*tables) for bucket in buckets for tables in group_blocks(bucket, side_count, context.resources)
    )


def list_groups(table: GroupTable) -> Iterable[Any]:
    return zip(table, map(ResultIterable, table.values()), strict=True)


def list_cogroups(*tables: GroupTable) -> Iterable[Any]:
    for key in dict.fromkeys(chain(*tables)):
        yield key, tuple([ResultIterable(table.get(key, [])) for table in tables])


def list_joined(keeps_left: bool, keeps_right: bool, left: GroupTable, right: GroupTable) -> Iterable[Any]:
    return join_groups(left, right, keeps_left, keeps_right)


def list_unmatched(left: GroupTable, right: GroupTable) -> Iterable[Any]:
    return ((key, value) for key, values in left.items() if key not in right for value in values)


def list_common_keys(left: GroupTable, right: GroupTable) -> Iterable[Any]:
    return filter(right.__contains__, left)


def sort_by_key(name: str, parent: Dataset, partition_count: int, is_reversed: bool) -> Dataset:
    """The pairs are stored while their keys are sampled, so that the user's functions run once."""
    encode = partial(_encode_and_sample, parent.partition_count)
    sampled = Cached(parent.capture_variables(), "sample keys", encode)

    def plan_slots(input_bytes: int) -> tuple[Callable[[], Partitioner], int]:
        bounds = choose_bounds(list(chain.from_iterable(sampled.list_reports())), partition_count)
        return partial(RangePartitioner, bounds, is_reversed), 2 * max(1, (len(bounds) + 1) // partition_count)

    shuffled = Shuffled(name, {0: sampled}, partition_count, plan_slots)
    return _zip_partitions(name, [shuffled], partial(_sort_partition, is_reversed), None)


def _encode_and_sample(task_count: int, context: OperatorContext, index: int, pairs: Iterable[Any]) -> Iterator[Batch]:
    sampler = KeySampler(index, task_count)
    for batch in iterate_batches(pairs):
        sampler.add_batch(batch)
        yield RawText(encode_frame(pack_batch(batch)))
    send_report(context, sampler.sample)


def _sort_partition(is_reversed: bool, inputs: Sequence[Compute], context: OperatorContext) -> Iterable[Any]:
    return sort_ranges(inputs[0](context), is_reversed)
