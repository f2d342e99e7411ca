"""Arrays of 32-bit row indexes and offsets. A *selection* is such an array of ascending row indexes."""

from array import array
from collections.abc import Iterable

from mrtools.columns.buffers import allocate_int32s
from mrtools.kernels import rows as kernels

type Rows = memoryview
MAX_INT32 = 2**31 - 1


def make_rows(values: Iterable[int]) -> Rows:
    numbers = array("i", values)
    rows = allocate_int32s(len(numbers))
    rows[:] = numbers
    return rows


NO_ROWS = make_rows(())


def make_sequence(count: int, first: int = 0, step: int = 1) -> Rows:
    rows = allocate_int32s(count)
    kernels.fill_sequence(rows, first, step)
    return rows


def take_values(values: Rows, rows: Rows) -> Rows:
    output = allocate_int32s(len(rows))
    kernels.take_values(values, rows, output)
    return output


def add_constant(values: Rows, delta: int) -> Rows:
    output = allocate_int32s(len(values))
    kernels.add_constant(values, delta, output)
    return output


def add_values(left: Rows, right: Rows, factor: int = 1) -> Rows:
    """left + factor * right, item by item."""
    assert len(left) == len(right)
    output = allocate_int32s(len(left))
    kernels.add_values(left, right, factor, output)
    return output


def select_between(values: Rows, low: int, high: int = MAX_INT32) -> Rows:
    """The rows whose value is from `low` to `high`, inclusive."""
    rows = allocate_int32s(len(values))
    return rows[: kernels.select_between(values, low, high, rows)]


def select_others(excluded: Rows, row_count: int) -> Rows:
    """The complement of a selection."""
    rows = allocate_int32s(row_count - len(excluded))
    kernels.select_others(excluded, row_count, rows)
    return rows


def expand_bounds(bounds: Rows) -> Rows:
    """Each row's group id, where group g is the rows from bounds[g] to bounds[g + 1], and none is empty."""
    assert bounds[0] == 0
    group_ids = allocate_int32s(bounds[-1])
    kernels.expand_bounds(bounds, group_ids)
    return group_ids
