import random

import pytest

from mrtools.columns.strings import StringColumn
from mrtools.config import Resources
from mrtools.shuffle.merger import merge_pages
from mrtools.shuffle.run import Entries, SortedChunk
from tests.kernels.samples import make_strings


def make_run(pairs):
    columns = [StringColumn.from_values(column) for column in zip(*pairs, strict=True)]
    return SortedChunk.sort(Entries(*columns).to_run()).to_run()


@pytest.mark.parametrize("seed", range(6))
def test_merge_of_paged_runs_is_a_stable_sort(seed):
    generator = random.Random(seed)
    pairs = [(key, b"%d," % index) for index, key in enumerate(make_strings(seed, 150))]
    runs = [make_run(pairs[start : start + 30]) for start in range(0, 150, 30)]
    cuts = [generator.randint(1, 29) for _ in runs]
    pages = [iter([run.slice(0, cut), run.slice(cut, 30)]) for run, cut in zip(runs, cuts, strict=True)]
    chunks = list(merge_pages(pages, Resources(1, 4096, ""), None).run(1))
    assert len(chunks) > 1
    expected = sorted(pairs, key=lambda pair: pair[0])
    assert [key for chunk in chunks for key in chunk.get_keys().to_list()] == [key for key, _ in expected]
    assert b"".join(chunk.get_text().get_bytes() for chunk in chunks) == b"".join(value for _, value in expected)


def test_key_bound_counts_the_smaller_keys():
    keys = sorted(make_strings(3, 40))
    run = make_run([(key, b"") for key in keys])
    assert [*map(run.find_key_bound, keys)] == [*map(keys.index, keys)]
