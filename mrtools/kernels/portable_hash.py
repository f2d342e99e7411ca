"""The hash that assigns a Python key to a partition. It is the same in every process, and equal to PySpark's.

PySpark runs with PYTHONHASHSEED=0, where the hash of a string is SipHash-1-3 of its code units under a key of zeros.
"""

from collections.abc import Callable
from typing import Any, Final

import cython
from cython import cast, cfunc, inline

from mrtools.kernels.c_types import i64, u64

STATE_MASK: Final = 0xFFFFFFFFFFFFFFFF
NON_NEGATIVE_MASK: Final = 0x7FFFFFFFFFFFFFFF
SIP_0_MASK: Final = 0x736F6D6570736575
SIP_1_MASK: Final = 0x646F72616E646F6D
SIP_2_MASK: Final = 0x6C7967656E657261
SIP_3_MASK: Final = 0x7465646279746573
TUPLE_SEED: Final = 0x345678
TUPLE_FACTOR: Final = 1000003


@cfunc
@inline
@cython.exceptval(check=False)
def _rotate_left(word: u64, bit_count: i64) -> u64:
    return (word << bit_count | word >> (64 - bit_count)) & STATE_MASK


@cfunc
def _hash_code_units(text: str, unit_bytes: i64) -> i64:
    """Each character counts as `unit_bytes` bytes, little-endian."""
    length: i64 = len(text)
    if not length:
        return 0
    v0: u64 = SIP_0_MASK
    v1: u64 = SIP_1_MASK
    v2: u64 = SIP_2_MASK
    v3: u64 = SIP_3_MASK
    last_word: i64 = length * unit_bytes // 8
    index: i64 = 0
    round_index: i64
    shift: i64
    word: u64
    for round_index in range(last_word + 4):  # The three final rounds absorb no input.
        word, shift = 0, 0
        while index < length and shift < 64:
            word |= cast(u64, ord(text[index])) << shift
            index, shift = index + 1, shift + 8 * unit_bytes
        if round_index == last_word:
            word |= cast(u64, length * unit_bytes & 255) << 56
        elif round_index == last_word + 1:
            v2 ^= 255
        v3 ^= word
        v0, v2 = v0 + v1 & STATE_MASK, v2 + v3 & STATE_MASK
        v1, v3 = _rotate_left(v1, 13) ^ v0, _rotate_left(v3, 16) ^ v2
        v0, v2 = _rotate_left(v0, 32) + v3 & STATE_MASK, v2 + v1 & STATE_MASK
        v1, v3 = _rotate_left(v1, 17) ^ v2, _rotate_left(v3, 21) ^ v0
        v2 = _rotate_left(v2, 32)
        v0 ^= word
    word = v0 ^ v1 ^ v2 ^ v3
    signed: i64 = cast(i64, word & NON_NEGATIVE_MASK)
    if word >> 63:
        signed = signed - cast(i64, NON_NEGATIVE_MASK) - 1
    return -2 if signed == -1 else signed


@cfunc
def _hash_text(text: str) -> i64:
    bits: u64 = 0
    index: i64
    for index in range(len(text)):
        bits |= cast(u64, ord(text[index]))
    return _hash_code_units(text, 1 if bits < 256 else 2 if bits < 65536 else 4)


@cfunc
def compute_hash(key: Any, hash_other: Callable[[Any], int]) -> i64:
    if type(key) is str:
        return _hash_text(key)
    if type(key) is int or (type(key) is float and key == key):
        return hash(key)
    if key is None:
        return 0
    if not isinstance(key, tuple):
        return hash_other(key)
    state: u64 = TUPLE_SEED
    for item in key:
        state = (state ^ cast(u64, compute_hash(item, hash_other))) * TUPLE_FACTOR & NON_NEGATIVE_MASK
    return cast(i64, state) ^ len(key)


def hash_key(key: Any, hash_other: Callable[[Any], int]) -> int:
    """`hash_other` is called for anything but None, a tuple, and exactly `str`, `int` or a `float` other than NaN."""
    return compute_hash(key, hash_other)
