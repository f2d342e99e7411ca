import pytest

from mrtools.columns.strings import StringColumn
from tests.kernels.samples import make_strings


def assert_stable_order(strings):
    order = StringColumn.from_values(strings).find_order()
    assert list(range(len(strings)) if order is None else order) == sorted(range(len(strings)), key=strings.__getitem__)


@pytest.mark.parametrize("seed", range(12))
def test_order_is_stable_and_by_unsigned_bytes(seed):
    assert_stable_order(make_strings(seed, [0, 1, 5, 30, 300][seed % 5]))


@pytest.mark.parametrize("run_count", range(1, 7))
def test_concatenated_sorted_runs_are_merged_stably(run_count):
    strings = make_strings(run_count, 120)
    assert_stable_order([string for index in range(run_count) for string in sorted(strings[index::run_count])])


def test_keys_that_diverge_one_at_a_time_need_no_deep_recursion():
    assert_stable_order([b"a" * (7 * (length * 37 % 60)) + b"b" for length in range(60)])


def test_descents_stop_at_the_limit():
    column = StringColumn.from_values([b"b", b"a", b"a", b"", b"c", b"b"])
    assert (list(column.find_descents(2)), list(column.find_descents(9))) == ([1, 3], [1, 3, 5])
