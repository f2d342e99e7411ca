"""Signals, `kill -9`, and the failure line, which propagates a failure through a pipeline."""

import fcntl
import os
import select
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from mrtools.runtime.local.process_tree import list_children
from mrtools.storage.pipes import FAILURE_LINE
from tests.cli.background import GATED, get_driver_pid
from tests.cli.background import runs as runs
from tests.watching import wait_until


def has_hidden_file(directory):
    return any(name.startswith(".") for name in os.listdir(directory))


@pytest.mark.parametrize(("number", "role"), [(signal.SIGINT, "-m"), (signal.SIGTERM, "-r"), (signal.SIGHUP, "-c")])
def test_signal_keeps_old_output_and_leaks_nothing(runs, number, role):
    (runs.directory / "out").write_text("old\n")
    run = runs.start_process(
        "mr-run", role, f"touch $TMPDIR/x; timeout 1000 bash -c '{GATED}' | cat", "-o", "out", "out"
    )
    runs.wait_for_tasks()
    os.killpg(run.pid, number)
    assert runs.wait_for_exit(run) == (FAILURE_LINE, "", -number)
    assert (runs.directory / "out").read_text() == "old\n"
    runs.assert_no_leaks()


def test_user_code_cannot_swallow_a_signal(runs):
    (runs.directory / "job.py").write_text(
        "import time\n"
        "def mapper(line):\n"
        "    while True:\n"
        "        try: print(1, file=open('up', 'a'), flush=True); time.sleep(1000)\n"
        "        except BaseException: pass\n"
    )
    run = runs.start_process("mr-map", "-f", "job.py", "job.py")
    runs.wait_for_tasks()
    run.send_signal(signal.SIGINT)
    assert runs.wait_for_exit(run) == (FAILURE_LINE, "", -signal.SIGINT)


@pytest.mark.parametrize(
    "command", ["mr-map", "mr-shuffle", "mr-combine", "mr-reduce", "mr-run", "mr-join - /dev/null"]
)
def test_signal_ends_a_command_that_waits_for_input(runs, command):
    run = runs.start_process(*command.split(), "-o", "out", stdin=subprocess.PIPE)
    wait_until(lambda: has_hidden_file(runs.directory))
    run.terminate()
    assert run.wait(60) == -signal.SIGTERM
    assert (run.stderr.read(), os.listdir(runs.directory)) == (b"", [])
    runs.assert_no_leaks()


@pytest.mark.parametrize("name", ["SIGQUIT", "SIGXCPU", "SIGUSR1", "SIGALRM", "SIGABRT", "SIGSEGV", "SIGKILL"])
def test_fatal_signal_sends_failure_line(runs, name):
    number = signal.Signals[name]
    command = ["env", "--default-signal", "mr-shuffle", "-o", "out"]
    run = runs.start_process("prlimit", "--core=0", *command, stdin=subprocess.PIPE)
    wait_until(lambda: has_hidden_file(runs.directory))
    # The OOM killer picks the largest process.
    os.kill(get_driver_pid(run) if number == signal.SIGKILL else run.pid, number)
    assert run.wait(60) == -number
    assert runs.wait_for_exit(run) == (FAILURE_LINE, "", -number)


def test_crash_in_user_code_fails_the_downstream_command(bash):
    pipeline = "mr-map -e '__import__(\"os\").abort()' in | mr-shuffle -o out >/dev/null"
    result = bash(f"ulimit -c 0; echo a >in; {pipeline}; echo ${{PIPESTATUS[@]}}; ls")
    assert result.out == b"134 1\nin\n"


def test_supervisor_forwards_stop_and_continue(runs):
    run = runs.start_process("mr-shuffle", "-o", "out", stdin=subprocess.PIPE, start_new_session=False, process_group=0)
    wait_until(lambda: has_hidden_file(runs.directory))
    stat_files = [Path(f"/proc/{pid}/stat") for pid in (run.pid, get_driver_pid(run))]
    run.send_signal(signal.SIGTSTP)
    wait_until(lambda: all(") T " in file.read_text() for file in stat_files))
    run.send_signal(signal.SIGCONT)
    assert runs.wait_for_exit(run) == (b"", "", 0)


