"""Running under make, with its jobserver, and under cron."""

import os
import signal
import sysconfig
from contextlib import suppress
from itertools import accumulate

import pytest

from mrtools.runtime.local.jobserver import find_jobserver
from tests.cli.background import GATED
from tests.cli.background import runs as runs
from tests.watching import wait_until

TOKENS = b"ab"
JOB = ["mr-run", "-j", "8", "--split-size", "2", "in"]


class MakeJobserver:
    """make's side of the protocol, with three job slots."""

    def __init__(self, kind, runs):
        self.runs = runs
        if kind == "fifo":
            os.mkfifo(path := runs.directory / "job-server fifo")
            self.reader = self.writer = os.open(path, os.O_RDWR)
            auth, self.inherited = "fifo:" + str(path).replace(" ", "\\ "), []
        else:
            self.reader, self.writer = self.inherited = os.pipe()
            auth = f"{self.reader},{self.writer}"
        runs.env["MAKEFLAGS"] = f"s -j3 --jobserver-auth=98,99 --jobserver-auth={auth} -- X=--jobserver-auth=7,8"
        (runs.directory / "in").write_text("1\n2\n3\n4\n5\n6\n")
        os.write(self.writer, TOKENS)

    def start_job(self, mapper):
        return self.runs.start_process(*JOB, "-m", mapper, pass_fds=self.inherited)

    def acquire_all_tokens(self):
        assert os.get_blocking(self.reader)
        os.set_blocking(self.reader, False)
        tokens = b""
        with suppress(BlockingIOError):
            tokens = os.read(self.reader, 100)
        os.set_blocking(self.reader, True)
        return bytes(sorted(tokens))


@pytest.fixture(params=["pipe", "fifo"])
def jobserver(request, runs):
    jobserver = MakeJobserver(request.param, runs)
    yield jobserver
    for fd in {jobserver.reader, jobserver.writer}:
        os.close(fd)


@pytest.mark.parametrize(("termination", "status"), [("success", 0), ("failure", 1), ("signal", -signal.SIGTERM)])
def test_tokens_are_acquired_and_released(jobserver, runs, termination, status):
    run = jobserver.start_job(GATED + "; false" * (termination == "failure"))
    assert len(runs.wait_for_tasks(3)) == 3
    assert jobserver.acquire_all_tokens() == b""
    run.terminate() if termination == "signal" else runs.release_tasks()
    assert runs.wait_for_exit(run)[2] == status
    assert jobserver.acquire_all_tokens() == TOKENS


def test_job_starts_without_token_and_acquires_released_one(jobserver, runs):
    jobserver.acquire_all_tokens()
    run = jobserver.start_job(GATED)
    assert len(runs.wait_for_tasks(1)) == 1
    os.write(jobserver.writer, b"z")
    assert len(runs.wait_for_tasks(2)) == 2
    runs.release_tasks()
    assert runs.wait_for_exit(run) == (b"1\n2\n3\n4\n5\n6\n", "", 0)
    assert jobserver.acquire_all_tokens() == b"z"


def test_last_slow_task_holds_no_token(jobserver, runs):
    run = jobserver.start_job(f"read n; [ $n != 6 ] || {{ {GATED}; }}")
    runs.wait_for_tasks()
    returned = bytearray()
    wait_until(lambda: returned.extend(jobserver.acquire_all_tokens()) or len(returned) == len(TOKENS))
    runs.release_tasks()
    assert runs.wait_for_exit(run) == (b"", "", 0)


@pytest.mark.parametrize("auth", ["-2,-2", "fifo:/no/such", "fifo:/dev/null", "98,99", "sem:name", ""])
def test_unavailable_jobserver_is_ignored(monkeypatch, auth):
    monkeypatch.setenv("MAKEFLAGS", f" -j2 --jobserver-auth={auth}")
    assert find_jobserver() is None


def test_closed_jobserver_descriptors_are_ignored(runs):
    (runs.directory / "in").write_text("1\n2\n")
    runs.env["MAKEFLAGS"] = " -j2 --jobserver-auth=3,4"
    run = runs.start_process(*JOB, "-m", GATED)
    runs.wait_for_tasks(2)
    runs.release_tasks()
    assert runs.wait_for_exit(run) == (b"1\n2\n", "", 0)


def test_several_jobs_under_make_share_its_slots(runs):
    (runs.directory / "in").write_text("1\n2\n3\n4\n5\n6\n")
    (runs.directory / "m").write_text(f"echo 1 >>log; {GATED}; echo -1 >>log")
    (runs.directory / "Makefile").write_text(f"all: a b\na b: in\n\t+{' '.join(JOB)} -m 'sh m' -o $@\n")
    make = runs.start_process("make", "-s", "-j4")
    runs.wait_for_tasks(4)
    runs.release_tasks()
    assert runs.wait_for_exit(make) == (b"", "", 0)  # make complains of a lost token.
    assert max(accumulate(map(int, (runs.directory / "log").read_text().split()))) == 4


def test_output_is_newer_than_its_inputs_even_if_unchanged(bash, tmp_path):
    rules = "all: f d/_SUCCESS d\nf: in\n\tmr-run -o f in\nd/_SUCCESS: in\n\tmr-run --output-dir d in\nd: in\n\tfalse\n"
    (tmp_path / "Makefile").write_text(rules)
    assert bash("echo a >in; make -s; touch -d 2001-01-01 f d/* d; make | wc -l; make -q").ok() == b"2\n"


def test_make_n_only_shows_the_plan(bash, tmp_path):
    (tmp_path / "Makefile").write_text("out: in\n\t+mr-run -o out in\n")
    assert b"output: out" in bash("echo a >in; make -n").ok()
    assert not (tmp_path / "out").exists()
    assert bash("make -s --no-print-directory X=n; cat out").ok() == b"a\n"


def test_make_q_and_make_t_do_not_run_the_job(bash, tmp_path):
    (tmp_path / "Makefile").write_text("out: in\n\t+mr-run -m 'touch result' -o out in\n")
    script = "echo a >in; echo old >out; touch -d 2001-01-01 out; make -sq; echo $?; make -st; make -sq; echo $?"
    result = bash(f"{{ {script}; }} >log; cat log out; ls")
    assert result.ok() == b"1\n0\nold\nMakefile\nin\nlog\nout\n"


def test_make_n_accepts_an_input_that_is_not_built_yet(bash, tmp_path):
    (tmp_path / "Makefile").write_text("out: in\n\t+mr-run --stats s -o out in\nin:\n\ttouch in\n")
    assert bash("make -n >/dev/null && ls").ok() == b"Makefile\n"


def test_runs_in_cron_environment(bash):
    run = f"env -i PATH=/usr/bin:/bin {sysconfig.get_path('scripts')}/mr-run"
    options = "-m 'cat | mr-map --lower' -r mr-reduce --cache c --stats s --report r -o out"
    assert bash(f"echo É é >é; setsid -w {run} {options} é </dev/null; cat out").ok() == "é\t2\n".encode()
