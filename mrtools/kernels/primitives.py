"""Word loads, copies and comparisons that the other kernels inline.

Each moves its bytes through a local array in a loop, which the C compiler turns into one load or store. Indexing the
buffer eight times does not work: GCC cannot see that offset + 1 is next to offset, and loads byte by byte.

A `Final` constant beyond 32 bits is unsigned if its name ends in _MASK or _MULTIPLIER, and signed otherwise.
"""

from typing import Final

import cython
from cython import cast, cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, VectorBytes, WordBytes, i64, u64

WORD_MASK: Final = 0xFFFFFFFFFFFFFFFF
HALF_WORD_MASK: Final = 0xFFFFFFFF
LOW_BITS_MASK: Final = 0x0101010101010101
HIGH_BITS_MASK: Final = 0x8080808080808080
BYTE_INDEX_MULTIPLIER: Final = 0x0001020304050607


@cfunc
@inline
@nogil
def load_word(data: Bytes, offset: i64) -> u64:
    """Eight bytes, little-endian."""
    chunk: WordBytes = [0, 0, 0, 0, 0, 0, 0, 0]
    index: i64
    for index in range(8):
        chunk[index] = data[offset + index]
    return (
        cast(u64, chunk[0])
        | cast(u64, chunk[1]) << 8
        | cast(u64, chunk[2]) << 16
        | cast(u64, chunk[3]) << 24
        | cast(u64, chunk[4]) << 32
        | cast(u64, chunk[5]) << 40
        | cast(u64, chunk[6]) << 48
        | cast(u64, chunk[7]) << 56
    )


@cfunc
@inline
@nogil
def load_big_endian(data: Bytes, offset: i64) -> u64:
    """Eight bytes as a number that orders as they do."""
    chunk: WordBytes = [0, 0, 0, 0, 0, 0, 0, 0]
    index: i64
    for index in range(8):
        chunk[index] = data[offset + index]
    return (
        cast(u64, chunk[0]) << 56
        | cast(u64, chunk[1]) << 48
        | cast(u64, chunk[2]) << 40
        | cast(u64, chunk[3]) << 32
        | cast(u64, chunk[4]) << 24
        | cast(u64, chunk[5]) << 16
        | cast(u64, chunk[6]) << 8
        | cast(u64, chunk[7])
    )


@cfunc
@inline
@nogil
def make_prefix_mask(length: i64) -> u64:
    """The bits of the first `length` bytes of a little-endian word; `length` may exceed 8."""
    half_shift: i64 = 4 * min(length, 8)  # C does not define a shift by 64.
    return ~(WORD_MASK << half_shift << half_shift) & WORD_MASK


@cfunc
@inline
@nogil
def load_prefix(data: Bytes, offset: i64, length: i64) -> u64:
    """Like `load_word`, with zeros after the first `length` bytes."""
    return load_word(data, offset) & make_prefix_mask(length)


@cfunc
@inline
@nogil
def store_word(data: Bytes, offset: i64, word: u64) -> cython.void:
    chunk: WordBytes = [
        word & 0xFF,
        word >> 8 & 0xFF,
        word >> 16 & 0xFF,
        word >> 24 & 0xFF,
        word >> 32 & 0xFF,
        word >> 40 & 0xFF,
        word >> 48 & 0xFF,
        word >> 56 & 0xFF,
    ]
    index: i64
    for index in range(8):
        data[offset + index] = chunk[index]


@cfunc
@inline
@nogil
def multiply_words(left: u64, right: u64) -> u64:
    """Multiply modulo 2**64, compiled or not."""
    return left * right & WORD_MASK


@cfunc
@inline
@nogil
def match_byte(word: u64, byte: u64) -> u64:
    """The high bit of each byte of `word` that equals `byte`."""
    difference: u64 = word ^ byte * LOW_BITS_MASK
    return ~(((difference & ~HIGH_BITS_MASK) + (WORD_MASK ^ HIGH_BITS_MASK)) | difference) & HIGH_BITS_MASK


@cfunc
@inline
@nogil
def find_first_match(matches: u64) -> i64:
    """The index of the lowest byte whose high bit is set in `matches`, which has no other bits."""
    return multiply_words((matches & ~(matches - 1)) >> 7, BYTE_INDEX_MULTIPLIER) >> 56


@cfunc
@inline
@nogil
def find_byte(data: Bytes, start: i64, end: i64, byte: u64) -> i64:
    """The offset of the first `byte` in data[start:end], or `end`."""
    matches: u64
    while start < end:
        matches = match_byte(load_word(data, start), byte)
        if matches:
            return min(end, start + find_first_match(matches))
        start += 8
    return end


@cfunc
@inline
@nogil
def copy_chunk(source: Bytes, start: i64, target: Bytes, offset: i64) -> cython.void:
    """Copy 16 bytes."""
    chunk: VectorBytes = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
    index: i64
    for index in range(16):
        chunk[index] = source[start + index]
    for index in range(16):
        target[offset + index] = chunk[index]


@cfunc
@inline
@nogil
def copy_bytes(source: Bytes, start: i64, target: Bytes, offset: i64, length: i64) -> cython.void:
    """Copy `length` bytes, and overwrite up to 64 more after them."""
    index: i64 = 32
    copy_chunk(source, start, target, offset)
    copy_chunk(source, start + 16, target, offset + 16)
    while index < length:
        copy_chunk(source, start + index, target, offset + index)
        copy_chunk(source, start + index + 16, target, offset + index + 16)
        copy_chunk(source, start + index + 32, target, offset + index + 32)
        copy_chunk(source, start + index + 48, target, offset + index + 48)
        index += 64


@cfunc
@inline
@nogil
def copy_exact(source: Bytes, start: i64, target: Bytes, offset: i64, length: i64) -> cython.void:
    """Copy `length` bytes, and leave those after them as they are. Short copies rewrite a whole word."""
    index: i64 = 0
    mask: u64
    if length <= 8:
        mask = make_prefix_mask(length)
        store_word(target, offset, load_word(source, start) & mask | load_word(target, offset) & ~mask)
    elif length <= 16:
        store_word(target, offset, load_word(source, start))
        store_word(target, offset + length - 8, load_word(source, start + length - 8))
    else:
        while index < length - 16:
            copy_chunk(source, start + index, target, offset + index)
            index += 16
        copy_chunk(source, start + length - 16, target, offset + length - 16)


@cfunc
@inline
@nogil
def are_equal(left: Bytes, left_start: i64, right: Bytes, right_start: i64, length: i64) -> cython.bint:
    index: i64 = 0
    while index + 8 < length:
        if load_word(left, left_start + index) != load_word(right, right_start + index):
            return False
        index += 8
    difference: u64 = load_word(left, left_start + index) ^ load_word(right, right_start + index)
    return difference & make_prefix_mask(length - index) == 0


@cfunc
@inline
@nogil
def compare_bytes(left: Bytes, left_start: i64, left_end: i64, right: Bytes, right_start: i64, right_end: i64) -> i64:
    """Negative, zero or positive, as the left string sorts before, with or after the right one."""
    length: i64 = min(left_end - left_start, right_end - right_start)
    index: i64 = 0
    while index + 8 < length and load_word(left, left_start + index) == load_word(right, right_start + index):
        index += 8
    half_shift: i64 = 4 * max(0, 8 - length + index)
    left_word: u64 = load_big_endian(left, left_start + index) >> half_shift >> half_shift
    right_word: u64 = load_big_endian(right, right_start + index) >> half_shift >> half_shift
    if left_word == right_word:
        return (left_end - left_start) - (right_end - right_start)
    return 1 if left_word > right_word else -1
