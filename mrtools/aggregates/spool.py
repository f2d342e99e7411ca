"""An append-only sequence of bytes that moves to scratch space once it exceeds its share of memory."""

from collections.abc import Iterator

from mrtools.columns.buffers import allocate_bytes, copy_padded
from mrtools.config import Resources
lazy from mrtools.storage.scratch import ScratchFile

# Past this size the page cache serves as well as our own memory.
_MAX_BUFFERED_BYTES = 64 << 20


class Spool:
    def __init__(self, resources: Resources) -> None:
        self._limit_bytes = min(_MAX_BUFFERED_BYTES, resources.buffer_limit_bytes // 2)
        self._directory = resources.scratch
        self._chunks: list[memoryview] = []
        self._file: ScratchFile | None = None
        self.size = 0

    @property
    def is_spilled(self) -> bool:
        return self._file is not None

    def append_bytes(self, chunk: memoryview) -> None:
        """The first chunk always stays in memory, where it is already."""
        self._chunks.append(chunk if not self.size else copy_padded(chunk)[: len(chunk)])
        self.size += len(chunk)
        if self._file or (self.size > max(self._limit_bytes, len(chunk))):
            self._file = self._file or ScratchFile(self._directory, anonymous=True)
            self._file.write(*self._chunks)
            self._chunks.clear()

    def read_chunks(self) -> Iterator[memoryview]:
        """Writable buffers, cut where chunks were appended or at multiples of 1 MiB."""
        if self._file is None:
            return iter(self._chunks)
        return (memoryview(bytearray(chunk)) for chunk in self._file.read_chunks(0, self.size))

    def read_all(self) -> memoryview:
        """A padded copy."""
        data, size = allocate_bytes(self.size), 0
        for chunk in self.read_chunks():
            data[size : size + len(chunk)] = chunk
            size += len(chunk)
        return data
