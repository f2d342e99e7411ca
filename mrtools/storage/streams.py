"""Byte streams that fill the caller's buffer, and return early when the input is idle."""

from collections.abc import Callable, Iterator
from typing import Protocol

# The length of the prefix that determines an input's compression, encoding and line ends.
MAX_PEEK_BYTES = 64 << 10
# Usually contains the first line, which is enough for detection.
_MIN_PEEK_BYTES = 4 << 10
_CHUNK_BYTES = 256 << 10
_EMPTY = memoryview(b"")


class ByteStream(Protocol):
    size_hint: int | None

    def read_into(self, buffer: memoryview) -> int | None:
        """Fill `buffer`, or part of it if the input is idle. Return the byte count, or None at the end of the input."""


def read_chunks(stream: ByteStream) -> Iterator[bytes]:
    """Yield the stream's bytes, with an empty chunk after each short read."""
    buffer = memoryview(bytearray(min(_CHUNK_BYTES, (stream.size_hint or _CHUNK_BYTES) + 1)))
    while (size := stream.read_into(buffer)) is not None:
        yield bytes(buffer[:size])
        if size < len(buffer):
            yield b""


class PeekableStream:
    size_hint: int | None = None
    _peeked = _EMPTY

    def _read_source(self, buffer: memoryview) -> int | None:
        """Like `read_into`, for the bytes that follow the peeked ones."""
        raise NotImplementedError

    def read_into(self, buffer: memoryview) -> int | None:
        if not self._peeked:
            return self._read_source(buffer)
        size = min(len(buffer), len(self._peeked))
        buffer[:size], self._peeked = self._peeked[:size], self._peeked[size:]
        if size == len(buffer) or self.size_hint is None:  # Reading on from a pipe might block and delay a line.
            return size
        return size + (self._read_source(buffer[size:]) or 0)

    def peek_bytes(self, is_sufficient: Callable[[bytes], bool] = lambda head: b"\n" in head) -> bytes:
        """Return the first bytes without consuming them: until `is_sufficient`, the end, or MAX_PEEK_BYTES."""
        head = bytes(self._peeked)
        while len(head) < MAX_PEEK_BYTES and not is_sufficient(head):
            buffer = memoryview(bytearray(min(max(_MIN_PEEK_BYTES, len(head)), MAX_PEEK_BYTES - len(head))))
            if (size := self._read_source(buffer)) is None:
                break
            head += buffer[:size]
        self._peeked = memoryview(head)
        return head


class ChunkStream(PeekableStream):
    """A stream over `chunks`, in which an empty chunk marks idle input."""

    def __init__(self, chunks: Iterator[bytes | memoryview]) -> None:
        self._chunks = chunks
        self._current = _EMPTY

    def _read_source(self, buffer: memoryview) -> int | None:
        filled = 0
        while filled < len(buffer):
            if not self._current:
                chunk = next(self._chunks, None)
                if chunk is None or (filled and not chunk):
                    break
                self._current = memoryview(chunk)
            size = min(len(buffer) - filled, len(self._current))
            buffer[filled : filled + size], self._current = self._current[:size], self._current[size:]
            filled += size
        return filled or None
