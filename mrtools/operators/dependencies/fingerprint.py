"""Digests of values, inputs and files, for the cache."""

import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import xxhash

lazy from mrtools.storage.source import open_split
lazy from mrtools.storage.split import Split
lazy from mrtools.storage.streams import read_chunks

type FileVersions = list[tuple[int, int, int]]
"""The ctime in nanoseconds, the inode and the size of each file under a path."""


def hash_values(*values: Any) -> str:
    return xxhash.xxh3_128_hexdigest(repr(values).encode(errors="backslashreplace"))


def hash_split(split: Split) -> str:
    if split.start is None:  # The stored bytes, up to end of file: decompressing would dominate the cost of a hit.
        split = split._replace(start=0, size=None, inode=None)
    digest = xxhash.xxh3_128()
    with open_split(split) as stream:
        for chunk in read_chunks(stream):
            digest.update(chunk)
    return digest.hexdigest()


def hash_path(path: str) -> str:
    """The digest of a file, or of all files in a directory tree. A missing or unreadable path has one too."""
    return hash_values([(name[len(path) :], _hash_file(name)) for name in _list_files(path)])


def get_file_versions(path: str) -> FileVersions:
    """Cheaper than a digest, and changed by any write: unlike mtime, ctime cannot be set back."""
    versions = []
    for name in _list_files(path):
        with suppress(OSError):
            status = os.stat(name)
            versions.append((status.st_ctime_ns, status.st_ino, status.st_size))
    return versions


def get_process_start_ns() -> int:
    """The start time of this process, on the clock of ctime, rounded up to a clock tick."""
    with open("/proc/self/stat", "rb") as file:
        ticks = int(file.read().rpartition(b")")[2].split()[19]) + 1
    return time.time_ns() - time.clock_gettime_ns(time.CLOCK_BOOTTIME) + ticks * 10**9 // os.sysconf("SC_CLK_TCK")


def _list_files(path: str) -> Iterable[str]:
    return [path] if os.path.isfile(path) else _list_tree(path, ())


def _list_tree(directory: str, ancestors: tuple[str, ...]) -> Iterator[str]:
    """Follows symbolic links, except those to one of `ancestors`. Entries need no `stat`, which --cache slows."""
    with suppress(OSError, ValueError):
        entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
        if (real_path := os.path.realpath(directory)) in ancestors:
            return
        for entry in entries:
            if entry.is_symlink() and not os.path.exists(entry):
                continue
            if entry.is_file():
                yield entry.path
            elif entry.name != "__pycache__":
                yield from _list_tree(entry.path, (*ancestors, real_path))


def _hash_file(path: str) -> str:
    with suppress(OSError), open(path, "rb", 0) as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
    return "unreadable"
