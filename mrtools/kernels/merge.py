"""Searches and copies the entries of runs. See `mrtools.shuffle.run` for their layout."""

from typing import Final

import cython
from cython import cclass, cfunc, nogil

from mrtools.kernels.c_types import Bytes, Int32s, i32, i64
from mrtools.kernels.constants import LF
from mrtools.kernels.primitives import compare_bytes, copy_bytes, find_byte

ROW_WEIGHT: Final = 16  # A sort takes about three times an entry's bytes, and three times this for its index.


@cclass
class RunView:
    """Holds a run's buffers open, since a merge makes many small calls and opening a buffer costs more than they do."""

    _data: Bytes
    _offsets: Int32s
    _key_ends: Int32s
    _text_offsets: Int32s

    def __init__(self, data: Bytes, offsets: Int32s, key_ends: Int32s, text_offsets: Int32s) -> None:
        self._data, self._offsets, self._key_ends, self._text_offsets = data, offsets, key_ends, text_offsets

    def measure_bytes(self, low: i64, high: i64) -> i64:
        return self._offsets[high] - self._offsets[low]

    def measure_weight(self, low: i64, high: i64) -> i64:
        return self._measure_weight(low, high)

    @cfunc
    def _measure_weight(self, low: i64, high: i64) -> i64:
        return self._text_offsets[high] - self._text_offsets[low] + ROW_WEIGHT * (high - low)

    def find_weight_bound(self, start: i64, weight: i64) -> i64:
        """The least row past `start` at which the rows from `start` reach `weight`, or else the row count."""
        low: i64 = start + 1
        high: i64 = len(self._key_ends)
        middle: i64
        while low < high:
            middle = (low + high) >> 1
            if self._measure_weight(start, middle) < weight:
                low = middle + 1
            else:
                high = middle
        return low

    def find_key_bound(self, low: i64, high: i64, other: RunView, row: i64, is_inclusive: cython.bint) -> i64:
        """The end of the rows in low..high whose keys are below, or with `is_inclusive` up to, that of other's row."""
        middle: i64
        order: i64
        while low < high:
            middle = (low + high) >> 1
            order = compare_bytes(
                self._data,
                self._offsets[middle],
                self._key_ends[middle],
                other._data,
                other._offsets[row],
                other._key_ends[row],
            )
            if order < is_inclusive:
                low = middle + 1
            else:
                high = middle
        return low

    def append_rows(self, row: i64, source: RunView, low: i64, high: i64) -> None:
        """Copy rows low..high of `source` here, from `row` on. The offsets up to `row` are set, and the rest fit."""
        data: Bytes = self._data
        offsets: Int32s = self._offsets
        key_ends: Int32s = self._key_ends
        text_offsets: Int32s = self._text_offsets
        source_data: Bytes = source._data
        source_offsets: Int32s = source._offsets
        source_key_ends: Int32s = source._key_ends
        source_text_offsets: Int32s = source._text_offsets
        delta: i32 = offsets[row] - source_offsets[low]
        text_delta: i32 = text_offsets[row] - source_text_offsets[low]
        index: i64
        with nogil:
            copy_bytes(source_data, source_offsets[low], data, offsets[row], source_offsets[high] - source_offsets[low])
            for index in range(high - low):
                text_offsets[row + index + 1] = source_text_offsets[low + index + 1] + text_delta
            for index in range(high - low):
                offsets[row + index + 1] = source_offsets[low + index + 1] + delta
            for index in range(high - low):
                key_ends[row + index] = source_key_ends[low + index] + delta


def gather_entries(
    data: Bytes,
    offsets: Int32s,
    key_ends: Int32s,
    order: Int32s,
    output: Bytes,
    output_offsets: Int32s,
    output_key_ends: Int32s,
) -> None:
    """Copy the entries that `order` names. Capacities: their bytes; len(order) + 1; len(order)."""
    size: i64 = 0
    index: i64
    start: i64
    length: i64
    with nogil:
        for index in range(len(order)):
            start = offsets[order[index]]
            length = offsets[order[index] + 1] - start
            output_offsets[index] = size
            output_key_ends[index] = size + key_ends[order[index]] - start
            copy_bytes(data, start, output, size, length)
            size += length
        output_offsets[len(order)] = size


def gather_offsets(offsets: Int32s, order: Int32s, output: Int32s) -> None:
    """Write the running total of the sizes of the rows that `order` names. Capacity: len(order) + 1."""
    size: i64 = 0
    index: i64
    with nogil:
        for index in range(len(order)):
            output[index] = size
            size += offsets[order[index] + 1] - offsets[order[index]]
        output[len(order)] = size


def expand_entries(data: Bytes, offsets: Int32s, key_ends: Int32s, order: Int32s, output: Bytes) -> None:
    """Write the lines of the entries that `order` names: the key before each LF-terminated value.

    Capacity: `output`, the entries' text sizes.
    """
    size: i64 = 0
    index: i64
    key_start: i64
    key_length: i64
    start: i64
    end: i64
    length: i64
    with nogil:
        for index in range(len(order)):
            key_start, start, end = offsets[order[index]], key_ends[order[index]], offsets[order[index] + 1]
            key_length = start - key_start
            while start < end:
                length = find_byte(data, start, end, LF) + 1 - start
                copy_bytes(data, key_start, output, size, key_length)
                copy_bytes(data, start, output, size + key_length, length)
                size, start = size + key_length + length, start + length
