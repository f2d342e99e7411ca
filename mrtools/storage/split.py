"""The unit of input."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from mrtools.storage.replay import ReplayBuffer


class Split(NamedTuple):
    """An input, or a range of whole records in one."""

    name: str
    """As the user wrote it, for messages."""
    path: str
    size: int | None = None
    """None for a pipe, which can be read only once."""
    start: int | None = None
    """None for a whole input, which may be compressed and starts with its header."""
    header: tuple[bytes, ...] = ()
    """The title lines and then the header of the input that this is a range of."""
    first_line: int | None = 1
    """None if it must be computed by counting the lines before `start`."""
    inode: int | None = None
    is_spooled: bool = False
    """Whether `path` is a scratch file that holds a copy of part of the input."""
    version: Hashable = None
    """An opaque fingerprint of the input when it was listed. Reading fails if the input no longer matches it."""
    replay: ReplayBuffer | None = None
    """Set by `peek_input`, if the input cannot be reopened."""

    def format_description(self) -> str:
        if self.is_spooled:
            return f"{self.name} from line {self.first_line}"
        return f"{self.name} bytes {self.start or 0}-{(self.start or 0) + self.size}" if self.size else self.name


def compute_total_size(splits: Iterable[Split]) -> int:
    """In bytes. A stream counts as empty."""
    return sum(split.size or 0 for split in splits)


def has_stream(splits: Iterable[Split]) -> bool:
    return any(split.size is None for split in splits)
