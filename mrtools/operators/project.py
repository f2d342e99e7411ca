"""Selects and transforms columns."""

import os
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple
lazy from bisect import bisect_right
lazy from itertools import accumulate

from mrtools.columns.batch import Batch, ColumnBatch, LineBatch, count_lines
from mrtools.columns.counters import ACCEPTED, StageCounters
from mrtools.columns.rows import make_rows
from mrtools.columns.schema import ColumnReference
from mrtools.columns.strings import ConstantColumn, StringColumn, join_rows
from mrtools.formats.base import SourceBatch
from mrtools.operators.base import OperatorContext, RowOperator
from mrtools.operators.time_modifier import TimeModifier
lazy from mrtools.columns import text
lazy from mrtools.columns.selectors import FILE, FieldSelector


class ColumnExpression(NamedTuple):
    """A field of the input batch, with the transformations that apply to it, in this order."""

    field: int | None
    """None stands for the name of the input."""
    label: str
    """The column as the user named it, for messages."""
    start: int | None = None
    stop: int | None = None
    decimal_comma: bool = False
    lower: bool = False
    time_modifier: TimeModifier | None = None
    """`evaluate_expressions` applies it, since it finds bad records."""
    typed_field: int | None = None
    """With `decimal_comma`: the same column with `keeps_type`, which tells a typed number from text."""

    def evaluate_column(self, batch: Batch) -> StringColumn:
        if self.field is not None:
            source = batch.get_field(self.field)
            column = self._transform_column(source)
            if self.typed_field is not None and isinstance(batch, SourceBatch):
                # The point in a number of JSON or Parquet is never a thousands separator.
                rows = batch.select_numbers(self.typed_field)
                return column.replace_rows(
                    rows, self._replace(decimal_comma=False)._transform_column(source.take(rows))
                )
            return column
        assert isinstance(batch, SourceBatch)
        name = batch.input_name if batch.input_name != "-" else os.environ.get("MRTOOLS_INPUT", "-")
        constant = self._replace(decimal_comma=False)._transform_column(StringColumn.from_values([os.fsencode(name)]))
        return ConstantColumn(constant[0], len(batch))

    def _transform_column(self, column: StringColumn) -> StringColumn:
        if self.start is not None or self.stop is not None:
            column = text.slice_characters(column, self.start, self.stop)
        if self.decimal_comma:
            column = text.convert_decimal_commas(column)
        return text.lower_strings(column) if self.lower else column


class ColumnBinder:
    """Turns selectors into expressions, and collects the `columns` that the reader must provide for them."""

    def __init__(self, make_time_modifier: Callable[[str], TimeModifier] = TimeModifier) -> None:
        self._indexes: dict[ColumnReference, int] = {}
        self._make_time_modifier = make_time_modifier
        self.needs_file = False

    @property
    def columns(self) -> tuple[ColumnReference, ...]:
        return tuple(self._indexes)

    def get_timezone(self) -> str | None:
        """The validated --timezone."""
        return self._make_time_modifier("day").timezone

    def bind_selector(
        self, selector: FieldSelector, decimal_comma: bool = False, lower: bool = False
    ) -> ColumnExpression:
        reference = selector.reference
        self.needs_file |= reference is None
        field = None if reference is None else self._indexes.setdefault(reference, len(self._indexes))
        label = FILE if reference is None else str(reference)
        modifier = self._make_time_modifier(selector.time_unit) if selector.time_unit else None
        typed_field = None
        if decimal_comma and reference:
            typed_field = self._indexes.setdefault(reference._replace(keeps_type=True), len(self._indexes))
        return ColumnExpression(
            field, label, selector.start, selector.stop, decimal_comma, lower, modifier, typed_field
        )


def reject_short_rows(batch: Batch, expressions: Iterable[ColumnExpression], counters: StageCounters) -> Batch:
    """The rows that have every field of the expressions."""
    if not isinstance(batch, SourceBatch):
        return batch
    missing = [(batch.select_missing(each.field), each) for each in expressions if each.field is not None]
    if not any(rows for rows, _ in missing):
        return batch
    rows, expression = max(reversed(missing), key=lambda pair: len(pair[0]))
    explain = batch.explain_missing
    return counters.reject_rows(batch, rows, lambda row: f"the line has no {expression.label}; {explain(row)}, or use")


