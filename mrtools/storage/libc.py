"""Linux system calls that the `os` module lacks."""

import errno
import os
from functools import cache
lazy import ctypes

_AT_FDCWD, _RENAME_EXCHANGE, _SYNC_FILE_RANGE_WRITE = -100, 2, 2


@cache
def _load_libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def start_writeback(fd: int) -> None:
    """Start writing the file's dirty pages to disk, without waiting for them."""
    _load_libc().sync_file_range(fd, ctypes.c_int64(0), ctypes.c_int64(0), _SYNC_FILE_RANGE_WRITE)


def sync_file_system(path: str) -> None:
    """Write all changes of the file system that holds the directory `path` to disk."""
    fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        if _load_libc().syncfs(fd):
            raise OSError(code := ctypes.get_errno(), os.strerror(code))
    finally:
        os.close(fd)


def try_exchange_paths(first: str, second: str) -> bool:
    """Swap two paths atomically. Return False if the file system or the C library (musl) cannot."""
    if not (rename := getattr(_load_libc(), "renameat2", None)):
        return False
    if rename(_AT_FDCWD, os.fsencode(first), _AT_FDCWD, os.fsencode(second), _RENAME_EXCHANGE) == 0:
        return True
    if (code := ctypes.get_errno()) not in (errno.EINVAL, errno.ENOSYS, errno.EXDEV):
        raise OSError(code, os.strerror(code))
    return False
