"""A remote directory of parts, replaced as atomically as its store allows."""

import errno
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from mrtools.errors import JobError
from mrtools.storage.directory_layout import SUCCESS_MARKER, check_replaceable
from mrtools.storage.interfaces import PartOpener, WriteFunction
from mrtools.storage.remote.connections import resolve_url
from mrtools.storage.remote.errors import translate_store_errors
from mrtools.storage.remote.outputs import open_work_directory, translate_write_errors
from mrtools.storage.remote.stores import INCOMPLETE_MARKER, STAGING_PREFIX, make_staging_path
from mrtools.storage.split import Split

_MAX_CONCURRENT_REQUESTS = 32


class _StagedPart:
    """Writes a part of a directory, or assembles it from files that are already on the same store."""

    def __init__(self, directory: _StagedDirectory, name: str, stack: ExitStack) -> None:
        self._directory, self._name, self._stack = directory, name, stack
        self._write: WriteFunction | None = None

    def __call__(self, data: bytes | memoryview) -> None:
        if len(data):
            self.open_file()(data)

    def open_file(self) -> WriteFunction:
        if self._write is None:
            directory, staging_path = self._directory, f"{self._directory.staging_path}/{self._name}"
            self._write = self._stack.enter_context(
                translate_write_errors(directory.url, directory.store.create_staging_file(staging_path))
            )
            directory.parts[self._name] = [staging_path]
        return self._write

    def register_files(self, files: Sequence[Split]) -> bool:
        """Use whole `files` as the part, if the store can concatenate them. They must exist until the commit."""
        store, locations = self._directory.store, [resolve_url(file.path) for file in files]
        if self._write or not files or any(other is not store for other, _ in locations):
            return False
        if store.can_concatenate([file.size or 0 for file in files]):
            self._directory.parts[self._name] = [path for _, path in locations]
        return self._name in self._directory.parts


class _StagedDirectory:
    def __init__(self, url: str) -> None:
        self.url, self.staging_url = url, make_staging_path(url)
        self.store, self._path = resolve_url(url)
        self.staging_path = self.store.get_path(self.staging_url)
        self.parts: dict[str, list[str]] = {}
        """The source files of each part."""

    @contextmanager
    def open_part(self, name: str) -> Iterator[WriteFunction]:
        if "/" in name:
            with translate_store_errors(self.url):
                self.store.make_directory(f"{self.staging_path}/{os.path.dirname(name)}")
        with ExitStack() as stack:
            yield (part := _StagedPart(self, name, stack))
            if name not in self.parts:
                part.open_file()

    def list_replaceable_entries(self) -> list[str]:
        info = self.store.get_info(self._path)
        if info is None:
            self.store.check_bucket(self._path)
            return []
        if info["type"] != "directory":
            raise JobError(f"{self.url}: {os.strerror(errno.ENOTDIR)}")
        entries = [name for name, _ in self.store.list_files(self._path) if not name.startswith(STAGING_PREFIX)]
        check_replaceable(
            self.url, [name for name in entries if name != INCOMPLETE_MARKER], INCOMPLETE_MARKER in entries
        )
        return entries

    def commit_parts(self) -> None:
        old_entries = self.list_replaceable_entries()
        if self.store.has_atomic_rename:
            self._commit_by_rename()
            return
        self._create_empty_file(f"{self._path}/{INCOMPLETE_MARKER}")
        self.store.remove_path(f"{self._path}/{SUCCESS_MARKER}")
        self._concatenate_parts(self._path)
        _run_concurrently(
            lambda name: self.store.remove_path(f"{self._path}/{name}"),
            {*old_entries} - {*self.parts, SUCCESS_MARKER, INCOMPLETE_MARKER},
        )
        self._create_empty_file(f"{self._path}/{SUCCESS_MARKER}")
        self.store.remove_path(f"{self._path}/{INCOMPLETE_MARKER}")

    def _commit_by_rename(self) -> None:
        self._concatenate_parts(self.staging_path)
        self._create_empty_file(f"{self.staging_path}/{SUCCESS_MARKER}")
        self.store.copy_permissions(self._path, self.staging_path)
        self.store.replace_with_backup(self.staging_path, self._path)

    def _concatenate_parts(self, directory: str) -> None:
        missing_parts = [name for name, sources in self.parts.items() if sources != [f"{directory}/{name}"]]
        _run_concurrently(
            lambda name: self.store.concatenate_files(self.parts[name], f"{directory}/{name}"), missing_parts
        )

    def _create_empty_file(self, path: str) -> None:
        with self.store.create_staging_file(path):
            pass


def _run_concurrently(action: Callable[[str], None], names: Iterable[str]) -> None:
    with ThreadPoolExecutor(_MAX_CONCURRENT_REQUESTS) as threads:
        list(threads.map(action, names))


@contextmanager
def stage_remote_directory(url: str) -> Iterator[PartOpener]:
    """Stage the parts in a hidden directory, so that the old output is intact until the new one is complete."""
    with translate_store_errors(url):
        directory = _StagedDirectory(url)
        directory.list_replaceable_entries()
    with open_work_directory(directory.staging_url):
        yield directory.open_part
        with translate_store_errors(url):
            directory.commit_parts()
