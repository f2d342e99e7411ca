"""One Parquet file, read through the storage layer, which checks that it does not change meanwhile."""

import io
import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple, Protocol

import pyarrow as pa
from pyarrow import _parquet  # pyarrow.parquet also imports the cloud file systems, which take 15 MB.

from mrtools.errors import JobError, quote_bytes, translate_os_errors
from mrtools.storage.file_stream import FileStream
from mrtools.storage.scratch import ScratchFile
from mrtools.storage.signatures import PARQUET_SIGNATURE
from mrtools.storage.source import open_file, open_split
from mrtools.storage.split import Split
from mrtools.storage.streams import read_chunks

# Arrow's default allocator keeps some 40 MB more.
_MEMORY_POOL = pa.system_memory_pool()
# Column chunks are streamed through buffers, so that a row group need not fit in memory.
_TOTAL_BUFFER_BYTES, _MIN_BUFFER_BYTES, _MAX_BUFFER_BYTES = 1 << 20, 4 << 10, 1 << 20
# Arrow collects all distinct values of a chunk that it reads as a dictionary, so the chunk must be mostly indexes.
_MAX_DICTIONARY_BYTES, _MAX_INDEX_BYTES, _MAX_DICTIONARY_CHUNK_BYTES = 1 << 20, 2, 8 << 20
# Arrow holds about three pages for each open column: a compressed one, a decompressed one and the dictionary.
_PAGES_PER_COLUMN, _USUAL_PAGE_BYTES = 3, 1 << 20
_SPOOLED_BATCH_BYTES = 2 << 20


class RowGroup(NamedTuple):
    first_row: int
    row_count: int
    offset: int
    size: int


def copy_stream(source: Split, target: ScratchFile) -> int:
    """Copy an input's undecoded bytes, and return their count."""
    with translate_os_errors(source.name), open_file(source) as file:
        for chunk in read_chunks(FileStream(file, source)):
            target.write(chunk)
    return target.size


class _RangeFile(io.RawIOBase):
    """Opens the input for each read, so it needs no closing."""

    def __init__(self, source: Split, scratch_directory: str) -> None:
        self._source, self._offset = source, 0
        self._copy = ScratchFile(scratch_directory, anonymous=True) if source.size is None else None
        self._size = copy_stream(source, self._copy) if self._copy else source.size or 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._offset = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._offset, os.SEEK_END: self._size}[whence]
        return self._offset

    def read(self, size: int | None = -1) -> bytes:
        start, size = self._offset, max(0, min(size or 0, self._size - self._offset))
        self._offset += size
        if self._copy:
            return self._copy.read(start, size)
        data = bytearray(size)
        with open_split(self._source._replace(start=start, size=size)) as stream:
            stream.read_into(memoryview(data))
        return data  # type: ignore[return-value]


