"""A column of dates or clock times, for comparison in time order whatever their spelling and offset."""

from typing import NamedTuple

from mrtools.columns.buffers import allocate_bytes, allocate_int32s, allocate_int64s
from mrtools.columns.rows import Rows
from mrtools.columns.strings import StringColumn
from mrtools.columns.times import UTC_TRANSITIONS, TimeColumn, get_transition_table
from mrtools.kernels import instants as kernels
from mrtools.kernels.times import CALENDAR_NAMES


class InstantColumn(NamedTuple):
    times: memoryview
    kinds: Rows
    picoseconds: Rows

    @staticmethod
    def parse(strings: StringColumn) -> InstantColumn:
        row_count, scratch = len(strings), allocate_bytes(kernels.MAX_INSTANT_BYTES)
        column = InstantColumn(allocate_int64s(row_count), allocate_int32s(row_count), allocate_int32s(row_count))
        kernels.parse_instants(strings.data, strings.starts, strings.ends, memoryview(CALENDAR_NAMES), scratch, *column)
        return column

    def compare_rows(self, other: InstantColumn, timezone: str | None) -> Rows:
        """LESS, EQUAL or GREATER for each row, or 0 if it has no order. `other` has as many rows, or one.

        A date alone is its midnight, and a time without an offset is in `timezone`, or else in UTC.
        """
        transitions, outcomes = UTC_TRANSITIONS, allocate_int32s(len(self.times))
        for column in (self, other) if timezone else ():
            transitions = get_transition_table(timezone).load_transitions(TimeColumn(column.times, column.kinds))
        kernels.compare_instants(*self, *other, *transitions, outcomes)
        return outcomes
