"""CSV records, their fields and their boundaries, all from the one tokenizer in `kernels.csv`."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise, starmap
from typing import NamedTuple
lazy from bisect import bisect_left

from mrtools.columns.batch import LineBatch, count_lines
from mrtools.columns.buffers import allocate_bytes, allocate_int32s
from mrtools.columns.locations import UNKNOWN_LOCATION, RowLocator
from mrtools.columns.rows import MAX_INT32, NO_ROWS, Rows, add_constant, make_rows, select_between, take_values
from mrtools.columns.strings import StringColumn, Translation, join_rows, trim_ends
from mrtools.columns.text import decode_strings
from mrtools.config import MAX_LINE_BYTES
from mrtools.formats.blocks import SEARCH_WINDOW_BYTES, Framing, ReadRange, find_line_end, read_from_buffer
from mrtools.formats.dialects import Dialect, Records
from mrtools.kernels import csv as kernels
from mrtools.kernels import tokenize
from mrtools.kernels.constants import CR, LF, QUOTE

# The last few lines before an offset usually show whether it is inside quotes.
_MIN_LOOKBACK_BYTES, _MAX_LOOKBACK_BYTES = 512, 1 << 20
_DOUBLED_QUOTES = Translation({QUOTE: b'""'})


class Tokens(NamedTuple):
    marks: Rows
    errors: Rows
    """The offsets of the closing quotes that text follows, and of the CRs outside quotes that end no line."""
    ends_inside: bool
    """If so, the last mark is the last byte, although that is inside quotes."""
    has_doubled_quotes: bool


def find_tokens(data: memoryview, size: int, separator: int, is_padded: bool, starts_inside: bool = False) -> Tokens:
    marks, errors, flags = allocate_int32s(size + 72), allocate_int32s(size), allocate_bytes(3 * tokenize.FLAG_COUNT)
    count, error_count, ends_inside, has_doubled_quotes = kernels.find_csv_marks(
        data, size, separator, is_padded, starts_inside, flags, marks, errors
    )
    marks[count] = size - 1
    return Tokens(marks[: count + ends_inside], errors[:error_count], ends_inside, has_doubled_quotes)


class CsvRecords(Records):
    """Records that may span lines, and may still have byte-order marks before them and CRs after them."""

    def __init__(self, data: memoryview, size: int, locator: RowLocator, separator: int, trims: bool) -> None:
        self.line_count, self._needs_cleaning = tokenize.scan_lines(data, size)
        self.has_quotes = tokenize.has_byte_between(data, 0, size, QUOTE, QUOTE)
        self._trims = trims
        super().__init__(data, size, self.line_count, locator, separator)
        if self.has_quotes or self._needs_cleaning:
            self.tokens = find_tokens(data, size, separator, trims)
            self._row_count = kernels.count_record_ends(data, self.tokens.marks, self.line_count)
        else:
            self.tokens = Tokens(super()._find_marks(), NO_ROWS, False, False)
        if len(self) != self.line_count:
            offsets = self.get_line_offsets()
            self.locator = locator.derive(lambda rows: make_rows(count_lines(data[: offsets[row]]) for row in rows))

    @cached_property
    def _lines(self) -> StringColumn:
        return StringColumn.from_offsets(self.data, add_constant(take_values(*self._index[:2]), 1))

    @cached_property
    def _clean_lines(self) -> StringColumn:
        return join_rows([self.get_bare_lines(), b"\n"]) if self._needs_cleaning else self._lines

    def get_lines(self) -> StringColumn:
        return self._clean_lines

    def get_bare_lines(self) -> StringColumn:
        offsets = self.get_line_offsets()
        return self._trim_spans(add_constant(offsets[:-1], 0), add_constant(offsets[1:], -1))

    def get_text(self) -> memoryview:
        return self.get_lines().get_bytes()

    def select_blank(self) -> Rows:
        return NO_ROWS if self.min_width > 1 else select_between(self.get_bare_lines().get_lengths(), 0, 0)

    def to_line_batch(self) -> LineBatch:
        return LineBatch(self.get_lines().data, self.get_lines().measure_bytes(), len(self), self.locator)

    def find_malformed(self) -> dict[int, bool]:
        """The rows with an error, in order, and for each whether that is a CR, as opposed to a quote."""
        errors, malformed, index = self.tokens.errors, {}, 0
        while index < len(errors):
            row = bisect_left(self.get_line_offsets(), errors[index] + 1) - 1
            malformed[row] = self.data[errors[index]] == CR
            index = bisect_left(errors, self.get_line_offsets()[row + 1])
        return malformed | {len(self) - 1: False} if self.tokens.ends_inside else malformed

    def count_separator_styles(self) -> tuple[int, int]:
        """How many separators a space follows, and how many a field's text; it stops at a record with the latter."""
        return kernels.count_separator_styles(self.data, self.tokens.marks)

    def _find_marks(self) -> Rows:
        return self.tokens.marks

    def _trim_spans(self, starts: Rows, ends: Rows) -> StringColumn:
        if self._needs_cleaning:
            kernels.strip_line_edges(self.data, starts, ends)
        return StringColumn(self.data, starts, ends)

    def _decode_fields(self, spans: StringColumn) -> StringColumn:
        if not (self.has_quotes or self._trims):
            return spans
        quoted_count = kernels.strip_field_quotes(self.data, spans.starts, spans.ends, self._trims)
        if not (quoted_count and self.tokens.has_doubled_quotes):
            return spans
        data, offsets = allocate_bytes(spans.measure_bytes()), allocate_int32s(len(spans) + 1)
        kernels.unescape_quotes(self.data, spans.starts, spans.ends, data, offsets)
        return StringColumn.from_offsets(data, offsets)


