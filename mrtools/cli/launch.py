"""Sets a run up from mr-run's configuration, in the order in which a failure costs least."""

import os
import stat
import sys
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, nullcontext, suppress
from functools import cached_property, partial
from typing import Any

from mrtools.cli.job_builder import build_job
from mrtools.cli.run_config import RunCommandConfig
from mrtools.cli.stage_parser import parse_stages
from mrtools.config import Resources
from mrtools.context import context
from mrtools.errors import UsageError
from mrtools.planner.inputs import PlannedInputs
from mrtools.planner.physical import PhysicalStage
from mrtools.planner.stage_planner import plan_stage
from mrtools.runtime.in_process import InProcessRun, should_run_in_process
from mrtools.runtime.job import Job, StepRequest, StepResult
from mrtools.runtime.local.jobserver import Jobserver, find_jobserver, get_make_mode
from mrtools.storage import pipes
from mrtools.storage.inputs import find_inputs
from mrtools.storage.scratch import make_directory, open_scratch_directory
from mrtools.storage.sink import Sink
from mrtools.storage.split import Split
from mrtools.storage.urls import is_url
lazy from mrtools.cli.side_outputs import SideOutputs, find_command_files
lazy from mrtools.operators.dependencies.access_log import start_recording
lazy from mrtools.planner.explain import describe_inputs, describe_stage
lazy from mrtools.planner.split_planner import plan_splits
lazy from mrtools.runtime.cache.store import open_cache
lazy from mrtools.runtime.driver import Driver, DriverConfig, Engine
lazy from mrtools.runtime.local.config import LocalConfig
lazy from mrtools.runtime.local.engine import LocalEngine
lazy from mrtools.runtime.local.foreground import ForegroundEngine, debug_user_errors
lazy from mrtools.runtime.monitor.redaction import Redactor
lazy from mrtools.runtime.monitor.stats import Monitor, MonitorConfig
lazy from mrtools.runtime.progress_thread import ProgressThread
lazy from mrtools.runtime.side_files import make_working_directory, parse_side_files
lazy from mrtools.runtime.spark.config import (
    SparkConfig,
    check_spark_options,
    choose_spark_resources,
    parse_spark_properties,
)
lazy from mrtools.runtime.spark.engine import open_spark_engine
lazy from mrtools.storage.directory_layout import SUCCESS_MARKER


def launch_job(config: RunCommandConfig) -> None:
    _restore_locale()
    jobserver = find_jobserver()
    make_mode = get_make_mode() if config.output_name else None
    if make_mode == "q":
        raise SystemExit(1)  # make runs the recipe only if the target is out of date, and status 1 says so.
    if make_mode == "t":
        _update_output_mtime(config)
        return
    if make_mode == "n":
        if not all(name == "-" or is_url(name) or os.path.exists(name) for name in config.common.inputs):
            return  # make has not built the inputs, so there is no plan to print.
        config = config._replace(is_dry_run=True)
    with ExitStack() as stack:
        if config.uses_debugger:
            config = config._replace(shows_progress=False)
            stack.enter_context(debug_user_errors(reads_stdin="-" in (config.common.inputs or ["-"])))
        notices = _Launcher(config, jobserver, stack).run_job()
    for notice in notices:
        pipes.print_diagnostic("mr-run", notice)


