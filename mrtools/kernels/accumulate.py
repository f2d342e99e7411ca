"""Updates the states of decomposable aggregates. Row r belongs to group group_ids[r], for which a state must exist.

All zeros is the state of a group without rows. `powers` is the table of 10**0 to 10**MAX_DIGITS.
"""

from typing import Final

import cython
from cython import cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, Int32s, Int64s, i64
from mrtools.kernels.constants import MAX_DIGITS, MAX_SCALE, SPACE
from mrtools.kernels.decimal_states import COUNT, DECIMAL_WORDS, LIMB_BASE, LIMBS, SCALE, SQUARE_WORDS
from mrtools.kernels.limbs import compare_states, copy_number
from mrtools.kernels.primitives import are_equal, compare_bytes, copy_exact

HALF_LIMB_BASE: Final = 1_000_000_000
SMALL_BITS: Final = 37
SMALL_UNITS: Final = 1 << SMALL_BITS - 1  # Times 10**7, this still fits a limb.
KEEP_FIRST: Final = 0
KEEP_LAST: Final = 1
KEEP_LEAST: Final = 2
KEEP_GREATEST: Final = 3

PREFETCHED_ROWS: Final = 256
MIN_PREFETCHED_WORDS: Final = 32768  # Fewer stay in the L2 cache.


def clear_matching(data: Bytes, starts: Int32s, ends: Int32s, value: Bytes, length: i64, new_ends: Int32s) -> None:
    """Write ends that make each string empty if, without surrounding spaces, it is `value`. Capacity: one per row."""
    row: i64
    start: i64
    end: i64
    with nogil:
        for row in range(len(starts)):
            start, end = starts[row], ends[row]
            while start < end and data[start] == SPACE:
                start += 1
            while start < end and data[end - 1] == SPACE:
                end -= 1
            new_ends[row] = ends[row]
            if end - start == length and are_equal(data, start, value, 0, length):
                new_ends[row] = starts[row]


def count_rows(group_ids: Int32s, counts: Int64s) -> None:
    row: i64
    with nogil:
        for row in range(len(group_ids)):
            counts[group_ids[row]] += 1


def add_counts(addends: Int64s, group_ids: Int32s, counts: Int64s) -> None:
    row: i64
    with nogil:
        for row in range(len(group_ids)):
            counts[group_ids[row]] += addends[row]


def add_lengths(starts: Int32s, ends: Int32s, group_ids: Int32s, lengths: Int64s) -> None:
    row: i64
    with nogil:
        for row in range(len(group_ids)):
            lengths[group_ids[row]] += ends[row] - starts[row]


def locate_separated(lengths: Int64s, starts: Int32s, ends: Int32s) -> None:
    """The bounds of len(starts) adjacent strings, each of whose lengths includes a separator after it, or is 0."""
    size: i64 = 0
    row: i64
    with nogil:
        for row in range(len(starts)):
            starts[row], ends[row] = size, size + max(lengths[row] - 1, 0)
            size += lengths[row]


def select_new_maxima(counts: Int64s, group_ids: Int32s, maxima: Int64s, rows: Int32s) -> i64:
    """Raise `maxima` to `counts`, write the rows that raised one, and return their number. Capacity: one per row."""
    selected_count: i64 = 0
    row: i64
    with nogil:
        for row in range(len(group_ids)):
            rows[selected_count] = row
            selected_count += counts[row] > maxima[group_ids[row]]
            maxima[group_ids[row]] = max(maxima[group_ids[row]], counts[row])
    return selected_count


@cfunc
@inline
@nogil
def get_magnitude(value: i64) -> i64:
    return max(value, -value)


@cfunc
@inline
@nogil
def can_shift(units: i64, shift: i64, powers: Int64s) -> cython.bint:
    """Whether units * 10**shift is an integer that fits one limb."""
    if not (units + SMALL_UNITS) >> SMALL_BITS | shift >> 3:  # The usual case, in one test.
        return True
    return 0 <= shift <= MAX_DIGITS and get_magnitude(units) < powers[MAX_DIGITS - shift]


@cfunc
@inline
@nogil
def raise_scale(words: Int64s, start: i64, width: i64, scale: i64, powers: Int64s) -> cython.bint:
    """Bring a state to `scale`. Its value stays the same, even where overflow stops this and False is returned."""
    top: i64 = start + width - 1
    shift: i64
    index: i64
    divisor: i64
    carry: i64
    while words[start + SCALE] < scale:
        shift = min(MAX_DIGITS, scale - words[start + SCALE])
        divisor = powers[MAX_DIGITS - shift]
        if get_magnitude(words[top]) >= divisor:
            return False
        words[top] *= powers[shift]
        for index in range(top - 1, start + LIMBS - 1, -1):
            if get_magnitude(words[index]) >= divisor:
                carry = get_magnitude(words[index]) // divisor * (1 if words[index] > 0 else -1)
                words[index + 1] += carry
                words[index] -= carry * divisor
            words[index] *= powers[shift]
        words[start + SCALE] += shift
    return True


