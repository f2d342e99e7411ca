"""Means, variances and standard deviations, from exact sums."""

from math import isqrt

from mrtools.aggregates.algebraic import SquareSums, Sums
from mrtools.aggregates.doubles import DoubleResults, divide_decimal, make_ratio
from mrtools.columns.decimals import POWERS_OF_TEN, BigDecimal
from mrtools.columns.strings import StringColumn
from mrtools.kernels import doubles as kernels


def format_means(sums: Sums) -> StringColumn:
    def compute_mean(group: int) -> float:
        return divide_decimal(*sums.get_value(group), sums.get_count(group))

    results = DoubleResults(sums.group_count)
    kernels.compute_means(sums.words, POWERS_OF_TEN, results.doubles, results.outcomes)
    results.compute_rows({*results.select_undecided(), *sums.overflows}, compute_mean)
    return results.format_doubles()


def format_variances(sums: Sums, squares: SquareSums, correction: int, is_root: bool) -> StringColumn:
    """`correction` is 1 for a sample and 0 for a population."""

    def compute_variance(group: int) -> float:
        count, total, square_total = sums.get_count(group), sums.get_value(group), squares.get_value(group)
        terms = (
            BigDecimal(count * square_total.units, square_total.scale),
            BigDecimal(-(total.units**2), 2 * total.scale),
        )
        numerator, denominator = make_ratio(*sums.merge_values(*terms), count * (count - correction))
        return _compute_root(numerator, denominator) if is_root else numerator / denominator

    results = DoubleResults(sums.group_count)
    outputs = results.doubles, results.outcomes
    kernels.compute_variances(sums.words, squares.words, correction, is_root, POWERS_OF_TEN, *outputs)
    groups = {*results.select_undecided(), *sums.overflows, *squares.overflows}
    results.compute_rows((group for group in groups if sums.get_count(group) > correction), compute_variance)
    return results.format_doubles()


def _compute_root(numerator: int, denominator: int) -> float:
    """Take the root to 64 bits or more, and make it odd if inexact, so that the division rounds it as if exact."""
    shift = max(0, 65 - (numerator.bit_length() - denominator.bit_length()) // 2)
    scaled = numerator << 2 * shift
    root = isqrt(scaled // denominator)
    return (root | (root * root * denominator != scaled)) / (1 << shift)
