"""From mr-run's options and parsed stages to the plan of one step."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from mrtools.cli.reducing import has_column_names, has_user_code, parse_reducing_key
from mrtools.cli.run_config import RunCommandConfig
from mrtools.cli.stage_parser import ParsedStage, prefix_usage_errors
from mrtools.context import context
from mrtools.errors import UsageError
from mrtools.fields import KeyField, format_fields, parse_key
from mrtools.planner.inputs import PlannedInputs
from mrtools.planner.logical import COMBINER, MAPPER, REDUCER, LogicalPlan
from mrtools.planner.step import StageConfig, StepConfig, build_step_plan
lazy from mrtools.cli.map import MapCommandConfig
lazy from mrtools.cli.reduce import ReduceCommandConfig
lazy from mrtools.planner import mapper as mapper_planner
lazy from mrtools.planner.record_source import plan_record_source
lazy from mrtools.planner.tables.binder import TableBinder
lazy from mrtools.planner.tables.grouping import GroupingConfig, build_group_by_plan
lazy from mrtools.planner.tables.rows import TableSortConfig, build_conversion_plan, build_sort_plan, plan_bare_records
lazy from mrtools.planner.time_keys import parse_numbered_keys, truncate_shuffled_times


class RunPlanner:
    def __init__(self, config: RunCommandConfig, stages: Mapping[str, ParsedStage], inputs: PlannedInputs) -> None:
        self._config, self._stages, self.inputs = config, dict(stages), inputs
        self._output, self.step_config = config.common.make_output_config(), StepConfig()
        self._time_units: dict[int, str] = {}
        if (
            MAPPER in stages
            and not config.job_path
            and self._has_named_fields()
            and (numbered := parse_numbered_keys(*self._list_keys()))
        ):
            self._replace_keys(*numbered)
        self._uses_names = self._has_named_fields()
        if self._uses_names and (MAPPER in stages or config.job_path):
            raise UsageError(
                "the records that a mapper prints have no names; use field numbers after -m and with -f, "
                "or leave the mapper out, as in mr-run -k city -a sum:cost"
            )
        if (mapper := self._get_builtin_mapper()) is not None:
            with prefix_usage_errors("mr-map"):
                self.table = mapper.detect_format(inputs, self._output)
            return
        table = config.format.make_table_config(config.conditions, config.common.rejects_path)
        uses_endings = self._uses_names or bool(self._output.format or config.aggregates)
        self.table = inputs.detect_format(table, uses_endings or self._has_named_condition())

    def build_plan(self) -> LogicalPlan:
        plan = self._build_table_plan()
        if plan is None:
            source = self._plan_record_source()
            stages, self.step_config = self.build_stages(), self.make_step_config()._replace(source=source)
            config, reducer = self._config, stages.get(REDUCER)
            plan = build_step_plan(stages.get(MAPPER), stages.get(COMBINER), reducer, self.step_config)
            if self._time_units:
                table = config.format.make_table_config((), config.common.rejects_path)
                plan = truncate_shuffled_times(plan, self._time_units, table, reducer)
            plan = config.limits.make_shuffle_options(config.parts).rewrite_bare_plan(plan)
        if (
            plan.root.layout.is_pivot
            and (self._config.parts.partition_count or 1) > 1
            and self._config.parts.output_directory
        ):
            raise UsageError("--pivot makes one table, since its columns depend on all records; leave -p out")
        return plan._replace(params=dict(context.params))

    def build_stages(self) -> dict[str, StageConfig]:
        """By role, for bare records. This loads the user's Python."""
        config, stages = self._config, {role: stage.build_stage(self.table) for role, stage in self._stages.items()}
        if config.aggregates:
            spec = self._make_grouping_config().make_bare_spec()
            key = spec.key[: len(spec.key) - spec.is_pivot]
            words = [f"mr-reduce -a {spec}", f"-k {format_fields(key)}" if key else "--all"]
            words += ["--running"] * spec.is_running + [f"--pivot {config.pivot}"] * spec.is_pivot
            stages[REDUCER] = StageConfig.from_spec(spec)._replace(
                command=" ".join(words),
                top=config.top,
                has_default_key=not (config.key or config.is_one_group or config.pivot),
            )
        return stages

    def make_step_config(self) -> StepConfig:
        """For bare records. Its parameters include those that a stage's --step added."""
        config = self._config
        return StepConfig(
            parse_key(*config.key) if config.key else () if config.is_one_group else None,
            parse_reducing_key(config.parts.partition_by),
            config.parts.partition_count,
            bool(config.parts.output_directory),
            config.is_map_only,
            config.format.has_header,
            config.common.rejects_path,
            dict(context.params),
        )

    def _get_builtin_mapper(self) -> MapCommandConfig | None:
        mapper = self._stages[MAPPER].config if MAPPER in self._stages else None
        return mapper if mapper and isinstance(mapper, MapCommandConfig) else None

    def _has_named_condition(self) -> bool:
        return bool(self._config.conditions) and mapper_planner.has_column_names((), self._config.conditions, False)

    def _is_table(self) -> bool:
        """-H alone only drops the header, unless the output is a table anyway."""
        is_table_requested = bool(self._output.format or self._config.aggregates)
        return self._uses_names or self.table.needs_parsing or (self.table.input.has_header and is_table_requested)

    def _build_table_plan(self) -> LogicalPlan | None:
        """The plan, if the result is a table made of the input's columns."""
        config, parts, stages = self._config, self._config.parts, self._stages
        if config.is_map_only and (
            config.key or parts.partition_count or parts.partition_by or stages.keys() - {MAPPER}
        ):
            return None  # `build_step_plan` refuses these.
        if (mapper := self._get_builtin_mapper()) is not None and config.is_map_only:
            table = self.table._replace(rejects_path=self.table.rejects_path or config.common.rejects_path)
            return mapper.build_table_plan(table, self.inputs, self._output)
        if MAPPER in stages or COMBINER in stages or not self._is_table():
            return None
        step = StepConfig(partition_count=parts.partition_count, writes_parts=bool(parts.output_directory))
        step = step._replace(rejects_path=config.common.rejects_path)
        if config.aggregates:
            grouping = self._make_grouping_config()
            return build_group_by_plan(
                self._make_binder(), grouping, step, self._output, (), parts.partition_by, parts.split_by
            )
        if REDUCER in stages:
            reducer = stages[REDUCER].config
            if not (reducer and isinstance(reducer, ReduceCommandConfig)) or has_user_code(reducer):
                return None
            self.table = self.table._replace(rejects_path=reducer.common.rejects_path or self.table.rejects_path)
            grouping = reducer.make_grouping_config()
            return build_group_by_plan(
                self._make_binder(), grouping, step, self._output, config.key, parts.partition_by, parts.split_by
            )
        if config.is_map_only:
            return build_conversion_plan(self._make_binder(), self._output)
        partition_count = (parts.output_directory and parts.partition_count) or 1
        sort = TableSortConfig(
            config.key, parts.partition_by, partition_count, config.limits.make_shuffle_options(parts)
        )
        return build_sort_plan(self._make_binder(), sort, self._output)

    def _plan_record_source(self) -> StageConfig | None:
        """Names in keys become the numbers of the records' fields."""
        if self._get_builtin_mapper() is not None:
            return None
        if not self._uses_names:
            return plan_record_source(self.table, self.inputs)
        source, keys, time_units = plan_bare_records(self._make_binder(), *self._list_keys())
        self._replace_keys(keys, time_units)
        return source

    def _get_reducing_configs(self) -> dict[str, Any]:
        """By role, the configurations of the combiner and the reducer, if they are commands of ours."""
        return {role: stage.config for role, stage in self._stages.items() if role != MAPPER and stage.config}

    def _list_keys(self) -> list[Sequence[str]]:
        """Every option that names fields of the shuffled records, except those of aggregates."""
        config = self._config
        stage_keys = (each.key for each in self._get_reducing_configs().values())
        pivots = [
            text for each in (config, *self._get_reducing_configs().values()) if (text := getattr(each, "pivot", ""))
        ]
        return [config.key, config.parts.partition_by, config.limits.per, config.parts.split_by, pivots, *stage_keys]

    def _replace_keys(self, keys: Sequence[tuple[KeyField, ...]], time_units: dict[int, str]) -> None:
        """Replace each of `_list_keys` by field numbers."""
        key, partition_by, per, split_by, pivot, *stage_keys = (tuple(map(str, fields)) for fields in keys)
        config, self._time_units = self._config, time_units
        parts = config.parts._replace(partition_by=partition_by, split_by=split_by)
        self._config = config._replace(key=key, parts=parts, limits=config.limits._replace(per=per))
        if config.pivot:
            self._config = self._config._replace(pivot=",".join(pivot))
        for (role, stage_config), stage_key in zip(self._get_reducing_configs().items(), stage_keys, strict=True):
            changes = {"pivot": ",".join(pivot)} if getattr(stage_config, "pivot", None) else {}
            self._stages[role] = self._stages[role]._replace(config=stage_config._replace(key=stage_key, **changes))

    def _has_named_fields(self) -> bool:
        configs = [self._config, *self._get_reducing_configs().values()]
        keys = [text for texts in self._list_keys() for text in texts]
        return has_column_names(keys, [text for each in configs for text in each.aggregates])

    def _make_grouping_config(self) -> GroupingConfig:
        config, na = self._config, tuple(map(os.fsencode, self._config.na))
        grouping = GroupingConfig(
            config.key, config.aggregates, config.is_one_group, na, config.top, config.round_digits
        )
        return grouping._replace(is_running=config.is_running, pivot=config.pivot)

    def _make_binder(self) -> TableBinder:
        return TableBinder(self.table, self.inputs)
