"""The time modifiers, against `datetime` and `zoneinfo`."""

import pickle
from array import array
from datetime import UTC, datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

import pytest

from mrtools.columns.strings import StringColumn
from mrtools.columns.times import format_times
from mrtools.errors import UsageError
from mrtools.operators.time_modifier import TimeModifier

EPOCH, MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def truncate_values(values, name, **options):
    modifier = pickle.loads(pickle.dumps(TimeModifier(name, **options)))
    return modifier.truncate_column(StringColumn.from_values([str(value).encode() for value in values]))


def truncate_texts(values, name, **options):
    return [text.decode() for text in truncate_values(values, name, **options).texts.to_list()]


def test_every_spelling_is_read():
    expected_by_text = {
        "2026-03-01T23:30:00-02:00": "2026-03-02T01:30:00",
        " 2026-03-01 09:05:07.999999999 +0530 ": "2026-03-01T03:35:07",
        "2026-03-01t09:05:07,5z": "2026-03-01T09:05:07",
        "2026-03-01 09:05:07 UTC": "2026-03-01T09:05:07",
        "2026-03-01T09:05+01": "2026-03-01T08:05:00",
        "2026-03-01T09-05:00": "2026-03-01T14:00:00",
        "20260301T090507Z": "2026-03-01T09:05:07",
        "2026-03-01T24:00:00": "2026-03-02T00:00:00",
        "2016-12-31T23:59:60Z": "2016-12-31T23:59:59",
        "2024-02-29": "2024-02-29T00:00:00",
        "2026-03": "2026-03-01T00:00:00",
        "2026-W53-7": "2027-01-03T00:00:00",
        "2024-366T01": "2024-12-31T01:00:00",
        "17/May/2015:10:05:03 -0700": "2015-05-17T17:05:03",
        "[17/May/2015:10:05:03 +0000]": "2015-05-17T10:05:03",
        "[17/May/2015:10:05:03": "2015-05-17T10:05:03",
        "20260301": "2026-03-01T00:00:00",
        "999999999": "2001-09-09T01:46:39",
        "1772415000": "2026-03-02T01:30:00",
        "999999999999": "2001-09-09T01:46:39",
        "1772415000999": "2026-03-02T01:30:00",
        "1969-12-31T23:59:59.5Z": "1969-12-31T23:59:59",
    }
    assert truncate_texts(expected_by_text, "second") == [*expected_by_text.values()]


def test_other_spellings_are_bad_and_empty_stays_empty():
    texts = "03/04/2026 2026 2026-02-29 2026-13-01 20260230 17724150001 1772415000.5 -1772415000 0000-01-01 2026-3-1 x"
    times = "T25:00 T24:00:01 T09:60 T09:05: T9:05 T09:05:07. T09:05:07+1 T09:05:07+24:00 T09:0507 T X09 T09:05:xx"
    values = [*texts.split(), *(f"2026-03-01{time}" for time in times.split()), "2025-W53-1", "17/Mai/2015:10:05:03"]
    result = truncate_values([*values, "", " "], "day")
    assert ([*result.bad_rows], len(result.empty_rows)) == ([*range(len(values))], 2)
    assert result.texts.measure_bytes() == 0
    assert "--time-format" in TimeModifier("day").explain_bad_value(b"x")


@pytest.mark.parametrize(
    ("name", "text", "end"),
    [
        ("minute", "2026-03-01T09:07", "2026-03-01T09:08"),
        ("hour", "2026-03-01T09", "2026-03-01T10:00"),
        ("day", "2026-03-01", "2026-03-02"),
        ("week", "2026-02-23", "2026-03-02"),
        ("month", "2026-03", "2026-04-01"),
        ("year", "2026", "2027-01-01"),
        ("10s", "2026-03-01T09:07:30", "2026-03-01T09:07:40"),
        ("5m", "2026-03-01T09:05", "2026-03-01T09:10"),
        ("6h", "2026-03-01T06", "2026-03-01T12:00"),
    ],
)
def test_unit_gives_text_time_and_window_end(name, text, end):
    result = truncate_values(["2026-03-01T09:07:31.25"], name)
    assert result.texts[0].decode() == text
    assert EPOCH + result.times[0] * MICROSECOND == datetime(2026, 3, 1, 9, 7, 31, 250_000, UTC)
    assert EPOCH + result.window_ends[0] * MICROSECOND == datetime.fromisoformat(end).replace(tzinfo=UTC)


