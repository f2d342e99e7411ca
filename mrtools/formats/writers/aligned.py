"""An aligned table, for people. The rows wait in a scratch file until the width of every column is known."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, zip_longest
lazy import unicodedata

from mrtools.columns.batch import Batch, RawText
from mrtools.columns.buffers import allocate_int32s, copy_padded
from mrtools.columns.counters import StageCounters
from mrtools.columns.rows import Rows, make_sequence
from mrtools.columns.schema import Schema
from mrtools.columns.strings import StringColumn, Translation, join_fields, join_rows
from mrtools.config import Resources
from mrtools.formats.base import WriteBytes
from mrtools.formats.blocks import reassemble_lines
from mrtools.formats.writers.base import TableWriter, is_numeric
from mrtools.kernels import serialize
from mrtools.kernels.constants import CR, LF, TAB
from mrtools.storage.scratch import ScratchFile

# A longer value overflows its column, so that it does not widen every row.
MAX_COLUMN_WIDTH = 120
_GAP = b"  "
# A terminal would act on control characters.
_ESCAPES = Translation({byte: b"\\x%02x" % byte for byte in (*range(32), 127)} | {TAB: b"\\t", LF: b"\\n", CR: b"\\r"})
# Every character below U+0300, whose first byte in UTF-8 is below these, is one cell wide.
_OTHER_WIDTH_BYTES = bytes(range(0xCC, 0x100))


class AlignedWriter(TableWriter):
    def __init__(self, schema: Schema | None, has_header: bool) -> None:
        super().__init__(schema)
        self._names = bytes(_encode_rows(self.get_name_columns())) if schema and has_header else b""
        self._right_aligned = {index for index, column in enumerate(schema or ()) if is_numeric(column)}

    def encode_batch(self, batch: Batch, counters: StageCounters) -> memoryview:
        return _encode_rows(self.get_columns(batch))

    def write_file(self, encoded: Iterable[bytes | memoryview], write: WriteBytes, resources: Resources) -> None:
        widths: list[int] = []
        with ScratchFile(resources.scratch, anonymous=True) as file:
            for batch in _read_batches(chain([self._names], encoded), resources.block_bytes):
                batch_widths = (max(_measure_widths(batch.get_field(index))) for index in range(batch.max_width))
                widths = [min(max(pair), MAX_COLUMN_WIDTH) for pair in zip_longest(widths, batch_widths, fillvalue=0)]
                file.write(batch.get_text())
            # A block may grow by the padding, up to the whole width for each byte.
            block_bytes = max(1 << 10, 8 * resources.block_bytes // max(8, sum(widths) // max(1, len(widths))))
            for batch in _read_batches(file.read_chunks(0, file.size), block_bytes):
                write(self._align_rows(batch, widths))

    def _align_rows(self, batch: Batch, widths: Sequence[int]) -> bytes | memoryview:
        spaces, zeros = copy_padded(b" " * MAX_COLUMN_WIDTH), make_sequence(len(batch), 0, 0)
        parts: list[StringColumn | bytes] = []
        for index, width in enumerate(widths):
            values, lengths = batch.get_field(index), allocate_int32s(len(batch))
            serialize.measure_padding(_measure_widths(values), width, lengths)
            padding = StringColumn(spaces, zeros, lengths)
            parts += [padding, values, _GAP] if index in self._right_aligned else [values, padding, _GAP]
        lines = join_rows([*parts[:-1], b"\n"])
        serialize.trim_line_ends(lines.data, lines.starts, lines.ends, ends := allocate_int32s(len(lines)))
        return join_rows([StringColumn(lines.data, lines.starts, ends), b"\n"]).get_bytes()


def _encode_rows(columns: Sequence[StringColumn]) -> memoryview:
    return join_fields([column.translate(_ESCAPES) for column in columns], b"\n").get_bytes()


def _read_batches(chunks: Iterable[bytes | memoryview], block_bytes: int) -> Iterator[Batch]:
    return reassemble_lines(map(RawText, chunks), block_bytes)


def _measure_widths(values: StringColumn) -> Rows:
    """The terminal cells that each value takes."""
    widths = allocate_int32s(len(values))
    serialize.count_characters(values.data, values.starts, values.ends, widths)
    for row in values.select_containing(_OTHER_WIDTH_BYTES):
        widths[row] = sum(map(_get_character_width, values[row].decode(errors="replace")))
    return widths


@lru_cache(1 << 14)
def _get_character_width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
