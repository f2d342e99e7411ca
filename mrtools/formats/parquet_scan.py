"""The rows of a Parquet file as batches of text, in bounded memory."""

import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from threading import Lock
from typing import Any, NamedTuple

import pyarrow as pa

from mrtools.columns.batch import Batch
from mrtools.columns.counters import StageCounters
from mrtools.columns.locations import RowLocator
from mrtools.columns.rows import NO_ROWS, Rows, make_sequence
from mrtools.columns.schema import Column, ColumnReference, ColumnType
from mrtools.columns.strings import StringColumn, join_fields
from mrtools.config import Resources
from mrtools.formats.arrow_text import format_array
from mrtools.formats.base import SourceBatch
from mrtools.formats.column_names import ColumnNames, find_existing_column
from mrtools.formats.lazy_batch import LazyLinesBatch
from mrtools.formats.parquet_file import ParquetFile, RowGroupReader
from mrtools.formats.writers.base import is_numeric
lazy from mrtools.columns.text import decode_strings, escape_controls
lazy from mrtools.formats.json_values import extract_paths, select_unquoted, to_plain_text
lazy from mrtools.formats.writers.arrow_arrays import wrap_int32s

# The columns in use may take this many times the size of a block, and all columns _ROW_FOOTPRINT times.
_BATCH_FOOTPRINT, _ROW_FOOTPRINT = 4, 16
_LINE_COPIES = 6
_VALUE_OVERHEAD_BYTES = 16
_MIN_PAGE_BYTES = 8 << 20
# A dictionary hides the size of its values from the footer, so batches start small and grow as rows are measured.
_FIRST_BATCH_ROWS, _GROWTH_FACTOR = 16, 4


class _ColumnPath(NamedTuple):
    field_index: int
    names: tuple[str, ...]
    """The top-level column, and then a member of each struct."""
    arrow_type: pa.DataType
    json_path: str | None = None
    """What is left of the path inside a list or a map."""


class _RowRange:
    """Consecutive rows of a row group, whose other columns are read only if they are needed."""

    def __init__(self, cursor: _RowCursor, row_count: int) -> None:
        self._cursor = cursor
        self.all_columns: pa.RecordBatch | None = None
        cursor.ranges.append((weakref.ref(self), row_count))

    def read_all_columns(self) -> pa.RecordBatch:
        with self._cursor.lock:
            while self.all_columns is None:
                self._cursor.read_next_range()
        return self.all_columns


class _RowCursor:
    """Reads all columns of a row group in order, and hands each range's to it, unless it has been dropped."""

    def __init__(self, open_reader: Callable[[], RowGroupReader]) -> None:
        self._open_reader, self.lock = open_reader, Lock()
        self._reader: RowGroupReader | None = None
        self.ranges: deque[tuple[weakref.ref[_RowRange], int]] = deque()

    def read_next_range(self) -> None:
        self._reader = self._reader or self._open_reader()
        reference, row_count = self.ranges[0]
        batch = self._reader.read_rows(row_count)
        self.ranges.popleft()
        if row_range := reference():
            row_range.all_columns = batch


class _ParquetBatch(LazyLinesBatch):
    """Each line is a bare record of all top-level columns."""

    row_range: _RowRange
    scan: ParquetScan

    def select_numbers(self, index: int) -> Rows:
        column = self.scan.schema[index]
        if column.type is ColumnType.JSON or column.arrow_type == pa.json_():
            return select_unquoted(self.get_field(index))
        return make_sequence(len(self)) if is_numeric(column) else NO_ROWS

    def read_field_lists(self) -> Iterable[list[str]]:
        columns = _format_rows(self.row_range, self.source_rows)
        return map(list, zip(*map(decode_strings, columns), strict=True))

    def read_row_objects(self, counters: StageCounters) -> tuple[SourceBatch, Iterable[Any]]:
        rows = self.row_range.read_all_columns().take(wrap_int32s(self.source_rows))
        return self, rows.to_pylist(maps_as_pydicts="lossy")


