"""--late, and time modifiers in keys, against models."""

from datetime import UTC, datetime

import pytest

from mrtools.errors import JobError, UsageError
from mrtools.shuffle import run_queue
from tests import model, samples
from tests.in_process import read_lines, run_filter, split_into_inputs

pytestmark = pytest.mark.fork_server

START_SECONDS = 1_772_415_000


def format_minute(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M").encode()


@samples.seeded(40)
def test_matches_model(tmp_path, monkeypatch, random):
    monkeypatch.setattr(run_queue, "_MAX_BUFFERED_RUNS", random.choice([2, 256]))
    count, step, delay = random.choice([1, 30, 1200]), random.choice([0.1, 3, 90]), random.choice([0, 10, 600, 10**8])
    keys, values = samples.make_keys(random, count), samples.make_numbers(random, count, 20)
    lines, accepted, rejected, latest = [], [], [], 0
    for number, (key, value) in enumerate(zip(keys, values, strict=True)):
        seconds = START_SECONDS + int(number * step) - random.choice([0, 0, 0, 15, 200]) * (number > 0)
        lines.append(b"\t".join([b"%d" % seconds, key, value, b"%d" % number]))
        if latest > seconds - seconds % 60 + 60 + delay:
            rejected.append(lines[-1])
        else:
            accepted.append(format_minute(seconds) + lines[-1][10:])
        latest = max(latest, seconds)
    aggregates = samples.choose_aggregates(random)
    arguments = ["-k", "1:minute,2", "-a", aggregates, "--late", f"{delay}s", "--rejects", tmp_path / "late"]
    actual = run_filter(tmp_path, random, "mr-reduce", arguments, *split_into_inputs(random, lines))
    expected = model.reduce_lines(model.sort_lines(accepted, "1,2"), (0, 1), aggregates)
    assert actual == [line.replace(b"\r", rb"\r") for line in expected]
    assert read_lines(tmp_path / "late") == rejected


@samples.seeded(1)
def test_windows_follow_time_where_clocks_go_back(tmp_path, random):
    lines = [b"2026-10-25T%sZ" % time for time in (b"00:10", b"00:40", b"01:10", b"00:50", b"01:40", b"05:00")]
    arguments = ["-k", "1:30m", "-a", "count,minstr:1", "--late", "1h", "--timezone", "Europe/Oslo"]
    names = [line[11:22] + line[22:24] for line in run_filter(tmp_path, random, "mr-reduce", arguments, lines)]
    assert names == [b"02:00+02:00\t1", b"02:30+02:00\t2", b"02:00+01:00\t1", b"02:30+01:00\t1", b"06:00+01:00\t1"]


@samples.seeded(1)
def test_bad_records(tmp_path, random):
    lines = [b"2026-01-01T09:00\t1", b"never\t1", b"\t1", b"", b"2030-01-01\tx", b"2026-01-01T09:00\t2"]
    arguments = ["-k", "1:day", "--late", "0"]
    assert run_filter(tmp_path, random, "mr-reduce", [*arguments, "--rejects", tmp_path / "bad"], lines) == [
        b"2026-01-01\t3"
    ]
    assert read_lines(tmp_path / "bad") == [b"never\t1", b"\t1", b"2030-01-01\tx"]
    with pytest.raises(JobError, match=r'in0:3: the window "2026-01-01" has closed already; raise --late'):
        run_filter(tmp_path, random, "mr-reduce", arguments, [lines[0], b"2026-01-03\t1", lines[0]])
    with pytest.raises(UsageError, match="--late needs a time modifier"):
        run_filter(tmp_path, random, "mr-reduce", ["--late", "1s"], lines)


@pytest.mark.parametrize(
    ("options", "header"),
    [("-k 1:minute -a count", ""), ("-k 1:minute -a median:2 --round 1", ""), ("--csv -k at:minute -a count", "at\\n")],
)
def test_window_is_printed_while_the_input_is_idle(bash, options, header):
    """The writer ends only after the reader has seen the result."""
    records = "".join(rf"2026-01-01T09:{time}{'' if header else r'\t2'}\n" for time in ("00:10", "00:20", "01:30"))
    output = bash(
        f"mkfifo seen; (printf '{header}{records}'; cat seen) | mr-reduce {options} --late 10s |"
        " (grep -m 1 2026; : >seen; cat >/dev/null)"
    ).ok()
    assert output.replace(b",", b"\t") == b"2026-01-01T09:00\t2\n"


RECORDS = "2026-03-02T23:30\tb\t1\n2026-03-01T10:00\tb\t2\n2026-03-02T01:00\ta\t4\n"
SORTED_RECORDS = "2026-03-01T10:00\tb\t2\n2026-03-02T23:30\tb\t1\n2026-03-02T01:00\ta\t4\n"
TOTALS = "2026-03-01\t2\n2026-03-02\t5\n"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("mr-shuffle -k 1:day", SORTED_RECORDS),
        ("mr-run -m cat -k 1:day", SORTED_RECORDS),
        ("mr-run -k 1:day -r cat", SORTED_RECORDS),
        ("mr-run -m cat -k 1:month,3nr --limit 1 --per 1:month", "2026-03-02T01:00\ta\t4\n"),
        ("mr-run -k 1:day -a sum:3", TOTALS),
        ("mr-run -m cat -r 'mr-reduce -k 1:day -a sum:3'", TOTALS),
        ("mr-run -m cat -k 2 --pivot 1:day -a sum", "2\t2026-03-01\t2026-03-02\na\t\t4\nb\t2\t1\n"),
        ("mr-run -m 'mr-map -k 2,1' -r 'mr-reduce --pivot 2:year'", "1\t2026\na\t1\nb\t2\n"),
        ("cut -f 1,3 | mr-combine -k 1:day", TOTALS),
        ("mr-shuffle | mr-reduce -k 1:day -e 'len(list(values))'", "2026-03-01\t1\n2026-03-02\t2\n"),
        (
            "sed 's/:[03]0/&Z/' | mr-run -m cat -r 'mr-reduce -k 1:day -a count --timezone Asia/Tokyo'",
            "2026-03-01\t1\n2026-03-02\t1\n2026-03-03\t1\n",
        ),
    ],
)
def test_time_modifier_in_each_key(bash, command, expected):
    assert bash(command, RECORDS).ok().decode() == expected


def test_time_modifier_in_the_key_of_a_step(bash, tmp_path):
    source = "steps = [Step(group='1:day', reducer=lambda key, values: [(key, len(list(values)))])]\n"
    (tmp_path / "job.py").write_text(source)
    assert bash("mr-run -f job.py", RECORDS).ok() == b"2026-03-01\t1\n2026-03-02\t2\n"


def test_time_zone_without_a_modifier_is_refused(bash):
    assert "--timezone applies only to a field with a time modifier" in bash("mr-map -k 1 --timezone UTC").err