class ParquetFile:
    def __init__(self, source: Split, scratch_directory: str) -> None:
        self.name, self._scratch_directory = source.name, scratch_directory
        self._file = pa.PythonFile(_RangeFile(source, scratch_directory), "r")
        with self.translate_errors():
            reader = self._open_reader()
            self._metadata, self.schema = reader.metadata, reader.schema_arrow
            self.leaf_paths: list[list[str]] = reader.column_paths

    @cached_property
    def row_groups(self) -> list[RowGroup]:
        groups, first_row = [], 0
        for group in map(self._metadata.row_group, range(self._metadata.num_row_groups)):
            chunks = [*map(group.column, range(group.num_columns))]
            offset = min((chunk.dictionary_page_offset or chunk.data_page_offset for chunk in chunks), default=0)
            groups.append(RowGroup(first_row, group.num_rows, offset, sum(c.total_compressed_size for c in chunks)))
            first_row += group.num_rows
        return groups

    def estimate_row_bytes(self, group_index: int, leaves: Sequence[int]) -> int:
        """The mean size of a row's values in these leaf columns, once decompressed."""
        group = self._metadata.row_group(group_index)
        size = sum(chunk.total_uncompressed_size + 8 * chunk.num_values for chunk in map(group.column, leaves))
        return int(size // max(1, group.num_rows))

    def open_row_group(self, group_index: int, leaves: Sequence[int], max_page_bytes: int) -> RowGroupReader:
        """If the pages of all these columns would take over `max_page_bytes`, they are read in several passes."""
        group, passes, page_bytes = self._metadata.row_group(group_index), list[list[int]](), 0
        for _, column_leaves in groupby(leaves, lambda leaf: self.leaf_paths[leaf][0]):
            added = list(column_leaves)
            sizes = (min(group.column(leaf).total_uncompressed_size, _USUAL_PAGE_BYTES) for leaf in added)
            added_bytes = _PAGES_PER_COLUMN * sum(sizes)
            if not passes or page_bytes + added_bytes > max_page_bytes:
                passes.append([])
                page_bytes = 0
            passes[-1] += added
            page_bytes += added_bytes
        if len(passes) < 2:
            return self._open_columns(group_index, leaves)
        batch_rows = max(1, _SPOOLED_BATCH_BYTES // max(1, self.estimate_row_bytes(group_index, leaves)))
        row_counts = [min(batch_rows, group.num_rows - row) for row in range(0, group.num_rows, batch_rows)]
        readers = (self._open_columns(group_index, pass_leaves) for pass_leaves in passes)
        return _SpooledReader(readers, row_counts, self._scratch_directory)

    def _open_columns(self, group_index: int, leaves: Sequence[int]) -> RowGroupReader:
        group = self._metadata.row_group(group_index)
        with self.translate_errors():
            reader = self._open_reader(
                metadata=self._metadata,
                read_dictionary=[leaf for leaf in leaves if self._should_use_dictionary(leaf, group.column(leaf))],
                buffer_size=max(_MIN_BUFFER_BYTES, min(_MAX_BUFFER_BYTES, _TOTAL_BUFFER_BYTES // max(1, len(leaves)))),
            )
        return _DirectReader(self, reader, group_index, leaves)

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            self._verify_signature()
            cause = " ".join(str(error).split()).rstrip(".")
            raise JobError(f"{self.name}: cannot read it as Parquet ({cause}); is it truncated or corrupt?") from None

    def _verify_signature(self) -> None:
        if not PARQUET_SIGNATURE.startswith(head := self._file.read_at(len(PARQUET_SIGNATURE), 0)):
            raise JobError(
                f"{self.name}: the file starts with {quote_bytes(head)} and is not Parquet, so the inputs' formats "
                "differ; convert it with mr-map --to parquet"
            ) from None

    def _open_reader(self, **options: Any) -> _parquet.ParquetReader:
        reader = _parquet.ParquetReader(memory_pool=_MEMORY_POOL)
        # In nanoseconds, the INT96 timestamps of Spark and Hive would overflow outside the years 1677 to 2262.
        reader.open(
            self._file,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",
            page_checksum_verification=True,
            arrow_extensions_enabled=True,
            **options,
        )
        return reader

    def _should_use_dictionary(self, leaf: int, chunk: _parquet.ColumnChunkMetaData) -> bool:
        max_bytes = min(_MAX_DICTIONARY_BYTES + _MAX_INDEX_BYTES * chunk.num_values, _MAX_DICTIONARY_CHUNK_BYTES)
        return bool(
            len(self.leaf_paths[leaf]) == 1
            and chunk.physical_type == "BYTE_ARRAY"
            and self._metadata.schema.column(leaf).logical_type.type in ("STRING", "NONE")
            and any(encoding.endswith("_DICTIONARY") for encoding in chunk.encodings)
            and not any(encoding.startswith("DELTA") for encoding in chunk.encodings)
            and chunk.total_uncompressed_size <= max_bytes
        )


class RowGroupReader(Protocol):
    def read_rows(self, row_count: int) -> pa.RecordBatch:
        """The next rows. The row group must have that many left."""


class _SpooledReader:
    """Copies the columns of one reader after another to a file, and then puts the rows together again."""

    def __init__(self, readers: Iterator[RowGroupReader], row_counts: Sequence[int], scratch_directory: str) -> None:
        self._file = ScratchFile(scratch_directory, anonymous=True)
        self._extents: deque[list[tuple[int, int]]] = deque([] for _ in row_counts)
        self._pending: list[pa.RecordBatch] = []
        for reader in readers:
            for extents, row_count in zip(self._extents, row_counts, strict=True):
                batch, sink = reader.read_rows(row_count), io.BytesIO()
                with pa.ipc.new_stream(sink, batch.schema) as writer:
                    writer.write_batch(batch)
                extents.append((self._file.size, sink.tell()))
                self._file.write(sink.getbuffer())
            del reader

    def read_rows(self, row_count: int) -> pa.RecordBatch:
        while sum(map(len, self._pending)) < row_count:
            parts = [
                pa.ipc.open_stream(self._file.read(*extent)).read_next_batch() for extent in self._extents.popleft()
            ]
            schema = pa.schema([field for part in parts for field in part.schema])
            self._pending.append(pa.RecordBatch.from_arrays([c for part in parts for c in part.columns], schema=schema))
        *batches, last = self._pending
        last_rows = row_count - sum(map(len, batches))
        self._pending = [last.slice(last_rows)]
        return pa.concat_batches([*batches, last.slice(0, last_rows)], _MEMORY_POOL)


class _DirectReader:
    def __init__(self, file: ParquetFile, reader: Any, group_index: int, leaves: Sequence[int]) -> None:
        self._file, self._reader, self._group_index, self._leaves = file, reader, group_index, list(leaves)
        self._batches: Iterator[pa.RecordBatch] | None = None

    def read_rows(self, row_count: int) -> pa.RecordBatch:
        with self._file.translate_errors():
            self._reader.set_batch_size(row_count)
            self._batches = self._batches or self._reader.iter_batches(
                row_count, [self._group_index], self._leaves, False
            )
            batch = next(self._batches, None)
            if batch is None or len(batch) != row_count:
                raise pa.ArrowInvalid(f"row group {self._group_index + 1} has fewer rows than the footer states")
        return batch
