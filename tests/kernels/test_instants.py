from datetime import UTC, datetime, timedelta, timezone
from random import Random
from zoneinfo import ZoneInfo

import pytest

from mrtools.columns.instants import InstantColumn
from mrtools.columns.strings import StringColumn
from mrtools.kernels.constants import EQUAL, GREATER, LESS

FORMATS = ["%Y-%m-%dT%H:%M:%S", "%Y/%m/%d %H:%M:%S.%f", "%Y.%m.%d_%H:%M", "%Y%m%d_%H%M%S", "%d/%b/%Y:%H:%M:%S"]


def compare_texts(left, right, zone_name=None):
    columns = [InstantColumn.parse(StringColumn.from_values([*map(str.encode, texts)])) for texts in (left, right)]
    return list(columns[0].compare_rows(columns[1], zone_name))


@pytest.mark.parametrize("zone_name", [None, "Asia/Kolkata"])
def test_order_matches_datetime(zone_name):
    random, local_zone = Random(0), ZoneInfo(zone_name) if zone_name else UTC

    def format_time(time):
        if random.random() < 0.5:
            return time.astimezone(local_zone).strftime(random.choice(FORMATS))
        return time.astimezone(timezone(timedelta(hours=random.randint(-9, 9)))).strftime(random.choice(FORMATS) + "%z")

    start = datetime(2026, 1, 31, 23, tzinfo=UTC)
    left, right = ([start + timedelta(hours=random.randrange(3)) for _ in range(100)] for _ in range(2))
    expected = [LESS if a < b else GREATER if a > b else EQUAL for a, b in zip(left, right, strict=True)]
    assert compare_texts([*map(format_time, left)], [*map(format_time, right)], zone_name) == expected


def test_clock_times_compare_only_with_each_other():
    fields = ["09:30:00.0000001", " 09:30 ", "10:00+05:00", "24:00", "2026-01-31", "25:00", "", "1769853600"]
    assert compare_texts(fields, ["09:30"]) == [GREATER, EQUAL, LESS, GREATER, 0, 0, 0, 0]
    assert compare_texts(fields, ["2026-01-31"]) == [0, 0, 0, 0, EQUAL, 0, 0, 0]
