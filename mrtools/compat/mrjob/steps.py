"""Translates an mrjob job to logical plans. Every stage is a program, with the usual retries, cache and engines."""

import os
import shlex
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, NamedTuple

from mrjob.conf import combine_jobconfs, combine_local_envs

from mrtools.compat.hadoop_streaming.properties import REDUCER_COUNT_PROPERTIES, describe_ignored_properties
from mrtools.compat.mrjob.files import build_task_arguments, collect_uploads, describe_uploads
from mrtools.compat.mrjob.job_class import find_job_class
from mrtools.errors import UsageError
from mrtools.fields import KeyField
from mrtools.operators.python_udf.loading import loaded_sources, translate_user_errors
from mrtools.planner.logical import COMBINER, MAPPER, REDUCER, LogicalPlan
from mrtools.planner.step import StageConfig, StepConfig, build_step_plan
from mrtools.runtime.job import Job

# The options of mrjob's runners that would change the job, and that mr-run does not implement.
_UNSUPPORTED_OPTIONS = {"output_dir", "py_files", "python_bin", "setup", "sh_bin", "sort_bin", "task_python_bin"}
_JAVA_CLASS_OPTIONS = ("hadoop_input_format", "hadoop_output_format", "partitioner")


def build_mrjob_job(
    path: str,
    module: ModuleType,
    job_args: str | None,
    config: StepConfig,
    has_overrides: bool,
    scratch_directory: str,
    warn: Callable[[str], None],
) -> Job | None:
    """None if `module` has no MRJob. `has_overrides` tells whether the user gave -m, -c or -r."""
    job_class, has_run_call = find_job_class(module, loaded_sources[-1])
    if job_class is None:
        return None
    if not os.path.isfile(path):
        raise UsageError(f"{path}: every task loads an mrjob job again, so it must be a file")
    if has_overrides or config.is_map_only:
        raise UsageError("an mrjob job says how each step runs, so it takes no -m, -c, -r or --map-only")
    with translate_user_errors(lambda: path):
        settings = _read_settings(_create_job(job_class, job_args or "", path))
    steps, absolute_path = settings["steps"], os.path.abspath(path)
    _check_steps(path, steps, config)
    files = collect_uploads(settings, scratch_directory)
    entry_point = "main" if has_run_call else "class"
    task_command = [
        sys.executable,
        "-P",
        "-m",
        "mrtools.compat.mrjob.task",
        absolute_path,
        str(len(steps)),
        entry_point,
    ]
    task_arguments = list(build_task_arguments(settings, files))
    settings["jobconf"] = combine_jobconfs(describe_uploads(settings, absolute_path, files), settings["jobconf"])
    translator = _StepTranslator(settings, config, task_command, task_arguments)
    plans = [translator.build_plan(index) for index in range(len(steps))]
    for name in filter(settings.get, _JAVA_CLASS_OPTIONS):
        warn(f"{path}: {settings[name]} needs Hadoop, and is ignored as under mrjob's local runner")
    params = {name: value for plan in plans for name, value in plan.params.items()}
    for message in describe_ignored_properties(params, config, REDUCER_COUNT_PROPERTIES):
        warn(message)
    reads_whole_files = bool(steps[0].get("input_manifest"))  # If so, a stream must be copied to a file.
    job = Job.from_plans(plans, b"\0".join(loaded_sources))
    return job._replace(side_files=files, rereads_inputs=reads_whole_files)


def _create_job(job_class: Any, job_args: str, path: str) -> Any:
    try:
        job = job_class(shlex.split(job_args))
    except ValueError as error:  # How mrjob reports an invalid option.
        raise UsageError(f"{path}: {error}; --job-args takes the job's own options") from None
    except SystemExit:
        raise UsageError(f"{path}: the job exited while parsing --job-args") from None
    if job.options.args:
        raise UsageError(f'--job-args: "{job.options.args[0]}" is not an option; give inputs to mr-run itself')
    if job.is_task() or job.options.runner not in (None, "inline", "local") or job.options.conf_paths:
        raise UsageError("--job-args: mr-run is the runner, and reads no mrjob.conf; give only the job's own options")
    return job


