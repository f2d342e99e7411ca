"""Reads Parquet by row group, and only the columns in use. Importing this module does not import pyarrow."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from operator import call

from mrtools.columns.batch import Batch
from mrtools.columns.counters import StageCounters
from mrtools.columns.schema import Column, ColumnReference, ColumnType, Schema
from mrtools.config import Resources
from mrtools.errors import translate_os_errors
from mrtools.formats.base import BYTES_READ, RECORDS_READ, Reader
from mrtools.formats.input_config import InputConfig
from mrtools.pipeline import Pipeline
from mrtools.storage.file_stream import FileStream
from mrtools.storage.signatures import PARQUET_SIGNATURE
from mrtools.storage.source import open_file, record_input
from mrtools.storage.split import Split
from mrtools.storage.urls import is_url
lazy from mrtools.formats.parquet_file import ParquetFile, copy_stream
lazy from mrtools.formats.parquet_scan import ParquetScan
lazy from mrtools.storage.scratch import ScratchFile


def is_parquet_input(source: Split) -> bool:
    """Whether a whole input starts as Parquet does. A pipe must come from `peek_input`, or it counts as text."""
    if source.size is None and not source.replay and not is_url(source.path):
        return False
    with record_input(source), translate_os_errors(source.name), open_file(source) as file:
        stream = FileStream(file, source)
        head = stream.peek_bytes(lambda head: not PARQUET_SIGNATURE[:-1].startswith(head))
    return head.startswith(PARQUET_SIGNATURE)


def spool_input(source: Split, path: str) -> Split:
    """`source`, or if it cannot seek to the footer, a copy of it in the new file `path`."""
    if source.size is not None:
        return source
    with ScratchFile(path) as file:
        return Split(source.name, path, copy_stream(source, file))


class ParquetReader(Reader):
    """A split is whole row groups. Its `header` is their first index, the index after them, and the file's size."""

    def __init__(self, columns: tuple[ColumnReference, ...], config: InputConfig, mixes_files: bool) -> None:
        self._columns = columns

    def read_batches(self, splits: Iterable[Split], resources: Resources, counters: StageCounters) -> Pipeline[Batch]:
        def read_split(split: Split) -> Iterator[Callable[[], Iterable[Batch]]]:
            first, stop, file_size = map(int, split.header) if split.header else (0, None, split.size)
            file = ParquetFile(split._replace(start=None, size=file_size), resources.scratch)
            scan = ParquetScan(file, self._columns, resources)
            for index, group in [*enumerate(file.row_groups)][first:stop]:
                counters.add_count(RECORDS_READ, group.row_count)
                counters.add_count(BYTES_READ, group.size)
                yield from scan.read_row_group(index)

        return Pipeline.of(chain.from_iterable(map(read_split, splits))).flat_map(call)

    def create_splits(self, sources: Sequence[Split], split_bytes: int, spool_directory: str) -> Iterator[Split]:
        for number, source in enumerate(sources):
            # Several splits share the copy, so none `is_spooled`, which would have its task remove the file.
            source = spool_input(source, f"{spool_directory}/input-{number}")
            groups = ParquetFile(source, spool_directory).row_groups if (source.size or 0) > split_bytes else []
            if len(groups) < 2:
                yield source
                continue
            first = size = 0
            for stop, group in enumerate(groups, 1):
                size += group.size
                if size >= split_bytes or stop == len(groups):
                    header = tuple(b"%d" % value for value in (first, stop, source.size or 0))
                    yield source._replace(start=groups[first].offset, size=max(size, 1), header=header)
                    first, size = stop, 0

    def must_spool(self, source: Split, split_bytes: int, total_bytes: int) -> bool:
        return source.size is None

    def read_schema(self, source: Split) -> Schema:
        """The top-level columns. Pass a stream through `spool_input` first, since the schema is at its end."""
        assert source.size is not None
        return tuple(
            Column(field.name, ColumnType.ARROW, field.type) for field in ParquetFile(source, os.devnull).schema
        )

    def read_column_types(self, source: Split) -> Schema:
        """Like `read_schema`, for the columns in use, which may be nested members."""
        assert source.size is not None
        return ParquetScan(ParquetFile(source, os.devnull), self._columns, Resources(1, 0, os.devnull)).schema
