from array import array
from random import Random

import pytest

from mrtools.aggregates import quantiles
from tests import samples
from tests.aggregates.in_process import check_groups

NEAR_TIES = (
    b"0 1e-28 9.9e-29 1e-36 1e-300 2e-300 123456789012345671 123456789012345670 123456789012345679 9.9e22 1e23 1e40 "
    b"1234567890123456701 1.00000000000000000001 1 1.0"
).split()


@pytest.mark.parametrize("seed", range(3))
def test_quantiles_match_the_model(seed):
    random = Random(seed)
    pool = [b"", *NEAR_TIES, *(b"-" + text for text in NEAR_TIES)]
    groups = [random.choices(pool, k=random.choice([1, 2, 5, 20])) for _ in range(10)]
    check_groups([*groups, samples.make_numbers(random, 60), [b"7"] * 30], "median,p0,p100,p33.333333333")


def test_spilled_group_is_selected_by_radix(tmp_path, monkeypatch):
    monkeypatch.setattr(quantiles, "_MAX_RELOADED_BYTES", 0)
    values = [*NEAR_TIES, *(b"-" + text for text in NEAR_TIES)] * 3
    check_groups([values], "p5,p55", batch_rows=30, memory=1024, scratch=tmp_path)


def test_rank_of_a_huge_group_does_not_overflow(kernels):
    size, numerator, denominator = 2**40, 99_999_999_999, 10**11
    ranks, weights = array("q", [0]), array("q", [0])
    kernels("quantiles").compute_ranks(array("q", [size]), numerator, denominator, ranks, weights)
    assert (ranks[0], weights[0]) == divmod((size - 1) * numerator, denominator)
