"""mr-reduce."""

from __future__ import annotations  # NamedTuple would evaluate them, and so load the lazy imports.

import os
from typing import NamedTuple

from mrtools.aggregates.spec import NAMES
from mrtools.cli.format_options import FormatConfig
from mrtools.cli.options import (
    CommonConfig,
    JobConfig,
    check_exclusive,
    make_command,
    make_option,
)
from mrtools.cli.reducing import (
    ALL_OPTION,
    KEY_OPTION,
    RESULT_OPTIONS,
    ROUND_OPTION,
    SHARED_OPTIONS,
    TOP_OPTION,
    build_reducing_stage,
    detect_table,
    has_user_code,
    parse_reducing_key,
    plan_keyed_records,
    validate_reducing,
)
from mrtools.errors import UsageError
lazy from mrtools.cli.filter_runner import run_filter
lazy from mrtools.operators.time_modifier import parse_duration
lazy from mrtools.planner.inputs import PlannedInputs
lazy from mrtools.planner.logical import REDUCER, LogicalPlan
lazy from mrtools.planner.step import StageConfig, StepConfig, build_filter_plan, build_step_plan
lazy from mrtools.planner.tables.binder import TableBinder
lazy from mrtools.planner.tables.grouping import GroupingConfig, build_group_by_plan, build_reduce_plan


class ReduceCommandConfig(NamedTuple):
    common: CommonConfig
    format: FormatConfig
    job: JobConfig
    key: tuple[str, ...]
    is_one_group: bool
    aggregates: tuple[str, ...]
    top: int | None
    round_digits: int | None
    is_running: bool
    pivot: str | None
    delay_seconds: int | None
    na: tuple[str, ...]
    expression: str | None

    def validate_options(self) -> None:
        check_exclusive({"-k": self.key, "--all": self.is_one_group})
        modes = {"--running": self.is_running, "--pivot": self.pivot, "--late": self.delay_seconds}
        for name, value in (("--top", self.top), ("-e", self.expression), ("-f", self.job.job_path)):
            check_exclusive(modes | {name: value})
        validate_reducing(self)

    def build_plan(self, inputs: PlannedInputs) -> LogicalPlan:
        table, is_table = detect_table(self, inputs, [self.pivot] if self.pivot else [])
        if (is_table or self.delay_seconds is not None) and not has_user_code(self):
            binder, config, output = (
                TableBinder(table, inputs),
                self.make_grouping_config(),
                self.common.make_output_config(),
            )
            if self.pivot:
                return build_group_by_plan(binder, config, StepConfig(rejects_path=table.rejects_path), output)
            return build_reduce_plan(binder, config, output)
        source, key = plan_keyed_records(self, table, is_table, inputs)
        if self.pivot:
            step = StepConfig(rejects_path=table.rejects_path, source=source)
            return build_step_plan(None, None, self.build_stage(), step)
        return build_filter_plan(REDUCER, self._replace(key=key).build_stage().prepend_stage(source))

    def build_stage(self) -> StageConfig:
        """For bare records."""
        stage = build_reducing_stage(self, REDUCER, () if self.is_one_group else parse_reducing_key(self.key))
        if self.is_running or self.pivot:
            reducer = StageConfig.from_spec(self.make_grouping_config().make_bare_spec())
            return reducer._replace(
                rejects_path=stage.rejects_path, has_default_key=stage.has_default_key and not self.pivot
            )
        if self.round_digits is not None:
            if not stage.spec:
                raise UsageError("--round applies to aggregates; in Python, call round()")
            stage = stage._replace(spec=stage.spec._replace(round_digits=self.round_digits))
        return stage._replace(top=self.top)

    def make_grouping_config(self) -> GroupingConfig:
        na = tuple(map(os.fsencode, self.na))
        config = GroupingConfig(
            self.key, self.aggregates or ("sum",), self.is_one_group, na, self.top, self.round_digits
        )
        return config._replace(is_running=self.is_running, pivot=self.pivot, delay_seconds=self.delay_seconds)


def _parse_delay(text: str) -> int:
    if (seconds := 0 if text == "0" else parse_duration(text)) is None:
        raise ValueError(f"{text!r} is not a duration such as 10s, 5m, 2h or 1d")
    return seconds


command = make_command(
    "mr-reduce",
    "Print one result for each key. Input must be grouped, as by mr-shuffle.",
    """
  mr-map book.txt | mr-shuffle | mr-reduce --top 10
  mr-shuffle -k 1,2 sales.tsv | mr-reduce -k 1,2 -a count,mean,p95 --na N/A
  tail -f access.log | mr-reduce --log -k time:minute,status -a count --late 10s
  mr-shuffle tags.tsv | mr-reduce -e '" ".join(sorted(set(values)))'
""",
    [
        KEY_OPTION,
        ALL_OPTION,
        make_option(
            "-a", "--aggregates", multiple=True, metavar="LIST", help=f"Of {NAMES}; mean:3 reads field 3 (default sum)."
        ),
        TOP_OPTION,
        ROUND_OPTION,
        *RESULT_OPTIONS,
        make_option(
            "--late",
            "delay_seconds",
            type=_parse_delay,
            metavar="DURATION",
            help="Take records out of order, and print each time window this long after it ends.",
        ),
        *SHARED_OPTIONS,
    ],
    ReduceCommandConfig,
)


def run_command(config: ReduceCommandConfig) -> None:
    run_filter("mr-reduce", config.build_plan, config.common, job_path=config.job.job_path)
