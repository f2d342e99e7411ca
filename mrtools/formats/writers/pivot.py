"""`--pivot`: one column for each value of a field. The columns are known only after the last row, so it is a writer."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from mrtools.columns.batch import Batch, ColumnBatch, RawText
from mrtools.columns.counters import StageCounters
from mrtools.columns.hash_table import GroupHashTable
from mrtools.columns.rows import add_values, expand_bounds, make_sequence
from mrtools.columns.schema import Schema
from mrtools.columns.sort_keys import pack_fields
from mrtools.columns.strings import ConstantColumn, StringColumn
from mrtools.config import Resources
from mrtools.errors import JobError
from mrtools.formats.base import WriteBytes, Writer
from mrtools.formats.blocks import reassemble_lines
from mrtools.formats.writers.packed import PackedRowWriter
from mrtools.kernels.rows import put_values
from mrtools.storage.scratch import ScratchFile

MAX_PIVOT_COLUMNS = 10_000
# Each column costs some Python in every batch, so the batches of a wide table have at least this many rows.
_MIN_BATCH_ROWS = 64


class PivotWriter(PackedRowWriter):
    """Its rows have the `schema`: a key, the pivot field and one result. Those with one key are adjacent."""

    def __init__(self, schema: Schema, make_writer: Callable[[Schema], Writer]) -> None:
        super().__init__(len(schema))
        self._schema, self._make_writer, self._key_width = schema, make_writer, len(schema) - 2
        self._notices: list[str] = []

    def write_file(self, encoded: Iterable[bytes | memoryview], write: WriteBytes, resources: Resources) -> None:
        with ScratchFile(resources.scratch, anonymous=True) as spool:
            for chunk in encoded:
                spool.write(chunk)
            names = self._list_names(self._read_rows(spool, resources))
            result_column, counters = self._schema[-1], StageCounters()
            columns = (result_column._replace(name=os.fsdecode(name)) for name in names.get_keys().to_list())
            writer = self._make_writer((*self._schema[: self._key_width], *columns))
            groups = self._align_groups(self._read_rows(spool, resources))
            batches = (wide for rows in groups for wide in self._pivot_rows(rows, names, resources.block_bytes))
            writer.write_file((writer.encode_batch(batch, counters) for batch in batches), write, resources)
        self._notices = writer.format_notices(counters.counts)

    def format_notices(self, counts: Counter[str]) -> list[str]:
        return self._notices

    def _read_rows(self, spool: ScratchFile, resources: Resources) -> Iterator[Batch]:
        lines = reassemble_lines(map(RawText, spool.read_chunks(0, spool.size)), resources.block_bytes)
        return map(self.decode_lines, lines)

    def _list_names(self, batches: Iterable[Batch]) -> GroupHashTable:
        """The pivot field's values, numbered in byte order."""
        found, ordered = GroupHashTable(), GroupHashTable()
        for batch in batches:
            found.find_or_insert(batch.get_field(self._key_width))
            if len(found) > MAX_PIVOT_COLUMNS:
                raise JobError(
                    f'--pivot: "{self._schema[-2].name}" has more than {MAX_PIVOT_COLUMNS:,} values, and each would be '
                    "a column; move it to -k, or select fewer values with --where"
                )
        ordered.find_or_insert(StringColumn.from_values(sorted(found.get_keys().to_list())))
        return ordered

    def _align_groups(self, batches: Iterable[Batch]) -> Iterator[list[StringColumn]]:
        """The rows as columns, cut only where the key changes."""
        pending: list[StringColumn] = []
        for batch in batches:
            columns = [*map(batch.get_field, range(len(self._schema)))]
            if pending:
                columns = [StringColumn.concat(pair) for pair in zip(pending, columns, strict=True)]
            row_count = len(columns[0])
            if last_start := pack_fields(columns[: self._key_width], row_count).find_run_bounds()[-2]:
                yield [column.slice(0, last_start) for column in columns]
            pending = [column.slice(last_start, row_count) for column in columns]
        if pending:
            yield pending

    def _pivot_rows(self, columns: list[StringColumn], names: GroupHashTable, block_bytes: int) -> Iterator[Batch]:
        *keys, pivot_values, results = columns
        bounds = pack_fields(keys, len(results)).find_run_bounds()
        column_ids, group_ids = names.find(pivot_values), expand_bounds(bounds)
        cells = StringColumn.concat([ConstantColumn(b"", 1), results])  # Row 0 is for a missing result.
        step = max(_MIN_BATCH_ROWS, block_bytes // (4 * len(names)))
        for first in range(0, len(bounds) - 1, step):
            height = min(step, len(bounds) - 1 - first)
            start, stop = bounds[first], bounds[first + height]
            indexes = add_values(group_ids[start:stop], column_ids[start:stop], height)
            matrix = make_sequence(first + height * len(names), 0, 0)
            put_values(make_sequence(stop - start, start + 1), indexes, 0, matrix)
            wide = [cells.take(matrix[offset : offset + height]) for offset in range(first, len(matrix), height)]
            yield ColumnBatch([*(key.take(bounds[first : first + height]) for key in keys), *wide])
