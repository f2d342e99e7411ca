"""The logical plan of one step: mapper, combiner, shuffle and reducer, checked against each other before any work."""

from __future__ import annotations  # NamedTuple would evaluate them, and so load the lazy imports.

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from mrtools.columns.schema import Column, ColumnType
from mrtools.errors import UsageError
from mrtools.formats.base import Reader, TextReader
from mrtools.operators.base import Operator
from mrtools.planner.logical import (
    COMBINER,
    MAPPER,
    REDUCER,
    SHUFFLE,
    Apply,
    Command,
    LogicalPlan,
    Node,
    Scan,
    Shuffle,
    Write,
    apply_operators,
)
from mrtools.planner.output import ResultLayout
lazy from mrtools.aggregates.spec import COMBINABLE, AggregateSpec, as_combiner, parse_aggregates
lazy from mrtools.columns.sort_keys import SortKey
lazy from mrtools.fields import KeyField, format_fields
lazy from mrtools.formats.registry import InputConfig, make_record_reader
lazy from mrtools.operators.aggregate import CombineAggregate, RoundResults, RunningAggregate, SortedAggregate
lazy from mrtools.operators.field_check import DeferOutput, FieldCheck
lazy from mrtools.operators.python_udf.reducer import PythonCombiner, PythonReducer
lazy from mrtools.operators.sort import Sort, ValidateSortKey
lazy from mrtools.operators.subprocess import Subprocess
lazy from mrtools.operators.top_k import TopK
lazy from mrtools.planner.mapper import MapperPlan


class StageConfig(NamedTuple):
    """A step's mapper, combiner or reducer."""

    operators: tuple[Operator, ...]
    command: str = ""
    """The stage as it would be typed in a pipe."""
    rejects_path: str | None = None
    reader: Reader | None = None
    """A built-in or Python mapper's."""
    key: tuple[int, ...] | None = None
    """The key fields of a mapper's output, or those that a combiner or reducer groups by. None for a program."""
    spec: AggregateSpec | None = None
    """A built-in combiner's or reducer's."""
    field_check: FieldCheck | None = None
    """A combiner's or reducer's, unless it is a program."""
    top: int | None = None
    has_default_key: bool = False
    """Whether this is a reducer whose key the user did not specify."""
    final_operators: tuple[Operator, ...] = ()
    """A built-in reducer's, after `top` and the rounding."""
    layout: ResultLayout = ResultLayout()

    @staticmethod
    def from_program(command: str, reads_whole_file: bool = False) -> StageConfig:
        return StageConfig((Subprocess(command, reads_whole_file),), command)

    @staticmethod
    def from_mapper(plan: MapperPlan) -> StageConfig:
        return StageConfig(plan.operators, reader=plan.reader, key=tuple(range(plan.key_width)), layout=plan.layout)

    @staticmethod
    def from_aggregates(
        role: str, text: str, key: tuple[int, ...], na: tuple[bytes, ...] = (), flush_seconds: float | None = None
    ) -> StageConfig:
        spec = parse_aggregates(key, text, na)
        if role == REDUCER:
            return StageConfig.from_spec(spec)
        operator = CombineAggregate(as_combiner(spec), flush_seconds)
        types = {aggregate.field: aggregate.function.result_type for aggregate in spec.aggregates}
        schema = tuple(Column("", types.get(field, ColumnType.TEXT)) for field in spec.used_fields)
        layout = ResultLayout(has_columns=True, schema=schema)
        return StageConfig((operator,), key=key, spec=operator.spec, field_check=operator.field_check, layout=layout)

    @staticmethod
    def from_spec(spec: AggregateSpec) -> StageConfig:
        """A built-in reducer."""
        operator = RunningAggregate(spec) if spec.is_running else SortedAggregate(spec)
        results = (Column("", each.function.result_type) for each in spec.aggregates)
        schema = (*(Column(f"{field + 1}" * spec.is_pivot) for field in spec.key), *results)
        layout = ResultLayout(has_columns=True, schema=None if spec.is_running else schema, is_pivot=spec.is_pivot)
        field_check = None if spec.is_table else operator.field_check  # A table's reader has checked its fields.
        return StageConfig((operator,), key=spec.key, spec=spec, field_check=field_check, layout=layout)

    @staticmethod
    def from_function(
        role: str,
        function: Callable[..., Any],
        key: tuple[int, ...],
        yields_values: bool = False,
        flush_seconds: float | None = None,
    ) -> StageConfig:
        operator = (
            PythonReducer(function, key, yields_values)
            if role == REDUCER
            else PythonCombiner(function, key, yields_values, flush_seconds)
        )
        return StageConfig((operator,), key=key, field_check=operator.field_check)

    @property
    def is_program(self) -> bool:
        return self.key is None

    def prepend_stage(self, source: StageConfig) -> StageConfig:
        """This stage, reading its input as `source` does."""
        operators, rejects_path = (*source.operators, *self.operators), self.rejects_path or source.rejects_path
        return self._replace(operators=operators, reader=source.reader, rejects_path=rejects_path)


