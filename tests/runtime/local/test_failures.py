"""Retries, the final message and its rerun command, timeouts and speculation."""

import gzip
import json
import os
import re
import signal
import subprocess

import pytest

from mrtools.runtime.local import process_tree
from tests.cli.background import get_driver_pid
from tests.cli.background import runs as runs
from tests.watching import wait_until

pytestmark = pytest.mark.fork_server

IS_FIRST_ATTEMPT = "mkdir once 2>/dev/null"


def extract_rerun_command(ran):
    assert ran.status == 1
    return re.search(r"to rerun it by hand[^:]*: (.*)\n\Z", ran.err, re.S)[1]


@pytest.mark.parametrize("death", ["exit 3", "kill -9 $$", "kill -9 $PPID; sleep 100"])
def test_only_successful_attempt_contributes_output_and_counters(bash, runs, tmp_path, death):
    mapper = f"echo reporter:counter:g,n,1 >&2; if {IS_FIRST_ATTEMPT}; then echo lost; {death}; fi; cat"
    assert bash(f"seq 3 >in; mr-run -m '{mapper}' --stats s in").ok() == b"1\n2\n3\n"
    stats = json.loads((tmp_path / "s").read_text())
    assert stats["counters"] == {"g.n": 1}
    assert [attempt["status"] for attempt in stats["steps"][0]["attempts"]] == ["failed", "succeeded", "succeeded"]
    runs.assert_no_leaks()


def test_failed_reducer_is_retried(bash):
    assert bash(f"seq 3 | mr-run -r 'if {IS_FIRST_ATTEMPT}; then head -1; exit 1; fi; wc -l'").ok() == b"3\n"


def test_killed_worker_is_detected_while_its_child_holds_the_pipe(bash, runs, tmp_path):
    (tmp_path / "job.py").write_text(
        "import os, time\n"
        "def mapper(line):\n"
        "    if not os.path.exists('once'):\n"
        "        os.mkdir('once')\n"
        "        os.kill(os.getpid(), 9) if os.fork() else time.sleep(1000)\n"
        "    yield line, 1\n"
    )
    assert bash("mr-run -f job.py", "a\n").ok() == b"a\t1\n"
    runs.assert_no_leaks()


def test_error_names_task_input_and_exit_status(bash):
    ran = bash("seq 5 >in; mr-run --attempts 2 -m 'echo >>tries; seq 100 >&2; exit 7' in >/dev/null; wc -l <tries")
    assert ran.out == b"2\n"
    message = ran.err[ran.err.index("mr-run: ") :]
    assert message.startswith("mr-run: map task 0 (in bytes 0-10) failed 2 times: ")
    assert "exited with status 7" in message
    assert re.findall(r"(?m)^    (\d+)$", message) == [str(number) for number in range(91, 101)]


def test_killed_worker_error_includes_stderr_tail(bash):
    mapper = "echo last words >&2; until grep -q words err; do sleep .02; done; kill -9 $PPID; sleep 100"
    ran = bash(f"mr-run --attempts 1 -m '{mapper}' 2>err; cat err >&2", "a\n")
    assert "its worker was killed by SIGKILL (out of memory?); its stderr ended:\n    last words" in ran.err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("""-m 'mr-map -e "(print(123456), 1 / 0)"'""", "ZeroDivisionError"),
        ("""-m 'mr-map -e "(print(123456) or line, line)"' -r mr-reduce""", 'in:1: "a" is not a number'),
        ("-m 'echo 123456 >&2; no-such-program'", "status 127"),
    ],
)
def test_deterministic_error_is_not_retried(bash, options, cause):
    ran = bash(f"echo a >in; mr-run {options} in")
    assert (ran.status, ran.err.splitlines().count("123456")) == (1, 1)
    assert cause in ran.err


