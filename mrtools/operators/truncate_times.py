"""Applies time modifiers to fields of bare records."""

from collections.abc import Iterable, Mapping

from mrtools.columns.batch import Batch, ColumnBatch
from mrtools.columns.counters import StageCounters
from mrtools.columns.strings import StringColumn, join_rows
from mrtools.operators.base import OperatorContext, RowOperator
from mrtools.operators.time_modifier import TimeModifier


class _KeyedRecords(ColumnBatch):
    """Records that keep their text and their width, but show other values in some fields."""

    def __init__(self, records: Batch, replaced: Mapping[int, StringColumn]) -> None:
        columns = [replaced.get(index) or records.get_field(index) for index in range(max(replaced) + 1)]
        super().__init__(columns, records.locator, records.get_lines())
        self._records, self._replaced = records, replaced
        self.min_width, self.max_width = records.min_width, records.max_width

    def get_field(self, index: int) -> StringColumn:
        return self.columns[index] if index < len(self.columns) else self._records.get_field(index)

    def get_widths(self) -> memoryview:
        return self._records.get_widths()

    def take(self, rows: memoryview) -> Batch:
        return _KeyedRecords(self._records.take(rows), {key: each.take(rows) for key, each in self._replaced.items()})


class TruncateTimes(RowOperator):
    """With `keeps_text`, only a sort's key sees the truncated times."""

    def __init__(self, modifiers: Mapping[int, TimeModifier], keeps_text: bool) -> None:
        self._modifiers, self._keeps_text = dict(modifiers), keeps_text

    def format_description(self) -> str:
        return f"truncate {', '.join(f'{index + 1}:{modifier.name}' for index, modifier in self._modifiers.items())}"

    def transform_batch(self, batch: Batch, context: OperatorContext) -> Iterable[Batch]:
        batch, replaced = self._truncate_fields(batch, context.counters)
        if self._keeps_text:
            return [_KeyedRecords(batch, replaced)] if batch else []
        records = batch.to_line_batch()
        for index, texts in replaced.items():
            lines, field = records.get_lines(), records.get_field(index)
            before, after = (
                StringColumn(lines.data, lines.starts, field.starts),
                StringColumn(lines.data, field.ends, lines.ends),
            )
            records = ColumnBatch((), records.locator, join_rows([before, texts, after])).to_line_batch()
        return [records]

    def _truncate_fields(self, batch: Batch, counters: StageCounters) -> tuple[Batch, dict[int, StringColumn]]:
        replaced = {}
        for index, modifier in self._modifiers.items():
            good, replaced[index] = modifier.truncate_field(batch, batch.get_field(index), counters)
            if good is not batch:
                return self._truncate_fields(good, counters)
        return batch, replaced
