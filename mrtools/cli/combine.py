"""mr-combine."""

from __future__ import annotations  # NamedTuple would evaluate them, and so load the lazy imports.

import os
from typing import NamedTuple

from mrtools.cli.format_options import FormatConfig
from mrtools.cli.options import CommonConfig, JobConfig, make_command, make_option, parse_seconds
from mrtools.cli.reducing import (
    KEY_OPTION,
    SHARED_OPTIONS,
    build_reducing_stage,
    detect_table,
    has_user_code,
    parse_reducing_key,
    plan_keyed_records,
    validate_reducing,
)
lazy from mrtools.cli.filter_runner import run_filter
lazy from mrtools.planner.inputs import PlannedInputs
lazy from mrtools.planner.logical import COMBINER, LogicalPlan
lazy from mrtools.planner.step import StageConfig, build_filter_plan
lazy from mrtools.planner.tables.binder import TableBinder
lazy from mrtools.planner.tables.grouping import GroupingConfig, build_combine_plan


class CombineCommandConfig(NamedTuple):
    common: CommonConfig
    format: FormatConfig
    job: JobConfig
    key: tuple[str, ...]
    aggregates: tuple[str, ...]
    na: tuple[str, ...]
    expression: str | None
    flush_seconds: float | None

    def validate_options(self) -> None:
        validate_reducing(self)

    def build_plan(self, inputs: PlannedInputs) -> LogicalPlan:
        table, is_table = detect_table(self, inputs)
        if is_table and not has_user_code(self):
            config = GroupingConfig(self.key, self.aggregates or ("sum",), na=tuple(map(os.fsencode, self.na)))
            binder = TableBinder(table, inputs)
            return build_combine_plan(binder, config, self.flush_seconds, self.common.make_output_config())
        source, key = plan_keyed_records(self, table, is_table, inputs)
        return build_filter_plan(COMBINER, self._replace(key=key).build_stage().prepend_stage(source))

    def build_stage(self) -> StageConfig:
        """For bare records."""
        return build_reducing_stage(self, COMBINER, parse_reducing_key(self.key), self.flush_seconds)


command = make_command(
    "mr-combine",
    "Shrink records before the shuffle. Input may come in any order; a key may come out more than once.",
    """
  mr-map book.txt | mr-combine | mr-shuffle | mr-reduce
  tail -f access.log | mr-map -d ' ' -k 9 | mr-combine --every 10
""",
    [
        KEY_OPTION,
        make_option(
            "-a", "--aggregates", multiple=True, metavar="LIST", help="One of sum min max first last per value field."
        ),
        *SHARED_OPTIONS,
        make_option(
            "--every",
            "flush_seconds",
            type=parse_seconds,
            metavar="SECONDS",
            help="Also flush this often, for live streams.",
        ),
    ],
    CombineCommandConfig,
)


def run_command(config: CombineCommandConfig) -> None:
    run_filter("mr-combine", config.build_plan, config.common, job_path=config.job.job_path)
