"""An open-addressing hash table that numbers distinct strings.

A slot holds 0, or a group id + 1. Group g's entry is entries[4g:4g + 4]: the key's first word, its last word,
hash << 32 | length, and its offset in the arena. So a key of up to 16 bytes is compared without reading the arena.
"""

from typing import Final

import cython
from cython import cast, cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, Int32s, UInt64s, i64, u64
from mrtools.kernels.primitives import HALF_WORD_MASK, WORD_MASK, copy_bytes, load_prefix, load_word, multiply_words

ENTRY_WORDS: Final = 4
MIX_MULTIPLIER: Final = 0x9E3779B97F4A7C15
BATCH_ROWS: Final = 256  # Loads for this many rows are issued before any is compared, so their cache misses overlap.
MIN_PREFETCHED_GROUPS: Final = 8192  # Smaller tables stay in the L2 cache.


@cfunc
@inline
@nogil
def mix_word(word: u64, seed: u64) -> u64:
    """One term of the NH hash: without the seed, no set of keys can be built to collide."""
    keyed: u64 = (word + seed) & WORD_MASK
    return (keyed & HALF_WORD_MASK) * (keyed >> 32)


@cfunc
@inline
@nogil
def hash_key(data: Bytes, start: i64, length: i64, first: u64, last: u64, seed: u64) -> u64:
    """hash << 32 | length."""
    digest: u64 = mix_word(first, seed) + cast(u64, length)
    index: i64 = 8
    seed = multiply_words(seed, MIX_MULTIPLIER)
    digest += mix_word(last, seed)
    while index < length - 8:
        seed = multiply_words(seed, MIX_MULTIPLIER)
        digest += mix_word(load_word(data, start + index), seed)
        index += 8
    digest &= WORD_MASK
    return multiply_words(digest ^ digest >> 32, MIX_MULTIPLIER) >> 32 << 32 | cast(u64, length)


def find_or_insert_keys(
    data: Bytes,
    starts: Int32s,
    ends: Int32s,
    first_row: i64,
    may_insert: cython.bint,
    seed: u64,
    slots: Int32s,
    slot_bits: i64,
    entries: UInt64s,
    arena: Bytes,
    arena_capacity: i64,
    key_offsets: Int32s,
    group_count: i64,
    group_ids: Int32s,
) -> tuple[int, int]:
    """Write the group id of each row from `first_row` on. Return the next row and the new group count.

    Without `may_insert`, a new key gets the id -1. With it, the kernel stops early at a new key for which `key_offsets`
    or the arena has no room. Key g is arena[key_offsets[g]:key_offsets[g + 1]]. Capacities: `slots`, 2**slot_bits,
    above len(key_offsets); `entries`, ENTRY_WORDS * len(key_offsets); `group_ids`, one more than the rows.
    """
    firsts = cython.declare(cython.ulonglong[256])
    lasts = cython.declare(cython.ulonglong[256])
    tags = cython.declare(cython.ulonglong[256])
    row_count: i64 = len(starts)
    slot_mask: i64 = (cast(i64, 1) << slot_bits) - 1
    row: i64 = first_row
    is_full: cython.bint = False
    checksum: u64 = 0
    batch_start: i64
    batch_size: i64
    lane: i64
    start: i64
    length: i64
    slot: i64
    entry: i64
    index: i64
    offset: i64
    difference: u64
    with nogil:
        while row < row_count and not is_full:
            batch_start, batch_size = row, min(BATCH_ROWS, row_count - row)
            for lane in range(batch_size):
                start = starts[batch_start + lane]
                length = ends[batch_start + lane] - start
                firsts[lane] = load_prefix(data, start, length)
                lasts[lane] = load_word(data, start + max(length - 8, 0)) * (length > 8)
                tags[lane] = hash_key(data, start, length, firsts[lane], lasts[lane], seed)
            for lane in range(batch_size):
                group_ids[batch_start + lane] = slots[tags[lane] >> (64 - slot_bits)]
            if group_count >= MIN_PREFETCHED_GROUPS:
                for lane in range(batch_size):
                    checksum ^= entries[ENTRY_WORDS * max(group_ids[batch_start + lane], 1) - 1]
                if tags[0] & HALF_WORD_MASK > 16:
                    for lane in range(batch_size):
                        offset = entries[ENTRY_WORDS * max(group_ids[batch_start + lane], 1) - 1]
                        checksum ^= arena[offset + 8] ^ arena[offset + min(tags[lane] & 0x7FFFFFFF, 72)]
            for lane in range(batch_size):
                length = tags[lane] & 0x7FFFFFFF
                slot = tags[lane] >> (64 - slot_bits)
                entry = group_ids[row] or slots[slot]
                while entry:
                    index = ENTRY_WORDS * (entry - 1)
                    difference = (
                        (entries[index] ^ firsts[lane])
                        | (entries[index + 1] ^ lasts[lane])
                        | (entries[index + 2] ^ tags[lane])
                    )
                    if not difference:
                        offset, index = entries[index + 3], 8
                        while index < length - 8:
                            difference |= load_word(arena, offset + index) ^ load_word(data, starts[row] + index)
                            index += 8
                        if not difference:
                            break
                    slot = (slot + 1) & slot_mask
                    entry = slots[slot]
                if may_insert and not entry:
                    offset = key_offsets[group_count]
                    if group_count + 1 == len(key_offsets) or offset + length > arena_capacity:
                        is_full = True
                        break
                    index = ENTRY_WORDS * group_count
                    entries[index], entries[index + 1] = firsts[lane], lasts[lane]
                    entries[index + 2], entries[index + 3] = tags[lane], offset
                    copy_bytes(data, starts[row], arena, offset, length)
                    group_count += 1
                    key_offsets[group_count] = offset + length
                    slots[slot] = group_count
                    entry = group_count
                group_ids[row] = entry - 1
                row += 1
        group_ids[row_count] = checksum & 1  # Keeps the prefetching loads from being optimized away.
    return row, group_count


def rebuild_slots(entries: UInt64s, group_count: i64, slots: Int32s, slot_bits: i64) -> None:
    """Capacity: `slots`, 2**slot_bits, which exceeds `group_count`."""
    slot_mask: i64 = (cast(i64, 1) << slot_bits) - 1
    group: i64
    slot: i64
    with nogil:
        for slot in range(slot_mask + 1):
            slots[slot] = 0
        for group in range(group_count):
            slot = entries[ENTRY_WORDS * group + 2] >> (64 - slot_bits)
            while slots[slot]:
                slot = (slot + 1) & slot_mask
            slots[slot] = group + 1
