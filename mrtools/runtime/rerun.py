"""The error for a failed task, with a shell command that reruns it: same bytes, directory and variables."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, suppress
from typing import Any
lazy import re
lazy import shlex
lazy import shutil
lazy import sysconfig

from mrtools.context import context
from mrtools.errors import JobError, redact_url
from mrtools.fields import format_fields
from mrtools.formats.base import TextReader
from mrtools.formats.blocks import LINES
from mrtools.planner.logical import COMBINER, MAPPER, REDUCER
from mrtools.planner.physical import PhysicalStage
from mrtools.planner.split_planner import SplitPlan
from mrtools.runtime.task import Attempt, MapTask, ReduceTask, StepContext, Task
from mrtools.runtime.task_environment import build_environment
from mrtools.storage.split import Split
lazy from mrtools.operators import shell
lazy from mrtools.operators.python_udf.loading import JOB_MODULE
lazy from mrtools.runtime.monitor.redaction import Redactor
lazy from mrtools.runtime.side_files import find_named_files

_READ_COMMAND = "mr-run --map-only"
_MAX_LISTED_INPUTS = 20
_MAX_SEARCHED_BYTES = 1 << 20
_ALWAYS_SET = ("mapreduce_map_input_file",)
_NEVER_SET = ("PATH", "PWD", "TMPDIR", "mapreduce_task_output_dir", "mapred_work_output_dir")


def make_task_error(step: StepContext, split_plan: SplitPlan, task: Task, attempt_count: int, cause: str) -> JobError:
    step_suffix = f" of step {step.number}" if step.number > 1 else ""
    name = f"{task.name.replace('-', ' task ')}{step_suffix} ({task.format_description()})"
    message = f"{name} failed{f' {attempt_count} times' * (attempt_count > 1)}: {cause}"
    if split_plan.fixed_tasks is not None:  # No command line describes it.
        return JobError(message)
    if command := _build_rerun_command(step, split_plan, task):
        splits = task.splits if isinstance(task, MapTask) else split_plan.sources
        condition = ", on the same standard input" * any(split.name == "-" for split in splits)
        introduction = f"to rerun it by hand{condition}"
    else:
        command = f"(cd {shlex.quote(step.launch_directory)} && {shlex.join(sys.argv)})"
        introduction = "it depends on the rest of the job, so to rerun it by hand"
    command, variables = Redactor(sys.argv[1:]).parameterize_command(command)
    if variables:
        introduction += f", with your values exported as {', '.join(variables)}"
    if redact_url(command) != command:
        introduction += ", with the credentials and query of each URL restored"
    return JobError(f"{message}\n{introduction}: {redact_url(command)}")


def _build_rerun_command(step: StepContext, split_plan: SplitPlan, task: Task) -> str | None:
    """None if the task cannot run apart from its job."""
    reads_earlier_step = any(source.start is not None for source in split_plan.sources)
    is_generated = callable(getattr(sys.modules.get(JOB_MODULE), "steps", None))
    if reads_earlier_step or is_generated or step.stage.reads_whole_files or _needs_input_conversion(step.stage):
        return None
    with chdir(step.working_directory or "."):
        builder = _CommandBuilder(step, task)
        pipe = builder.format_map(task) if isinstance(task, MapTask) else builder.format_reduce(task, split_plan)
        return f"({' && '.join([*builder.format_setup(), pipe])})"


def _needs_input_conversion(stage: PhysicalStage) -> bool:
    """Whether mr-run itself parses or decodes the input, which no command of the stage would repeat."""
    if MAPPER in stage.commands and stage.commands[MAPPER].text and not stage.runs_program(MAPPER):
        return False
    branch = stage.branches[0]
    has_operators = any(bound.role == MAPPER and not bound.operator.runs_program for bound in branch.operators)
    return has_operators or not isinstance(branch.reader, TextReader) or bool(branch.reader.framing.encoding)


class _CommandBuilder:
    def __init__(self, step: StepContext, task: Task) -> None:
        self._step, self._stage, self._task = step, step.stage, task

    def format_setup(self) -> Iterator[str]:
        launch_directory, working_directory = self._step.launch_directory, self._step.working_directory
        if working_directory:
            source = shlex.quote(launch_directory)
            yield f'cd "$(mktemp -d)" && find {source}/ -mindepth 1 -maxdepth 1 -exec ln -st . {{}} +'
            for entry in sorted(os.scandir(working_directory), key=lambda entry: entry.name):
                if entry.is_symlink() and (target := os.readlink(entry)) != os.path.join(launch_directory, entry.name):
                    yield f"ln -sfn {shlex.quote(target)} {shlex.quote('./' + entry.name)}"
        else:
            yield f"cd {shlex.quote(launch_directory)}"
        words = [word for command in self._stage.commands.values() for word in shell.split_words(command.text)]
        has_bare_script = any("/" not in word and os.path.isfile(word) and os.access(word, os.X_OK) for word in words)
        if missing := [sysconfig.get_path("scripts")] * (not shutil.which("mr-run")) + ["."] * has_bare_script:
            yield f'PATH="$PATH":{shlex.quote(":".join(missing))}'

    def format_map(self, task: MapTask) -> str:
        stage, split, reader = self._stage, task.splits[0], self._stage.branches[task.branch_index].reader
        is_one_range = split.start is not None and len(task.splits) == 1
        whole_inputs = f"{' -H' * stage.has_header} {_format_operands(_list_distinct_names(task.splits))}"
        if MAPPER in stage.commands and not stage.runs_program(MAPPER):
            # A range alone would lack its header, or be unreadable.
            if is_one_range and isinstance(reader, TextReader) and reader.framing is LINES:
                pipe = [_format_range(split), f"MRTOOLS_INPUT={shlex.quote(split.name)} {self._format_role(MAPPER)}"]
            else:
                pipe = [self._format_role(MAPPER) + whole_inputs]
        else:
            if is_one_range:
                pipe = [_format_range(split)] if split.is_spooled else [_format_range(split), _READ_COMMAND]
            else:
                pipe = [_READ_COMMAND + whole_inputs]
            pipe += [self._format_role(MAPPER)] if MAPPER in stage.commands else []
        if COMBINER in stage.commands and stage.key:
            pipe += [f"mr-shuffle -k {format_fields(stage.key.fields) or 1}", self._format_role(COMBINER)]
        return " | ".join(pipe)

    def format_reduce(self, task: ReduceTask, split_plan: SplitPlan) -> str:
        """The job up to its shuffle, and then the reducer. Ours reads every key, since ranges differ between runs."""
        stage, key = self._stage, self._stage.key
        assert key
        words = ["mr-run", "-k", format_fields(key.fields) or "1", *["-H"] * stage.has_header]
        for option, role in (("-m", MAPPER), ("-c", COMBINER)):
            words += [option, stage.commands[role].text] if role in stage.commands else []
        if stage.runs_program(MAPPER, COMBINER):
            words += ["--split-size", str(split_plan.split_bytes)]
        if stage.rejects_paths:
            words += ["--rejects", os.devnull]
        words += _format_definitions(stage.params)
        uses_operands = len(split_plan.sources) > _MAX_LISTED_INPUTS and self._step.number == 1
        inputs = _format_operands(context.inputs if uses_operands else [split.name for split in split_plan.sources])
        reducer = self._format_role(REDUCER) if REDUCER in stage.commands else "cat"
        if task.partition is None or key.partition_count == 1:
            return f"{shlex.join(words)} {inputs} | {reducer}"
        words += ["-p", str(key.partition_count), "--partition-by", format_fields(key.partition_by)]
        shuffle = f'parts=$(mktemp -d) && {shlex.join(words)} --output-dir "$parts" {inputs}'
        return f'{shuffle} && {reducer} <"$parts"/part-{task.partition:05}'

    def _format_role(self, role: str) -> str:
        _, text, rejects_path = self._stage.commands[role]
        if not self._stage.runs_program(role):
            options = [*_format_definitions(context.params), *["--rejects", os.devnull] * bool(rejects_path)]
            return f"{text.strip()} {shlex.join(options)}".rstrip()
        return shlex.join(["env", *self._select_variables(text), "bash", "-o", "pipefail", "-c", text])

    def _select_variables(self, command: str) -> Iterator[str]:
        """Of Hadoop's twenty, only those that the command or a script of the job mentions."""
        text = command
        for name in find_named_files(self._stage):
            with suppress(OSError), open(name, errors="replace") as file:
                text += file.read(_MAX_SEARCHED_BYTES)
        text = text.replace(".", "_").replace("mr-map", "MRTOOLS_INPUT")
        params = [re.sub("[^A-Za-z0-9]", "_", name) for name in self._stage.params]
        for name, value in build_environment(Attempt(self._step, self._task, 0), "", "").items():
            is_task_variable = name not in _NEVER_SET and os.environ.get(name) != value
            if name in params or (is_task_variable and (name in _ALWAYS_SET or name in text)):
                yield f"{name}={value}"


def _format_definitions(params: Mapping[str, Any]) -> list[str]:
    return [word for name, value in params.items() for word in ("-D", f"{name}={value}")]


def _list_distinct_names(splits: Sequence[Split]) -> list[str]:
    return list(dict.fromkeys(split.name for split in splits))


def _format_operands(names: Sequence[str]) -> str:
    return shlex.join(["--"] * any(name.startswith("-") and name != "-" for name in names) + list(names))


def _format_range(split: Split) -> str:
    """A command that prints a range of a file as it is stored, or of a stream as the reader gave it."""
    name = _format_operands([split.name])
    if split.is_spooled:
        return f"{_READ_COMMAND} {name} | tail -n +{split.first_line} | head -c {split.size}"
    return f"tail -c +{(split.start or 0) + 1} {name} | head -c {split.size}"
