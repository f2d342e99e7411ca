"""Compares numbers of up to MAX_WIDE_DIGITS digits, each a state of DECIMAL_WORDS whose limbs have no opposite signs.

`powers` is the table of 10**0 to 10**MAX_DIGITS.
"""

import cython
from cython import cfunc, inline, nogil

from mrtools.kernels.c_types import Int64s, i64
from mrtools.kernels.constants import MAX_DIGITS
from mrtools.kernels.decimal_states import LIMBS, SCALE


@cfunc
@inline
@nogil
def count_decimal_digits(magnitude: i64, powers: Int64s) -> i64:
    """For a magnitude below 10**MAX_DIGITS, without a branch. Zero has none."""
    digit_count: i64 = 9 * (magnitude >= powers[8])
    digit_count += 5 * (magnitude >= powers[digit_count + 4])
    digit_count += 2 * (magnitude >= powers[digit_count + 1])
    digit_count += magnitude >= powers[digit_count]
    return digit_count + (magnitude >= powers[digit_count])


@cfunc
@inline
@nogil
def get_state_sign(states: Int64s, start: i64) -> i64:
    total: i64 = states[start + LIMBS] + states[start + LIMBS + 1]
    return (total > 0) - (total < 0)


@cfunc
@inline
@nogil
def normalize_state(
    states: Int64s, start: i64, powers: Int64s
) -> tuple[cython.longlong, cython.longlong, cython.longlong]:
    """The magnitude as 0.DIGITS * 10**exponent: the exponent, the first MAX_DIGITS digits, and as many more."""
    low: i64 = max(states[start + LIMBS], -states[start + LIMBS])
    high: i64 = max(states[start + LIMBS + 1], -states[start + LIMBS + 1])
    digit_count: i64 = count_decimal_digits(high or low, powers)
    factor: i64 = powers[MAX_DIGITS - digit_count]
    if not high:
        return digit_count - states[start + SCALE], low * factor, 0
    leading: i64 = high * factor + low // powers[digit_count]
    return MAX_DIGITS + digit_count - states[start + SCALE], leading, low % powers[digit_count] * factor


@cfunc
@inline
@nogil
def compare_states(left: Int64s, left_start: i64, right: Int64s, right_start: i64, powers: Int64s) -> i64:
    """Negative, zero or positive, as the left number is less than, equal to or greater than the right one."""
    difference: i64 = left[left_start + LIMBS + 1] - right[right_start + LIMBS + 1]
    if left[left_start + SCALE] == right[right_start + SCALE]:
        return difference or left[left_start + LIMBS] - right[right_start + LIMBS]
    sign: i64 = get_state_sign(left, left_start)
    if sign != get_state_sign(right, right_start):
        return sign - get_state_sign(right, right_start)
    first: tuple[cython.longlong, cython.longlong, cython.longlong] = normalize_state(left, left_start, powers)
    second: tuple[cython.longlong, cython.longlong, cython.longlong] = normalize_state(right, right_start, powers)
    difference = first[0] - second[0] or first[1] - second[1] or first[2] - second[2]
    return sign * difference


@cfunc
@inline
@nogil
def copy_number(source: Int64s, offset: i64, states: Int64s, start: i64) -> cython.void:
    """Copy all of a state but its count."""
    states[start + SCALE] = source[offset + SCALE]
    states[start + LIMBS], states[start + LIMBS + 1] = source[offset + LIMBS], source[offset + LIMBS + 1]
