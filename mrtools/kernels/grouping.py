"""A counting sort of values by the rank of their key, into entries of bounded size.

`entries` holds ENTRY_FIELDS numbers per entry. Entry r, for each rank r, is the first of that key; when one is full,
a new one is linked after it. `tails` holds the current entry of each rank.
"""

from typing import Final

from cython import nogil

from mrtools.kernels.c_types import Bytes, Int32s, i64
from mrtools.kernels.primitives import copy_bytes, copy_exact

VALUE_BYTES: Final = 0  # After `lay_out_entries`, the offset at which the entry's next value goes.
TEXT_BYTES: Final = 1
REPEATED_BYTES: Final = 2  # The length of the key, if the text repeats it for each value.
NEXT_ENTRY: Final = 3
ENTRY_FIELDS: Final = 4


def initialize_entries(starts: Int32s, ends: Int32s, repeats_key: i64, entries: Int32s, tails: Int32s) -> None:
    """`starts` and `ends` bound the distinct keys, by rank."""
    rank: i64
    with nogil:
        for rank in range(len(starts)):
            entries[ENTRY_FIELDS * rank + VALUE_BYTES] = 0
            entries[ENTRY_FIELDS * rank + TEXT_BYTES] = 0
            entries[ENTRY_FIELDS * rank + REPEATED_BYTES] = (ends[rank] - starts[rank]) * repeats_key
            entries[ENTRY_FIELDS * rank + NEXT_ENTRY] = 0
            tails[rank] = rank


def assign_entries(
    ids: Int32s,
    ranks: Int32s,
    starts: Int32s,
    ends: Int32s,
    max_text_bytes: i64,
    entries: Int32s,
    tails: Int32s,
    entry_count: i64,
) -> i64:
    """Replace each row's key id by the entry that takes its value, which is not empty. Return the new entry count.

    Capacity: `entries`, one entry per rank and one per `max_text_bytes` of text.
    """
    row: i64
    rank: i64
    entry: i64
    with nogil:
        for row in range(len(ids)):
            ids[row] = ranks[ids[row]]
        for row in range(len(ids)):
            rank = ids[row]
            entry = ENTRY_FIELDS * tails[rank]
            if entries[entry + TEXT_BYTES] >= max_text_bytes:
                entries[entry + NEXT_ENTRY] = entry_count
                entries[ENTRY_FIELDS * entry_count + REPEATED_BYTES] = entries[entry + REPEATED_BYTES]
                entry, tails[rank] = ENTRY_FIELDS * entry_count, entry_count
                entries[entry + VALUE_BYTES] = entries[entry + TEXT_BYTES] = entries[entry + NEXT_ENTRY] = 0
                entry_count += 1
            ids[row] = entry
            entries[entry + VALUE_BYTES] += ends[row] - starts[row]
            entries[entry + TEXT_BYTES] += ends[row] - starts[row] + entries[entry + REPEATED_BYTES]
    return entry_count


def measure_entries(starts: Int32s, ends: Int32s, entries: Int32s) -> tuple[int, int]:
    """The number of entries that have values, and their bytes."""
    count: i64 = 0
    size: i64 = 0
    rank: i64
    entry: i64
    with nogil:
        for rank in range(len(starts)):
            entry = ENTRY_FIELDS * rank
            while entries[entry + VALUE_BYTES]:
                count, size = count + 1, size + ends[rank] - starts[rank] + entries[entry + VALUE_BYTES]
                entry = ENTRY_FIELDS * entries[entry + NEXT_ENTRY]
                if not entry:
                    break
    return count, size


def lay_out_entries(
    keys: Bytes,
    starts: Int32s,
    ends: Int32s,
    repeats_key: i64,
    entries: Int32s,
    output: Bytes,
    offsets: Int32s,
    key_ends: Int32s,
    text_offsets: Int32s,
) -> None:
    """Write the keys and index of a run, leaving room for the values. Capacities: as `measure_entries` says."""
    row: i64 = 0
    rank: i64
    entry: i64
    length: i64
    with nogil:
        offsets[0] = text_offsets[0] = 0
        for rank in range(len(starts)):
            entry, length = ENTRY_FIELDS * rank, ends[rank] - starts[rank]
            while entries[entry + VALUE_BYTES]:
                copy_bytes(keys, starts[rank], output, offsets[row], length)
                key_ends[row] = offsets[row] + length
                text_offsets[row + 1] = text_offsets[row] + entries[entry + TEXT_BYTES] + length * (1 - repeats_key)
                offsets[row + 1] = key_ends[row] + entries[entry + VALUE_BYTES]
                entries[entry + VALUE_BYTES] = key_ends[row]
                row, entry = row + 1, ENTRY_FIELDS * entries[entry + NEXT_ENTRY]
                if not entry:
                    break


def scatter_values(data: Bytes, starts: Int32s, ends: Int32s, ids: Int32s, entries: Int32s, output: Bytes) -> None:
    """Copy each row's value to the entry that `assign_entries` left in `ids`."""
    row: i64
    offset: i64
    with nogil:
        for row in range(len(ids)):
            offset = entries[ids[row] + VALUE_BYTES]
            entries[ids[row] + VALUE_BYTES] = offset + ends[row] - starts[row]
            ids[row] = offset
        for row in range(len(ids)):
            copy_exact(data, starts[row], output, ids[row], ends[row] - starts[row])


def count_ids(ids: Int32s, counts: Int32s) -> None:
    """Add 1 to counts[id] for each id."""
    row: i64
    with nogil:
        for row in range(len(ids)):
            counts[ids[row]] += 1


def split_repeats(
    starts: Int32s,
    ends: Int32s,
    order: Int32s,
    counts: Int32s,
    value_length: i64,
    repeats_key: i64,
    max_text_bytes: i64,
    key_ids: Int32s,
    value_ends: Int32s,
    text_offsets: Int32s,
) -> i64:
    """Divide the counts[k] copies of one value that each key k has into entries, in `order`; return their number.

    Write each entry's key id, the size of its values, and the running total of the text sizes. An entry has at most
    `max_text_bytes` of text, plus one record. Capacities: one per key and one per `max_text_bytes` of text, plus one.
    """
    entry_count: i64 = 0
    index: i64
    key: i64
    remaining: i64
    record_length: i64
    count: i64
    with nogil:
        text_offsets[0] = 0
        for index in range(len(order)):
            key = order[index]
            remaining, record_length = counts[key], value_length + (ends[key] - starts[key]) * repeats_key
            while remaining:
                count = remaining
                if remaining * record_length > max_text_bytes:
                    count = min(remaining, max_text_bytes // record_length + 1)
                key_ids[entry_count], value_ends[entry_count] = key, count * value_length
                text_offsets[entry_count + 1] = text_offsets[entry_count] + count * record_length
                entry_count, remaining = entry_count + 1, remaining - count
    return entry_count
