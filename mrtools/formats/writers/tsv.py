"""TSV output: bare records below a header."""

from collections.abc import Sequence

from mrtools.columns.batch import Batch, LineBatch
from mrtools.columns.counters import StageCounters
from mrtools.columns.schema import Schema
from mrtools.columns.strings import StringColumn, join_fields
from mrtools.columns.text import escape_controls
from mrtools.formats.writers.base import TableWriter, verify_width
from mrtools.kernels.constants import TAB


class TsvWriter(TableWriter):
    def __init__(self, schema: Schema | None, has_header: bool) -> None:
        super().__init__(schema)
        if schema and has_header:
            self.header = bytes(_encode_rows(self.get_name_columns()))

    def encode_batch(self, batch: Batch, counters: StageCounters) -> memoryview:
        if self.schema is not None:
            verify_width(batch, len(self.schema))
        if (isinstance(batch, LineBatch) and batch.separator == TAB) or batch.min_width < batch.max_width:
            return batch.get_text()
        return _encode_rows(self.get_columns(batch))


def _encode_rows(columns: Sequence[StringColumn]) -> memoryview:
    return join_fields([*map(escape_controls, columns)], b"\n").get_bytes()
