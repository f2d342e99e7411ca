"""The destination of a command's result: stdout, a file or a directory of parts."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import NamedTuple

from mrtools.storage.interfaces import Chunks, Partition, WriteFunction
from mrtools.storage.output import PartWriter, open_output, open_output_directory
from mrtools.storage.source import read_split_chunks
from mrtools.storage.split import Split
from mrtools.storage.urls import is_url
lazy from mrtools.storage.remote.outputs import open_staging_file

type WriteFile = Callable[[Chunks, WriteFunction], object]


class Destination(NamedTuple):
    file: str | None = None
    directory: str | None = None
    part_count: int = 1
    """0 under --split-by, which writes no empty part."""
    header: bytes = b""
    compression: str | None = None
    write_file: WriteFile | None = None
    """Makes a whole file of its chunks, where that takes more than concatenating them after `header`."""

    @contextmanager
    def open_sink(self) -> Iterator[Sink]:
        if self.directory:
            with open_output_directory(self.directory, self.header, self.compression) as parts:
                yield Sink(parts, self.part_count, self.write_file)
        else:
            with open_output(self.file, self.header) as write:
                yield Sink(write, 1, self.write_file)


class Sink(NamedTuple):
    target: PartWriter | WriteFunction
    part_count: int
    write_file: WriteFile | None = None

    def write_partitions(self, partitions: Iterable[tuple[Partition, Chunks]]) -> None:
        """Write each partition's chunks, in ascending order of partition. An omitted partition gets an empty part."""
        if isinstance(self.target, PartWriter):
            for partition, chunks in _fill_partitions(partitions, self.part_count):
                with self.target.open_part(partition) as write:
                    (self.write_file or _write_chunks)(chunks, write)
        elif self.write_file:
            self.write_file(chain.from_iterable(chunks for _, chunks in partitions), self.target)
        else:
            for _, chunks in partitions:
                _write_chunks(chunks, self.target)


class StoredChunks:
    """The concatenated bytes of file ranges."""

    def __init__(self, splits: Iterable[Split]) -> None:
        self._splits: Iterator[Split] = (split for split in splits if split.size)

    def __iter__(self) -> Iterator[memoryview]:
        return chain.from_iterable(map(read_split_chunks, self._splits))

    def try_server_side_copy(self, register_files: Callable[[list[Split]], bool]) -> None:
        """If the files are remote and `register_files` accepts them, nothing remains to iterate over."""
        splits = list(islice(self._splits, 1))  # A local file may be removed as soon as the next is requested.
        if splits and is_url(splits[0].path):
            splits += self._splits
            if register_files(splits):
                return
        self._splits = chain(splits, self._splits)


def upload_split(split: Split, url: str) -> str:
    """Copy `split` to `url`, which is in a work directory, and return `url`."""
    with open_staging_file(url) as write:
        _write_chunks(read_split_chunks(split), write)
    return url


def _write_chunks(chunks: Chunks, write: WriteFunction) -> None:
    if isinstance(chunks, StoredChunks) and (register_files := getattr(write, "register_files", None)):
        chunks.try_server_side_copy(register_files)
    for chunk in chunks:
        write(chunk)


def _fill_partitions(
    partitions: Iterable[tuple[Partition, Chunks]], part_count: int
) -> Iterator[tuple[Partition, Chunks]]:
    next_partition = 0
    for partition, chunks in partitions:
        if isinstance(partition, int):
            yield from ((omitted, ()) for omitted in range(next_partition, partition))
            next_partition = partition + 1
        yield partition, chunks
    yield from ((omitted, ()) for omitted in range(next_partition, part_count))
