"""A fixture for commands that a test observes or signals while they run."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from mrtools.runtime.local.process_tree import list_children
from tests.watching import IDLE_TIMEOUT_SECONDS, find_processes_using, reset_signal_handlers, wait_until

# A mapper that appends its process id to the file "up", and then blocks until the file "go" exists.
GATED = "echo $$ >>up; until [ -e go ]; do sleep .02; done; cat"


def get_driver_pid(process):
    """With stdout on a pipe, the command's process is a supervisor, and its only child does the work."""
    return wait_until(lambda: list_children(process.pid))[0]


class BackgroundRuns:
    def __init__(self, directory, env):
        self.directory, self.env, self.scratch = directory, env, Path(env["TMPDIR"])
        self.started = []

    def start_process(self, *arguments, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"cwd": self.directory, "env": self.env, "start_new_session": True} | pipes | options
        self.started.append(subprocess.Popen(arguments, preexec_fn=reset_signal_handlers, **options))
        return self.started[-1]

    def wait_for_exit(self, process):
        out, err = process.communicate(timeout=IDLE_TIMEOUT_SECONDS)
        return out, None if err is None else err.decode(), process.returncode

    def wait_for_tasks(self, count=1):
        """Wait until `count` GATED programs have started, and return their process ids."""
        file = self.directory / "up"
        wait_until(lambda: file.exists() and file.read_text().count("\n") >= count)
        return [int(word) for word in file.read_text().split()]

    def release_tasks(self):
        (self.directory / "go").touch()

    def assert_no_process(self):
        wait_until(lambda: not find_processes_using(self.scratch))

    def assert_no_leaks(self):
        self.assert_no_process()
        assert os.listdir(self.scratch) == []
        assert list(self.directory.rglob(".*")) == []


@pytest.fixture
def runs(tmp_path, env):
    runs = BackgroundRuns(tmp_path, env)
    yield runs
    for pid in find_processes_using(runs.scratch):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    for process in runs.started:
        with process:
            process.kill()
