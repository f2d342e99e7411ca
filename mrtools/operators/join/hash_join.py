"""The join with its right side in memory. The left side streams past it, in its own order."""

from collections.abc import Iterator, Sequence

from mrtools.columns.buffers import allocate_int32s, allocate_zeros
from mrtools.columns.hash_table import GroupHashTable
from mrtools.columns.rows import Rows, make_sequence, select_between
from mrtools.columns.strings import StringColumn
from mrtools.kernels import join as kernels
from mrtools.kernels.rows import put_values, sort_by_group
from mrtools.operators.join.pairing import JoinedRows, Matches, SideRows, join_matching_rows, measure_rows

# Besides a copy of its text, a right row takes a hash table entry and several indexes.
ROW_OVERHEAD_BYTES = 112


class HashJoin:
    def __init__(self, right_parts: Sequence[SideRows], column_count: int, outputs: int, chunk_bytes: int) -> None:
        self._outputs, self._chunk_bytes = outputs, chunk_bytes
        self._keys = StringColumn.concat([part.keys for part in right_parts])
        self._columns = [StringColumn.concat([part.columns[i] for part in right_parts]) for i in range(column_count)]
        self._table = GroupHashTable()
        self._group_ids = self._table.find_or_insert(self._keys)
        self._is_matched = allocate_zeros(len(self._table) + 1)
        self._bounds, order = _sort_by_group(self._group_ids, len(self._table))
        self._grouped = [column if order is None else column.take(order) for column in self._columns]
        self._sizes = measure_rows(self._grouped, len(self._keys))

    def select_matching(self, left: SideRows) -> Rows:
        """The left rows that have a partner. Thread-safe."""
        return select_between(self._find_groups(left), 0)

    def probe_rows(self, left: SideRows) -> Iterator[JoinedRows]:
        """Thread-safe."""
        row_count = len(left.keys)
        matches = Matches(left.keys, make_sequence(row_count), allocate_int32s(row_count), allocate_int32s(row_count))
        kernels.match_hashed(self._find_groups(left), self._bounds, self._is_matched, matches.firsts, matches.counts)
        return join_matching_rows(matches, left.columns, self._grouped, self._outputs, self._chunk_bytes, self._sizes)

    def flush_unmatched_rows(self, left_column_count: int) -> Iterator[JoinedRows]:
        """After the last `probe`: the right rows without a partner, in input order, if the join outputs those."""
        if not self._outputs & kernels.UNMATCHED_RIGHT:
            return
        rows = allocate_int32s(len(self._keys))
        rows = rows[: kernels.select_unmatched(self._group_ids, self._is_matched, rows)]
        matches = Matches(self._keys.take(rows), make_sequence(len(rows), -1, 0), rows, make_sequence(len(rows), 1, 0))
        absent = [StringColumn.from_values([])] * left_column_count
        sizes = measure_rows(self._columns, len(self._keys))
        yield from join_matching_rows(matches, absent, self._columns, self._outputs, self._chunk_bytes, sizes)

    def _find_groups(self, left: SideRows) -> Rows:
        group_ids = self._table.find(left.keys)
        put_values(make_sequence(len(left.null_rows), -1, 0), left.null_rows, 0, group_ids)
        return group_ids


def _sort_by_group(group_ids: Rows, group_count: int) -> tuple[Rows, Rows | None]:
    """The bounds of each group among the rows in group order, and that order unless it is the input's."""
    if group_count == len(group_ids):
        return make_sequence(group_count + 1), None
    bounds, order = allocate_int32s(group_count + 2), allocate_int32s(len(group_ids))
    sort_by_group(group_ids, bounds, order)
    return bounds[:-1], order
