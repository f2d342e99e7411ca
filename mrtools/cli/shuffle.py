"""mr-shuffle."""

from __future__ import annotations  # NamedTuple would evaluate them, and so load the lazy imports.

from typing import NamedTuple

from mrtools.cli.format_options import FormatConfig
from mrtools.cli.options import (
    LIMIT_OPTIONS,
    PARTS_OPTIONS,
    SORT_KEY_OPTION,
    CommonConfig,
    LimitConfig,
    PartsConfig,
    check_required,
    make_command,
    make_flag,
)
from mrtools.fields import has_only_numbers, parse_fields, parse_key
lazy from mrtools.cli.filter_runner import run_filter
lazy from mrtools.columns.sort_keys import SortKey
lazy from mrtools.formats.registry import make_record_reader
lazy from mrtools.operators.sort import MergeSorted, Sort
lazy from mrtools.planner.inputs import PlannedInputs
lazy from mrtools.planner.logical import SHUFFLE, Command, LogicalPlan, Merge, Node, Scan, Shuffle, Write
lazy from mrtools.planner.tables.binder import TableBinder
lazy from mrtools.planner.tables.rows import TableSortConfig, build_sort_plan


class ShuffleCommandConfig(NamedTuple):
    common: CommonConfig
    format: FormatConfig
    parts: PartsConfig
    key: tuple[str, ...]
    limits: LimitConfig
    merges: bool

    def validate_options(self) -> None:
        parts = self.parts
        parts.validate_options(self.common)
        self.limits.validate_options(parts)
        check_required("-p", parts.partition_count, "--output-dir", parts.output_directory)
        check_required("--partition-by", parts.partition_by, "-p", parts.partition_count)

    def build_plan(self, inputs: PlannedInputs) -> LogicalPlan:
        partition_count, partition_by = self.parts.partition_count or 1, self.parts.partition_by
        options, output = self.limits.make_shuffle_options(self.parts), self.common.make_output_config()
        has_column_names = not has_only_numbers(*self.key, *partition_by, *options.per, *options.split_by)
        merges = self.merges and options.allows_merge  # A stable sort of sorted inputs is their merge.
        table = self.format.make_table_config((), self.common.rejects_path)
        table = inputs.detect_format(table, has_column_names or bool(output.format))
        if has_column_names or table.needs_parsing or table.input.has_header:
            config = TableSortConfig(self.key, partition_by, partition_count, options, merges)
            return build_sort_plan(TableBinder(table, inputs), config, output)
        fields = parse_key(*self.key or ["1"])
        key = SortKey(
            fields, partition_count, parse_fields(",".join(partition_by)) if partition_by else (fields[0].position,)
        )
        command = Command(SHUFFLE, rejects_path=self.common.rejects_path)
        scan = Scan(make_record_reader(table.input), command)
        if not merges:
            return options.rewrite_bare_plan(LogicalPlan(Write(Shuffle(scan, Sort(key), command, len(fields)))))
        node: Node = Merge(scan, MergeSorted(key._replace(partition_count=1), options.limit), command)
        if key.partition_count > 1:
            node = Shuffle(node, Sort(key._replace(fields=())), command, 0)
        return LogicalPlan(Write(node))


command = make_command(
    "mr-shuffle",
    "Sort records by key, as unsigned bytes. Equal keys keep their input order.",
    """
  mr-map book.txt | mr-shuffle | mr-reduce
  mr-shuffle -k 2nr,1 --limit 10 counts.tsv
  mr-shuffle -k city,cost:nr --limit 3 --per city sales.csv
  mr-shuffle -p 8 --output-dir parts events.tsv
""",
    [
        SORT_KEY_OPTION,
        *LIMIT_OPTIONS,
        make_flag("-m", "--merge", "merges", help="Merge inputs that are sorted already."),
        *PARTS_OPTIONS,
    ],
    ShuffleCommandConfig,
)


def run_command(config: ShuffleCommandConfig) -> None:
    run_filter("mr-shuffle", config.build_plan, config.common, parts=config.parts)
