"""Tests drive the installed commands through a real shell, each in a temporary directory."""

import os
import signal
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

import mrtools
from mrtools.storage import pipes
from tests.fork_server import run_fork_server

TIMEOUT_SECONDS = 120

# Every subprocess inherits this. The slashes make the module a regular expression.
os.environ["PYTHONWARNINGS"] = r"error::DeprecationWarning:/(mrtools|tests)(\..*)?$/"
# Containers often set these. Users do not, and without cached bytecode every command starts several times as slowly.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.pop("PYTHONUNBUFFERED", None)


def pytest_addoption(parser):
    parser.addoption("--no-fork-server", action="store_true", help="start every command in a new interpreter")


def pytest_report_header():
    """`make test-checked` and `make test-sanitized` test a copy of the package."""
    return f"package: {mrtools.__path__[0]}"


@pytest.fixture(autouse=True)
def restore_stdout(monkeypatch):
    """Loading user code redirects stdout for good, which suits a command or a worker but not the next test."""
    monkeypatch.setattr(sys, "stdout", sys.stdout)
    monkeypatch.setattr(sys, "dont_write_bytecode", sys.dont_write_bytecode)
    monkeypatch.setattr(pipes, "_stdout_fd", 1)
    yield
    if (original_fd := pipes.get_stdout_fd()) != 1:
        os.dup2(original_fd, 1)
        os.close(original_fd)


class CommandResult(NamedTuple):
    out: bytes
    err: str
    status: int

    def ok(self):
        """Assert exit status 0 and an empty stderr, and return stdout."""
        assert (self.status, self.err) == (0, "")
        return self.out


def make_environment():
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MRTOOLS"))}
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    return inherited | {"PATH": path, "LC_ALL": "C"}


@pytest.fixture
def env(tmp_path_factory):
    """The commands' environment. Its TMPDIR starts empty, so a test can see which files were leaked."""
    return make_environment() | {"TMPDIR": str(tmp_path_factory.mktemp("scratch"))}


@pytest.fixture(scope="session")
def fork_server_directory():
    # A socket's path has at most 107 bytes, which pytest's directories may exceed.
    with tempfile.TemporaryDirectory() as directory, run_fork_server(Path(directory), make_environment()):
        yield directory


@pytest.fixture
def bash(request, tmp_path, env):
    """Run a script under pipefail in `tmp_path`."""
    marker = request.node.get_closest_marker("fork_server")
    uses_fork_server = marker and marker.kwargs.get("enabled", True) and not request.config.option.no_fork_server
    clients = [request.getfixturevalue("fork_server_directory")] if uses_fork_server else []

    def run_script(script, stdin=b""):
        stdin_path = tmp_path.with_name(tmp_path.name + ".stdin")
        stdin_path.write_bytes(stdin.encode() if isinstance(stdin, str) else stdin)
        with subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", f'exec < <(cat "$1"); shift\n{script}', "bash", stdin_path],
            cwd=tmp_path,
            env=env | {"PATH": os.pathsep.join([*clients, env["PATH"]])},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            process_group=0,
        ) as process:
            try:
                stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        return CommandResult(stdout, stderr.decode(errors="backslashreplace"), process.returncode)

    return run_script
