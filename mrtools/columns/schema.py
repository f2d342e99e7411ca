"""The names and types of a table's columns, and the ways in which a user refers to one."""

from enum import Enum, auto
from typing import Any, NamedTuple


class ColumnType(Enum):
    """What a column's text stands for. Operators see only text; writers use the type."""

    TEXT = auto()
    CSV_TEXT = auto()
    """Text straight from a CSV field, which a CSV writer does not escape as a formula."""
    INTEGER = auto()
    DECIMAL = auto()
    DOUBLE = auto()
    JSON = auto()
    """Each value is JSON source text, so that it keeps its own type. Empty is null."""
    ARROW = auto()
    """Text that a Parquet reader made from values of `Column.arrow_type`. Empty is null."""


class Column(NamedTuple):
    name: str
    type: ColumnType = ColumnType.TEXT
    arrow_type: Any = None
    is_normalized: bool = False
    """Whether it is text in which --decimal-comma has replaced each decimal comma by a point."""
    is_partition_key: bool = False
    """Whether the directories of --split-by have its name."""


type Schema = tuple[Column, ...]


class ColumnReference(NamedTuple):
    """A column as the user named it. A reader resolves it against each input's own header."""

    name: str | None = None
    """A header's name, or a dotted path."""
    position: int | None = None
    """From 0. A bare number in a table has both this and `name`, and must not mean two different columns."""
    keeps_type: bool = False
    """Whether a JSON reader gives the value's source text, as ColumnType.JSON, in place of its plain text."""

    def __str__(self) -> str:
        return f'field "{self.name}"' if self.position is None else f"field {self.position + 1}"
