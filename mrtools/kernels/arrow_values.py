"""Turns Arrow's fixed-width values into decimal text."""

from typing import Final

from cython import bint, cast, cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, Doubles, Int32s, Int64s, ReadOnlyBytes, f64, i64, u64
from mrtools.kernels.constants import MAX_DIGITS, SCALE_EMPTY, SCALE_LARGE

MAX_NUMBER_BYTES: Final = 21
# A decimal of up to 15 digits survives a round trip through a double, so it is that double's shortest form.
MAX_DOUBLE_DIGITS: Final = 15
UNITS_LIMIT: Final = 10**MAX_DIGITS
DOUBLE_UNITS_LIMIT: Final = 10**MAX_DOUBLE_DIGITS


@cfunc
@inline
@nogil
def scale_double(value: f64, power: i64) -> i64:
    """The integer that gives the positive `value` when divided by `power`, or -1."""
    scaled: f64 = value * cast(f64, power)
    if not scaled < cast(f64, DOUBLE_UNITS_LIMIT):
        return -1
    units: i64 = cast(i64, scaled + 0.5)
    return units if cast(f64, units) / cast(f64, power) == value and units < DOUBLE_UNITS_LIMIT else -1


def convert_doubles(values: Doubles, bits: Int64s, powers: Int64s, units: Int64s, scales: Bytes) -> i64:
    """Write each double as units / 10**scale, without trailing zeros; return the count of those that do not fit.

    They get 0 and SCALE_LARGE. `bits` is a view of `values`. Capacities: `units` and `scales`, len(values).
    """
    failure_count: i64 = 0
    usual_scale: i64 = 0
    row: i64
    scale: i64
    result: i64
    value: f64
    is_usual: bint
    with nogil:
        for row in range(len(values)):
            value, scale = max(values[row], -values[row]), usual_scale
            result = scale_double(value, powers[scale])
            is_usual = result >= 0
            if not is_usual:
                scale = MAX_DOUBLE_DIGITS  # If any scale fits, the largest that keeps within the limit does.
                while scale and not value * cast(f64, powers[scale]) < cast(f64, DOUBLE_UNITS_LIMIT):
                    scale -= 1
                result = scale_double(value, powers[scale])
            while result >= 0 and scale and cast(u64, result) % 10 == 0:
                result, scale = result // 10, scale - 1
            if not is_usual and result >= 0:
                usual_scale = scale
            if result < 0 or (not result and bits[row] < 0):
                units[row], scales[row] = 0, SCALE_LARGE
                failure_count += 1
            else:
                units[row], scales[row] = -result if bits[row] < 0 else result, scale
    return failure_count


def convert_integers(values: Int64s, stride: i64, scale: i64, units: Int64s, scales: Bytes) -> bint:
    """Copy values[stride * r] to units[r], with one `scale`. Return whether none has over MAX_DIGITS digits."""
    fits: bint = True
    row: i64
    with nogil:
        for row in range(len(units)):
            units[row], scales[row] = values[stride * row], scale
            fits &= (values[stride * row] > -UNITS_LIMIT) & (values[stride * row] < UNITS_LIMIT)
    return fits


def format_decimals(units: Int64s, scales: Bytes, output: Bytes, starts: Int32s, ends: Int32s) -> None:
    """Write units / 10**scale, for a scale of at most 18, or "" for a status. Capacity: MAX_NUMBER_BYTES per row."""
    offset: i64 = MAX_NUMBER_BYTES * len(starts)
    row: i64
    scale: i64
    value: i64
    digits: u64
    with nogil:
        for row in range(len(starts) - 1, -1, -1):
            value, scale, ends[row] = units[row], scales[row], offset
            if scale < SCALE_LARGE:
                digits = cast(u64, -1 - value) + 1 if value < 0 else cast(u64, value)
                while digits or scale >= 0:
                    offset, scale = offset - 1, scale - 1
                    output[offset] = ord("0") + digits % 10
                    digits //= 10
                    if not scale:
                        offset -= 1
                        output[offset] = ord(".")
                if value < 0:
                    offset -= 1
                    output[offset] = ord("-")
            starts[row] = offset


@cfunc
@inline
@nogil
def is_valid(validity: ReadOnlyBytes, bit: i64) -> bint:
    return validity[bit >> 3] >> (bit & 7) & 1 != 0


def clear_null_numbers(validity: ReadOnlyBytes, first_bit: i64, units: Int64s, scales: Bytes) -> None:
    """Give SCALE_EMPTY to each row whose bit in the bitmap `validity` is clear."""
    row: i64
    with nogil:
        for row in range(len(units)):
            if not is_valid(validity, first_bit + row):
                units[row], scales[row] = 0, SCALE_EMPTY


def clear_null_strings(validity: ReadOnlyBytes, first_bit: i64, starts: Int32s, ends: Int32s, new_ends: Int32s) -> None:
    """Copy `ends`, with an empty span for each row whose bit in the bitmap `validity` is clear."""
    row: i64
    with nogil:
        for row in range(len(starts)):
            new_ends[row] = ends[row] if is_valid(validity, first_bit + row) else starts[row]
