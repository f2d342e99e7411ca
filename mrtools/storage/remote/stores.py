"""The operations on a file system behind a URL, on top of fsspec."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from mrtools.storage import cleanup
from mrtools.storage.interfaces import WriteFunction
from mrtools.storage.remote.versions import FileVersion, VersionMismatchError

STAGING_PREFIX = ".mrtools-"
# Present in a directory of an object store while its parts are being replaced.
INCOMPLETE_MARKER = "_INCOMPLETE"
UPLOAD_BYTES = 8 << 20
_ATOMIC_RENAME_PROTOCOLS = {"hdfs", "sftp", "webhdfs"}


class Store:
    """An fsspec file system. Paths are in its own syntax."""

    def __init__(self, fs: Any) -> None:
        self.fs = fs
        self.has_atomic_rename = bool(
            _ATOMIC_RENAME_PROTOCOLS & ({fs.protocol} if isinstance(fs.protocol, str) else set(fs.protocol))
        )
        """Whether a directory can be renamed atomically. An object store has no directories."""

    def get_path(self, url: str) -> str:
        return str(self.fs._strip_protocol(url))

    def get_info(self, path: str) -> dict[str, Any] | None:
        with suppress(FileNotFoundError):
            return dict(self.fs.info(path))
        return None

    def is_directory(self, path: str) -> bool:
        return (info := self.get_info(path)) is not None and info["type"] == "directory"

    def list_files(self, directory: str) -> Iterator[tuple[str, FileVersion]]:
        """Yield the relative name and the version of every file below `directory`."""
        # By default, fsspec omits a directory that it cannot list.
        for name, info in self.fs.find(directory, detail=True, on_error="raise").items():
            # Consoles mark a directory with an object whose name ends in "/".
            if name != directory and info["type"] != "directory" and not name.endswith("/"):
                yield name.removeprefix(directory.rstrip("/") + "/"), FileVersion.from_info(info)

    def get_version(self, path: str) -> FileVersion:
        if (info := self.get_info(path)) is None:
            raise FileNotFoundError(path)
        return FileVersion.from_info(info)

    def read_range(self, path: str, version: FileVersion, start: int, end: int) -> bytes:
        """Return bytes `start` to `end` of a file, or raise VersionMismatchError if it is no longer at `version`."""
        try:
            data = self._fetch_range(path, version, start, end)
        except Exception:
            self._check_version(path, version)  # A replaced file also fails with a range error.
            raise
        self._check_fetched_version(path, version)
        if len(data) != end - start:
            raise OSError(f"the server sent {len(data)} bytes at offset {start}, expected {end - start}")
        return data

    def _fetch_range(self, path: str, version: FileVersion, start: int, end: int) -> bytes:
        return bytes(self.fs.cat_file(path, start=start, end=end))

    def _check_version(self, path: str, version: FileVersion) -> None:
        if (info := self.get_info(path)) is None:
            raise VersionMismatchError("it no longer exists")
        version.check_info(info)

    def _check_fetched_version(self, path: str, version: FileVersion) -> None:
        """Runs after the read, since a check before it would miss a replacement between the two requests."""
        self._check_version(path, version)

    def check_bucket(self, path: str) -> None:
        """Fail before the job runs if the bucket of `path` does not exist."""
        if not self.has_atomic_rename and (bucket := path.partition("/")[0]):
            with suppress(PermissionError):  # Credentials may be valid for only one prefix.
                self.fs.info(bucket)

    def make_directory(self, path: str) -> None:
        if self.has_atomic_rename:
            self.fs.makedirs(path, exist_ok=True)

    def remove_path(self, path: str) -> None:
        """Remove a file or a tree, if it exists."""
        info = self.get_info(path)
        if info and info["type"] != "directory":
            self.fs.rm_file(path)
        elif info:
            self._remove_tree(path)

    def _remove_tree(self, path: str) -> None:
        if not any(char in path for char in "*?["):
            self.fs.rm(path, recursive=True)
            return
        for name, _ in list(self.list_files(path)):  # `rm` would treat the name as a glob pattern.
            self.fs.rm_file(f"{path}/{name}")

    def rename_file(self, source: str, target: str) -> None:
        """Rename a file, replacing any file at `target`."""
        if self.has_atomic_rename:
            self._move_path(source, target)
        else:
            self.fs.cp_file(source, target)
            self.fs.rm_file(source)

    def _move_path(self, source: str, target: str) -> None:
        self.fs.mv(source, target)

    def replace_with_backup(self, source: str, target: str) -> None:
        """Replace `target` by two renames, and restore it if the second one fails."""
        backup = f"{make_staging_path(target)}-old"

        def restore_or_remove_backup() -> None:
            if self.get_info(backup) and not self.get_info(target):
                self._move_path(backup, target)
            self.remove_path(backup)

        with cleanup.defer_action(restore_or_remove_backup):
            if self.get_info(target):
                self._move_path(target, backup)
            self._move_path(source, target)

    def copy_permissions(self, source: str, target: str) -> None:
        """Give `target` no wider access than `source` has, if `source` exists and the store has permissions."""

    @contextmanager
    def create_file(self, path: str) -> Iterator[WriteFunction]:
        """Write a file that is committed if the block ends without an error."""
        staging_path = make_staging_path(path)
        with cleanup.defer_action(partial(self.remove_path, staging_path)):
            with self.create_staging_file(staging_path) as write:
                yield write
            self.copy_permissions(path, staging_path)
            self.rename_file(staging_path, path)

    @contextmanager
    def create_staging_file(self, path: str) -> Iterator[WriteFunction]:
        """Cheaper than `create_file`, for a file that is never read if writing it fails."""
        with self.fs.open(path, "wb", block_size=UPLOAD_BYTES) as file:
            yield file.write

    def can_concatenate(self, sizes: Sequence[int]) -> bool:
        return len(sizes) == 1

    def concatenate_files(self, sources: Sequence[str], target: str) -> None:
        """Concatenate files of one directory on the server. This may remove `sources`."""
        self.rename_file(sources[0], target)

    def list_blocks(self, path: str) -> list[tuple[range, list[str]]]:
        """Return the byte range of each block of a file, and the hosts that store it."""
        return []


def make_staging_path(path: str) -> str:
    """Return a random hidden name beside a path or URL; inside it, if it is a bucket."""
    scheme, separator, rest = path.rstrip("/").rpartition("://")
    directory = rest.rpartition("/")[0] if "/" in rest else rest
    return f"{scheme}{separator}{directory}/{STAGING_PREFIX}{os.urandom(8).hex()}"
