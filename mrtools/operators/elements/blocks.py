"""Pairs of Python objects in the shuffle. An entry is a block of pairs, and its key their partition and bucket.

All pairs with equal keys fall in one bucket, which is small enough to be grouped or sorted by Python's own comparisons.
"""

import struct
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from mrtools.columns.batch import Batch, ColumnBatch, RawText
from mrtools.columns.sort_keys import SortKey
from mrtools.columns.strings import StringColumn
from mrtools.formats.elements import encode_frame, iterate_batches, pack_batch, unpack_batch
from mrtools.kernels.element_tables import Partitioner
from mrtools.operators.base import OperatorContext, ShuffleOperator
from mrtools.pipeline import Pipeline
from mrtools.shuffle.run import Entries, Run, SortedChunk

_ENTRY_KEY = struct.Struct(">II")
# The pairs that are buffered before they are encoded: enough for blocks of about _BLOCK_BYTES, within these limits.
_BLOCK_BYTES, _MIN_BUFFER_BYTES, _MAX_BUFFER_BYTES = 48 << 10, 512 << 10, 16 << 20
# A merge holds a block of every run, so those of a frequent key are divided.
_MAX_BLOCK_BYTES = 256 << 10


class Block(NamedTuple):
    slot: int
    side: int
    """Which of a join's inputs the pairs belong to."""
    keys: list[Any]
    values: list[Any]

    @staticmethod
    def from_frame(frame: Any) -> Block:
        slot, side, keys, values = frame
        return Block(slot, side, unpack_batch(keys), unpack_batch(values))


def make_blocks(pairs: Iterable[Any], side: int = 0) -> Iterator[Block]:
    """The pairs in their order, all in slot 0."""
    for batch in iterate_batches(pairs):
        yield Block(0, side, [key for key, _ in batch], [value for _, value in batch])


def group_by_slot(blocks: Iterable[Block]) -> Iterator[tuple[int, Iterator[Block]]]:
    return groupby(blocks, attrgetter("slot"))


def encode_blocks(
    pairs: Iterable[Any], side: int, partitioner: Partitioner, slots_per_partition: int
) -> Iterator[ColumnBatch]:
    """Batches of shuffle keys and frames, each in key order."""
    remaining = iter(pairs)
    buffer_bytes = min(_MAX_BUFFER_BYTES, max(_MIN_BUFFER_BYTES, partitioner.slot_count * _BLOCK_BYTES))
    while columns := partitioner.distribute_pairs(remaining, buffer_bytes):
        entry_keys, frames = [], []
        for slot in sorted(columns):
            for frame in _encode_block(slot, side, *columns.pop(slot)):
                entry_keys.append(_ENTRY_KEY.pack(slot // slots_per_partition, slot))
                frames.append(frame)
        yield ColumnBatch([StringColumn.from_values(entry_keys), StringColumn.from_values(frames)])


def _encode_block(slot: int, side: int, keys: list[Any], values: list[Any]) -> list[bytes]:
    frame = encode_frame((slot, side, pack_batch(keys), pack_batch(values)))
    if len(frame) <= _MAX_BLOCK_BYTES:
        return [frame]
    step = -(-len(keys) // (1 + len(frame) // _MAX_BLOCK_BYTES))
    parts = (slice(start, start + step) for start in range(0, len(keys), step))
    return [encode_frame((slot, side, pack_batch(keys[part]), pack_batch(values[part]))) for part in parts]


def build_run(batch: Batch) -> Run:
    """From a batch of `encode_blocks`."""
    return Entries(batch.get_field(0), batch.get_field(1)).to_run()


class BlockShuffle(ShuffleOperator):
    """Its output is each partition's frames by slot, and within a slot in input order."""

    def __init__(self, partition_count: int) -> None:
        self.key = SortKey((), max(2, partition_count), ())  # Keys start with a partition even if there is only one.

    def build_runs(self, batches: Pipeline[Batch], context: OperatorContext) -> Iterator[Run]:
        return batches.map(build_run).run(1)

    def finish_chunks(self, chunks: Pipeline[SortedChunk], context: OperatorContext) -> Pipeline[Batch]:
        return chunks.map(lambda chunk: RawText(chunk.get_values().get_bytes()))

    def format_description(self) -> str:
        return "blocks of pairs, by partition and bucket"