TEXT = b"h\r\n" + b"".join(b"\xef\xbb\xbfline %d\r\n" % number for number in range(60)) + b"last"
# It fails on one split, having recorded all that it could see.
RECORDER = """#!/bin/bash
seen=$(cat; echo "$mapreduce_map_input_file $map_input_start $mapreduce_task_partition $a_b"; cat side; echo .)
if [[ $seen == *"$1"* ]]; then printf %s "$seen" >"$SEEN"; exit 9; fi
"""


@pytest.mark.parametrize(
    "options",
    [
        "-m 'recorder \"line 33\"' --split-size 100 in",
        "-m './recorder \"line 0\"' --split-size 100 -H -D 'a.b=x y' in",
        "-m './recorder \"line 33\"' --split-size 100 -H in.gz",
        "-m './recorder \"line 33\"' --split-size 100 <in",
        "-m './recorder last' --split-size 100 -- \"-it's\"",
        "-m './recorder last' --file in#side in",
        "-m 'mr-map -k @file,1' -c './recorder \"line 33\"' --split-size 100 in",
        "-m 'mr-map -k h' -c './recorder last' in in.gz",
        "-m 'wc -l' -r './recorder own' --split-size 100 -k 1nr in",
        "-m mr-map -r './recorder 33' -p 3 in in",
    ],
)
def test_rerun_command_reproduces_program_task(bash, env, tmp_path, options):
    files = {"in": TEXT, "-it's": TEXT, "in.gz": gzip.compress(TEXT), "recorder": RECORDER.encode(), "side": b"own\n"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    env["SEEN"] = str(tmp_path / "seen")
    command = extract_rerun_command(bash(f"chmod +x recorder; mr-run -j 1 --attempts 1 {options}"))
    seen = (tmp_path / "seen").read_bytes()
    again = bash(f"rm seen; export D_a_b='x y'; cd /; set +o pipefail; {command}", TEXT)
    assert (again.status, again.err) == (9, "")
    assert (tmp_path / "seen").read_bytes() == seen
    assert (tmp_path / "side").read_bytes() == b"own\n"


@pytest.mark.parametrize(
    "job",
    [
        "def mapper(line): die(line)",
        "def reducer(key, values): die(key)",
        "steps = [Step(mapper=str.upper), Step(mapper=lambda line: die(line[0].lower()))]",
        "def steps(): yield Step(mapper=die)",
    ],
)
def test_rerun_command_reproduces_python_task(bash, tmp_path, job):
    die = "import os\ndef die(x):\n    if x == context.params['at']: print('met', x, flush=True); os._exit(9)\n"
    (tmp_path / "job.py").write_text(die + job)
    command = extract_rerun_command(bash("printf 'h\\na\\nb\\n' >in; mr-run -f job.py -H -D at=b --attempts 1 in"))
    again = bash(f"export D_at=b; cd /; {command}")
    assert again.status
    assert again.err.startswith("met b\n")


def test_failure_does_not_wait_for_idle_stdin(runs):
    run = runs.start_process("mr-run", "--split-size", "10", "-m", "exit 5", stdin=subprocess.PIPE)
    run.stdin.write(b"a long enough line\n" * 3)
    run.stdin.flush()
    assert run.wait(60) == 1
    runs.assert_no_leaks()


def test_killed_input_reader_fails_the_job(runs):
    run = runs.start_process("mr-run", "-m", "cat", "-o", "out", stdin=subprocess.PIPE)
    os.kill(wait_until(lambda: process_tree.list_children(get_driver_pid(run)))[0], signal.SIGKILL)
    _, err, status = runs.wait_for_exit(run)
    assert (status, os.listdir(runs.directory)) == (1, [])
    assert "reading the input failed" in err


def test_subprocess_of_user_code_cannot_consume_stdin(bash):
    mapper = """mr-map -e '(os.system("cat >>eaten"), 1) if line == "1" else (0, 1)'"""
    feed = "{ seq 3; until [ -e eaten ]; do sleep .02; done; seq 4 50; }"
    script = f'mapper=$(cat); {feed} | mr-run --split-size 4 --map-only -m "$mapper" | wc -l; wc -c <eaten'
    assert bash(script, mapper).ok() == b"50\n0\n"


def test_dev_stdin_is_readable_when_stdin_is_a_file(bash):
    assert bash("seq 3 >in; mr-run /dev/stdin <in").ok() == b"1\n2\n3\n"


@pytest.mark.parametrize(
    "mapper",
    [
        "timeout 1000 sleep 1000",
        "while :; do :; done",
        "mr-map -e 'time.sleep(1000)'",
        "mr-map -e 'any(x < 0 for x in itertools.count())'",
        "mr-map --regex '(a+)+b'",
    ],
)
def test_timeout_kills_stalled_task(runs, mapper):
    (runs.directory / "in").write_text("a" * 100 + "-b\n")
    _, err, status = runs.wait_for_exit(
        runs.start_process("mr-run", "-m", mapper, "--timeout", ".2", "--attempts", "1", "in")
    )
    assert status == 1
    assert "timed out, with no progress for 0.2 s" in err
    runs.assert_no_leaks()


def test_timeout_does_not_kill_slow_task_that_makes_progress(runs):
    """Each takes 3 s, in steps of a twentieth of the timeout. They mostly sleep, so they run side by side."""
    (runs.directory / "in").write_text("k\t1\n" * 30)
    jobs = [
        ["-m", "while read -r line; do sleep .1; done; echo read"],
        ["-m", "cat >/dev/null; for i in {1..30}; do sleep .1; echo reporter:status:$i >&2; done; echo told"],
        ["-m", "mr-map -e 'time.sleep(.1)'"],
        ["-m", "mr-map -e '(time.sleep(.1) or line for _ in range(30))'", "one"],
        ["-r", "mr-reduce -e 'sum(time.sleep(.1) or 1 for _ in values)'"],
        ["-r", "mr-reduce -e 'len([time.sleep(.1) or context.count(key) for _ in range(30)])'"],
    ]
    (runs.directory / "one").write_text("k\n")
    common = ["mr-run", "-j", "1", "--timeout", "2", "--attempts", "1"]
    started = [runs.start_process(*common, *job, *["in"] * ("one" not in job)) for job in jobs]
    outputs = [b"read\n", b"told\n", b"", b"k\t1\n" * 30, b"k\t30\n", b"k\t30\n"]
    assert [runs.wait_for_exit(run) for run in started] == [(out, "", 0) for out in outputs]


def test_timeout_excludes_blocked_stdout_and_idle_stdin(bash):
    run = "mr-run --map-only -j 2 --split-size 700K --timeout 1 --attempts 1 -m cat"
    script = f"{{ seq 400000; sleep 1.5; echo end; }} | {run} | {{ read -r; sleep 1.5; wc -l; }}"
    assert bash(script).ok() == b"400000\n"


def test_speculation_replaces_a_straggler(bash, runs, tmp_path):
    mapper = f"echo reporter:counter:g,n,1 >&2; if {IS_FIRST_ATTEMPT}; then echo lost; sleep 1000; fi; cat"
    ran = bash(f"seq 4 >in; mr-run --speculate -j 2 --split-size 2 -m '{mapper}' --stats s in")
    assert ran.ok() == b"1\n2\n3\n4\n"
    stats = json.loads((tmp_path / "s").read_text())
    assert stats["counters"] == {"g.n": 4}
    assert "stopped" in [attempt["status"] for attempt in stats["steps"][0]["attempts"]]
    runs.assert_no_leaks()


def test_killed_idle_worker_fails_no_attempt(runs):
    run = runs.start_process(
        "mr-run", "--map-only", "--attempts=1", "--split-size=2", "-m", "echo $PPID", stdin=subprocess.PIPE
    )
    run.stdin.write(b"a\nb\n")
    run.stdin.flush()
    worker = int(run.stdout.readline())
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: not os.path.exists(f"/proc/{worker}/fd/0") and len(os.listdir(f"/proc/{worker}/task")) == 1)
    out, err, status = runs.wait_for_exit(run)
    assert (len(out.split()), err, status) == (1, "", 0)
