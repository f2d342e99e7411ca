"""A job file's steps as logical plans."""

import inspect
import os
import shlex
from collections.abc import Generator, Iterator
from types import ModuleType
from typing import Any, NamedTuple

from mrtools.context import Step, context
from mrtools.errors import UsageError
from mrtools.fields import format_fields, has_only_numbers, parse_fields, parse_key
from mrtools.formats.input_config import InputConfig
from mrtools.operators.python_udf.loading import get_listed_steps, load_job, translate_user_errors
from mrtools.planner.inputs import PlannedInputs, TableConfig
from mrtools.planner.logical import COMBINER, MAPPER, REDUCER, LogicalPlan
from mrtools.planner.record_source import plan_record_source
from mrtools.planner.step import StageConfig, StepConfig, build_partition_plan, build_step_plan
from mrtools.storage.split import has_stream
lazy from mrtools.operators.python_udf.annotations import get_parameter_types
lazy from mrtools.operators.python_udf.mapper import PythonMapper
lazy from mrtools.planner.mapper import MapConfig, MapperPlan, plan_mapper
lazy from mrtools.planner.tables.binder import TableBinder
lazy from mrtools.planner.tables.rows import plan_bare_records
lazy from mrtools.planner.time_keys import make_truncation
lazy from mrtools.runtime.job import Job, StepRequest, StepResult

_COMMANDS = {MAPPER: "mr-map", COMBINER: "mr-combine", REDUCER: "mr-reduce"}
_STEP_FORMATS = frozendict(csv="csv", tsv=None, json="json", jsonl="json", log="log", parquet="parquet")


class JobInput(NamedTuple):
    """The operands of mr-run, and how it was told to read them."""

    table: TableConfig
    inputs: PlannedInputs
    arguments: str = ""
    """Those options as they would be typed, each after a space."""


def load_step(path: str, number: int | None) -> Step:
    """The step that `-f` and `--step` name."""
    module = load_job(path)
    steps = get_listed_steps(module)
    if steps is None:
        if number == 1 and (first := _get_next_step(path, _start_generator(path, module), None)):
            return first
        raise UsageError(f"{path}: the job decides on its steps as it runs, so only mr-run -f can go past --step 1")
    if (number is None and len(steps) > 1) or (number or 1) > len(steps):
        raise UsageError(f"{path}: the job has {len(steps)} step{'s' * (len(steps) > 1)}; name one with --step, from 1")
    return steps[(number or 1) - 1]


def plan_step_mapper(step: Step, config: MapConfig) -> MapperPlan:
    """Without a mapper, lines pass through."""
    config = config._replace(input=_apply_step_format(step, config.input))
    without_mapper, source = plan_mapper(config._replace(passes_lines=True)), config.input
    if not step.mapper:
        return without_mapper
    if step.format and get_parameter_types(step.mapper) == [Any]:
        return plan_mapper(config._replace(python=PythonMapper(step.mapper, ["row"])))
    has_names = bool(source.format) or without_mapper.needs_whole_input
    has_fields = source.format not in (None, "json") or bool(source.delimiter or step.format)
    return plan_mapper(config._replace(python=PythonMapper.from_function(step.mapper, has_names, has_fields)))


def _apply_step_format(step: Step, config: InputConfig) -> InputConfig:
    if step.format is None:
        return config
    if not isinstance(step.format, str) or step.format not in _STEP_FORMATS:
        raise UsageError(f"Step(format={step.format!r}) is unknown; choose from: {' '.join(_STEP_FORMATS)}")
    format_name = _STEP_FORMATS[step.format]
    if config.format not in (None, format_name):
        raise UsageError(f"the input is read as {config.format}, but the step has format={step.format!r}")
    return config._replace(format=format_name, has_header=format_name in (None, "csv"))


def make_reducing_stage(
    step: Step,
    role: str,
    key: tuple[int, ...] | None = None,
    na: tuple[bytes, ...] = (),
    flush_seconds: float | None = None,
) -> StageConfig:
    """The step's combiner or reducer. `key` replaces the step's own."""
    has_default_key = key is None and not (step.key or step.group)
    if key is None:
        key = parse_fields(str(step.group)) if step.group else (parse_key(str(step.key or 1))[0].position,)
    if isinstance(definition := getattr(step, role), str):
        stage = StageConfig.from_aggregates(role, definition, key, na, flush_seconds)
    else:
        stage = StageConfig.from_function(role, definition, key, flush_seconds=flush_seconds)
    return stage._replace(has_default_key=has_default_key)


