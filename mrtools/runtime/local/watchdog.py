"""For `--timeout`: a thread in the worker that records a heartbeat for progress that does not record one itself."""

import os
import sys
import time
from functools import cache
from threading import Thread, get_ident

from mrtools import heartbeat
from mrtools.context import context
from mrtools.runtime.local.process_tree import count_unread_stdin_bytes, list_children

# A frame of these packages is attributed to its caller.
_LIBRARY_PACKAGES = ("numpy", "pyarrow")


def get_poll_interval(timeout: float) -> float:
    """The maximum delay, in seconds, between progress and its heartbeat."""
    return min(timeout / 8, 1.0)


@cache
def start_watchdog(timeout: float) -> None:
    """Monitor the calling thread until the process exits."""
    Thread(target=_poll_progress, args=[get_ident(), get_poll_interval(timeout)], daemon=True).start()


def _poll_progress(thread_id: int, interval: float) -> None:
    clock_id, previous_state, cpu_seconds = time.pthread_getcpuclockid(thread_id), None, 0.0
    while True:
        time.sleep(interval)
        if _is_running_mrtools(thread_id):  # One large sort records no heartbeat, but always terminates.
            cpu_seconds = time.clock_gettime(clock_id)
        # A program may still be reading its pipe's buffer long after the last write to it.
        unread_sizes = [size for size in map(count_unread_stdin_bytes, list_children(os.getpid())) if size is not None]
        user_progress = heartbeat.progress_probe()
        state = user_progress, sum(list(context.counters.values())), unread_sizes, cpu_seconds
        if state != previous_state:
            previous_state = state
            heartbeat.record_progress()


def _is_running_mrtools(thread_id: int) -> bool:
    frame = sys._current_frames().get(thread_id)
    while frame:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in _LIBRARY_PACKAGES:
            return package == "mrtools"
        frame = frame.f_back
    return False
