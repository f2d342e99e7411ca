"""JSON output: an object per row, as JSON Lines or in one array."""

from collections.abc import Callable, Iterable
lazy from decimal import Decimal

lazy import msgspec
lazy import pyarrow

from mrtools.columns.batch import Batch
from mrtools.columns.buffers import allocate_int32s
from mrtools.columns.counters import StageCounters
from mrtools.columns.rows import select_between
from mrtools.columns.schema import Column, ColumnType, Schema
from mrtools.columns.strings import ConstantColumn, StringColumn, Translation, join_rows
from mrtools.config import Resources
from mrtools.formats.base import WriteBytes, Writer
from mrtools.formats.writers.base import (
    TableWriter,
    allocate_strings,
    fill_empty_strings,
    is_numeric,
    make_encoding_error,
    verify_names,
)
from mrtools.kernels import serialize, tokenize
lazy from mrtools.columns.decimals import parse_big_decimal

_ESCAPES = Translation(
    {byte: b"\\u%04x" % byte for byte in range(32)}
    | {byte: b"\\%c" % letter for byte, letter in zip(b'\b\t\n\f\r"\\', b'btnfr"\\', strict=True)}
)


class JsonLinesWriter(TableWriter):
    schema: Schema
    _row_prefix, _row_suffix = b"", b"\n"

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        verify_names(schema, "JSON")
        names = [quote_strings(name)[0] for name in self.get_name_columns()]
        self._labels = [(b"," if index else self._row_prefix + b"{") + name + b":" for index, name in enumerate(names)]
        self._encoders = [*map(_choose_encoder, schema)]

    def encode_batch(self, batch: Batch, counters: StageCounters) -> memoryview:
        columns = self.get_columns(batch)
        parts: list[StringColumn | bytes] = []
        for label, encode, column in zip(self._labels, self._encoders, columns, strict=True):
            parts += [label, encode(column)]
        rows = join_rows([*parts, b"}" + self._row_suffix])
        text = rows.get_bytes()
        if tokenize.has_byte_between(rows.data, 0, len(text), 0x80, 0xFF):
            try:
                str(text, "utf-8")
            except UnicodeDecodeError:
                raise make_encoding_error(self.schema, columns, "JSON") from None
        return text


class JsonArrayWriter(JsonLinesWriter):
    _row_prefix, _row_suffix = b",\n", b""

    def write_file(self, encoded: Iterable[bytes | memoryview], write: WriteBytes, resources: Resources) -> None:
        _write_array(encoded, write)


class JsonRowArrayWriter(Writer):
    """One array of rows whose text is JSON Lines already."""

    accepts_raw_text = False

    def encode_batch(self, batch: Batch, counters: StageCounters) -> memoryview:
        return join_rows([b",\n", batch.get_bare_lines()]).get_bytes()

    def write_file(self, encoded: Iterable[bytes | memoryview], write: WriteBytes, resources: Resources) -> None:
        _write_array(encoded, write)


def _write_array(encoded: Iterable[bytes | memoryview], write: WriteBytes) -> None:
    write(b"[")
    has_rows = False
    for chunk in filter(None, encoded):
        write(chunk if has_rows else chunk[1:])  # The first row has no comma before it.
        has_rows = True
    write(b"\n]\n" if has_rows else b"]\n")


def quote_strings(strings: StringColumn) -> StringColumn:
    output = allocate_strings(_ESCAPES.max_length * strings.measure_bytes() + 2 * len(strings), len(strings))
    serialize.quote_json_strings(strings.data, strings.starts, strings.ends, _ESCAPES.table, *output)
    return StringColumn.from_offsets(*output)


def encode_source_text(values: StringColumn) -> StringColumn:
    """Values that are JSON already, each on one line."""
    return fill_empty_strings(
        values.edit_rows(values.select_containing(b"\n\r"), lambda value: msgspec.json.format(value, indent=-1)),
        b"null",
    )


def _choose_encoder(column: Column) -> Callable[[StringColumn], StringColumn]:
    if is_numeric(column):
        return _encode_numbers
    if column.type is ColumnType.ARROW:
        return encode_source_text if has_json_text(column.arrow_type) else _quote_nullable_strings
    return encode_source_text if column.type is ColumnType.JSON else quote_strings


def has_json_text(arrow_type: pyarrow.DataType) -> bool:
    """Whether the text of such a Parquet value is JSON."""
    is_json = isinstance(arrow_type, pyarrow.JsonType)
    return is_json or pyarrow.types.is_boolean(arrow_type) or pyarrow.types.is_nested(arrow_type)


def _quote_nullable_strings(strings: StringColumn) -> StringColumn:
    null_rows = select_between(strings.get_lengths(), 0, 0)
    return quote_strings(strings).replace_rows(null_rows, ConstantColumn(b"null", len(null_rows)))


def _encode_numbers(numbers: StringColumn) -> StringColumn:
    rows = allocate_int32s(len(numbers))
    rows = rows[: serialize.select_non_json_numbers(numbers.data, numbers.starts, numbers.ends, rows)]
    return fill_empty_strings(numbers.edit_rows(rows, _normalize_number), b"null")


def _normalize_number(text: bytes) -> bytes:
    """`+5` or `.5` as JSON spells it. JSON has no number for NaN and infinity, so those are strings."""
    if parse_big_decimal(text) is None:
        return quote_strings(StringColumn.from_values([text]))[0]
    return str(Decimal(text.decode())).encode()
