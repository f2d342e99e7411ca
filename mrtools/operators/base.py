"""The contracts of operators. An operator is immutable configuration, can be pickled, and keeps no state in itself."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from mrtools.columns.batch import Batch
from mrtools.columns.counters import StageCounters
from mrtools.config import Resources
from mrtools.pipeline import Pipeline
lazy from mrtools.columns.sort_keys import SortKey
lazy from mrtools.shuffle.run import Combine, Run, SortedChunk
lazy from mrtools.shuffle.sorter import ExternalSorter


class OperatorContext(NamedTuple):
    resources: Resources
    """The operator's own share of memory, and the threads that it may use."""
    counters: StageCounters
    run_program: Callable[[str, Iterable[bytes | memoryview]], Iterator[bytes]] | None = None
    """In a task: feeds a shell command in the task's environment, and yields what it prints."""


class Operator(ABC):
    """Turns batches into batches. It may rely on, and must keep, their being non-empty."""

    buffers_records = False
    """Whether it holds up to `resources.buffer_limit_bytes`, and so needs a share of the memory."""
    outputs_bare_records = True
    """If not, its fields may hold any byte, and reach the next command as columns."""
    shrinks_input = False
    """Whether its output, or its runs, may be a small fraction of its input."""
    runs_user_python = False
    runs_program = False
    holds_gil = False
    """Whether much of its time is spent in Python, so that it scales with processes and not with threads."""

    @abstractmethod
    def process_batches(self, batches: Pipeline[Batch], context: OperatorContext) -> Pipeline[Batch]:
        """Lazy: no batch is read until the result is run."""

    @abstractmethod
    def format_description(self) -> str:
        """A few words for `--dry-run`."""

    def verify_counts(self, counts: Counter[str]) -> None:  # noqa: B027
        """Raise the errors that only the whole input can show. `counts` are summed over all tasks."""


class RowOperator(Operator):
    """Treats each batch by itself, on any thread, so it fuses with its neighbours."""

    @abstractmethod
    def transform_batch(self, batch: Batch, context: OperatorContext) -> Iterable[Batch]: ...

    def process_batches(self, batches: Pipeline[Batch], context: OperatorContext) -> Pipeline[Batch]:
        return batches.flat_map(lambda batch: filter(None, self.transform_batch(batch, context)))


class ShuffleOperator(Operator):
    """Needs all records with one key together. Its two halves run in one process, or in map and reduce tasks."""

    buffers_records = True
    key: SortKey
    """How the keys of its runs are encoded."""

    @abstractmethod
    def build_runs(self, batches: Pipeline[Batch], context: OperatorContext) -> Iterator[Run]:
        """The map side: sorted runs, in input order. Bad records are found here, where their location is known."""

    def get_combine(self) -> Combine | None:
        """What merges the entries of one key. If there is one, each run must have distinct keys."""
        return None

    def count_records(self, run: Run) -> int:
        """The number of records that the entries of one of its runs stand for."""
        return len(run)

    @abstractmethod
    def finish_chunks(self, chunks: Pipeline[SortedChunk], context: OperatorContext) -> Pipeline[Batch]:
        """The reduce side, for all keys or for one range of them. There may be no chunk."""

    def shuffle_batches(self, batches: Pipeline[Batch], context: OperatorContext) -> Pipeline[SortedChunk]:
        """Consume the whole input in this process."""
        sorter = ExternalSorter(context.resources, self.get_combine())
        sorter.add_runs(self.build_runs(batches, context))
        self.verify_counts(context.counters.counts)
        return sorter.merge()

    def process_batches(self, batches: Pipeline[Batch], context: OperatorContext) -> Pipeline[Batch]:
        return self.finish_chunks(Pipeline.defer(lambda: self.shuffle_batches(batches, context)), context)
