"""Finding and reading inputs that are URLs."""

import io
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import IO, Any, cast

from mrtools.errors import JobError
from mrtools.storage.directory_layout import HIDDEN_PREFIXES, check_no_hidden_data
from mrtools.storage.remote.connections import is_http_url, resolve_url
from mrtools.storage.remote.errors import translate_store_errors
from mrtools.storage.remote.stores import INCOMPLETE_MARKER, Store
from mrtools.storage.remote.versions import FileVersion
from mrtools.storage.split import Split
lazy from mrtools.storage.remote.http import HttpReader

_INCOMPLETE_DIRECTORY_MESSAGE = f"found {INCOMPLETE_MARKER}; wait for the job that writes this directory, or rerun it"
# Finding a line end takes one small read. Sequential reads double in size, to amortize the server's latency.
_MIN_READ_BYTES, _MAX_READ_BYTES = 64 << 10, 8 << 20


class _RangeReader(io.RawIOBase):
    """Reads one version of a file: the split's, or else the current one."""

    def __init__(self, split: Split) -> None:
        self._url = split.path
        self._store, self._path = resolve_url(split.path)
        self._version = split.version if isinstance(split.version, FileVersion) else self._store.get_version(self._path)
        self.seek(0)

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence != os.SEEK_SET:
            offset += self._version.size if whence == os.SEEK_END else self._fetch_offset - len(self._buffered)
        self._fetch_offset: int = offset
        self._buffered: memoryview = memoryview(b"")
        self._next_read_bytes = _MIN_READ_BYTES
        return offset

    def readinto(self, buffer: Any) -> int:
        """Fill `buffer` unless the file ends."""
        filled = 0
        while filled < len(buffer) and (self._buffered or self._fill_buffer(len(buffer) - filled)):
            size = min(len(buffer) - filled, len(self._buffered))
            buffer[filled : filled + size], self._buffered = self._buffered[:size], self._buffered[size:]
            filled += size
        return filled

    def _fill_buffer(self, min_size: int) -> bool:
        start = self._fetch_offset
        end = min(self._version.size, start + max(min_size, self._next_read_bytes))
        if start >= end:
            return False
        with translate_store_errors(self._url):
            self._buffered = memoryview(self._store.read_range(self._path, self._version, start, end))
        self._fetch_offset, self._next_read_bytes = end, min(_MAX_READ_BYTES, 2 * (end - start))
        return True


def load_driver(url: str) -> None:
    """Import a store's packages before forking, so that each worker need not."""
    if not is_http_url(url):
        with translate_store_errors(url):
            resolve_url(url)


def open_url(split: Split) -> IO[bytes]:
    with translate_store_errors(split.path):
        return cast(IO[bytes], HttpReader(split.path) if is_http_url(split.path) else _RangeReader(split))


def find_remote_inputs(url: str, own_outputs: Iterable[str]) -> list[Split]:
    """List a file, or a directory's files in byte order, without hidden ones and `own_outputs`."""
    if is_http_url(url):
        open_url(split := Split(url, url)).close()  # Not HEAD, which a URL that is signed for GET refuses.
        return [split]
    with translate_store_errors(url):
        store, path = resolve_url(url)
        if (info := store.get_info(path)) is None:
            raise FileNotFoundError(path)
        if info["type"] != "directory":
            # An object store can have both an object "logs" and a prefix "logs/". An empty object is only a marker.
            means_directory = url.endswith("/") or not info["size"]
            if not (means_directory and _has_prefixed_objects(store, path)):
                if url.endswith("/"):
                    raise NotADirectoryError(path)
                return [Split(url, url, info["size"], version=FileVersion.from_info(info))]
        files = sorted(store.list_files(path), key=lambda file: os.fsencode(file[0]))
    directory = url.removesuffix("/") + "/"
    skipped = tuple(below for output in own_outputs if not directory.startswith(below := output.rstrip("/") + "/"))
    inputs = []
    for name, version in files:
        *parents, file_name = name.split("/")
        if any(parent.startswith(HIDDEN_PREFIXES) for parent in parents) or f"{directory}{name}/".startswith(skipped):
            continue
        if file_name == INCOMPLETE_MARKER:
            raise JobError(f"{directory}{'/'.join(parents)}: {_INCOMPLETE_DIRECTORY_MESSAGE}")
        if not file_name.startswith(HIDDEN_PREFIXES):
            inputs.append(Split(directory + name, directory + name, version.size, version=version))
    if not inputs:
        nonempty = (name for name, version in files if version.size and not f"{directory}{name}/".startswith(skipped))
        check_no_hidden_data(url, nonempty)
    return inputs


def _has_prefixed_objects(store: Store, path: str) -> bool:
    with suppress(PermissionError):  # Reading an object needs no list permission.
        return not store.has_atomic_rename and any(store.list_files(path))
    return False


def find_preferred_hosts(splits: Sequence[Split]) -> list[str]:
    """Return the hosts that store the most bytes of `splits`, if the store reports block locations."""
    bytes_by_host: Counter[str] = Counter()
    for split in splits:
        start, stop = split.start or 0, (split.start or 0) + (split.size or 0)
        for block, hosts in _list_blocks(split.path):
            bytes_by_host.update(dict.fromkeys(hosts, max(0, min(stop, block.stop) - max(start, block.start))))
    return [host for host, size in bytes_by_host.most_common(3) if size]


@lru_cache(1)  # A file's splits are consecutive.
def _list_blocks(url: str) -> list[tuple[range, list[str]]]:
    if is_http_url(url):
        return []
    with translate_store_errors(url):
        store, path = resolve_url(url)
        return store.list_blocks(path)
