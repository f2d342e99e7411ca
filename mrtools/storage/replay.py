"""Reading the start of a pipe, FIFO or stdin more than once."""

import io
import os
from collections.abc import Buffer
from typing import Any


class ReplayBuffer:
    """An input's descriptor, and the bytes read from it while `is_recording`.

    A forked child inherits both. So does a pickled copy, in a child that was forked after the first `open`.
    """

    def __init__(self, path: str) -> None:
        self.is_recording = False
        self.recorded = bytearray()
        self.has_ended = False  # A terminal reports the end of input only once.
        self._path = path
        self._fd: int | None = None
        self._owns_fd = False
        self._start_offset: int | None = None

    def open_reader(self) -> io.RawIOBase:
        """Return a reader that starts at the input's first byte."""
        if self._fd is None:
            self._owns_fd = self._path != "-"
            self._fd = os.open(self._path, os.O_RDONLY) if self._owns_fd else 0
        file = io.FileIO(self._fd, closefd=False)
        if not os.path.isfile(self._fd):
            return ReplayReader(file, self)
        if self._start_offset is None:  # Stdin that is redirected from a file, which needs no recording.
            self._start_offset = file.tell()
        self.restore_offset()
        return file

    def restore_offset(self) -> None:
        """Restore a regular file's offset, which other processes may share."""
        if self._fd is not None and self._start_offset is not None:
            os.lseek(self._fd, self._start_offset, os.SEEK_SET)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_owns_fd": False}

    def __del__(self) -> None:
        if self._owns_fd and self._fd is not None:
            os.close(self._fd)


class ReplayReader(io.RawIOBase):
    """Reads the recorded bytes, and then the rest of the input."""

    def __init__(self, file: io.FileIO, replay: ReplayBuffer) -> None:
        self._file, self._replay, self._offset = file, replay, 0

    @property
    def may_block(self) -> bool:
        return self._offset >= len(self._replay.recorded) and not self._replay.has_ended

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._file.fileno()

    def readinto(self, buffer: Buffer) -> int | None:
        replay, target = self._replay, memoryview(buffer).cast("B")
        if not self.may_block:
            data = replay.recorded[self._offset : self._offset + len(target)]
            target[: len(data)] = data
            self._offset += len(data)
            return len(data)
        size = self._file.readinto(target)
        if replay.is_recording and size is not None and target:
            replay.recorded += target[:size]
            replay.has_ended = size == 0
            self._offset += size
        return size
