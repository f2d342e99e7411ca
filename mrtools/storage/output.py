"""Opening an output: stdout, a file or a directory of parts, local or remote, compressed according to its name."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from mrtools.storage.compression import SUFFIXES, create_compressor
from mrtools.storage.descriptors import get_descriptor, is_descriptor_path, open_descriptor, open_special_file
from mrtools.storage.interfaces import Partition, PartOpener, WriteFunction
from mrtools.storage.urls import is_url
lazy from mrtools.storage.committer import stage_directory, stage_file
lazy from mrtools.storage.directory_layout import format_part_name
lazy from mrtools.storage.remote.committer import stage_remote_directory
lazy from mrtools.storage.remote.outputs import stage_remote_file

__all__ = ["PartWriter", "is_descriptor_path", "open_output", "open_output_directory"]


class PartWriter:
    """Writes the parts of an output directory."""

    def __init__(self, open_part: PartOpener, header: bytes, compression: str | None) -> None:
        self._open_part, self._header = open_part, header
        self._suffix = f".{compression}" if compression else ""

    @contextmanager
    def open_part(self, partition: Partition) -> Iterator[WriteFunction]:
        name = (format_part_name(partition) if isinstance(partition, int) else partition) + self._suffix
        with self._open_part(name) as write_raw, _encode_output(write_raw, name, self._header) as write:
            yield write


@contextmanager
def open_output(name: str | None, header: bytes = b"") -> Iterator[WriteFunction]:
    """Open stdout, or the file `name`, which is committed if the block ends without an error."""
    with _open_raw_output(name or "-") as write_raw, _encode_output(write_raw, name or "-", header) as write:
        yield write


@contextmanager
def open_output_directory(name: str, header: bytes = b"", compression: str | None = None) -> Iterator[PartWriter]:
    """Open a directory of parts and _SUCCESS, which is committed if the block ends without an error."""
    with stage_remote_directory(name) if is_url(name) else stage_directory(name) as open_part:
        yield PartWriter(open_part, header, compression)


def _open_raw_output(name: str) -> AbstractContextManager[WriteFunction]:
    if is_url(name):
        return stage_remote_file(name)
    if is_descriptor_path(name):
        return open_descriptor(*get_descriptor(name))
    return open_special_file(name) if os.path.exists(name) and not os.path.isfile(name) else stage_file(name)


@contextmanager
def _encode_output(write: WriteFunction, name: str, header: bytes) -> Iterator[WriteFunction]:
    suffix = os.path.splitext(name)[1][1:]
    if suffix not in SUFFIXES:
        write(header)
        yield write
        return
    compressor = create_compressor(suffix)
    write(compressor.compress(header))
    yield lambda data: write(compressor.compress(data))
    write(compressor.flush())
