"""How the records of one side become keys and columns, and how those columns become output again."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from mrtools.columns.batch import Batch, LineBatch
from mrtools.columns.buffers import allocate_int32s, copy_padded
from mrtools.columns.counters import ACCEPTED, StageCounters
from mrtools.columns.rows import MAX_INT32, NO_ROWS, make_rows, make_sequence
from mrtools.columns.sort_keys import pack_fields
from mrtools.columns.strings import StringColumn, join_rows
from mrtools.fields import MAX_FIELDS
from mrtools.kernels.constants import TAB
from mrtools.kernels.join import count_missing_fields
from mrtools.operators.field_check import FieldCheck
from mrtools.operators.join.pairing import SideRows


class TableSide:
    """Rows with a fixed list of columns. A key with a field in `null_values` matches nothing."""

    def __init__(self, key: tuple[int, ...], value_fields: tuple[int, ...], null_values: tuple[bytes, ...]) -> None:
        self._key, self._value_fields, self._null_values = key, value_fields, null_values
        self.column_count = len(value_fields)

    def read_rows(self, batch: Batch, counters: StageCounters) -> Iterator[SideRows]:
        counters.add_count(ACCEPTED, len(batch))
        fields = [*map(batch.get_field, self._key)]
        nulls = [rows for field in fields for value in self._null_values if (rows := field.select_equal(value))]
        null_rows = make_rows(sorted(set().union(*nulls))) if len(nulls) > 1 else nulls[0] if nulls else NO_ROWS
        yield SideRows(pack_fields(fields, len(batch)), [*map(batch.get_field, self._value_fields)], null_rows)

    def verify_input(self, name: str) -> None:
        """The reader has checked the columns."""


class RecordSide:
    """Bare records. Their one column holds each field outside the key with a tab before it."""

    def __init__(self, key: tuple[int, ...], has_values: bool) -> None:
        self._key, self.column_count = key, int(has_values)
        self._field_check, self._counters = FieldCheck(key), StageCounters()
        self._widths: set[int] = set()  # The least and the greatest of each batch.
        self._width_limit: int | None = None

    def set_width(self, width: int) -> None:
        """Make wider records bad, so that output can start before the input has ended."""
        self._width_limit = width
        self._widths.add(width)

    def read_rows(self, batch: Batch, counters: StageCounters) -> Iterator[SideRows]:
        """Thread-safe."""
        batch = batch.drop(batch.select_blank())
        if limit := self._width_limit:
            cause = f"the record has more fields than the first one's {limit}; leave --unordered out, or use"
            batch = counters.reject_rows(batch, batch.select_by_width(limit + 1, MAX_INT32), lambda _: cause)
        if not batch:
            return
        lines = batch.to_line_batch()
        counters.add_count(ACCEPTED, len(lines))
        self._field_check.record_field_counts(lines, self._counters)
        self._widths.update((lines.min_width, lines.max_width))
        keys = pack_fields([*map(lines.get_field, self._key)], len(lines))
        yield SideRows(keys, [self._extract_other_fields(lines) for _ in range(self.column_count)])

    def verify_input(self, name: str) -> None:
        self._field_check.verify_counts(self._counters.counts, f"record of {'standard input' if name == '-' else name}")

    def pad_columns(self, columns: Sequence[StringColumn], may_be_absent: bool) -> list[StringColumn]:
        """The column, followed by the tabs that bring each row to the width of the widest record."""
        if not columns or (len(self._widths) < 2 and not may_be_absent):
            return list(columns)
        (column,) = columns
        max_width = max(self._widths.copy(), default=0)
        width = max_width - sum(position < max_width for position in self._key)
        counts = allocate_int32s(len(column))
        count_missing_fields(column.data, column.starts, column.ends, TAB, width, counts)
        return [column, StringColumn(copy_padded(b"\t" * width), make_sequence(len(column), 0, 0), counts)]

    def _extract_other_fields(self, lines: LineBatch) -> StringColumn:
        parts: list[StringColumn | bytes] = []
        for before, after in pairwise([-1, *sorted(self._key), max(lines.max_width, MAX_FIELDS) + 1]):
            if after > before + 1:
                span = lines.get_span(before + 1, after - 1)
                parts += (
                    [b"\t", span] if before < 0 else [StringColumn(span.data, lines.get_field(before).ends, span.ends)]
                )
        return parts[0] if len(parts) == 1 and isinstance(parts[0], StringColumn) else join_rows(parts)
