"""Runs the chains of operators of a physical stage: the part that tasks and in-process runs share."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from operator import itemgetter

from mrtools.columns.batch import Batch
from mrtools.formats.base import Writer
from mrtools.formats.blocks import Block, read_stream, reassemble_lines, reread_records
from mrtools.operators.base import OperatorContext
from mrtools.pipeline import Pipeline
from mrtools.planner.logical import WRITER
from mrtools.planner.physical import Chain, PhysicalStage
from mrtools.storage.interfaces import Partition
from mrtools.storage.split import Split
from mrtools.storage.streams import ChunkStream
lazy from mrtools.shuffle.partitioner import split_by_directory, split_by_partition
lazy from mrtools.shuffle.run import SortedChunk

type GetContext = Callable[[str], OperatorContext]
"""The context of a role's operators."""

# Each partition starts threads of its own, which pays only while partitions are large.
_MAX_THREADED_PARTITIONS = 64


def run_operators(
    batches: Pipeline[Batch], chain: Chain, get_context: GetContext, input_name: str = ""
) -> Pipeline[Batch]:
    """Lazy. `input_name` describes the task's input, for the location of a bad record in a program's output."""
    for operator, role, rereads_output in chain:
        context = get_context(role)
        batches = operator.process_batches(batches, context)
        if rereads_output and operator.runs_program:
            name = f"the {role}'s output for {input_name}"
            batches = Pipeline.of(_read_program_output(batches, name, context)).map(Block.to_batch)
        elif rereads_output:
            batches = batches.map(reread_records)
    return batches


def run_reduce_side(
    stage: PhysicalStage, chunks: Pipeline[SortedChunk], get_context: GetContext, only_partition: int | None = None
) -> Iterator[tuple[Partition, Iterator[bytes | memoryview]]]:
    """Each partition that has records, with its encoded output. `only_partition` gives output even without records."""
    assert stage.exchange
    shuffle, context = stage.exchange.operator, get_context(stage.exchange.role)
    key = shuffle.key
    partitions: Iterable[tuple[Partition, Pipeline[SortedChunk]]] = [(only_partition or 0, chunks)]
    if (key.partition_count > 1 or key.split_names) and only_partition is None:
        split_chunk = split_by_directory if key.split_names else split_by_partition
        pairs = chunks.flat_map(partial(split_chunk, key=key)).run(context.resources.workers)
        partitions = (
            (
                partition,
                Pipeline.of(map(itemgetter(1), group), max(key.partition_count, number) > _MAX_THREADED_PARTITIONS),
            )
            for number, (partition, group) in enumerate(groupby(pairs, itemgetter(0)))
        )
    for partition, partition_chunks in partitions:
        batches = run_operators(shuffle.finish_chunks(partition_chunks, context), stage.reduce_operators, get_context)
        yield partition, encode_batches(batches, stage.writer, get_context(WRITER))


def encode_batches(batches: Pipeline[Batch], writer: Writer, context: OperatorContext) -> Iterator[bytes | memoryview]:
    workers = context.resources.workers
    if not writer.accepts_raw_text:
        lines = reassemble_lines(batches.run(workers), context.resources.block_bytes)
        batches = Pipeline.of(lines, is_serial=batches.limit_workers(workers) == 1)
    return batches.map(lambda batch: writer.encode_batch(batch, context.counters)).run(workers)


def _read_program_output(batches: Pipeline[Batch], name: str, context: OperatorContext) -> Iterator[Block]:
    stream = ChunkStream(batch.get_text() for batch in batches.run(1))
    yield from read_stream(stream, Split(name, ""), context.resources.block_bytes)
