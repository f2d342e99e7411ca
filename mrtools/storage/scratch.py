"""Scratch files and directories: private to their owner, and removed after use or by the next run."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Self
lazy import tempfile

from mrtools.errors import convert_os_error
from mrtools.storage import cleanup, pipes
lazy from mrtools.storage.lock import acquire_lock

_DIRECTORY_NAME = r"mrtools-[0-9a-f]{16}"
_LOCK_NAME = ".lock"
_CHUNK_BYTES = 1 << 20
_MAX_IOVECS = os.sysconf("SC_IOV_MAX")


@contextmanager
def _translate_scratch_errors(directory: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = f"scratch space in {re.split(f'/{_DIRECTORY_NAME}', directory)[0]}"
        raise convert_os_error(error, name, "free some space there, or name another directory with -T") from None


class ScratchFile:
    """An append-only file."""

    def __init__(self, path: str, anonymous: bool = False) -> None:
        """An anonymous file is created in the directory `path`, and has no name that could outlive the process."""
        self.size = 0
        self._directory = path if anonymous else os.path.dirname(path)
        self.path = None if anonymous else path
        with _translate_scratch_errors(self._directory):
            if anonymous:
                self._file = tempfile.TemporaryFile(buffering=0, dir=path)  # noqa: SIM115
            else:
                self._file = open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600), "r+b", 0)  # noqa: SIM115

    def write(self, *chunks: bytes | memoryview) -> None:
        with _translate_scratch_errors(self._directory):
            for start in range(0, len(chunks), _MAX_IOVECS):
                batch = chunks[start : start + _MAX_IOVECS]
                written, size = os.writev(self._file.fileno(), batch), sum(map(len, batch))
                if written < size:
                    pipes.write_all(self._file.fileno(), b"".join(batch)[written:])
                self.size += size

    def fileno(self) -> int:
        return self._file.fileno()

    def read(self, start: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, start)

    def read_chunks(self, start: int, stop: int) -> Iterator[bytes]:
        return (self.read(offset, min(_CHUNK_BYTES, stop - offset)) for offset in range(start, stop, _CHUNK_BYTES))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()


def make_directory(path: str) -> str:
    with _translate_scratch_errors(path):
        os.mkdir(path, 0o700)
    return path


@contextmanager
def open_scratch_directory(parent: str) -> Iterator[str]:
    """Create a directory for one run. It is locked while in use, so an unlocked one has been abandoned."""
    _remove_abandoned_directories(parent)
    while True:
        path = _make_random_path(parent)
        with cleanup.defer_tree_removal(path), ExitStack() as stack:
            make_directory(path)
            with _translate_scratch_errors(path):
                try:
                    stack.enter_context(acquire_lock(f"{path}/{_LOCK_NAME}"))
                except BlockingIOError, FileNotFoundError:  # Another run removed it before it was locked.
                    continue
            yield path
            return


def _make_random_path(parent: str) -> str:
    return os.path.join(os.path.abspath(parent), f"mrtools-{os.urandom(8).hex()}")


def _remove_abandoned_directories(parent: str) -> None:
    try:
        entries = [
            entry
            for entry in os.scandir(parent)
            if entry.name.startswith("mrtools-") and re.fullmatch(_DIRECTORY_NAME, entry.name)
        ]
    except OSError:  # Creating the new directory reports an error that matters.
        return
    for entry in entries:
        with suppress(OSError):
            if entry.is_dir(follow_symlinks=False) and entry.stat(follow_symlinks=False).st_uid == os.geteuid():
                # Rename under the lock, but remove after it: NFS cannot remove a directory that has an open file.
                trash_path = _make_random_path(parent)
                with acquire_lock(f"{entry.path}/{_LOCK_NAME}") as is_locked:
                    if is_locked:
                        os.rename(entry.path, trash_path)
                cleanup.remove_path(trash_path)
