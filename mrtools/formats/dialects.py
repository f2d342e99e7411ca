"""How records divide into fields. `Dialect` itself splits at every occurrence of one character."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from operator import methodcaller
from typing import NamedTuple

from mrtools.columns.batch import LineBatch, find_marks
from mrtools.columns.buffers import allocate_bytes, allocate_int32s, copy_padded
from mrtools.columns.locations import UNKNOWN_LOCATION, RowLocator
from mrtools.columns.rows import MAX_INT32, Rows, add_constant, add_values, select_between
from mrtools.columns.strings import StringColumn, join_fields
from mrtools.columns.text import decode_strings
from mrtools.formats.blocks import Framing
from mrtools.kernels import delimited as kernels
from mrtools.kernels import tokenize
from mrtools.kernels.constants import LF, SPACE

_DECODED_NAMES = 4096


class Records(LineBatch):
    """Records with all their fields. `separator` is the last byte of theirs."""

    def get_all_fields(self) -> StringColumn:
        """The fields of every record, one record after another."""
        marks = self._index.marks
        return self._decode_fields(self._trim_spans(add_constant(marks[:-1], 1), add_constant(marks[1:], 0)))

    def get_row_bounds(self) -> Rows:
        """Where each record starts in `get_all_fields`, and then the number of those."""
        return self._index.row_marks

    def get_span(self, first: int, last: int) -> StringColumn:
        span = super().get_span(first, last)
        return self._trim_spans(span.starts, span.ends)

    def get_field(self, index: int) -> StringColumn:
        return self._decode_fields(self.get_span(index, index))

    def get_line_offsets(self) -> Rows:
        """Where each record starts in `data`, and then `size`."""
        offsets = self._lines.offsets
        assert offsets is not None
        return offsets

    def _trim_spans(self, starts: Rows, ends: Rows) -> StringColumn:
        """The text between marks, without what belongs to no field. It may modify its arguments."""
        return StringColumn(self.data, starts, ends)

    def _decode_fields(self, spans: StringColumn) -> StringColumn:
        return spans


class _MultiByteRecords(Records):
    def __init__(self, data: memoryview, size: int, row_count: int | None, locator: RowLocator, separator: bytes):
        super().__init__(data, size, row_count, locator, separator[-1])
        self._separator_bytes = separator

    def _find_marks(self) -> Rows:
        marks, separator = find_marks(self.data, self.size, LF, LF, self.separator), self._separator_bytes
        return marks[: kernels.filter_separator_marks(self.data, marks, copy_padded(separator), len(separator))]

    def _trim_spans(self, starts: Rows, ends: Rows) -> StringColumn:
        kernels.trim_separators(self.data, ends, len(self._separator_bytes))
        return StringColumn(self.data, starts, ends)


class _WordIndex(NamedTuple):
    starts: Rows
    ends: Rows
    row_bounds: Rows
    line_offsets: Rows


class _WordRecords(Records):
    """Lines whose fields are separated by runs of blanks, as in awk. Fields beyond `max_width` are not indexed."""

    min_width = max_width = 0

    def __init__(self, data: memoryview, size: int, row_count: int | None, locator: RowLocator, max_width: int):
        super().__init__(data, size, row_count, locator, SPACE)
        self.max_width = max_width

    @cached_property
    def _words(self) -> _WordIndex:
        capacity = min(self.size // 2, len(self) * self.max_width) + 1
        index = _WordIndex(*map(allocate_int32s, (capacity, capacity, len(self) + 1, len(self) + 1)))
        scratch = allocate_bytes(tokenize.FLAG_COUNT), allocate_int32s(tokenize.FLAG_COUNT + 4)
        kernels.index_words(self.data, self.size, self.max_width, *scratch, *index)
        return index

    @cached_property
    def _lines(self) -> StringColumn:
        return StringColumn.from_offsets(self.data, self._words.line_offsets)

    def get_all_fields(self) -> StringColumn:
        starts, ends, row_bounds, _ = self._words
        return StringColumn(self.data, starts[: row_bounds[-1]], ends[: row_bounds[-1]])

    def get_field(self, index: int) -> StringColumn:
        assert index < self.max_width
        field = StringColumn(self.data, allocate_int32s(len(self)), allocate_int32s(len(self)))
        starts, ends, row_bounds, _ = self._words
        kernels.extract_word(starts, ends, row_bounds, index, field.starts, field.ends)
        return field

    def get_widths(self) -> Rows:
        return add_values(self._words.row_bounds[1:], self._words.row_bounds[:-1], -1)

    def select_blank(self) -> Rows:
        return select_between(self.get_widths(), 0, 0)


class FieldNames:
    """The fields of one record as text, decoded anew by each iteration."""

    def __init__(self, fields: StringColumn) -> None:
        self._fields = fields

    def __len__(self) -> int:
        return len(self._fields)

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), _DECODED_NAMES):
            yield from decode_strings(self._fields.slice(start, start + _DECODED_NAMES))


class Dialect:
    has_quotes = False
    trims = False
    """Whether fields lose the spaces around them."""

    def __init__(self, separator: str) -> None:
        self.separator, self.separator_bytes = separator, os.fsencode(separator)

    def make_framing(self) -> Framing:
        return Framing()

    def resolve_for_header(self, header: bytes) -> Dialect:
        """The dialect of a header and the rows under it."""
        return self

    def split_records(
        self, data: memoryview, size: int, line_count: int | None, locator: RowLocator, max_width: int
    ) -> Records:
        """The result need not have the fields beyond `max_width`."""
        if len(self.separator_bytes) > 1:
            return _MultiByteRecords(data, size, line_count, locator, self.separator_bytes)
        return Records(data, size, line_count, locator, self.separator_bytes[0])

    def split_record(self, record: bytes) -> Records:
        """One record without its LF."""
        return self.split_records(copy_padded(record + b"\n"), len(record) + 1, None, UNKNOWN_LOCATION, MAX_INT32)

    def split_names(self, record: bytes) -> FieldNames:
        return FieldNames(self.split_record(record).get_all_fields())

    def read_field_lists(self, bare_lines: StringColumn) -> Iterable[list[str]]:
        return map(methodcaller("split", self.separator), decode_strings(bare_lines))

    def join_record(self, fields: Sequence[StringColumn]) -> StringColumn:
        return join_fields(fields, b"\n", self.separator_bytes)

    def select_empty(self, spans: StringColumn, allows_spaces: bool) -> Rows:
        """The rows in which every field is empty."""
        rows, separator = allocate_int32s(len(spans)), self.separator_bytes
        arguments = spans.data, spans.starts, spans.ends, copy_padded(separator), len(separator)
        return rows[: kernels.select_empty_fields(*arguments, allows_spaces, self.has_quotes, rows)]


class BlankDialect(Dialect):
    def __init__(self) -> None:
        super().__init__(" ")

    def split_records(
        self, data: memoryview, size: int, line_count: int | None, locator: RowLocator, max_width: int
    ) -> Records:
        return _WordRecords(data, size, line_count, locator, max_width)

    def read_field_lists(self, bare_lines: StringColumn) -> Iterable[list[str]]:
        return (list(filter(None, line.replace("\t", " ").split(" "))) for line in decode_strings(bare_lines))
