"""Time modifiers in the keys of bare records: after a mapper, or before the user's code."""

from collections.abc import Iterable, Mapping, Sequence

from mrtools.columns.selectors import FieldSelector, parse_field_list
from mrtools.errors import UsageError
from mrtools.fields import KeyField
from mrtools.planner.inputs import TableConfig
from mrtools.planner.logical import MAPPER, SHUFFLE, Apply, Command, LogicalPlan, Node, Shuffle
from mrtools.planner.step import StageConfig
lazy from mrtools.operators.sort import Sort
lazy from mrtools.operators.truncate_times import TruncateTimes


def split_time_units(
    key_lists: Iterable[Sequence[tuple[int, FieldSelector]]],
) -> tuple[list[tuple[KeyField, ...]], dict[int, str]]:
    """Given each field's position and selector: the keys, and the time modifiers by position."""
    keys, units = [], dict[int, str | None]()
    for fields in key_lists:
        keys.append(tuple(KeyField(position, each.is_numeric, each.is_reversed) for position, each in fields))
        for position, selector in fields:
            if units.setdefault(position, selector.time_unit) != selector.time_unit:
                raise UsageError(
                    f"field {position + 1} of the records is in a key twice, but not with the same time modifier; "
                    "use one, or make a field for each, as in mr-map -k 1:hour,1"
                )
    return keys, {position: unit for position, unit in units.items() if unit}


def parse_numbered_keys(*text_lists: Sequence[str]) -> tuple[list[tuple[KeyField, ...]], dict[int, str]] | None:
    """Like `split_time_units`, for lists as typed. None if one has a name or a slice."""
    key_lists = []
    for texts in text_lists:
        fields = []
        for selector in (each for text in texts for each in parse_field_list(text, False, True, allows_time=True)):
            position = selector.reference.position if selector.reference else None
            if position is None or (selector.start, selector.stop) != (None, None):
                return None
            fields.append((position, selector))
        key_lists.append(fields)
    return split_time_units(key_lists)


def make_truncation(units: Mapping[int, str], table: TableConfig, keeps_text: bool = False) -> TruncateTimes:
    return TruncateTimes({position: table.make_time_modifier(unit) for position, unit in units.items()}, keeps_text)


def truncate_shuffled_times(
    plan: LogicalPlan, units: Mapping[int, str], table: TableConfig, reducer: StageConfig | None
) -> LogicalPlan:
    """A reducer of ours gets records with the truncated times. Otherwise they only set the order."""
    keeps_text = reducer is None or reducer.is_program
    if reducer and not keeps_text:
        aggregates = reducer.spec.aggregates if reducer.spec else ()
        values = {aggregate.field for aggregate in aggregates if aggregate.function.reads_field}
        for position in units:
            if position not in (reducer.key or ()) or position in values or (reducer.spec and reducer.spec.is_running):
                raise UsageError(
                    f"the reducer needs field {position + 1} whole, but the key truncates it; "
                    f"make a field for each, as in mr-map -k {position + 1}:{units[position]} -v {position + 1}"
                )
    operator, command = make_truncation(units, table, keeps_text), Command(SHUFFLE, rejects_path=table.rejects_path)

    def insert_truncation(node: Node) -> Node:
        if isinstance(node, Shuffle):
            sort = node.operator
            assert isinstance(sort, Sort)
            sort = Sort(sort.key, sort.limit, None, sort.requires_key_fields, outputs_raw_text=keeps_text)
            source = Apply(node.input, operator, command) if keeps_text else insert_truncation(node.input)
            return node._replace(input=source, operator=sort, command=command)
        if isinstance(node, Apply) and node.command.role != MAPPER:
            return node._replace(input=insert_truncation(node.input))
        return Apply(node, operator, command)

    return plan._replace(root=plan.root._replace(input=insert_truncation(plan.root.input)))
