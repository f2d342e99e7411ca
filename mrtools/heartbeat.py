"""Shared-memory heartbeat: progress counters and stderr tail of the current attempt."""

from collections.abc import Callable

SHARED_BYTES = 4096
_STDERR_TAIL = slice(16, SHARED_BYTES)


class Heartbeat:
    def __init__(self, memory: memoryview) -> None:
        self._memory, self._counters = memory, memory[: _STDERR_TAIL.start].cast("q")

    @property
    def beat_count(self) -> int:
        return self._counters[0]

    @property
    def bytes_done(self) -> int:
        return self._counters[1]

    @property
    def stderr_tail(self) -> str:
        return bytes(self._memory[_STDERR_TAIL]).partition(b"\0")[0].decode(errors="ignore")

    def reset_progress(self) -> None:
        self._memory[:] = bytes(SHARED_BYTES)


# A worker process replaces this with a Heartbeat whose memory it shares with the driver.
current = Heartbeat(memoryview(bytearray(SHARED_BYTES)))
# Descriptors that the task's subprocesses must inherit: closing the other end terminates them.
inherited_fds: list[int] = []
# A beat per record would slow user code down, so its operator sets a function whose result changes with progress.
progress_probe: Callable[[], object] = int


def record_progress(bytes_done: int = 0) -> None:
    counters = current._counters
    counters[0] += 1
    counters[1] += bytes_done


def set_stderr_tail(text: str) -> None:
    """Store the text that the driver reports if this process is killed."""
    size = _STDERR_TAIL.stop - _STDERR_TAIL.start
    current._memory[_STDERR_TAIL] = text.encode(errors="replace")[:size].ljust(size, b"\0")
