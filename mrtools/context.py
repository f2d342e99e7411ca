"""What a job file sees of mrtools. Every command imports this first, so it stays light."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple, Protocol


class Result(Protocol):
    """What `yield Step(...)` gives back. The step's output is removed once nothing refers to this."""

    @property
    def counters(self) -> Counter[str]:
        """The step's `context.count` totals; a name never counted gives 0."""

    def records(self, key: Any = str, value: Any = str) -> Iterator[tuple[Any, Any]]:
        """Stream the step's output as (key, value), each read back as the given type."""


type StepInput = Result | Step | str | PathLike[str]


class Step(NamedTuple):
    """One round of map, shuffle and reduce."""

    mapper: Callable[..., Any] | None = None
    combiner: Callable[..., Any] | str | None = None
    reducer: Callable[..., Any] | str | None = None
    key: str | None = None
    """The sort key, as for `mr-shuffle -k`."""
    inputs: StepInput | Sequence[StepInput] | None = None
    """What to read in place of the previous step's output."""
    params: Mapping[str, Any] | None = None
    """Small data that the step's tasks find in `context.params`."""
    group: str | None = None
    """The reducer's key, as for `mr-reduce -k`; by default the first field of `key`."""
    format: str | None = None
    """Read the inputs as a table: csv, tsv, json, log or parquet. The mapper gets each row as a dictionary."""


class Context:
    """The running task, as user code sees it."""

    def __init__(self) -> None:
        self.file = "-"
        self.inputs: list[str] = []
        self.params: dict[str, Any] = {}
        self.counters: Counter[str] = Counter()

    def count(self, name: str, n: int = 1) -> None:
        """Add to a counter. Only a task's winning attempt counts."""
        self.counters[name] += n

    def __reduce__(self) -> str:
        return "context"  # A job shipped to another process must find that process's own context.


context = Context()
