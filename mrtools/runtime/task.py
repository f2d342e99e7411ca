"""What a step's tasks have in common, what each returns, and the state of one attempt."""

from __future__ import annotations  # NamedTuple would evaluate them, and so load the lazy imports.

import os
import resource
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import groupby
from typing import NamedTuple

from mrtools import heartbeat
from mrtools.columns.batch import count_lines
from mrtools.columns.counters import StageCounters
from mrtools.config import Resources
from mrtools.context import context
from mrtools.planner.physical import PhysicalStage
from mrtools.planner.tasks import MapTask, ReduceTask, Task
from mrtools.runtime.params import install_params
from mrtools.storage.interfaces import Partition
from mrtools.storage.scratch import ScratchFile, make_directory
from mrtools.storage.sink import StoredChunks
from mrtools.storage.split import Split
lazy from mrtools.shuffle.spill_file import StoredRun

__all__ = ["Attempt", "MapTask", "OutputSegment", "ReduceTask", "StepContext", "Task", "TaskResult"]


class StepContext(NamedTuple):
    stage: PhysicalStage
    number: int
    job_id: str
    resources: Resources
    """For one task. Its scratch directory holds the attempts' directories."""
    launch_directory: str
    """The directory that the inputs' names are relative to."""
    working_directory: str | None = None
    """Where user code runs, if not in the current directory."""
    unmerged_run_limit: int = 0
    compresses_runs: bool = False
    finds_hot_keys: bool = False

    def get_attempt_directory(self, task: Task, attempt_number: int) -> str:
        return f"{self.resources.scratch}/{task.name}.{attempt_number}"


class OutputSegment(NamedTuple):
    """A range of a file that holds part of a step's output."""

    partition: Partition
    split: Split


def group_by_partition(segments: Iterable[OutputSegment]) -> Iterator[tuple[Partition, StoredChunks]]:
    for partition, group in groupby(segments, lambda segment: segment.partition):
        yield partition, StoredChunks(segment.split for segment in group)


class TaskResult(NamedTuple):
    task_name: str
    directory: str
    """Holds the files that the other fields name; the receiver removes it."""
    runs: list[StoredRun]
    segments: list[OutputSegment]
    rejects_files: dict[str, str]
    """The path of the bad records, by role."""
    counts: dict[str, Counter[str]]
    """The counts of `StageCounters`, by role."""
    counters: Counter[str]
    """Those of `context.count`."""
    metrics: Counter[str]
    """records_in, bytes_in, records_out, bytes_out, spills and peak_memory."""
    hot_keys: dict[bytes, int]
    key_sample: dict[bytes, int]
    """Record counts by sampled key, if the reducer is user Python."""
    cache_entry: str | None = None
    attachments: tuple[bytes, ...] = ()


class Attempt:
    def __init__(self, step: StepContext, task: Task, number: int) -> None:
        self.step, self.task, self.number = step, task, number
        self.directory = step.get_attempt_directory(task, number)
        self.resources = step.resources._replace(scratch=self.directory)
        self.metrics: Counter[str] = Counter()
        self.hot_keys: Counter[bytes] = Counter()
        self.key_sample: dict[bytes, int] = {}
        self.runs: list[StoredRun] = []
        self._segments: list[OutputSegment] = []
        self._counters: dict[str, StageCounters] = {}
        self._files: dict[str, ScratchFile] = {}
        self._stack = ExitStack()

    @contextmanager
    def make_current(self) -> Iterator[Attempt]:
        """Make this the attempt that user code in this worker process sees."""
        make_directory(self.directory)
        context.counters = Counter()
        install_params(self.step.stage.params)
        heartbeat.progress_probe = int
        if self.step.working_directory:
            os.chdir(self.step.working_directory)
        with self._stack:
            yield self

    def get_file(self, name: str) -> ScratchFile:
        if name not in self._files:
            self._files[name] = self._stack.enter_context(ScratchFile(f"{self.directory}/{name}"))
        return self._files[name]

    def get_counters(self, role: str) -> StageCounters:
        if role not in self._counters:
            has_rejects = role in self.step.stage.rejects_paths
            self._counters[role] = StageCounters(self.get_file(role).write if has_rejects else None)
        return self._counters[role]

    def write_output(self, partition: Partition, chunks: Iterable[bytes | memoryview], ends_last_line: bool) -> None:
        file = self.get_file("output")
        start, last_byte = file.size, b"\n"
        for chunk in filter(len, chunks):
            file.write(chunk)
            self.metrics["records_out"] += count_lines(chunk)
            last_byte = bytes(chunk[-1:])
            heartbeat.record_progress()
        if ends_last_line and self.step.stage.writer.accepts_raw_text and last_byte != b"\n":
            file.write(b"\n")
        self.metrics["bytes_out"] += file.size - start
        name = f"output of step {self.step.number}, {self.task.name}"
        split = Split(name, f"{self.directory}/output", file.size - start, start, first_line=None)
        self._segments.append(OutputSegment(partition, split))

    def get_result(self) -> TaskResult:
        self.metrics["peak_memory"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
        return TaskResult(
            self.task.name,
            self.directory,
            self.runs,
            self._segments,
            {role: f"{self.directory}/{role}" for role in self._counters if role in self._files},
            {role: counters.counts for role, counters in self._counters.items()},
            context.counters,
            self.metrics,
            dict(self.hot_keys),
            self.key_sample,
            attachments=tuple(item for counters in self._counters.values() for item in counters.attachments),
        )
