"""A batch of records, either still as lines or already as columns. Operators read both alike."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

from mrtools.columns.buffers import allocate_bytes, allocate_int32s, copy_padded
from mrtools.columns.locations import UNKNOWN_LOCATION, RowLocator
from mrtools.columns.rows import (
    NO_ROWS,
    Rows,
    add_constant,
    add_values,
    make_sequence,
    select_between,
    select_others,
    take_values,
)
from mrtools.columns.strings import ConstantColumn, StringColumn, join_fields, join_rows, trim_ends
from mrtools.kernels import tokenize
from mrtools.kernels.constants import LF, TAB


class Batch(ABC):
    """Records with fields counted from 0. A batch is immutable, and its fields may hold any byte."""

    locator: RowLocator
    min_width: int
    max_width: int
    """Bounds on the number of fields in a record."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def get_field(self, index: int) -> StringColumn:
        """One field of each record; empty where the record has fewer."""

    @abstractmethod
    def get_lines(self) -> StringColumn:
        """Each record's text with its final LF: as it was read, or else its fields with tabs between them."""

    def describe_field(self, index: int) -> str:
        """The field as the user knows it, for a message."""
        return f"field {index + 1}"

    def get_widths(self) -> Rows:
        return make_sequence(len(self), self.max_width, 0)

    def get_bare_lines(self) -> StringColumn:
        """Each record's text without its final LF."""
        return trim_ends(self.get_lines(), 1)

    def get_text(self) -> memoryview:
        return self.get_lines().get_bytes()

    def split_first_field(self) -> tuple[StringColumn, StringColumn]:
        """Each line up to its first tab, and the rest of it with the LF."""
        lines = self.get_lines()
        field_ends = allocate_int32s(len(self))
        tokenize.find_first_field_ends(lines.data, lines.starts, lines.ends, field_ends)
        return StringColumn(lines.data, lines.starts, field_ends), StringColumn(lines.data, field_ends, lines.ends)

    def select_by_width(self, low: int, high: int) -> Rows:
        """The records that have from `low` to `high` fields."""
        if high < self.min_width or low > self.max_width:
            return NO_ROWS
        return select_between(self.get_widths(), low, min(high, self.max_width))

    def select_blank(self) -> Rows:
        """The records that are blank lines."""
        return NO_ROWS if self.min_width > 1 else select_between(self.get_lines().get_lengths(), 1, 1)

    def take(self, rows: Rows) -> Batch:
        return _Selection(self, rows)

    def drop(self, rows: Rows) -> Batch:
        """The batch without a selection of its records."""
        return self.take(select_others(rows, len(self))) if rows else self

    def to_line_batch(self) -> LineBatch:
        """The records' lines, split at tabs. No line may hold an LF besides its last byte."""
        lines = self.get_lines().pack()
        return LineBatch(lines.data[lines.starts[0] if lines else 0 :], lines.measure_bytes(), len(lines), self.locator)


def find_marks(data: memoryview, size: int, low: int, high: int, extra: int) -> Rows:
    """-1, and then the offset of each byte in data[:size] that is from `low` to `high`, or is `extra`."""
    marks = allocate_int32s(size + 72)
    return marks[: tokenize.find_marks(data, size, low, high, extra, allocate_bytes(tokenize.FLAG_COUNT), marks)]


class _FieldIndex(NamedTuple):
    marks: Rows
    row_marks: Rows
    min_width: int
    max_width: int


class LineBatch(Batch):
    """The LF-terminated lines in data[:size], whose fields end at a separator. They are split on demand."""

    def __init__(
        self,
        data: memoryview,
        size: int,
        row_count: int | None,
        locator: RowLocator = UNKNOWN_LOCATION,
        separator: int = TAB,
    ) -> None:
        self.data, self.size, self.locator, self.separator = data, size, locator, separator
        self._row_count = row_count

    @staticmethod
    def from_text(text: bytes | memoryview, locator: RowLocator = UNKNOWN_LOCATION) -> LineBatch:
        """A batch over a copy of whole lines."""
        return LineBatch(copy_padded(text), len(text), None, locator)

    def _find_marks(self) -> Rows:
        return find_marks(self.data, self.size, LF, LF, self.separator)

    @cached_property
    def _index(self) -> _FieldIndex:
        assert not self.size or self.data[self.size - 1] == LF
        marks, row_marks = self._find_marks(), allocate_int32s(len(self) + 1)
        return _FieldIndex(marks, row_marks, *tokenize.index_rows(self.data, marks, row_marks))

    @cached_property
    def _lines(self) -> StringColumn:
        index = vars(self).get("_index")
        ends = take_values(index.marks, index.row_marks) if index else find_marks(self.data, self.size, LF, LF, LF)
        return StringColumn.from_offsets(self.data, add_constant(ends, 1))

    @property
    def min_width(self) -> int:  # type: ignore[override]
        return self._index.min_width

    @property
    def max_width(self) -> int:  # type: ignore[override]
        return self._index.max_width

    def __len__(self) -> int:
        if self._row_count is None:
            self._row_count = count_lines(self.get_text())
        return self._row_count

    def __bool__(self) -> bool:
        return self.size > 0

    def get_span(self, first: int, last: int) -> StringColumn:
        """Fields `first` to `last`, as far as each record has them, with the separators between them."""
        starts, ends = allocate_int32s(len(self)), allocate_int32s(len(self))
        tokenize.extract_span(self._index.marks, self._index.row_marks, first, last, starts, ends)
        return StringColumn(self.data, starts, ends)

    def get_field(self, index: int) -> StringColumn:
        return self.get_span(index, index)

    def get_lines(self) -> StringColumn:
        return self._lines

    def get_widths(self) -> Rows:
        return add_values(self._index.row_marks[1:], self._index.row_marks[:-1], -1)

    def get_text(self) -> memoryview:
        return self.data[: self.size]

    def to_line_batch(self) -> LineBatch:
        return self if self.separator == TAB else LineBatch(self.data, self.size, len(self), self.locator)


