"""The start of a plan whose tasks are fixed partitions: each task calls the function that computes its own."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence

from mrtools.columns.batch import Batch, RawText
from mrtools.columns.counters import StageCounters
from mrtools.config import Resources
from mrtools.formats.base import BYTES_READ, Reader
from mrtools.operators.base import Operator, OperatorContext
from mrtools.pipeline import Pipeline
from mrtools.storage.split import Split, compute_total_size

type ComputePartition = Callable[[OperatorContext], Iterable[Batch]]


def make_task_splits(task_number: int, description: str, inputs: Iterable[Split]) -> list[Split]:
    """The first split identifies the task. The engine needs the others for locality and progress."""
    return [Split(description, os.devnull, 0, 0, header=(b"%d" % task_number,)), *inputs]


class TaskNumberReader(Reader):
    """Gives one record: the number in the splits of `make_task_splits`."""

    def read_batches(self, splits: Iterable[Split], resources: Resources, counters: StageCounters) -> Pipeline[Batch]:
        first, *inputs = splits
        counters.add_count(BYTES_READ, compute_total_size(inputs))
        return Pipeline.of([RawText(first.header[0])], is_serial=True)

    def create_splits(self, sources: Sequence[Split], split_bytes: int, spool_directory: str) -> Iterator[Split]:
        return iter(sources)

    def must_spool(self, source: Split, split_bytes: int, total_bytes: int) -> bool:
        return False


class ComputePartitions(Operator):
    buffers_records = runs_user_python = holds_gil = True
    outputs_bare_records = False

    def __init__(self, functions: Sequence[ComputePartition]) -> None:
        """`functions` has one for each task number."""
        self._functions = functions

    def process_batches(self, batches: Pipeline[Batch], context: OperatorContext) -> Pipeline[Batch]:
        return batches.flat_map(lambda batch: self._functions[int(bytes(batch.get_text()))](context))

    def format_description(self) -> str:
        return f"compute {len(self._functions)} partitions"
