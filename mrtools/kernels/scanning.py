"""Steps that the text parsers share and inline."""

from cython import cfunc, inline, nogil

from mrtools.kernels.c_types import Bytes, i64, u64
from mrtools.kernels.primitives import WORD_MASK


@cfunc
@inline
@nogil
def compute_prefix_xor(bits: u64) -> u64:
    """Bit i of the result is the parity of bits 0 to i."""
    bits ^= bits << 1
    bits ^= bits << 2
    bits ^= bits << 4
    bits ^= bits << 8
    bits ^= bits << 16
    return (bits ^ bits << 32) & WORD_MASK


@cfunc
@inline
@nogil
def skip_digits(data: Bytes, offset: i64, end: i64) -> i64:
    while offset < end and ord("0") <= data[offset] <= ord("9"):
        offset += 1
    return offset
