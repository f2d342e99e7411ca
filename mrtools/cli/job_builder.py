"""From mr-run's parsed stages and -f to a job."""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from types import ModuleType

from mrtools.cli.options import check_exclusive
from mrtools.cli.reducing import has_user_code
from mrtools.cli.run_config import RunCommandConfig
from mrtools.cli.run_planner import RunPlanner
from mrtools.cli.stage_parser import ParsedStage
from mrtools.context import context
from mrtools.errors import JobError, UsageError, format_install_hint
from mrtools.fields import has_only_numbers, parse_key
from mrtools.planner.inputs import PlannedInputs
from mrtools.planner.logical import MAPPER, REDUCER, LogicalPlan
from mrtools.planner.output import ResultLayout
from mrtools.planner.shuffle_rules import ShuffleOptions
from mrtools.planner.step import StepConfig, build_step_plan
from mrtools.runtime.job import Job
from mrtools.runtime.params import install_params
from mrtools.storage.pipes import print_diagnostic
lazy from mrtools.api.job_file import JobFile, JobInput
lazy from mrtools.cli.reduce import ReduceCommandConfig
lazy from mrtools.compat.hadoop_streaming.properties import describe_ignored_properties
lazy from mrtools.compat.mrjob.job_class import suppress_job_runs
lazy from mrtools.compat.mrjob.steps import build_mrjob_job
lazy from mrtools.operators.python_udf.loading import load_job
lazy from mrtools.planner.record_source import plan_record_source

_print_warning = partial(print_diagnostic, "mr-run")


def build_job(
    config: RunCommandConfig, parsed_stages: Mapping[str, ParsedStage], inputs: PlannedInputs, scratch_directory: str
) -> Job:
    """An mrjob job's archives are extracted in `scratch_directory`."""
    install_params(dict(config.params))
    config, split_plan = _plan_split_step(config, parsed_stages)
    planner = RunPlanner(config, parsed_stages, inputs)
    if config.job_path:
        job = _build_file_job(config, config.job_path, planner, scratch_directory)
    else:
        job = Job.from_plans([planner.build_plan()], _get_loaded_sources())
        for notice in describe_ignored_properties(context.params, planner.step_config) if context.params else ():
            _print_warning(notice)
    if config.last_step:
        job = job.stop_after_step(config.last_step)
    if split_plan:
        job = job.append_step(split_plan)
    output = config.common.make_output_config()
    if job.plans:
        return job._replace(writer=output.make_writer(job.plans[-1].root.layout))
    # Its usage errors should not wait for the job's end. Those about -o depend on the last step.
    output._replace(path=None).make_writer(ResultLayout())
    return job._replace(choose_writer=output.make_writer)


def _plan_split_step(
    config: RunCommandConfig, stages: Mapping[str, ParsedStage]
) -> tuple[RunCommandConfig, LogicalPlan | None]:
    """--split-by is part of the job's shuffle, except after the user's code, whose output a further step divides."""
    if not (split_by := config.parts.split_by):
        return config, None
    reducer = stages[REDUCER].config if REDUCER in stages else None
    built_in = reducer if isinstance(reducer, ReduceCommandConfig) and not has_user_code(reducer) else None
    for each in filter(None, [config, built_in]):
        check_exclusive({"--split-by": split_by, "--top": each.top, "--pivot": each.pivot})
    if config.is_map_only and not (config.key or config.job_path or stages.keys() - {MAPPER}):
        return config._replace(is_map_only=False, key=split_by), None  # A stable sort keeps the order of each value.
    if not config.job_path and (built_in or REDUCER not in stages):
        return config, None
    if not has_only_numbers(*split_by):
        raise UsageError("the records that a program or Python prints have no names; give --split-by field numbers")
    plan = build_step_plan(None, None, None, StepConfig(parse_key(*split_by)))
    parts = config.parts._replace(split_by=(), output_directory=None)
    return config._replace(parts=parts), ShuffleOptions(split_by=split_by).rewrite_bare_plan(plan)


def _build_file_job(config: RunCommandConfig, job_path: str, planner: RunPlanner, scratch_directory: str) -> Job:
    stages, step_config = planner.build_stages(), planner.make_step_config()
    install_params(dict(config.params))
    module = _load_job_module(job_path)
    if "mrjob.job" in sys.modules and (
        job := build_mrjob_job(
            job_path,
            module,
            config.job_args,
            step_config._replace(source=plan_record_source(planner.table, planner.inputs)),
            bool(stages),
            scratch_directory,
            _print_warning,
        )
    ):
        return job
    if config.job_args:
        raise UsageError("--job-args is for mrjob jobs; give a job file its parameters with -D")
    job_input = JobInput(planner.table, planner.inputs, config.format._replace(has_header=False).format_arguments())
    job = JobFile(job_path, module, step_config, stages, dict(config.params), job_input).build_job()
    return job._replace(source=_get_loaded_sources())


def _load_job_module(job_path: str) -> ModuleType:
    try:
        if not _has_mrjob_import(job_path):
            return load_job(job_path)
        with suppress_job_runs():
            return load_job(job_path)
    except (JobError, ModuleNotFoundError) as error:
        cause = error.__context__ if isinstance(error, JobError) else error
        missing = (cause.name or "").partition(".")[0] if isinstance(cause, ModuleNotFoundError) else None
        if missing == "mrjob" or (missing in ("distutils", "pipes") and "mrjob" in sys.modules):
            raise JobError(
                f"{job_path}: the job needs mrjob, and {missing} is not installed; {format_install_hint('mrjob')}"
            ) from None
        raise


def _has_mrjob_import(job_path: str) -> bool:
    if os.path.isfile(job_path):  # A pipe can be read only once.
        with suppress(OSError), open(job_path, "rb") as file:
            return bool(re.search(rb"(?m)^from mrjob\.job import", file.read()))
    return False


def _get_loaded_sources() -> bytes:
    """The text of every job file that was loaded."""
    loading = sys.modules.get("mrtools.operators.python_udf.loading")
    return b"\0".join(loading.loaded_sources) if loading else b""
