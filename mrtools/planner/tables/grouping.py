"""Plans that aggregate a table: mr-reduce, mr-combine and the group-by of mr-run."""

from collections.abc import Sequence
from typing import NamedTuple

from mrtools.aggregates.functions import AggregateFunction, find_function
from mrtools.aggregates.spec import Aggregate, AggregateSpec, as_combiner, check_pivot, parse_aggregates
from mrtools.columns.schema import Column, ColumnReference, ColumnType, Schema
from mrtools.columns.selectors import FieldSelector, split_unquoted
from mrtools.errors import UsageError
from mrtools.fields import parse_fields, parse_key
from mrtools.operators.table_rows import ArrangeColumns
from mrtools.planner.logical import COMBINER, REDUCER, LogicalPlan
from mrtools.planner.output import TYPED_FORMATS, OutputConfig
from mrtools.planner.shuffle_rules import ShuffleOptions
from mrtools.planner.step import StageConfig, StepConfig, build_filter_plan, build_step_plan
from mrtools.planner.tables.binder import TableBinder, get_first_field
lazy from mrtools.operators.aggregate import CombineAggregate
lazy from mrtools.operators.aggregate.window import WindowAggregate

# Their result is one of the group's values, so it keeps the column's type.
_SELECTING_AGGREGATES = ("first", "last", "minstr", "maxstr", "mode")
# They do not compare values, so those can be JSON source text.
_POSITIONAL_AGGREGATES = ("first", "last")


class GroupingConfig(NamedTuple):
    key: tuple[str, ...]
    aggregates: tuple[str, ...]
    is_one_group: bool = False
    na: tuple[bytes, ...] = ()
    top: int | None = None
    round_digits: int | None = None
    is_running: bool = False
    pivot: str | None = None
    delay_seconds: int | None = None
    """--late."""

    def make_bare_spec(self) -> AggregateSpec:
        """For bare records, whose fields are numbers."""
        key = () if self.is_one_group else tuple(field.position for field in parse_key(*self.key or ["1"]))
        key += _get_pivot_field(parse_fields(self.pivot)) if self.pivot else ()
        spec = parse_aggregates(key, ",".join(self.aggregates), self.na)
        if is_pivot := bool(self.pivot):
            check_pivot(key, len(spec.aggregates))
        return spec._replace(
            round_digits=self.round_digits, is_table=is_pivot, is_running=self.is_running, is_pivot=is_pivot
        )


class _AggregateItem(NamedTuple):
    name: str
    selector: FieldSelector | None

    @property
    def function(self) -> AggregateFunction:
        return find_function(self.name)


