"""`mrtools.run_job`: runs a job from a script or a test."""

import os
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from types import ModuleType
from typing import Any

from mrtools.api.job_file import JobFile, JobInput
from mrtools.config import Resources, parse_size
from mrtools.context import Step, context
from mrtools.errors import JobError
from mrtools.operators.python_udf.loading import load_job
from mrtools.operators.python_udf.user_state import StateSnapshot
from mrtools.planner.inputs import PlannedInputs, TableConfig
from mrtools.planner.step import StepConfig
from mrtools.runtime.driver import Driver, DriverConfig
from mrtools.runtime.job import read_records
from mrtools.runtime.local.config import LocalConfig
from mrtools.runtime.local.engine import LocalEngine
from mrtools.runtime.local.worker_process import WorkerProcess
from mrtools.runtime.monitor.stats import Monitor
from mrtools.runtime.params import install_params
from mrtools.storage.exit_watcher import remove_if_killed
from mrtools.storage.inputs import find_inputs
from mrtools.storage.scratch import ScratchFile, make_directory, open_scratch_directory
from mrtools.storage.sink import Sink
from mrtools.storage.split import Split

_MAX_ATTEMPTS = 3

type PathName = str | os.PathLike[str]
type JobDefinition = PathName | ModuleType | Step | Sequence[Step]


class JobResult:
    """A job's output in scratch space, which is removed with the last reference to this object."""

    def __init__(self, output: Split, counters: Counter[str], stack: ExitStack) -> None:
        self._output, self.counters = output, counters
        weakref.finalize(self, stack.close)

    def records(self, key: Any = str, value: Any = str) -> Iterator[tuple[Any, Any]]:
        yield from read_records([self._output], key, value)  # A generator keeps `self`, and so the file, alive.


def run_job(
    job: JobDefinition,
    inputs: PathName | Sequence[PathName],
    params: Mapping[str, Any] | None = None,
    *,
    workers: int | None = None,
    memory: str | int | None = None,
    temp_directory: PathName | None = None,
) -> JobResult:
    """Run a job file, a module or steps as `mr-run -f` does. A failure raises `JobError`.

    The job is loaded and driven in a forked process, so it changes nothing in this one.
    """
    operands = [os.fspath(name) for name in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    if not operands:
        raise ValueError("inputs is empty; name at least one file, directory or URL")
    memory_bytes = None if memory is None else parse_size(str(memory))
    resources = Resources.from_options(
        workers, memory_bytes, None if temp_directory is None else os.fspath(temp_directory)
    )
    with ExitStack() as stack:
        resources = resources._replace(scratch=stack.enter_context(open_scratch_directory(resources.scratch)))
        stack.enter_context(remove_if_killed(resources.scratch))
        process = WorkerProcess(lambda _: _run_driver(job, operands, dict(params or {}), resources))
        try:
            process.start()
            process.send_request(None)
            response = process.receive_response()
        finally:
            process.stop()
        if isinstance(response, JobError):
            raise response
        output, counters = response
        return JobResult(output, counters, stack.pop_all())


def _run_driver(
    job: JobDefinition, operands: list[str], params: dict[str, Any], resources: Resources
) -> tuple[Split, Counter[str]]:
    scratch, monitor = resources.scratch, Monitor()
    context.inputs[:] = operands
    install_params(params)
    find_sources = partial(find_inputs, own_outputs=[scratch])
    inputs = PlannedInputs(operands, find_sources, lambda: make_directory(f"{scratch}/input-{os.urandom(4).hex()}"))
    engine = LocalEngine(LocalConfig(resources.workers, _MAX_ATTEMPTS), monitor)
    driver = Driver(engine, monitor, DriverConfig(resources, own_outputs=[scratch]))
    with ScratchFile(path := f"{scratch}/output") as file, StateSnapshot().isolate_task():
        name, module = _load_module(job)
        job_file = JobFile(name, module, StepConfig(params=params), {}, params, JobInput(TableConfig(), inputs))
        driver.run_job(job_file.build_job(), inputs.sources, Sink(file.write, 1))
    return Split("the job's output", path, file.size, 0), monitor.stats["counters"]


def _load_module(job: JobDefinition) -> tuple[str, ModuleType]:
    """The job's name for messages, and its module."""
    if isinstance(job, str | os.PathLike):
        return os.fspath(job), load_job(os.fspath(job))
    if not isinstance(job, ModuleType):
        steps, job = [job] if isinstance(job, Step) else job, ModuleType("steps")
        vars(job).update(steps=steps, __file__="run_job")
    return getattr(job, "__file__", None) or job.__name__, job