def _read_settings(job: Any) -> dict[str, Any]:
    settings: dict[str, Any] = job._runner_kwargs()
    for name in sorted(filter(settings.get, _UNSUPPORTED_OPTIONS)):
        raise UsageError(f"--job-args: --{name.replace('_', '-')} is for mrjob's runners; mr-run does not take it here")
    return settings


def _check_steps(path: str, steps: list[dict[str, Any]], config: StepConfig) -> None:
    if not steps:
        raise UsageError(f"{path}: the job defines no mapper, reducer or steps")
    for number, step in enumerate(steps, 1):
        if step["type"] != "streaming":
            kind = "jar" if step["type"] == "jar" else "Spark"
            raise UsageError(f"{path}: step {number} is a {kind} step; mr-run runs only streaming steps (MRStep)")
        if step.get("input_manifest") and (number > 1 or config.has_header or config.source):
            raise UsageError(
                f"{path}: mapper_raw reads whole files, so it must be in the first step, and takes no -H or format"
            )
    if (config.key or config.partition_by) and sum(REDUCER in step for step in steps) != 1:
        raise UsageError(f"{path}: -k and --partition-by need a job with exactly one reducer step")


class _StepTranslator(NamedTuple):
    settings: dict[str, Any]
    """The keyword arguments that the job would pass to an mrjob runner."""
    user_config: StepConfig
    """From mr-run's options."""
    task_command: list[str]
    task_arguments: list[str]

    def build_plan(self, index: int) -> LogicalPlan:
        step, user_config = self.settings["steps"][index], self.user_config
        cmdenv = self.settings.get("cmdenv") or {}
        cmdenv = combine_local_envs({name: os.environ[name] for name in cmdenv.keys() & os.environ}, cmdenv)
        jobconf = combine_jobconfs(self.settings["jobconf"], dict(user_config.params), step.get("jobconf"))
        config = StepConfig(
            is_map_only=COMBINER not in step and REDUCER not in step,
            has_header=user_config.has_header and index == 0,
            params=jobconf | cmdenv,
            source=None if index else user_config.source,
        )
        if self.settings["sort_values"] and not config.is_map_only:
            config = config._replace(key=(KeyField(0), KeyField(1)), requires_key_fields=bool(user_config.key))
        if REDUCER in step:
            step_reducer_count = _get_reducer_count(step.get("jobconf") or {})
            config = config._replace(
                key=user_config.key or config.key,
                partition_by=user_config.partition_by,
                partition_count=step_reducer_count or user_config.partition_count or _get_reducer_count(jobconf),
            )
        mapper, combiner, reducer = (self._build_stage(step, index, role) for role in (MAPPER, COMBINER, REDUCER))
        return build_step_plan(mapper, combiner, reducer, config)

    def _build_stage(self, step: dict[str, Any], index: int, role: str) -> StageConfig | None:
        if role not in step:
            return None
        if step[role]["type"] == "command":
            command = shlex.join(shlex.split(step[role]["command"]))  # mrjob runs it without a shell.
        else:
            command = shlex.join([*self.task_command, f"--step-num={index}", f"--{role}", *self.task_arguments])
        if "pre_filter" in step[role]:
            command = f"{step[role]['pre_filter']} | {command}"
        if role == MAPPER and step.get("input_manifest"):
            command += ' "$MRTOOLS_INPUT_COPY" "$MRTOOLS_INPUT_PATH"'
            return StageConfig.from_program(command, reads_whole_file=True)
        return StageConfig.from_program(command)


def _get_reducer_count(jobconf: Mapping[str, Any]) -> int | None:
    for name in filter(jobconf.get, REDUCER_COUNT_PROPERTIES):
        if not str(jobconf[name]).removeprefix("-").isdecimal():
            raise UsageError(f'{name}: expected an integer number of reducers, found "{jobconf[name]}"')
        return max(int(jobconf[name]), 1)
    return None
