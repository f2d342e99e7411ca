"""Plans that output a table's rows: sorted, converted, or as bare records for the user's code."""

from collections.abc import Sequence
from typing import NamedTuple

from mrtools.columns.schema import Column, ColumnType
from mrtools.columns.selectors import FieldSelector
from mrtools.errors import JobError, UsageError
from mrtools.fields import KeyField
from mrtools.operators.base import Operator
from mrtools.operators.project import PassLines
from mrtools.operators.table_rows import ArrangeColumns
from mrtools.planner.logical import MAPPER, SHUFFLE, Command, LogicalPlan, Merge, Node, Shuffle, Write, apply_operators
from mrtools.planner.output import TYPED_FORMATS, OutputConfig, ResultLayout
from mrtools.planner.shuffle_rules import ShuffleOptions
from mrtools.planner.step import StageConfig, scan_stage
from mrtools.planner.tables.binder import TableBinder, get_first_field
from mrtools.planner.time_keys import split_time_units
lazy from mrtools.columns.sort_keys import SortKey
lazy from mrtools.operators.sort import MergeSorted, Sort


class TableSortConfig(NamedTuple):
    key: tuple[str, ...] = ()
    partition_by: tuple[str, ...] = ()
    partition_count: int = 1
    options: ShuffleOptions = ShuffleOptions()
    merges: bool = False


def build_sort_plan(binder: TableBinder, config: TableSortConfig, output: OutputConfig) -> LogicalPlan:
    options, selectors = config.options, binder.parse_fields(config.key, allows_order=True)
    partition_selectors = binder.parse_fields(config.partition_by)
    per_selectors, split_selectors = binder.parse_fields(options.per), binder.parse_fields(options.split_by)
    selectors = selectors or (split_selectors if binder.is_json else []) or [get_first_field(binder, "-k")]
    fields = binder.bind_key(selectors)
    per = [binder.bind_key_part(selector, selectors) for selector in per_selectors]
    has_groups = options.per or options.is_unique
    split_fields = [binder.bind_key_part(selector, selectors if has_groups else ()) for selector in split_selectors]
    partition_by = tuple(map(binder.bind_field, partition_selectors)) or (fields[0].position,)
    key = SortKey(fields, config.partition_count, partition_by)
    layout, indexes = _bind_rows(binder, output)
    stage = binder.build_stage(outputs_rows=True, counts_accepted=False)
    command = Command(SHUFFLE, rejects_path=stage.rejects_path)
    arguments = indexes, False, indexes is None
    node: Node
    if config.merges and key.partition_count == 1:
        node = Merge(scan_stage(stage, command), MergeSorted(key, options.limit, *arguments), command)
        options = ShuffleOptions()
    else:  # A stable sort of sorted inputs is their merge.
        node = Shuffle(scan_stage(stage, command), Sort(key, None, *arguments), command, len(fields))
    plan = LogicalPlan(Write(apply_operators(node, _project_columns(indexes), command), layout=layout))
    schema = layout.schema if binder.is_json else binder.source.schema  # For JSON that takes a pass over the input.
    names = [binder.get_partition_name(index, schema) for index in split_fields]
    return options.rewrite_plan(plan, per, split_fields, names)


def build_conversion_plan(binder: TableBinder, output: OutputConfig) -> LogicalPlan:
    """All rows that meet the conditions, in input order."""
    layout, indexes = _bind_rows(binder, output)
    return _build_map_plan(binder.build_stage(outputs_rows=True), _project_columns(indexes), layout)


