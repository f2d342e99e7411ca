"""Estimates the memory of Python objects from their values alone, so that a limit is reached at the same element."""

from gc import get_referents
from sys import getsizeof
from types import FunctionType, ModuleType
from typing import Any, Final

from cython import cfunc, inline

from mrtools.kernels.c_types import i64

# These include the pointer to the object.
NUMBER_BYTES: Final = 40
HEADER_BYTES: Final = 56
SAMPLED_ITEMS: Final = 16
MAX_DEPTH: Final = 8


@cfunc
def _estimate_nested(value: Any, depth: i64) -> i64:
    kind = type(value)
    if kind is str:
        return HEADER_BYTES + len(value)
    if kind is int or kind is float or value is None:
        return NUMBER_BYTES
    size: i64 = HEADER_BYTES
    items = value
    if kind is not tuple and kind is not list:
        if isinstance(value, (type, ModuleType, FunctionType)):  # Shared by all elements.
            return NUMBER_BYTES
        size, items = getsizeof(value), get_referents(value)
    count: i64 = len(items)
    if depth >= MAX_DEPTH:
        return size + count * NUMBER_BYTES
    if count <= 2 * SAMPLED_ITEMS:
        for item in items:  # Wide objects count as deeper, which bounds the work for a cyclic one.
            size += _estimate_nested(item, depth + 1 + (count > 3))
        return size
    sampled_bytes: i64 = 0
    index: i64
    for index in range(SAMPLED_ITEMS):  # The odd stride alternates between a dictionary's keys and values.
        sampled_bytes += _estimate_nested(items[index * (count // SAMPLED_ITEMS - 1 | 1)], depth + 3)
    return size + sampled_bytes * count // SAMPLED_ITEMS


@cfunc
@inline
def estimate_bytes(value: Any) -> i64:
    return _estimate_nested(value, 0)


def estimate_size(value: Any) -> int:
    return estimate_bytes(value)
