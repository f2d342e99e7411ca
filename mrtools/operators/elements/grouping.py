"""Combines or groups the pairs of one bucket in a dictionary. A bucket that outgrows it is divided by the sorter.

The limits are constants, within what a process may use besides its share of memory: they decide the order of the
results and of floating-point additions, which must not vary with the number of workers.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

from mrtools.config import Resources
from mrtools.formats.elements import decode_elements, decode_frame, encode_elements
from mrtools.kernels.element_tables import HashPartitioner, combine_pairs, group_values, measure_table
from mrtools.operators.elements.blocks import Block, build_run, encode_blocks, group_by_slot, make_blocks
from mrtools.operators.elements.hashing import hash_other
from mrtools.shuffle.sorter import ExternalSorter
from mrtools.storage.scratch import ScratchFile

MAX_COMBINER_BYTES, MAX_TABLE_BYTES = 40 << 20, 64 << 20
# With fewer keys than this, it is their values that fill a table, and dividing the keys would not help.
MIN_DIVIDED_KEY_COUNT = 1024
_FAN_OUT, _MAX_DEPTH = 64, 5
_UNLIMITED_BYTES = 1 << 60

type Merge = Callable[[Any, Any], Any]
type GroupTable = dict[Any, Any]
"""Each key's values, as a list or as `SpilledValues`."""


class SpilledValues:
    """The values of a group that is kept in a file."""

    def __init__(self, file: ScratchFile) -> None:
        self._file, self._count = file, 0
        self._extents: list[tuple[int, int]] = []

    def append_values(self, values: list[Any]) -> None:
        self._count += len(values)
        for frame in encode_elements(values):
            self._extents.append((self._file.size, len(frame)))
            self._file.write(frame)

    def __len__(self) -> int:
        return self._count

    def __sizeof__(self) -> int:
        """What it takes when it is pickled, so that a batch holds no second one."""
        return sum(size for _, size in self._extents)

    def __iter__(self) -> Iterator[Any]:
        return decode_elements(self._file.read(*extent) for extent in self._extents)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)


def combine_locally(pairs: Iterable[Any], create: Callable[[Any], Any] | None, merge: Merge) -> Iterator[Any]:
    """The map side: (key, combiner) pairs, in which a key recurs if the table has filled."""

    def fill_tables() -> Iterator[Iterable[Any]]:
        remaining, free_bytes = iter(pairs), MAX_COMBINER_BYTES
        table: dict[Any, Any] = {}
        while combine_pairs(table, remaining, create, merge, free_bytes) <= 0:
            free_bytes = MAX_COMBINER_BYTES - measure_table(table)
            if free_bytes < MAX_COMBINER_BYTES // 2:
                yield table.items()
                table, free_bytes = {}, MAX_COMBINER_BYTES
        yield table.items()

    return chain.from_iterable(fill_tables())


def merge_blocks(blocks: Iterator[Block], merge: Merge, resources: Resources, depth: int = 0) -> Iterator[Any]:
    """Views of (key, combiner) pairs that together have each key once."""
    table: dict[Any, Any] = {}
    size, limit = 0, MAX_TABLE_BYTES
    for block in blocks:
        pairs = zip(block.keys, block.values, strict=True)
        size += _UNLIMITED_BYTES - combine_pairs(table, pairs, None, merge, _UNLIMITED_BYTES)
        if size > limit:
            size = measure_table(table)
            if size > limit // 2 and len(table) > 1 and depth < _MAX_DEPTH:
                for bucket in _split_bucket(chain(make_blocks(_drain_table(table)), blocks), resources, depth):
                    yield from merge_blocks(bucket, merge, resources.split_budget(2), depth + 1)
                return
            limit = max(limit, 2 * size)
    yield table.items()


def group_blocks(
    blocks: Iterator[Block], side_count: int, resources: Resources, depth: int = 0
) -> Iterator[list[GroupTable]]:
    """Lists with a table for each side, emptied when the next is requested. Each key is in one list only."""
    tables: list[GroupTable] = [{} for _ in range(side_count)]
    spilled: list[dict[Any, SpilledValues]] = [{} for _ in tables]
    size, file = 0, None
    for block in blocks:
        size += group_values(tables[block.side], block.keys, block.values)
        if size <= MAX_TABLE_BYTES:
            continue
        if sum(map(len, tables)) >= MIN_DIVIDED_KEY_COUNT and depth < _MAX_DEPTH:
            for bucket in _split_bucket(chain(_drain_groups(tables, spilled), blocks), resources, depth):
                yield from group_blocks(bucket, side_count, resources.split_budget(2), depth + 1)
            return
        size, file = 0, file or ScratchFile(resources.scratch, anonymous=True)
        _spill_values(tables, spilled, file)
    if file:
        _spill_values(tables, spilled, file)
        tables = [table | groups for table, groups in zip(tables, spilled, strict=True)]
    yield tables
    for table in tables:
        table.clear()


def _spill_values(tables: list[GroupTable], spilled: list[dict[Any, SpilledValues]], file: ScratchFile) -> None:
    for table, groups in zip(tables, spilled, strict=True):
        for key, values in table.items():
            if values:
                groups.setdefault(key, SpilledValues(file)).append_values(values)
                values.clear()


def _drain_table(table: dict[Any, Any]) -> Iterator[tuple[Any, Any]]:
    yield from table.items()
    table.clear()


def _drain_groups(tables: list[GroupTable], spilled: list[dict[Any, SpilledValues]]) -> Iterator[Block]:
    for side, (table, groups) in enumerate(zip(tables, spilled, strict=True)):
        pairs = ((key, value) for key, values in _drain_table(table) for value in chain(groups.get(key, ()), values))
        yield from make_blocks(pairs, side)


def _split_bucket(blocks: Iterable[Block], resources: Resources, depth: int) -> Iterator[Iterator[Block]]:
    sorter = ExternalSorter(resources.split_budget(2))
    partitioner = HashPartitioner(1, _FAN_OUT, depth + 1, hash_other)
    for side, adjacent in groupby(blocks, attrgetter("side")):
        pairs = chain.from_iterable(zip(block.keys, block.values, strict=True) for block in adjacent)
        sorter.add_runs(map(build_run, encode_blocks(pairs, side, partitioner, _FAN_OUT)))
    frames = (frame for chunk in sorter.merge().run(1) for frame in chunk.get_values().to_list())
    return (bucket for _, bucket in group_by_slot(Block.from_frame(decode_frame(frame)) for frame in frames))
