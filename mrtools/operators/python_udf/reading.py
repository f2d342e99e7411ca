"""Columns of text as the Python objects that a function's annotations ask for."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mrtools.columns.batch import Batch, ColumnBatch, LineBatch
from mrtools.columns.buffers import allocate_bytes, allocate_int32s, allocate_int64s
from mrtools.columns.counters import StageCounters
from mrtools.columns.rows import add_constant, make_rows
from mrtools.columns.strings import ConstantColumn, StringColumn, join_fields
from mrtools.errors import quote_bytes
from mrtools.fields import MAX_FIELDS
from mrtools.kernels import python_arguments as kernels
from mrtools.kernels.constants import TAB
from mrtools.kernels.python_arguments import ObjectColumn
from mrtools.kernels.strings import find_extent
from mrtools.operators.python_udf.annotations import CONVERSION_ERRORS, format_type, get_base_type, make_converter

# Converted objects take tens of times the memory of their text, and should stay in the cache until they are used.
_MAX_CONVERTED_BYTES = 512 << 10
_IMMUTABLE_TYPES = (str, Any, bytes, int, float, bool)


def wrap_strings(column: StringColumn, is_decoded: bool = True) -> ObjectColumn:
    """Each string as str, or else as bytes."""
    start, end = find_extent(column.starts, column.ends) if column else (0, 0)
    if end - start > max(_MAX_CONVERTED_BYTES, 4 * column.measure_bytes()):
        return wrap_strings(column.pack(), is_decoded)
    starts, ends = add_constant(column.starts, -start), add_constant(column.ends, -start)
    return kernels.TextObjects(bytes(column.data[start:end]), starts, ends, is_decoded)


class ParameterDecoder:
    """Converts text to one parameter's type."""

    def __init__(self, annotation: Any, is_key: bool = False) -> None:
        self._annotation, self._convert = annotation, make_converter(annotation, splits_tuples=not is_key)

    def decode_column(self, column: StringColumn) -> ObjectColumn | None:
        """None if some row cannot be converted."""
        if isinstance(column, ConstantColumn) and (constant := self.decode_constant(column.value)) is not None:
            return constant
        if self._convert is str or self._annotation is bytes:
            return wrap_strings(column, is_decoded=self._convert is str)
        if self._convert is int:
            numbers = allocate_int64s(len(column))
            if kernels.parse_integers(column.data, column.starts, column.ends, numbers):
                return kernels.IntegerObjects(numbers)
        try:
            return kernels.ListObjects([*map(self._convert, wrap_strings(column).to_list(len(column)))])
        except CONVERSION_ERRORS:
            return None

    def decode_constant(self, text: bytes) -> ObjectColumn | None:
        """One object for any number of rows. None if `text` cannot be converted, or user code could change it."""
        if self._annotation not in _IMMUTABLE_TYPES:
            return None
        objects = self.decode_column(StringColumn.from_values([text]))
        return None if objects is None else kernels.ConstantObjects(objects[0])

    def reject_invalid_rows(self, batch: Batch, column: StringColumn, counters: StageCounters) -> Batch:
        """The batch without the records whose row of `column` cannot be converted."""
        texts = wrap_strings(column).to_list(len(column))
        rows = make_rows(row for row, text in enumerate(texts) if not self._is_valid(text))
        hint = "for CSV rows, add --csv; else " * (get_base_type(self._annotation) is dict)
        cause = f"cannot be read as {format_type(self._annotation)}; {hint}change the annotation, or use"
        return counters.reject_rows(batch, rows, lambda row: f"{quote_bytes(column[row])} {cause}")

    def _is_valid(self, text: str) -> bool:
        try:
            self._convert(text)
        except CONVERSION_ERRORS:
            return False
        return True


def limit_batch_size(batch: Batch) -> Iterator[Batch]:
    """Cut a batch of lines so that the objects of each part fit in memory."""
    part_count = 1
    if isinstance(batch, LineBatch):
        part_count = -(-batch.size // (2 * _MAX_CONVERTED_BYTES))
    if part_count <= 1:
        yield batch
        return
    lines, step = batch.get_lines(), -(-len(batch) // part_count)
    for start in range(0, len(batch), step):
        part = lines.slice(start, min(start + step, len(batch)))
        locator = batch.locator.derive(lambda rows, start=start: add_constant(rows, start))  # type: ignore[misc]
        yield LineBatch(part.data[part.starts[0] :], part.measure_bytes(), len(part), locator)


def extract_values(batch: Batch, key: Sequence[int]) -> StringColumn:
    """Each record's tab-separated fields that are not in `key`, with tabs between them."""
    key_fields = sorted(key)
    if key_fields == [*range(len(key))]:
        if isinstance(batch, LineBatch) and batch.separator == TAB:
            return batch.get_span(len(key), max(MAX_FIELDS, batch.max_width))
        if isinstance(batch, ColumnBatch) and batch.source_lines is None and len(batch.columns) > len(key):
            return join_fields(batch.columns[len(key) :])
    lines = batch.get_bare_lines()
    data, offsets = allocate_bytes(lines.measure_bytes()), allocate_int32s(len(lines) + 1)
    kernels.copy_other_fields(lines.data, lines.starts, lines.ends, make_rows(key_fields), data, offsets)
    return StringColumn.from_offsets(data, offsets)


def decode_records(
    batch: Batch, decoders: Sequence[ParameterDecoder], counters: StageCounters
) -> tuple[Batch, list[ObjectColumn]]:
    """The valid records, and their lines for one decoder, or their keys and values for two."""
    if not batch:
        return batch, [kernels.ListObjects([]) for _ in decoders]
    columns = [batch.get_bare_lines()] if len(decoders) == 1 else [_get_first_field(batch), extract_values(batch, [0])]
    decoded = []
    for decoder, column in zip(decoders, columns, strict=True):
        if (objects := decoder.decode_column(column)) is None:
            return decode_records(decoder.reject_invalid_rows(batch, column, counters), decoders, counters)
        decoded.append(objects)
    return batch, decoded


def read_typed_pairs(batches: Iterable[Batch], key_type: Any, value_type: Any) -> Iterator[tuple[Any, Any]]:
    """The key and value of each record that is not blank."""
    decoders = ParameterDecoder(key_type, is_key=True), ParameterDecoder(value_type)
    for batch in batches:
        batch, (keys, values) = decode_records(batch.drop(batch.select_blank()), decoders, StageCounters())
        yield from zip(keys.to_list(len(batch)), values.to_list(len(batch)), strict=True)


def _get_first_field(batch: Batch) -> StringColumn:
    """Up to the first tab, whatever the format's own separator is."""
    is_tab_separated = isinstance(batch, LineBatch) and batch.separator == TAB
    return batch.get_field(0) if is_tab_separated else batch.split_first_field()[0]
