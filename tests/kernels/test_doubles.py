import math
from random import Random

import pytest

from mrtools.aggregates.doubles import DoubleResults
from tests import model
from tests.aggregates.in_process import check_groups, make_doubles


def test_shortest_digits_match_repr():
    random = Random(0)
    values = [*(2.0**exponent for exponent in range(-16, 56)), *(10.0**exponent for exponent in range(-5, 18))]
    values += [math.nextafter(value, limit) for value in values for limit in (0, math.inf)]
    values += [*map(float, make_doubles(random, 200, 16)), *(random.randrange(9999) / 100 for _ in range(50)), 0.0]
    results = DoubleResults(len(values))
    results.compute_rows(range(len(values)), values.__getitem__)
    assert results.format_doubles().to_list() == [*map(model.format_rounded, values)]


def test_moments_are_rounded_once():
    groups = [[b"9007199254740993"], [b"0.1"] * 3, [b"-1", b"1"], [b"1.2345678901234567"] * 3, [b""], [b"1e-36", b"1"]]
    groups += [[b"123456789012345678", b"123456789012345679"], [b"999999999999999999", b"2", b"-999999999999999999"]]
    check_groups(groups, "mean,svar,sstdev,pvar,pstdev")


@pytest.mark.parametrize("max_exponent", [0, 6])
def test_moments_of_doubles_need_no_python(max_exponent, monkeypatch):
    random, compute_rows, python_rows = Random(max_exponent), DoubleResults.compute_rows, []

    def record_rows(results, rows, compute):
        python_rows.extend(rows := [*rows])
        compute_rows(results, rows, compute)

    monkeypatch.setattr(DoubleResults, "compute_rows", record_rows)
    check_groups([make_doubles(random, random.randint(1, 5), max_exponent) for _ in range(40)], "mean,sstdev,p30")
    assert not python_rows


def test_doubles_with_a_positive_exponent_are_printed_as_repr_does():
    random = Random(0)
    values = [random.uniform(-10, 10) * 10.0**exponent for exponent in range(15, 36) for _ in range(20)]
    values += [
        math.nextafter(10.0**exponent, toward) for exponent in range(16, 36) for toward in (0, 10.0**exponent, 1e99)
    ]
    values += [2.0**exponent for exponent in range(53, 115)]
    results = DoubleResults(len(values))
    results.compute_rows(range(len(values)), values.__getitem__)
    assert results.format_doubles().to_list() == [repr(value).removesuffix(".0").encode() for value in values]
