"""Reads lines whose fields end at a separator character or at runs of blanks, with or without a header."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

from mrtools.columns.batch import Batch, LineBatch
from mrtools.columns.counters import StageCounters
from mrtools.columns.locations import RowLocator
from mrtools.columns.rows import (
    MAX_INT32,
    NO_ROWS,
    Rows,
    add_values,
    make_rows,
    select_between,
    select_others,
    take_values,
)
from mrtools.columns.schema import Column, ColumnReference, ColumnType, Schema
from mrtools.columns.strings import StringColumn, Translation
from mrtools.errors import JobError, quote_bytes
from mrtools.fields import MAX_FIELDS, parse_field_range
from mrtools.formats.base import SourceBatch, TextReader
from mrtools.formats.blocks import LINES, Block, Framing, read_stream
from mrtools.formats.dialects import BlankDialect, Dialect, Records
from mrtools.formats.input_config import InputConfig, TableHeader
from mrtools.kernels.constants import QUOTE
from mrtools.storage.source import open_split
from mrtools.storage.split import Split
from mrtools.storage.streams import ByteStream
lazy from mrtools.formats.column_names import format_name, normalize_name
lazy from mrtools.formats.header import Header, LookaheadStream, read_header, select_header
lazy from mrtools.formats.repeated_header import RepeatedHeaderFinder
lazy from mrtools.kernels.python_arguments import make_row


class Layout:
    """What a reader derives from one header, or from the absence of one."""

    def __init__(self, reader: DelimitedReader, header_lines: tuple[bytes, ...]) -> None:
        self._reader, self._titles = reader, header_lines[:-1]
        self.header = select_header(header_lines[-1], reader.dialects, reader.names) if header_lines else None
        self.dialect = self.header.dialect if self.header else reader.dialects[0]

    @cached_property
    def repeat_finder(self) -> RepeatedHeaderFinder:
        assert self.header
        reader, drops_all = self._reader, self._reader.config.repeated_header == "drop"
        dialect = next(dialect for dialect in reader.dialects if dialect.separator == self.dialect.separator)
        return RepeatedHeaderFinder(self.header, self._titles, dialect, reader.names, drops_all)

    def find_indexes(self, input_name: str) -> list[int]:
        """The field that each of the reader's columns is."""
        if self.header:
            return [self.header.names.find_index(column, input_name) for column in self._reader.columns]
        return [column.position or 0 for column in self._reader.columns]

    @cached_property
    def make_row(self) -> Callable[[list[str]], dict[str, str]]:
        assert self.header
        names = [name.strip() for name in self.header.fields]
        spellings = {normalize_name(name): name for name in names}

        class Row(dict[str, str]):
            """Finds a name in any letter case, as -k does."""

            __slots__ = ()

            def __missing__(self, name: str) -> str:
                if (known := spellings.get(normalize_name(str(name)), name)) in self:
                    return self[known]
                raise KeyError(name)

            def get(self, name: str, default: Any = None) -> Any:
                return super().get(name if name in self else spellings.get(normalize_name(name), name), default)

        return partial(make_row, Row, names)


class DelimitedBatch(SourceBatch):
    """A selection of records, or with `rows` of None all of them. A field is extracted when it is first used."""

    def __init__(self, records: Records, rows: Rows | None, layout: Layout, indexes: list[int], input_name: str):
        self._records, self._rows, self._layout, self._indexes = records, rows, layout, indexes
        self._selected = records if rows is None else records.take(rows)
        self.locator, self.input_name = self._selected.locator, input_name
        self.min_width = self.max_width = len(indexes)
        self._row_count = len(self._selected)

    @cached_property
    def columns(self) -> Sequence[StringColumn]:  # type: ignore[override]
        return [*map(self._selected.get_field, self._indexes)]

    @cached_property
    def source_lines(self) -> StringColumn:  # type: ignore[override]
        if self._rows is None:
            return self._records.get_lines()
        return self._records.get_lines().take(self._rows)

    def get_field(self, index: int) -> StringColumn:
        if index >= len(self._indexes) or "columns" in vars(self):
            return super().get_field(index)
        return self._selected.get_field(self._indexes[index])

    def get_text(self) -> memoryview:
        return self._selected.get_text()

    def to_line_batch(self) -> LineBatch:
        return self._selected.to_line_batch()

    def take(self, rows: Rows) -> DelimitedBatch:
        rows = rows if self._rows is None else take_values(self._rows, rows)
        return DelimitedBatch(self._records, rows, self._layout, self._indexes, self.input_name)

    def select_blank(self) -> Rows:
        if isinstance(self._layout.dialect, BlankDialect):
            return self._selected.select_by_width(0, 0)
        return self._selected.select_blank()

    def select_missing(self, index: int) -> Rows:
        return self._selected.select_by_width(0, self._indexes[index])

    def explain_missing(self, row: int) -> str:
        width, header = self._selected.get_widths()[row], self._layout.header
        if header and 1 < len(header.fields) > width:
            return f"it has {width} of the header's {len(header.fields)} fields; complete it"
        if width > 1:
            return f"it has {width} fields; check the field number"
        if self._layout.dialect.has_quotes and self.source_lines[row].startswith(b'"'):
            return "the whole line is one quoted field; remove the quotes"
        return "check the separator (-d, --csv)"

    def has_column(self, name: str) -> bool:
        return bool(self._layout.header and self._layout.header.names.has_name(name))

    def read_field_lists(self) -> Iterable[list[str]]:
        return self._layout.dialect.read_field_lists(self.get_bare_lines())

    def read_row_objects(self, counters: StageCounters) -> tuple[SourceBatch, Iterable[Any]]:
        header = self._layout.header
        assert header
        is_single_column = header.dialect.separator == "\t" and len(header.fields) == 1
        if is_single_column and not self._indexes and set(header.text) & set(b",;"):
            shown = quote_bytes(header.text)
            raise JobError(f"{self.input_name}: the header {shown} has no tab; for CSV, add --csv")
        return self, map(self._layout.make_row, self.read_field_lists())


