"""Runs a user's shell command as Hadoop Streaming does. Buffers one chunk of each of its three standard streams."""

import fcntl
import os
import re
import select
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from mrtools import heartbeat
from mrtools.context import context
from mrtools.errors import AttemptError, JobError, describe_exit_status
from mrtools.operators import shell
from mrtools.storage import pipes

_GREP = r"(/(.*/)?bin/)?([efz]?grep|rg)"
_CHUNK_BYTES = 1 << 20
_TAIL_BYTES, _TAIL_LINES = 2000, 10
_REPORTER_LINE = rb"(?m)^reporter:(?:counter:[ \t]*([^,\n]*),([^,\n]*),([-+]?\d{1,19})[ \t\r]*|status:(.*))\n"
_NOT_EXECUTABLE_STATUSES = (126, 127)
_SIGPIPE_STATUS = 128 + signal.SIGPIPE
_READER_OPEN_MARKER = "reader-open"
# Commands may redirect any descriptor up to 9 (`exec 5>&1`).
_MIN_PRIVATE_FD = 10
# The shell's keywords and builtins that may also be the name of a data file.
_SHELL_BUILTINS = ("case", "cd", "exec", "export", "for", "if", "read", "set", "source", "time", "type", "while")


def check_program(command: str, directory: str = "") -> None:
    """Raise if a script in `command`, run in `directory`, would not start or would get the wrong interpreter."""
    for name in shell.find_first_programs(command):
        path = os.path.join(directory, name)
        if name in _SHELL_BUILTINS or not os.path.isfile(path) or ("/" not in name and shutil.which(name)):
            continue
        if not os.access(path, os.X_OK):
            remedy = f"run chmod +x {name}, or name its interpreter; a job file goes with -f"
            raise JobError(f"{name}: the script has no execute bit; {remedy}")
        if not os.access(path, os.R_OK):  # A binary needs no read permission.
            continue
        with open(path, "rb") as file:
            first_line = file.readline(256)
        if first_line.startswith(b"\xef\xbb\xbf#!"):
            raise JobError(f"{name}: a byte-order mark precedes the #! line; save the script without one")
        if not first_line.startswith((b"#!", b"\x7fELF")):
            raise JobError(f"{name}: the script does not start with #!; add a line such as #!/usr/bin/env python3")
        if first_line.startswith(b"#!") and first_line.endswith(b"\r\n"):
            raise JobError(f"{name}: the #! line ends in CR; save the script with LF line ends")


def run_program(command: str, text: Iterable[bytes | memoryview], environment: Mapping[str, str]) -> Iterator[bytes]:
    """Write `text` to the command's stdin, and yield its stdout. Raises `AttemptError` if the command fails."""
    with tempfile.TemporaryFile(dir=environment.get("TMPDIR")) as file:
        status_fd = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, _MIN_PRIVATE_FD)
    process = subprocess.Popen(
        ["bash", "-o", "pipefail", "-c", _build_script(command, status_fd)],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environment,
        pass_fds=[status_fd, *heartbeat.inherited_fds],
    )
    stderr, chunks = _StderrFilter(), iter(text)
    try:
        yield from _check_failure_line(command, _forward_chunks(process, chunks, stderr), stderr)
        status = process.wait()
        if status and not _is_benign_failure(command, os.pread(status_fd, 4096, 0).split()):
            error = AttemptError(f"`{command}` {describe_exit_status(status)}{stderr.format_tail()}")
            error.is_retryable = status not in _NOT_EXECUTABLE_STATUSES
            raise error
        for _ in chunks:  # Input that the program did not read must still be validated.
            pass
    finally:
        process.kill()
        process.__exit__(None, None, None)
        os.close(status_fd)


def _build_script(command: str, status_fd: int) -> str:
    """A script that runs `command`, then writes the exit status of each stage of its last pipeline to `status_fd`."""
    *inner_stages, last_stage = shell.split_stages(command) or [command]
    # A stage may get SIGPIPE from a pipe of its own. That is a real failure if its reader still accepts a line.
    probe = f'set -- "$?"; [ "$1" = {_SIGPIPE_STATUS} ] && echo && echo {_READER_OPEN_MARKER} >&{status_fd}; exit "$1"'
    pipeline = "".join(f"{{ {stage}\n{probe}; }} | " for stage in inner_stages) + last_stage
    return f'{{ {pipeline}\n}}\nset -- "$?" "${{PIPESTATUS[@]}}"; echo "${{@:2}}" >&{status_fd}; exit "$1"'


