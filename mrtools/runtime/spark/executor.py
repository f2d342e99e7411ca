"""One Spark task, in an executor's Python worker.

The attempt itself runs in a child process, under the local engine's pool. Timeouts, crashes and killed tasks are thus
handled as they are locally, and user code never runs in the worker that Spark communicates with.
"""

import json
import os
import pickle
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any, NamedTuple

lazy from pyspark import SparkFiles, TaskContext

from mrtools.errors import AttemptError, JobError, translate_os_errors
from mrtools.planner.tasks import MapTask, ReduceTask, Task
from mrtools.runtime.local.config import LocalConfig
from mrtools.runtime.local.pool import Phase, WorkerPool
from mrtools.runtime.local.preload import import_task_libraries
from mrtools.runtime.map_task import run_map_task
from mrtools.runtime.monitor.stats import Monitor
from mrtools.runtime.reduce_task import run_reduce_task
from mrtools.runtime.spark import transport
from mrtools.runtime.spark.shipping import ShippedStep
from mrtools.runtime.task import StepContext, TaskResult
from mrtools.shuffle.spill_file import ALL_KEYS, IndexEntry
from mrtools.storage import remote
from mrtools.storage.scratch import ScratchFile
from mrtools.storage.sink import upload_split
from mrtools.storage.split import Split
from mrtools.storage.urls import is_url

type PrepareAttempt = Callable[[StepContext, int], Callable[[], TaskResult]]
"""Given the step and the attempt's number, fetches the input and returns the function for the child to run."""

# In a Spark error message, precedes the task number and the cause of an `AttemptError`, as JSON.
ATTEMPT_ERROR_PREFIX = "mrtools attempt failed: "
# No frame of a page has this prefix, which would be that of map task 2**32 - 1.
_REPORT_PREFIX = b"\xff" * 4
# The driver prints this much of a task's stderr. The executor's log has all of it.
_MAX_STDERR_TAIL_BYTES = 16 << 10


class TaskReport(NamedTuple):
    """The last frame of a task's partition. A non-retryable error is reported too, so that Spark does not retry."""

    task_number: int
    result: TaskResult | JobError
    key_samples: list[IndexEntry]
    stderr_tail: bytes

    @staticmethod
    def from_frame(frame: bytes) -> TaskReport:
        report: TaskReport = pickle.loads(frame[len(_REPORT_PREFIX) :])
        return report


class TaskRunner(NamedTuple):
    """The configuration that the tasks of one Spark job share."""

    shipped_step: ShippedStep
    shared_directory: str
    """The path or URL under which tasks store their output."""
    timeout: float | None
    sample_count: int
    report_queue: Any

    def run_map_partition(self, _: int, frames: Iterator[bytes]) -> Iterator[bytes]:
        def prepare_attempt(task: MapTask, step: StepContext, attempt_number: int) -> Callable[[], TaskResult]:
            for split in task.splits:
                _prepare_split(split)
            return partial(run_map_task, step, task, attempt_number)

        for task in list(map(pickle.loads, frames)):  # One, or none if the step has no input.
            yield from self._run_task(task, partial(prepare_attempt, task))

    def run_reduce_partition(self, is_output_partition: bool, index: int, frames: Iterator[bytes]) -> Iterator[bytes]:
        task = ReduceTask(index, ALL_KEYS, index if is_output_partition else None)  # It receives only its own keys.

        def prepare_attempt(step: StepContext, attempt_number: int) -> Callable[[], TaskResult]:
            runs = transport.receive_runs(frames, ScratchFile(step.resources.scratch, anonymous=True))
            return partial(run_reduce_task, step, task, attempt_number, runs)

        return self._run_task(task, prepare_attempt)

    def _run_task(self, task: Task, prepare_attempt: PrepareAttempt) -> Iterator[bytes]:
        spark_task = TaskContext.get()
        local_directories = list(map(os.path.abspath, os.environ["SPARK_LOCAL_DIRS"].split(",")))
        key_samples: list[IndexEntry] = []
        result: TaskResult | JobError
        with (
            tempfile.TemporaryDirectory(dir=local_directories[task.number % len(local_directories)]) as scratch,
            tempfile.TemporaryFile(dir=scratch) as log,
        ):
            try:
                self._check_shared_directory()
                step = self.shipped_step.install_step(SparkFiles.getRootDirectory(), local_directories[0])
                step = step._replace(resources=step.resources._replace(scratch=scratch))
                import_task_libraries(step)
                result = _run_in_child(task, prepare_attempt(step, spark_task.attemptNumber()), self.timeout, log)
                yield from transport.encode_frames(task.number, result.runs, self.sample_count, key_samples)
                result = _publish_files(result, f"{self.shared_directory}/{task.name}.{spark_task.taskAttemptId()}")
            except JobError as error:
                result = error
            stderr_tail = _forward_log(log)
        if isinstance(result, AttemptError) and result.is_retryable:
            raise RuntimeError(ATTEMPT_ERROR_PREFIX + json.dumps([task.number, str(result)]))
        frame = _REPORT_PREFIX + pickle.dumps(TaskReport(task.number, result, key_samples, stderr_tail))
        self.report_queue.add([frame])
        yield frame

    def _check_shared_directory(self) -> None:
        if not is_url(self.shared_directory) and not os.access(self.shared_directory, os.W_OK | os.X_OK):
            scratch_root = os.path.dirname(os.path.dirname(self.shared_directory))
            raise JobError(
                f"the executor on {os.uname().nodename} cannot write to the scratch space in {scratch_root}; "
                "name a URL, or a directory that every machine has mounted, with -T"
            )


