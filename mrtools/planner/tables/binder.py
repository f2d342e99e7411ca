"""Binds a command's field references to the indexes that its operators use.

    binder = TableBinder(config, inputs)
    key = binder.parse_fields(texts)            # First every list, since all their names identify the header.
    indexes = [*map(binder.bind_field, key)]    # Each is a column of the batches that the stage outputs,
    binder.get_schema(indexes)                  # with its name and type.
    stage = binder.build_stage()                # The reader, --where, and a projection that applies the modifiers.

The reader is given only the columns that were bound.
"""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

from mrtools.columns.schema import Column, ColumnReference, ColumnType, Schema
from mrtools.columns.selectors import FieldSelector, parse_field_list
from mrtools.errors import UsageError
from mrtools.fields import KeyField
from mrtools.formats.column_names import ColumnNames
from mrtools.formats.input_config import InputConfig
from mrtools.formats.registry import make_reader
from mrtools.operators.base import Operator
from mrtools.operators.project import ColumnBinder, ColumnExpression, ControlPolicy, DropBlankLines, Project
from mrtools.operators.table_rows import RejectWideRows, SelectColumns
from mrtools.planner.inputs import PlannedInputs, TableConfig
from mrtools.planner.output import ResultLayout
from mrtools.planner.step import StageConfig
from mrtools.planner.tables.source import TableSource, open_table_source
lazy from mrtools.operators.filter import parse_filter

_TABLE_FORMATS = frozendict(csv="csv", json="jsonl")


