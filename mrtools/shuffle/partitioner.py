"""Divides sorted output: into key ranges for reduce tasks, and into partitions."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import pairwise

from mrtools.columns.rows import add_constant
from mrtools.columns.sort_keys import PARTITION_BYTES, SortKey, split_terminated_fields
from mrtools.columns.strings import StringColumn
from mrtools.shuffle.run import SortedChunk
from mrtools.shuffle.spill_file import IndexEntry, KeyRange
from mrtools.storage.directory_layout import format_part_name
lazy from mrtools.storage.hive import format_directory


def compute_balanced_ranges(
    entries: Iterable[IndexEntry], range_count: int, key: SortKey, group_field_count: int
) -> list[KeyRange]:
    """Up to `range_count` ranges of about equal weight that cover all keys and keep each reducer group whole."""
    ordered = sorted(entries)
    total_weight, weight, cuts = sum(entry.weight for entry in ordered), 0, {b""}
    next_range = 1
    for entry in ordered:
        if weight * range_count >= next_range * total_weight:
            cuts.add(key.get_prefix(entry.key, group_field_count))
            next_range = weight * range_count // total_weight + 1
        weight += entry.weight
    return make_ranges(sorted(cuts))


def compute_partition_ranges(key: SortKey) -> list[KeyRange]:
    return make_ranges([*map(key.get_partition_start, range(key.partition_count))])


def make_ranges(starts: list[bytes]) -> list[KeyRange]:
    return [KeyRange(low or b"", high) for low, high in pairwise([*starts, None])]


def split_by_partition(chunk: SortedChunk, key: SortKey) -> Iterator[tuple[int, SortedChunk]]:
    """Each partition that has entries in the chunk, with those entries."""

    def get_partition(row: int) -> int:
        return key.get_partition(chunk.run.get_key(row if chunk.order is None else chunk.order[row], PARTITION_BYTES))

    start, rows = 0, range(chunk.row_count)
    while start < len(rows):
        partition = get_partition(start)
        is_last = partition == get_partition(rows[-1])
        stop = len(rows) if is_last else bisect_left(rows, partition + 1, start, key=get_partition)
        yield partition, chunk.slice(start, stop)
        start = stop


def split_by_directory(chunk: SortedChunk, key: SortKey) -> Iterator[tuple[str, SortedChunk]]:
    """Like `split_by_partition`, with the relative path of each part of --split-by."""
    prefixes = key.get_prefixes(chunk.get_keys(), len(key.split_names))
    bounds = prefixes.find_run_bounds()
    prefixes = prefixes.take(bounds[:-1])
    fields = [prefixes]
    if len(key.fields) > 1 or not key.is_packed_fields:
        starts = add_constant(prefixes.starts, PARTITION_BYTES * (key.partition_count > 1))
        fields = split_terminated_fields(StringColumn(prefixes.data, starts, prefixes.ends), len(key.split_names))
    for index, (start, stop) in enumerate(pairwise(bounds)):
        directory = format_directory(key.split_names, (field[index] for field in fields))
        yield f"{directory}/{format_part_name(key.get_partition(prefixes[index]))}", chunk.slice(start, stop)
