"""Rows whose fields may hold any byte, as lines: what tasks hand to the driver when it has more to do than write."""

from mrtools.columns.batch import Batch, ColumnBatch, LineBatch
from mrtools.columns.counters import StageCounters
from mrtools.columns.strings import StringColumn, Translation, join_fields
from mrtools.formats.base import Writer
from mrtools.formats.writers.base import allocate_strings
from mrtools.kernels.constants import LF
from mrtools.kernels.strings import unescape_keys
from mrtools.kernels.tokenize import has_byte_between

# Fields end at a NUL. As in a sort key, the byte 01 says that the next one is 1 too great.
_ESCAPES = Translation({byte: bytes([1, byte + 1]) for byte in (0, 1, LF)})


class PackedRowWriter(Writer):
    accepts_raw_text = False

    def __init__(self, column_count: int) -> None:
        super().__init__()
        self._column_count = column_count

    def encode_batch(self, batch: Batch, counters: StageCounters) -> memoryview:
        fields = [batch.get_field(index).translate(_ESCAPES) for index in range(self._column_count)]
        return join_fields(fields, b"\n", b"\0").get_bytes()

    def decode_lines(self, batch: Batch) -> Batch:
        lines = batch.to_line_batch()
        rows, columns = LineBatch(lines.data, lines.size, len(lines), separator=0), []
        fields = [*map(rows.get_field, range(self._column_count))]
        if not has_byte_between(lines.data, 0, lines.size, 1, 1):
            return ColumnBatch(fields)
        for field in fields:
            output = allocate_strings(field.measure_bytes(), len(field))
            unescape_keys(field.data, field.starts, field.ends, *output)
            columns.append(StringColumn.from_offsets(*output))
        return ColumnBatch(columns)
