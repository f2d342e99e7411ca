"""Selects quantiles among numbers of any scales, each encoded as one integer that orders as the numbers do.

The code of a positive number with 17 significant digits d and decimal exponent e is twice
(e - MIN_EXPONENT) * DECADE_SIZE + d - MIN_DIGITS + 1. Any other positive number has the odd code between its
neighbours, which does not identify it. A negative number has its magnitude's code, negated.
`powers` is the table of 10**0 to 10**MAX_DIGITS.
"""

from typing import Final

import cython
from cython import cast, cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, Doubles, Int32s, Int64s, f64, i64, u64
from mrtools.kernels.constants import MAX_DIGITS, MAX_SCALE, RESULT_ABSENT, RESULT_UNDECIDED, SCALE_LARGE, SCALE_WIDE
from mrtools.kernels.decimal_states import COUNT, DECIMAL_WORDS, SCALE
from mrtools.kernels.double_double import (
    add_pairs,
    check_rounding,
    compute_error_bound,
    convert_integer,
    convert_limbs,
    divide_pairs,
    get_absolute,
    multiply_pairs,
    scale_pair,
)
from mrtools.kernels.limbs import copy_number, count_decimal_digits, get_state_sign, normalize_state
from mrtools.kernels.primitives import WORD_MASK, multiply_words

CODE_DIGITS: Final = 17
MIN_DIGITS: Final = 10**16
DECADE_SIZE: Final = 9 * 10**16
MIN_EXPONENT: Final = -28
DECADE_COUNT: Final = 51
MAX_INSERTION_CODES: Final = 8
RANDOM_MULTIPLIER: Final = 0x5851F42D4C957F2D
HISTOGRAM_BITS: Final = 16


