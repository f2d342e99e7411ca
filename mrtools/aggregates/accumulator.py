"""The contract of an accumulator: one kind of state, for each of a number of groups that are numbered from 0."""

from abc import ABC, abstractmethod
from enum import Enum, auto
from typing import Any, Self

from mrtools.columns.rows import Rows
from mrtools.columns.strings import StringColumn
from mrtools.config import Resources
lazy from mrtools.aggregates.serialization import StateReader


class InputKind(Enum):
    """What `update` is given of a field."""

    NOTHING = auto()
    TEXT = auto()
    NUMBERS = auto()


class Accumulator(ABC):
    """For one thread at a time. No update may follow finalization."""

    input_kind: InputKind
    group_count = 0

    @abstractmethod
    def initialize(self, group_count: int) -> None:
        """Add groups without rows until there are `group_count`."""

    @abstractmethod
    def update(self, values: Any, group_ids: Rows) -> None:
        """Add row r of `values`, which is None, a StringColumn or a DecimalColumn, to group group_ids[r]."""


class DecomposableAccumulator(Accumulator):
    """Its groups may come in any order, and its states can be serialized and combined."""

    @property
    @abstractmethod
    def nbytes(self) -> int: ...

    @abstractmethod
    def combine(self, later: Self, group_ids: Rows) -> None:
        """Add group g of `later`, which has at least one row, to group group_ids[g]."""

    @abstractmethod
    def serialize_states(self) -> list[StringColumn]:
        """Parts whose concatenation is each group's state."""

    @abstractmethod
    def deserialize_states(self, reader: StateReader) -> None:
        """Load a group from each of the reader's rows into this empty accumulator."""


class HolisticAccumulator(Accumulator):
    """Needs all of a group's values, so group ids must ascend.

    It holds either the groups of one batch, or one group of any size, of which it spills what exceeds its memory.
    """

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
