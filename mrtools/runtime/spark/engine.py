"""Runs a step as two Spark jobs.

The first runs the map tasks and leaves their pages on the executors' disks. Its sampled keys determine the key ranges,
by which the second shuffles the pages and reduces them. The driver holds a few KiB per task, and none of the data.
"""

import json
import os
import pickle
import re
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

from mrtools.errors import AttemptError, JobError
from mrtools.planner.logical import REDUCER
from mrtools.planner.reduce_planner import ReducePlanner
from mrtools.planner.split_planner import SplitPlan
from mrtools.planner.tasks import MapTask, Task
from mrtools.runtime.monitor.stats import Monitor
from mrtools.runtime.spark.application import open_session
from mrtools.runtime.spark.config import SparkConfig, get_job_import_directories
from mrtools.runtime.spark.executor import (
    ATTEMPT_ERROR_PREFIX,
    TaskReport,
    TaskRunner,
    partition_map_output,
    select_reports,
)
from mrtools.runtime.spark.session import FrameRdd, Session, SparkJobError, describe_root_cause
from mrtools.runtime.spark.shipping import StepPackager
from mrtools.runtime.task import StepContext, TaskResult
from mrtools.shuffle.spill_file import IndexEntry
from mrtools.storage import cleanup, pipes, remote
from mrtools.storage.sink import upload_split
from mrtools.storage.split import Split, compute_total_size
from mrtools.storage.urls import is_url
lazy from mrtools.runtime.rerun import make_task_error

# Spark's shuffle has a block for each pair of a map and a reduce task, so ranges are larger than on one machine.
_TARGET_RANGE_BYTES, _MIN_RANGE_BYTES = 512 << 20, 256 << 10
_MAX_RANGE_COUNT = 20_000
# With ten or more sampled keys per range, each range is within a factor of two of the mean size.
_MAX_TOTAL_SAMPLES, _MAX_SAMPLES_PER_TASK = 20 * _MAX_RANGE_COUNT, 128
_EXECUTOR_WARNING_SECONDS, _EXECUTOR_POLL_SECONDS = 30, 0.05
_EXECUTOR_WARNING = "Spark has given this job no executor yet; is the cluster busy, or are its workers too small?"


class _SparkJob(NamedTuple):
    """One phase of a step."""

    name: str
    tasks: Sequence[Task]
    task_bytes: Sequence[int]
    """The input size of each task, for the progress bar."""
    frames: FrameRdd
    report_queue: Any


@contextmanager
def open_spark_engine(
    config: SparkConfig,
    monitor: Monitor,
    scratch_directory: str,
    side_files: Mapping[str, str],
    import_directories: Sequence[str] = (),
) -> Iterator[SparkEngine]:
    """`scratch_directory` is the run's own. The modules in `import_directories` are shipped, besides a job's."""
    import_directories = [*import_directories, *get_job_import_directories()]
    with ExitStack() as stack:
        shared_directory = scratch_directory
        if url := _choose_shared_url(config):
            # Entered first, so that it is removed after Spark has stopped writing to it.
            shared_directory = stack.enter_context(remote.open_work_directory(url))
        session = stack.enter_context(open_session(config, scratch_directory))
        packager = StepPackager(side_files, import_directories, scratch_directory, session.add_file)
        _wait_for_executors(session)
        yield SparkEngine(config, session, packager, monitor, scratch_directory, shared_directory)


