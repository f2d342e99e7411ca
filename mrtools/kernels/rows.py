"""Arrays of row indexes and offsets."""

from cython import nogil

from mrtools.kernels.c_types import Bytes, Int32s, i32, i64


def take_values(values: Int32s, rows: Int32s, output: Int32s) -> None:
    """output[i] = values[rows[i]]. Capacity: len(rows)."""
    index: i64
    with nogil:
        for index in range(len(rows)):
            output[index] = values[rows[index]]


def put_values(values: Int32s, rows: Int32s, delta: i32, output: Int32s) -> None:
    """output[rows[i]] = values[i] + delta."""
    index: i64
    with nogil:
        for index in range(len(rows)):
            output[rows[index]] = values[index] + delta


def add_constant(values: Int32s, delta: i32, output: Int32s) -> None:
    index: i64
    with nogil:
        for index in range(len(values)):
            output[index] = values[index] + delta


def add_values(left: Int32s, right: Int32s, factor: i32, output: Int32s) -> None:
    """output[i] = left[i] + factor * right[i]."""
    index: i64
    with nogil:
        for index in range(len(left)):
            output[index] = left[index] + factor * right[index]


def fill_sequence(output: Int32s, first: i32, step: i32) -> None:
    index: i64
    with nogil:
        for index in range(len(output)):
            output[index] = first + step * index


def fill_zeros(output: Bytes) -> None:
    index: i64
    with nogil:
        for index in range(len(output)):
            output[index] = 0


def select_between(values: Int32s, low: i32, high: i32, rows: Int32s) -> i64:
    """Write the indexes of the values in low..high; return their count. Capacity: len(values)."""
    count: i64 = 0
    index: i64
    with nogil:
        for index in range(len(values)):
            rows[count] = index
            count += (values[index] >= low) & (values[index] <= high)
    return count


def select_others(excluded: Int32s, row_count: i64, rows: Int32s) -> None:
    """Write the indexes below `row_count` that the ascending `excluded` lacks. Capacity: their count."""
    count: i64 = 0
    row: i64 = 0
    index: i64
    stop: i64
    with nogil:
        for index in range(len(excluded) + 1):
            stop = excluded[index] if index < len(excluded) else row_count
            while row < stop:
                rows[count] = row
                count, row = count + 1, row + 1
            row += 1


def expand_bounds(bounds: Int32s, group_ids: Int32s) -> None:
    """Give rows bounds[g] to bounds[g + 1] the id g. `bounds` ascends strictly from 0 to len(group_ids)."""
    index: i64
    group: i32 = 0
    with nogil:
        for index in range(len(group_ids)):
            group_ids[index] = 0
        for index in range(1, len(bounds) - 1):
            group_ids[bounds[index]] = 1
        for index in range(len(group_ids)):
            group += group_ids[index]
            group_ids[index] = group


def find_intervals(bounds: Int32s, positions: Int32s, indexes: Int32s) -> None:
    """For ascending `positions` below bounds[-1], write each i with bounds[i] <= position < bounds[i + 1].

    Every interval holds at least one position. Capacity: len(positions).
    """
    interval: i64 = 0
    index: i64
    with nogil:
        for index in range(len(positions)):
            interval += positions[index] >= bounds[interval + 1]
            indexes[index] = interval


def sort_by_group(group_ids: Int32s, bounds: Int32s, order: Int32s) -> None:
    """A stable counting sort: group g is order[bounds[g]:bounds[g + 1]]. `bounds` has two more items than groups."""
    index: i64
    with nogil:
        for index in range(len(bounds)):
            bounds[index] = 0
        for index in range(len(group_ids)):
            bounds[group_ids[index] + 2] += 1
        for index in range(2, len(bounds)):
            bounds[index] += bounds[index - 1]
        for index in range(len(group_ids)):
            order[bounds[group_ids[index] + 1]] = index
            bounds[group_ids[index] + 1] += 1


def sum_indexed(values: Int32s, indexes: Int32s) -> i64:
    """The sum of values[index] over `indexes`."""
    total: i64 = 0
    row: i64
    with nogil:
        for row in range(len(indexes)):
            total += values[indexes[row]]
    return total


def renumber_indexes(indexes: Int32s, mapping: Int32s, distinct_indexes: Int32s, output: Int32s) -> i64:
    """Number the distinct `indexes` from 0, in order of first appearance, and return their count.

    `mapping` holds -1 for each possible index. Capacities: `distinct_indexes`, len(mapping); `output`, len(indexes).
    """
    count: i64 = 0
    row: i64
    index: i64
    with nogil:
        for row in range(len(indexes)):
            index = indexes[row]
            if mapping[index] < 0:
                mapping[index], distinct_indexes[count] = count, index
                count += 1
            output[row] = mapping[index]
    return count
