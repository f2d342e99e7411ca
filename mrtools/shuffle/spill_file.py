"""A sorted run outside memory: a chain of pages, with a sparse index."""

import os
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mrtools.columns.buffers import allocate_bytes
from mrtools.config import get_machine_memory
from mrtools.shuffle.pages import (
    INDEXED_KEY_BYTES,
    MAX_HEADER_BYTES,
    decode_page,
    encode_page,
    make_corruption_error,
    read_header,
)
from mrtools.shuffle.run import Run
from mrtools.storage.scratch import ScratchFile

# An index holds fewer entries than this, so its size does not depend on the data.
MAX_INDEX_ENTRIES = 64


class KeyRange(NamedTuple):
    low: bytes = b""
    high: bytes | None = None
    """Excluded."""

    def filter_run(self, run: Run) -> Run:
        """The entries of a non-empty run that are in this range."""
        start = run.find_key_bound(self.low) if run.get_key(0, len(self.low)) < self.low else 0
        if self.high is None or run.get_key(len(run) - 1, len(self.high)) < self.high:
            return run.slice(start, len(run))
        return run.slice(start, max(start, run.find_key_bound(self.high)))


ALL_KEYS = KeyRange()


class IndexEntry(NamedTuple):
    key: bytes
    offset: int
    weight: int
    """About how much of the run's weight lies around this page."""


class PagedRun(NamedTuple):
    """A sorted run that is yet to be read, as non-empty pages."""

    pages: Iterator[Run]
    max_page_bytes: int


class StoredRun(NamedTuple):
    file: str | ScratchFile
    end: int
    entries: list[IndexEntry]
    max_page_bytes: int

    @property
    def weight(self) -> int:
        return sum(entry.weight for entry in self.entries)

    def open(self, keys: KeyRange = ALL_KEYS) -> PagedRun:
        pages = (decode_page(page, self._format_location(offset)) for offset, page, _ in self._read_pages(keys))
        return PagedRun(filter(None, pages if keys == ALL_KEYS else map(keys.filter_run, pages)), self.max_page_bytes)

    def read_encoded_pages(self) -> Iterator[memoryview]:
        return (page[:size] for _, page, size in self._read_pages(ALL_KEYS))

    def _read_pages(self, keys: KeyRange) -> Iterator[tuple[int, memoryview, int]]:
        """The offset, padded buffer and size of each page that may hold keys of the range."""
        low = keys.low[:INDEXED_KEY_BYTES]
        offset = self.entries[max(0, bisect_left(self.entries, low, key=lambda entry: entry.key) - 1)].offset
        next_header = b""  # One read gives a page and the header of the next.
        while offset < self.end:
            header = next_header or self._read_range(offset, MAX_HEADER_BYTES)[:MAX_HEADER_BYTES]
            first_key, last_key, size = read_header(header, self._format_location(offset))
            if offset + size > self.end:  # An intact page of another run.
                raise make_corruption_error(self._format_location(offset))
            if keys.high is not None and first_key >= keys.high:
                return
            next_header = b""
            if last_key >= low:
                page = self._read_range(offset, size + MAX_HEADER_BYTES)
                next_header = bytes(page[size : size + MAX_HEADER_BYTES])
                yield offset, page, size
            offset += size

    def _read_range(self, offset: int, size: int) -> memoryview:
        """A padded buffer, unless the file ends before this run does."""
        buffer = allocate_bytes(size)
        if isinstance(self.file, str):
            fd = os.open(self.file, os.O_RDONLY)  # Opened for each read, so that no fan-in runs out of descriptors.
            try:
                read_size = os.preadv(fd, [buffer[:size]], offset)
            finally:
                os.close(fd)
        else:
            read_size = os.preadv(self.file.fileno(), [buffer[:size]], offset)
        return buffer if read_size >= min(size, self.end - offset) else buffer[:read_size]

    def _format_location(self, offset: int) -> str:
        return (
            f"spill file {self.file} at offset {offset}"
            if isinstance(self.file, str)
            else f"a spill file at offset {offset}"
        )


def is_worth_compressing(spilled_bytes: int) -> bool:
    """Until a spill outgrows the page cache, writing costs less than compressing."""
    return spilled_bytes > get_machine_memory() // 4


def store_run(chunks: Iterable[Run], file: ScratchFile, page_bytes: int, compresses: bool = False) -> StoredRun:
    """Append the consecutive chunks of one sorted run to a file."""
    entries: list[IndexEntry] = []
    max_page_bytes, spacing = 0, 1
    for chunk in chunks:
        should_compress = compresses or is_worth_compressing(file.size)
        buffers: list[bytes | memoryview] = []
        offset = file.size
        # A shorter first page makes runs of one shape offer different keys to cut ranges at.
        for page in _split_pages(chunk, page_bytes, page_bytes * (8 - (0 if entries else file.size % 7)) // 8):
            if entries and entries[-1].weight < spacing:
                entries[-1] = _add_weight(entries[-1], page.weight)
            else:
                entries.append(IndexEntry(page.get_key(0, INDEXED_KEY_BYTES), offset, page.weight))
            if len(entries) == MAX_INDEX_ENTRIES:
                entries = [_add_weight(even, odd.weight) for even, odd in zip(entries[::2], entries[1::2], strict=True)]
                spacing = entries[0].weight
            encoded, should_compress = encode_page(page, should_compress)
            buffers += encoded
            offset += sum(map(len, encoded))
            max_page_bytes = max(max_page_bytes, page.nbytes)
        file.write(*buffers)
    return StoredRun(file.path or file, file.size, _align_weights(entries), max_page_bytes)


def _add_weight(entry: IndexEntry, weight: int) -> IndexEntry:
    return IndexEntry(entry.key, entry.offset, entry.weight + weight)


def _align_weights(entries: list[IndexEntry]) -> list[IndexEntry]:
    """Move half of each weight on to the next entry, since the rows lie between the two."""
    halves = [0, *(entry.weight // 2 for entry in entries[:-1]), 0]
    return [_add_weight(entry, halves[index] - halves[index + 1]) for index, entry in enumerate(entries)]


def _split_pages(run: Run, page_bytes: int, first_page_bytes: int) -> Iterator[Run]:
    start, size, rows = 0, first_page_bytes, range(len(run) + 1)
    while start < len(run):
        limit = run.measure_stored_bytes(start) + size
        stop = max(start + 1, bisect_left(rows, limit, start, key=run.measure_stored_bytes) - 1)
        yield run.slice(start, stop)
        start, size = stop, page_bytes
