"""Pairs the rows of a join's two sides.

A *match* is a left row, or -1 for none, with the `counts` right rows from `firsts` on that have its key.
"""

from typing import Final

from cython import nogil

from mrtools.kernels.c_types import Bytes, Int32s, i64, u8

# Bits of the tag that starts each value in a merge join.
IS_LEFT: Final = 1
IS_NULL: Final = 2

# Which rows a join outputs, as bits.
PAIRS: Final = 1
MATCHED_LEFT: Final = 2
UNMATCHED_LEFT: Final = 4
UNMATCHED_RIGHT: Final = 8

PAIR_OVERHEAD_BYTES: Final = 32


def split_sides(data: Bytes, starts: Int32s, left_rows: Int32s, right_rows: Int32s) -> i64:
    """Write the rows of each side, by the tag at data[starts[row]]; return the number of left ones.

    Capacities: one per row.
    """
    left_count: i64 = 0
    row: i64
    with nogil:
        for row in range(len(starts)):
            left_rows[left_count] = right_rows[row - left_count] = row
            left_count += data[starts[row]] & IS_LEFT
    return left_count


def match_sorted(
    data: Bytes,
    starts: Int32s,
    bounds: Int32s,
    key_rows: Int32s,
    left_rows: Int32s,
    firsts: Int32s,
    counts: Int32s,
) -> i64:
    """Write the matches of whole groups, in each of which right rows come first; return their number.

    Rows are counted within their side, from bounds[0]. `key_rows` gets a row with each match's key.
    Capacities: one per row.
    """
    match_count: i64 = 0
    left_count: i64 = 0
    right_count: i64 = 0
    group: i64
    row: i64
    first: i64
    is_null: i64
    with nogil:
        for group in range(len(bounds) - 1):
            row, first = bounds[group], right_count
            is_null = data[starts[row]] & IS_NULL
            while row < bounds[group + 1] and not data[starts[row]] & IS_LEFT:
                row, right_count = row + 1, right_count + 1
            if right_count > first and (is_null or row == bounds[group + 1]):
                key_rows[match_count], left_rows[match_count] = bounds[group], -1
                firsts[match_count], counts[match_count] = first, right_count - first
                match_count, first = match_count + 1, right_count
            while row < bounds[group + 1]:
                key_rows[match_count], left_rows[match_count] = row, left_count
                firsts[match_count], counts[match_count] = first, right_count - first
                row, left_count, match_count = row + 1, left_count + 1, match_count + 1
    return match_count


def match_hashed(group_ids: Int32s, bounds: Int32s, is_matched: Bytes, firsts: Int32s, counts: Int32s) -> None:
    """Write each left row's match, and mark its group. Group g is the right rows bounds[g]:bounds[g + 1].

    A group id of -1 matches nothing. Capacity: `is_matched`, one more than the groups, as group g is at g + 1.
    """
    row: i64
    group: i64
    with nogil:
        for row in range(len(group_ids)):
            group = group_ids[row]
            firsts[row] = bounds[max(group, 0)]
            counts[row] = bounds[group + 1] - firsts[row]
            if not is_matched[group + 1]:  # Threads that only read a cache line need not pass it around.
                is_matched[group + 1] = 1


def select_unmatched(group_ids: Int32s, is_matched: Bytes, rows: Int32s) -> i64:
    """Write the right rows whose group no left row has marked; return their count. Capacity: one per row."""
    count: i64 = 0
    row: i64
    with nogil:
        for row in range(len(group_ids)):
            rows[count] = row
            count += 1 - is_matched[group_ids[row] + 1]
    return count


def expand_matches(
    left_rows: Int32s,
    firsts: Int32s,
    counts: Int32s,
    outputs: i64,
    match: i64,
    done_count: i64,
    match_sizes: Int32s,
    right_sizes: Int32s,
    max_bytes: i64,
    output_matches: Int32s,
    output_right_rows: Int32s,
) -> tuple[int, int, int]:
    """Write a match and a right row, or -1, for each output row, starting `done_count` rows into `match`.

    It stops when the outputs are full or the rows' sizes reach `max_bytes`. Returns the number of rows written, and
    the `match` and `done_count` to go on from.
    """
    size: i64 = 0
    count: i64 = 0
    total: i64
    has_right_rows: i64
    with nogil:
        while match < len(left_rows) and count < len(output_matches) and size < max_bytes:
            has_right_rows = counts[match] > 0 and outputs & (UNMATCHED_RIGHT if left_rows[match] < 0 else PAIRS) != 0
            if has_right_rows:
                total = counts[match]
            else:
                total = left_rows[match] >= 0 and outputs & (MATCHED_LEFT if counts[match] else UNMATCHED_LEFT) != 0
            if total:
                output_matches[count] = match
                output_right_rows[count] = firsts[match] + done_count if has_right_rows else -1
                size += PAIR_OVERHEAD_BYTES + match_sizes[match]
                size += right_sizes[firsts[match] + done_count] if has_right_rows else 0
                count, done_count = count + 1, done_count + 1
            if done_count >= total:
                match, done_count = match + 1, 0
    return count, match, done_count


def take_optional(values: Int32s, rows: Int32s, output: Int32s) -> None:
    """output[i] = values[rows[i]], or 0 where that is -1. `values` is not empty."""
    index: i64
    with nogil:
        for index in range(len(rows)):
            output[index] = values[max(rows[index], 0)] * (rows[index] >= 0)


def count_missing_fields(data: Bytes, starts: Int32s, ends: Int32s, separator: u8, width: i64, counts: Int32s) -> None:
    """Write `width` less the number of separators in each string."""
    row: i64
    index: i64
    count: i64
    with nogil:
        for row in range(len(starts)):
            count = width
            for index in range(starts[row], ends[row]):
                count -= data[index] == separator
            counts[row] = count
