"""The types through which local and remote outputs are written."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager

type Partition = int | str
"""A part's number, or under --split-by its relative path."""
type Chunks = Iterable[bytes | memoryview]
type WriteFunction = Callable[[bytes | memoryview], object]
type PartOpener = Callable[[str], AbstractContextManager[WriteFunction]]
