"""Means and variances as the nearest doubles, and the shortest digits of doubles.

Each kernel handles len(doubles) rows, and has a RESULT_ code per row in `outcomes`. `powers` is the table of 10**0 to
10**MAX_DIGITS.
"""

import cython
from cython import cast, cfunc, inline, nogil

from mrtools.kernels.c_types import Doubles, Int32s, Int64s, f64, i64
from mrtools.kernels.constants import MAX_DIGITS, RESULT_ABSENT, RESULT_ROUNDED, RESULT_UNDECIDED
from mrtools.kernels.decimal_states import COUNT, DECIMAL_WORDS, LIMBS, SCALE, SQUARE_WORDS
from mrtools.kernels.double_double import (
    add_exactly,
    add_pairs,
    check_rounding,
    compute_error_bound,
    convert_limbs,
    divide_pairs,
    get_absolute,
    multiply_exactly,
    multiply_pairs,
    scale_pair,
)
from mrtools.kernels.limbs import count_decimal_digits


def compute_means(sums: Int64s, powers: Int64s, doubles: Doubles, outcomes: Int32s) -> None:
    row: i64
    start: i64
    high: f64
    low: f64
    divisor_high: f64
    divisor_low: f64
    with nogil:
        for row in range(len(doubles)):
            start, outcomes[row] = DECIMAL_WORDS * row, RESULT_ABSENT
            if sums[start + COUNT]:
                high, low = convert_limbs(sums, start, DECIMAL_WORDS)
                divisor_high, divisor_low = scale_pair(cast(f64, sums[start + COUNT]), 0.0, sums[start + SCALE], powers)
                if low or divisor_low or get_absolute(high) > 1e30:
                    high, low = divide_pairs(high, low, divisor_high, divisor_low)
                    doubles[row], outcomes[row] = high, check_rounding(high, low, 1e-29)
                else:
                    doubles[row], outcomes[row] = high / divisor_high, RESULT_ROUNDED


@cfunc
@inline
@nogil
def take_root(high: f64, low: f64) -> tuple[cython.double, cython.double]:
    """One Newton step from the root of `high`, which is positive."""
    root: f64 = high**0.5
    square: f64
    error: f64
    square, error = multiply_exactly(root, root)
    return add_exactly(root, (high - square - error + low) / (2 * root))


def compute_variances(
    sums: Int64s, squares: Int64s, correction: i64, is_root: i64, powers: Int64s, doubles: Doubles, outcomes: Int32s
) -> None:
    """(n * sum of squares - sum**2) / (n * (n - correction)), or with `is_root` its square root."""
    row: i64
    count: f64
    high: f64
    low: f64
    other_high: f64
    other_low: f64
    magnitude: f64
    error: f64
    scale: i64
    with nogil:
        for row in range(len(doubles)):
            count, scale = cast(f64, sums[DECIMAL_WORDS * row + COUNT]), squares[SQUARE_WORDS * row + SCALE]
            doubles[row], outcomes[row] = 0.0, RESULT_ROUNDED if count > correction else RESULT_ABSENT
            if count <= 1:
                continue
            high, low = convert_limbs(squares, SQUARE_WORDS * row, SQUARE_WORDS)
            high, low = multiply_pairs(high, low, count, 0.0)
            other_high, other_low = convert_limbs(sums, DECIMAL_WORDS * row, DECIMAL_WORDS)
            other_high, other_low = multiply_pairs(other_high, other_low, other_high, other_low)
            magnitude = high + other_high
            high, low = add_pairs(high, low, -other_high, -other_low)
            error = compute_error_bound(high, magnitude)
            if scale != 2 * sums[DECIMAL_WORDS * row + SCALE] or high < 0:
                error = 1.0
            elif high:
                other_high, other_low = multiply_exactly(count, count - correction)
                other_high, other_low = scale_pair(other_high, other_low, scale, powers)
                high, low = divide_pairs(high, low, other_high, other_low)
                if is_root:
                    high, low = take_root(high, low)
            doubles[row], outcomes[row] = high, check_rounding(high, low, error)