def partition_map_output(range_starts: list[bytes], _: int, frames: Iterator[bytes]) -> Iterator[bytes]:
    def select_pages() -> Iterator[bytes]:
        for frame in frames:
            if not frame.startswith(_REPORT_PREFIX):
                yield frame
            elif isinstance(result := TaskReport.from_frame(frame).result, JobError):  # Spark recomputed a lost task.
                raise RuntimeError(f"a map task that had succeeded failed when it was run again: {result}")

    return transport.partition_frames(select_pages(), range_starts)


def select_reports(frames: Iterator[bytes]) -> list[bytes]:
    return [frame for frame in frames if frame.startswith(_REPORT_PREFIX)]


def _prepare_split(split: Split) -> None:
    if is_url(split.path):
        remote.load_driver(split.path)
    elif not os.access(split.path, os.R_OK) or os.path.getsize(split.path) < (split.start or 0) + (split.size or 0):
        raise JobError(
            f"{split.name}: the executor on {os.uname().nodename} cannot read this file; "
            "put it on S3, HDFS or a file system that every machine has mounted"
        )


class _WrappedAttemptError(JobError):
    """Hides an `AttemptError` from the pool, since Spark decides whether to retry."""


def _run_in_child(task: Task, run_task: Callable[[], TaskResult], timeout: float | None, log: IO[bytes]) -> TaskResult:
    """Run one attempt in a child process, whose stdout and stderr go to `log`."""

    def run_attempt(*_: object) -> TaskResult:
        for fd in (1, 2):
            os.dup2(log.fileno(), fd)
        sys.stdout = sys.stderr
        try:
            return run_task()
        except AttemptError as error:
            raise _WrappedAttemptError(error) from None

    monitor = Monitor()
    monitor.start_step(1, {})
    monitor.start_phase("map" if isinstance(task, MapTask) else "reduce", None)
    phase: Phase[Task] = Phase(
        iter([task._replace(number=0)]),
        run_attempt,
        discard_attempt=lambda *_: None,
        make_error=lambda _task, _count, cause: AttemptError(cause),
        isolates_tasks=True,
    )
    try:
        [(_, result)] = WorkerPool(phase, LocalConfig(1, timeout=timeout), monitor).run_tasks()
    except _WrappedAttemptError as wrapper:
        raise wrapper.args[0] from None
    return result


def _forward_log(log: IO[bytes]) -> bytes:
    """Copy a task's output to the executor's log, and return its tail."""
    log.seek(0)
    shutil.copyfileobj(log, sys.stderr.buffer)
    sys.stderr.flush()
    if log.seek(max(0, log.tell() - _MAX_STDERR_TAIL_BYTES)):
        return b"[the executor's log has the lines before these]\n" + log.read().partition(b"\n")[2]
    return log.read()


def _publish_files(result: TaskResult, prefix: str) -> TaskResult:
    """Move the result's files to the shared directory. `prefix`, a path or URL there, is unique to the attempt."""
    rejects_files = {role: _move_file(path, f"{prefix}.{role}") for role, path in result.rejects_files.items()}
    segments = []
    for index, segment in enumerate(result.segments):
        if not segment.split.size:
            split = segment.split._replace(path=os.devnull, start=0)
        elif is_url(prefix):  # One object per segment, so that the store can assemble parts without a download.
            split = segment.split._replace(path=upload_split(segment.split, f"{prefix}.{index}"), start=0)
        else:
            split = segment.split._replace(path=_move_file(segment.split.path, prefix))
        segments.append(segment._replace(split=split))
    return result._replace(directory="", runs=[], segments=segments, rejects_files=rejects_files)


def _move_file(path: str, target: str) -> str:
    if is_url(target):
        return upload_split(Split(path, path, start=0), target)
    if os.path.exists(path):  # Otherwise it was moved for an earlier segment.
        with translate_os_errors(target):
            shutil.move(path, target)
    return target