def test_no_supervisor_when_stdout_is_a_file(runs):
    run = runs.start_process("mr-shuffle", "-o", "out", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    wait_until(lambda: has_hidden_file(runs.directory))
    assert list_children(run.pid) == []
    assert runs.wait_for_exit(run) == (None, "", 0)


def test_shell_completion_into_pipe_sends_no_failure_line(bash):
    script = "COMP_WORDS='mr-map --vers' COMP_CWORD=1 _MR_MAP_COMPLETE=bash_complete mr-map | cat"
    assert bash(script).ok() == b"plain,--version\n"


def test_nohup_is_respected(runs):
    (runs.directory / "in").write_text("a\n")
    run = runs.start_process("nohup", "mr-run", "-m", GATED, "in")
    runs.wait_for_tasks()
    os.killpg(run.pid, signal.SIGHUP)
    runs.release_tasks()
    assert runs.wait_for_exit(run) == (b"a\n", "", 0)


@pytest.mark.parametrize("output", ["-o", "--output-dir"])
def test_sigkill_leaks_no_process_and_next_run_removes_files(runs, output):
    run = runs.start_process(
        "mr-run", "-j2", "--split-size=2", "-m", f"{GATED} | cat", output, "out", stdin=subprocess.PIPE
    )
    run.stdin.write(b"a\nb\nc\n")
    run.stdin.flush()
    runs.wait_for_tasks(2)
    driver_pid = get_driver_pid(run)
    os.kill(driver_pid, signal.SIGSTOP)
    os.kill(list_children(driver_pid)[1], signal.SIGKILL)  # Its subprocess must exit too, though no parent can kill it.
    run.kill()
    runs.assert_no_process()
    assert os.listdir(runs.scratch) and has_hidden_file(runs.directory)
    assert not (runs.directory / "out").exists()
    assert runs.wait_for_exit(runs.start_process("mr-run", output, "out", "/dev/null")) == (b"", "", 0)
    runs.assert_no_leaks()


def test_scratch_cleanup_skips_active_runs_and_other_files(runs):
    (runs.directory / "in").write_text("a\n")
    (runs.scratch / "mrtools-notes").mkdir()
    run = runs.start_process("mr-run", "-m", GATED, "in")
    runs.wait_for_tasks()
    assert runs.wait_for_exit(runs.start_process("mr-run", "in")) == (b"a\n", "", 0)
    runs.release_tasks()
    assert runs.wait_for_exit(run) == (b"a\n", "", 0)
    assert os.listdir(runs.scratch) == ["mrtools-notes"]


def test_files_and_processes_leaked_by_program_are_removed(bash, runs):
    mapper = "mkdir -p $TMPDIR/a/b; ln -s $PWD $TMPDIR/a/link; chmod 500 $TMPDIR/a; sleep 1000 &>/dev/null & cat"
    assert bash(f"echo a >in; mr-run -m '{mapper}' in; ls").ok() == b"a\nin\n"
    runs.assert_no_leaks()


@pytest.mark.parametrize("command", ["mr-map", "mr-shuffle -S 1M", "mr-run --map-only --split-size 100K -m cat"])
def test_closed_pipe_terminates_command_without_message(bash, runs, command):
    assert bash(f"seq 500000 >in; {command} in | head -c 1; echo ${{PIPESTATUS[0]}}").ok() == b"1141\n"
    runs.assert_no_leaks()


def test_failure_propagates_through_pipeline_without_pipefail(bash):
    pipe = "mr-map -k 9 in | mr-combine | mr-shuffle | mr-run | mr-join - in | mr-reduce -o out"
    result = bash(f"echo a >in; echo old >out; sh -c '{pipe}' >/dev/null; echo $?; cat out")
    assert result.out == b"1\nold\n"
    assert result.err.count("the command that wrote this input failed") == 5


@pytest.mark.parametrize("failing", ["mr-map --no-such", "mr-shuffle missing", "mr-run -m false /dev/null"])
def test_failure_line_goes_to_pipes_only(bash, failing):
    assert bash(f"{failing} >file; {failing} | cat - file").out == FAILURE_LINE


def test_failure_line_reaches_a_fifo_named_as_output(bash):
    assert bash("mkfifo f; cat f & echo a | mr-map -k 9 -o f >/dev/null; wait").out == FAILURE_LINE


@pytest.mark.parametrize("kind", ["pipe", "pipe that cannot grow", "socket"])
def test_blocked_reader_does_not_delay_exit_and_receives_failure_line(runs, kind):
    (runs.directory / "in").write_text("".join(f"{number:0999}\n" for number in range(5000)))
    reader, writer = (end.detach() for end in socket.socketpair()) if kind == "socket" else os.pipe()
    if kind == "pipe that cannot grow":
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 1 << 20)
    run = runs.start_process("mr-shuffle", "in", stdout=writer)
    wait_until(lambda: not select.select([], [writer], [], 0)[1])
    os.close(writer)
    run.terminate()
    assert runs.wait_for_exit(run) == (None, "", -signal.SIGTERM)
    with open(reader, "rb") as stream:
        assert stream.read().endswith(b"\n" + FAILURE_LINE)


def test_closed_stderr_and_stdin_are_tolerated(bash):
    assert bash("echo a >in; mr-run -m 'echo noise >&2; cat' -o out in 2>&- <&-; cat out").ok() == b"a\n"
