"""Parquet output. Tasks convert their batches to Arrow IPC messages, from which one caller makes row groups."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import reduce
from io import BufferedReader, RawIOBase
from itertools import chain

import pyarrow as pa
lazy import pyarrow.compute
lazy from pyarrow import _parquet  # pyarrow.parquet also imports the cloud file systems, which take 15 MB.

from mrtools.columns.batch import Batch
from mrtools.columns.counters import StageCounters
from mrtools.columns.rows import add_constant, add_values
from mrtools.columns.schema import ColumnType, Schema
from mrtools.columns.strings import StringColumn
from mrtools.config import SPARE_BYTES, Resources
from mrtools.errors import JobError, quote_bytes
from mrtools.formats.base import WriteBytes
from mrtools.formats.writers.arrow_arrays import choose_arrow_type, convert_strings, find_invalid_value, wrap_int32s
from mrtools.formats.writers.base import TableWriter, make_encoding_error, verify_names
from mrtools.storage.streams import ChunkStream

# Row groups are cut by content alone, so that the file does not depend on -S, the workers or the splits.
ROW_GROUP_BYTES = 4 << 20
_PAGE_BYTES = 256 << 10
_VALUE_OVERHEAD_BYTES = 8


class ParquetWriter(TableWriter):
    schema: Schema
    reserved_bytes = SPARE_BYTES

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        verify_names(schema, "Parquet")
        self._file_schema = pa.schema([(column.name, choose_arrow_type(column)) for column in schema])
        # A last column has the size of each row.
        self._message_schema = self._file_schema.append(pa.field("", pa.int32()))
        # pyarrow reads the value in a directory's name as a dictionary, and refuses a column of another type.
        self._stored_schema = pa.schema(
            field.with_type(pa.dictionary(pa.int32(), field.type))
            if column.is_partition_key and field.type == pa.string()
            else field
            for column, field in zip(schema, self._file_schema, strict=True)
        )

    def encode_batch(self, batch: Batch, counters: StageCounters) -> memoryview:
        columns = self.get_columns(batch)
        arrays = [self._convert_column(index, strings) for index, strings in enumerate(columns)]
        sizes = reduce(add_values, (strings.get_lengths() for strings in columns))
        arrays.append(wrap_int32s(add_constant(sizes, _VALUE_OVERHEAD_BYTES * len(columns))))
        return memoryview(pa.RecordBatch.from_arrays(arrays, schema=self._message_schema).serialize()).cast("B")

    def write_file(self, encoded: Iterable[bytes | memoryview], write: WriteBytes, resources: Resources) -> None:
        sink = _OutputFile(write)
        writer = _parquet.ParquetWriter(
            sink,
            self._stored_schema,
            use_dictionary=True,
            compression="zstd",
            version="2.6",
            write_statistics=True,
            data_page_size=_PAGE_BYTES,
            dictionary_pagesize_limit=_PAGE_BYTES,
            data_page_version="1.0",
            writer_engine_version="V2",
        )
        try:
            for batches in _split_row_groups(self._read_messages(encoded)):
                table = pa.Table.from_batches(batches).remove_column(len(self.schema)).combine_chunks()
                batches.clear()
                writer.write_table(table.cast(self._stored_schema), len(table))
                del table
        except BaseException:
            sink.discard_output()  # A footer would make the rows so far look like a whole file.
            raise
        finally:
            writer.close()

    def _convert_column(self, index: int, strings: StringColumn) -> pa.Array:
        column, arrow_type = self.schema[index], self._file_schema.field(index).type
        try:
            return convert_strings(strings, column, arrow_type)
        except pa.ArrowInvalid:
            value = find_invalid_value(strings, column, arrow_type)
        if value.decode(errors="replace").encode() != value:
            raise make_encoding_error((column,), [strings], "Parquet")
        has_fraction = column.type is ColumnType.DECIMAL and b"." in value
        remedy = "limit its decimals with --round, or " if has_fraction else ""
        raise JobError(
            f'the value {quote_bytes(value)} of column "{column.name}" does not fit its Parquet type, {arrow_type}; '
            f"{remedy}write CSV or JSON"
        )

    def _read_messages(self, encoded: Iterable[bytes | memoryview]) -> Iterator[pa.RecordBatch]:
        chunks = chain([self._message_schema.serialize().to_pybytes()], filter(None, encoded))
        yield from pa.ipc.open_stream(BufferedReader(_InputFile(ChunkStream(chunks))))


def _split_row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    """Each group ends with the row that brings it to ROW_GROUP_BYTES."""
    group: list[pa.RecordBatch] = []
    free_bytes = ROW_GROUP_BYTES
    for batch in batches:
        while len(batch):
            sums = pa.compute.cumulative_sum(batch.columns[-1].cast(pa.int64()))
            row_ends = memoryview(sums.buffers()[1]).cast("B")[: 8 * len(sums)].cast("q")
            row_count = min(len(batch), bisect_left(row_ends, free_bytes) + 1)
            group.append(batch.slice(0, row_count))
            batch, free_bytes = batch.slice(row_count), free_bytes - row_ends[row_count - 1]
            if free_bytes <= 0:
                yield group
                group, free_bytes = [], ROW_GROUP_BYTES
    if group:
        yield group


class _InputFile(RawIOBase):
    def __init__(self, stream: ChunkStream) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        return self._stream.read_into(buffer) or 0


class _OutputFile(RawIOBase):
    def __init__(self, write: WriteBytes) -> None:
        self._write = write

    def writable(self) -> bool:
        return True

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._write(data)
        return len(data)

    def discard_output(self) -> None:
        self._write = len
