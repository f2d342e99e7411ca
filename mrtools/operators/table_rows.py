"""The operators that surround a sort, an aggregate or a join of tables."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial

from mrtools.columns.batch import Batch, ColumnBatch
from mrtools.columns.counters import ACCEPTED
from mrtools.columns.locations import RowLocator
from mrtools.columns.rows import NO_ROWS, Rows, select_between, select_others, take_values
from mrtools.columns.strings import ConstantColumn, StringColumn
from mrtools.errors import JobError
from mrtools.formats.base import SourceBatch
from mrtools.operators.base import OperatorContext, RowOperator
from mrtools.operators.project import ColumnExpression, evaluate_expressions


class _TableBatch(ColumnBatch):
    """Some columns of a table's rows, which keep their whole text. A row of empty fields is not a blank line."""

    def __init__(
        self,
        columns: Sequence[StringColumn],
        locator: RowLocator,
        row_count: int,
        load_rows: Callable[[], Batch],
        labels: Sequence[str] = (),
    ) -> None:
        self.columns, self.locator, self._row_count, self._load_rows = columns, locator, row_count, load_rows
        self.min_width = self.max_width = len(columns)
        self._labels = labels

    @cached_property
    def source_lines(self) -> StringColumn:  # type: ignore[override]
        return self._load_rows().get_lines()

    def describe_field(self, index: int) -> str:
        return self._labels[index] if self._labels else super().describe_field(index)

    def select_blank(self) -> Rows:
        return NO_ROWS

    def take(self, rows: Rows) -> Batch:
        columns, locator = [each.take(rows) for each in self.columns], self.locator.derive(partial(take_values, rows))
        return _TableBatch(columns, locator, len(rows), lambda: self._load_rows().take(rows), self._labels)


class SelectColumns(RowOperator):
    """Like `Project`, but each record's text stays that of its row, for a sort or for --rejects."""

    outputs_bare_records = False

    def __init__(self, expressions: Sequence[ColumnExpression], counts_accepted: bool) -> None:
        self.expressions, self._counts_accepted = tuple(expressions), counts_accepted
        self._labels = [expression.label for expression in expressions]

    def format_description(self) -> str:
        return f"select {', '.join(self._labels) or 'no field'}"

    def transform_batch(self, batch: Batch, context: OperatorContext) -> Iterable[Batch]:
        rows, columns = evaluate_expressions(batch, self.expressions, context.counters)
        if self._counts_accepted:
            context.counters.add_count(ACCEPTED, len(rows))
        return [_TableBatch(columns, rows.locator, len(rows), lambda: rows, self._labels)]


class RejectWideRows(RowOperator):
    """For a table without a header, whose first record set its `width`. `field` is the column after its last."""

    def __init__(self, field: int, width: int) -> None:
        self._field, self._width = field, width

    def format_description(self) -> str:
        return f"check that no row has more than {self._width} fields"

    def transform_batch(self, batch: Batch, context: OperatorContext) -> Iterable[Batch]:
        assert isinstance(batch, SourceBatch)
        rows = select_others(batch.select_missing(self._field), len(batch))
        cause = f"the record has more fields than the first one's {self._width}; select fields with mr-map, or use"
        return [context.counters.reject_rows(batch, rows, lambda _: cause)]


class ArrangeColumns(RowOperator):
    """Output column i is the field `choices[i][0]`, or where that is empty, the next of `choices[i]`.

    The `constants` follow them.
    """

    outputs_bare_records = False

    def __init__(self, choices: Iterable[Sequence[int]], constants: Sequence[bytes] = ()) -> None:
        self._choices, self._constants = tuple(map(tuple, choices)), tuple(constants)

    def format_description(self) -> str:
        return "arrange the output's columns"

    def transform_batch(self, batch: Batch, context: OperatorContext) -> Iterable[Batch]:
        columns = []
        for first, *others in self._choices:
            column = batch.get_field(first)
            for other in others:
                rows = select_between(column.get_lengths(), 0, 0)
                column = column.replace_rows(rows, batch.get_field(other).take(rows))
            columns.append(column)
        columns += [ConstantColumn(value, len(batch)) for value in self._constants]
        if not columns:
            raise JobError("the rows have no members, so they make no table; write JSON")
        return [_TableBatch(columns, batch.locator, len(batch), lambda: ColumnBatch(columns))]
