"""The join on the shuffle. The right side is sorted first, so each key's right rows come before its left ones.

Groups that lie within a chunk are paired on its thread. The first and last may go on in other chunks: their right rows
are kept, in scratch space if they outgrow a block, and their left rows stream past those.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from mrtools.columns.buffers import allocate_int32s
from mrtools.columns.rows import add_constant, make_sequence
from mrtools.columns.sort_keys import pack_fields, unpack_fields
from mrtools.columns.strings import ConstantColumn, StringColumn
from mrtools.config import Resources
from mrtools.kernels import join as kernels
from mrtools.operators.join.pairing import (
    JoinedRows,
    Matches,
    SideRows,
    join_matching_rows,
    measure_rows,
    start_eagerly,
)
from mrtools.pipeline import Pipeline
from mrtools.shuffle.run import Entries, SortedChunk
from mrtools.shuffle.run_builder import build_runs
from mrtools.shuffle.sorter import ExternalSorter
lazy from mrtools.shuffle.spill_file import StoredRun, store_run
lazy from mrtools.storage.scratch import ScratchFile

# Each chunk of a group copies the right rows kept so far.
_MAX_EDGE_BYTES = 16 << 20


class _EdgeRows(NamedTuple):
    """The rows of a chunk's first or last group, packed."""

    key: bytes
    left: StringColumn
    right: StringColumn


class MergeJoin[T]:
    """Its output is in key order. `finish` is applied to each chunk of it, on any thread."""

    def __init__(
        self, column_counts: tuple[int, int], outputs: int, resources: Resources, finish: Callable[[JoinedRows], T]
    ) -> None:
        self._column_counts, self.outputs, self.resources, self._finish = column_counts, outputs, resources, finish
        self._sorter = ExternalSorter(resources)

    def add_side(self, rows: Pipeline[SideRows], is_left: bool) -> None:
        def make_entries(side: SideRows) -> Entries:
            tags: StringColumn = ConstantColumn(bytes([is_left]), len(side.keys))
            null_tags = ConstantColumn(bytes([is_left | kernels.IS_NULL]), len(side.null_rows))
            values = pack_fields(side.columns, len(side.keys))
            return Entries.pack(side.keys, [tags.replace_rows(side.null_rows, null_tags), values])

        self._sorter.add_runs(build_runs(rows.map(make_entries), self.resources))

    def join_sides(self) -> Iterator[T]:
        edge: _EdgeGroup[T] | None = None
        for part in self._sorter.merge().flat_map(self._split_chunk).run(self.resources.workers):
            if edge and not (isinstance(part, _EdgeRows) and part.key == edge.key):
                yield from edge.finish_group()
                edge = None
            if isinstance(part, _EdgeRows):
                edge = edge or _EdgeGroup(self, part.key)
                yield from edge.add_rows(part)
            else:
                yield from part
        yield from edge.finish_group() if edge else ()

    def join_packed_rows(self, matches: Matches, left: StringColumn, right: StringColumn) -> Iterator[T]:
        left_columns, right_columns = map(unpack_fields, (left, right), self._column_counts, strict=True)
        chunk_bytes, sizes = 4 * self.resources.block_bytes, measure_rows([right], 0)
        return map(
            self._finish, join_matching_rows(matches, left_columns, right_columns, self.outputs, chunk_bytes, sizes)
        )

    def _split_chunk(self, chunk: SortedChunk) -> Iterator[_EdgeRows | Iterable[T]]:
        """The first group, the output of the inner groups, and the last group. A null key needs no other chunk."""
        keys, values = chunk.get_keys(), chunk.get_values()
        bounds = keys.find_run_bounds()

        def is_null(row: int) -> bool:
            return bool(values.data[values.starts[row]] & kernels.IS_NULL)

        if not is_null(0):
            yield _EdgeRows(keys[0], *_split_sides(values.slice(0, bounds[1])))
            bounds = bounds[1:]
        has_last_edge = len(bounds) > 1 and not is_null(-1)
        if len(inner_bounds := bounds[: len(bounds) - has_last_edge]) > 1:
            key_rows, *indexes = (allocate_int32s(len(keys)) for _ in range(4))
            count = kernels.match_sorted(values.data, values.starts, inner_bounds, key_rows, *indexes)
            matches = Matches(keys.take(key_rows[:count]), *(array[:count] for array in indexes))
            sides = _split_sides(values.slice(inner_bounds[0], inner_bounds[-1]))
            yield start_eagerly(self.join_packed_rows(matches, *sides))
        if has_last_edge:
            yield _EdgeRows(keys[-1], *_split_sides(values.slice(bounds[-2], bounds[-1])))


def _split_sides(values: StringColumn) -> tuple[StringColumn, StringColumn]:
    """The left and the right values, without their tags."""
    left_rows, right_rows = allocate_int32s(len(values)), allocate_int32s(len(values))
    left_count = kernels.split_sides(values.data, values.starts, left_rows, right_rows)
    untagged = StringColumn(values.data, add_constant(values.starts, 1), values.ends)
    return untagged.take(left_rows[:left_count]), untagged.take(right_rows[: len(values) - left_count])


class _EdgeGroup[T]:
    def __init__(self, join: MergeJoin[T], key: bytes) -> None:
        self._join, self.key = join, key
        self._right_parts: list[StringColumn] = []
        self._file: ScratchFile | None = None
        self._stored_runs: list[StoredRun] = []
        self._has_left_rows = False

    def add_rows(self, rows: _EdgeRows) -> Iterator[T]:
        if rows.right:
            self._buffer_right_rows(rows.right)
        if not rows.left:
            return
        self._has_left_rows = True
        if self._stored_runs and self._join.outputs & kernels.PAIRS:
            for row in range(len(rows.left)):
                for right in self._read_right_rows():
                    yield from self._join_all_rows(rows.left.slice(row, row + 1), right)
        else:
            yield from self._join_all_rows(rows.left, next(self._read_right_rows(), rows.right))

    def finish_group(self) -> Iterator[T]:
        if not self._has_left_rows and self._join.outputs & kernels.UNMATCHED_RIGHT:
            for right in self._read_right_rows():
                yield from self._join_all_rows(right.slice(0, 0), right)

    def _buffer_right_rows(self, right: StringColumn) -> None:
        resources = self._join.resources
        self._right_parts.append(right)
        if self._stored_runs or len(self._right_parts) > 1:
            kept = StringColumn.concat(self._right_parts)
            self._right_parts = [kept]
            if self._stored_runs or kept.measure_bytes() + 8 * len(kept) > min(
                resources.working_bytes // 16, _MAX_EDGE_BYTES
            ):
                self._file = self._file or ScratchFile(resources.scratch, anonymous=True)
                run = Entries(ConstantColumn(b"", len(kept)), kept).to_run()
                self._stored_runs.append(store_run([run], self._file, resources.block_bytes))
                self._right_parts = []

    def _read_right_rows(self) -> Iterator[StringColumn]:
        yield from self._right_parts
        yield from (page.values for run in self._stored_runs for page in run.open().pages)

    def _join_all_rows(self, left: StringColumn, right: StringColumn) -> Iterator[T]:
        count = max(1, len(left))
        left_rows = make_sequence(count, 0 if left else -1)
        firsts, counts = make_sequence(count, 0, 0), make_sequence(count, len(right), 0)
        return self._join.join_packed_rows(
            Matches(ConstantColumn(self.key, count), left_rows, firsts, counts), left, right
        )
