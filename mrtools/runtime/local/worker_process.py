"""A forked process that handles requests, and cannot outlive its parent.

Each worker holds the read end of a liveness pipe, to which the parent never writes, and has asked the kernel to send
SIGKILL when that pipe closes. So even `kill -9` of the parent terminates the worker and its whole process group.
"""

import fcntl
import mmap
import os
import pickle
import signal
import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from io import BufferedReader, BufferedWriter
from itertools import starmap
from threading import RLock
from typing import IO, Any, NoReturn

from mrtools import heartbeat
from mrtools.errors import AttemptError, JobError, describe_error, describe_exit_status
from mrtools.runtime.local.preload import add_pending_modules, import_pending_modules, list_package_modules
from mrtools.runtime.local.process_tree import list_descendants
from mrtools.storage.cleanup import TERMINATION_SIGNALS

# The workers of all threads. A new worker closes their pipes, which it must not keep open.
_open_workers: set[WorkerProcess] = set()
# Held while pipes are opened or closed, so that no thread forks in between. Reentrant for signal handlers.
_fork_lock = RLock()


class WorkerProcess:
    def __init__(self, handle_request: Callable[[Any], Any], has_own_group: bool = True) -> None:
        """`handle_request` runs in the worker. Only its arguments and results are pickled."""
        self.heartbeat = heartbeat.Heartbeat(memoryview(mmap.mmap(-1, heartbeat.SHARED_BYTES)))
        self._handle_request, self._has_own_group = handle_request, has_own_group
        self._pids: list[int] = []
        """Empty unless the process is forked and not yet reaped."""
        self._exit_status = 0

    def start(self) -> None:
        """The caller must already be set to call `stop`, since KeyboardInterrupt can be raised at any point."""
        import_pending_modules()
        sys.stderr.flush()
        with _fork_lock:
            (requests, self._requests), (self._responses, responses) = _open_pipe(), _open_pipe()
            liveness, self._liveness = _open_pipe()
            _open_workers.add(self)
            signal_mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
            try:
                signal.pthread_sigmask(signal.SIG_BLOCK, TERMINATION_SIGNALS)
                # The worker uses nothing that belongs to another thread: it opens its own connections and stderr.
                with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                    self._pids.extend(starmap(os.fork, [()]))  # One C call, so that no interrupt loses the pid.
                if self._pids == [0]:
                    self._serve_requests(requests, responses, liveness.fileno(), signal_mask)
                if self._has_own_group:
                    with suppress(OSError):
                        os.setpgid(self._pids[0], 0)
            finally:
                _close_files([requests, responses, liveness])
                signal.pthread_sigmask(signal.SIG_SETMASK, signal_mask)

    def fileno(self) -> int:
        """Readable once a response has arrived."""
        return self._responses.fileno()

    def send_request(self, request: Any) -> None:
        with suppress(BrokenPipeError):  # `receive_response` reports the exit status.
            pickle.dump(request, self._requests)
            self._requests.flush()

    def receive_response(self) -> Any:
        """The result of the last request, or the `JobError` that it raised."""
        if not self.has_exited():
            with suppress(EOFError, pickle.UnpicklingError):
                result, module_names = pickle.load(self._responses)
                add_pending_modules(module_names)
                return result
        self.stop()
        return AttemptError(f"its worker {describe_exit_status(self._exit_status)}{self.heartbeat.stderr_tail}")

    def has_exited(self) -> bool:
        """End of file on the pipe is not enough: user code may have forked a process that keeps it open."""
        with suppress(ChildProcessError):
            return os.waitid(os.P_PID, self._pids[0], os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
        return True

    def stop(self) -> None:
        """Kill and reap the worker. May be called again."""
        self.kill()
        with _fork_lock:
            if self in _open_workers:
                self._close_pipes()
        for pid in self._pids:
            with suppress(ChildProcessError):  # The host program may ignore SIGCHLD.
                self._exit_status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        self._pids.clear()

    def kill(self) -> None:
        """Send SIGKILL to the worker and its descendants, some of which, like `timeout`, have their own group."""
        for pid in [pid for root in self._pids for pid in (root, *list_descendants(root))]:
            for send_signal in (os.killpg, os.kill):
                with suppress(OSError):
                    send_signal(pid, signal.SIGKILL)

    def _close_pipes(self) -> None:
        _close_files([self._liveness, self._requests, self._responses])
        _open_workers.discard(self)

    def _serve_requests(
        self, requests: IO[bytes], responses: IO[bytes], liveness_fd: int, signal_mask: Any
    ) -> NoReturn:
        global _fork_lock
        try:
            _fork_lock = RLock()
            if self._has_own_group:
                os.setpgid(0, 0)
                # In a background group, stderr must stay writable, and a password prompt must fail instead of blocking.
                for number in (signal.SIGTTOU, signal.SIGTTIN):
                    signal.signal(number, signal.SIG_IGN)
                _redirect_stdin()
            fcntl.fcntl(liveness_fd, fcntl.F_SETOWN, -os.getpid() if self._has_own_group else os.getpid())
            fcntl.fcntl(liveness_fd, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(liveness_fd, fcntl.F_SETFL, os.O_ASYNC)
            for worker in list(_open_workers):
                worker._discard_inherited_pipes()
            _reset_signals(signal_mask)
            _reset_standard_streams()
            heartbeat.current, heartbeat.inherited_fds = self.heartbeat, [liveness_fd]
            while True:
                response = _build_response(self._handle_request, pickle.load(requests))
                sys.stderr.flush()
                responses.write(response)
                responses.flush()
        finally:
            os._exit(1)

    def _discard_inherited_pipes(self) -> None:
        """Close the raw files only: another thread of the parent may have been using the buffers."""
        _close_files(file.raw for file in (self._liveness, self._requests, self._responses))
        _open_workers.discard(self)
        self._pids.clear()


def _open_pipe() -> tuple[BufferedReader, BufferedWriter]:
    read_fd, write_fd = os.pipe()
    return open(read_fd, "rb"), open(write_fd, "wb")


def _close_files(files: Iterable[Any]) -> None:
    for file in files:
        with suppress(OSError, RuntimeError):  # A signal handler may have interrupted a write.
            file.close()


def _reset_signals(signal_mask: Any) -> None:
    for number in TERMINATION_SIGNALS:
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If ignored, every program's exit status would read as 0.
    signal.set_wakeup_fd(-1)
    signal.pthread_sigmask(signal.SIG_SETMASK, signal_mask)


def _redirect_stdin() -> None:
    """Keep subprocesses of user code from consuming the job's input. A regular file stays readable as /dev/stdin."""
    path = "/proc/self/fd/0"
    with suppress(OSError):
        if fd := os.open(path if os.path.isfile(path) else os.devnull, os.O_RDONLY):
            os.dup2(fd, 0)
            os.close(fd)


def _reset_standard_streams() -> None:
    """Print to stderr through a new buffer: the parent's may hold unflushed text, or a lock of another thread."""
    if inherited := sys.__stderr__:
        stderr = open(2, "w", 1, inherited.encoding, inherited.errors, closefd=False)  # noqa: SIM115
        if sys.stderr is inherited:
            sys.stderr = stderr
        if sys.stdout in (inherited, sys.__stdout__):
            sys.stdout = stderr


def _build_response(handle_request: Callable[[Any], Any], request: Any) -> bytes:
    """The pickled result or error, and the modules for the parent to import before it forks again."""
    try:
        return pickle.dumps((handle_request(request), list_package_modules()))
    except JobError as error:
        return pickle.dumps((error, []))
    except Exception as error:
        error_type = AttemptError if isinstance(error, MemoryError) else JobError
        return pickle.dumps((error_type(describe_error(error)), []))