@cfunc
@inline
@nogil
def encode_state(states: Int64s, start: i64, powers: Int64s) -> i64:
    """The code of a number other than zero."""
    exponent: i64
    leading: i64
    rest: i64
    exponent, leading, rest = normalize_state(states, start, powers)
    decade: i64 = exponent - 1 - MIN_EXPONENT
    code: i64 = 1 if decade < 0 else 2 * DECADE_COUNT * DECADE_SIZE + 1
    if 0 <= decade < DECADE_COUNT:
        code = 2 * (decade * DECADE_SIZE + leading // 10 - MIN_DIGITS + 1) + (leading % 10 | rest != 0)
    return code * get_state_sign(states, start)


def encode_numbers(
    units: Int64s,
    scales: Bytes,
    states: Int64s,
    large_codes: Int64s,
    group_ids: Int32s,
    powers: Int64s,
    sizes: Int64s,
    codes: Int64s,
    inexact_rows: Int32s,
) -> tuple[int, int]:
    """Write the codes of the rows that have a number, and the rows with odd codes; return how many of each.

    `states` is read for SCALE_WIDE rows, and `large_codes` has the code of each SCALE_LARGE row in turn. `sizes`
    counts each group's numbers.
    Capacities: `codes` and `inexact_rows`, one per row.
    """
    count: i64 = 0
    large_count: i64 = 0
    inexact_count: i64 = 0
    row: i64
    magnitude: i64
    digit_count: i64
    decade: i64
    code: i64
    with nogil:
        for row in range(len(group_ids)):
            if scales[row] <= MAX_SCALE:
                magnitude = max(units[row], -units[row])
                digit_count = count_decimal_digits(magnitude, powers)
                decade = digit_count - 1 - scales[row] - MIN_EXPONENT
                if decade < 0:
                    code = 1
                elif digit_count < MAX_DIGITS:
                    code = 2 * (decade * DECADE_SIZE + magnitude * powers[CODE_DIGITS - digit_count] - MIN_DIGITS + 1)
                else:
                    code = 2 * (decade * DECADE_SIZE + magnitude // 10 - MIN_DIGITS + 1) + (magnitude % 10 != 0)
                code *= (units[row] > 0) - (units[row] < 0)
            elif scales[row] == SCALE_WIDE:
                code = encode_state(states, DECIMAL_WORDS * row, powers)
            elif scales[row] == SCALE_LARGE:
                code, large_count = large_codes[large_count], large_count + 1
            else:
                continue
            codes[count], inexact_rows[inexact_count] = code, row
            count, inexact_count = count + 1, inexact_count + (code & 1)
            sizes[group_ids[row]] += 1
    return count, inexact_count


def pack_inexact(states: Int64s, rows: Int32s, group_ids: Int32s, records: Int64s) -> i64:
    """Copy the states of those `rows` that have one, with the group id in place of the count; return how many.

    Capacity: DECIMAL_WORDS per row.
    """
    count: i64 = 0
    index: i64
    row: i64
    with nogil:
        for index in range(len(rows)):
            row = rows[index]
            records[DECIMAL_WORDS * count + COUNT] = group_ids[row]
            copy_number(states, DECIMAL_WORDS * row, records, DECIMAL_WORDS * count)
            count += states[DECIMAL_WORDS * row + COUNT]
    return count


def select_inexact(
    records: Int64s, lowers: Int64s, uppers: Int64s, powers: Int64s, states: Int64s, group_ids: Int32s
) -> i64:
    """Unpack the records whose code is their group's lower or upper one; return how many. Capacities: all records."""
    count: i64 = 0
    row: i64
    group: i64
    code: i64
    with nogil:
        for row in range(len(records) // DECIMAL_WORDS):
            group, code = records[DECIMAL_WORDS * row + COUNT], encode_state(records, DECIMAL_WORDS * row, powers)
            if code == lowers[group] or code == uppers[group]:
                group_ids[count], states[DECIMAL_WORDS * count + COUNT] = group, 1
                copy_number(records, DECIMAL_WORDS * row, states, DECIMAL_WORDS * count)
                count += 1
    return count


def compute_ranks(sizes: Int64s, numerator: i64, denominator: i64, ranks: Int64s, weights: Int64s) -> None:
    """divmod((size - 1) * numerator, denominator) for each of len(ranks) groups. The numerator is below 2**40."""
    group: i64
    last: i64
    upper: i64
    lower: i64
    with nogil:
        for group in range(len(ranks)):
            last = max(sizes[group] - 1, 0)
            upper = last * (numerator >> 20)
            lower = last * (numerator & 0xFFFFF)
            ranks[group] = 0
            if upper:
                ranks[group], lower = upper // denominator << 20, lower + (upper % denominator << 20)
            ranks[group] += lower // denominator
            weights[group] = lower % denominator


@cfunc
@inline
@nogil
def partition_codes(codes: Int64s, start: i64, stop: i64, limit: i64) -> i64:
    """Move the codes below `limit` to the front, without a branch. Return where they end."""
    index: i64
    code: i64
    for index in range(start, stop):
        code = codes[index]
        codes[index], codes[start] = codes[start], code
        start += code < limit
    return start


@cfunc
@inline
@nogil
def select_code(codes: Int64s, start: i64, stop: i64, target: i64, seed: u64) -> cython.void:
    """Quickselect: put at `target` the code that belongs there, with none greater before it and none less after."""
    pivot: i64
    middle: i64
    index: i64
    while stop - start > MAX_INSERTION_CODES:
        seed = (multiply_words(seed, RANDOM_MULTIPLIER) + 1) & WORD_MASK
        pivot = codes[start + cast(i64, (seed >> 32) * cast(u64, stop - start) >> 32)]
        middle = partition_codes(codes, start, stop, pivot)
        if target < middle:
            stop = middle
        elif middle > start:
            start = middle
        else:  # The pivot is the least code, so its copies are set apart.
            start = partition_codes(codes, start, stop, pivot + 1)
            if target < start:
                return
    for index in range(start + 1, stop):
        pivot, middle = codes[index], index
        while middle > start and codes[middle - 1] > pivot:
            codes[middle] = codes[middle - 1]
            middle -= 1
        codes[middle] = pivot


def select_neighbors(
    codes: Int64s, sizes: Int64s, ranks: Int64s, weights: Int64s, seed: u64, lowers: Int64s, uppers: Int64s
) -> None:
    """For each of len(ranks) groups, whose codes are adjacent, find the code at its rank, and the next if weighted.

    This permutes each group's codes. The seed keeps any input from taking quadratic time.
    """
    start: i64 = 0
    group: i64
    index: i64
    upper: i64
    with nogil:
        for group in range(len(ranks)):
            lowers[group] = upper = 0
            if sizes[group]:
                select_code(codes, start, start + sizes[group], start + ranks[group], seed)
                lowers[group] = upper = codes[start + ranks[group]]
            if weights[group]:
                upper = codes[start + ranks[group] + 1]
                for index in range(start + ranks[group] + 2, start + sizes[group]):
                    upper = min(upper, codes[index])
            uppers[group], start = upper, start + sizes[group]


def count_digits(codes: Int64s, prefix: i64, shift: i64, histogram: Int64s) -> None:
    """Count the values of (code >> shift) - prefix that are indexes of `histogram`."""
    index: i64
    leading: i64
    with nogil:
        for index in range(len(codes)):
            leading = codes[index] >> shift
            if prefix <= leading <= prefix + (len(histogram) - 1):
                histogram[leading - prefix] += 1


def count_below(codes: Int64s, sizes: Int64s, limits: Int64s, counts: Int64s) -> None:
    """For each of len(counts) groups, whose codes are adjacent, add the number of codes below its limit."""
    start: i64 = 0
    group: i64
    index: i64
    count: i64
    with nogil:
        for group in range(len(counts)):
            count = 0
            for index in range(start, start + sizes[group]):
                count += codes[index] < limits[group]
            counts[group] += count
            start += sizes[group]


def locate_neighbors(
    lowers: Int64s, uppers: Int64s, ranks: Int64s, weights: Int64s, below_counts: Int64s, sizes: Int64s, indexes: Int64s
) -> None:
    """Write each group's lower and upper index among the sorted numbers of `select_inexact`, or -1 for an even code.

    `sizes` counts those numbers, and `below_counts` the codes below `lowers`. Capacity: two per group.
    """
    start: i64 = 0
    group: i64
    lower: i64
    with nogil:
        for group in range(len(ranks)):
            lower = start + ranks[group] - below_counts[group] if lowers[group] & 1 else start - 1
            indexes[2 * group] = lower if lowers[group] & 1 else -1
            indexes[2 * group + 1] = lower + (weights[group] > 0) if uppers[group] & 1 else -1
            start += sizes[group]


def gather_neighbors(indexes: Int64s, cursor: i64, states: Int64s, first_index: i64, neighbors: Int64s) -> i64:
    """From `cursor` on, copy the states that `indexes` names, up to one beyond `states`; return the new cursor."""
    offset: i64
    with nogil:
        while cursor < len(indexes) and DECIMAL_WORDS * (indexes[cursor] - first_index) < len(states):
            if indexes[cursor] >= 0:
                offset = DECIMAL_WORDS * (indexes[cursor] - first_index)
                neighbors[DECIMAL_WORDS * cursor + COUNT] = states[offset + COUNT]
                copy_number(states, offset, neighbors, DECIMAL_WORDS * cursor)
            cursor += 1
    return cursor


def count_odd(lowers: Int64s, uppers: Int64s) -> i64:
    count: i64 = 0
    group: i64
    with nogil:
        for group in range(len(lowers)):
            count += (lowers[group] | uppers[group]) & 1
    return count


@cfunc
@inline
@nogil
def get_code_scale(code: i64, neighbors: Int64s, start: i64) -> i64:
    """The scale of an even code's 17 digits, which may be negative, or of an odd code's state."""
    if code & 1:
        return neighbors[start + SCALE]
    return CODE_DIGITS - 1 - MIN_EXPONENT - ((max(code, -code) >> 1) - 1) // DECADE_SIZE if code else 0


@cfunc
@inline
@nogil
def compute_weighted_term(
    code: i64, neighbors: Int64s, start: i64, weight: i64, scale: i64, powers: Int64s
) -> tuple[cython.double, cython.double]:
    """The number of an even code or of an odd code's state, times `weight` * 10**scale."""
    high: f64
    low: f64
    if not code or not weight:
        return 0.0, 0.0
    if code & 1:
        high, low = convert_limbs(neighbors, start, DECIMAL_WORDS)
    else:
        high, low = convert_integer(((max(code, -code) >> 1) - 1) % DECADE_SIZE + MIN_DIGITS)
        weight = weight if code > 0 else -weight
    high, low = multiply_pairs(high, low, cast(f64, weight), 0.0)
    return scale_pair(high, low, scale - get_code_scale(code, neighbors, start), powers)


def interpolate_codes(
    lowers: Int64s,
    uppers: Int64s,
    neighbors: Int64s,
    weights: Int64s,
    sizes: Int64s,
    denominator: i64,
    powers: Int64s,
    doubles: Doubles,
    outcomes: Int32s,
) -> None:
    """lower + (upper - lower) * weight / denominator for each of len(doubles) groups, with its RESULT_ code.

    `neighbors` has two states per group, which are read only for odd codes.
    """
    group: i64
    lower_start: i64
    upper_start: i64
    scale: i64
    high: f64
    low: f64
    other_high: f64
    other_low: f64
    magnitude: f64
    error: f64
    with nogil:
        for group in range(len(doubles)):
            doubles[group], outcomes[group] = 0.0, RESULT_UNDECIDED if sizes[group] else RESULT_ABSENT
            lower_start, upper_start = 2 * DECIMAL_WORDS * group, (2 * group + 1) * DECIMAL_WORDS
            if lowers[group] & 1 and not neighbors[lower_start + COUNT]:
                continue
            if sizes[group] and (not uppers[group] & 1 or neighbors[upper_start + COUNT]):
                scale = max(0, get_code_scale(lowers[group], neighbors, lower_start))
                scale = max(scale, get_code_scale(uppers[group], neighbors, upper_start))
                high, low = compute_weighted_term(
                    lowers[group], neighbors, lower_start, denominator - weights[group], scale, powers
                )
                other_high, other_low = compute_weighted_term(
                    uppers[group], neighbors, upper_start, weights[group], scale, powers
                )
                magnitude = get_absolute(high) + get_absolute(other_high)
                high, low = add_pairs(high, low, other_high, other_low)
                error = compute_error_bound(high, magnitude)
                other_high, other_low = scale_pair(cast(f64, denominator), 0.0, scale, powers)
                high, low = divide_pairs(high, low, other_high, other_low)
                doubles[group], outcomes[group] = high, check_rounding(high, low, error)
