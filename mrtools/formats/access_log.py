"""Reads Apache and nginx access logs, in the common or the combined format."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, repeat
from typing import Any

from mrtools.columns.batch import Batch
from mrtools.columns.buffers import allocate_int32s, allocate_int64s
from mrtools.columns.counters import StageCounters
from mrtools.columns.rows import Rows, make_rows, select_between, take_values
from mrtools.columns.schema import Column, ColumnReference, Schema
from mrtools.columns.strings import StringColumn
from mrtools.errors import quote_bytes
from mrtools.formats.base import SourceBatch, TextReader
from mrtools.formats.blocks import Block
from mrtools.formats.column_names import find_existing_column
from mrtools.formats.headerless import HeaderlessFraming
from mrtools.formats.input_config import InputConfig
from mrtools.formats.lazy_batch import LazyLinesBatch
from mrtools.kernels import access_log as kernels
from mrtools.kernels.times import MICROSECONDS
from mrtools.storage.source import open_split
from mrtools.storage.split import Split
from mrtools.storage.streams import ByteStream, ChunkStream, PeekableStream, read_chunks
lazy from mrtools.columns.text import decode_strings
lazy from mrtools.columns.times import format_times

FIELD_NAMES = ("host", "ident", "user", "time", "method", "path", "protocol", "status", "bytes", "referer", "agent")
# By the field at which a line fails: what was expected there.
_EXPECTED = {
    kernels.HOST: 'an access log line such as host - - [17/May/2015:10:05:03 +0000] "GET / HTTP/1.1" 200 512',
    kernels.TIME: "a time such as [17/May/2015:10:05:03 +0000]",
    kernels.METHOD: "a request in quotes after the time",
    kernels.STATUS: "a status code after the request",
    kernels.BYTES: 'a byte count or "-" after the status code',
    kernels.REFERER: "a closing quote at the end of the referer",
    kernels.AGENT: "a closing quote at the end of the user agent",
}


class _LogFraming(HeaderlessFraming):
    def is_seekable(self, source: Split) -> bool:
        with open_split(source, self.encoding) as stream:
            return super().is_seekable(source) and not stream.peek_bytes().startswith(b"\0")

    def convert_stream(self, stream: PeekableStream, split: Split) -> tuple[ByteStream, Split]:
        """Drop the NULs that truncation leaves in a file that is still open. There may be more than a line can hold."""
        if not stream.peek_bytes().startswith(b"\0"):
            return stream, split
        chunks = read_chunks(stream)
        first = next(filter(None, (chunk.lstrip(b"\0") for chunk in chunks)), b"")
        return ChunkStream(chain([first], chunks)), split


class _LogBatch(LazyLinesBatch):
    def read_field_lists(self) -> Iterable[list[str]]:
        return map(list, self._read_tuples())

    def read_row_objects(self, counters: StageCounters) -> tuple[SourceBatch, Iterable[Any]]:
        return self, map(dict, map(zip, repeat(FIELD_NAMES), self._read_tuples()))

    def _read_tuples(self) -> Iterator[tuple[str, ...]]:
        columns, _ = split_log_lines(self.get_lines().pack(), range(kernels.FIELD_COUNT))
        return zip(*map(decode_strings, columns), strict=True)


class AccessLogReader(TextReader):
    """Escapes inside quoted fields stay as the server wrote them."""

    def __init__(self, columns: tuple[ColumnReference, ...], config: InputConfig, mixes_files: bool) -> None:
        self._fields = [find_existing_column(column, FIELD_NAMES, "--log") for column in columns]
        self.framing, self.mixes_files = _LogFraming(config), mixes_files

    def read_schema(self, source: Split) -> Schema:
        return tuple(map(Column, FIELD_NAMES))

    def parse_block(self, block: Block, counters: StageCounters) -> Batch:
        batch = block.to_batch()
        lines, locator = batch.get_lines(), batch.locator
        columns, statuses = split_log_lines(lines, self._fields)
        if select_between(statuses, 0, kernels.BLANK):

            def describe_bad_row(row: int) -> str:
                found = quote_bytes(lines[row][:-1])
                return f"expected {_EXPECTED[statuses[row]]}, found {found}; read other formats with --regex, or use"

            counters.reject_rows(batch, select_between(statuses, 0, kernels.BLANK - 1), describe_bad_row)
            rows = select_between(statuses, kernels.VALID)
            lines, locator = lines.take(rows), locator.derive(partial(take_values, rows))
        parsed = _LogBatch(columns, locator, block.name, len(lines), lines.take)
        parsed.source_lines = lines
        return parsed


def split_log_lines(lines: StringColumn, fields: Sequence[int]) -> tuple[list[StringColumn], Rows]:
    """The `fields` of the valid lines among packed ones, and each line's status."""
    assert lines.offsets is not None
    capacity = min(len(lines), lines.measure_bytes() // kernels.MIN_LINE_BYTES) + 1
    slots = {field: capacity * index for index, field in enumerate({*fields} - {kernels.TIME})}
    starts, ends = allocate_int32s(capacity * len(slots)), allocate_int32s(capacity * len(slots))
    times, statuses = allocate_int64s(capacity), allocate_int32s(len(lines))
    slot_table = make_rows(slots.get(field, -1) for field in range(kernels.FIELD_COUNT))
    count = kernels.split_lines(lines.data, lines.offsets, slot_table, starts, ends, times, statuses)
    spans = StringColumn(lines.data, starts, ends)
    columns = {field: spans.slice(slot, slot + count) for field, slot in slots.items()}
    if kernels.TIME in fields:
        columns[kernels.TIME] = format_times(times[:count], MICROSECONDS, b"Z")
    return [columns[field] for field in fields], statuses
