"""What the table writers share: a batch as the schema's columns, and checks of its width and encoding."""

from collections import Counter
from collections.abc import Iterable, Sequence

lazy import pyarrow

from mrtools.columns.batch import Batch, ColumnBatch
from mrtools.columns.buffers import allocate_bytes, allocate_int32s
from mrtools.columns.counters import StageCounters
from mrtools.columns.rows import select_between, select_others
from mrtools.columns.schema import Column, ColumnType, Schema
from mrtools.columns.strings import StringColumn, Translation, check_size
from mrtools.config import Resources
from mrtools.errors import JobError, UsageError, quote_bytes
from mrtools.formats.base import WriteBytes, Writer
from mrtools.kernels import serialize

_NUMERIC_TYPES = (ColumnType.INTEGER, ColumnType.DECIMAL, ColumnType.DOUBLE)
_DECIMAL_COMMA = Translation({ord("."): b","})


class TableWriter(Writer):
    accepts_raw_text = False

    def __init__(self, schema: Schema | None) -> None:
        super().__init__()
        self.schema = schema

    def get_columns(self, batch: Batch) -> list[StringColumn]:
        if self.schema is None:
            return [*map(batch.get_field, range(batch.max_width))]
        verify_width(batch, len(self.schema))
        return [*map(batch.get_field, range(len(self.schema)))]

    def get_name_columns(self) -> list[StringColumn]:
        """The header, as columns of one row."""
        return [StringColumn.from_values([encode_name(column.name)]) for column in self.schema or ()]


class _WriterAdapter(Writer):
    """Converts each batch for another writer."""

    accepts_raw_text = False

    def __init__(self, writer: Writer) -> None:
        super().__init__(writer.header)
        self._writer, self.reserved_bytes = writer, writer.reserved_bytes

    @property
    def is_concatenation(self) -> bool:
        return self._writer.is_concatenation

    def write_file(self, encoded: Iterable[bytes | memoryview], write: WriteBytes, resources: Resources) -> None:
        self._writer.write_file(encoded, write, resources)

    def format_notices(self, counts: Counter[str]) -> list[str]:
        return self._writer.format_notices(counts)


class RecordSplitter(_WriterAdapter):
    """Gives another writer bare records, split at every tab: the value that Python yields may be several fields."""

    def encode_batch(self, batch: Batch, counters: StageCounters) -> bytes | memoryview:
        return self._writer.encode_batch(batch.to_line_batch(), counters)


class DecimalCommaWriter(_WriterAdapter):
    """Gives another writer the numbers of the columns at `indexes` with decimal commas."""

    def __init__(self, writer: Writer, indexes: Sequence[int]) -> None:
        super().__init__(writer)
        self._indexes = frozenset(indexes)

    def encode_batch(self, batch: Batch, counters: StageCounters) -> bytes | memoryview:
        columns = [
            column.translate(_DECIMAL_COMMA) if index in self._indexes else column
            for index, column in enumerate(map(batch.get_field, range(batch.max_width)))
        ]
        return self._writer.encode_batch(ColumnBatch(columns), counters)


def verify_width(batch: Batch, name_count: int) -> None:
    if batch.min_width == batch.max_width == name_count:
        return
    if rows := select_others(batch.select_by_width(name_count, name_count), len(batch)):
        record, width = quote_bytes(batch.get_bare_lines()[rows[0]]), batch.get_widths()[rows[0]]
        raise JobError(
            f"the output has {name_count} column name{'s' * (name_count > 1)}, but the record {record} has "
            f"{width} field{'s' * (width > 1)}; give one name for each field with --header"
        )


def verify_names(schema: Schema, format_name: str) -> None:
    """For a format in which a name is a key."""
    for name, count in Counter(encode_name(column.name) for column in schema).items():
        if name.decode(errors="replace").encode() != name:
            raise UsageError(f"the name {quote_bytes(name)} is not UTF-8, as {format_name} requires; use --encoding")
        if count > 1:
            raise UsageError(f"{format_name} cannot have {count} columns named {quote_bytes(name)}; use --header")


def encode_name(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def is_numeric(column: Column) -> bool:
    if column.type is not ColumnType.ARROW:
        return column.type in _NUMERIC_TYPES
    types = pyarrow.types
    return any(is_type(column.arrow_type) for is_type in (types.is_integer, types.is_floating, types.is_decimal))


def allocate_strings(max_bytes: int, row_count: int) -> tuple[memoryview, memoryview]:
    """The `output` and `offsets` of a kernel."""
    return allocate_bytes(check_size(max_bytes)), allocate_int32s(row_count + 1)


def fill_empty_strings(strings: StringColumn, value: bytes) -> StringColumn:
    """`value` has at most 8 bytes."""
    if not (empty_count := len(select_between(strings.get_lengths(), 0, 0))):
        return strings
    output = allocate_strings(strings.measure_bytes() + len(value) * empty_count, len(strings))
    word = int.from_bytes(value, "little")
    serialize.fill_empty_strings(strings.data, strings.starts, strings.ends, word, len(value), *output)
    return StringColumn.from_offsets(*output)


def make_encoding_error(schema: Schema, columns: Sequence[StringColumn], format_name: str) -> JobError:
    """For columns of which one has a value that is not UTF-8."""
    name, value = next(
        (column.name, value)
        for column, strings in zip(schema, columns, strict=True)
        for value in strings.to_list()
        if value.decode(errors="replace").encode() != value
    )
    return JobError(
        f'the value {quote_bytes(value)} of column "{name}" is not UTF-8, as {format_name} requires; '
        "name the input's encoding with --encoding"
    )
