"""Standard output, and the failure line, which propagates a failure to the next command in a pipeline."""

import fcntl
import mmap
import os
import select
import stat
import sys
from contextlib import suppress

from mrtools.errors import redact_url

FAILURE_LINE = b"\x18mrtools: the command that wrote this failed; the output is incomplete\n"

# Linux's default limit. Half is requested, so that a full pipe can still grow to accept FAILURE_LINE.
_MAX_PIPE_BYTES = 1 << 20

# One byte per descriptor: whether its last line is unterminated.
_line_states: dict[int, bytearray | mmap.mmap] = {}

_stdout_fd = 1


def get_stdout_fd() -> int:
    """Return the descriptor of the original standard output."""
    return _stdout_fd


def reserve_stdout() -> None:
    """Duplicate stdout, so that outputs that are already open are not affected by `redirect_stdout_to_stderr`."""
    global _stdout_fd
    if _stdout_fd == 1:
        _stdout_fd = fcntl.fcntl(1, fcntl.F_DUPFD_CLOEXEC, 3)


def is_pipe_or_socket(fd: int) -> bool:
    mode = os.fstat(fd).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def share_line_state(fd: int) -> None:
    """Call before a fork, so that the parent can tell whether the child left an unterminated line on `fd`."""
    _line_states[fd] = mmap.mmap(-1, 1)


def redirect_stdout_to_stderr() -> None:
    """Send the output of user code and its subprocesses to stderr. Only commands and workers may call this."""
    reserve_stdout()
    os.dup2(2, 1)
    sys.stdout = sys.stderr


def grow_pipe(fd: int, capacity: int = _MAX_PIPE_BYTES // 2) -> None:
    """Raise a pipe's capacity: the default 64 KiB costs a context switch every few microseconds."""
    with suppress(OSError):
        if fcntl.fcntl(fd, fcntl.F_GETPIPE_SZ) < capacity:
            fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, capacity)


def write_all(fd: int, data: bytes | memoryview) -> None:
    remaining = memoryview(data)
    if not remaining:
        return
    line_state = _line_states.get(fd) or _line_states.setdefault(fd, bytearray(1))
    line_state[0] = True
    ends_line = remaining[-1] == ord("\n")
    while remaining:
        try:
            remaining = remaining[os.write(fd, remaining) :]
        except BlockingIOError:  # Another process that shares the descriptor made it non-blocking.
            _is_writable(fd, timeout_ms=None)
    line_state[0] = not ends_line


def print_diagnostic(program: str, message: str) -> None:
    with suppress(OSError):
        write_all(2, f"{program}: {redact_url(message)}\n".encode(errors="backslashreplace"))


def write_failure_line(fd: int) -> None:
    """End a pipe with FAILURE_LINE, so that its reader does not accept partial output as complete."""
    with suppress(OSError):
        if is_pipe_or_socket(fd):
            grow_pipe(fd, _MAX_PIPE_BYTES)
            line = b"\n" * _line_states.get(fd, b"\0")[0] + FAILURE_LINE
            if _is_writable(fd, timeout_ms=0):
                write_all(fd, line)
            else:
                _write_in_background(fd, line)


def _is_writable(fd: int, timeout_ms: int | None) -> bool:
    poll = select.poll()
    poll.register(fd, select.POLLOUT)
    return bool(poll.poll(timeout_ms))


def _write_in_background(fd: int, line: bytes) -> None:
    """The pipe is full and this process must exit: spawn a shell that blocks until it has written `line`."""
    os.set_blocking(fd, True)
    actions = [(os.POSIX_SPAWN_DUP2, fd, 1), (os.POSIX_SPAWN_CLOSE, 0), (os.POSIX_SPAWN_CLOSE, 2)]
    arguments = [b"sh", b"-c", b'printf %s "$0"', line]
    os.posix_spawn("/bin/sh", arguments, {}, file_actions=actions, setpgroup=0, setsigmask=())
