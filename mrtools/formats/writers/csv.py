"""CSV output, with LF line ends and quotes only where they are needed."""

from collections import Counter
from collections.abc import Sequence

from mrtools.columns.batch import Batch, LineBatch, find_marks
from mrtools.columns.buffers import allocate_int32s
from mrtools.columns.counters import StageCounters
from mrtools.columns.rows import add_constant, add_values
from mrtools.columns.schema import ColumnType, Schema
from mrtools.columns.strings import StringColumn, Translation, join_rows
from mrtools.formats.csv_dialect import CsvDialect
from mrtools.formats.writers.base import TableWriter, allocate_strings, is_numeric
from mrtools.kernels import serialize
from mrtools.kernels.constants import LF, TAB

FORMULAS_ESCAPED = "formulas escaped"


class CsvWriter(TableWriter):
    def __init__(self, schema: Schema | None, has_header: bool, separator: bytes, escapes_formulas: bool) -> None:
        assert len(separator) == 1
        super().__init__(schema)
        self._separator, self._escapes_formulas = separator, escapes_formulas
        self._dialect = CsvDialect(separator.decode(), False)
        self._escaped_columns = [
            escapes_formulas
            and column.type is not ColumnType.CSV_TEXT
            and not (is_numeric(column) or column.is_normalized)
            for column in schema or ()
        ]
        counters = StageCounters()
        if schema and has_header:
            escaped_names = [escapes_formulas and column.type is not ColumnType.CSV_TEXT for column in schema]
            self.header = bytes(self._encode_rows(self.get_name_columns(), escaped_names, counters))
        self._escaped_name_count = counters.counts[FORMULAS_ESCAPED]

    def encode_batch(self, batch: Batch, counters: StageCounters) -> memoryview:
        if self.schema is None and batch.min_width < batch.max_width:
            return self._encode_ragged_rows(batch, counters)
        columns = self.get_columns(batch)
        return self._encode_rows(columns, self._escaped_columns or [self._escapes_formulas] * len(columns), counters)

    def format_notices(self, counts: Counter[str]) -> list[str]:
        if not (count := counts[FORMULAS_ESCAPED] + self._escaped_name_count):
            return []
        fields = "1 field" if count == 1 else f"{count} fields"
        return [f"{fields} that a spreadsheet would evaluate got a leading '; --no-escape-formulas turns that off"]

    def _encode_rows(
        self, columns: Sequence[StringColumn], escaped_columns: Sequence[bool], counters: StageCounters
    ) -> memoryview:
        fields = [self._quote_fields(*pair, counters) for pair in zip(columns, escaped_columns, strict=True)]
        return self._dialect.join_quoted_fields(fields).get_bytes()

    def _encode_ragged_rows(self, batch: Batch, counters: StageCounters) -> memoryview:
        """All fields are quoted as one column, so that each bare record keeps its own width."""
        lines = batch.to_line_batch()
        marks = find_marks(lines.data, lines.size, TAB, LF, LF)
        after_marks = add_constant(marks, 1)
        fields = StringColumn(lines.data, after_marks[:-1], marks[1:])
        terminators = StringColumn(lines.data, marks[1:], after_marks[1:])
        parts = [
            self._quote_fields(fields, self._escapes_formulas, counters),
            terminators.translate(Translation({TAB: self._separator})),
        ]
        text = join_rows(parts)
        # No field holds an LF, so the lines of the text are the records.
        encoded = LineBatch(text.data, text.measure_bytes(), len(lines))
        if not (blank_rows := self._dialect.select_empty(encoded.get_bare_lines(), allows_spaces=True)):
            return text.get_bytes()
        rest = encoded.get_lines().take(blank_rows)
        first = lines.get_field(0).take(blank_rows)
        rest = StringColumn(rest.data, add_values(rest.starts, first.get_lengths()), rest.ends)
        return encoded.get_lines().replace_rows(blank_rows, join_rows([b'"', first, b'"', rest])).get_bytes()

    def _quote_fields(self, fields: StringColumn, escapes_formulas: bool, counters: StageCounters) -> StringColumn:
        arguments = fields.data, fields.starts, fields.ends, self._separator[0], escapes_formulas
        starts, ends = allocate_int32s(len(fields)), allocate_int32s(len(fields))
        if serialize.extend_quoted_spans(*arguments, starts, ends):
            return StringColumn(fields.data, starts, ends)
        output = allocate_strings(2 * fields.measure_bytes() + 3 * len(fields), len(fields))
        if formula_count := serialize.quote_csv_fields(*arguments, *output):
            counters.add_count(FORMULAS_ESCAPED, formula_count)
        return StringColumn.from_offsets(*output)
