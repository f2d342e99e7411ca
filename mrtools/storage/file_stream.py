"""The undecoded bytes of a split, checked against the version that was listed."""

import io
import os
import select
import time
from typing import IO, cast

from mrtools import heartbeat
from mrtools.errors import JobError, convert_os_error
from mrtools.storage import pipes
from mrtools.storage.replay import ReplayReader
from mrtools.storage.split import Split
from mrtools.storage.streams import PeekableStream
from mrtools.storage.urls import is_url
lazy from mrtools.storage.versions import VersionChecker

# How long a partly filled buffer waits for more: short for `tail -f`, long enough for a busy pipe to fill blocks.
IDLE_TIMEOUT_SECONDS = 0.1


class FileStream(PeekableStream):
    def __init__(self, file: IO[bytes], split: Split) -> None:
        self._file, self._name, self._has_ended = cast(io.RawIOBase, file), split.name, False
        self._remaining_bytes = None if split.start is None else split.size
        self.size_hint = split.size
        self._poll: select.poll | None = None
        self._checker: VersionChecker | None = None
        if split.start:
            file.seek(split.start)
        if is_url(split.path):
            return
        if isinstance(split.version, bytes):
            self._checker = VersionChecker(file.fileno(), split.version, split.inode)
            if self._remaining_bytes is None:  # Ignore appended data, so that every task and step reads the same input.
                self._remaining_bytes = max(0, self._checker.size - file.tell())
        elif not os.path.isfile(file.fileno()):
            pipes.grow_pipe(file.fileno())
            self._poll = select.poll()
            self._poll.register(file, select.POLLIN)

    def _read_source(self, buffer: memoryview) -> int | None:
        buffer, filled, deadline = buffer[: self._remaining_bytes], 0, None
        try:
            while filled < len(buffer) and not self._has_ended and self._wait_for_input(deadline):
                size = self._file.readinto(buffer[filled:])
                self._has_ended = size == 0
                if size:
                    filled += size
                    deadline = deadline or time.monotonic() + IDLE_TIMEOUT_SECONDS
            change = self._checker.find_change() if self._checker and buffer else None
        except OSError as error:
            raise convert_os_error(error, self._name) from None
        if self._remaining_bytes is not None:
            self._remaining_bytes -= filled
        if change or (self._has_ended and self._remaining_bytes):
            raise JobError(f"{self._name}: the file was {change or 'truncated'} while the job ran; run the job again")
        heartbeat.record_progress(filled)
        return filled or None

    def _wait_for_input(self, deadline: float | None) -> bool:
        """Return False if a pipe has no data by `deadline`."""
        if not self._poll or (isinstance(self._file, ReplayReader) and not self._file.may_block):
            return True
        return bool(self._poll.poll(deadline and max(0, deadline - time.monotonic()) * 1000))
