"""Plans a join of two tables, and names its columns."""

from collections.abc import Sequence
from typing import NamedTuple

lazy import pyarrow

from mrtools.columns.schema import Column, ColumnType, Schema
from mrtools.columns.selectors import FieldSelector
from mrtools.errors import UsageError
from mrtools.formats.column_names import normalize_name
from mrtools.operators.join import Join as JoinOperator
from mrtools.operators.table_rows import ArrangeColumns
from mrtools.planner.logical import SHUFFLE, Apply, Command, Join, LogicalPlan, Write
from mrtools.planner.output import TYPED_FORMATS, OutputConfig
from mrtools.planner.step import scan_stage
from mrtools.planner.tables.binder import TableBinder, get_first_field

_CLASH_PREFIX = "right_"


class TableJoinConfig(NamedTuple):
    left_key: tuple[str, ...]
    right_key: tuple[str, ...]
    how: str
    input_names: tuple[str, str]
    is_ordered: bool = True
    keep: tuple[str, ...] = ()
    prefix: str = ""
    null_values: tuple[bytes, ...] = ()


class _Side:
    def __init__(
        self,
        binder: TableBinder,
        key: Sequence[FieldSelector],
        values: Sequence[FieldSelector],
        format_name: str | None,
    ) -> None:
        is_typed = format_name in TYPED_FORMATS
        self.key = tuple(map(binder.bind_field, key))
        value_fields = [binder.bind_field(selector, keeps_type=is_typed) for selector in values]
        # JSON keys are matched by their plain text, and their source text is carried along as further values.
        typed_key = [binder.bind_field(selector, keeps_type=is_typed) for selector in key]
        self._carried = [index for index in typed_key if index not in self.key]
        self._typed_key = typed_key
        self.value_fields = (*value_fields, *self._carried)
        schema = binder.get_schema([*typed_key, *value_fields], format_name)
        self.key_columns, self.value_columns = schema[: len(key)], schema[len(key) :]

    def locate_key(self, key_index: int, first_value: int) -> int:
        """Where the join's output has this side's form of a key field, given where it has this side's first value."""
        if (field := self._typed_key[key_index]) not in self._carried:
            return key_index
        return first_value + len(self.value_columns) + self._carried.index(field)


def build_join_plan(
    left: TableBinder, right: TableBinder, config: TableJoinConfig, output: OutputConfig
) -> LogicalPlan:
    left_key = left.parse_fields(config.left_key) or [get_first_field(left, "-k")]
    right_key = right.parse_fields(config.right_key) or [get_first_field(right, "-k")]
    kept = right.parse_fields(config.keep)
    if len(left_key) != len(right_key):
        raise UsageError(f"-k names {len(left_key)} fields of LEFT and {len(right_key)} of RIGHT; pair each with one")
    has_pairs = config.how not in ("semi", "anti")
    layout = left.make_layout()
    format_name = output.choose_format(layout)
    sides = (
        _Side(left, left_key, _list_other_columns(left, left_key), format_name),
        _Side(right, right_key, (kept or _list_other_columns(right, right_key)) if has_pairs else (), format_name),
    )
    left_start, right_start = len(left_key), len(left_key) + len(sides[0].value_fields)
    choices: list[list[int]] = []
    key_columns: list[Column] = []
    for index, (column, right_column) in enumerate(zip(sides[0].key_columns, sides[1].key_columns, strict=True)):
        fields = [sides[0].locate_key(index, left_start), sides[1].locate_key(index, right_start)]
        if config.how == "right":
            column, fields = right_column._replace(name=column.name), fields[1:]
        elif config.how != "full":
            fields = fields[:1]
        elif (column := _merge_columns(column, right_column)).type is ColumnType.TEXT:
            fields = [index]
        choices.append(fields)
        key_columns.append(column)
    for side, start in zip(sides, (left_start, right_start), strict=True):
        choices += [[start + index] for index in range(len(side.value_columns))]
    schema = _append_renamed((*key_columns, *sides[0].value_columns), sides[1].value_columns, config.prefix)
    has_names = layout.has_names and (right.source.has_names or not sides[1].value_columns)
    operator = JoinOperator(
        sides[0].key,
        sides[1].key,
        config.how,
        config.is_ordered,
        (sides[0].value_fields, sides[1].value_fields),
        config.null_values,
    )
    scans = (
        scan_stage(binder.build_stage(), Command(role, rejects_path=binder.config.rejects_path), input_index)
        for input_index, (role, binder) in enumerate((("left", left), ("right", right)))
    )
    command = Command(SHUFFLE)
    node = Apply(
        Join(next(scans), next(scans), operator, command, config.input_names), ArrangeColumns(choices), command
    )
    return LogicalPlan(Write(node, layout=layout._replace(schema=schema, has_names=has_names)))


def _list_other_columns(binder: TableBinder, key: Sequence[FieldSelector]) -> list[FieldSelector]:
    """A column of which the key has only a part is among them."""
    whole = {binder.get_column_identity(selector) for selector in key if selector == FieldSelector(selector.reference)}
    return [column for column in binder.list_columns() if binder.get_column_identity(column) not in whole]


def _merge_columns(left: Column, right: Column) -> Column:
    """A key column that holds the values of both sides: as text, unless they have one type or both are integers."""
    if left[1:] == right[1:]:
        return left
    if all(
        column.arrow_type is not None and pyarrow.types.is_signed_integer(column.arrow_type) for column in (left, right)
    ):
        return Column(left.name, ColumnType.INTEGER)
    if {left.type, right.type} == {ColumnType.JSON, ColumnType.ARROW}:
        source, typed = (left, right) if left.type is ColumnType.JSON else (right, left)
        if source.arrow_type is None and pyarrow.types.is_integer(typed.arrow_type):  # Their text is JSON too.
            return Column(left.name, ColumnType.JSON)
    return Column(left.name)


def _append_renamed(schema: Schema, right_columns: Schema, prefix: str) -> Schema:
    taken = {normalize_name(column.name) for column in schema}
    right_names = {normalize_name(prefix + column.name) for column in right_columns}
    for column in right_columns:
        name = prefix + column.name
        if normalize_name(name) in taken:
            while normalize_name(name) in taken | right_names:
                name = _CLASH_PREFIX + name
        taken.add(normalize_name(name))
        schema += (column._replace(name=name),)
    return schema
