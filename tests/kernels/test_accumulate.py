from random import Random

import pytest

from mrtools.aggregates.algebraic import Maxima, SquareSums, Sums
from mrtools.columns.decimals import DecimalColumn
from mrtools.columns.rows import make_sequence
from mrtools.columns.strings import StringColumn
from tests import samples
from tests.aggregates.in_process import check_groups, make_doubles

EXTREMES = b"0 1 -1 1e-36 -1e-36 999999999999999999 -999999999999999999 .999999999999999999 1e-18 1e17 1e-300".split()


def accumulate_numbers(accumulator, texts):
    accumulator.initialize(1)
    accumulator.update(DecimalColumn.parse(StringColumn.from_values(texts)), make_sequence(len(texts), 0, 0))
    return accumulator


@pytest.mark.parametrize("seed", range(3))
def test_sums_and_extremes_are_exact(seed):
    random = Random(seed)
    groups = [random.choices(EXTREMES, k=random.randint(1, 6)) for _ in range(40)]
    check_groups(groups + [samples.make_numbers(random, 5) for _ in range(10)], "count,sum,min,max,pvar")


@pytest.mark.parametrize("kind", [Sums, SquareSums, Maxima])
def test_doubles_of_mixed_magnitudes_stay_in_kernels(kind):
    assert not accumulate_numbers(kind(), make_doubles(Random(0), 200)).overflows


def test_one_outlier_costs_one_eviction(monkeypatch):
    sums, evictions = Sums(), []
    add_overflow = sums.add_overflow
    monkeypatch.setattr(sums, "add_overflow", lambda *arguments: evictions.append(add_overflow(*arguments)))
    accumulate_numbers(sums, [b"1e-36", *[b"12.5"] * 100])
    assert len(evictions) == 1
    assert sums.format_states()[0] == b"1250." + b"0" * 35 + b"1"


def test_strings_are_kept_across_compactions():
    random = Random(0)
    groups = [[b"x" * random.randrange(40) + b"%d" % row for row in range(size)] for size in (1, 60, 2, 30)]
    check_groups([*groups, [b"", b"a", b""]], "first,last,minstr,maxstr,mode,collapse", batch_rows=9)