class _PreambleFraming(Framing):
    """Lets a reader consume the start of each input, and choose the framing of the rest by its header."""

    def __init__(self, reader: DelimitedReader) -> None:
        self._reader, self.encoding = reader, reader.config.source_encoding

    def get_records_framing(self, header: tuple[bytes, ...]) -> Framing:
        return self._reader.get_layout(header).dialect.make_framing()

    def read_input(self, stream: ByteStream, split: Split, block_bytes: int) -> Iterator[Block]:
        if split.start is None:
            stream = LookaheadStream(stream, split.name)
            header = self._reader.read_preamble(stream)
            if self._reader.has_header and not header:
                return iter(())
            split = split._replace(header=header, first_line=1 + stream.skipped_line_count)
        return read_stream(stream, split, block_bytes, self.get_records_framing(split.header))


class DelimitedReader(TextReader):
    column_type = ColumnType.TEXT

    def __init__(self, columns: tuple[ColumnReference, ...], config: InputConfig, mixes_files: bool = True) -> None:
        self.columns, self.config, self.mixes_files = columns, config, mixes_files
        self.names = [column.name for column in columns if column.position is None and column.name is not None]
        self.has_header = config.has_header or bool(self.names) or config.output_header is not None
        self.dialects = self.list_dialects(config.delimiter)
        for column in columns:
            if not self.has_header and (column.position or 0) >= MAX_FIELDS:
                parse_field_range(str(column.name))
        if self.has_header or config.skip_lines or config.source_encoding or self.dialects[0].has_quotes:
            self.framing = _PreambleFraming(self)
        else:
            self.framing = LINES

    def list_dialects(self, separator: str | None) -> list[Dialect]:
        """The dialects that an input may have, in order of precedence."""
        return [BlankDialect() if separator == " " else Dialect(separator or "\t")]

    def get_layout(self, header_lines: tuple[bytes, ...]) -> Layout:
        return _make_layout(self, header_lines)

    def read_preamble(self, stream: LookaheadStream) -> tuple[bytes, ...]:
        """Consume what precedes the first row; return the titles and the header."""
        stream.skip_lines(self.config.skip_lines)
        return read_header(stream, self.dialects, self.names) if self.has_header else ()

    def read_table_header(self, source: Split) -> TableHeader | None:
        """What `InputConfig.output_header` takes."""
        header = self._read_source_header(source)
        return TableHeader(header.text, header.dialect.separator) if header else None

    def read_schema(self, source: Split) -> Schema | None:
        header = self._read_source_header(source)
        return tuple(Column(name.strip(), self.column_type) for name in header.fields) if header else None

    def parse_block(self, block: Block, counters: StageCounters) -> Batch:
        layout = self.get_layout(block.header)
        indexes = layout.find_indexes(block.name)
        max_width = MAX_INT32 if self.config.output_header else max(indexes, default=0) + 1
        locator = RowLocator(block.origins)
        records = layout.dialect.split_records(block.data, block.size, block.line_count, locator, max_width)
        batch: Batch = DelimitedBatch(records, None, layout, indexes, block.name)
        rejected = self.reject_malformed(records, layout, counters)
        if excluded := self._select_non_rows(records, rejected, layout, counters):
            batch = batch.drop(excluded)
        if batch and layout.header and (target := self.config.output_header):
            return self._rewrite_rows(records.drop(excluded), layout.header, target, block.name) or batch
        return batch

    def reject_malformed(self, records: Records, layout: Layout, counters: StageCounters) -> Rows:
        """Report and return the records whose fields cannot be determined."""
        return NO_ROWS

    def _read_source_header(self, source: Split) -> Header | None:
        if not self.has_header:
            return None
        with open_split(source, self.config.source_encoding) as stream:
            lines = source.header or self.read_preamble(LookaheadStream(stream, source.name))
        return self.get_layout(lines).header

    def _select_non_rows(self, records: Records, rejected: Rows, layout: Layout, counters: StageCounters) -> Rows:
        """The rejected records, the blank ones, later headers, and the rows wider than the header, which it reports."""
        dialect, header = layout.dialect, layout.header
        # The last column of `ps` and the like holds blanks, so such rows may be wider than the header.
        is_strict = bool(dialect.has_quotes or self.names) and dialect.separator != " "
        if not (header or is_strict):
            return _merge_rows(rejected, records.select_blank() if self.columns or dialect.has_quotes else NO_ROWS)
        # This indexes the fields first, after which the lines need no pass of their own.
        wide = _select_wide_rows(records, header) if header and (is_strict or self.config.output_header) else NO_ROWS
        lines = records.get_bare_lines()
        if is_strict:
            excluded = _merge_rows(rejected, _select_empty_rows(lines, dialect))
        else:
            excluded = _merge_rows(rejected, records.select_blank() if self.columns else NO_ROWS)
        if not header:
            return excluded
        if self.config.repeated_header != "keep":
            excluded = _merge_rows(excluded, layout.repeat_finder.select_headers(records, lines, excluded))
        if wide:
            wide = make_rows(sorted({*wide} - {*excluded}))
            counters.reject_rows(records, wide, partial(_explain_wide_row, lines, header))
        return _merge_rows(excluded, wide)

    def _rewrite_rows(self, rows: Batch, header: Header, target: TableHeader, input_name: str) -> Batch | None:
        """The rows as if they stood under the `target` header; None if they do already."""
        layout = _make_output_layout(self, target)
        assert layout.header
        if header.text == target.text:
            return None
        order = _match_columns(header, layout.header, input_name)
        has_same_dialect = (header.dialect.separator, header.dialect.trims) == (target.separator, layout.dialect.trims)
        if has_same_dialect and order == sorted(order):
            return None
        lines = layout.dialect.join_record([*map(rows.get_field, order)])
        records = layout.dialect.split_records(lines.data, lines.measure_bytes(), len(lines), rows.locator, MAX_INT32)
        records.locator = rows.locator
        return DelimitedBatch(records, None, layout, layout.find_indexes(input_name), input_name)


