"""A column of times, parsed from text, and the UTC offsets of a time zone."""

from _thread import allocate_lock
from array import array
from bisect import bisect_left
from functools import cache
from typing import NamedTuple
lazy from datetime import UTC, datetime, timedelta
lazy from zoneinfo import ZoneInfo

from mrtools.columns.buffers import allocate_bytes, allocate_int32s, allocate_int64s, copy_padded
from mrtools.columns.rows import Rows, select_between
from mrtools.columns.strings import StringColumn
from mrtools.kernels import times as kernels
from mrtools.kernels.times import DAY_SECONDS, MAX_SECONDS, MICROSECONDS, MIN_SECONDS, PERIOD_BITS


class TimeColumn(NamedTuple):
    times: memoryview
    """Microseconds since the epoch. A time without an offset counts as UTC."""
    kinds: Rows
    """NAIVE, ABSOLUTE, EMPTY or BAD."""

    @staticmethod
    def parse(strings: StringColumn, time_format: str | None = None) -> TimeColumn:
        column = TimeColumn(allocate_int64s(len(strings)), allocate_int32s(len(strings)))
        pattern = (time_format or "").encode(errors="surrogateescape")
        spans = strings.data, strings.starts, strings.ends
        if kernels.parse_times(*spans, copy_padded(pattern), len(pattern), *column) == kernels.BAD and time_format:
            rows = column.select_kind(kernels.BAD)  # The kernel knows only the common directives.
            parse_text = cache(lambda text: _parse_with_strptime(text, time_format))
            for row, text in zip(rows, strings.take(rows).to_list(), strict=True):
                column.times[row], column.kinds[row] = parse_text(text)
        return column

    def select_kind(self, kind: int) -> Rows:
        return select_between(self.kinds, kind, kind)


def _parse_with_strptime(text: bytes, time_format: str) -> tuple[int, int]:
    try:
        time = datetime.strptime(text.decode(errors="surrogateescape").strip(" "), time_format)
        kind = kernels.ABSOLUTE if time.tzinfo else kernels.NAIVE
        return (time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC) - _get_epoch()) // timedelta(0, 0, 1), kind
    except ValueError, OverflowError:
        return 0, kernels.BAD


def _get_epoch() -> datetime:
    return datetime.fromtimestamp(0, UTC)


def format_times(values: memoryview, ticks_per_second: int, suffix: bytes = b"") -> StringColumn:
    """ISO 8601 for 64-bit ticks since the epoch, followed by a `suffix` of up to six bytes."""
    data, offsets = allocate_bytes(kernels.MAX_TEXT_BYTES * len(values)), allocate_int32s(len(values) + 1)
    kernels.format_times(values, ticks_per_second, copy_padded(suffix), len(suffix), data, offsets)
    return StringColumn.from_offsets(data, offsets)


class Transitions(NamedTuple):
    """utc_offsets[i] is in force from the second starts[i] on."""

    starts: memoryview
    utc_offsets: memoryview


UTC_TRANSITIONS = Transitions(memoryview(array("q", [0])), memoryview(array("q", [0])))


class TransitionTable:
    """zoneinfo does not list a zone's transitions, so they are found by probing the periods that occur. Thread-safe."""

    def __init__(self, zone_name: str) -> None:
        self._zone, self._lock = ZoneInfo(zone_name), allocate_lock()
        self._is_covered = memoryview(bytearray(kernels.PERIOD_COUNT))
        self._periods: dict[int, list[tuple[int, int]]] = {}
        self._transitions = UTC_TRANSITIONS

    def load_transitions(self, column: TimeColumn) -> Transitions:
        """Transitions that are right from a year before each of these times to a year after it."""
        with self._lock:
            row, period_count = 0, len(self._periods)
            while (row := kernels.find_missing_period(*column, row, self._is_covered)) < len(column.times):
                period = column.times[row] // MICROSECONDS - MIN_SECONDS >> PERIOD_BITS
                for neighbor in {period - 1, period, period + 1} - self._periods.keys():
                    self._periods[neighbor] = self._probe_period(neighbor)
                self._is_covered[period] = True
            if len(self._periods) > period_count:
                pairs = [pair for period in sorted(self._periods) for pair in self._periods[period]]
                pairs = [pair for index, pair in enumerate(pairs) if not index or pair[1] != pairs[index - 1][1]]
                self._transitions = Transitions(*(memoryview(array("q", part)) for part in zip(*pairs, strict=True)))
            return self._transitions

    def _probe_period(self, period: int) -> list[tuple[int, int]]:
        """The period's start and its transitions, with their offsets. No zone has changed its offset twice in a day."""
        start = MIN_SECONDS + (period << PERIOD_BITS)
        stop = start + (1 << PERIOD_BITS)
        pairs = [(start, self._get_utc_offset(start))]
        for day_start in range(start, stop, DAY_SECONDS):
            seconds = range(day_start, min(day_start + DAY_SECONDS + 1, stop))
            if (offset := self._get_utc_offset(seconds[-1])) != pairs[-1][1]:
                index = bisect_left(seconds, True, key=lambda second: self._get_utc_offset(second) != pairs[-1][1])
                pairs.append((seconds[index], offset))
        return pairs

    def _get_utc_offset(self, seconds: int) -> int:
        seconds = min(max(seconds, MIN_SECONDS + 2 * DAY_SECONDS), MAX_SECONDS - 2 * DAY_SECONDS)
        return int((datetime.fromtimestamp(seconds, self._zone).utcoffset() or timedelta()).total_seconds())


get_transition_table = cache(TransitionTable)
