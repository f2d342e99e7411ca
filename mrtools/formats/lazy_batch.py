"""Rows whose text is costly, and so is made only for those that are asked for it."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property, partial
from typing import Self

from mrtools.columns.locations import RowLocator
from mrtools.columns.rows import Rows, make_sequence, take_values
from mrtools.columns.strings import StringColumn
from mrtools.formats.base import SourceBatch


class LazyLinesBatch(SourceBatch):
    def __init__(
        self,
        columns: Sequence[StringColumn],
        locator: RowLocator,
        input_name: str,
        row_count: int,
        make_lines: Callable[[Rows], StringColumn],
    ) -> None:
        """`make_lines` gives the lines of some of these rows."""
        self.columns, self.locator, self.input_name = columns, locator, input_name
        self.min_width = self.max_width = len(columns)
        self._row_count, self._make_lines = row_count, make_lines
        self._selection: Rows | None = None

    @property
    def source_rows(self) -> Rows:
        """Each row's index in the batch that the reader made."""
        return make_sequence(len(self)) if self._selection is None else self._selection

    @cached_property
    def source_lines(self) -> StringColumn:  # type: ignore[override]
        return self._make_lines(self.source_rows)

    def take(self, rows: Rows) -> Self:
        taken = copy(self)
        taken.columns = [column.take(rows) for column in self.columns]
        taken.locator = self.locator.derive(partial(take_values, rows))
        taken._row_count, taken._selection = len(rows), take_values(self.source_rows, rows)
        if "source_lines" in vars(self):
            taken.source_lines = self.source_lines.take(rows)
        return taken
