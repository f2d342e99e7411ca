from array import array

from mrtools.columns.buffers import allocate_bytes, allocate_int32s
from mrtools.columns.rows import make_rows


def test_row_is_late_only_after_a_time_beyond_its_end_and_the_delay(kernels):
    times, ends, rows = array("q", [70, 5, 71, 6, 65]), array("q", [120, 60, 120, 60, 120]), allocate_int32s(5)
    count, watermark = kernels("windows").select_late_rows(times, ends, 10, -100, rows)
    assert (list(rows[:count]), watermark) == ([3], 61)


def test_encoded_ends_order_as_their_seconds_rounded_up(kernels):
    times, output = array("q", [-(10**17), -(10**6), -1, 0, 1, 10**6, 10**6 + 1, 3 * 10**17]), allocate_bytes(48)
    kernels("windows").encode_window_ends(times, output)
    encoded = [bytes(output[start : start + 6]) for start in range(0, 48, 6)]
    assert [sorted({*encoded}).index(each) for each in encoded] == [0, 1, 2, 2, 3, 3, 4, 5]
    assert min(b"".join(encoded)) >= 128


def test_take_times(kernels):
    output = array("q", [0, 0])
    kernels("windows").take_times(array("q", [2**40, 5, -7]), make_rows([2, 0]), output)
    assert list(output) == [-7, 2**40]