class ColumnBatch(Batch):
    """Records as columns. Their text is made on demand, unless the `lines` that they were parsed from are given."""

    def __init__(
        self, columns: Sequence[StringColumn], locator: RowLocator = UNKNOWN_LOCATION, lines: StringColumn | None = None
    ) -> None:
        self.columns, self.locator, self.source_lines = columns, locator, lines
        self.min_width = self.max_width = len(columns)
        self._row_count = len(columns[0] if lines is None else lines)

    def __len__(self) -> int:
        return self._row_count

    def get_field(self, index: int) -> StringColumn:
        return self.columns[index] if index < len(self.columns) else ConstantColumn(b"", len(self))

    def get_lines(self) -> StringColumn:
        return join_fields(self.columns, b"\n") if self.source_lines is None else self.source_lines

    def split_first_field(self) -> tuple[StringColumn, StringColumn]:
        if self.source_lines is not None:
            return super().split_first_field()
        first, *others = self.columns
        if all(isinstance(column, ConstantColumn) for column in others):
            return first, ConstantColumn(b"".join(b"\t" + column[0] for column in others) + b"\n", len(self))
        return first, join_rows([*(segment for column in others for segment in (b"\t", column)), b"\n"])

    def take(self, rows: Rows) -> Batch:
        lines = None if self.source_lines is None else self.source_lines.take(rows)
        columns = [column.take(rows) for column in self.columns]
        return ColumnBatch(columns, self.locator.derive(partial(take_values, rows)), lines)


class _Selection(Batch):
    def __init__(self, whole: Batch, rows: Rows) -> None:
        self._whole, self._rows = whole, rows
        self.locator = whole.locator.derive(partial(take_values, rows))

    @property
    def min_width(self) -> int:  # type: ignore[override]
        return self._whole.min_width

    @property
    def max_width(self) -> int:  # type: ignore[override]
        return self._whole.max_width

    def __len__(self) -> int:
        return len(self._rows)

    def get_field(self, index: int) -> StringColumn:
        return self._whole.get_field(index).take(self._rows)

    def get_lines(self) -> StringColumn:
        return self._whole.get_lines().take(self._rows)

    def get_widths(self) -> Rows:
        return take_values(self._whole.get_widths(), self._rows)

    def take(self, rows: Rows) -> Batch:
        return _Selection(self._whole, take_values(self._rows, rows))


class RawText(Batch):
    """Output that need not end with a line: a program's, or part of a result too long to hold. It is only written.

    `mrtools.formats.blocks.reassemble_lines` turns a stream that may have these into whole records.
    """

    locator, min_width, max_width = UNKNOWN_LOCATION, 0, 0

    def __init__(self, text: bytes | memoryview) -> None:
        self._text = memoryview(text)

    def __len__(self) -> int:
        return count_lines(self._text)

    def __bool__(self) -> bool:
        return len(self._text) > 0

    def get_text(self) -> memoryview:
        return self._text

    def get_field(self, index: int) -> StringColumn:
        raise TypeError("raw text has no fields")

    def get_lines(self) -> StringColumn:
        raise TypeError("raw text has no lines")


class FieldChunk(RawText):
    """Part of a field of a record that is too long to hold, or the tab or LF that ends the field.

    A field may itself have tabs and LFs, so `reassemble_lines` needs to know which is which.
    """

    def __init__(self, text: bytes | memoryview, is_terminator: bool = False) -> None:
        super().__init__(text)
        self.is_terminator = is_terminator

    def __len__(self) -> int:
        return self.is_terminator and self._text[0] == ord("\n")


def count_lines(text: bytes | memoryview) -> int:
    """The number of LFs."""
    return tokenize.scan_lines(text, len(text))[0]