class SparkEngine:
    uses_cache = False

    def __init__(
        self,
        config: SparkConfig,
        session: Session,
        packager: StepPackager,
        monitor: Monitor,
        scratch_directory: str,
        shared_directory: str,
    ) -> None:
        """`shared_directory` is `scratch_directory` itself, or a URL that tasks use in its place."""
        self._config, self._session, self._packager, self._monitor = config, session, packager, monitor
        self._scratch_directory, self._shared_directory = scratch_directory, shared_directory
        self._uploaded_urls: set[str] = set()

    @property
    def worker_count(self) -> int:
        return self._session.get_slot_count()

    def get_shared_directory(self, local_directory: str) -> str:
        return self._shared_directory + local_directory.removeprefix(self._scratch_directory)

    def run_step(self, step: StepContext, split_plan: SplitPlan) -> Generator[TaskResult]:
        session, directory = self._session, self.get_shared_directory(step.resources.scratch)
        if is_url(directory):
            remote.make_directory(directory)
        tasks = [
            task._replace(splits=list(map(self._make_shared_split, task.splits))) for task in split_plan.iterate_tasks()
        ]
        step = step._replace(compresses_runs=True)
        sample_count = max(1, min(_MAX_SAMPLES_PER_TASK, _MAX_TOTAL_SAMPLES // max(1, len(tasks))))
        shipped_step = self._packager.pack_step(step)
        runner = TaskRunner(shipped_step, directory, self._config.timeout, sample_count, session.create_queue())
        task_frames = session.distribute_frames((pickle.dumps(task), _find_preferred_hosts(task)) for task in tasks)
        frames = session.map_partitions(task_frames, runner.run_map_partition)
        task_bytes = [compute_total_size(task.splits) for task in tasks]
        job = _SparkJob(f"step {step.number} map", tasks, task_bytes, frames, runner.report_queue)
        self._monitor.start_phase("map", sum(task_bytes))
        key_samples: list[IndexEntry] = []
        if not step.stage.exchange:
            yield from self._run_job(step, split_plan, job, key_samples)
            return
        with session.persist_frames(frames) as map_output:
            planner = ReducePlanner(split_plan)
            results = self._run_job(step, split_plan, job._replace(frames=map_output), key_samples)
            for task, result in zip(tasks, results, strict=True):
                planner.add_map_task(task, result.key_sample)
                yield result
            runner = runner._replace(report_queue=session.create_queue())
            yield from self._run_reduce_phase(step, split_plan, planner, map_output, runner, key_samples)

    def _make_shared_split(self, split: Split) -> Split:
        """The split as an executor can read it. A spooled copy of a stream is uploaded to the shared directory."""
        split = split._replace(inode=None)  # The same file may have another inode number on another machine.
        if split.path.startswith(("/dev/", "/proc/")):  # Such as /dev/stdin, which differs between processes.
            split = split._replace(path=os.path.realpath(split.path))
        if not (is_url(self._shared_directory) and split.path.startswith(f"{self._scratch_directory}/")):
            return split
        url = self.get_shared_directory(split.path)
        if url not in self._uploaded_urls:
            self._uploaded_urls.add(upload_split(Split(split.name, split.path, start=0), url))
            if split.is_spooled:
                cleanup.remove_path(split.path)
        return split._replace(path=url)

    def _run_reduce_phase(
        self,
        step: StepContext,
        split_plan: SplitPlan,
        planner: ReducePlanner,
        map_output: FrameRdd,
        runner: TaskRunner,
        key_samples: list[IndexEntry],
    ) -> Iterator[TaskResult]:
        session, total_bytes, slot_count = self._session, sum(entry.weight for entry in key_samples), self.worker_count
        tasks_per_slot = max(1, -(-total_bytes // (slot_count * _TARGET_RANGE_BYTES)))
        task_count = min(slot_count * tasks_per_slot, 1 + total_bytes // _MIN_RANGE_BYTES, _MAX_RANGE_COUNT)
        tasks = planner.plan_tasks(key_samples, task_count)
        routed = session.map_partitions(map_output, partial(partition_map_output, [task.keys.low for task in tasks]))
        self._monitor.start_phase("reduce", total_bytes)
        with session.shuffle_frames(routed, len(tasks), f"step {step.number} shuffle") as shuffled:
            run_partition = partial(runner.run_reduce_partition, step.stage.runs_program(REDUCER))
            frames = session.map_partitions(shuffled, run_partition)
            task_bytes = [-(-total_bytes // len(tasks))] * len(tasks)
            job = _SparkJob(f"step {step.number} reduce", tasks, task_bytes, frames, runner.report_queue)
            yield from self._run_job(step, split_plan, job, [])

    def _run_job(
        self, step: StepContext, split_plan: SplitPlan, job: _SparkJob, key_samples: list[IndexEntry]
    ) -> Iterator[TaskResult]:
        """Yield the results in task order, each as early as possible, and append their samples to `key_samples`."""
        results: dict[int, TaskResult] = {}
        reported_errors: dict[int, str] = {}
        next_number = bytes_done = 0
        try:
            for report in self._receive_reports(job):
                if report:
                    number, result = report.task_number, report.result
                    pipes.write_all(2, report.stderr_tail)
                    if isinstance(result, JobError):
                        reported_errors[number] = str(result)
                        if isinstance(result, AttemptError):
                            raise make_task_error(step, split_plan, job.tasks[number], 1, str(result))
                        raise result
                    results[number] = result
                    key_samples += report.key_samples
                    bytes_done += job.task_bytes[number]
                self._monitor.update_progress(bytes_done)
                while next_number in results:
                    yield results.pop(next_number)
                    next_number += 1
        except SparkJobError as error:
            if attempt_error := _parse_attempt_error(error.text):
                number, cause = attempt_error
                raise make_task_error(step, split_plan, job.tasks[number], self._config.max_attempts, cause) from None
            raise
        finally:
            if self._monitor.collects_details:
                self._record_attempts(job, reported_errors)

    def _receive_reports(self, job: _SparkJob) -> Iterator[TaskReport | None]:
        """Yield one report per task, and None after each poll."""
        missing_numbers, is_finished = set(range(len(job.tasks))), False
        with self._session.start_job(job.frames, job.name) as poll_completion:
            while not is_finished:
                is_finished = poll_completion()
                while job.report_queue.value:
                    if (
                        report := TaskReport.from_frame(job.report_queue.value.popleft())
                    ).task_number in missing_numbers:
                        missing_numbers.remove(report.task_number)
                        yield report
                yield None
        if missing_numbers:  # An attempt that found its partition on disk ran no Python, and so queued no report.
            frames = self._session.fetch_frames(job.frames, sorted(missing_numbers), select_reports)
            yield from map(TaskReport.from_frame, frames)

    def _record_attempts(self, job: _SparkJob, reported_errors: Mapping[int, str]) -> None:
        """`reported_errors` are the non-retryable errors by task number, which Spark saw as successes."""
        for attempt in sorted(self._session.list_attempts(job.name), key=lambda attempt: attempt.start_time):
            task, error = job.tasks[attempt.task_number], reported_errors.get(attempt.task_number)
            if attempt.error:
                attempt_error = _parse_attempt_error(attempt.error)
                error = attempt_error[1] if attempt_error else describe_root_cause(attempt.error)
            record = self._monitor.start_attempt(task.name, task.format_description(), attempt.number, attempt.executor)
            self._monitor.finish_attempt(record, "failed" if error else attempt.status, error)
            start = max(0, record["end"] - (time.time() - attempt.start_time))
            record.update(start=round(start, 3), end=round(start + attempt.seconds, 3))


def _choose_shared_url(config: SparkConfig) -> str | None:
    """The URL under which tasks store their output; None if they use the driver's scratch space."""
    if config.scratch:
        return remote.make_staging_path(f"{config.scratch.rstrip('/')}/work") if is_url(config.scratch) else None
    return remote.make_staging_path(config.output) if config.output and is_url(config.output) else None


def _wait_for_executors(session: Session) -> None:
    """Their number determines the size of the splits."""
    warning_time: float | None = time.monotonic() + _EXECUTOR_WARNING_SECONDS
    while not session.has_executors():
        time.sleep(_EXECUTOR_POLL_SECONDS)
        if warning_time and time.monotonic() > warning_time:
            warning_time = None
            pipes.print_diagnostic("mr-run", _EXECUTOR_WARNING)
    session.wait_for_registrations()


def _parse_attempt_error(text: str) -> tuple[int, str] | None:
    """The task number and the cause, if the Spark error message `text` contains an `AttemptError`."""
    match = re.search(rf"{ATTEMPT_ERROR_PREFIX}(\[\d+, \".*\"\])", text)
    return tuple(json.loads(match[1])) if match else None


def _find_preferred_hosts(task: MapTask) -> list[str]:
    return remote.find_preferred_hosts([split for split in task.splits if is_url(split.path)])
