"""Chooses between the hash join and the merge join, and makes batches of their output."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import chain

from mrtools.columns.batch import Batch, ColumnBatch, LineBatch
from mrtools.columns.buffers import copy_padded
from mrtools.columns.hash_table import MAX_KEY_BYTES
from mrtools.columns.rows import Rows
from mrtools.columns.sort_keys import pack_fields, unpack_fields, view_fixed_width
from mrtools.columns.strings import join_fields, join_rows
from mrtools.kernels.join import MATCHED_LEFT, PAIRS, UNMATCHED_LEFT, UNMATCHED_RIGHT
from mrtools.operators.base import OperatorContext
from mrtools.operators.join.hash_join import ROW_OVERHEAD_BYTES, HashJoin
from mrtools.operators.join.merge_join import MergeJoin
from mrtools.operators.join.pairing import JoinedRows, SideRows, start_eagerly
from mrtools.operators.join.sides import RecordSide, TableSide
from mrtools.pipeline import Pipeline
from mrtools.shuffle.run import Entries, SortedChunk
from mrtools.shuffle.run_builder import build_runs
from mrtools.shuffle.sorter import ExternalSorter

_OUTPUTS = frozendict(
    inner=PAIRS,
    left=PAIRS | UNMATCHED_LEFT,
    right=PAIRS | UNMATCHED_RIGHT,
    full=PAIRS | UNMATCHED_LEFT | UNMATCHED_RIGHT,
    semi=MATCHED_LEFT,
    anti=UNMATCHED_LEFT,
)
# Before an ordered join, a right side up to this size stays in the cache, and cheaply keeps left rows out of the sort.
_MAX_FILTER_BYTES = 8 << 20


class Join:
    """Outputs the key, then the other fields of the left and of the right side.

    For tables, `value_fields` lists those of each side, and the output is columns. The output is in key order; or,
    unless `is_ordered`, in the left side's order, followed by the right rows that have no partner.
    """

    buffers_records = True

    def __init__(
        self,
        left_key: tuple[int, ...],
        right_key: tuple[int, ...],
        how: str,
        is_ordered: bool = True,
        value_fields: tuple[tuple[int, ...], tuple[int, ...]] | None = None,
        null_values: tuple[bytes, ...] = (),
    ) -> None:
        self.left_key, self.right_key, self.how, self.is_ordered = left_key, right_key, how, is_ordered
        self.value_fields, self.null_values = value_fields, null_values

    def format_description(self) -> str:
        return f"{self.how} join"

    def join_batches(
        self, left: Pipeline[Batch], right: Pipeline[Batch], context: OperatorContext, names: Sequence[str]
    ) -> Pipeline[Batch]:
        """`names` are those of the two inputs, for messages."""
        return Pipeline.defer(lambda: _JoinExecution(self, context, names).start_join(left, right))


class _JoinExecution:
    def __init__(self, join: Join, context: OperatorContext, names: Sequence[str]) -> None:
        self._join, self._counters, self._resources, self._names = join, context.counters, context.resources, names
        self._outputs = _OUTPUTS[join.how]
        has_pairs = bool(self._outputs & PAIRS)
        self._left: RecordSide | TableSide = RecordSide(join.left_key, True)
        self._right: RecordSide | TableSide = RecordSide(join.right_key, has_pairs)
        if join.value_fields is not None:
            self._left = TableSide(join.left_key, join.value_fields[0], join.null_values)
            self._right = TableSide(join.right_key, join.value_fields[1] if has_pairs else (), join.null_values)

    def start_join(self, left: Pipeline[Batch], right: Pipeline[Batch]) -> Pipeline[Batch]:
        resources, is_ordered = self._resources, self._join.is_ordered
        right_rows = right.flat_map(lambda batch: self._right.read_rows(batch, self._counters))
        limit = min(resources.buffer_limit_bytes // 2, _MAX_FILTER_BYTES if is_ordered else MAX_KEY_BYTES // 2)
        unread = right_rows.map(SideRows.copy_rows).run(resources.workers)
        buffered, is_complete = _buffer_rows(unread, limit)
        if not is_ordered:
            left = self._start_streaming(left)
        left_rows = left.flat_map(lambda batch: self._left.read_rows(batch, self._counters))
        right_rows = Pipeline.of(chain(_drain_list(buffered), unread))
        if is_complete and not is_ordered:
            self._right.verify_input(self._names[1])
            return Pipeline.of(self._join_by_hash(left_rows, self._build_table(buffered)))
        if not is_ordered:
            return self._join_by_merge_in_left_order(left_rows, right_rows)
        if is_complete and not self._outputs & UNMATCHED_LEFT:
            table = self._build_table(buffered)
            left_rows = left_rows.map(lambda rows: _take_rows(rows, table.select_matching(rows)))
        column_counts = self._left.column_count, self._right.column_count
        merge = MergeJoin(column_counts, self._outputs, resources, self._make_batch)
        return Pipeline.of(self._join_by_merge(merge, left_rows, right_rows))

    def _build_table(self, right_parts: list[SideRows]) -> HashJoin:
        return HashJoin(right_parts, self._right.column_count, self._outputs, 4 * self._resources.block_bytes)

    def _start_streaming(self, left: Pipeline[Batch]) -> Pipeline[Batch]:
        """The first bare record sets the width of the output's left side."""
        if not isinstance(self._left, RecordSide) or not self._outputs & PAIRS:
            return left
        batches = left.run(self._resources.workers)
        for batch in batches:
            if records := batch.drop(batch.select_blank()):
                self._left.set_width(records.get_widths()[0])
                return Pipeline.of(chain([records], batches))
        return Pipeline.of([])

    def _join_by_hash(self, left_rows: Pipeline[SideRows], table: HashJoin) -> Iterator[Batch]:
        chunks = left_rows.map(lambda rows: start_eagerly(map(self._make_batch, table.probe_rows(rows))))
        yield from chain.from_iterable(chunks.run(self._resources.workers))
        self._left.verify_input(self._names[0])
        yield from map(self._make_batch, table.flush_unmatched_rows(self._left.column_count))

    def _join_by_merge[T](
        self, merge: MergeJoin[T], left: Pipeline[SideRows], right: Pipeline[SideRows]
    ) -> Iterator[T]:
        merge.add_side(right, is_left=False)
        self._right.verify_input(self._names[1])
        merge.add_side(left, is_left=True)
        self._left.verify_input(self._names[0])
        yield from merge.join_sides()

    def _join_by_merge_in_left_order(self, left: Pipeline[SideRows], right: Pipeline[SideRows]) -> Pipeline[Batch]:
        """Each row carries its position through the join, and the output is sorted by those."""
        resources, left_count, right_count = (
            self._resources.split_budget(2),
            self._left.column_count,
            self._right.column_count,
        )

        def make_entries(rows: JoinedRows) -> Entries:
            fields = [rows.keys, *rows.left[:-1], *rows.right[:-1]]
            return Entries(join_rows([rows.left[-1], rows.right[-1]]), pack_fields(fields, len(rows.keys)))

        def make_batch(chunk: SortedChunk) -> Batch:
            keys, *columns = unpack_fields(chunk.get_values(), 1 + left_count + right_count)
            return self._make_batch(JoinedRows(keys, columns[:left_count], columns[left_count:]))

        merge = MergeJoin((left_count + 1, right_count + 1), self._outputs, resources, make_entries)
        sides = (_append_positions(*side, resources.workers) for side in ((left, b"L"), (right, b"R")))
        sorter = ExternalSorter(resources)
        sorter.add_runs(build_runs(Pipeline.of(self._join_by_merge(merge, *sides)), resources))
        return sorter.merge().map(make_batch)

    def _make_batch(self, rows: JoinedRows) -> Batch:
        keys = unpack_fields(rows.keys, len(self._join.left_key))
        if not (isinstance(self._left, RecordSide) and isinstance(self._right, RecordSide)):
            return ColumnBatch([*keys, *rows.left, *rows.right])
        left, right = rows.left, rows.right
        if self._outputs & PAIRS:
            left = self._left.pad_columns(left, bool(self._outputs & UNMATCHED_RIGHT))
            right = self._right.pad_columns(right, bool(self._outputs & UNMATCHED_LEFT))
        lines = join_rows([join_fields(keys), *left, *right, b"\n"])
        return LineBatch(lines.data, lines.measure_bytes(), len(lines))


