"""Time windows over a stream. Times are microseconds since the epoch."""

from typing import Final

from cython import nogil

from mrtools.kernels.c_types import Bytes, Int32s, Int64s, i64

END_BYTES: Final = 6
END_BIAS_SECONDS: Final = 1 << 40
MICROSECONDS: Final = 1_000_000


def select_late_rows(times: Int64s, window_ends: Int64s, delay: i64, watermark: i64, rows: Int32s) -> tuple[int, int]:
    """Write the rows whose window ends before the watermark: the latest earlier time, minus `delay`.

    Return their count and the new watermark. Capacity: one per row.
    """
    count: i64 = 0
    row: i64
    with nogil:
        for row in range(len(times)):
            rows[count] = row
            count += window_ends[row] < watermark
            watermark = max(watermark, times[row] - delay)
    return count, watermark


def encode_window_ends(window_ends: Int64s, output: Bytes) -> None:
    """Write each time, rounded up to a second, as END_BYTES bytes that order as it does and need no escapes."""
    row: i64
    index: i64
    seconds: i64
    with nogil:
        for row in range(len(window_ends)):
            seconds = (window_ends[row] + END_BIAS_SECONDS * MICROSECONDS + MICROSECONDS - 1) // MICROSECONDS
            for index in range(END_BYTES):
                output[END_BYTES * row + index] = 128 | seconds >> 7 * (END_BYTES - 1 - index) & 127


def take_times(times: Int64s, rows: Int32s, output: Int64s) -> None:
    """output[i] = times[rows[i]]. Capacity: len(rows)."""
    index: i64
    with nogil:
        for index in range(len(rows)):
            output[index] = times[rows[index]]
