"""The frames of Spark's shuffle, without Spark: they may arrive in any order."""

import random
from collections import defaultdict
from itertools import batched

import pytest

from mrtools.columns.sort_keys import SortKey
from mrtools.columns.strings import StringColumn
from mrtools.config import Resources
from mrtools.fields import KeyField
from mrtools.runtime.spark import transport
from mrtools.shuffle.merger import merge_runs
from mrtools.shuffle.partitioner import compute_balanced_ranges
from mrtools.shuffle.run import Entries, SortedChunk
from mrtools.shuffle.spill_file import store_run
from mrtools.storage.scratch import ScratchFile

KEY = SortKey((KeyField(0),))
ROWS_PER_RUN, PAGE_BYTES = 1000, 2 << 10


def sort_lines(lines):
    keys = StringColumn.from_values([line.partition(b"\t")[0] for line in lines])
    return SortedChunk.sort(Entries(keys, StringColumn.from_values(list(lines))).to_run()).to_run()


def shuffle_lines(tasks, range_count, directory, rng):
    """Yield the lines of each key range."""
    key_samples, frames_by_task, frames_by_range = [], [], defaultdict(list)
    for number, lines in enumerate(tasks):
        file = ScratchFile(directory, anonymous=True)
        runs = [
            store_run([sort_lines(rows)], file, PAGE_BYTES, number % 2 == 0)
            for rows in batched(lines, ROWS_PER_RUN, strict=False)
        ]
        frames_by_task.append(list(transport.encode_frames(number, runs, 40, key_samples)))
    range_starts = [keys.low for keys in compute_balanced_ranges(key_samples, range_count, KEY, 1)]
    for frames in frames_by_task:
        for destination, frame in batched(transport.partition_frames(frames, range_starts), 2, strict=True):
            frames_by_range[int.from_bytes(destination)].append(frame)
    for _, frames in sorted(frames_by_range.items()):
        if rng.random() < 0.5:
            rng.shuffle(frames)
        runs = transport.receive_runs(frames, ScratchFile(directory, anonymous=True))
        chunks = merge_runs(runs, Resources(1, 1 << 20, directory), None).run(1)
        yield [line for chunk in chunks for line in chunk.get_values().to_list()]


@pytest.mark.parametrize("prefix", [b"", b"k" * 254, b"k" * 300], ids=len)
def test_concatenated_ranges_are_a_stable_sort(tmp_path, prefix):
    rng = random.Random(1)
    tasks = [
        [b"%s%d\t%d" % (prefix, rng.randrange(500), rng.randrange(10**6)) for _ in range(line_count)]
        for line_count in (3000, 0, 0, 900)
    ]
    expected = sorted((line for lines in tasks for line in lines), key=lambda line: line.partition(b"\t")[0])
    assert [line for lines in shuffle_lines(tasks, 7, str(tmp_path), rng) for line in lines] == expected


def test_identical_tasks_give_balanced_ranges(tmp_path):
    tasks = [[b"%04d" % number for number in range(2000)]] * 30
    sizes = list(map(len, shuffle_lines(tasks, 100, str(tmp_path), random.Random(1))))
    assert len(sizes) == 100
    assert max(sizes) < 2 * sum(sizes) / 100
