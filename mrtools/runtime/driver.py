"""Takes a job through its steps on an engine, and accounts for each task's winning attempt."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple, Protocol

from mrtools.columns.batch import Batch, RawText
from mrtools.columns.counters import StageCounters
from mrtools.config import Resources
from mrtools.formats.base import Writer
from mrtools.formats.blocks import reassemble_lines
from mrtools.operators.base import OperatorContext
from mrtools.pipeline import Pipeline
from mrtools.planner.explain import describe_stage
from mrtools.planner.logical import WRITER, LogicalPlan
from mrtools.planner.output import ResultLayout
from mrtools.planner.physical import PhysicalStage
from mrtools.planner.split_planner import SplitPlan, plan_fixed_tasks, plan_splits
from mrtools.planner.stage_planner import plan_stage
from mrtools.runtime.execution import encode_batches, run_operators
from mrtools.runtime.job import Job, StepResult
from mrtools.runtime.job_inputs import JobInputs
from mrtools.runtime.monitor.stats import Monitor
from mrtools.runtime.rejects import RejectsFiles
from mrtools.runtime.task import OutputSegment, StepContext, TaskResult, group_by_partition
from mrtools.storage import cleanup
from mrtools.storage.scratch import make_directory
from mrtools.storage.sink import Sink
from mrtools.storage.source import read_split_chunks
from mrtools.storage.split import Split
lazy from mrtools.formats.writers.packed import PackedRowWriter
lazy from mrtools.operators.program import check_program


class Engine(Protocol):
    @property
    def uses_cache(self) -> bool: ...

    @property
    def worker_count(self) -> int:
        """How many tasks can run at once."""

    def get_shared_directory(self, local_directory: str) -> str:
        """Where tasks leave a step's output, given its directory in the driver's scratch space. It may be a URL."""

    def run_step(self, step: StepContext, split_plan: SplitPlan) -> Generator[TaskResult]:
        """The result of the winning attempt of each map task, in order, and then of each reduce task."""


class DriverConfig(NamedTuple):
    resources: Resources
    """Its scratch directory is the run's own."""
    split_bytes: int | None = None
    working_directory: str | None = None
    own_outputs: Sequence[str | None] = ()
    """Paths that the run writes, which are no input even inside an input directory."""


