"""Arithmetic on unevaluated sums of two doubles, which carry 106 bits, for results that are rounded only once.

Each operation errs by a few units in the 106th bit. Sums and products of integers below 1e30 are exact.
"""

import cython
from cython import cast, cfunc, inline, nogil

from mrtools.kernels.c_types import Int64s, f64, i64
from mrtools.kernels.constants import MAX_DIGITS, RESULT_ROUNDED, RESULT_UNDECIDED
from mrtools.kernels.decimal_states import LIMBS


@cfunc
@inline
@nogil
def convert_integer(value: i64) -> tuple[cython.double, cython.double]:
    """The magnitude of `value` is below 2**62."""
    high: f64 = cast(f64, value)
    return high, cast(f64, value - cast(i64, high))


@cfunc
@inline
@nogil
def add_exactly(left: f64, right: f64) -> tuple[cython.double, cython.double]:
    total: f64 = left + right
    part: f64 = total - left
    return total, (left - (total - part)) + (right - part)


@cfunc
@inline
@nogil
def get_upper_half(value: f64) -> f64:
    scaled: f64 = 134217729.0 * value  # Veltkamp's split at 2**27 + 1.
    return scaled - (scaled - value)


@cfunc
@inline
@nogil
def multiply_exactly(left: f64, right: f64) -> tuple[cython.double, cython.double]:
    product: f64 = left * right
    left_high: f64 = get_upper_half(left)
    right_high: f64 = get_upper_half(right)
    left_low: f64 = left - left_high
    right_low: f64 = right - right_high
    error: f64 = left_high * right_high - product + left_high * right_low + left_low * right_high
    return product, error + left_low * right_low


@cfunc
@inline
@nogil
def add_pairs(high: f64, low: f64, other_high: f64, other_low: f64) -> tuple[cython.double, cython.double]:
    """The error is relative to the operands, not to their sum."""
    error: f64
    high, error = add_exactly(high, other_high)
    return add_exactly(high, error + low + other_low)


@cfunc
@nogil
def multiply_pairs(high: f64, low: f64, other_high: f64, other_low: f64) -> tuple[cython.double, cython.double]:
    product: f64
    error: f64
    product, error = multiply_exactly(high, other_high)
    return add_exactly(product, error + (high * other_low + low * other_high + low * other_low))


@cfunc
@inline
@nogil
def scale_pair(high: f64, low: f64, exponent: i64, powers: Int64s) -> tuple[cython.double, cython.double]:
    """Multiply by 10**exponent, where the exponent is not negative."""
    while exponent > 0:
        high, low = multiply_pairs(high, low, cast(f64, powers[min(exponent, MAX_DIGITS)]), 0.0)
        exponent -= MAX_DIGITS
    return high, low


@cfunc
@nogil
def divide_pairs(high: f64, low: f64, other_high: f64, other_low: f64) -> tuple[cython.double, cython.double]:
    quotient: f64 = high / other_high
    product: f64
    error: f64
    product, error = multiply_exactly(quotient, other_high)
    return add_exactly(quotient, (high - product - error + low - quotient * other_low) / other_high)


@cfunc
@inline
@nogil
def get_absolute(value: f64) -> f64:
    return max(value, -value)


@cfunc
@inline
@nogil
def compute_error_bound(value: f64, magnitude: f64) -> f64:
    """The relative error of a quotient whose integer numerator `value` was summed from terms of total `magnitude`."""
    if magnitude < 1e30:  # The numerator is exact.
        return 1e-29
    return 1e-29 * magnitude / get_absolute(value) if value else 1.0


@cfunc
@inline
@nogil
def check_rounding(high: f64, low: f64, relative_error: f64) -> i64:
    """RESULT_ROUNDED if every number within the error of the pair has `high` as its nearest double."""
    margin: f64 = relative_error * high
    if relative_error < 1e-16 and high + (low + margin) == high and high + (low - margin) == high:
        return RESULT_ROUNDED
    return RESULT_UNDECIDED


@cfunc
@inline
@nogil
def convert_limbs(states: Int64s, start: i64, width: i64) -> tuple[cython.double, cython.double]:
    """Limbs of opposite signs cancel only while the pair is still small enough to be exact."""
    high: f64 = 0.0
    low: f64 = 0.0
    limb_high: f64
    limb_low: f64
    index: i64
    for index in range(start + width - 1, start + LIMBS - 1, -1):
        limb_high, limb_low = convert_integer(states[index])
        if high:
            high, low = multiply_pairs(high, low, 1e18, 0.0)
            high, low = add_pairs(high, low, limb_high, limb_low)
        else:
            high, low = limb_high, limb_low
    return high, low
