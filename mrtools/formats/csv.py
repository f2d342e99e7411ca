"""Reads CSV, and detects the inputs that its options do not fit."""

from collections import Counter
from collections.abc import Iterable
lazy import re

from mrtools.columns.batch import LineBatch, count_lines
from mrtools.columns.counters import StageCounters
from mrtools.columns.locations import RowLocator, format_location
from mrtools.columns.rows import Rows, make_rows
from mrtools.columns.schema import ColumnType
from mrtools.errors import JobError
from mrtools.formats.blocks import LINES, Block
from mrtools.formats.csv_dialect import CsvDialect, CsvRecords
from mrtools.formats.delimited import DelimitedReader, Layout
from mrtools.formats.dialects import Dialect, Records
from mrtools.formats.header import LookaheadStream, clean_record
from mrtools.kernels import tokenize
from mrtools.kernels.constants import QUOTE

_DETECTED_SEPARATORS = ",;\t|"
_SPACED, _TIGHT = "separators before a space", "separators before text"
_SAMPLE_BYTES = 4096
_HIDDEN_RECORD_END = "a space before a quote hides where the record ends; remove it, or close the quote"


class CsvReader(DelimitedReader):
    column_type = ColumnType.CSV_TEXT

    def list_dialects(self, separator: str | None) -> list[Dialect]:
        separators = separator or (_DETECTED_SEPARATORS if self.names else ",")
        return [CsvDialect(each, self.config.trim) for each in separators]

    def read_preamble(self, stream: LookaheadStream) -> tuple[bytes, ...]:
        header = super().read_preamble(stream)
        if not (self.config.delimiter or self.names):
            _verify_comma_separator(header[-1] if header else clean_record(stream.peek_record(LINES)), stream.name)
        return header

    def split_block(self, block: Block) -> Iterable[Block]:
        """Input by input, if a quote that one of them leaves open would run on into the next."""
        if len(block.origins) == 1 or not tokenize.has_byte_between(block.data, 0, block.size, QUOTE, QUOTE):
            return [block]
        dialect = self.get_layout(block.header).dialect
        record_offsets = dialect.split_records(block.data, block.size, None, RowLocator(), 0).get_line_offsets()
        line_starts = LineBatch(block.data, block.size, block.line_count).get_lines().starts
        first_lines = [*(origin.first_line for origin in block.origins), block.line_count]
        offsets = [*(line_starts[line] for line in first_lines[:-1]), block.size]
        if not {*offsets}.difference(record_offsets):
            return [block]
        return [
            block._replace(
                data=block.data[offsets[index] :],
                size=offsets[index + 1] - offsets[index],
                line_count=first_lines[index + 1] - first_lines[index],
                origins=[origin._replace(first_line=0)],
            )
            for index, origin in enumerate(block.origins)
        ]

    def reject_malformed(self, records: Records, layout: Layout, counters: StageCounters) -> Rows:
        assert isinstance(records, CsvRecords) and isinstance(layout.dialect, CsvDialect)
        if layout.dialect.trims:
            _verify_record_ends(records, layout)
        elif layout.dialect.infers_trim and not counters.counts[_TIGHT]:
            spaced_count, tight_count = records.count_separator_styles()
            counters.add_count(f"{_SPACED} {layout.dialect.separator}", spaced_count)
            counters.add_count(_TIGHT, tight_count)
        malformed = records.find_malformed()
        counters.reject_rows(
            records,
            rows := make_rows(malformed),
            lambda row: (
                "a CR stands outside quotes; convert CR line ends with tr '\\r' '\\n', or use"
                if malformed[row]
                else "a quoted field is not closed, or goes on after its closing quote; mend the record, or use"
            ),
        )
        return rows

    def verify_counts(self, counts: Counter[str]) -> None:
        for dialect in self.dialects:
            if counts[f"{_SPACED} {dialect.separator}"] > 1 and not counts[_TIGHT]:
                raise JobError(
                    f"a space follows every {dialect.separator!r} in the records, and would be part of the next field; "
                    "drop those spaces with --trim, or keep them with --no-trim"
                )


def _verify_comma_separator(first_record: bytes, input_name: str) -> None:
    sample = first_record[:_SAMPLE_BYTES]
    for other, option in ((b";", "';'"), (b"\t", "'\\t'")):
        unquoted = re.sub(rb'"[^"]*"?', b"", sample) if other in sample else b""
        if other in unquoted and not re.search(rb"(?<!\d),|,(?!\d)", unquoted):
            raise JobError(
                f"{input_name}: the fields seem to be separated by {option}; say so with -d {option}, or -d ,"
            )


def _verify_record_ends(trimmed: CsvRecords, layout: Layout) -> None:
    """Blocks were cut by RFC 4180, where a quote after a space is data. Trimming must not move a record's end."""
    origins = trimmed.locator.origins
    if trimmed.has_quotes:
        as_read = CsvRecords(trimmed.data, trimmed.size, trimmed.locator, trimmed.separator, trims=False)
        first, second = (
            records.get_line_offsets()[: len(records) + 1 - records.tokens.ends_inside]
            for records in (trimmed, as_read)
        )
        if first != second:
            line = count_lines(trimmed.data[: min({*first} ^ {*second}) - 1])
            raise JobError(f"{format_location(origins, line)}: {_HIDDEN_RECORD_END}")
    if layout.header and b'"' in layout.header.text:
        header = layout.dialect.split_record(layout.header.text)
        assert isinstance(header, CsvRecords)
        if header.tokens.ends_inside:
            raise JobError(f"{origins[0].split.name}: in the header: {_HIDDEN_RECORD_END}")
