"""Outputs that are written in place and never replaced: open descriptors, FIFOs and devices."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from mrtools.errors import convert_os_error
from mrtools.storage import cleanup, pipes
from mrtools.storage.interfaces import WriteFunction

_STDOUT_NAMES = ("-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")
_DESCRIPTOR_PATH = r"/dev/stderr|/(?:dev|proc/self)/fd/\d+"


def is_descriptor_path(name: str) -> bool:
    """Whether the output `name` denotes an open descriptor."""
    return name in _STDOUT_NAMES or (name.startswith("/") and bool(re.fullmatch(_DESCRIPTOR_PATH, name)))


def get_descriptor(name: str) -> tuple[int, str]:
    """Return the descriptor that `name` denotes, and its name for messages."""
    if name in _STDOUT_NAMES:
        return pipes.get_stdout_fd(), "standard output"
    return 2 if name == "/dev/stderr" else int(name.rpartition("/")[2]), name


def write_to_descriptor(fd: int, name: str, data: bytes | memoryview) -> None:
    try:
        pipes.write_all(fd, data)
    except OSError as error:
        raise convert_os_error(error, name) from None


@contextmanager
def open_descriptor(fd: int, name: str) -> Iterator[WriteFunction]:
    """If the block fails, send the failure line, except on stdout, where the command's supervisor sends it."""
    pipes.grow_pipe(fd)
    needs_failure_line = fd not in (pipes.get_stdout_fd(), 2)

    def report_failure() -> None:
        nonlocal needs_failure_line
        if needs_failure_line:
            needs_failure_line = False
            pipes.write_failure_line(fd)

    with cleanup.defer_action(report_failure):
        yield partial(write_to_descriptor, fd, name)
        needs_failure_line = False


@contextmanager
def open_special_file(name: str) -> Iterator[WriteFunction]:
    with open(name, "wb", 0) as file, open_descriptor(file.fileno(), name) as write:
        yield write
