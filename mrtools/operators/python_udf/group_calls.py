"""Walks groups that come in chunks, such that a group's values stream across them and one chunk is held at a time."""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from mrtools.columns.locations import RowLocator
from mrtools.columns.rows import Rows
from mrtools.columns.strings import StringColumn
from mrtools.errors import quote_bytes
from mrtools.kernels.python_arguments import ObjectColumn
from mrtools.operators.python_udf.formatting import ERROR_HANDLER


class GroupChunk(NamedTuple):
    """Group g has the key keys[g], and the values from bounds[g] to bounds[g + 1]."""

    key_texts: StringColumn
    keys: ObjectColumn
    bounds: Rows
    values: ObjectColumn
    is_continued: bool
    """Whether the first group is the last one of the previous chunk."""
    locator: RowLocator
    """Of each group."""

    def describe_group(self, group: int) -> str:
        key = f"key {quote_bytes(self.key_texts[group])}"
        return f"{self.locator.format_location(group)}: {key}" if self.locator.origins else key

    def is_key(self, group: int, key: Any, result: Any) -> bool:
        """Whether `result` is the group's key: equal to `key`, which the function received, or to its text."""
        if type(result) is type(key) and result == key:
            return True
        text = self.key_texts[group]
        return result == text if isinstance(result, bytes) else str(result) == text.decode("utf-8", ERROR_HANDLER)


class ChunkCursor:
    def __init__(self, chunks: Iterator[GroupChunk]) -> None:
        self._chunks, self._input_error = chunks, list[Exception]()
        self.chunk = next(chunks, None)
        """The chunk in which the next group starts, or None at the end."""

    def extend_last_group(self) -> Iterator[tuple[ObjectColumn, int]]:
        """The values that later chunks have for the current chunk's last group, each column with its row count."""
        try:
            for chunk in self._chunks:
                self.chunk = chunk
                if chunk.is_continued:
                    yield chunk.values, chunk.bounds[1]
                if len(chunk.key_texts) > chunk.is_continued:
                    return
        except Exception as error:
            self._input_error.append(error)
            raise
        self.chunk = None

    def finish_last_group(self, continuation: Iterator[object]) -> None:
        deque(continuation, maxlen=0)
        self.raise_input_error()

    def raise_input_error(self) -> None:
        """Fail if reading the input did, even if user code caught the exception."""
        if self._input_error:
            raise self._input_error[0]