class CsvFraming(Framing):
    """Records end as in RFC 4180, where a quote after a space is data."""

    too_long_hint = "is a quote left open?"

    def __init__(self, separator: int) -> None:
        self._separator = separator

    def clean_records(self, data: memoryview, size: int) -> tuple[memoryview, int]:
        return data, size  # CsvRecords does it, on a worker thread.

    def find_records_end(self, data: memoryview, size: int, searched_size: int) -> int:
        if not (end := super().find_records_end(data, size, searched_size)):
            return 0
        first = tokenize.find_last_byte(data, 0, searched_size, LF) + 1  # Inside quotes, unless it is 0.
        tail = max(first, tokenize.find_last_byte(data, first, end - _MIN_LOOKBACK_BYTES, LF) + 1)
        is_tail_inside = self._is_inside(read_from_buffer(data), first, tail, first > 0)
        if found := self._find_end(data[tail:], end - tail, is_tail_inside, is_last=True):
            return tail + found
        found = self._find_end(data[first:], tail - first, first > 0, is_last=True)
        return found and first + found

    def find_record_end(self, read: ReadRange, record_start: int, offset: int, stop: int) -> int:
        start = find_line_end(read, offset, stop)
        if start == stop or not self._is_inside(read, record_start, start, False):
            return start
        limit = min(stop, start + MAX_LINE_BYTES)
        while start < limit:
            end = find_line_end(read, start + SEARCH_WINDOW_BYTES, stop)
            if found := self._find_end(read(start, end), end - start, True, is_last=False):
                return start + found
            start = end
        return stop

    def _find_end(self, data: memoryview, size: int, starts_inside: bool, is_last: bool) -> int:
        """The end of the first or last record that ends in some whole lines, or 0."""
        if starts_inside and not tokenize.has_byte_between(data, 0, size, QUOTE, QUOTE):
            return 0
        marks, _, ends_inside, _ = find_tokens(data, size, self._separator, False, starts_inside)
        return kernels.find_record_end_mark(data, marks[: len(marks) - ends_inside], is_last) + 1

    def _is_inside(self, read: ReadRange, first: int, line_start: int, is_first_inside: bool) -> bool:
        """Whether a line starts inside quotes. Looks back only until that no longer depends on the earlier text."""
        answers = [False, True]  # By whether the text examined so far starts inside quotes.
        end, reach = line_start, _MIN_LOOKBACK_BYTES
        while end > first and answers[0] != answers[1]:
            start = first if end - reach <= first else find_line_end(read, end - reach, end)
            if start < end and tokenize.has_byte_between(data := read(start, end), 0, end - start, QUOTE, QUOTE):
                states = (find_tokens(data, end - start, self._separator, False, state) for state in (False, True))
                answers = [answers[tokens.ends_inside] for tokens in states]
            end, reach = start, reach * 8 if start == end else min(reach * 8, _MAX_LOOKBACK_BYTES)
        return answers[is_first_inside]


class CsvDialect(Dialect):
    has_quotes = True

    def __init__(self, separator: str, trim: bool | None = False) -> None:
        """With a `trim` of None, `resolve_for_header` decides."""
        super().__init__(separator)
        self.trims, self.infers_trim = bool(trim), trim is None and separator != " "

    def make_framing(self) -> Framing:
        return CsvFraming(ord(self.separator))

    def resolve_for_header(self, header: bytes) -> Dialect:
        if not self.infers_trim or self.separator_bytes + b" " not in header:
            return self
        records = self.split_record(header)
        assert isinstance(records, CsvRecords)
        spaced_count, tight_count = records.count_separator_styles()
        return CsvDialect(self.separator, True) if spaced_count and not tight_count else self

    def split_records(
        self, data: memoryview, size: int, line_count: int | None, locator: RowLocator, max_width: int
    ) -> CsvRecords:
        return CsvRecords(data, size, locator, ord(self.separator), self.trims)

    def read_field_lists(self, bare_lines: StringColumn) -> Iterable[list[str]]:
        if not (self.trims or bare_lines.may_contain(QUOTE, QUOTE)):
            return super().read_field_lists(bare_lines)
        lines = join_rows([bare_lines, b"\n"])
        records = self.split_records(lines.data, lines.measure_bytes(), None, UNKNOWN_LOCATION, MAX_INT32)
        fields = decode_strings(records.get_all_fields())
        return map(fields.__getitem__, starmap(slice, pairwise(records.get_row_bounds())))

    def join_record(self, fields: Sequence[StringColumn]) -> StringColumn:
        special_bytes = b'"\r\n' + self.separator_bytes + b" " * self.trims
        return self.join_quoted_fields([quote_fields(field, special_bytes) for field in fields])

    def join_quoted_fields(self, fields: Sequence[StringColumn]) -> StringColumn:
        """Lines, each with its LF. A row that readers would skip as blank gets quotes around its first field."""
        lines = super().join_record(fields)
        if not (rows := self.select_empty(trim_ends(lines, 1), allows_spaces=True)):
            return lines
        first = fields[0].replace_rows(rows, join_rows([b'"', fields[0].take(rows), b'"']))
        return super().join_record([first, *fields[1:]])


def quote_fields(column: StringColumn, special_bytes: bytes) -> StringColumn:
    """Put the strings that hold one of `special_bytes` in quotes."""
    if not (rows := column.select_containing(special_bytes)):
        return column
    return column.replace_rows(rows, join_rows([b'"', column.take(rows).translate(_DOUBLED_QUOTES), b'"']))
