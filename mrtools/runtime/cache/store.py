"""`--cache`: the results of map tasks, each stored under a digest of everything that it depends on."""

import fcntl
import os
import pickle
import re
import shlex
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import chdir, contextmanager, suppress
from io import FileIO
from typing import Any

import xxhash

from mrtools import heartbeat
from mrtools.context import context
from mrtools.errors import translate_os_errors
from mrtools.operators.dependencies import access_log, static_analysis
from mrtools.operators.dependencies.fingerprint import (
    FileVersions,
    get_file_versions,
    get_process_start_ns,
    hash_path,
    hash_split,
    hash_values,
)
from mrtools.operators.python_udf.loading import ACCESS_LOG_VARIABLE, JOB_MODULE
from mrtools.operators.python_udf.user_state import find_open_files
from mrtools.planner.logical import REDUCER, Command
from mrtools.planner.physical import PhysicalStage
from mrtools.planner.tasks import MapTask
from mrtools.runtime.cache.entry import load_entry, store_entry
from mrtools.runtime.map_task import run_map_task
from mrtools.runtime.task import StepContext, TaskResult
from mrtools.storage import cleanup, pipes
from mrtools.storage.source import read_split_chunks
from mrtools.storage.urls import is_url

_ENTRY_NAME = r"[0-9a-f]{32}(\.[0-9]+)?"
# The metric through which a worker reports that it could not store its entry.
_STORE_ERRNO = "cache_errno"


class Cache:
    def __init__(self, directory: str, side_files: Mapping[str, str], job_source: bytes) -> None:
        self._directory, self._start_ns = directory, get_process_start_ns()
        self._tracked_versions: dict[str, FileVersions] = {}
        self._driver_read_versions: dict[str, FileVersions] = {}
        self._driver_written_paths: set[str] = set()
        self._used_entries: set[str] = set()
        self._is_repeatable = self._is_storable = True
        self._has_warned = False
        job = sys.modules.get(JOB_MODULE)
        job_file = getattr(job, "__file__", None) or ""
        self._job_files = static_analysis.add_imported_files([job_file]) if os.path.isfile(job_file) else set()
        self._job_reads_results = callable(getattr(job, "steps", None))
        self._output_digest = xxhash.xxh3_128()
        self._counters: Counter[str] = Counter()
        self._step_digest = ""
        self._driver_digest = hash_values(
            hash_path(static_analysis.PACKAGE_DIRECTORY),  # Covers the version, the compiled kernels, and any edit.
            [sys.version, *(sys.modules[name].__version__ for name in ("numpy", "pyarrow") if name in sys.modules)],
            {name: self._track_paths([path])[path] for name, path in sorted(side_files.items())},
            (job_source, self._track_paths(self._job_files - {job_file})),
            sorted(static_analysis.get_loaded_modules().items()),
            sorted(context.params.items()),
            hash_path("/etc/localtime"),
        )

    def start_step(self, step: StepContext) -> None:
        """A step's code may depend on everything that the driver has read so far, including earlier results."""
        stage, programs = step.stage, step.stage.get_program_commands()
        # A built-in reducer does part of its work in the map tasks.
        map_roles = {bound.role for bound in stage.map_operators}
        commands = [command for role, command in stage.commands.items() if role != REDUCER or role in map_roles]
        calls = [
            (role, text, bool(rejects_path), static_analysis.get_stage_variables(text, role in programs))
            for role, text, rejects_path in commands
        ]
        with chdir(step.working_directory or "."):
            file_digests = self._track_paths(self._find_named_paths(step, commands))
        accesses, self._driver_read_versions, written_paths = access_log.take_accesses()
        self._driver_written_paths |= written_paths
        self._is_repeatable &= access_log.is_repeatable(accesses)
        self._is_storable = self._is_repeatable and not self._has_shared_output_file()
        self._driver_digest = hash_values(
            self._driver_digest, accesses, self._output_digest.hexdigest(), sorted(self._counters.items())
        )
        params = _serialize_value(sorted(stage.params.items()))
        self._step_digest = hash_values(
            self._driver_digest, step.number, calls, file_digests, _serialize_map_side(stage), params
        )

    def run_map_task(self, step: StepContext, task: MapTask, attempt_number: int) -> TaskResult:
        """In a worker: load the task's entry, or else run the task and store its result."""
        versions = self._tracked_versions | self._driver_read_versions
        versions |= {split.path: get_file_versions(split.path) for split in task.splits}
        inputs = [(split.name, split.start, split.header, split.first_line, hash_split(split)) for split in task.splits]
        entry_name = hash_values(self._step_digest, step.launch_directory, task.branch_index, inputs)
        with chdir(step.working_directory or "."):
            if result := load_entry(f"{self._directory}/{entry_name}", task):
                return result._replace(cache_entry=entry_name)
            access_log.take_accesses()
        log_path = os.environ[ACCESS_LOG_VARIABLE] = f"{step.get_attempt_directory(task, attempt_number)}/accesses"
        heartbeat.record_progress(-heartbeat.current.bytes_done)  # The input is about to be read again.
        result = run_map_task(step, task, attempt_number)
        access_log.merge_subprocess_log(log_path)
        accesses, read_versions, written_paths = access_log.take_accesses()
        if not self._is_storable or any(map(os.path.isfile, written_paths)):
            return result
        modules = static_analysis.get_loaded_modules()
        if not self._has_changed(versions | read_versions, modules.values()):
            try:
                store_entry(f"{self._directory}/{entry_name}", result, modules, accesses)
            except OSError as error:
                result.metrics[_STORE_ERRNO] = error.errno or 0
        return result._replace(cache_entry=entry_name)

    def record_result(self, result: TaskResult) -> None:
        """In the driver, for each map and reduce task."""
        if result.cache_entry:
            self._used_entries.add(result.cache_entry)
        if (errno := result.metrics[_STORE_ERRNO]) and not self._has_warned:
            self._has_warned = True
            root = os.path.dirname(self._directory)
            pipes.print_diagnostic("mr-run", f"the cache in {root}: {os.strerror(errno)}; some tasks are not cached")
        if self._job_reads_results:  # A `steps()` generator may build its next step from any output and counter.
            self._counters.update(result.counters)
            for segment in result.segments:
                for chunk in read_split_chunks(segment.split):
                    self._output_digest.update(chunk)

    def evict_unused_entries(self) -> None:
        for name in os.listdir(self._directory):
            if re.fullmatch(_ENTRY_NAME, name) and name not in self._used_entries:
                cleanup.remove_path(f"{self._directory}/{name}")

    def _track_paths(self, paths: Iterable[str]) -> dict[str, str]:
        """Return the digest of each path. Once one of them is modified, no further entry is stored."""
        sorted_paths = sorted(paths)
        for path in sorted_paths:
            self._tracked_versions.setdefault(os.path.realpath(path), get_file_versions(path))
        return {path: hash_path(path) for path in sorted_paths}

    def _find_named_paths(self, step: StepContext, commands: Iterable[Command]) -> set[str]:
        """The paths in the job's source, in `commands` and in the step's parameters."""
        stage, launch_directory = step.stage, step.launch_directory
        paths = static_analysis.find_literal_paths(self._job_files, is_audited=True)
        for command in commands:
            paths |= static_analysis.find_named_paths(command.text, stage.runs_program(command.role), launch_directory)
        for value in stage.params.values():
            if isinstance(value, str):
                paths |= static_analysis.find_named_paths(shlex.quote(value), stage.runs_program(), launch_directory)
        return paths - set(stage.rejects_paths.values())

    def _has_shared_output_file(self) -> bool:
        """Whether the job has a file open for writing, of which a cached task would leave its part unwritten."""
        paths = (file.name for file in find_open_files() if isinstance(file, FileIO) and file.writable())
        return any(isinstance(path, str) and os.path.abspath(path) in self._driver_written_paths for path in paths)

    def _has_changed(self, versions: Mapping[str, FileVersions], module_files: Iterable[str]) -> bool:
        """Whether a dependency was modified during the run, so that its digest may not be of what the task read."""
        if any(ctime > self._start_ns for file in module_files for ctime, _, _ in get_file_versions(file)):
            return True
        return any(get_file_versions(path) != expected for path, expected in versions.items())


