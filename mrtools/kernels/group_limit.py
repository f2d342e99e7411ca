"""Keeps the first entries of each group: in heaps before a sort, and by position after it.

Each group has a skew heap with its greatest entry at the root, so it needs no capacity of its own. The nodes lie in
one arena in order of arrival, which breaks ties. A node is a header of 32-bit words, and then a key and a value. It
is named by the index of its first word; 0 is no node.
"""

from typing import Final

import cython
from cython import cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, Int32s, i64
from mrtools.kernels.primitives import compare_bytes, copy_exact, find_byte

LEFT: Final = 0
RIGHT: Final = 1
GROUP: Final = 2  # -1 once the node is evicted.
KEY_LENGTH: Final = 3
VALUE_LENGTH: Final = 4
NODE_WORDS: Final = 5
HEADER_WORDS: Final = 6
NODE_OVERHEAD_BYTES: Final = 28
PREFETCHED_ROWS: Final = 128


@cfunc
@inline
@nogil
def merge_heaps(words: Int32s, arena: Bytes, first: i64, second: i64) -> i64:
    """Return the root of the merged heap. Word 0 holds it meanwhile."""
    link: i64 = 0
    order: i64
    first_start: i64
    second_start: i64
    while first and second:
        first_start, second_start = 4 * (first + HEADER_WORDS), 4 * (second + HEADER_WORDS)
        order = compare_bytes(
            arena,
            first_start,
            first_start + words[first + KEY_LENGTH],
            arena,
            second_start,
            second_start + words[second + KEY_LENGTH],
        )
        if (order or first - second) < 0:
            first, second = second, first
        words[link], link = first, first + LEFT
        order = words[first + RIGHT]
        words[first + RIGHT], first = words[link], order
    words[link] = first or second
    return words[0]


def push_entries(
    keys: Bytes,
    key_starts: Int32s,
    key_ends: Int32s,
    values: Bytes,
    value_starts: Int32s,
    value_ends: Int32s,
    group_ids: Int32s,
    limit: i64,
    is_key_constant: cython.bint,
    heaps: Int32s,
    words: Int32s,
    arena: Bytes,
    word_count: i64,
) -> tuple[int, int]:
    """Keep the `limit` least entries of each group. Return the new `word_count`, and how many more entries are kept.

    Group g has the root heaps[2g] and heaps[2g + 1] nodes. `words` and `arena` are views of one buffer, of which at
    least 1 word is in use. `limit` is at least 1. Capacity: each entry's bytes, plus NODE_OVERHEAD_BYTES.
    """
    added_count: i64 = 0
    checksum: i64 = 0
    row: i64
    ahead: i64
    heap: i64
    root: i64
    node: i64
    start: i64
    key_length: i64
    value_length: i64
    node_words: i64
    with nogil:
        for row in range(len(group_ids)):
            if row % PREFETCHED_ROWS == 0 and not is_key_constant:
                for ahead in range(row, min(len(group_ids), row + PREFETCHED_ROWS)):
                    root = heaps[2 * group_ids[ahead]]
                    checksum ^= words[root + KEY_LENGTH] ^ words[root + 16]
            heap = 2 * group_ids[row]
            root, node = heaps[heap], word_count
            key_length, value_length = key_ends[row] - key_starts[row], value_ends[row] - value_starts[row]
            node_words = HEADER_WORDS + ((key_length + value_length + 3) >> 2)
            if heaps[heap + 1] < limit:
                heaps[heap + 1] += 1
                added_count += 1
            else:
                start = 4 * (root + HEADER_WORDS)
                if is_key_constant or (
                    compare_bytes(keys, key_starts[row], key_ends[row], arena, start, start + words[root + KEY_LENGTH])
                    >= 0
                ):
                    continue
                if limit == 1 and node_words <= words[root + NODE_WORDS]:  # A lone node has no ties to break.
                    node = root
                words[root + GROUP] = -1
                root = merge_heaps(words, arena, words[root + LEFT], words[root + RIGHT])
            if node == word_count:
                words[node + NODE_WORDS] = node_words
                word_count += node_words
            words[node + LEFT] = words[node + RIGHT] = 0
            words[node + GROUP] = group_ids[row]
            words[node + KEY_LENGTH], words[node + VALUE_LENGTH] = key_length, value_length
            start = 4 * (node + HEADER_WORDS)
            copy_exact(keys, key_starts[row], arena, start, key_length)
            copy_exact(values, value_starts[row], arena, start + key_length, value_length)
            heaps[heap] = merge_heaps(words, arena, root, node)
        words[0] = checksum & 1  # Keeps the prefetching loads from being optimized away.
    return word_count, added_count


def list_entries(
    words: Int32s, word_count: i64, starts: Int32s, key_ends: Int32s, ends: Int32s, group_ids: Int32s
) -> None:
    """Write the bounds and group of each kept entry, in the arena's order. Capacity: their number."""
    node: i64 = 1
    row: i64 = 0
    with nogil:
        while node < word_count:
            if words[node + GROUP] >= 0:
                group_ids[row], starts[row] = words[node + GROUP], 4 * (node + HEADER_WORDS)
                key_ends[row] = starts[row] + words[node + KEY_LENGTH]
                ends[row] = key_ends[row] + words[node + VALUE_LENGTH]
                row += 1
            node += words[node + NODE_WORDS]


def skip_key_field(data: Bytes, starts: Int32s, ends: Int32s, head_bytes: i64, terminator: i64, output: Int32s) -> None:
    """Write the offset after each string's first `terminator` that follows its `head_bytes`. Capacity: one per row."""
    row: i64
    with nogil:
        for row in range(len(starts)):
            output[row] = find_byte(data, starts[row] + head_bytes, ends[row], terminator) + 1


def select_leading_rows(bounds: Int32s, limit: i64, earlier_count: i64, rows: Int32s) -> i64:
    """Write the first `limit` rows of each group, and return their count. The first group had `earlier_count` already.

    Group g is the rows from bounds[g] to bounds[g + 1]. Capacity: bounds[-1].
    """
    count: i64 = 0
    group: i64
    row: i64
    with nogil:
        for group in range(len(bounds) - 1):
            for row in range(bounds[group], min(bounds[group + 1], bounds[group] + limit - earlier_count)):
                rows[count] = row
                count += 1
            earlier_count = 0
    return count