@cfunc
@inline
@nogil
def add_state(source: Int64s, offset: i64, states: Int64s, start: i64, width: i64, powers: Int64s) -> cython.bint:
    """Add the limbs of the state at source[offset]; False on overflow. Either state may get a higher scale."""
    scale: i64 = max(source[offset + SCALE], states[start + SCALE])
    carry: i64 = 0
    total: i64
    index: i64
    if not (raise_scale(source, offset, width, scale, powers) and raise_scale(states, start, width, scale, powers)):
        return False
    if get_magnitude(source[offset + width - 1] + states[start + width - 1]) >= LIMB_BASE - 1:
        return False
    for index in range(LIMBS, width):
        total = states[start + index] + source[offset + index] + carry
        carry = (total >= LIMB_BASE) - (total <= -LIMB_BASE)
        states[start + index] = total - carry * LIMB_BASE
    return True


@cfunc
@inline
@nogil
def add_to_low_limb(units: i64, scale: i64, states: Int64s, start: i64, powers: Int64s) -> cython.bint:
    """The fast path: the number needs no higher scale than the state has, and causes no carry."""
    shift: i64 = states[start + SCALE] - scale
    total: i64
    if can_shift(units, shift, powers):
        total = states[start + LIMBS] + units * powers[shift]
        if -LIMB_BASE < total < LIMB_BASE:
            states[start + LIMBS] = total
            return True
    return False


@cfunc
@inline
@nogil
def prefetch_states(group_ids: Int32s, first_row: i64, states: Int64s) -> i64:
    """Load the next rows' states without a branch, so that their cache misses overlap. The result is arbitrary."""
    checksum: i64 = 0
    row: i64
    for row in range(first_row, min(first_row + PREFETCHED_ROWS, len(group_ids))):
        checksum ^= states[DECIMAL_WORDS * group_ids[row]]
    return checksum


def add_numbers(
    units: Int64s, scales: Bytes, group_ids: Int32s, first_row: i64, powers: Int64s, scratch: Int64s, states: Int64s
) -> i64:
    """Add the numbers from `first_row` on to states of DECIMAL_WORDS, skipping rows with a status.

    Return the row count, or else the first row that overflows, which is counted but not added.
    Capacity: `scratch`, DECIMAL_WORDS.
    """
    stop_row: i64 = len(group_ids)
    row: i64
    start: i64
    with nogil:
        for row in range(first_row, len(group_ids)):
            if not row % PREFETCHED_ROWS and len(states) > MIN_PREFETCHED_WORDS:
                scratch[COUNT] = prefetch_states(group_ids, row, states)
            if scales[row] <= MAX_SCALE:
                start = DECIMAL_WORDS * group_ids[row]
                states[start + COUNT] += 1
                if not add_to_low_limb(units[row], scales[row], states, start, powers):
                    scratch[SCALE], scratch[LIMBS], scratch[LIMBS + 1] = scales[row], units[row], 0
                    if not add_state(scratch, 0, states, start, DECIMAL_WORDS, powers):
                        stop_row = row
                        break
    return stop_row


@cfunc
@inline
@nogil
def add_product(left: i64, right: i64, words: Int64s, index: i64) -> cython.void:
    """Add the product of two magnitudes below LIMB_BASE to the limbs at `index` and after it, with the carry."""
    left_high: i64 = left // HALF_LIMB_BASE
    right_high: i64 = right // HALF_LIMB_BASE
    left, right = left % HALF_LIMB_BASE, right % HALF_LIMB_BASE
    middle: i64 = left_high * right + left * right_high
    low: i64 = words[index] + left * right + middle % HALF_LIMB_BASE * HALF_LIMB_BASE
    words[index] = low % LIMB_BASE
    words[index + 1] += left_high * right_high + middle // HALF_LIMB_BASE + low // LIMB_BASE