@cfunc
@inline
@nogil
def find_shortest_digits(value: f64, scale: i64, powers: Int64s) -> i64:
    """The integer with the fewest significant digits that, over 10**scale, reads back as `value`; 0 if undecided.

    `value` * 10**scale has 17 digits, so at most one multiple of 100 is near enough. The scale is from -22 to 22.
    """
    shift: i64 = max(scale, -scale)
    factor: f64 = cast(f64, powers[min(shift, MAX_DIGITS)]) * cast(f64, powers[max(shift - MAX_DIGITS, 0)])
    step: f64 = value * 1.1102230246251568e-16  # Rump's constant, by which addition gives the adjacent double.
    high: f64
    low: f64
    if scale >= 0:
        high, low = multiply_exactly(value, factor)
    else:
        high, low = divide_pairs(value, 0.0, factor, 0.0)
        factor = 1 / factor
    reach_above: f64 = ((value + step) - value) * factor / 2
    reach_below: f64 = (value - (value - step)) * factor / 2
    whole: i64 = cast(i64, high) + cast(i64, low + 16) - 16
    fraction: f64 = low - (whole - cast(i64, high))
    level: i64
    unit: i64
    remainder: i64
    below: f64
    above: f64
    for level in range(3):
        unit = 100 if level == 0 else 10 if level == 1 else 1
        remainder = whole % 100 if level == 0 else whole % 10 if level == 1 else 0
        below = remainder + fraction
        above = unit - below
        if min(get_absolute(below - reach_below), get_absolute(above - reach_above)) < 1e-9:
            return 0
        if below < reach_below and above < reach_above:
            return 0 if get_absolute(below - above) < 1e-9 else whole - remainder + unit * (above < below)
        if below < reach_below or above < reach_above:
            return whole - remainder + unit * (above < reach_above)
    return 0


def convert_to_decimals(doubles: Doubles, outcomes: Int32s, powers: Int64s, states: Int64s, exponents: Int32s) -> None:
    """Write the digits that `repr` gives each RESULT_ROUNDED double; other rows get a state without a number.

    The exponent is 0, or from 16 to 33. Doubles that need another, and rare others, become RESULT_UNDECIDED.
    Capacities: `states`, DECIMAL_WORDS per row; `exponents`, one per row.
    """
    row: i64
    scale: i64
    units: i64
    magnitude: f64
    with nogil:
        for row in range(len(doubles)):
            scale = units = exponents[row] = 0
            if outcomes[row] == RESULT_ROUNDED and doubles[row]:
                magnitude = get_absolute(doubles[row])
                if magnitude < 1e16 and magnitude == cast(i64, magnitude):
                    units = cast(i64, magnitude)
                elif 1e-4 <= magnitude < 1e16:
                    scale = 16 + (magnitude < 1) + (magnitude < 1e-1) + (magnitude < 1e-2) + (magnitude < 1e-3)
                    while scale <= 16 and magnitude >= powers[17 - scale]:
                        scale -= 1
                    units = find_shortest_digits(magnitude, scale, powers)
                elif 1e16 <= magnitude < 1e34:
                    scale = -count_decimal_digits(cast(i64, magnitude / 1e17), powers)
                    units = find_shortest_digits(magnitude, scale, powers)
                    units *= powers[16] <= units < powers[17]  # Rounding may have moved it to the next decade.
                    scale, exponents[row] = 16, (16 - scale) * (units != 0)
                if not units:
                    outcomes[row] = RESULT_UNDECIDED
            states[DECIMAL_WORDS * row + COUNT] = outcomes[row] == RESULT_ROUNDED
            states[DECIMAL_WORDS * row + SCALE] = scale
            states[DECIMAL_WORDS * row + LIMBS] = -units if doubles[row] < 0 else units
            states[DECIMAL_WORDS * row + LIMBS + 1] = 0