@contextmanager
def open_cache(directory: str, output: str | None, side_files: Mapping[str, str], job_source: bytes) -> Iterator[Cache]:
    """Each `output` has its own subdirectory. Jobs that write to stdout share one, and may run concurrently."""
    output_id = output if output and is_url(output) else os.path.realpath(output or "-")
    job_directory = os.path.join(os.path.abspath(directory), f"job-{hash_values(output_id)}")
    if not os.path.isdir(job_directory):
        with suppress(OSError):  # A corrupt cache may have a file under that name.
            os.unlink(job_directory)
    with translate_os_errors(directory):
        os.makedirs(job_directory, 0o700, exist_ok=True)
        fd = os.open(job_directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with suppress(OSError):
            fcntl.flock(fd, fcntl.LOCK_SH)
        cache = Cache(job_directory, side_files, job_source)
        yield cache
        with suppress(OSError):  # Evict only if no other run holds the shared lock.
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            cache.evict_unused_entries()
    finally:
        os.close(fd)


def _serialize_map_side(stage: PhysicalStage) -> bytes:
    """The configuration of a map task, except for the user's code, which its command determines."""
    operators = [
        bound for bound in stage.map_operators if not (bound.operator.runs_user_python or bound.operator.runs_program)
    ]
    readers = [branch.reader for branch in stage.branches]
    samples_keys = stage.runs_user_python(REDUCER)
    return _serialize_value([readers, operators, stage.exchange or stage.writer, samples_keys])


def _serialize_value(value: Any) -> bytes:
    try:
        return pickle.dumps(value)
    except Exception:  # A lambda, for example: assume that it has changed.
        return os.urandom(16)
