"""mr-join."""

from __future__ import annotations  # NamedTuple would evaluate them, and so load the lazy imports.

import os
from typing import NamedTuple

import click

from mrtools.cli.format_options import FormatConfig
from mrtools.cli.options import CommonConfig, make_command, make_fields_option, make_flag, make_option
from mrtools.errors import UsageError
from mrtools.fields import has_only_numbers, parse_fields
lazy from mrtools.cli.filter_runner import run_filter
lazy from mrtools.columns.selectors import split_unquoted
lazy from mrtools.formats.registry import make_record_reader
lazy from mrtools.operators.join import Join as JoinOperator
lazy from mrtools.planner.inputs import PlannedInputs
lazy from mrtools.planner.logical import SHUFFLE, Command, Join, LogicalPlan, Scan, Write
lazy from mrtools.planner.output import ResultLayout
lazy from mrtools.planner.tables.binder import TableBinder
lazy from mrtools.planner.tables.join import TableJoinConfig, build_join_plan

_JOIN_TYPES = click.Choice(["inner", "left", "right", "full", "semi", "anti"])


class JoinCommandConfig(NamedTuple):
    common: CommonConfig
    format: FormatConfig
    key: tuple[str, ...]
    how: str
    keep: tuple[str, ...]
    prefix: str | None
    na: tuple[str, ...]
    is_unordered: bool

    def validate_options(self) -> None:
        if len(self.common.inputs) != 2 or self.common.inputs == ("-", "-"):
            raise UsageError("name two inputs, LEFT and RIGHT, of which one may be - for stdin")
        if self.how in ("semi", "anti") and (self.keep or self.prefix):
            raise UsageError(f"--how {self.how} prints no column of RIGHT, so it takes no --keep or --prefix")

    def build_plan(self, left: PlannedInputs, right: PlannedInputs) -> LogicalPlan:
        keys, names = self._split_key(), (self.common.inputs[0], self.common.inputs[1])
        has_column_names = not has_only_numbers(*keys[0], *keys[1], *self.keep)
        uses_endings = has_column_names or bool(self.common.output_format or self.prefix)
        table = self.format.make_table_config((), self.common.rejects_path)
        tables = [inputs.detect_format(table, uses_endings) for inputs in (left, right)]
        is_table = has_column_names or any(each.needs_parsing or each.input.has_header for each in tables)
        if self.prefix and not is_table:
            raise UsageError("--prefix renames columns, and these inputs have no names; use -H, or names in -k")
        if is_table or self.keep or self.na:
            null_values = (b"", *map(os.fsencode, self.na)) if is_table or self.na else ()
            config = TableJoinConfig(
                *keys, self.how, names, not self.is_unordered, self.keep, self.prefix or "", null_values
            )
            binders = TableBinder(tables[0], left), TableBinder(tables[1], right)
            return build_join_plan(*binders, config, self.common.make_output_config())
        left_key, right_key = (parse_fields(",".join(texts or ["1"])) for texts in keys)
        if len(left_key) != len(right_key):
            raise UsageError(
                f"-k names {len(left_key)} fields of LEFT and {len(right_key)} of RIGHT; pair each with one"
            )
        reader = make_record_reader(table.input)
        scans = Scan(reader, Command("left"), 0), Scan(reader, Command("right"), 1)
        operator = JoinOperator(left_key, right_key, self.how, not self.is_unordered)
        node = Join(*scans, operator, Command(SHUFFLE, rejects_path=self.common.rejects_path), names)
        return LogicalPlan(Write(node, layout=ResultLayout(has_columns=True)))

    def _split_key(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The fields of each side in `LEFT=RIGHT,BOTH`."""
        pairs = [split_unquoted(item, "=") for text in self.key for item in split_unquoted(text, ",")]
        for pair in pairs:
            if len(pair) > 2:
                raise UsageError(f'-k "{"=".join(pair)}": write LEFT=RIGHT, and a name that holds = in double quotes')
        return tuple(pair[0] for pair in pairs), tuple(pair[-1] for pair in pairs)


command = make_command(
    "mr-join",
    "Join two inputs by key. They need not be sorted or fit in memory.",
    """
  mr-join orders.tsv customers.tsv
  mr-map --csv -k id -v name users.csv | mr-join --how anti - banned.tsv
""",
    [
        make_fields_option("-k", "--key", help="The key's fields; LEFT=RIGHT pairs two that differ (default 1)."),
        make_option("--how", type=_JOIN_TYPES, default="inner", help="Which records to keep (default inner)."),
        make_fields_option("--keep", help="Print only these columns of RIGHT."),
        make_option("--prefix", metavar="TEXT", help="Put this before the name of each column of RIGHT."),
        make_option("--na", multiple=True, metavar="TEXT", help="A key that matches nothing, as an empty one."),
        make_flag("--unordered", "is_unordered", help="Keep LEFT's order, and stream it if RIGHT fits in memory."),
    ],
    JoinCommandConfig,
    operands="LEFT RIGHT",
)


def run_command(config: JoinCommandConfig) -> None:
    run_filter("mr-join", config.build_plan, config.common, operand_groups=[[name] for name in config.common.inputs])
