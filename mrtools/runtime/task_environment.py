"""What a program gets from Hadoop Streaming besides its input: the task's variables and directories."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
lazy import re
lazy import sysconfig

from mrtools.config import Resources
from mrtools.errors import JobError
from mrtools.operators.base import OperatorContext
from mrtools.planner.logical import COMBINER, MAPPER
from mrtools.runtime.task import Attempt, MapTask
from mrtools.storage import cleanup, compression
from mrtools.storage.scratch import ScratchFile, make_directory
from mrtools.storage.source import open_split
from mrtools.storage.split import Split
from mrtools.storage.streams import read_chunks
from mrtools.storage.urls import get_file_name, is_url
lazy from mrtools.operators.program import run_program

_DEPRECATED_NAMES = {
    "mapreduce_map_input_file": "map_input_file",
    "mapreduce_map_input_start": "map_input_start",
    "mapreduce_map_input_length": "map_input_length",
    "mapreduce_task_partition": "mapred_task_partition",
    "mapreduce_task_ismap": "mapred_task_is_map",
    "mapreduce_job_id": "mapred_job_id",
    "mapreduce_task_id": "mapred_tip_id",
    "mapreduce_task_attempt_id": "mapred_task_id",
    "mapreduce_task_output_dir": "mapred_work_output_dir",
    "mapreduce_job_reduces": "mapred_reduce_tasks",
    "mapreduce_job_local_dir": "job_local_dir",
    "mapreduce_job_cache_files": "mapred_cache_files",
    "mapreduce_job_cache_archives": "mapred_cache_archives",
    "mapreduce_job_cache_local_files": "mapred_cache_localFiles",
    "mapreduce_job_cache_local_archives": "mapred_cache_localArchives",
}


def make_operator_context(attempt: Attempt, resources: Resources, role: str) -> OperatorContext:
    return OperatorContext(resources, attempt.get_counters(role), partial(_run_task_program, attempt, role))


def _run_task_program(attempt: Attempt, role: str, command: str, text: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    if role == COMBINER:  # As on Hadoop, a combiner never sees an empty input.
        chunks = iter(text)
        if not (first_chunk := next(chunks, None)):
            return
        text = chain([first_chunk], chunks)
    # Apart from the attempt's own files, which a program could overwrite by chance.
    temp_directory, output_directory = (
        make_directory(f"{attempt.directory}/{role}-{use}") for use in ("tmp", "output")
    )
    environment = build_environment(attempt, temp_directory, output_directory)
    if role == MAPPER and attempt.step.stage.reads_whole_files:
        assert isinstance(attempt.task, MapTask)
        environment["MRTOOLS_INPUT_COPY"] = _copy_input(attempt.task.splits[0], temp_directory)
        environment["MRTOOLS_INPUT_PATH"] = environment["mapreduce_map_input_file"].removeprefix("file:")
    yield from run_program(command, text, environment)
    if entries := os.path.isdir(output_directory) and os.listdir(output_directory):
        raise JobError(
            f'`{command}` wrote "{min(entries)}" in $mapreduce_task_output_dir, but only what it prints is kept; '
            "let it write to a directory of your own"
        )
    cleanup.remove_path(temp_directory)


def _copy_input(source: Split, directory: str) -> str:
    """The input as a file that the task may modify. As in mrjob, it is decompressed if its name ends in .gz or .bz2."""
    name = "stdin" if source.name == "-" else get_file_name(source.name)
    stem, _, suffix = name.rpartition(".")
    decompresses = bool(stem) and suffix in ("gz", "bz2")
    path = f"{directory}/{stem if decompresses else name}"
    with open_split(source._replace(start=0, size=source.size or None)) as stream, ScratchFile(path) as file:
        for chunk in (
            compression.decompress_chunks(read_chunks(stream), suffix, source.name)
            if decompresses
            else read_chunks(stream)
        ):
            file.write(chunk)
    return path


def _get_input_uri(name: str, directory: str) -> str:
    return name if is_url(name) or name == "-" else f"file:{os.path.normpath(os.path.join(directory, name))}"


def _localize_upload(upload: str) -> str:
    """Where a task finds PATH#NAME: under NAME in its working directory, or else at PATH."""
    path, _, name = upload.rpartition("#")
    return os.path.abspath(name) if os.path.exists(name) else path


def build_environment(attempt: Attempt, temp_directory: str, output_directory: str) -> dict[str, str]:
    step, task = attempt.step, attempt.task
    job, is_map = f"{step.job_id}_{step.number:04}", isinstance(task, MapTask)
    task_id = f"{job}_{'m' if is_map else 'r'}_{task.number:06}"
    variables = {
        "mapreduce_task_partition": task.number,
        "mapreduce_task_ismap": str(is_map).lower(),
        "mapreduce_job_id": f"job_{job}",
        "mapreduce_task_id": f"task_{task_id}",
        "mapreduce_task_attempt_id": f"attempt_{task_id}_{attempt.number}",
        "mapreduce_task_output_dir": f"file:{output_directory}",
        "mapreduce_job_reduces": step.stage.key.partition_count if step.stage.key else 0,
        "mapreduce_job_local_dir": os.getcwd(),
    }
    for kind in ("files", "archives"):
        if (uploads := step.stage.params.get(f"mapreduce.job.cache.{kind}")) is not None:
            variables[f"mapreduce_job_cache_{kind}"] = uploads
            variables[f"mapreduce_job_cache_local_{kind}"] = ",".join(map(_localize_upload, str(uploads).split(",")))
    stale = {
        "MRTOOLS_INPUT",
        *_DEPRECATED_NAMES,
        *_DEPRECATED_NAMES.values(),
    }  # This run may itself be some job's task.
    inherited = {name: value for name, value in os.environ.items() if name not in stale}
    if isinstance(task, MapTask):
        split = task.splits[0]
        inherited["MRTOOLS_INPUT"] = split.name
        variables["mapreduce_map_input_file"] = _get_input_uri(split.name, step.launch_directory)
        variables["mapreduce_map_input_start"] = split.start or 0
        variables["mapreduce_map_input_length"] = split.size or 0
    variables |= {_DEPRECATED_NAMES[name]: value for name, value in variables.items()}
    params = {re.sub("[^A-Za-z0-9]", "_", name): value for name, value in step.stage.params.items()}
    # Our commands and the task's directory come last, so that cron's PATH and a bare `mapper.py` both work.
    path = os.pathsep.join([inherited.get("PATH", os.defpath), sysconfig.get_path("scripts"), os.getcwd()])
    overrides = {"PATH": path, "TMPDIR": temp_directory, "PWD": os.getcwd()}
    return inherited | {name: str(value) for name, value in (overrides | params | variables).items()}
