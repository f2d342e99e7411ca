"""Every job in mrjob's package, under mr-run and under mrjob's own local runner."""

import gzip
import json
import shlex
import subprocess
import sys
from pathlib import Path

import mrjob.examples
import pytest

EXAMPLES = Path(mrjob.examples.__file__).parent
DOCUMENTS = sorted(map(str, (EXAMPLES / "docs-to-classify").iterdir()))
POEMS = DOCUMENTS[2:5]

SAME = [
    ("mr_count_lines_by_file", "", POEMS),
    ("mr_count_lines_right", "", POEMS),
    ("mr_grep", "-e 'the [a-z]*'", POEMS),
    ("mr_grep", "-e nowhere-to-be-found", POEMS),
    ("mr_log_sampler", "--sample-size 9999", POEMS),  # A sample of everything is not random.
    ("mr_most_used_word", "", POEMS),
    ("mr_most_used_word", "--stop-words-file stop.txt", POEMS),
    ("mr_next_word_stats", "", POEMS),
    ("mr_nick_nack", "", POEMS),
    ("mr_nick_nack_input_format", "", POEMS),
    ("mr_phone_to_url", "", ["a.wet", "b.wet.gz"]),
    ("mr_text_classifier", "--max-ngram-size 2", DOCUMENTS),
    ("mr_wc", "", POEMS),
    ("mr_word_freq_count", "", [*POEMS, "odd.txt.gz"]),
    ("mr_words_containing_u_freq_count", "", [*POEMS, "stop.txt"]),
]
REFUSED = [
    "mr_jar_step_example",
    "mr_spark_most_used_word",
    "mr_spark_wordcount",
    "mr_spark_wordcount_script",
    "mr_sparkaboom",
]


def make_warc_record(url: str, text: str) -> bytes:
    fields = f"WARC-Type: conversion\r\nWARC-Target-URI: {url}\r\nContent-Type: text/plain\r\n"
    return f"WARC/1.0\r\n{fields}Content-Length: {len(text)}\r\n\r\n{text}\r\n\r\n".encode()


@pytest.fixture(autouse=True)
def _create_inputs(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONHASHSEED", "0")  # The classifier prints in the order of a set.
    Path("stop.txt").write_text("the\nand\n")
    Path("odd.txt.gz").write_bytes(gzip.compress(b"caf\xe9 latin\r\ncaf\xc3\xa9\tutf8\n\nno end"))
    Path("a.wet").write_bytes(make_warc_record("http://a.example/", "Call 612-555-0100 or (612) 555-0101."))
    Path("b.wet.gz").write_bytes(gzip.compress(make_warc_record("http://b.example/us", "Only 612-555-0100 here")))


def run_command(*command: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=300)


def run_with_both_runners(name: str, arguments: str, inputs: list[str]) -> list[subprocess.CompletedProcess[bytes]]:
    job = f"{EXAMPLES}/{name}.py"
    local = ["--no-conf", "-r", "local", "--no-bootstrap-mrjob", "--num-cores", "1"]
    return [
        run_command("mr-run", "-f", job, f"--job-args={arguments}", *inputs),
        run_command(sys.executable, job, *local, *shlex.split(arguments), *inputs),
    ]


def test_every_example_is_tested() -> None:
    tested = {*(name for name, *_ in SAME), *REFUSED, "mr_boom", "mr_count_lines_wrong"}
    assert tested == {path.stem for path in EXAMPLES.glob("mr_*.py")}


@pytest.mark.parametrize(("name", "arguments", "inputs"), SAME, ids=[f"{name} {words}" for name, words, _ in SAME])
def test_same_sorted_output(name: str, arguments: str, inputs: list[str]) -> None:
    if name == "mr_phone_to_url":
        pytest.importorskip("warcio")
    actual, expected = run_with_both_runners(name, arguments, inputs)
    assert (actual.returncode, expected.returncode) == (0, 0), (actual.stderr, expected.stderr)
    assert expected.stdout or "nowhere" in arguments
    assert sorted(actual.stdout.splitlines()) == sorted(expected.stdout.splitlines())
    assert (b"needs Hadoop" in actual.stderr) == ("nick_nack" in name)
    assert not actual.stderr or "nick_nack" in name or name == "mr_grep"  # Its shell test lacks an operand on a match.


def test_per_task_counts_have_same_total() -> None:
    lines = sum(Path(poem).read_bytes().count(b"\n") for poem in POEMS)
    for done in run_with_both_runners("mr_count_lines_wrong", "", POEMS):
        assert sum(json.loads(line.split()[1]) for line in done.stdout.splitlines()) == lines


def test_an_exception_fails_the_job() -> None:
    for done in run_with_both_runners("mr_boom", "", POEMS):
        assert done.returncode == 1
        assert b"BOOM" in done.stderr


@pytest.mark.parametrize("name", REFUSED)
def test_jar_and_spark_steps_are_refused(name: str) -> None:
    done = run_command("mr-run", "-f", f"{EXAMPLES}/{name}.py", *POEMS)
    assert done.returncode == 2
    assert b"is a %b step" % (b"jar" if "jar" in name else b"Spark") in done.stderr
