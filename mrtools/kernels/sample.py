"""Chooses rows at random, by their number alone."""

from typing import Final

from cython import cast, nogil

from mrtools.kernels.c_types import Int32s, i64, u64
from mrtools.kernels.primitives import WORD_MASK, multiply_words

# The constants of SplitMix64, whose n-th output needs none of the earlier ones.
STEP_MULTIPLIER: Final = 0x9E3779B97F4A7C15
FIRST_MULTIPLIER: Final = 0xBF58476D1CE4E5B9
SECOND_MULTIPLIER: Final = 0x94D049BB133111EB
RANDOM_BITS: Final = 53


def select_sampled_rows(seed: u64, first_number: i64, threshold: u64, rows: Int32s) -> i64:
    """Of len(rows) rows, write those whose RANDOM_BITS bits are below `threshold`; return their count."""
    count: i64 = 0
    row: i64
    state: u64
    with nogil:
        for row in range(len(rows)):
            state = (seed + multiply_words(cast(u64, first_number + row), STEP_MULTIPLIER)) & WORD_MASK
            state = multiply_words(state ^ state >> 30, FIRST_MULTIPLIER)
            state = multiply_words(state ^ state >> 27, SECOND_MULTIPLIER)
            rows[count] = row
            count += (state ^ state >> 31) >> (64 - RANDOM_BITS) < threshold
    return count
