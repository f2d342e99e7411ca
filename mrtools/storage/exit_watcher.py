"""Removes a directory after this process has been killed, for a library, which may install no signal handler."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# `read` fails once the pipe's last writer has exited. A worker may create a file for a moment longer.
_SCRIPT = 'read -r _ || rm -rf -- "$0" || { sleep 1; rm -rf -- "$0"; }'


@contextmanager
def remove_if_killed(directory: str) -> Iterator[None]:
    """Without a shell, the directory stays until the next run finds it abandoned."""
    read_fd, write_fd = os.pipe()
    actions = [
        (os.POSIX_SPAWN_DUP2, read_fd, 0),
        *((os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)),
    ]
    pid = None
    with suppress(OSError):
        arguments = ["sh", "-c", _SCRIPT, directory]
        pid = os.posix_spawn("/bin/sh", arguments, {"PATH": os.defpath}, file_actions=actions, setpgroup=0)
    try:
        yield
    finally:
        os.write(write_fd, b"\n")  # `read_fd` is still open, so this cannot raise SIGPIPE.
        os.close(write_fd)
        os.close(read_fd)
        if pid:
            with suppress(ChildProcessError):  # The host program may ignore SIGCHLD.
                os.waitpid(pid, 0)
