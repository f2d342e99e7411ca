"""The version of a remote file, which is recorded when the file is listed and checked on every read."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

# The names under which fsspec's drivers report an entity tag, a file identifier or a modification time.
_VERSION_KEYS = ("ETag", "etag", "generation", "fileId", "modificationTime", "mtime", "modify", "created")


class VersionMismatchError(Exception):
    """A file changed after it was listed. The message names the difference."""


class FileVersion(NamedTuple):
    size: int
    attributes: tuple[tuple[str, str], ...]

    @classmethod
    def from_info(cls, info: Mapping[str, Any]) -> Self:
        # Some servers quote an entity tag in a header but not in a listing.
        return cls(info["size"], tuple((key, str(info[key]).strip('"')) for key in _VERSION_KEYS if info.get(key)))

    def check_info(self, info: Mapping[str, Any]) -> None:
        """Raise VersionMismatchError if `info` differs in the size or in an attribute that both have."""
        current = self.from_info(info)
        found = dict([("size", current.size), *current.attributes])
        for key, expected in (("size", self.size), *self.attributes):
            if found.get(key, expected) != expected:
                raise VersionMismatchError(f"{key} is {found[key]}, expected {expected}")
