"""The stable order of a string column, by unsigned bytes.

Rows are sorted as (prefix, row) pairs of words. A prefix holds seven bytes of the string from the current depth, and
in its low byte the remaining length, or CONTINUES. Rows whose prefixes tie are sorted again seven bytes deeper, from
an explicit stack, so time is linear in the bytes that must be looked at and the C stack stays shallow.
"""

from typing import Final

import cython
from cython import cast, cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, Int32s, UInt64s, i64, u64
from mrtools.kernels.primitives import WORD_MASK, compare_bytes, load_big_endian, load_word

CONTINUES: Final = 0xFF
PREFIX_BYTES: Final = 7
MAX_DIGIT_BITS: Final = 15
BUCKET_COUNT: Final = (1 << MAX_DIGIT_BITS) + 2
MAX_INSERTION_PAIRS: Final = 20
MAX_INSERTION_STRINGS: Final = 4
MAX_NATURAL_RUNS: Final = 4  # Two passes of merging cost about as much as a radix sort.


@cfunc
@nogil
def sort_pairs(pairs: UInt64s, scratch: UInt64s, counts: Int32s, low: i64, high: i64) -> cython.void:
    """Stable MSD radix sort by prefix. Each level consumes at least four bits, so it recurses at most 16 deep."""
    index: i64
    target: i64
    digit: i64
    start: i64
    prefix: u64
    row: u64
    difference: u64 = 0
    shift: i64 = 0
    bits: i64 = 4
    mask: i64
    if high - low > MAX_INSERTION_PAIRS:
        for index in range(low, high):
            difference |= pairs[2 * index] ^ pairs[2 * low]
        if not difference:
            return
        while bits < MAX_DIGIT_BITS and (high - low) >> (bits - 1):
            bits += 1
        while difference >> shift >> bits >> 8:
            shift += 8
        while difference >> shift >> bits:
            shift += 1
        mask = (1 << bits) - 1
        for digit in range(mask + 2):
            counts[digit] = 0
        for index in range(low, high):
            counts[(pairs[2 * index] >> shift & mask) + 1] += 1
            scratch[2 * index], scratch[2 * index + 1] = pairs[2 * index], pairs[2 * index + 1]
        target = low
        for digit in range(mask + 1):
            target += counts[digit]
            counts[digit] = target
        for index in range(low, high):
            prefix, row = scratch[2 * index], scratch[2 * index + 1]
            digit = prefix >> shift & mask
            target = counts[digit]
            counts[digit] = target + 1
            pairs[2 * target], pairs[2 * target + 1] = prefix, row
        start = low
        while start + MAX_INSERTION_PAIRS < high:  # Small buckets are left to the insertion sort below.
            index = start + MAX_INSERTION_PAIRS
            if (pairs[2 * index] ^ pairs[2 * start]) >> shift:
                start += 1
            else:
                while index < high and not (pairs[2 * index] ^ pairs[2 * start]) >> shift:
                    index += 1
                sort_pairs(pairs, scratch, counts, start, index)
                start = index
    for index in range(low + 1, high):
        prefix, row, target = pairs[2 * index], pairs[2 * index + 1], index
        if pairs[2 * index - 2] > prefix:
            while target > low and pairs[2 * target - 2] > prefix:
                pairs[2 * target], pairs[2 * target + 1] = pairs[2 * target - 2], pairs[2 * target - 1]
                target -= 1
            pairs[2 * target], pairs[2 * target + 1] = prefix, row


@cfunc
@inline
@nogil
def compare_rows(data: Bytes, starts: Int32s, ends: Int32s, left: i64, right: i64, depth: i64) -> i64:
    return compare_bytes(data, starts[left] + depth, ends[left], data, starts[right] + depth, ends[right])


@cfunc
@inline
@nogil
def measure_common_prefix(
    data: Bytes, starts: Int32s, ends: Int32s, pairs: UInt64s, low: i64, high: i64, depth: i64
) -> i64:
    """How many more bytes, in whole words, all rows share. Looking at most twice as deep keeps wasted work linear."""
    first: i64 = starts[pairs[2 * low + 1]] + depth
    common: i64 = min(max(64, depth), ends[pairs[2 * low + 1]] - first) & ~7
    index: i64
    start: i64
    length: i64
    for index in range(low + 1, high):
        start = starts[pairs[2 * index + 1]] + depth
        common, length = min(common, (ends[pairs[2 * index + 1]] - start) & ~7), 0
        while length < common and load_word(data, start + length) == load_word(data, first + length):
            length += 8
        common = length
        if not common:
            break
    return common