class _Launcher:
    def __init__(self, config: RunCommandConfig, jobserver: Jobserver | None, stack: ExitStack) -> None:
        """Loads the job. `stack` holds what lasts until the run ends."""
        self._config, self._jobserver, self._stack = config, jobserver, stack
        self._side_files = parse_side_files(config.side_files) if config.side_files else {}
        resources = _choose_resources(config)
        if config.stats_path or config.report_path:
            _ = self._monitor  # From here on it records a failure.
        scratch = stack.enter_context(open_scratch_directory(resources.scratch))
        self._resources = resources._replace(scratch=scratch)
        self._working_directory = make_working_directory(self._side_files, scratch) if self._side_files else None
        context.inputs[:] = config.common.inputs or ["-"]
        if config.cache_directory:
            start_recording()
        parsed_stages, config = parse_stages(config)
        self._config = config
        stage_rejects = (stage.config.common.rejects_path for stage in parsed_stages.values() if stage.config)
        self._rejects_paths = {config.common.rejects_path, *stage_rejects}
        self._own_outputs = [
            *(config.output_name, config.stats_path, config.report_path, config.cache_directory),
            *(*self._rejects_paths, scratch),
        ]
        find_sources = partial(_find_sources, own_outputs=self._own_outputs, directory=os.getcwd())
        self._inputs = PlannedInputs(config.common.inputs, find_sources, partial(_make_input_directory, scratch))
        if config.job_path and self._working_directory:
            config = config._replace(job_path=os.path.abspath(config.job_path))
        with chdir(self._working_directory or "."):
            self._job = build_job(config, parsed_stages, self._inputs, scratch)
        if self._job.side_files:
            self._side_files = {**self._job.side_files, **self._side_files}
            self._working_directory = make_working_directory(self._side_files, make_directory(f"{scratch}/job"))
        plans = self._job.plans or ()
        self._stages = [
            plan_stage(plan.replace_writer(self._job.writer) if plan is plans[-1] else plan) for plan in plans
        ]

    def run_job(self) -> list[str]:
        """Returns the notices for the user."""
        config, rejects = self._config, self._rejects_paths
        monitor_files = [config.stats_path, config.report_path]
        job = self._check_side_outputs(rejects, monitor_files) if any([*rejects, *monitor_files]) else self._job
        if (cache := config.cache_directory) and os.path.realpath(cache) in map(
            os.path.realpath, [*config.common.inputs, config.output_name or "-"]
        ):
            raise UsageError(f"--cache {cache} is also an input or the output; give it a name of its own")
        outputs, inputs = self._own_outputs, self._inputs.sources
        if config.is_dry_run:
            text = "".join(f"{line}\n" for line in self._describe_job(job, inputs))
            pipes.write_all(pipes.get_stdout_fd(), os.fsencode(Redactor(sys.argv[1:]).redact_message(text)))
            return []
        destination = config.common.make_destination(job.writer, self._resources, config.parts)
        if self._can_run_in_process(inputs):
            with destination.open_sink() as sink:
                return self._run_in_process(inputs, sink)
        monitor = self._monitor
        with ExitStack() as cache_stack, destination.open_sink() as sink:
            engine = self._open_spark_engine() if config.spark_master else self._open_local_engine(cache_stack)
            # A later step may name the file of --stats or --report as its input, so overwrite it only at the end.
            defers_monitor = job.rereads_inputs and monitor.has_unrelated_file()
            if not defers_monitor:
                monitor.reserve_files()
            driver_config = DriverConfig(self._resources, config.split_bytes, self._working_directory, outputs)
            notices = Driver(engine, monitor, driver_config).run_job(job, inputs, sink)
            if defers_monitor:
                monitor.reserve_files()
        return notices

    @cached_property
    def _monitor(self) -> Monitor:
        config = self._config
        paths = (None, None) if config.is_dry_run else (config.stats_path, config.report_path)
        monitor = Monitor(MonitorConfig(["mr-run", *sys.argv[1:]], *paths, _should_show_progress(config)))
        self._stack.enter_context(monitor.record_run())
        return monitor

    def _check_side_outputs(self, rejects: set[str | None], monitor_files: Sequence[str | None]) -> Job:
        """Returns the job, with the same check on the inputs that its steps name."""
        config, side_outputs = self._config, SideOutputs(rejects, monitor_files)
        side_outputs.check_outputs(config.common.output, config.parts.output_directory, config.cache_directory)
        side_outputs.check_inputs(config.common.inputs or ["-"])
        side_outputs.check_dependencies(_find_dependencies(config, self._stages, self._side_files))
        return self._job._replace(requests=_CheckedRequests(self._job.requests, side_outputs))

    def _can_run_in_process(self, inputs: list[Split]) -> bool:
        """Whether no option shows or controls the tasks, and threads give the same result at least as fast."""
        config = self._config
        task_options = (
            *(config.job_path, config.cache_directory, config.spark_master, config.stats_path, config.report_path),
            *(config.timeout, config.speculates, config.split_bytes, self._jobserver, config.uses_debugger),
            len(self._stages) > 1,
            config.is_map_only and config.parts.output_directory,  # Each task writes a part.
        )
        return not any(task_options) and should_run_in_process(self._stages[0], inputs, self._resources.workers)

    def _run_in_process(self, inputs: list[Split], sink: Sink) -> list[str]:
        run = InProcessRun(self._stages[0], [inputs], self._resources)
        if not _should_show_progress(self._config):
            return run.write_output(sink)
        with ProgressThread(run.get_bytes_read, inputs) as progress:
            writes_to_terminal = not self._config.output_name and os.isatty(pipes.get_stdout_fd())
            return run.write_output(sink, before_output=progress.stop if writes_to_terminal else None)

    def _open_local_engine(self, cache_stack: ExitStack) -> Engine:
        config, cache = self._config, None
        if config.cache_directory:
            cache = cache_stack.enter_context(
                open_cache(config.cache_directory, config.output_name, self._side_files, self._job.source)
            )
        local_config = LocalConfig(
            self._resources.workers, config.max_attempts, config.timeout, config.speculates, self._jobserver
        )
        return (ForegroundEngine if config.uses_debugger else LocalEngine)(local_config, self._monitor, cache)

    def _open_spark_engine(self) -> Engine:
        config = self._config
        assert config.spark_master
        pipe = " | ".join(filter(None, [config.mapper, config.reducer]))
        spark_config = SparkConfig(
            config.spark_master,
            f"mr-run {os.path.basename(config.job_path) if config.job_path else pipe}".strip(),
            parse_spark_properties(config.spark_settings),
            config.max_attempts,
            config.timeout,
            config.speculates,
            config.common.scratch,
            config.output_name,
        )
        return self._stack.enter_context(
            open_spark_engine(spark_config, self._monitor, self._resources.scratch, self._side_files)
        )

    def _describe_job(self, job: Job, inputs: list[Split]) -> Iterator[str]:
        config, (worker_count, memory, *_) = self._config, self._resources
        stages = self._stages or [plan_stage(next(job.requests).plan)]
        yield from describe_inputs(
            plan_splits(stages[0], inputs, config.split_bytes, worker_count, bool(config.cache_directory), "")
        )
        for number, stage in enumerate(stages, 1):
            yield f"step {number}:"
            yield from (f"  {phase}: {description}" for phase, description in describe_stage(stage).items())
        if not job.plans:
            yield "later steps: the job decides on them as it runs"
        yield f"output: {config.output_name or 'stdout'}"
        local_engine = f"{worker_count} workers, {memory >> 20} MiB"
        yield f"engine: {f'Spark on {config.spark_master}' if config.spark_master else local_engine}"