class StepConfig(NamedTuple):
    """What the user says about a step, besides its stages."""

    key: tuple[KeyField, ...] | None = None
    partition_by: tuple[int, ...] | None = None
    partition_count: int | None = None
    writes_parts: bool = False
    is_map_only: bool = False
    has_header: bool = False
    rejects_path: str | None = None
    params: Mapping[str, Any] = frozendict()
    requires_key_fields: bool = True
    """False if the user did not specify `key`, so that records need not have its fields."""
    source: StageConfig | None = None
    """Makes bare records of the input, for a mapper that has no reader or in place of a mapper."""


def build_filter_plan(role: str, stage: StageConfig) -> LogicalPlan:
    """The plan of mr-map, mr-combine or mr-reduce."""
    command = _make_command(role, stage, stage.rejects_path)
    scan = Scan(stage.reader or TextReader(), command)
    if stage.field_check:
        stage = stage._replace(operators=(*stage.operators, DeferOutput(stage.field_check)))
    return LogicalPlan(Write(_append_stage(scan, stage, command), layout=stage.layout))


def scan_stage(stage: StageConfig, command: Command, input_index: int = 0) -> Scan | Apply:
    """The stage's reader, followed by its operators."""
    node: Scan | Apply = Scan(stage.reader or TextReader(), command, input_index)
    for operator in stage.operators:
        node = Apply(node, operator, command)
    return node


def build_step_plan(
    mapper: StageConfig | None, combiner: StageConfig | None, reducer: StageConfig | None, config: StepConfig
) -> LogicalPlan:
    if config.is_map_only and (combiner or reducer or config.key or config.partition_count or config.partition_by):
        raise UsageError("--map-only skips the shuffle, so it takes no combiner, reducer, -k, -p or --partition-by")
    if mapper and mapper.key and reducer and reducer.has_default_key and not config.key:
        _check_default_key(len(mapper.key), reducer)
    if combiner and reducer and reducer.spec:
        check_combiner(combiner, reducer.spec)
        if combiner.spec:
            # A built-in reducer combines by itself, and this combiner has been shown to change nothing.
            spec = reducer.spec._replace(na=(*reducer.spec.na, *combiner.spec.na))
            rejects_path = reducer.rejects_path or combiner.rejects_path
            reducer = reducer._replace(operators=(SortedAggregate(spec),), spec=spec, rejects_path=rejects_path)
            combiner = None
    node = _build_mapper(mapper, config)
    if not config.is_map_only:
        node = _build_shuffle(node, combiner, reducer, config)
    if reducer:
        node = _append_stage(node, reducer, _make_command(REDUCER, reducer, config.rejects_path))
    last_stage = reducer or combiner or mapper
    return LogicalPlan(Write(node, layout=last_stage.layout if last_stage else ResultLayout()), config.params)


def build_partition_plan(config: StepConfig) -> LogicalPlan:
    """A step that only divides its input into parts, each in the input's order."""
    key = SortKey((), config.partition_count or 1, config.partition_by or (0,))
    return LogicalPlan(Write(Shuffle(Scan(TextReader()), Sort(key), Command(SHUFFLE), 0)), config.params)


def check_combiner(combiner: StageConfig, reducer: AggregateSpec) -> None:
    """Refuse a combiner after which a built-in aggregate would depend on how often it ran."""
    if reducer.is_running:
        raise UsageError("--running prints every record, which a combiner would merge; leave the combiner (-c) out")
    for aggregate in reducer.aggregates:
        if combiner.spec:
            is_safe = aggregate in combiner.spec.aggregates and set(reducer.key) <= set(combiner.spec.key)
        else:
            is_safe = aggregate.name in COMBINABLE
        if not is_safe:
            raise UsageError(
                f"the combiner would change the reducer's {aggregate.name}; leave the combiner (-c) out, "
                "since mr-run combines built-in aggregates by itself"
            )


def _make_command(role: str, stage: StageConfig, default_rejects_path: str | None) -> Command:
    return Command(role, stage.command, None if stage.is_program else stage.rejects_path or default_rejects_path)


