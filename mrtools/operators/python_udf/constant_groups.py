"""Groups records whose value is one constant by counting them, which is several times as fast as sorting them."""

from bisect import bisect_right
from collections.abc import Iterator

from mrtools.columns.batch import Batch, ColumnBatch
from mrtools.columns.buffers import allocate_int32s, allocate_zeros, grow_array
from mrtools.columns.hash_table import MAX_KEY_BYTES, GroupHashTable
from mrtools.columns.rows import MAX_INT32, Rows, add_constant, make_sequence, take_values
from mrtools.columns.strings import ConstantColumn, StringColumn
from mrtools.kernels.python_arguments import accumulate_counts, count_group_rows
from mrtools.kernels.rows import find_intervals

_MAX_ROW_COUNT = MAX_INT32 // 2
_SORT_BYTES_PER_KEY = 56


def get_constant_value(batch: Batch) -> bytes | None:
    """The value, if the batch is known to be pairs that all have the same one."""
    if isinstance(batch, ColumnBatch) and batch.source_lines is None and len(batch.columns) == 2:
        return batch.columns[1].value if isinstance(batch.columns[1], ConstantColumn) else None
    return None


class ConstantGroups:
    """The number of records that each key has with `value`."""

    def __init__(self, value: bytes) -> None:
        self.value, self._table, self._row_count = value, GroupHashTable(), 0
        self._counts = allocate_zeros(4).cast("i")

    def add_keys(self, keys: StringColumn) -> None:
        group_ids = self._table.find_or_insert(keys)
        if len(self._table) > len(self._counts):
            self._counts = grow_array(self._counts, 2 * len(self._table))
        count_group_rows(group_ids, self._counts)
        self._row_count += len(keys)

    def is_full(self, limit_bytes: int) -> bool:
        size = self._table.nbytes + self._counts.nbytes + _SORT_BYTES_PER_KEY * len(self._table)
        return size > min(limit_bytes, MAX_KEY_BYTES // 2) or self._row_count > _MAX_ROW_COUNT

    def sort_groups(self) -> tuple[StringColumn, Rows]:
        """The keys in order, and the bounds of their records."""
        keys = self._table.get_keys()
        order, bounds = keys.find_order() or make_sequence(len(keys)), allocate_int32s(len(keys) + 1)
        accumulate_counts(take_values(self._counts, order), bounds)
        return keys.take(order), bounds


def expand_records(keys: StringColumn, bounds: Rows, value: bytes, batch_bytes: int) -> Iterator[Batch]:
    """The records that were counted, in batches whose text takes at most about `batch_bytes`."""
    step = max(1, batch_bytes // (max(keys.get_lengths()) + len(value) + 2))
    for start in range(0, bounds[-1], step):
        groups = allocate_int32s(min(step, bounds[-1] - start))
        first = bisect_right(bounds, start) - 1
        find_intervals(bounds[first:], make_sequence(len(groups), start), groups)
        yield ColumnBatch([keys.take(add_constant(groups, first)), ConstantColumn(value, len(groups))])