class JobFile:
    def __init__(
        self,
        path: str,
        module: ModuleType,
        config: StepConfig,
        overrides: dict[str, StageConfig],
        params: dict[str, str],
        job_input: JobInput,
    ) -> None:
        """`overrides` and `config.params` are for the first step, and `params` for the others."""
        self._path, self._module, self._config, self._overrides = path, module, config, overrides
        self._steps, self._params, self._input = get_listed_steps(module), params, job_input
        self._is_simple = not hasattr(module, "steps")
        if not self._is_simple and (overrides.keys() - {MAPPER} or config.key or config.is_map_only):
            raise UsageError("a job with steps says how each runs, so it takes no -c, -r, -k or --map-only")

    def build_job(self) -> Job:
        if self._steps is None:
            return Job(self._request_generated_steps(), None, rereads_inputs=True)
        last = len(self._steps)
        plans = [self._build_plan(step, number, number == last) for number, step in enumerate(self._steps, 1)]
        rereads = any(step.inputs is not None for step in self._steps)
        return Job(self._request_listed_steps(self._steps, plans), plans, rereads_inputs=rereads)

    def _build_plan(self, step: Step, number: int, is_last: bool) -> LogicalPlan:
        inputs = _list_inputs(step)
        reads_files = number == 1 if inputs is None else all(isinstance(item, str) for item in inputs)
        reads_job_input = number == 1 if inputs is None else any(item in context.inputs for item in inputs)
        job_table = self._input.table
        has_options = self._config.has_header or (reads_job_input and job_table.input != InputConfig())
        if has_options and not reads_files and any(isinstance(item, str) for item in inputs or ()):
            raise UsageError(
                f"{self._path}: with {self._input.arguments.strip() or '-H'}, step {number} cannot read both files, "
                "which have a header or format, and results, which have none; read the files in a step of their own"
            )
        if MAPPER in self._overrides and not self._is_simple:
            self._check_mapper_override(step, number)
        has_header = self._config.has_header and reads_files
        table = job_table if reads_job_input else TableConfig(InputConfig(has_header=has_header))
        table, source = table._replace(rejects_path=self._config.rejects_path), None
        files = self._input.inputs if inputs is None else self._input.inputs.select_operands(inputs)
        if reads_files and inputs and not reads_job_input:
            table = files.detect_format(table, uses_endings=False)
        override = self._overrides.get(MAPPER) if number == 1 else None
        if not (override.reader if override else step.mapper):
            step, source = self._plan_source(step, table, files if reads_files else None, has_mapper=bool(override))
        config = self._config._replace(source=source)
        if not is_last:
            config = config._replace(partition_count=None, partition_by=None, writes_parts=False)
        config = config._replace(
            key=parse_key(str(step.key)) if step.key else config.key,
            is_map_only=config.is_map_only or not (is_last or _has_shuffle(step)),
            has_header=has_header,
            params={**(config.params if number == 1 else self._params), **(step.params or {})},
        )
        stages = {}
        if step.mapper:
            stages[MAPPER] = StageConfig.from_mapper(plan_step_mapper(step, MapConfig(input=table.input)))
        for role in (COMBINER, REDUCER):
            if getattr(step, role) and not self._config.is_map_only:
                stages[role] = make_reducing_stage(step, role)
        options = f"-f {shlex.quote(self._path)}" + ("" if self._is_simple else f" --step {number}")
        stages = {role: stage._replace(command=f"{_COMMANDS[role]} {options}") for role, stage in stages.items()}
        if step.mapper and reads_job_input:
            stages[MAPPER] = stages[MAPPER]._replace(command=stages[MAPPER].command + self._input.arguments)
        stages |= self._overrides if number == 1 else {}
        return build_step_plan(stages.get(MAPPER), stages.get(COMBINER), stages.get(REDUCER), config)

    def _plan_source(
        self, step: Step, table: TableConfig, files: PlannedInputs | None, has_mapper: bool
    ) -> tuple[Step, StageConfig | None]:
        """What makes bare records of the inputs, and the step with numbers for the names in its keys."""
        table = table._replace(input=_apply_step_format(step, table.input))
        keys = [[str(text)] if text and not has_mapper else [] for text in (step.key, step.group)]
        if files is None or (files is not self._input.inputs and table.needs_parsing and has_stream(files.sources)):
            if table.needs_parsing or step.format:
                raise UsageError(f"{self._path}: a step that reads results or a pipe as a table needs a mapper")
            return step, None
        if has_only_numbers(*keys[0], *keys[1]):
            return step, plan_record_source(table, files)
        source, (key, group), time_units = plan_bare_records(TableBinder(table, files), *keys)
        if time_units and not (step.reducer and callable(step.reducer)):
            raise UsageError(f"{self._path}: a time modifier in a step's key needs a Python reducer; or use mr-run -k")
        if time_units:  # The reducer gets the truncated times.
            source = source._replace(operators=(*source.operators, make_truncation(time_units, table)))
        return step._replace(key=format_fields(key) or None, group=format_fields(group) or None), source

    def _check_mapper_override(self, step: Step, number: int) -> None:
        """-m is the first step's mapper. Refuse where it seems meant to convert the input for the whole job."""
        path, name = shlex.quote(self._path), os.path.basename(self._path)
        convert = f"convert the input first: mr-map ... | mr-run -f {path}"
        if number == 1 and step.mapper and name not in self._overrides[MAPPER].command:
            raise UsageError(
                f"{self._path}: -m would replace the mapper of step 1; let it run that mapper, "
                f"as in -m {shlex.quote(f'mr-map --csv -f {path} --step 1')}, give the format to mr-run, or {convert}"
            )
        if number > 1 and any(item in context.inputs for item in _list_inputs(step) or ()):
            raise UsageError(
                f"{self._path}: step {number} reads the job's input again, but -m serves only step 1; "
                f"let it read that step's result, or {convert}"
            )

    def _request_listed_steps(self, steps: list[Step], plans: list[LogicalPlan]) -> Generator[StepRequest, StepResult]:
        results: dict[int, StepResult] = {}
        for number, (step, plan) in enumerate(zip(steps, plans, strict=True), 1):
            results[id(step)] = yield StepRequest(
                plan, self._resolve_inputs(step, results), is_last=number == len(steps)
            )
            needed_ids = {id(item) for later in steps[number:] for item in _list_inputs(later) or ()}
            results = {key: result for key, result in results.items() if key in needed_ids}

    def _resolve_inputs(self, step: Step, results: dict[int, StepResult]) -> list[str | StepResult] | None:
        if (inputs := _list_inputs(step)) is None:
            return None
        sources = [results.get(id(item), item) for item in inputs]
        if not all(isinstance(source, str | StepResult) for source in sources):
            raise UsageError(f"{self._path}: a step's inputs are paths, context.inputs, or earlier steps or results")
        return sources

    def _request_generated_steps(self) -> Generator[StepRequest, StepResult]:
        steps = _start_generator(self._path, self._module)
        result, is_sorted, number = None, False, 0
        while (step := _get_next_step(self._path, steps, result)) is not None:
            result, is_sorted, number = None, _has_shuffle(step), number + 1
            plan = self._build_plan(step, number, is_last=False)
            inputs = self._resolve_inputs(step, {})
            del step
            result = yield StepRequest(plan, inputs)
        if not number:
            raise UsageError(f"{self._path}: steps() yielded no Step")
        # Only now is it known which step was the last. It may still lack its sort, or its parts.
        config = self._config._replace(has_header=False)
        if not is_sorted:
            yield StepRequest(build_step_plan(None, None, None, config), is_last=True)
        elif config.writes_parts and (config.partition_count or 1) > 1:
            parts_plan = build_partition_plan(config)
            yield StepRequest(parts_plan._replace(root=parts_plan.root._replace(layout=plan.root.layout)), is_last=True)


