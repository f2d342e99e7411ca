"""For tests of processes that run in the background: polling a condition, and finding leaked processes."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

IDLE_TIMEOUT_SECONDS = 60


def wait_until(condition):
    """Poll `condition`, and return its first true value."""
    deadline = time.monotonic() + IDLE_TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition is still false after {IDLE_TIMEOUT_SECONDS} s"
        time.sleep(0.01)
    return value


def reset_signal_handlers():
    """For `preexec_fn`: the tests may themselves run under nohup or in the background, where signals are ignored."""
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)


def find_processes_using(scratch):
    """Return the ids of the processes whose TMPDIR is in `scratch`, which identifies those of one run."""
    marker, pids = b"TMPDIR=" + os.fsencode(scratch), []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            variables = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
            if any(entry == marker or entry.startswith(marker + b"/") for entry in variables):
                pids.append(int(pid))
    return pids
