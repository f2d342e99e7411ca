"""Lock files, which exclude other processes on this host and on other NFS clients.

NFS forwards only the locks of regular files to the server. The kernel releases a lock when its holder ends.
"""

import errno
import fcntl
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mrtools.storage import cleanup

_OPEN_FLAGS = os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK
_UNSUPPORTED_ERRNOS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
_lock_fds: dict[object, int] = {}


def _close_locks_in_child() -> None:
    while _lock_fds:
        os.close(_lock_fds.popitem()[1])


os.register_at_fork(after_in_child=_close_locks_in_child)


@contextmanager
def acquire_lock(path: str) -> Iterator[bool]:
    """Create and lock the file `path`, and remove it afterwards. Yield False if the file system has no locks.

    Raise BlockingIOError if another process holds the lock.
    """
    key = object()

    def release_lock() -> None:
        if (fd := _lock_fds.get(key)) is not None:
            with suppress(OSError):
                if _is_same_file(path, fd):
                    os.unlink(path)
            os.close(_lock_fds.pop(key))

    with cleanup.defer_action(release_lock):  # On a signal too, since the report is then written once more.
        # A handler that ran before the descriptor is recorded would leave the file behind.
        original_mask = signal.pthread_sigmask(signal.SIG_BLOCK, cleanup.TERMINATION_SIGNALS)
        try:
            _lock_fds[key], is_locked = _acquire_lock(path)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, original_mask)
        yield is_locked


def _acquire_lock(path: str) -> tuple[int, bool]:
    while True:
        fd = _open_lock_file(path)
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if _is_same_file(path, fd):  # Otherwise the previous holder has unlinked it.
                return fd, True
        except OSError as error:
            if error.errno in _UNSUPPORTED_ERRNOS:
                return fd, False
            if error.errno not in (errno.ENOENT, errno.ESTALE):
                os.close(fd)
                raise
        os.close(fd)


def _open_lock_file(path: str) -> int:
    while True:
        with suppress(FileExistsError):
            fd = os.open(path, _OPEN_FLAGS | os.O_CREAT | os.O_EXCL, 0o666)
            with suppress(OSError):
                os.fchmod(fd, 0o666)  # Another user's run must be able to lock the file that a killed run left.
            return fd
        with suppress(FileNotFoundError):
            return os.open(path, _OPEN_FLAGS)


def _is_same_file(path: str, fd: int) -> bool:
    """Reopen `path`, because an NFS client may answer stat(2) from its cache."""
    with open(os.open(path, _OPEN_FLAGS), "rb", 0) as file:
        return os.path.sameopenfile(file.fileno(), fd)