def _buffer_rows(parts: Iterator[SideRows], limit: int) -> tuple[list[SideRows], bool]:
    """Parts up to `limit` bytes, and whether those are all."""
    buffered = []
    for part in parts:
        buffered.append(part)
        if (limit := limit - part.measure_bytes() - ROW_OVERHEAD_BYTES * len(part.keys)) < 0:
            return buffered, False
    return buffered, True


def _drain_list[T](items: list[T]) -> Iterator[T]:
    items.reverse()
    while items:
        yield items.pop()


def _take_rows(side: SideRows, rows: Rows) -> SideRows:
    return SideRows(side.keys.take(rows), [column.take(rows) for column in side.columns])


def _append_positions(parts: Pipeline[SideRows], prefix: bytes, workers: int) -> Pipeline[SideRows]:
    """Add a column that sorts as the rows stand in the input."""

    def append_column(numbered: tuple[int, SideRows]) -> SideRows:
        index, side = numbered
        row_indexes = array("I", range(len(side.keys)))
        row_indexes.byteswap()  # Big-endian, from the little-endian of x86-64 and ARM64.
        rows = view_fixed_width(copy_padded(memoryview(row_indexes).cast("B")), len(side.keys), row_indexes.itemsize)
        return side._replace(columns=[*side.columns, join_rows([prefix + index.to_bytes(5), rows])])

    return Pipeline.of(enumerate(parts.run(workers))).map(append_column)