class _CheckedRequests(Generator[StepRequest, StepResult]):
    """Checks the inputs that each step names. Unlike a generator function, it keeps no step result alive."""

    def __init__(self, requests: Generator[StepRequest, StepResult], side_outputs: SideOutputs) -> None:
        self._requests, self._side_outputs = requests, side_outputs

    def send(self, result: StepResult) -> StepRequest:
        request = self._requests.send(result)
        self._side_outputs.check_inputs([item for item in request.inputs or () if isinstance(item, str)])
        return request

    def throw(self, *arguments: Any) -> StepRequest:
        return self._requests.throw(*arguments)


def _find_sources(operands: Sequence[str], own_outputs: Sequence[str | None], directory: str) -> list[Split]:
    """A job may be planned in its working directory, but its inputs are relative to `directory`."""
    with chdir(directory) if os.getcwd() != directory else nullcontext():
        return find_inputs(operands, own_outputs)


def _make_input_directory(scratch_directory: str) -> str:
    return make_directory(f"{scratch_directory}/input-{os.urandom(4).hex()}")


def _choose_resources(config: RunCommandConfig) -> Resources:
    if config.spark_master:
        check_spark_options(bool(config.cache_directory), config.common.worker_count)
        parse_spark_properties(config.spark_settings)
        return choose_spark_resources(config.common.memory, config.common.scratch)
    resources = config.common.choose_resources()
    if is_url(resources.scratch):
        raise UsageError("-T may be a URL only with --spark; name a directory")
    return resources


def _find_dependencies(
    config: RunCommandConfig, stages: list[PhysicalStage], side_files: Mapping[str, str]
) -> Iterator[str | None]:
    """Yield the paths, other than its inputs, that the job is told to read."""
    yield config.job_path
    yield from side_files.values()
    yield from filter(os.path.isfile, dict(config.params).values())
    yield from find_command_files(config.job_args or "", is_program=True)
    for stage in stages:
        for role, command in stage.commands.items():
            yield from find_command_files(command.text, stage.runs_program(role))


def _update_output_mtime(config: RunCommandConfig) -> None:
    """`make -t` leaves this to a `+` line. A missing output is not created: an empty one would pass for a result."""
    directory = config.parts.output_directory
    for path in filter(None, [directory and os.path.join(directory, SUCCESS_MARKER), config.output_name]):
        with suppress(FileNotFoundError):
            os.utime(path)


def _restore_locale() -> None:
    """In the C locale, Python sets LC_CTYPE to UTF-8, and so `wc` or `sed` would not work as they do in a pipe."""
    with open("/proc/self/environ", "rb") as file:
        _, is_set, rest = (b"\0" + file.read()).partition(b"\0LC_CTYPE=")
    if is_set:
        os.environb[b"LC_CTYPE"] = rest.partition(b"\0")[0]
    else:
        os.environ.pop("LC_CTYPE", None)


def _should_show_progress(config: RunCommandConfig) -> bool:
    """By default only on a terminal, and not while stdout feeds a pipe, whose reader may be drawing there too."""
    if config.shows_progress is not None:
        return config.shows_progress
    feeds_pipe = not config.output_name and stat.S_ISFIFO(os.fstat(pipes.get_stdout_fd()).st_mode)
    return os.isatty(2) and not feeds_pipe
