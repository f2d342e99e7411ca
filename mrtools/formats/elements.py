"""Batches of Python objects in scratch space and in the shuffle.

    frame = the payload's size: 8 bytes; then the payload, a pickle

Pickle spends most of its time on each object's identity, so a batch of strings is stored as one string, and a batch of
pairs as two batches.
"""

import pickle
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from mrtools.errors import JobError
from mrtools.kernels.elements import join_texts, split_pairs, take_batch
from mrtools.storage.source import open_split
from mrtools.storage.split import Split
from mrtools.storage.streams import ByteStream
lazy from mrtools.formats.dynamic_classes import dump_dynamic_objects

SIZE_BYTES = 8
# In memory. A batch this small is still in the L2 cache when it is encoded or used.
BATCH_BYTES = 256 << 10
_SEPARATOR = "\0"
_MAX_PAIR_DEPTH = 3

type PackedBatch = list[Any] | str | tuple[PackedBatch, PackedBatch]


def iterate_batches[T](elements: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(elements)
    while batch := take_batch(remaining, BATCH_BYTES):
        yield batch


def pack_batch(batch: list[Any], depth: int = 0) -> PackedBatch:
    """`batch` is not empty."""
    if (text := join_texts(batch, _SEPARATOR)) is not None:
        return text if text.count(_SEPARATOR) == len(batch) - 1 else batch
    if depth < _MAX_PAIR_DEPTH and (columns := split_pairs(batch)):
        return pack_batch(columns[0], depth + 1), pack_batch(columns[1], depth + 1)
    return batch


def unpack_batch(packed: PackedBatch) -> list[Any]:
    if isinstance(packed, tuple):
        return list(zip(*map(unpack_batch, packed), strict=True))
    return packed.split(_SEPARATOR) if isinstance(packed, str) else packed


def dump_object(value: Any) -> bytes:
    try:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    except pickle.PicklingError, AttributeError:  # A class or function that cannot be imported by name.
        return dump_dynamic_objects(value)


def encode_frame(value: Any) -> bytes:
    payload = dump_object(value)
    return len(payload).to_bytes(SIZE_BYTES) + payload


def decode_frame(frame: bytes) -> Any:
    return pickle.loads(memoryview(frame)[SIZE_BYTES:])


def encode_elements(elements: Iterable[Any]) -> Iterator[bytes]:
    return (encode_frame(pack_batch(batch)) for batch in iterate_batches(elements))


def decode_elements(frames: Iterable[bytes]) -> Iterator[Any]:
    return chain.from_iterable(unpack_batch(decode_frame(frame)) for frame in frames)


def read_elements(splits: Iterable[Split]) -> Iterator[Any]:
    """The elements in files of `encode_elements`."""
    return chain.from_iterable(map(unpack_batch, read_frames(splits)))


def read_frames(splits: Iterable[Split]) -> Iterator[Any]:
    """The value of each frame. Each split holds whole frames."""
    for split in splits:
        if remaining_bytes := split.size:
            with open_split(split) as stream:
                while remaining_bytes:
                    size = int.from_bytes(_read_exactly(stream, SIZE_BYTES, split))
                    if (remaining_bytes := remaining_bytes - SIZE_BYTES - size) < 0:
                        raise _make_corruption_error(split)
                    yield pickle.loads(_read_exactly(stream, size, split))


def _read_exactly(stream: ByteStream, size: int, split: Split) -> memoryview:
    buffer, offset = memoryview(bytearray(size)), 0
    while offset < size:
        if (count := stream.read_into(buffer[offset:])) is None:
            raise _make_corruption_error(split)
        offset += count
    return buffer


def _make_corruption_error(split: Split) -> JobError:
    return JobError(f"{split.name} is truncated or corrupt; is something cleaning the scratch space?")