def test_calendar_matches_datetime():
    random = Random(0)
    times = [datetime.min + (datetime.max - datetime.min) * random.random() for _ in range(150)] + [datetime.max]
    assert truncate_texts(times, "second") == [time.isoformat(timespec="seconds") for time in times]
    texts = [time.isoformat(timespec="seconds") for time in times]
    assert truncate_texts(texts, "second") == texts
    assert truncate_texts(times, "week") == [str(time.date() - timedelta(time.weekday())) for time in times]
    ticks = memoryview(array("q", [(time.replace(tzinfo=UTC) - EPOCH) // MICROSECOND for time in times]))
    assert [datetime.fromisoformat(text.decode()) for text in format_times(ticks, 10**6).to_list()] == times


@pytest.mark.parametrize(
    ("zone", "transition"),
    [
        ("America/New_York", "2026-03-08T07:00Z"),
        ("America/New_York", "2026-11-01T06:00Z"),
        ("America/Sao_Paulo", "2018-11-04T03:00Z"),
        ("America/Sao_Paulo", "2018-02-18T02:00Z"),
        ("America/Havana", "2026-11-01T05:00Z"),
        ("Australia/Lord_Howe", "2026-04-04T15:00Z"),
        ("Pacific/Apia", "2011-12-30T10:00Z"),
    ],
)
@pytest.mark.parametrize("name", ["hour", "6h", "day", "month"])
def test_windows_follow_the_zone_across_a_transition(zone, transition, name):
    times = [datetime.fromisoformat(transition) + timedelta(minutes=30 * step) for step in range(-52, 52)]
    result = truncate_values(times, name, timezone=zone)
    texts = [text.decode() for text in result.texts.to_list()]
    local_times = [time.astimezone(ZoneInfo(zone)) for time in times]
    if name == "6h":
        local_times = [time.replace(hour=time.hour // 6 * 6) for time in local_times]
    length = {"day": 10, "month": 7}.get(name, 13)
    assert [text[:length] for text in texts] == [time.isoformat()[:length] for time in local_times]
    for row, text in enumerate(texts):
        stop = len(texts) - texts[::-1].index(text)
        assert stop == len(texts) or result.window_ends[row] == result.times[stop]
    assert texts == truncate_texts(times[::-1], name, timezone=zone)[::-1]


def test_repeated_hour_is_told_apart_by_its_offset():
    values = ["2026-11-01T05:30Z", "2026-11-01T06:30Z", "2026-11-01T06:30", "2500-07-01T12:00Z", "1800-01-01T12:00Z"]
    assert truncate_texts(values, "hour", timezone="America/New_York") == [
        "2026-11-01T01-04:00",
        "2026-11-01T01-05:00",
        "2026-11-01T06",
        "2500-07-01T08-04:00",
        "1800-01-01T07-04:56:02",
    ]


@pytest.mark.parametrize(
    "time_format",
    ["%d/%m/%Y", "%y%m%d%H%M", "%a, %d %b %Y %T %z", "%A %B %d %Y, %I:%M:%S.%f %p", "%F %R%%", "%Y day %j", "%G-%V-%u"],
)
def test_time_format_matches_strptime(time_format):
    random = Random(time_format)
    times = [datetime.fromtimestamp(random.random() * 2e9, ZoneInfo("Asia/Kolkata")) for _ in range(25)]
    texts = [time.strftime(time_format) for time in times]
    parsed = [datetime.strptime(text, time_format) for text in texts]
    result = truncate_values([*texts, texts[0] + "x", "30/02/2026"], "day", time_format=time_format)
    assert [*result.times[:25]] == [(time.replace(tzinfo=time.tzinfo or UTC) - EPOCH) // MICROSECOND for time in parsed]
    assert [*result.bad_rows] == [25, 26]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fortnight"], "not a time modifier"),
        (["0m"], "out of range"),
        (["day", "Mars/Olympus"], "not in the time zone database"),
        (["day", None, "%Q"], "--time-format"),
        (["day", None, "dd/mm"], "no directive"),
    ],
)
def test_bad_option_is_a_usage_error(arguments, message):
    with pytest.raises(UsageError, match=message):
        TimeModifier(*arguments)


@pytest.mark.parametrize(("name", "length"), [("year", 4), ("month", 7), ("day", 10), ("hour", 13), ("second", 19)])
def test_unordered_times_with_date_cache_hits_and_collisions(name, length):
    generator, origin = Random(0), datetime(1969, 12, 30)
    day_offsets = generator.choices([0, 1, 40, 4096, 4097], k=300)
    texts = [(origin + timedelta(days, generator.randrange(86_400))).isoformat() for days in day_offsets]
    assert truncate_texts(texts, name) == [text[:length] for text in texts]