class ParquetScan:
    def __init__(self, file: ParquetFile, columns: Sequence[ColumnReference], resources: Resources) -> None:
        self._file, self._block_bytes, self._references = file, resources.block_bytes, columns
        self._max_page_bytes = max(_MIN_PAGE_BYTES, resources.working_bytes // 2)
        self._paths = [_resolve_path(reference, file) for reference in columns]
        prefixes = {path.names for path in self._paths}
        self._leaves = [
            leaf
            for leaf, names in enumerate(file.leaf_paths)
            if any(tuple(names[:length]) in prefixes for length in range(1, len(names) + 1))
        ]
        names = {path.names[0] for path in self._paths}
        self._field_indexes = [index for index, name in enumerate(file.schema.names) if name in names]
        self._max_rows = _FIRST_BATCH_ROWS
        self._line_bytes = 1  # The mean length of the latest lines that were made.

    @property
    def schema(self) -> tuple[Column, ...]:
        return tuple(
            Column(".".join(path.names), ColumnType.ARROW, path.arrow_type)
            if path.json_path is None
            else Column(
                ".".join([*path.names, path.json_path]), ColumnType.JSON if reference.keeps_type else ColumnType.TEXT
            )
            for reference, path in zip(self._references, self._paths, strict=True)
        )

    def read_row_group(self, group_index: int) -> Iterator[Callable[[], Iterable[Batch]]]:
        """Functions that return the batches, on any thread. A row group that fits in one batch is decoded there too."""
        file, group = self._file, self._file.row_groups[group_index]
        open_reader = partial(file.open_row_group, group_index, max_page_bytes=self._max_page_bytes)
        reader, cursor = None, _RowCursor(partial(open_reader, range(len(file.leaf_paths))))
        used_bytes = file.estimate_row_bytes(group_index, self._leaves)
        all_bytes = file.estimate_row_bytes(group_index, range(len(file.leaf_paths)))
        row, end = group.first_row, group.first_row + group.row_count
        while row < end:
            row_limit = _ROW_FOOTPRINT * self._block_bytes // max(all_bytes, _LINE_COPIES * self._line_bytes)
            row_count = max(1, min(end - row, self._max_rows, self._limit_rows(used_bytes), row_limit))
            row_range = _RowRange(cursor, row_count)
            if row_count == group.row_count:
                yield partial(self._read_whole_group, partial(open_reader, self._leaves), row_range, row, row_count)
            else:
                reader = reader or open_reader(self._leaves)
                yield partial(self._format_batch, self._decode_rows(reader, row_count), row_range, row, row_count)
            del row_range  # It would keep all columns of the batch alive.
            row += row_count

    def _read_whole_group(
        self, open_reader: Callable[[], RowGroupReader], row_range: _RowRange, first_row: int, row_count: int
    ) -> Iterator[Batch]:
        return self._format_batch(self._decode_rows(open_reader(), row_count), row_range, first_row, row_count)

    def _decode_rows(self, reader: RowGroupReader, row_count: int) -> pa.RecordBatch | None:
        batch = reader.read_rows(row_count) if self._leaves else None
        measured_limit = self._limit_rows(0 if batch is None else batch.get_total_buffer_size() // row_count)
        self._max_rows = min(max(self._max_rows, _GROWTH_FACTOR * row_count), measured_limit)
        return batch

    def _limit_rows(self, row_bytes: int) -> int:
        return _BATCH_FOOTPRINT * self._block_bytes // (row_bytes + _VALUE_OVERHEAD_BYTES * max(1, len(self._paths)))

    def _format_batch(
        self, arrays: pa.RecordBatch, row_range: _RowRange, first_row: int, row_count: int
    ) -> Iterator[Batch]:
        columns = []
        for reference, path in zip(self._references, self._paths, strict=True):
            array = arrays.column(self._field_indexes.index(path.field_index))
            for name in path.names[1:]:
                array = array.flatten()[array.type.get_field_index(name)]
            with self._file.translate_errors():
                column = format_array(array)
            if path.json_path is not None:
                column = extract_paths(column, [path.json_path])[path.json_path]
                column = column if reference.keeps_type else to_plain_text(column)
            columns.append(column)
        name = self._file.name
        locator = RowLocator(describe_line=lambda row: f"{name}: row {first_row + row + 1}")
        batch = _ParquetBatch(columns, locator, name, row_count, partial(self._make_lines, row_range))
        batch.row_range, batch.scan = row_range, self
        yield from _split_batch(batch, _BATCH_FOOTPRINT * self._block_bytes)

    def _make_lines(self, row_range: _RowRange, rows: Rows) -> StringColumn:
        with self._file.translate_errors():
            lines = join_fields([*map(escape_controls, _format_rows(row_range, rows))], b"\n")
        self._line_bytes = max(1, lines.measure_bytes() // max(1, len(lines)))
        return lines


def _format_rows(row_range: _RowRange, rows: Rows) -> list[StringColumn]:
    return [format_array(array).take(rows) for array in row_range.read_all_columns().columns]


def _split_batch(batch: _ParquetBatch, max_bytes: int) -> Iterator[Batch]:
    """Rows that share the long values of a dictionary take far more space once they are copied."""
    size = sum(column.measure_bytes() for column in batch.columns if column.numbers is None)
    if len(batch) == 1 or size <= max_bytes:
        yield batch
        return
    middle = len(batch) // 2
    yield from _split_batch(batch.take(make_sequence(middle)), max_bytes)
    yield from _split_batch(batch.take(make_sequence(len(batch) - middle, middle)), max_bytes)


def _resolve_path(reference: ColumnReference, file: ParquetFile) -> _ColumnPath:
    names = file.schema.names
    if reference.name is not None and reference.position is None and not ColumnNames(names).has_name(reference.name):
        paths = [path for index, field in enumerate(file.schema) for path in _list_paths(index, (), field)]
        names = [".".join(path.names) for path in paths]
        for path, name in zip(paths, names, strict=True):
            if reference.name.startswith(f"{name}.") and _supports_json_path(
                path.arrow_type, reference.name[len(name) + 1 :]
            ):
                return path._replace(json_path=reference.name[len(name) + 1 :])
        return paths[find_existing_column(reference, names, file.name)]
    index = find_existing_column(reference, names, file.name)
    return _ColumnPath(index, (names[index],), file.schema.field(index).type)


def _list_paths(field_index: int, parents: tuple[str, ...], field: pa.Field) -> Iterator[_ColumnPath]:
    yield _ColumnPath(field_index, (*parents, field.name), field.type)
    for child in field.type if pa.types.is_struct(field.type) else ():
        yield from _list_paths(field_index, (*parents, field.name), child)


def _supports_json_path(arrow_type: pa.DataType, path: str) -> bool:
    """Whether `path` can lead into a list, by an index, or into a map, by a key."""
    return pa.types.is_nested(arrow_type) and not pa.types.is_struct(arrow_type) and _has_path(arrow_type, path)


def _has_path(arrow_type: pa.DataType, path: str) -> bool:
    head, dot, tail = path.partition(".")
    if pa.types.is_struct(arrow_type):
        return path in arrow_type.names or (head in arrow_type.names and _has_path(arrow_type.field(head).type, tail))
    if pa.types.is_map(arrow_type):
        return True
    return pa.types.is_nested(arrow_type) and head.isdigit() and (not dot or _has_path(arrow_type.value_type, tail))