class TableBinder:
    def __init__(self, config: TableConfig, inputs: PlannedInputs) -> None:
        self.config, self._inputs, self.is_json = config, inputs, config.input.format == "json"
        self._reader_columns = ColumnBinder(config.make_time_modifier)
        self._filters: list[Operator] = [
            parse_filter(text, self._reader_columns, self.is_json, config.decimal_comma) for text in config.conditions
        ]
        self._references = list(self._reader_columns.columns)
        self._indexes: dict[Hashable, int] = {}
        self._expressions: list[ColumnExpression] = []
        self._columns: list[Column] = []
        self._selectors: list[FieldSelector] = []
        self._binds_all_columns = False

    @cached_property
    def source(self) -> TableSource:
        """Using it reads the start of the input."""
        return open_table_source(self.config.input, self._inputs, self._references, bool(self.config.rejects_path))

    def parse_fields(self, texts: Iterable[str], allows_order: bool = False) -> list[FieldSelector]:
        assert "source" not in vars(self), "the header was found without these names"
        selectors = [
            each for text in texts for each in parse_field_list(text, self.is_json, allows_order, allows_time=True)
        ]
        self._references += [selector.reference for selector in selectors if selector.reference]
        return selectors

    def bind_field(
        self, selector: FieldSelector, is_number: bool = False, keeps_type: bool = False, lower: bool = False
    ) -> int:
        """The index of a field. Spellings that give the same values share one.

        With `is_number`, --decimal-comma applies. With `keeps_type`, an unmodified JSON value is its source text.
        """
        decimal_comma, reference = is_number and self.config.decimal_comma, selector.reference
        modifiers = selector.start, selector.stop, selector.time_unit, decimal_comma or None, lower or None
        is_modified = any(modifier is not None for modifier in modifiers)
        position, column = None, Column("file")
        if reference:
            is_typed = keeps_type and not is_modified and self.config.input.format in ("json", "parquet")
            reference = reference._replace(keeps_type=is_typed)
            position, column = self.source.describe_column(reference)
        if is_modified:
            column = Column(column.name, is_normalized=decimal_comma)
        identity = column.name if position is None else position, bool(reference), column.type, modifiers
        if identity not in self._indexes:
            self._indexes[identity] = len(self._columns)
            selector = selector._replace(reference=reference)
            self._expressions.append(self._reader_columns.bind_selector(selector, decimal_comma, lower))
            self._columns.append(column)
            self._selectors.append(selector)
        return self._indexes[identity]

    def bind_key(self, selectors: Sequence[FieldSelector]) -> tuple[KeyField, ...]:
        """A sort key. As in sort's `-k2,2nr`, a field that is named twice in a row counts once."""
        key: list[KeyField] = []
        for index, selector in enumerate(selectors):
            if index + 1 < len(selectors) and selectors[index + 1][:3] == selector[:3] and not any(selector[3:]):
                continue
            position = self.bind_field(selector, is_number=selector.is_numeric)
            if position not in (field.position for field in key):
                key.append(KeyField(position, selector.is_numeric, selector.is_reversed))
        return tuple(key)

    def bind_key_part(self, selector: FieldSelector, key: Sequence[FieldSelector]) -> int:
        """For --per and --split-by: if `key` has this field, its index there, whose modifiers may be left out."""
        matches = [each for each in key if self.get_column_identity(each) == self.get_column_identity(selector)]
        if selector != FieldSelector(selector.reference):
            matches = [each for each in matches if (*each[1:3], each.time_unit) == (*selector[1:3], selector.time_unit)]
        return self.bind_field(matches[0], matches[0].is_numeric) if matches else self.bind_field(selector)

    def list_columns(self) -> list[FieldSelector]:
        """Every column of the table. A row with more fields becomes a bad record, since it would lose them."""
        self._binds_all_columns = True
        return [*map(FieldSelector, self.source.list_references())]

    def get_column_identity(self, selector: FieldSelector) -> Hashable:
        """Equal for all spellings of a column, whatever their modifiers."""
        if selector.reference is None:
            return None
        position, column = self.source.describe_column(selector.reference)
        return column.name if position is None else position

    def get_schema(self, indexes: Iterable[int], format_name: str | None = None) -> Schema:
        """For the `format_name` Parquet, JSON columns get their types, which takes a pass over the input."""
        columns = dict(enumerate(self._columns))
        indexes = list(indexes)
        typed = [index for index in dict.fromkeys(indexes) if columns[index].type is ColumnType.JSON]
        if typed and format_name == "parquet":
            references = [self._reader_columns.columns[self._expressions[index].field or 0] for index in typed]
            inferred = self.source.infer_types(references, tuple(columns[index] for index in typed))
            columns.update(zip(typed, inferred, strict=True))
        return tuple(columns[index] for index in indexes)

    def get_partition_name(self, index: int, schema: Schema | None) -> str:
        """The name of a field in the directories of --split-by, where the rows have the columns `schema`.

        Hive-style readers replace a column by the directory's value, so a derived value needs a name of its own.
        """
        selector, name = self._selectors[index], self._columns[index].name
        bounds = [] if selector.start is selector.stop is None else [selector.start or 0, selector.stop]
        suffixes = [str(suffix) for suffix in (*bounds, selector.time_unit) if suffix is not None]
        if selector.reference and not suffixes:
            return name
        name = "_".join([name, *suffixes])
        while ColumnNames([column.name for column in schema or ()]).has_name(name):
            name += "_"
        return name

    def make_layout(self, schema: Schema | None = None) -> ResultLayout:
        """For a result that is a table in the input's format, or else in TSV."""
        config, header = self.config.input, self.source.header
        separator = header.separator if header else config.delimiter or ("," if config.format == "csv" else "\t")
        table_format = _TABLE_FORMATS.get(config.format or "", "tsv")
        return ResultLayout(
            True, schema, self.source.has_names, table_format, separator, decimal_comma=self.config.decimal_comma
        )

    def build_stage(
        self, outputs_rows: bool = False, counts_accepted: bool = True, outputs_bare_records: bool = False
    ) -> StageConfig:
        """The reader and the operators whose batches have the bound fields.

        Each record's text is its row in the input; with `outputs_rows`, in the first input's column order and
        separator. Unset `counts_accepted` if a later operator of the same command counts the good records.
        """
        config, operators = self.config.input, self._filters.copy()
        # Names that only identified the header must do so in every input.
        for reference in self._references if config.format in (None, "csv") else ():
            if reference.position is None:
                self._reader_columns.bind_selector(FieldSelector(reference))
        if config.format in (None, "csv"):
            config = self._match_first_input(outputs_rows)
            if self._binds_all_columns and not self.source.has_names and (width := len(self.source.schema or ())):
                surplus = self._reader_columns.bind_selector(FieldSelector(ColumnReference(None, width)))
                operators.append(RejectWideRows(surplus.field or 0, width))
            if not self._reader_columns.columns:  # A reader that has columns does so itself.
                operators.append(DropBlankLines())
        if outputs_bare_records:
            operators.append(Project(self._expressions, (), ControlPolicy.ESCAPE, counts_accepted))
        else:
            operators.append(SelectColumns(self._expressions, counts_accepted))
        reader = make_reader(config, self._reader_columns.columns, not self._reader_columns.needs_file)
        reader = self.config.sample_reader(reader)
        key = tuple(range(len(self._expressions)))
        return StageConfig(tuple(operators), reader=reader, rejects_path=self.config.rejects_path, key=key)

    def _match_first_input(self, outputs_rows: bool) -> InputConfig:
        """Where positions or whole rows matter, the reader checks each input against the first and rewrites it."""
        uses_positions = any(reference.position is not None for reference in self._reader_columns.columns)
        has_several = len(self._inputs.sources) > 1
        if self._binds_all_columns or (has_several and (outputs_rows or uses_positions)):
            return self.config.input._replace(output_header=self.source.header)
        return self.config.input


def get_first_field(binder: TableBinder, option: str) -> FieldSelector:
    """The default key."""
    if binder.is_json:
        raise UsageError(f"the members of a JSON object have no order, so there is no default key; use {option}")
    return FieldSelector(ColumnReference(None, 0))
