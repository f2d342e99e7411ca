"""Turns records into the input of aggregates: drops blank lines, rejects bad records and parses numbers."""

from functools import partial
from typing import NamedTuple

from mrtools.aggregates.spec import AggregateSpec
from mrtools.columns.batch import Batch
from mrtools.columns.buffers import allocate_int32s, copy_padded
from mrtools.columns.counters import ACCEPTED, StageCounters
from mrtools.columns.decimals import DecimalColumn, explain_invalid_number
from mrtools.columns.rows import MAX_INT32, make_sequence, select_others
from mrtools.columns.strings import ConstantColumn, StringColumn
from mrtools.errors import quote_bytes
from mrtools.kernels.accumulate import clear_matching
from mrtools.kernels.constants import SCALE_MALFORMED, SCALE_TEXT

_TOO_WIDE = "the record has a field that is neither key nor aggregated; widen -k, name one (-a sum:3), or use"


class AggregateInput(NamedTuple):
    batch: Batch
    """It may be empty."""
    numbers: dict[int, DecimalColumn]
    """By field."""


def validate_records(batch: Batch, spec: AggregateSpec, counters: StageCounters) -> AggregateInput:
    """Thread-safe."""
    batch = batch.drop(batch.select_blank())
    if spec.max_width:
        batch = counters.reject_rows(batch, batch.select_by_width(spec.max_width + 1, MAX_INT32), lambda _: _TOO_WIDE)
    numbers: dict[int, DecimalColumn] = {}
    for field in spec.numeric_fields:
        texts = batch.get_field(field)
        numbers[field] = _parse_numbers(texts, spec.na)
        if bad_rows := numbers[field].select_statuses(SCALE_MALFORMED, SCALE_TEXT):
            batch = counters.reject_rows(batch, bad_rows, partial(_explain_bad_number, texts))
            good_rows = select_others(bad_rows, len(texts))
            numbers = {index: column.take(good_rows) for index, column in numbers.items()}
    counters.add_count(ACCEPTED, len(batch))
    return AggregateInput(batch, numbers)


def parse_records(batch: Batch, spec: AggregateSpec) -> AggregateInput:
    """For records that were validated before a shuffle."""
    return AggregateInput(
        batch, {field: _parse_numbers(batch.get_field(field), spec.na) for field in spec.numeric_fields}
    )


def _parse_numbers(texts: StringColumn, absent_texts: tuple[bytes, ...]) -> DecimalColumn:
    if isinstance(texts, ConstantColumn) and len(texts) > 1:
        return _parse_numbers(texts.slice(0, 1), absent_texts).take(make_sequence(len(texts), 0, 0))
    for absent_text in absent_texts:
        value, ends = absent_text.strip(b" "), allocate_int32s(len(texts))
        clear_matching(texts.data, texts.starts, texts.ends, copy_padded(value), len(value), ends)
        texts = StringColumn(texts.data, texts.starts, ends)
    return DecimalColumn.parse(texts)


def _explain_bad_number(texts: StringColumn, row: int) -> str:
    return f"{quote_bytes(texts[row])} {explain_invalid_number(texts[row])} use --na or"