@cfunc
@inline
@nogil
def sort_by_radix(
    data: Bytes, starts: Int32s, ends: Int32s, pairs: UInt64s, scratch: UInt64s, counts: Int32s, stack: Int32s
) -> cython.void:
    top: i64 = 3
    low: i64
    high: i64
    depth: i64
    index: i64
    target: i64
    row: i64
    remaining: i64
    word: u64
    stack[0], stack[1], stack[2] = 0, len(starts), 0
    while top:
        top -= 3
        low, high, depth = stack[top], stack[top + 1], stack[top + 2]
        if high - low <= MAX_INSERTION_STRINGS:
            for index in range(low + 1, high):
                row, target = pairs[2 * index + 1], index
                while target > low and compare_rows(data, starts, ends, pairs[2 * target - 1], row, depth) > 0:
                    pairs[2 * target + 1] = pairs[2 * target - 1]
                    target -= 1
                pairs[2 * target + 1] = row
            continue
        depth += measure_common_prefix(data, starts, ends, pairs, low, high, depth)
        for index in range(low, high):
            row = pairs[2 * index + 1]
            remaining = min(ends[row] - starts[row] - depth, PREFIX_BYTES + 1)
            word = load_big_endian(data, starts[row] + depth) & ~(WORD_MASK >> 8 * min(remaining, PREFIX_BYTES))
            pairs[2 * index] = word | cast(u64, remaining | CONTINUES * (remaining > PREFIX_BYTES))
        sort_pairs(pairs, scratch, counts, low, high)
        index = low + 1
        while index < high:
            word = pairs[2 * index - 2]
            if (pairs[2 * index] == word) & (word & CONTINUES == CONTINUES):
                stack[top] = index - 1
                while index < high and pairs[2 * index] == word:
                    index += 1
                stack[top + 1], stack[top + 2] = index, depth + PREFIX_BYTES
                top += 3
            index += 1


@cfunc
@inline
@nogil
def merge_runs(
    data: Bytes, starts: Int32s, ends: Int32s, source: Int32s, low: i64, middle: i64, high: i64, target: Int32s
) -> cython.void:
    """Merge the sorted rows source[low:middle] and source[middle:high] into target[low:high]."""
    left: i64 = low
    right: i64 = middle
    takes_right: i64
    index: i64
    while left < middle and right < high:
        takes_right = compare_rows(data, starts, ends, source[left], source[right], 0) > 0
        target[left + right - middle] = source[right if takes_right else left]
        left, right = left + 1 - takes_right, right + takes_right
    for index in range(left, middle):
        target[index + right - middle] = source[index]
    for index in range(right, high):
        target[index] = source[index]


def find_descents(data: Bytes, starts: Int32s, ends: Int32s, rows: Int32s) -> i64:
    """Write the rows that sort before their predecessor, until `rows` is full; return their count."""
    count: i64 = 0
    row: i64 = 1
    with nogil:
        while row < len(starts) and count < len(rows):
            if compare_rows(data, starts, ends, row - 1, row, 0) > 0:
                rows[count] = row
                count += 1
            row += 1
    return count


def merge_natural_runs(data: Bytes, starts: Int32s, ends: Int32s, bounds: Int32s, rows: Int32s, order: Int32s) -> None:
    """Write the order of up to four sorted stretches of rows, bounds[i] to bounds[i + 1].

    Capacities: `bounds`, exactly MAX_NATURAL_RUNS + 1, padded with the row count; `rows` and `order`, one per row.
    """
    index: i64
    with nogil:
        for index in range(len(starts)):
            order[index] = index
        for index in range(0, MAX_NATURAL_RUNS, 2):
            merge_runs(data, starts, ends, order, bounds[index], bounds[index + 1], bounds[index + 2], rows)
        merge_runs(data, starts, ends, rows, 0, bounds[2], len(starts), order)


def sort_strings(
    data: Bytes,
    starts: Int32s,
    ends: Int32s,
    pairs: UInt64s,
    scratch: UInt64s,
    counts: Int32s,
    stack: Int32s,
    order: Int32s,
) -> None:
    """Write the row indexes in sorted order.

    Capacities, for n rows: `pairs` and `scratch`, 2n; `counts`, BUCKET_COUNT; `stack`, 3 * (n // 2 + 1); `order`, n.
    """
    index: i64
    with nogil:
        for index in range(len(starts)):
            pairs[2 * index + 1] = index
        sort_by_radix(data, starts, ends, pairs, scratch, counts, stack)
        for index in range(len(starts)):
            order[index] = pairs[2 * index + 1]