def build_selection_plan(
    binder: TableBinder, keys: Sequence[str], values: Sequence[str], lower: bool, output: OutputConfig
) -> LogicalPlan:
    """`mr-map -k ... -v ...` in a format other than bare records."""
    key_selectors, value_selectors = binder.parse_fields(keys), binder.parse_fields(values)
    layout = binder.make_layout()
    layout = layout._replace(table_format=output.choose_format(layout))
    keeps_type = layout.table_format in TYPED_FORMATS
    indexes = [binder.bind_field(each, keeps_type=keeps_type, lower=lower) for each in key_selectors]
    is_number = not output.writes_decimal_commas(layout)  # Otherwise each value keeps its text.
    indexes += [binder.bind_field(each, is_number, keeps_type) for each in value_selectors]
    schema = binder.get_schema(indexes, layout.table_format)
    if not values:
        schema += (Column("count", ColumnType.INTEGER),)
    arrange = ArrangeColumns([[index] for index in indexes], constants=() if values else (b"1",))
    if binder.config.input.format != "csv":
        layout = layout._replace(separator=",")
    return _build_map_plan(binder.build_stage(), (arrange,), layout._replace(schema=schema))


class RecordStage(NamedTuple):
    stage: StageConfig
    keys: list[tuple[KeyField, ...]]
    time_units: dict[int, str]
    """The keys' time modifiers by position, which the caller applies."""


def plan_bare_records(binder: TableBinder, *field_lists: Sequence[str]) -> RecordStage:
    """A mapper that outputs each row as a bare record, and each list of fields as positions in those records."""
    lists = [binder.parse_fields(texts, allows_order=True) for texts in field_lists]
    source = binder.config.input
    is_tsv = source.format is None and source.delimiter in (None, "\t") and len(binder.source.inputs.sources) < 2
    columns = [] if is_tsv else binder.list_columns()
    if is_tsv or not columns:  # Rows pass as they are, however many fields each has.
        stage = binder.build_stage(counts_accepted=False)
        stage = stage._replace(operators=(*stage.operators[:-1], PassLines()))
    else:
        for column in columns:
            binder.bind_field(column)
        stage = binder.build_stage(outputs_bare_records=True)
    positions = {binder.get_column_identity(column): position for position, column in enumerate(columns)}

    def find_position(selector: FieldSelector) -> tuple[int, FieldSelector]:
        identity = binder.get_column_identity(selector)
        position = positions.get(identity) if columns else identity if isinstance(identity, int) else 0
        if position is None or (selector.start, selector.stop) != (None, None):
            raise UsageError(
                "before a program or Python, a key is whole top-level columns; select other fields with mr-map -k"
            )
        return position, selector

    return RecordStage(stage, *split_time_units([*map(find_position, selectors)] for selectors in lists))


def _bind_rows(binder: TableBinder, output: OutputConfig) -> tuple[ResultLayout, tuple[int, ...] | None]:
    """The result's layout, and its columns; None if the output can be the text of the input's rows."""
    layout, source = binder.make_layout(), binder.source
    format_name = output.choose_format(layout)
    if _should_keep_source_text(binder, output, layout):
        header = source.header.text + b"\n" if source.header else b""
        return layout._replace(schema=source.schema if output.names else None, source_header=header), None
    keeps_type = format_name in TYPED_FORMATS
    indexes = tuple(binder.bind_field(column, keeps_type=keeps_type) for column in binder.list_columns())
    if not indexes and format_name == "parquet":
        raise JobError("the input has no columns, and a Parquet file needs at least one")
    return layout._replace(schema=binder.get_schema(indexes, format_name)), indexes


def _should_keep_source_text(binder: TableBinder, output: OutputConfig, layout: ResultLayout) -> bool:
    format_name, is_chosen = output.choose_format(layout), output.choose_format(layout._replace(table_format="none"))
    match binder.config.input.format:
        case "json":
            return format_name in ("jsonl", "json") and not output.names
        case "csv":
            return format_name == "csv" and output.choose_separator(layout) == layout.separator
        case "log":
            return is_chosen == "none" and not output.names
        case None:
            return is_chosen == "none" or (format_name == "tsv" and layout.separator == "\t")
    return False


def _project_columns(indexes: tuple[int, ...] | None) -> tuple[Operator, ...]:
    return () if indexes is None else (ArrangeColumns([index] for index in indexes),)


def _build_map_plan(stage: StageConfig, operators: tuple[Operator, ...], layout: ResultLayout) -> LogicalPlan:
    command = Command(MAPPER, rejects_path=stage.rejects_path)
    return LogicalPlan(Write(apply_operators(scan_stage(stage, command), operators, command), layout=layout))
