"""A parent process that reports a failure however its child ends: by SIGSEGV, the OOM killer or `os._exit(0)`."""

import fcntl
import mmap
import os
import signal
from contextlib import suppress
from typing import NoReturn
lazy import resource

from mrtools.storage import pipes

# The standard signals. signal.valid_signals() is slow: it converts each number to an enum member.
_SIGNALS = range(1, 32)
_STOP_SIGNALS = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_PREMATURE_EXIT = "user code ended the process with status 0, as os._exit(0) does, so the output is incomplete"

_completion_flag: mmap.mmap | None = None  # Shared with the supervisor, once there is one.


def fork_supervisor(program: str) -> None:
    """Return in a child process. The parent forwards signals to the child, and exits with its status.

    Status 0 counts as a failure unless the child has called `report_completion`. A second call does nothing.
    """
    global _completion_flag
    if _completion_flag is not None:
        return
    _completion_flag = mmap.mmap(-1, 1)
    pipes.share_line_state(pipes.get_stdout_fd())
    original_mask = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    try:
        read_fd, write_fd = os.pipe()
        child_pid = os.fork()
    except OSError:
        pipes.write_failure_line(pipes.get_stdout_fd())
        raise
    if child_pid:
        _watch_child(child_pid, program, _completion_flag)
    # The kernel sends SIGKILL when the last write end closes, and from here on only the parent has one.
    fcntl.fcntl(read_fd, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(read_fd, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(read_fd, fcntl.F_SETFL, os.O_ASYNC)
    os.close(write_fd)
    signal.pthread_sigmask(signal.SIG_SETMASK, original_mask)


def report_completion() -> None:
    if _completion_flag is not None:
        _completion_flag[0] = True


def exit_by_signal(number: int) -> NoReturn:
    """End this process by signal `number`. Process 1 is immune, and exits with the shell's status for it."""
    with suppress(OSError):  # SIGKILL has no handler to reset.
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    os.kill(os.getpid(), number)
    os._exit(128 + number)


def _watch_child(child_pid: int, program: str, completion_flag: mmap.mmap) -> NoReturn:
    exit_code = _wait_for_child(child_pid)
    if exit_code == 0 and not completion_flag[0]:
        pipes.print_diagnostic(program, _PREMATURE_EXIT)
        exit_code = 1
    if exit_code:
        pipes.write_failure_line(pipes.get_stdout_fd())
    if exit_code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Keep the child's core file.
        exit_by_signal(-exit_code)
    os._exit(exit_code)


def _wait_for_child(child_pid: int) -> int:
    """Return the child's exit status, or the negated number of the signal that ended it."""
    while True:
        number = signal.sigwait(_SIGNALS)
        if number == signal.SIGCHLD:
            pid, status = os.waitpid(child_pid, os.WNOHANG)
            if pid:
                return os.waitstatus_to_exitcode(status)
            continue
        os.kill(child_pid, number)
        if number in _STOP_SIGNALS:
            signal.raise_signal(number)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])  # Stops this process until SIGCONT.
            signal.pthread_sigmask(signal.SIG_BLOCK, [number])
