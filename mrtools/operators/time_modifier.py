"""The time modifiers, such as `time:hour` and `time:5m`, which truncate a field to the start of its window."""

from typing import NamedTuple
lazy import re
lazy from datetime import UTC, datetime
lazy from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from mrtools.errors import UsageError, quote_bytes
lazy from mrtools.columns import times
lazy from mrtools.columns.batch import Batch
lazy from mrtools.columns.buffers import allocate_bytes, allocate_int32s, allocate_int64s
lazy from mrtools.columns.counters import StageCounters
lazy from mrtools.columns.rows import Rows
lazy from mrtools.columns.strings import StringColumn
lazy from mrtools.kernels import times as kernels

_WIDTHS_BY_NAME = {"second": "1s", "minute": "1m", "hour": "1h", "day": "1d", "week": "1w"}
_CALENDAR_UNITS = ("month", "year")
_SECONDS_BY_SUFFIX = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
# Transitions are known for a year on either side of a time.
_MAX_WIDTH_DAYS = 366


def parse_duration(text: str) -> int | None:
    """The seconds in `10s`, `5m`, `2h`, `1d` or `1w`; None for any other text."""
    count, suffix = text[:-1], text[-1:]
    is_valid = count.isascii() and count.isdigit() and len(count) < 10 and suffix in _SECONDS_BY_SUFFIX
    return int(count) * _SECONDS_BY_SUFFIX[suffix] if is_valid else None


def is_time_modifier(text: str) -> bool:
    """Whether `text`, given without its colon, is a unit or a width."""
    return text in _WIDTHS_BY_NAME or text in _CALENDAR_UNITS or parse_duration(text) is not None


class TruncatedTimes(NamedTuple):
    """Times are microseconds since the epoch; one without an offset counts as UTC."""

    texts: StringColumn
    bad_rows: Rows
    empty_rows: Rows
    """An empty field stays empty. These rows and the bad ones have the text "", and 0 for both times."""
    times: memoryview
    window_ends: memoryview
    """The first time after each row's window."""


class TimeModifier:
    """A modifier, given without its colon, with --timezone and --time-format. It is immutable and can be pickled."""

    def __init__(self, name: str, timezone: str | None = None, time_format: str | None = None) -> None:
        if not is_time_modifier(name):
            units = ", ".join([*_WIDTHS_BY_NAME, *_CALENDAR_UNITS])
            raise UsageError(f'":{name}" is not a time modifier; expected {units}, or a width such as 5m')
        self.name, self.timezone = name, timezone
        self._time_format = None if time_format is None else _validate_time_format(time_format)
        if timezone is not None:
            _validate_timezone(timezone)
        if name in _CALENDAR_UNITS:
            self._width, self._unit = 0, kernels.MONTH if name == "month" else kernels.YEAR
            return
        width = _WIDTHS_BY_NAME.get(name, name)
        self._width = parse_duration(width) or 0
        self._unit = {"s": kernels.SECOND, "m": kernels.MINUTE, "h": kernels.HOUR}.get(width[-1], kernels.DAY)
        if not 0 < self._width <= _MAX_WIDTH_DAYS * kernels.DAY_SECONDS:
            raise UsageError(f'the width ":{name}" is out of range; expected from 1s to {_MAX_WIDTH_DAYS}d')

    def truncate_column(self, strings: StringColumn) -> TruncatedTimes:
        """Thread-safe. Widths count from 1970-01-01 on the zone's clock, and whole weeks from a Monday."""
        column, transitions = times.TimeColumn.parse(strings, self._time_format), times.UTC_TRANSITIONS
        if self.timezone is not None:
            transitions = times.get_transition_table(self.timezone).load_transitions(column)
        shows_offset = self.timezone is not None and self._unit > kernels.DAY
        data, window_ends = allocate_bytes(kernels.MAX_TEXT_BYTES * len(strings)), allocate_int64s(len(strings))
        starts, ends = allocate_int32s(len(strings)), allocate_int32s(len(strings))
        kernels.truncate_times(
            *column, self._unit, self._width, *transitions, shows_offset, data, starts, ends, window_ends
        )
        bad_rows, empty_rows = column.select_kind(kernels.BAD), column.select_kind(kernels.EMPTY)
        return TruncatedTimes(StringColumn(data, starts, ends), bad_rows, empty_rows, column.times, window_ends)

    def truncate_field(self, batch: Batch, times: StringColumn, counters: StageCounters) -> tuple[Batch, StringColumn]:
        """`batch` without the rows whose time is bad, and the truncated `times` of all its rows."""
        truncated = self.truncate_column(times)
        good = counters.reject_rows(batch, truncated.bad_rows, lambda row: self.explain_bad_value(times[row]))
        return good, truncated.texts

    def explain_bad_value(self, value: bytes) -> str:
        """The cause and remedy for one of `bad_rows`, as `StageCounters.reject_rows` takes them."""
        if self._time_format is not None:
            return f"{quote_bytes(value)} is not a time in --time-format {self._time_format!r}; correct that, or use"
        return (
            f"{quote_bytes(value)} is not a time in ISO 8601, Apache's form, or epoch seconds or milliseconds; "
            "describe it with --time-format STRPTIME, or use"
        )


def _validate_timezone(name: str) -> None:
    try:
        ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise UsageError(
            f'--timezone "{name}" is not in the time zone database; expected a name such as Europe/Oslo '
            "(if none is known, install tzdata)"
        ) from None


def _validate_time_format(time_format: str) -> str:
    """Return the format with its shorthand directives spelled out, as the kernel needs them."""
    expansions = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y"}
    parts = time_format.strip(" ").split("%%")
    for shorthand, expansion in expansions.items():
        parts = [part.replace(shorthand, expansion) for part in parts]
    expanded = "%%".join(parts)
    try:
        if "%" not in expanded:
            raise ValueError("it has no directive")
        datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(expanded), expanded)
    except (ValueError, re.PatternError) as error:
        cause = " ".join(str(error).split()).partition(". ")[0]
        raise UsageError(
            f"--time-format {time_format!r}: {cause}; expected a format such as '%d/%m/%Y %H:%M'"
        ) from None
    return expanded