class _Grouping:
    """A command's key and aggregates, parsed. The caller may parse further lists before it binds them."""

    def __init__(self, binder: TableBinder, config: GroupingConfig, allows_order: bool = False) -> None:
        self._binder, self._config = binder, config
        self.key = binder.parse_fields(config.key, allows_order)
        if not (self.key or config.is_one_group):
            self.key = [get_first_field(binder, "-k or --all")]
        self.pivot = [*_get_pivot_field(binder.parse_fields([config.pivot]))] if config.pivot else []
        self._items: list[_AggregateItem] = []
        for item in split_unquoted(",".join(config.aggregates), ","):
            name, colon, field = item.strip().partition(":")
            find_function(name)
            selectors: list[FieldSelector | None] = [*binder.parse_fields([field])] if colon else [None]
            self._items += [_AggregateItem(name, selector) for selector in selectors]

    def list_items(self) -> list[_AggregateItem]:
        """An aggregate that names no field reads the table's only column outside the key."""
        return [
            item._replace(selector=self._find_value_column(item.name))
            if item.selector is None and item.function.reads_field
            else item
            for item in self._items
        ]

    def build_reducer(self, key: tuple[int, ...], output: OutputConfig) -> StageConfig:
        """`key` is the bound fields of `self.key`, and then of `self.pivot`."""
        binder, config, layout = self._binder, self._config, self._binder.make_layout()
        format_name = output.choose_format(layout)
        is_typed, items = format_name in TYPED_FORMATS, self.list_items()
        aggregates = [
            Aggregate(item.name, _bind_value(binder, item, is_typed and item.name in _POSITIONAL_AGGREGATES))
            for item in items
        ]
        if self.pivot:
            check_pivot(key, len(items))
        if config.is_running:
            return self._build_running_reducer(key, tuple(aggregates), items, format_name)
        # JSON values are grouped by their plain text, as in every other format; a further aggregate keeps their type.
        choices, key_columns = [*range(len(key) + len(items))], list(key)
        for selector in self.key[config.delay_seconds is not None :] if is_typed else ():
            plain = binder.bind_field(selector, selector.is_numeric)
            if plain in key and (typed := binder.bind_field(selector, selector.is_numeric, keeps_type=True)) != plain:
                choices[key.index(plain)], key_columns[key.index(plain)] = len(key) + len(aggregates), typed
                aggregates.append(Aggregate("minstr", typed))
        value_fields = [aggregate.field for item, aggregate in zip(items, aggregates, strict=False) if item.selector]
        columns = iter(binder.get_schema([*key_columns, *value_fields], format_name))
        schema = tuple(next(columns) for _ in key)
        schema += tuple(_describe_result(item, next(columns) if item.selector else None) for item in items)
        spec = AggregateSpec(key, tuple(aggregates), config.na, round_digits=config.round_digits, is_table=True)
        stage = StageConfig.from_spec(spec._replace(is_pivot=bool(self.pivot)))
        stage = stage._replace(top=config.top, rejects_path=binder.config.rejects_path)
        arrange = (ArrangeColumns([index] for index in choices),) if len(aggregates) > len(items) else ()
        return stage._replace(final_operators=arrange, layout=layout._replace(schema=schema, is_pivot=bool(self.pivot)))

    def _build_running_reducer(
        self,
        key: tuple[int, ...],
        aggregates: tuple[Aggregate, ...],
        items: list[_AggregateItem],
        format_name: str | None,
    ) -> StageConfig:
        binder, config = self._binder, self._config
        fields = tuple(
            binder.bind_field(each, keeps_type=format_name in TYPED_FORMATS) for each in binder.list_columns()
        )
        schema = binder.get_schema(fields, format_name)
        for item, aggregate in zip(items, aggregates, strict=True):
            result = _describe_result(item, binder.get_schema([aggregate.field])[0] if item.selector else None)
            while result.name in (column.name for column in schema):
                result = result._replace(name=f"running_{result.name}")
            schema += (result,)
        spec = AggregateSpec(key, aggregates, config.na, round_digits=config.round_digits, is_table=True)
        stage = StageConfig.from_spec(spec._replace(is_running=True, record_fields=fields))
        return stage._replace(rejects_path=binder.config.rejects_path, layout=binder.make_layout(schema))

    def _find_value_column(self, name: str) -> FieldSelector:
        binder = self._binder
        if not binder.is_json:
            taken = {*map(binder.get_column_identity, self.key + self.pivot)}
            others = [column for column in binder.list_columns() if binder.get_column_identity(column) not in taken]
            if len(others) == 1:
                return others[0]
            if binder.source.schema is None:
                return FieldSelector(ColumnReference(None, min({*range(len(taken) + 1)} - taken)))
        raise UsageError(f'the table has no single column besides the key for "{name}"; name one, as in {name}:FIELD')


def build_reduce_plan(binder: TableBinder, config: GroupingConfig, output: OutputConfig) -> LogicalPlan:
    """For input that is grouped already."""
    grouping = _Grouping(binder, config)
    if config.delay_seconds is None:
        reducer = grouping.build_reducer(tuple(dict.fromkeys(map(binder.bind_field, grouping.key))), output)
    else:
        reducer = _build_window_reducer(binder, grouping, config.delay_seconds, output)
    return build_filter_plan(REDUCER, reducer.prepend_stage(binder.build_stage(counts_accepted=False)))


def _build_window_reducer(
    binder: TableBinder, grouping: _Grouping, delay_seconds: int, output: OutputConfig
) -> StageConfig:
    if not (grouping.key and (unit := grouping.key[0].time_unit)):
        raise UsageError("--late needs a time modifier on the first key field, as in -k time:minute")
    time_field = binder.bind_field(grouping.key[0]._replace(time_unit=None))
    reducer = grouping.build_reducer((time_field, *dict.fromkeys(map(binder.bind_field, grouping.key[1:]))), output)
    assert reducer.spec and reducer.layout.schema
    operator = WindowAggregate(reducer.spec, binder.config.make_time_modifier(unit), delay_seconds)
    time_column, *others = reducer.layout.schema
    layout = reducer.layout._replace(schema=(Column(time_column.name), *others))
    return reducer._replace(operators=(operator,), layout=layout)


