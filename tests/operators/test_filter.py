"""The limits of `--where`, regular expressions that RE2 reads differently, and comparisons of columns."""

import re
from random import Random

import pytest

from mrtools.errors import JobError, UsageError
from tests.in_process import run_filter


def run_map(tmp_path, arguments, lines):
    return [line.decode() for line in run_filter(tmp_path, Random(0), "map", arguments, [*map(str.encode, lines)])]


@pytest.mark.parametrize(
    "limit", ["1k", "100ms", "1 000", "01/01/2026", "-5C", ".5s", "1.2.3", "2026-1-5", "9:30", "0x10", "inf"]
)
def test_a_limit_that_byte_order_would_misjudge_is_refused(tmp_path, limit):
    with pytest.raises(UsageError, match=f'"{limit}" is not a number'):
        run_map(tmp_path, ["--where", f"1>={limit}"], ["7"])


@pytest.mark.parametrize(
    ("limit", "below", "above"),
    [
        ("1e3", "999", "1001"),
        ("2026-02", "2026-01-31", "2026-02-01T00:01"),
        ("2026/02/01", "2025/12/31", "2026/10/01 08:00"),
        ("2026-02-01T09:30:00Z", "2026-02-01T09:29:59Z", "2026-02-01T10:00:00Z"),
        ("2026-02-01 09:30", "2026-02", "2026-02-01 09:31:07,5"),
        ("09:30", "09:29:59", "10:00"),
        ("2026-01-31T09:30", "2026-01-31_09:00", "2026-01-31 10:00"),
        ("2026-01-31T09:30Z", "2026-01-31T10:00+05:00", "31/Jan/2026:05:00:00 -0500"),
        ("2026.01.31 09:30", "20260131T0900", "2026/01/31T10:00"),
        ("2026-01-31", "2026-01-31T00:30+01:00", "2026-01-31T10:00"),
        ("2026-01-31 09:30", "2026-01-31 09:29:59 ERROR disk", "2026-01-31 09:31 INFO"),
        ("2026-01-31T09:30:00.1234567", "2026-01-31 09:30:00.123456", "2026-01-31 09:30:00,123456701"),
        ("09:30Z", "10:00+05:00", "01:00+05:00"),
        ("2026-W05", "2026-W04-7", "2026-W06"),
    ],
)
def test_numbers_dates_and_times_are_ordered_and_text_without_a_digit_never_matches(tmp_path, limit, below, above):
    lines = [below, above, "N/A", "\tempty"]
    assert run_map(tmp_path, ["--where", f"1>{limit}"], lines) == [above]
    assert run_map(tmp_path, ["--where", f"1<{limit}"], lines) == [below]
    pairs = [f"{field}\t{limit}" for field in (below, above, "N/A")]
    assert run_map(tmp_path, ["--where", "1>{2}"], pairs) == [pairs[1]]


def test_a_date_alone_is_its_midnight(tmp_path):
    lines = ["2026-01-31", "2026-01-31 00:00:00.000", "2026-01-31T01:00+01:00", "2026-01-31T00:00:01"]
    assert run_map(tmp_path, ["--where", "1<=2026-01-31T00:00", "--where", "1>=2026-01-31"], lines) == lines[:3]


@pytest.mark.parametrize("condition", ["2>1", "2>{1}", "1<{2}"])
@pytest.mark.parametrize("field", ["inf", "-Infinity", "\uff11\uff12"])
def test_an_infinity_or_a_digit_of_another_script_is_a_bad_record(tmp_path, condition, field):
    with pytest.raises(JobError, match="in0:2: "):
        run_map(tmp_path, ["--where", condition], ["1\tNaN", f"1\t{field}"])


@pytest.mark.parametrize(
    ("limit", "field"),
    [
        ("2026-01-01", "03/01/2026"),
        ("2026-01-10", "2026-01-5"),
        ("09:30", "9:00"),
        ("09:30", "01:00 PM"),
        ("2026-01-31 09:30", "2026-01-31 01:00 PM"),
        ("2026-01-31T09:30", "2026-01-31 10:00 ERROR"),
        ("2026-01-31T09:30Z", "2026-01-31T10:00+05:00 ERROR"),
        ("2026-01-01", "202601311000"),
        ("09:30", "2026-01-31"),
    ],
)
def test_a_field_in_another_time_format_is_a_bad_record(tmp_path, limit, field):
    with pytest.raises(JobError, match=re.escape(f'in0:1: "{field}" is not in the format of "{limit}"')):
        run_map(tmp_path, ["--where", f"1>={limit}"], [field])


@pytest.mark.parametrize("pattern", [r"\d{04}-\d{02}", r"\d{1,04}", r"\d{00}-", r"x\d{0,1000000000}", r"x\d{,2}"])
def test_repeat_counts_are_read_as_python_reads_them(tmp_path, pattern):
    lines = ["id 2026-01-05", "x12", "1{04}-1{02} 1{1,04}", "none"]
    assert run_map(tmp_path, ["--regex", pattern], lines) == [
        f"{match}\t1" for line in lines for match in re.findall(pattern, line)
    ]
    assert run_map(tmp_path, ["--where", f"1~{pattern}"], lines) == [line for line in lines if re.search(pattern, line)]


def test_a_limit_without_an_offset_is_in_the_time_zone(tmp_path):
    lines = ["2026-01-30T22:30Z", "2026-01-30T23:30Z", "2026-01-30T23:30"]
    assert run_map(tmp_path, ["--where", "1>=2026-01-31"], lines) == []
    assert run_map(tmp_path, ["--where", "1>=2026-01-31", "--timezone", "Europe/Oslo"], lines) == [lines[1]]