def _has_shuffle(step: Step) -> bool:
    return bool(step.key or step.combiner or step.reducer)


def _start_generator(path: str, module: ModuleType) -> Generator[Any, Any, Any]:
    with translate_user_errors(lambda: path):
        steps = module.steps()
    if isinstance(steps, list | tuple):
        return (step for step in steps)
    if not inspect.isgenerator(steps):
        raise UsageError(f"{path}: steps() must yield each Step")
    return steps


def _get_next_step(path: str, steps: Generator[Any, Any, Any], result: StepResult | None) -> Step | None:
    with translate_user_errors(lambda: path):
        try:
            step = steps.send(result)
        except StopIteration as end:
            if end.value is None or end.value is result:
                return None
            raise UsageError(
                f"{path}: the job's output is its last step's, not what steps() returns; "
                "end with yield Step(...), or yield Step(inputs=result)"
            ) from None
    if not isinstance(step, Step):
        raise UsageError(f"{path}: steps() must yield each Step, not {type(step).__name__}")
    return step


def _list_inputs(step: Step) -> list[Any] | None:
    return None if step.inputs is None else list(_flatten_inputs(step.inputs))


def _flatten_inputs(inputs: Any) -> Iterator[Any]:
    if isinstance(inputs, list | tuple) and not isinstance(inputs, Step):
        for item in inputs:
            yield from _flatten_inputs(item)
    else:
        yield os.fspath(inputs) if isinstance(inputs, os.PathLike) else inputs