class RecordReader(DelimitedReader):
    """Reads bare records, in another encoding or after some lines."""

    def __init__(self, config: InputConfig) -> None:
        super().__init__((), config)

    def parse_block(self, block: Block, counters: StageCounters) -> Batch:
        return block.to_batch()


_NO_QUOTES = Translation({QUOTE: b""})
_make_layout = lru_cache(8)(Layout)


@lru_cache(8)
def _make_output_layout(reader: DelimitedReader, target: TableHeader) -> Layout:
    return Layout(type(reader)(reader.columns, reader.config._replace(delimiter=target.separator)), (target.text,))


def _merge_rows(first: Rows, second: Rows) -> Rows:
    return make_rows(sorted({*first, *second})) if first and second else first or second


def _select_empty_rows(lines: StringColumn, dialect: Dialect) -> Rows:
    """Spreadsheets save a blank row as separators alone, or quote every field. One "" marks a row that is data."""
    rows = dialect.select_empty(lines, allows_spaces=True)
    if not (rows and dialect.has_quotes):
        return rows
    empty = lines.take(rows)
    quote_counts = add_values(empty.get_lengths(), empty.translate(_NO_QUOTES).get_lengths(), -1)
    return take_values(rows, select_others(select_between(quote_counts, 2, 2), len(rows)))


def _select_wide_rows(records: Records, header: Header) -> Rows:
    """A surplus field that is not empty means that a separator was not quoted, which shifts the fields after it."""
    width, dialect = len(header.fields), header.dialect
    rows = records.select_by_width(width + 1, MAX_INT32)
    if not rows or isinstance(dialect, BlankDialect):
        return rows
    empty = dialect.select_empty(records.get_span(width, MAX_INT32).take(rows), dialect.trims)
    return take_values(rows, select_others(empty, len(rows)))


def _explain_wide_row(lines: StringColumn, header: Header, row: int) -> str:
    dialect = header.dialect
    if not dialect.has_quotes:
        remedy = "if fields are quoted, add --csv"
    elif len(header.fields) == 1:
        remedy = f"if {quote_bytes(header.text)} is a title, use --skip-lines; else quote the field"
    elif not dialect.trims and dialect.separator_bytes + b' "' in lines[row]:
        remedy = "a quote after a space opens no field; use --trim"
    else:
        remedy = f"quote the field with a {dialect.separator!r}"
    return f"the record has more fields than the header's {len(header.fields)}; {remedy}, or use"


def _match_columns(header: Header, target: Header, input_name: str) -> list[int]:
    """For each of the target's columns, its index under `header`. Equal names pair up in order."""
    indexes: dict[str, list[int]] = {}
    for index, name in enumerate(header.fields):
        indexes.setdefault(normalize_name(name), []).append(index)
    order = []
    for name in target.fields:
        if not (remaining := indexes.get(normalize_name(name))):
            difference = f"lacks the column {format_name(name.strip())}, which the first input has"
            break
        order.append(remaining.pop(0))
    else:
        if len(order) == len(header.fields):
            return order
        surplus = next(name for name in header.fields if indexes[normalize_name(name)])
        difference = f"has the column {format_name(surplus.strip())}, which the first input lacks"
    raise JobError(f"{input_name}: the header {difference}; select the common columns with mr-map first")
