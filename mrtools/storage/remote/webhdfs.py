"""HDFS through the WebHDFS protocol, served by a NameNode or an HttpFS gateway."""

import os
import stat
import threading
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from mrtools.storage.remote.stores import UPLOAD_BYTES, Store
from mrtools.storage.remote.versions import FileVersion


class WebHdfsStore(Store):
    """fsspec's own listing is not paged, its rename cannot overwrite, and it returns a DataNode's error as data."""

    PORT = 9870
    _CONNECT_TIMEOUT_SECONDS, _READ_TIMEOUT_SECONDS = 10, 300
    _MAX_CONCAT_SOURCES = 20  # Their names have to fit in a URL.
    _MAX_CONCURRENT_COPIES = 4  # Each buffers about 16 MiB.

    def __init__(self, fs: Any) -> None:
        super().__init__(fs)
        fs.session.request = partial(
            fs.session.request, timeout=(self._CONNECT_TIMEOUT_SECONDS, self._READ_TIMEOUT_SECONDS)
        )
        self._copy_slots = threading.Semaphore(self._MAX_CONCURRENT_COPIES)

    def get_path(self, url: str) -> str:
        return "/" + url.partition("://")[2].partition("/")[2].rstrip("/")  # "?" and "#" belong to the name.

    def list_files(self, directory: str) -> Iterator[tuple[str, FileVersion]]:
        page: dict[str, str] = {}
        while True:
            listing = self.fs._call("LISTSTATUS_BATCH", path=directory, **page).json()["DirectoryListing"]
            for entry in listing["partialListing"]["FileStatuses"]["FileStatus"]:
                name = page["startafter"] = entry["pathSuffix"]
                if entry["type"] != "DIRECTORY":
                    yield name, FileVersion.from_info(entry | {"size": entry["length"]})
                else:
                    children = self.list_files(os.path.join(directory, name))
                    yield from ((f"{name}/{child}", version) for child, version in children)
            if not listing["remainingEntries"]:
                return

    def _fetch_range(self, path: str, version: FileVersion, start: int, end: int) -> bytes:
        response = self.fs._call("OPEN", path=path, offset=start, length=end - start, redirect=False)
        if response.is_redirect:
            response = self.fs.session.get(self.fs._apply_proxy(response.headers["Location"]))
            response.raise_for_status()
        return bytes(response.content)

    def _remove_tree(self, path: str) -> None:
        self.fs.rm(path, recursive=True)

    def _try_rename(self, source: str, target: str) -> bool:
        """A NameNode overwrites and sends no body. HttpFS ignores `renameoptions` and sends a boolean."""
        response = self.fs._call("RENAME", "put", source, destination=target, renameoptions="OVERWRITE")
        return not response.content or response.json()["boolean"] is True

    def _move_path(self, source: str, target: str) -> None:
        if not self._try_rename(source, target):
            raise OSError(f"the server refused to rename {source} to {target}")

    def rename_file(self, source: str, target: str) -> None:
        if not self._try_rename(source, target):
            if self.is_directory(target):
                raise IsADirectoryError(target)
            self.replace_with_backup(source, target)

    def copy_permissions(self, source: str, target: str) -> None:
        if (info := self.get_info(source)) is None:
            return
        mode = int(info["permission"], 8)
        try:
            self.fs.chown(target, group=info["group"])
        except PermissionError, RuntimeError:  # The user is not a member of that group.
            mode &= ~stat.S_IRWXG
        if info.get("aclBit"):  # The group bits are then the ACL's mask, not the group's permissions.
            mode &= ~stat.S_IRWXG
        self.fs.chmod(target, mode)

    def can_concatenate(self, sizes: Sequence[int]) -> bool:
        return True

    def concatenate_files(self, sources: Sequence[str], target: str) -> None:
        """HDFS refuses CONCAT in encryption zones and snapshots, and RENAME between zones; the data is then copied."""
        first, *remaining = sources
        try:
            while batch := remaining[: self._MAX_CONCAT_SOURCES]:
                self.fs._call("CONCAT", "post", first, sources=",".join(batch))
                del remaining[: len(batch)]
            self._move_path(first, target)
        except OSError, RuntimeError, ValueError:  # The types to which fsspec maps a RemoteException.
            self._copy_files([first, *remaining], target)

    def _copy_files(self, sources: Sequence[str], target: str) -> None:
        with self._copy_slots, self.create_staging_file(target) as write:
            for source in sources:
                version = self.get_version(source)
                for start in range(0, version.size, UPLOAD_BYTES):
                    write(self.read_range(source, version, start, min(version.size, start + UPLOAD_BYTES)))

    def list_blocks(self, path: str) -> list[tuple[range, list[str]]]:
        try:
            locations = self.fs._call("GETFILEBLOCKLOCATIONS", path=path).json()["BlockLocations"]["BlockLocation"]
        except ValueError:  # Hadoop before 3.3.6 lacks the call, and locality is only a preference.
            return []
        return [(range(block["offset"], block["offset"] + block["length"]), block["hosts"]) for block in locations]
