"""A context's engine and scratch space. It turns a list of partitions into a logical plan, and runs it as one step."""

import gc
import os
import pickle
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from threading import RLock
from typing import Any, NamedTuple

from mrtools.api.rdd.shared import Accumulator, start_task_updates
from mrtools.columns.batch import Batch
from mrtools.config import Resources
from mrtools.errors import JobError
from mrtools.formats.base import Writer
from mrtools.formats.elements import dump_object
from mrtools.operators.base import OperatorContext, ShuffleOperator
from mrtools.operators.elements.compute import ComputePartition, ComputePartitions, TaskNumberReader, make_task_splits
from mrtools.planner.logical import MAPPER, SHUFFLE, Apply, Command, LogicalPlan, Node, Scan, Shuffle, Write
from mrtools.runtime.driver import Driver, DriverConfig, Engine
from mrtools.runtime.job import StepResult
from mrtools.runtime.local.config import LocalConfig
from mrtools.runtime.local.engine import LocalEngine
from mrtools.runtime.monitor.stats import Monitor, MonitorConfig
from mrtools.storage.exit_watcher import remove_if_killed
from mrtools.storage.scratch import open_scratch_directory
from mrtools.storage.split import Split
lazy from mrtools.api.rdd.cluster import open_cluster_engine
lazy from mrtools.api.rdd.task_errors import UserCodeError

# Batches and tables hold many containers and few reference cycles.
_GC_THRESHOLD = 1_000_000


class SessionConfig(NamedTuple):
    spark_master: str | None
    """None for the local engine."""
    application_name: str
    resources: Resources
    max_attempts: int
    properties: Mapping[str, str]
    temp_directory: str | None
    report_path: str | None


class Task(NamedTuple):
    description: str
    compute: ComputePartition
    splits: Sequence[Split]


class StepOutput(NamedTuple):
    number: int
    result: StepResult
    """Its files are removed with the last reference to it."""
    splits: dict[int, list[Split]]
    """By the partition of a shuffle, or else by task."""
    reports: list[Any]
    """What each task passed to `send_report`."""


def send_report(context: OperatorContext, value: Any) -> None:
    context.counters.attachments.append(dump_object((False, value)))


class Session:
    def __init__(self, config: SessionConfig) -> None:
        self._owner_pid, self.lock, self._step_count = os.getpid(), RLock(), 0
        self.accumulators: weakref.WeakValueDictionary[int, Accumulator[Any]] = weakref.WeakValueDictionary()
        shows_progress = "ipykernel" in sys.modules or os.isatty(2)
        self._monitor = Monitor(MonitorConfig([config.application_name], None, config.report_path, shows_progress))
        with ExitStack() as stack:
            stack.enter_context(self._monitor.record_run())
            self._monitor.reserve_files()
            scratch = stack.enter_context(open_scratch_directory(config.resources.scratch))
            stack.enter_context(remove_if_killed(scratch))
            self.resources = config.resources._replace(scratch=scratch)
            engine: Engine = LocalEngine(LocalConfig(self.resources.workers, config.max_attempts), self._monitor)
            if config.spark_master:
                engine = stack.enter_context(open_cluster_engine(config, self._monitor, scratch))
            self.worker_count = engine.worker_count
            self._driver = Driver(engine, self._monitor, DriverConfig(self.resources))
            self._finalizer = weakref.finalize(self, _close_in_owner, stack.pop_all(), self._owner_pid)

    @property
    def is_open(self) -> bool:
        return self._finalizer.alive

    def close(self) -> None:
        with self.lock:
            self._finalizer()

    @contextmanager
    def run_action(self) -> Iterator[None]:
        """The actions of several threads run one after another."""
        if os.getpid() != self._owner_pid:
            raise RuntimeError("an RDD can be used only by the driver, not in a task; use join or broadcast instead")
        with self.lock:
            if not self.is_open:
                raise RuntimeError("the SparkContext has been stopped; create a new one")
            yield

    def run_step(
        self,
        description: str,
        tasks: Sequence[Task],
        input_steps: Iterable[int],
        shuffle: ShuffleOperator | None = None,
        writer: Writer = Writer(),  # noqa: B008
    ) -> StepOutput:
        """Call inside `run_action`. `input_steps` are the numbers of the steps whose output the tasks read."""
        operator = ComputePartitions([partial(_run_task, task.compute) for task in tasks])
        node: Node = Apply(Scan(TaskNumberReader()), operator, Command(MAPPER, description))
        if shuffle:
            node = Shuffle(node, shuffle, Command(SHUFFLE), 0)
        task_splits = [make_task_splits(number, task.description, task.splits) for number, task in enumerate(tasks)]
        self._step_count += 1
        result = self._run_plan(LogicalPlan(Write(node, writer)), task_splits, sorted(input_steps))
        splits: dict[int, list[Split]] = {}
        for segment in result.segments:
            splits.setdefault(int(segment.partition), []).append(segment.split)
        return StepOutput(self._step_count, result, splits, self._receive_attachments(result.attachments))

    def _run_plan(self, plan: LogicalPlan, task_splits: list[list[Split]], input_steps: list[int]) -> StepResult:
        try:
            return self._driver.run_fixed_tasks(plan, task_splits, self._step_count)
        except JobError as error:
            if not isinstance(error, UserCodeError):
                raise
            user_error = error.restore_exception()
        finally:
            self._monitor.finish_step(input_steps)
        raise user_error

    def _receive_attachments(self, attachments: list[bytes]) -> list[Any]:
        reports = []
        while attachments:
            is_update, value = pickle.loads(attachments.pop(0))
            if not is_update:
                reports.append(value)
                continue
            for accumulator_id, term in value.items():
                if (accumulator := self.accumulators.get(accumulator_id)) is not None:
                    accumulator.add(term)
        return reports


def _close_in_owner(stack: ExitStack, owner_pid: int) -> None:
    if os.getpid() == owner_pid:
        stack.close()


def _run_task(compute: Callable[[OperatorContext], Iterable[Batch]], context: OperatorContext) -> Iterator[Batch]:
    """Runs in a process of its own."""
    gc.set_threshold(_GC_THRESHOLD)
    updates = start_task_updates()
    try:
        yield from compute(context)
        if updates:
            context.counters.attachments.append(dump_object((True, updates)))
    except JobError, GeneratorExit:
        raise
    except BaseException as error:
        raise UserCodeError.from_exception(error) from None