def _check_failure_line(command: str, output: Iterator[bytes], stderr: _StderrFilter) -> Iterator[bytes]:
    """Pass `output` through. An mr command may fail inside a script that has no pipefail, and so exits 0."""
    marker, previous_tail, has_failed = b"\n" + pipes.FAILURE_LINE, b"\n", False
    for data in output:
        has_failed |= marker in previous_tail + data[: len(marker)] or (marker[1] in data and marker in data)
        previous_tail = (previous_tail + data[-len(marker) :])[-len(marker) :]
        if not has_failed:
            yield data
    if has_failed:
        raise AttemptError(f"an mr command inside `{command}` failed{stderr.format_tail()}")


def _is_benign_failure(command: str, status_words: list[bytes]) -> bool:
    """Whether the last pipeline failed only by SIGPIPE between its stages, or by grep finding no match."""
    if _READER_OPEN_MARKER.encode() in status_words:
        return False
    stages, statuses = shell.parse_pipeline(command), [int(word) for word in status_words]
    if not any(statuses) or re.search(r"\|.*&&", "".join(shell.find_operators(command)), re.S):
        return False  # The failure may have skipped the rest of the command.
    is_grep = [re.fullmatch(_GREP, stage[0]) for stage in stages or ()]
    for index, status in enumerate(statuses):
        is_broken_pipe = status == _SIGPIPE_STATUS and index < len(statuses) - 1
        if status and not is_broken_pipe and not (status == 1 and len(is_grep) == len(statuses) and is_grep[index]):
            return False
    return True


def _forward_chunks(
    process: subprocess.Popen[bytes], chunks: Iterator[bytes | memoryview], stderr: _StderrFilter
) -> Iterator[bytes]:
    """Write `chunks` to stdin while reading stdout and stderr, until all three are closed."""
    assert process.stdin and process.stdout and process.stderr
    stdin_fd, stdout_fd = process.stdin.fileno(), process.stdout.fileno()
    poll, open_fds, unsent = select.poll(), {stdin_fd, stdout_fd, process.stderr.fileno()}, memoryview(b"")
    os.set_blocking(stdin_fd, False)
    for fd in open_fds:
        pipes.grow_pipe(fd)
        poll.register(fd, select.POLLOUT if fd == stdin_fd else select.POLLIN)
    while open_fds:
        for fd, _ in poll.poll():
            heartbeat.record_progress()
            if fd == stdin_fd:
                chunk: bytes | memoryview | None = unsent if unsent else next(chunks, None)
                try:
                    if chunk is not None:
                        unsent = memoryview(chunk)[os.write(fd, chunk) :]
                        continue
                except BlockingIOError:
                    unsent = memoryview(chunk or b"")
                    continue
                except BrokenPipeError:
                    pass
                process.stdin.close()
            elif data := os.read(fd, _CHUNK_BYTES):
                if fd == stdout_fd:
                    yield data
                else:
                    stderr.add_chunk(data)
                continue
            poll.unregister(fd)
            open_fds.remove(fd)
    stderr.add_chunk(b"")


class _StderrFilter:
    """Applies `reporter:` lines, forwards the other lines to this process's stderr, and keeps their tail."""

    def __init__(self) -> None:
        self._partial_line = self._tail = b""

    def add_chunk(self, data: bytes) -> None:
        """Empty `data` ends the stream."""
        text = self._partial_line + data
        if text and not data:
            text += b"\n"
        end = text.rfind(b"\n") + 1 or (len(text) if len(text) > _CHUNK_BYTES else 0)
        self._partial_line = text[end:]
        text = re.sub(_REPORTER_LINE, self._apply_reporter_line, text[:end])
        self._tail = (self._tail + text)[-_TAIL_BYTES:]
        heartbeat.set_stderr_tail(self.format_tail())
        with suppress(OSError):
            pipes.write_all(2, text)

    def format_tail(self) -> str:
        """A suffix for an error message."""
        lines = self._tail.decode(errors="backslashreplace").splitlines()[-_TAIL_LINES:]
        return "; its stderr ended:" + "".join(f"\n    {line}" for line in lines) if lines else ""

    def _apply_reporter_line(self, match: re.Match[bytes]) -> bytes:
        group, name, increment, status = match.groups()
        if increment:
            context.count((group + b"." + name).decode(errors="backslashreplace"), int(increment))
        else:
            self._tail += b"status: " + status + b"\n"
        return b""