def square_states(states: Int64s, squares: Int64s) -> None:
    """Write the square of each number of DECIMAL_WORDS. Capacity: SQUARE_WORDS per number."""
    row: i64
    start: i64
    low: i64
    high: i64
    with nogil:
        for row in range(len(states) // DECIMAL_WORDS):
            low = get_magnitude(states[DECIMAL_WORDS * row + LIMBS])
            high, start = get_magnitude(states[DECIMAL_WORDS * row + LIMBS + 1]), SQUARE_WORDS * row
            squares[start + COUNT] = states[DECIMAL_WORDS * row + COUNT]
            squares[start + SCALE] = 2 * states[DECIMAL_WORDS * row + SCALE]
            start += LIMBS
            squares[start] = squares[start + 1] = squares[start + 2] = squares[start + 3] = 0
            add_product(low, low, squares, start)
            add_product(low, high, squares, start + 1)
            add_product(low, high, squares, start + 1)
            add_product(high, high, squares, start + 2)


def add_squares(
    units: Int64s, scales: Bytes, group_ids: Int32s, first_row: i64, powers: Int64s, scratch: Int64s, states: Int64s
) -> i64:
    """Like `add_numbers`, for each number's square, with SQUARE_WORDS in place of DECIMAL_WORDS."""
    stop_row: i64 = len(group_ids)
    row: i64
    start: i64
    low: i64
    with nogil:
        for row in range(first_row, len(group_ids)):
            if scales[row] <= MAX_SCALE:
                start, low = SQUARE_WORDS * group_ids[row], get_magnitude(units[row])
                states[start + COUNT] += 1
                if low >= HALF_LIMB_BASE or not add_to_low_limb(low * low, 2 * scales[row], states, start, powers):
                    scratch[SCALE] = 2 * scales[row]
                    scratch[LIMBS] = scratch[LIMBS + 1] = scratch[LIMBS + 2] = scratch[LIMBS + 3] = 0
                    add_product(low, low, scratch, LIMBS)
                    if not add_state(scratch, 0, states, start, SQUARE_WORDS, powers):
                        stop_row = row
                        break
    return stop_row


def add_states(source: Int64s, width: i64, group_ids: Int32s, first_row: i64, powers: Int64s, states: Int64s) -> i64:
    """Like `add_numbers`, where each row is a state of `width` words in `source`, whose scale may be raised."""
    stop_row: i64 = len(group_ids)
    row: i64
    with nogil:
        for row in range(first_row, len(group_ids)):
            states[width * group_ids[row] + COUNT] += source[width * row + COUNT]
            if not add_state(source, width * row, states, width * group_ids[row], width, powers):
                stop_row = row
                break
    return stop_row


@cfunc
@inline
@nogil
def update_extreme(units: i64, scale: i64, sign: i64, states: Int64s, start: i64, powers: Int64s) -> cython.void:
    """For a state of one limb. It keeps the highest scale that fits, so that later numbers take the first branch."""
    shift: i64 = states[start + SCALE] - scale
    kept: i64 = states[start + LIMBS]
    if not states[start + COUNT]:
        states[start + COUNT], states[start + SCALE], states[start + LIMBS] = 1, scale, units
    elif can_shift(units, shift, powers):
        units *= powers[shift]
        states[start + LIMBS] = max(kept, units) if sign > 0 else min(kept, units)
    elif can_shift(kept, -shift, powers):
        kept *= powers[-shift]
        states[start + SCALE], states[start + LIMBS] = scale, max(kept, units) if sign > 0 else min(kept, units)
    elif sign * ((units or -kept) if shift > 0 else (-kept or units)) > 0:
        # The number with the lower scale has the greater magnitude, unless it is zero.
        states[start + SCALE], states[start + LIMBS] = scale, units


def update_extremes(units: Int64s, scales: Bytes, group_ids: Int32s, sign: i64, powers: Int64s, states: Int64s) -> i64:
    """Keep the greatest number if `sign` is 1, and the least if it is -1, in states whose high limbs are 0.

    The result is arbitrary: it keeps the prefetching loads from being optimized away.
    """
    checksum: i64 = 0
    row: i64
    with nogil:
        for row in range(len(group_ids)):
            if not row % PREFETCHED_ROWS and len(states) > MIN_PREFETCHED_WORDS:
                checksum ^= prefetch_states(group_ids, row, states)
            if scales[row] <= MAX_SCALE:
                update_extreme(units[row], scales[row], sign, states, DECIMAL_WORDS * group_ids[row], powers)
    return checksum


def combine_extremes(source: Int64s, group_ids: Int32s, sign: i64, powers: Int64s, states: Int64s) -> None:
    """Like `update_extremes`, where each row is a state in `source`, and any state may use both limbs."""
    row: i64
    offset: i64
    start: i64
    with nogil:
        for row in range(len(group_ids)):
            offset = DECIMAL_WORDS * row
            if source[offset + COUNT]:
                start = DECIMAL_WORDS * group_ids[row]
                if not states[start + COUNT] or sign * compare_states(source, offset, states, start, powers) > 0:
                    states[start + COUNT] = 1
                    copy_number(source, offset, states, start)


def update_strings(
    data: Bytes,
    starts: Int32s,
    ends: Int32s,
    group_ids: Int32s,
    policy: i64,
    arena: Bytes,
    size: i64,
    kept_starts: Int32s,
    kept_ends: Int32s,
) -> i64:
    """Keep one string per group in `arena`, as the KEEP_ `policy` says. Return the arena's new size.

    A start of 0 means that the group has no string yet, so `size` is at least 1.
    Capacity: `arena`, `size` plus the total length of the strings.
    """
    row: i64
    group: i64
    length: i64
    order: i64
    with nogil:
        for row in range(len(group_ids)):
            group, length = group_ids[row], ends[row] - starts[row]
            if kept_starts[group] and policy != KEEP_LAST:
                if policy == KEEP_FIRST:
                    continue
                order = compare_bytes(data, starts[row], ends[row], arena, kept_starts[group], kept_ends[group])
                if order >= 0 if policy == KEEP_LEAST else order <= 0:
                    continue
            if not kept_starts[group] or length > kept_ends[group] - kept_starts[group]:
                kept_starts[group] = size
                size += length
            kept_ends[group] = kept_starts[group] + length
            copy_exact(data, starts[row], arena, kept_starts[group], length)
    return size
