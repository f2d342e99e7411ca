from array import array
from fractions import Fraction
from itertools import product

import pytest

from mrtools.aggregates.formatting import format_counts, format_decimals, round_numbers
from mrtools.columns.strings import StringColumn
from tests import model


def test_counts_are_formatted():
    counts = [0, 9, 10, 100, 2**63 - 1]
    assert format_counts(memoryview(array("q", counts)), 5).to_list() == [b"%d" % count for count in counts]


def test_limbs_of_any_signs_are_formatted_without_trailing_zeros():
    limbs = [0, 1, -1, 1500, 10**18 - 1, 1 - 10**18]
    states = [(1, *state) for state in product([0, 2, 18, 19, 36], limbs, limbs)]
    texts = format_decimals(memoryview(array("q", [word for state in states for word in state])), len(states))
    assert texts.to_list() == [
        model.format_exact(Fraction(high * 10**18 + low, 10**scale)) for _, scale, low, high in states
    ]


@pytest.mark.parametrize("digit_count", [0, 1, 2, 17, 40])
def test_rounding_is_half_to_even(digit_count):
    texts = b"0.5 1.5 2.5 -2.5 0.125 -0.135 2.999 -0.004 1e-36 5e-19 .999999999999999999 1e+20 7".split()
    expected = [model.format_exact(round(model.parse_number(text), digit_count)) for text in texts]
    assert round_numbers(StringColumn.from_values([*texts, b""]), digit_count).to_list() == [*expected, b""]
