"""Sorts pairs by any comparable key: a sample gives bounds, the shuffle fills the ranges, and Python sorts each."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain
from operator import itemgetter
from random import Random
from typing import Any

from mrtools.kernels.object_sizes import estimate_size
from mrtools.operators.elements.blocks import Block, group_by_slot

# In memory. Smaller ranges sort within the cache, but make the shuffle's blocks small.
RANGE_BYTES = 4 << 20
_SAMPLES_PER_BATCH = 16
# The memory of the sampled keys: of all tasks together, and the limits for one.
_TOTAL_SAMPLE_BYTES, _MIN_SAMPLE_BYTES, _MAX_SAMPLE_BYTES = 16 << 20, 16 << 10, 256 << 10

type KeySample = list[tuple[Any, float]]
"""Keys, each with the memory of the pairs that it stands for."""


class KeySampler:
    def __init__(self, task_number: int, task_count: int) -> None:
        self.sample: KeySample = []
        self._limit_bytes = min(_MAX_SAMPLE_BYTES, max(_MIN_SAMPLE_BYTES, _TOTAL_SAMPLE_BYTES // task_count))
        self._random, self._rate, self._size = Random(task_number), 1.0, 0

    def add_batch(self, pairs: list[Any]) -> None:
        candidates = self._random.sample(pairs, min(len(pairs), _SAMPLES_PER_BATCH))
        for pair in candidates:
            if self._random.random() < self._rate:
                self.sample.append((pair[0], estimate_size(pair) * len(pairs) / len(candidates) / self._rate))
                self._size += estimate_size(pair[0])
        if self._size > self._limit_bytes and len(self.sample) > _SAMPLES_PER_BATCH:
            self.sample = [(key, 2 * weight) for key, weight in self.sample[::2]]
            self._rate, self._size = self._rate / 2, self._size // 2


def choose_bounds(sample: KeySample, partition_count: int) -> list[Any]:
    """The keys between ranges of about equal size, as many ranges for each partition. None for an empty sample."""
    ordered = sorted(sample, key=itemgetter(0))
    if not (totals := list(accumulate(weight for _, weight in ordered))):
        return []
    range_count = partition_count * int(1 + totals[-1] / partition_count / RANGE_BYTES)
    return [ordered[bisect_left(totals, totals[-1] * index / range_count)][0] for index in range(1, range_count)]


def sort_ranges(blocks: Iterable[Block], is_reversed: bool) -> Iterator[Any]:
    """`blocks` come from a `RangePartitioner`. The keys of an odd slot are all equal, so it may be of any size."""

    def sort_slots() -> Iterator[Iterable[Any]]:
        for slot, slot_blocks in group_by_slot(blocks):
            pairs = chain.from_iterable(zip(block.keys, block.values, strict=True) for block in slot_blocks)
            yield pairs if slot % 2 else sorted(pairs, key=itemgetter(0), reverse=is_reversed)

    return chain.from_iterable(sort_slots())
