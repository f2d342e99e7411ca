"""A job as the driver sees it: a generator that requests steps, and is sent each one's result."""

import os
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from mrtools.columns.counters import StageCounters
from mrtools.config import Resources
from mrtools.errors import UsageError
from mrtools.formats.base import TextReader, Writer
from mrtools.planner.logical import LogicalPlan
from mrtools.planner.output import ResultLayout
from mrtools.storage import cleanup
from mrtools.storage.split import Split
from mrtools.storage.urls import is_url
lazy from mrtools.operators.python_udf.reading import read_typed_pairs
lazy from mrtools.runtime.task import OutputSegment
lazy from mrtools.storage import remote

_READ_MEMORY_BYTES = 64 << 20


def read_records(splits: Sequence[Split], key: Any, value: Any) -> Iterator[tuple[Any, Any]]:
    """A step's output as pairs of the types `key` and `value`."""
    batches = TextReader().read_batches(splits, Resources(1, _READ_MEMORY_BYTES, ""), StageCounters())
    return iter(read_typed_pairs(batches.run(1), key, value))


class StepResult:
    """A step's output in scratch space, which is removed with the last reference to this object."""

    def __init__(self, *directories: str) -> None:
        self.segments: list[OutputSegment] = []
        self.counters: Counter[str] = Counter()
        self.attachments: list[bytes] = []
        self._directories, self._owner_pid = set(directories), os.getpid()

    @property
    def splits(self) -> list[Split]:
        return [segment.split for segment in self.segments if segment.split.size]

    def retain_files(self) -> None:
        """Leave the files until the run ends: a store makes the job's parts of them only when it publishes."""
        self._directories.clear()

    def records(self, key: Any = str, value: Any = str) -> Iterator[tuple[Any, Any]]:
        yield from read_records(self.splits, key, value)  # A generator keeps `self`, and so the files, alive.

    def __del__(self) -> None:
        for directory in self._directories if os.getpid() == self._owner_pid else ():
            if is_url(directory):
                remote.remove_path(directory)
            else:
                cleanup.remove_path(directory)


class StepRequest(NamedTuple):
    plan: LogicalPlan
    inputs: Sequence[str | StepResult] | None = None
    """None for the previous step's output, or for the first step the job's inputs."""
    is_last: bool = False
    """If so, the output can go straight to its destination."""


class Job(NamedTuple):
    requests: Generator[StepRequest, StepResult]
    plans: Sequence[LogicalPlan] | None
    """None if the steps are decided as the job runs."""
    source: bytes = b""
    rereads_inputs: bool = False
    side_files: Mapping[str, str] = frozendict()
    """Those that the job itself requests."""
    writer: Writer = Writer()
    """For the job's output. The steps before it write bare records."""
    choose_writer: Callable[[ResultLayout], Writer] | None = None
    """In place of `writer`, if the last step is known only once the job has run."""

    @staticmethod
    def from_plans(plans: Sequence[LogicalPlan], source: bytes = b"") -> Job:
        """Steps that each read the one before."""

        def request_steps() -> Generator[StepRequest, StepResult]:
            for number, plan in enumerate(plans, 1):
                yield StepRequest(plan, is_last=number == len(plans))

        return Job(request_steps(), plans, source)

    def stop_after_step(self, last_number: int) -> Job:
        """The job whose output is that of one of this job's steps."""

        def make_error(step_count: int) -> UsageError:
            return UsageError(f"--stop-after {last_number}: the job has only {step_count} step{'s' * (step_count > 1)}")

        def request_steps() -> Generator[StepRequest, StepResult]:
            pending = [next(self.requests)]  # Unlike a variable, a popped list keeps no step's result alive.
            for number in range(1, last_number):
                try:
                    pending.append(self.requests.send((yield pending.pop()._replace(is_last=False))))
                except StopIteration:
                    raise make_error(number) from None
            yield pending.pop()._replace(is_last=True)

        if self.plans and last_number > len(self.plans):
            raise make_error(len(self.plans))
        return self._replace(requests=request_steps(), plans=self.plans and self.plans[:last_number])

    def append_step(self, plan: LogicalPlan) -> Job:
        """The job with a further step, which reads this job's output."""

        def request_steps() -> Generator[StepRequest, StepResult]:
            pending = [next(self.requests)]
            with suppress(StopIteration):
                while not pending[0].is_last:
                    pending.append(self.requests.send((yield pending.pop())))
                yield pending.pop()._replace(is_last=False)
            yield StepRequest(plan, is_last=True)

        return self._replace(requests=request_steps(), plans=self.plans and [*self.plans, plan])
