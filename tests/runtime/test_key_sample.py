from collections import Counter

from mrtools.columns.batch import LineBatch
from mrtools.columns.sort_keys import SortKey
from mrtools.runtime.key_sample import KeySampler, count_hot_keys
from tests.in_process import split_into_inputs
from tests.samples import seeded


def compute_weights(batches):
    sampler = KeySampler(SortKey())
    for lines in filter(None, batches):
        sampler.add_batch(LineBatch.from_text(b"".join(lines)))
    return sampler.compute_weights(has_combiner=False)


@seeded(6)
def test_sample_does_not_depend_on_batch_boundaries(random):
    lines = [b"%d\tx\n" % number for number in range(random.choice([3, 513, 20_000]))]
    assert compute_weights(split_into_inputs(random, lines)) == compute_weights([lines])


def test_weights_estimate_record_counts_of_periodic_input():
    weights = compute_weights([[b"a\n", b"b\n", b"b\n", b"b\n"] * 16_384])
    assert 12_000 < weights[b"a"] < 21_000
    assert weights[b"a"] + weights[b"b"] == 65_536


def test_hot_keys_of_a_small_batch_are_exact():
    hot_keys = Counter()
    count_hot_keys(LineBatch.from_text(b"a\t1\tx\nb\t2\tx\na\t3\tx\n"), [0, 2], hot_keys)
    assert hot_keys == {b"a\tx": 2, b"b\tx": 1}
