"""The input line that each record of a batch came from. It is computed only if a message needs it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple
lazy from bisect import bisect_right

from mrtools.columns.rows import Rows, make_rows
from mrtools.storage.source import get_line_number
from mrtools.storage.split import Split


class Origin(NamedTuple):
    """Line `first_line` of a block, counted from 0, and those after it, follow `lines_before` lines of `split`."""

    first_line: int
    split: Split
    lines_before: int


def format_location(origins: Sequence[Origin], line: int) -> str:
    """`file:line` for a line of a block."""
    first_line, split, lines_before = origins[bisect_right(origins, line, key=lambda origin: origin.first_line) - 1]
    return f"{split.name}:{get_line_number(split, lines_before + line - first_line)}"


class RowLocator(NamedTuple):
    origins: Sequence[Origin] = ()
    """Empty for records that were shuffled or combined."""
    get_lines: Callable[[Rows], Rows] = lambda rows: rows
    describe_line: Callable[[int], str] | None = None
    """Describes what `get_lines` returns, where that is not a line of a file."""

    def format_location(self, row: int) -> str:
        line = self.get_lines(make_rows([row]))[0]
        if self.describe_line:
            return self.describe_line(line)
        return format_location(self.origins, line) if self.origins else "a combined record"

    def derive(self, get_source_rows: Callable[[Rows], Rows]) -> RowLocator:
        """The locator of a batch whose rows were made from the rows of this one."""
        return self._replace(get_lines=lambda rows: self.get_lines(get_source_rows(rows)))


UNKNOWN_LOCATION = RowLocator()