class Driver:
    def __init__(self, engine: Engine, monitor: Monitor, config: DriverConfig) -> None:
        self._engine, self._monitor, self._config = engine, monitor, config
        self._job_id = f"local{int(time.time())}{os.getpid()}"
        self._rejects = RejectsFiles()
        self._writer, self._writer_counters = Writer(), StageCounters()

    def run_job(self, job: Job, inputs: list[Split], sink: Sink) -> list[str]:
        """Returns the notices for the user."""
        config = self._config
        with self._rejects:
            for plan in job.plans or ():
                self._prepare_stage(plan)
            self._run_steps(
                job, JobInputs(inputs, job.rereads_inputs, config.resources.scratch, config.own_outputs), sink
            )
        return [*self._rejects.format_notices(), *self._writer.format_notices(self._writer_counters.counts)]

    def run_fixed_tasks(self, plan: LogicalPlan, tasks: Sequence[list[Split]], number: int) -> StepResult:
        """Run one step with a map task for each of `tasks`. `number` must be new to this driver."""
        directory = make_directory(f"{self._config.resources.scratch}/step-{number}")
        result = StepResult(directory, self._engine.get_shared_directory(directory))
        step = self._make_step_context(self._prepare_stage(plan), number, directory)._replace(finds_hot_keys=False)
        with closing(self._run_step(step, plan_fixed_tasks(step.stage, tasks), result, is_last=False)) as segments:
            result.segments = list(segments)
        return result

    def _run_steps(self, job: Job, inputs: JobInputs, sink: Sink) -> None:
        request, previous, number = next(job.requests), None, 0
        while True:
            number += 1
            directory = make_directory(f"{self._config.resources.scratch}/step-{number}")
            result = StepResult(directory, self._engine.get_shared_directory(directory))
            if request.inputs is not None:
                previous = None  # Removes its files, unless the job still refers to them.
            sources = inputs.resolve_sources(request, previous)
            plan, layout = request.plan, request.plan.root.layout
            if request.is_last:
                sink = self._choose_writer(job, layout, sink)
                plan = plan.replace_writer(self._writer)
            stage = self._prepare_stage(plan)
            step = self._make_step_context(stage.get_task_stage(), number, directory)
            segments = self._run_step(step, self._plan_splits(step, sources), result, request.is_last)
            if request.is_last:
                result.retain_files()
                self._publish_output(segments, stage, step, sink)
                return
            result.segments, previous = list(segments), result
            del request, plan, stage, step  # So that the job alone decides which results stay alive.
            try:
                request = job.requests.send(result)
            except StopIteration:
                result.retain_files()
                self._publish_records(result.segments, self._choose_writer(job, layout, sink))
                return

    def _choose_writer(self, job: Job, layout: ResultLayout, sink: Sink) -> Sink:
        """Returns the sink for that writer's output."""
        self._writer = writer = job.choose_writer(layout) if job.choose_writer else job.writer
        if not job.choose_writer or (writer.is_concatenation and not writer.header):
            return sink
        return sink._replace(write_file=partial(writer.write_file, resources=self._config.resources))

    def _prepare_stage(self, plan: LogicalPlan) -> PhysicalStage:
        stage = plan_stage(plan)
        self._rejects.open_files(stage)
        for command in stage.get_program_commands().values():
            check_program(command, self._config.working_directory or "")
        return stage

    def _make_step_context(self, stage: PhysicalStage, number: int, directory: str) -> StepContext:
        return StepContext(
            stage,
            number,
            self._job_id,
            self._config.resources._replace(scratch=directory).get_worker_share(),
            os.getcwd(),
            self._config.working_directory,
            finds_hot_keys=self._monitor.collects_details,
        )

    def _plan_splits(self, step: StepContext, sources: list[Split]) -> SplitPlan:
        worker_count, uses_cache = self._engine.worker_count, self._engine.uses_cache
        split_bytes = self._config.split_bytes
        return plan_splits(step.stage, sources, split_bytes, worker_count, uses_cache, step.resources.scratch)

    def _run_step(
        self, step: StepContext, split_plan: SplitPlan, result: StepResult, is_last: bool
    ) -> Generator[OutputSegment]:
        stage, worker_count, uses_cache = step.stage, self._engine.worker_count, self._engine.uses_cache
        run_limit = split_plan.get_unmerged_run_limit(step.resources, worker_count, uses_cache)
        self._monitor.start_step(step.number, describe_stage(stage))
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        with closing(self._engine.run_step(step._replace(unmerged_run_limit=run_limit), split_plan)) as task_results:
            for task in task_results:
                sizes = [(segment.partition, segment.split.size or 0) for segment in task.segments]
                self._monitor.record_task(task.task_name, task.metrics, task.counters, task.hot_keys, sizes)
                result.counters.update(task.counters)
                result.attachments += task.attachments
                self._rejects.append_task_files(stage, task.rejects_files)
                if stage.exchange and task.segments:  # All map tasks are done: fail before any output.
                    stage.verify_counts(counts)
                for role, role_counts in task.counts.items():
                    counts[role].update(role_counts)
                yield from task.segments
                if task.segments and is_last:
                    cleanup.remove_path(task.directory)
        self._writer_counters.counts.update(counts.get(WRITER, ()))
        self._rejects.finish_stage(stage, counts)
        stage.verify_counts(counts)

    def _publish_output(
        self, segments: Iterator[OutputSegment], stage: PhysicalStage, step: StepContext, sink: Sink
    ) -> None:
        if not stage.final_operators:
            sink.write_partitions(group_by_partition(segments))
            return
        candidates = _read_segments(segments)
        if isinstance(writer := step.stage.writer, PackedRowWriter):
            lines = reassemble_lines(candidates.run(1), step.resources.block_bytes)
            candidates = Pipeline.of(map(writer.decode_lines, lines), is_serial=True)
        output = run_operators(
            candidates, stage.final_operators, lambda _: OperatorContext(step.resources, StageCounters())
        )
        context = OperatorContext(step.resources, self._writer_counters)
        sink.write_partitions([(0, encode_batches(output, stage.writer, context))])

    def _publish_records(self, segments: list[OutputSegment], sink: Sink) -> None:
        """For the bare records of a step that was not known to be the last."""
        if self._writer.accepts_raw_text:
            sink.write_partitions(group_by_partition(segment._replace(partition=0) for segment in segments))
            return
        context = OperatorContext(self._config.resources, self._writer_counters)
        sink.write_partitions([(0, encode_batches(_read_segments(segments), self._writer, context))])


def _read_segments(segments: Iterable[OutputSegment]) -> Pipeline[Batch]:
    chunks = (bytes(chunk) for segment in segments for chunk in read_split_chunks(segment.split))
    return Pipeline.of(map(RawText, filter(None, chunks)), is_serial=True)
