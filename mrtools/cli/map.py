"""mr-map."""

from __future__ import annotations  # NamedTuple would evaluate them, and so load the lazy imports.

import os
from contextlib import suppress
from typing import NamedTuple

from mrtools.cli.format_options import FormatConfig
from mrtools.cli.options import (
    JOB_OPTIONS,
    WHERE_OPTION,
    CommonConfig,
    JobConfig,
    check_exclusive,
    check_required,
    make_command,
    make_flag,
    make_integer_option,
    make_option,
    require_text,
)
from mrtools.errors import UsageError
lazy from mrtools.api.job_file import load_step, plan_step_mapper
lazy from mrtools.cli.filter_runner import run_filter
lazy from mrtools.operators.python_udf.mapper import PythonMapper
lazy from mrtools.planner.inputs import PlannedInputs, TableConfig
lazy from mrtools.planner.logical import MAPPER, LogicalPlan
lazy from mrtools.planner.mapper import MapConfig, MapperPlan, has_column_names, plan_mapper
lazy from mrtools.planner.output import OutputConfig, ResultLayout
lazy from mrtools.planner.step import StageConfig, build_filter_plan
lazy from mrtools.planner.tables.binder import TableBinder
lazy from mrtools.planner.tables.rows import build_conversion_plan, build_selection_plan
lazy from mrtools.runtime.params import add_params


class MapCommandConfig(NamedTuple):
    common: CommonConfig
    format: FormatConfig
    job: JobConfig
    keys: tuple[str, ...]
    values: tuple[str, ...]
    regex: str | None
    expression: str | None
    conditions: tuple[str, ...]
    lower: bool
    sample_fraction: float | None
    seed: int | None

    def validate_options(self) -> None:
        check_exclusive({"-k": self.keys, "--regex": self.regex, "-e": self.expression, "-f": self.job.job_path})
        check_required("-v", self.values, "-k", self.keys)
        check_required("--seed", self.seed is not None, "--sample", self.sample_fraction is not None)
        check_required("--step", self.job.step_number, "-f", self.job.job_path)

    def build_plan(self, inputs: PlannedInputs) -> LogicalPlan:
        output = self.common.make_output_config()
        table = self.detect_format(inputs, output)
        plan = self.build_table_plan(table, inputs, output)
        mapper = None if plan else self.plan_mapper(table)
        needs_whole_input = mapper.needs_whole_input if mapper else plan and plan.root.layout.has_names
        if (needs_whole_input or table.sample) and "MRTOOLS_INPUT" in os.environ and set(self.common.inputs) <= {"-"}:
            raise UsageError(
                f"{'--sample' if table.sample else 'a header or --csv'} cannot be read from a split; "
                "give mr-run this mr-map call as its whole -m, "
                "with no pipe, redirection or shell variable in it"
            )
        return plan or build_filter_plan(MAPPER, self._make_stage(mapper or self.plan_mapper(table), table))

    def build_stage(self, table: TableConfig) -> StageConfig:
        return self._make_stage(self.plan_mapper(table), table)

    def detect_format(self, inputs: PlannedInputs, output: OutputConfig) -> TableConfig:
        """For bare output, -d is a format of its own: lines that are split at that character."""
        table = self.format.make_table_config(self.conditions, self.common.rejects_path)
        if self.sample_fraction is not None:
            table = table._replace(sample=(self.sample_fraction, self.seed or 0))
        has_names = has_column_names((*self.keys, *self.values), self.conditions, self.format.format_name == "json")
        return inputs.detect_format(table, bool(output.format) or (has_names and not self.format.delimiter))

    def build_table_plan(self, table: TableConfig, inputs: PlannedInputs, output: OutputConfig) -> LogicalPlan | None:
        """The plan, if the output is columns of the input in a format other than bare records."""
        source = table.input
        if self.regex is not None or self.expression is not None or self.job.job_path:
            return None
        if self.keys and output.choose_format(ResultLayout(has_columns=True)):
            return build_selection_plan(TableBinder(table, inputs), self.keys, self.values, self.lower, output)
        is_table = (
            source.format or source.delimiter or source.has_header or has_column_names((), self.conditions, False)
        )
        is_converted = output.choose_format(ResultLayout(has_columns=source.format == "parquet" or not self.conditions))
        is_converted = is_converted and (output.format or source.format)
        if is_table and (is_converted or table.sample) and not (self.keys or self.lower):
            return build_conversion_plan(TableBinder(table, inputs), output)
        return None

    def plan_mapper(self, table: TableConfig) -> MapperPlan:
        """This loads the user's Python, if there is any."""
        add_params(dict(self.job.params))
        config = MapConfig(
            self.keys, self.values, self.regex, self.conditions, self.lower, table.decimal_comma, table.input
        )
        config = config._replace(passes_lines=bool(table.sample), make_time_modifier=table.make_time_modifier)
        if self.expression is not None:
            return plan_mapper(config._replace(python=PythonMapper.from_expression(self.expression)))
        if self.job.job_path:
            step = load_step(self.job.job_path, self.job.step_number)
            add_params(step.params or {})
            return plan_step_mapper(step, config)
        if (table.input.format or table.input.delimiter) and not (
            self.conditions or self.keys or self.regex or table.sample
        ):
            raise UsageError(
                "the input has fields (--csv, --json, --log, -d or Parquet); name the ones you want with -k and -v, "
                "or convert all of them with --to"
            )
        return plan_mapper(config)

    def _make_stage(self, mapper: MapperPlan, table: TableConfig) -> StageConfig:
        mapper = mapper._replace(reader=table.sample_reader(mapper.reader))
        return StageConfig.from_mapper(mapper)._replace(rejects_path=self.common.rejects_path)


def _parse_fraction(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise ValueError(f"{text!r} is not a fraction from 0 to 1, such as 0.01")


command = make_command(
    "mr-map",
    "Turn lines into tab-separated records. With no option, each word gets the value 1.",
    """
  mr-map --lower book.txt | mr-shuffle | mr-reduce
  mr-map -d ' ' -k 7 -v 10 access.log
  mr-map --csv --where 'cost>=10' -k 'city,day[:7]' -v cost sales.csv
  mr-map -e '[(len(w), w) for w in line.split()]' book.txt
""",
    [
        make_option(
            "-k",
            "--key",
            "keys",
            multiple=True,
            metavar="FIELDS",
            help="The key: 2, 2-4, a name, @file; date[:7] slices.",
        ),
        make_option(
            "-v", "--value", "values", multiple=True, metavar="FIELDS", help="The value (default: the number 1)."
        ),
        make_option("--regex", type=require_text, metavar="RE", help="Emit each match's groups."),
        make_option(
            "-e",
            "--expression",
            type=require_text,
            metavar="EXPR",
            help="Emit what Python makes of line, f, file and row.",
        ),
        *JOB_OPTIONS,
        WHERE_OPTION,
        make_flag("--lower", help="Lowercase the keys."),
        make_option(
            "--sample",
            "sample_fraction",
            type=_parse_fraction,
            metavar="FRACTION",
            help="Keep each row with this probability.",
        ),
        make_integer_option("--seed", low=0, help="Choose another sample (default 0)."),
    ],
    MapCommandConfig,
)


def run_command(config: MapCommandConfig) -> None:
    run_filter("mr-map", config.build_plan, config.common, job_path=config.job.job_path)