def build_group_by_plan(
    binder: TableBinder,
    config: GroupingConfig,
    step: StepConfig,
    output: OutputConfig,
    sort_key: tuple[str, ...] = (),
    partition_by: tuple[str, ...] = (),
    split_by: tuple[str, ...] = (),
) -> LogicalPlan:
    """A `sort_key` starts with the groups' fields, and orders the rows of each."""
    grouping = _Grouping(binder, config, allows_order=True)
    sort_selectors, partition_selectors = binder.parse_fields(sort_key, True), binder.parse_fields(partition_by)
    split_selectors = binder.parse_fields(split_by)
    group = binder.bind_key(grouping.key)
    split_fields = [binder.bind_key_part(selector, grouping.key) for selector in split_selectors]
    step = step._replace(
        key=binder.bind_key(sort_selectors) or group, partition_by=tuple(map(binder.bind_field, partition_selectors))
    )
    key = (*(field.position for field in group), *map(binder.bind_field, grouping.pivot))
    reducer = grouping.build_reducer(key, output)
    plan = build_step_plan(binder.build_stage(), None, reducer, step)
    names = [column.name for column in binder.get_schema(split_fields)]
    # A key column holds the modified value, as the directory does. With --running the rows hold the original one.
    schema = reducer.layout.schema or ()
    for position, name in enumerate(names):
        if config.is_running or sum(column.name == name for column in schema) > 1:
            names[position] = binder.get_partition_name(split_fields[position], schema)
    return ShuffleOptions(split_by=split_by).rewrite_plan(plan, (), split_fields, names)


def build_combine_plan(
    binder: TableBinder, config: GroupingConfig, flush_seconds: float | None, output: OutputConfig
) -> LogicalPlan:
    """The columns in use keep their names and their order, so that a reducer can take the result for the table."""
    grouping = _Grouping(binder, config)
    layout, items = binder.make_layout(), grouping.list_items()
    format_name = output.choose_format(layout)
    is_typed = format_name in TYPED_FORMATS
    uses = [(selector, False) for selector in grouping.key]
    uses += [(item.selector, item.function.is_numeric) for item in items if item.selector]
    positions = [binder.get_column_identity(selector) for selector, _ in uses]
    if all(isinstance(position, int) for position in positions):
        uses = [use for _, use in sorted(zip(positions, uses, strict=True), key=lambda pair: pair[0])]  # type: ignore[arg-type,return-value]
        if not binder.source.has_names and (lost := min({*range(len(uses) + 1)} - {*positions})) < len({*positions}):
            raise UsageError(f"field {lost + 1} would be lost; put it in -k, or give it an aggregate")
    indexes = [binder.bind_field(selector, is_number, is_typed and not is_number) for selector, is_number in uses]
    key = tuple(binder.bind_field(selector, keeps_type=is_typed) for selector in grouping.key)
    aggregates = [
        Aggregate(item.name, _bind_value(binder, item, not item.function.is_numeric and is_typed)) for item in items
    ]
    spec = as_combiner(AggregateSpec(key, tuple(aggregates), config.na))
    schema: Schema = tuple(
        Column(column.name, ColumnType.DECIMAL) if index in spec.numeric_fields else column
        for index, column in enumerate(binder.get_schema(range(max(indexes) + 1), format_name))
    )
    stage = StageConfig((CombineAggregate(spec, flush_seconds),), layout=layout._replace(schema=schema))
    return build_filter_plan(COMBINER, stage.prepend_stage(binder.build_stage(counts_accepted=False)))


def _get_pivot_field[T](fields: Sequence[T]) -> tuple[T]:
    if len(fields) != 1:
        raise UsageError(f"--pivot takes one field, but got {len(fields)}; put the others in -k")
    return (fields[0],)


def _bind_value(binder: TableBinder, item: _AggregateItem, keeps_type: bool) -> int:
    return binder.bind_field(item.selector, item.function.is_numeric, keeps_type) if item.selector else 0


def _describe_result(item: _AggregateItem, value: Column | None) -> Column:
    if value is None:
        return Column(item.name, item.function.result_type)
    name = f"{item.name}_{value.name}"
    return value._replace(name=name) if item.name in _SELECTING_AGGREGATES else Column(name, item.function.result_type)