def _append_stage(node: Node, stage: StageConfig, command: Command) -> Node:
    node = apply_operators(node, stage.operators, command)
    spec = stage.spec
    if stage.top is not None:
        column_count = len(spec.key) + len(spec.aggregates) if spec and spec.is_table else None
        node = Apply(node, TopK(stage.top, len(stage.key or ()), column_count), command)
    if spec and spec.round_digits is not None and not spec.is_running:
        node = Apply(node, RoundResults(spec), command)
    return apply_operators(node, stage.final_operators, command)


def _build_mapper(mapper: StageConfig | None, config: StepConfig) -> Node:
    command = _make_command(MAPPER, mapper, config.rejects_path) if mapper else Command(MAPPER)
    source_operators: tuple[Operator, ...] = ()
    if mapper and mapper.reader:
        reader = mapper.reader
    elif config.source and config.source.reader:
        reader, source_operators = config.source.reader, config.source.operators
        command = command._replace(rejects_path=config.source.rejects_path)
    else:
        reader = make_record_reader(InputConfig(has_header=True)) if config.has_header else TextReader()
    node = apply_operators(Scan(reader, command, has_header=config.has_header), source_operators, command)
    return _append_stage(node, mapper, command) if mapper else node


def _build_shuffle(node: Node, combiner: StageConfig | None, reducer: StageConfig | None, config: StepConfig) -> Node:
    group = reducer.key if reducer else None
    fields = tuple(map(KeyField, group or (0,))) if config.key is None else config.key
    is_pivot = reducer is not None and reducer.layout.is_pivot
    if is_pivot and group:  # Its field follows those of the output's rows.
        fields = tuple(field for field in fields if field.position != group[-1])
        fields = (*fields[: len(group) - 1], KeyField(group[-1]), *fields[len(group) - 1 :])
    if group is not None:
        _check_groups(group, fields, config.partition_by or (), combiner)
    # Partitions matter only where they show: in what a program reads, or in parts. A ranking, total or pivot has one.
    has_one_result = reducer is not None and (reducer.top is not None or group == () or is_pivot)
    is_partitioned = (reducer and reducer.is_program) or (config.writes_parts and not has_one_result)
    key = SortKey(
        fields,
        (is_partitioned and config.partition_count) or 1,
        config.partition_by or tuple(field.position for field in fields[:1]),
    )
    is_numeric = config.requires_key_fields and any(field.is_numeric for field in fields)
    command = Command(SHUFFLE, rejects_path=config.rejects_path if is_numeric else None)
    if combiner:
        combiner_command = _make_command(COMBINER, combiner, config.rejects_path)
        if combiner.is_program:  # As on Hadoop, it reads each task's records in sorted order.
            local_sort = Sort(SortKey(fields), requires_key_fields=False)
            node = Apply(node, ValidateSortKey(local_sort), command) if is_numeric else node
            node = Apply(node, local_sort, combiner_command)
        node = _append_stage(node, combiner, combiner_command)
    sort = Sort(key, requires_key_fields=config.requires_key_fields)
    return Shuffle(node, sort, command, len(fields if group is None else group), group is not None)


def _check_default_key(key_width: int, reducer: StageConfig) -> None:
    """The reducer groups by field 1, which is probably unintended after a mapper with several key fields."""
    named_fields = reducer.spec.named_fields if reducer.spec else ()
    if key_width > 1 and not any(0 < field < key_width for field in named_fields):
        fields = format_fields(tuple(range(key_width)))
        raise UsageError(
            f"the mapper's key has {key_width} fields, but the reducer's key is not specified; "
            f"write mr-reduce -k {fields} to group by all of them, or mr-reduce -k 1 to group by the first "
            f'(in a job file: Step(group="{fields}") or Step(group="1"))'
        )


def _check_groups(
    group: tuple[int, ...], key: tuple[KeyField, ...], partition_by: tuple[int, ...], combiner: StageConfig | None
) -> None:
    group_text = format_fields(group)
    if {field.position for field in key[: len(group)]} != set(group):
        raise UsageError(
            f"the sort key (field {format_fields(key)}) would split the reducer's groups (field {group_text}); "
            "give mr-reduce the same -k as mr-run, or start the sort key with the reducer's key"
        )
    if group and not set(partition_by) <= set(group):
        raise UsageError(
            f"--partition-by would split the reducer's groups; name only fields of their key, {group_text}"
        )
    if combiner and combiner.key is not None and not set(group) <= set(combiner.key):
        raise UsageError(f"the combiner would mix the reducer's groups; give it -k {group_text}")
