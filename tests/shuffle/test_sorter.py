"""The external sort on shapes that could make it quadratic, overflow the stack or hold too much."""

import pytest

from mrtools.columns.strings import ConstantColumn, StringColumn
from mrtools.config import Resources
from mrtools.pipeline import Pipeline
from mrtools.shuffle.merger import iterate_windows
from mrtools.shuffle.run import Entries
from mrtools.shuffle.run_builder import build_runs
from mrtools.shuffle.sorter import ExternalSorter
from tests.samples import seeded


def sort_pairs(pairs, resources, block_rows, concatenates_values=False):
    blocks = (zip(*pairs[start : start + block_rows], strict=True) for start in range(0, len(pairs), block_rows))
    entries = Pipeline.of(Entries(*map(StringColumn.from_values, block)) for block in blocks)
    sorter = ExternalSorter(resources)
    sorter.add_runs(build_runs(entries, resources, concatenates_values=concatenates_values))
    spilled_count = len(sorter.stored_runs)
    return b"".join(chunk.get_text().get_bytes() for chunk in sorter.merge().run(resources.workers)), spilled_count


def concatenate_sorted_values(pairs):
    return b"".join(value for _, value in sorted(pairs, key=lambda pair: pair[0]))


@seeded(12)
def test_sort_is_stable_through_spills_and_changes_of_strategy(random, tmp_path):
    key_counts = random.choices([1, 10, 10**6], k=4)
    keys = [b"%d" % random.randrange(key_count) for key_count in key_counts for _ in range(3000)]
    pairs = [(key, b"%d," % index) for index, key in enumerate(keys)]
    memory = random.choice([4 << 10, 64 << 10, 1 << 28])
    text, spilled_count = sort_pairs(pairs, Resources(random.randint(1, 3), memory, str(tmp_path)), 50, True)
    assert text == concatenate_sorted_values(pairs)
    assert (spilled_count > 0) == (memory < 1 << 20)


@pytest.mark.parametrize("memory", [1 << 22, 1 << 30])
def test_keys_with_a_megabyte_of_shared_prefix(memory, tmp_path):
    pairs = [(b"x" * (1 << 20) + b"%d" % (index * 17 % 23), b"%d," % index) for index in range(30)]
    assert sort_pairs(pairs, Resources(2, memory, str(tmp_path)), 3)[0] == concatenate_sorted_values(pairs)


def test_keys_that_are_each_a_prefix_of_the_next(tmp_path):
    pairs = [(b"x" * (index * 1237 % 3001 * 7), b"%d," % index) for index in range(3001)]
    assert sort_pairs(pairs, Resources(1, 1 << 30, str(tmp_path)), 3001)[0] == concatenate_sorted_values(pairs)


@pytest.mark.parametrize("make_key", [lambda run, row: row, lambda run, row: run * 1000 + row, lambda run, row: 0])
def test_windows_stay_near_their_weight_however_runs_overlap(make_key):
    def make_run(run):
        keys = StringColumn.from_values([b"%06d" % make_key(run, row) for row in range(1000)])
        return Entries(keys, ConstantColumn(b"", 1000)).to_run()

    runs, weight = [*map(make_run, range(20))], 10_000
    windows = list(iterate_windows([iter([run]) for run in runs], weight, keeps_ties_together=False))
    weights = [sum(run.view.measure_weight(low, high) for run, low, high in window) for window in windows]
    assert sum(weights) == sum(run.weight for run in runs)
    assert max(weights) < 2.2 * weight
    assert len(windows) <= sum(weights) // weight + 2
