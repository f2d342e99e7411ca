"""Queries /proc about the processes that a worker started."""

import fcntl
import os
import stat
from contextlib import suppress
lazy import termios


def list_children(pid: int) -> list[int]:
    children: list[int] = []
    with suppress(OSError):
        for thread_id in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError), open(f"/proc/{pid}/task/{thread_id}/children", "rb") as file:
                children += map(int, file.read().split())
    return children


def list_descendants(pid: int) -> list[int]:
    return [descendant for child in list_children(pid) for descendant in (child, *list_descendants(child))]


def count_unread_stdin_bytes(pid: int) -> int | None:
    """None unless the stdin of the process is a pipe."""
    path = f"/proc/{pid}/fd/0"
    with suppress(OSError):
        if stat.S_ISFIFO(os.stat(path).st_mode):
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as pipe:
                return memoryview(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4))).cast("i")[0]
    return None