def evaluate_expressions(
    batch: Batch, expressions: Sequence[ColumnExpression], counters: StageCounters
) -> tuple[Batch, list[StringColumn]]:
    """The good rows, and their value of each expression."""
    batch, columns = reject_short_rows(batch, expressions, counters), []
    for expression in expressions:
        column = expression.evaluate_column(batch)
        if expression.time_modifier:
            good, column = expression.time_modifier.truncate_field(batch, column, counters)
            if good is not batch:
                return evaluate_expressions(good, expressions, counters)
        columns.append(column)
    return batch, columns


class ControlPolicy(Enum):
    """What becomes of a tab, LF or CR in a selected field."""

    KEEP = auto()
    ESCAPE = auto()
    ESCAPE_FILE_NAME = auto()
    """For fields that were split at tabs or blanks, and so hold neither tab nor LF."""
    REJECT_TABS = auto()
    """It also escapes the name of the input."""


class Project(RowOperator):
    def __init__(
        self,
        expressions: Sequence[ColumnExpression],
        constants: Sequence[bytes] = (),
        controls: ControlPolicy = ControlPolicy.KEEP,
        counts_accepted: bool = True,
    ) -> None:
        """Outputs the expressions and then the `constants`. Unset `counts_accepted` if a later operator counts."""
        self.expressions, self.constants = tuple(expressions), tuple(constants)
        self.controls, self.counts_accepted = controls, counts_accepted

    def format_description(self) -> str:
        return f"select {', '.join(expression.label for expression in self.expressions)}"

    def transform_batch(self, batch: Batch, context: OperatorContext) -> Iterable[Batch]:
        batch, columns = evaluate_expressions(batch, self.expressions, context.counters)
        columns = [*map(self._escape_column, self.expressions, columns, strict=True)]
        constants = [ConstantColumn(value, len(batch)) for value in self.constants]
        output: Batch = ColumnBatch([*columns, *constants], batch.locator)
        if self.controls is ControlPolicy.REJECT_TABS:
            rows = make_rows(sorted({row for column in columns for row in column.select_containing(b"\t")}))
            cause = "a field holds a tab, which would split it; use --csv, which escapes tabs, or"
            context.counters.reject_rows(batch, rows, lambda _: cause)
            output = output.drop(rows)
        if self.counts_accepted:
            context.counters.add_count(ACCEPTED, len(output))
        return [output]

    def _escape_column(self, expression: ColumnExpression, column: StringColumn) -> StringColumn:
        is_escaped = self.controls is ControlPolicy.ESCAPE or (
            expression.field is None and self.controls is not ControlPolicy.KEEP
        )
        return text.escape_controls(column) if is_escaped else column


class PassLines(RowOperator):
    """Outputs each row's source text as bare records: one for each of its lines."""

    def format_description(self) -> str:
        return "pass lines through"

    def transform_batch(self, batch: Batch, context: OperatorContext) -> Iterable[Batch]:
        context.counters.add_count(ACCEPTED, len(batch))
        lines = batch.to_line_batch()
        if (line_count := count_lines(lines.get_text())) == len(batch):
            return [lines]

        def find_source_rows(line_indexes: memoryview) -> memoryview:
            bounds = [*accumulate(record.count(b"\n") for record in batch.get_lines().to_list())]
            return make_rows(bisect_right(bounds, index) for index in line_indexes)

        return [LineBatch(lines.data, lines.size, line_count, batch.locator.derive(find_source_rows))]


class DropBlankLines(RowOperator):
    def format_description(self) -> str:
        return "skip blank lines"

    def transform_batch(self, batch: Batch, context: OperatorContext) -> Iterable[Batch]:
        return [batch.drop(batch.select_blank())]


class LowerKey(RowOperator):
    """Converts the first field of bare records to lower case."""

    def format_description(self) -> str:
        return "lowercase the key"

    def transform_batch(self, batch: Batch, context: OperatorContext) -> Iterable[Batch]:
        if isinstance(batch, ColumnBatch) and batch.source_lines is None:
            return [ColumnBatch([text.lower_strings(batch.columns[0]), *batch.columns[1:]], batch.locator)]
        key, rest = batch.split_first_field()
        lines = join_rows([text.lower_strings(key), rest])
        return [LineBatch(lines.data, lines.measure_bytes(), len(lines), batch.locator)]
