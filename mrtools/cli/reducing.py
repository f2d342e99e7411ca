"""What mr-reduce and mr-combine have in common."""

import os
from collections.abc import Sequence
from typing import Protocol

from mrtools.cli.format_options import FormatConfig
from mrtools.cli.options import (
    JOB_OPTIONS,
    CommonConfig,
    JobConfig,
    check_exclusive,
    check_required,
    make_fields_option,
    make_flag,
    make_integer_option,
    make_option,
    require_text,
)
from mrtools.errors import UsageError
from mrtools.fields import has_only_numbers, parse_fields
lazy from mrtools.api.job_file import load_step, make_reducing_stage
lazy from mrtools.formats.registry import make_record_reader
lazy from mrtools.operators.python_udf.loading import compile_expression
lazy from mrtools.planner.inputs import PlannedInputs, TableConfig
lazy from mrtools.planner.logical import COMBINER, REDUCER
lazy from mrtools.planner.step import StageConfig, check_combiner
lazy from mrtools.planner.tables.binder import TableBinder
lazy from mrtools.planner.tables.rows import plan_bare_records
lazy from mrtools.planner.time_keys import make_truncation
lazy from mrtools.runtime.params import add_params

KEY_OPTION = make_fields_option("-k", "--key", help="The key's fields (default 1).")
ALL_OPTION = make_flag("--all", "is_one_group", help="Take all input as one group, with no key.")
TOP_OPTION = make_integer_option("--top", low=0, help="Print only the N keys with the greatest first result.")
ROUND_OPTION = make_integer_option(
    "--round", "round_digits", low=0, high=1000, help="Round numeric results to at most N decimals."
)
RESULT_OPTIONS = [
    make_flag("--running", "is_running", help="Print each record, and the aggregates of its group so far."),
    make_option("--pivot", type=require_text, metavar="FIELD", help="Make a column of each value of this field."),
]
NA_OPTION = make_option(
    "--na", multiple=True, metavar="TEXT", help="Skip this in place of a number, as an empty field is."
)
SHARED_OPTIONS = [
    NA_OPTION,
    make_option(
        "-e", "--expression", type=require_text, metavar="EXPR", help="Reduce with Python, which sees key and values."
    ),
    *JOB_OPTIONS,
]


class ReducingConfig(Protocol):
    @property
    def common(self) -> CommonConfig: ...
    @property
    def format(self) -> FormatConfig: ...
    @property
    def key(self) -> tuple[str, ...]: ...
    @property
    def job(self) -> JobConfig: ...
    @property
    def aggregates(self) -> tuple[str, ...]: ...
    @property
    def na(self) -> tuple[str, ...]: ...
    @property
    def expression(self) -> str | None: ...


def validate_reducing(config: ReducingConfig) -> None:
    check_exclusive({"-a": config.aggregates, "-e": config.expression, "-f": config.job.job_path})
    check_exclusive({"--na": config.na, "-e": config.expression})
    check_required("--step", config.job.step_number, "-f", config.job.job_path)


def has_column_names(key: Sequence[str], aggregates: Sequence[str]) -> bool:
    """Whether -k or -a has more than field numbers."""
    items = (item.partition(":")[2] for text in aggregates for item in text.split(","))
    return not has_only_numbers(*key, *items)


def detect_table(
    config: ReducingConfig, inputs: PlannedInputs, other_fields: Sequence[str] = ()
) -> tuple[TableConfig, bool]:
    """How to read the input, and whether it is a table."""
    has_names = has_column_names((*config.key, *other_fields), config.aggregates)
    table = config.format.make_table_config((), config.common.rejects_path)
    table = inputs.detect_format(table, has_names or bool(config.common.output_format))
    return table, has_names or table.needs_parsing or table.input.has_header


def has_user_code(config: ReducingConfig) -> bool:
    return config.expression is not None or bool(config.job.job_path)


def plan_keyed_records(
    config: ReducingConfig, table: TableConfig, is_table: bool, inputs: PlannedInputs
) -> tuple[StageConfig, tuple[str, ...]]:
    """What makes bare records of the input, and -k as numbers of their fields."""
    if not is_table:
        return StageConfig((), reader=make_record_reader(table.input)), config.key
    stage, (key,), time_units = plan_bare_records(TableBinder(table, inputs), config.key)
    if time_units:
        stage = stage._replace(operators=(*stage.operators, make_truncation(time_units, table)))
    return stage, tuple(map(str, key))


def parse_reducing_key(texts: Sequence[str]) -> tuple[int, ...] | None:
    return parse_fields(",".join(texts)) if texts else None


def build_reducing_stage(
    config: ReducingConfig, role: str, key: tuple[int, ...] | None, flush_seconds: float | None = None
) -> StageConfig:
    """The built-in or Python combiner or reducer. `key` is None if the user did not specify it."""
    job_path, step_number, params = config.job
    add_params(dict(params))
    na, fields = tuple(map(os.fsencode, config.na)), (0,) if key is None else key
    if job_path:
        step = load_step(job_path, step_number)
        add_params(step.params or {})
        if not getattr(step, role):
            raise UsageError(f"{job_path} has no {role} for this step; leave this command out of the pipe")
        stage = make_reducing_stage(step, role, key, na, flush_seconds)
        if role == COMBINER and isinstance(step.reducer, str) and (spec := make_reducing_stage(step, REDUCER).spec):
            check_combiner(stage, spec)
        return stage._replace(rejects_path=config.common.rejects_path)
    if config.expression is not None:
        function = compile_expression(config.expression, ["key", "values"], all_parameters=True).function
        stage = StageConfig.from_function(role, function, fields, yields_values=True, flush_seconds=flush_seconds)
    else:
        stage = StageConfig.from_aggregates(role, ",".join(config.aggregates or ["sum"]), fields, na, flush_seconds)
    return stage._replace(rejects_path=config.common.rejects_path, has_default_key=key is None)
