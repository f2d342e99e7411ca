"""What a table's inputs say about its columns before the plan runs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from mrtools.columns.batch import Batch
from mrtools.columns.counters import StageCounters
from mrtools.columns.schema import Column, ColumnReference, ColumnType, Schema
from mrtools.config import Resources
from mrtools.errors import JobError
from mrtools.formats.column_names import ColumnNames, format_name, normalize_name
from mrtools.formats.input_config import InputConfig, TableHeader
from mrtools.formats.registry import make_reader
from mrtools.planner.inputs import PlannedInputs
from mrtools.storage.source import record_input
lazy from mrtools.formats.delimited import DelimitedReader
lazy from mrtools.formats.json import list_members
lazy from mrtools.formats.json_types import choose_json_type, find_value_kinds
lazy from mrtools.formats.parquet import ParquetReader

_SCAN_MEMORY_BYTES = 16 << 20


class TableSource:
    """A table whose rows are text lines: CSV, TSV, other delimited text or a log. Its columns have positions."""

    def __init__(self, config: InputConfig, inputs: PlannedInputs, references: Sequence[ColumnReference]) -> None:
        """The names among `references` identify the header."""
        self.config, self.inputs = config, inputs
        self._references = tuple(references)
        has_column_names = any(reference.position is None and reference.name for reference in references)
        self.has_names = config.has_header or has_column_names or config.format not in (None, "csv")

    @property
    def schema(self) -> Schema | None:
        """All columns; None if no input has a record. Without names, the first record sets their number."""
        return self._first_header[0]

    @property
    def header(self) -> TableHeader | None:
        return self._first_header[1] if self.has_names else None

    @property
    def text_type(self) -> ColumnType:
        return ColumnType.CSV_TEXT if self.config.format == "csv" else ColumnType.TEXT

    def list_references(self) -> list[ColumnReference]:
        """One for each column."""
        return [ColumnReference(None, position) for position in range(len(self.schema or ()))]

    def describe_column(self, reference: ColumnReference) -> tuple[int | None, Column]:
        """Its position, if that is known, and its name and type."""
        if not self.has_names or self.schema is None:
            return reference.position, Column(reference.name or f"{(reference.position or 0) + 1}", self.text_type)
        input_name = self._first_header[2]
        position = ColumnNames([column.name for column in self.schema]).find_index(reference, input_name)
        if position >= len(self.schema):
            raise JobError(f"{input_name}: the table has no {reference}, only {len(self.schema)} columns")
        return position, self.schema[position]

    def infer_types(self, references: Sequence[ColumnReference], schema: Schema) -> Schema:
        """Give the columns that `references` read an Arrow type, where their values have to be seen for that."""
        return schema

    @cached_property
    def _first_header(self) -> tuple[Schema | None, TableHeader | None, str]:
        references = self._references if self.has_names else ()
        reader = make_reader(self.config._replace(has_header=True), references)
        for index in range(len(self.inputs.sources)):
            with record_input(source := self.inputs.get_peekable(index)):
                if schema := reader.read_schema(source):
                    header = reader.read_table_header(source) if isinstance(reader, DelimitedReader) else None
                    return schema, header, source.name
        return None, None, ""


class ParquetSource(TableSource):
    def __init__(self, config: InputConfig, inputs: PlannedInputs, references: Sequence[ColumnReference]) -> None:
        super().__init__(config, inputs, references)
        inputs.spool_streams()

    def list_references(self) -> list[ColumnReference]:
        names = [column.name for column in self.schema or ()]
        reader = ParquetReader((), self.config, False)
        for source in self.inputs.sources[1:]:
            known = {*map(normalize_name, names)}
            for column in reader.read_schema(source):
                if normalize_name(column.name) not in known:
                    raise JobError(
                        f"{source.name}: the file has the column {format_name(column.name)}, which the first input "
                        "lacks; select the common columns with mr-map first"
                    )
        counts = Counter(names)
        return [
            ColumnReference(name) if counts[name] == 1 else ColumnReference(None, position)
            for position, name in enumerate(names)
        ]

    def describe_column(self, reference: ColumnReference) -> tuple[int | None, Column]:
        (column,) = ParquetReader((reference,), self.config, False).read_column_types(self.inputs.sources[0])
        names = [each.name for each in self.schema or ()]
        if reference.name is None:
            return reference.position, column
        return names.index(column.name) if column.name in names else None, column


class JsonSource(TableSource):
    """Its columns are the top-level members that occur, which takes a pass over the input to find."""

    skips_bad_records = False
    """With --rejects, such a pass leaves the bad records to the run."""

    @property
    def header(self) -> None:
        return None

    @cached_property
    def schema(self) -> Schema:
        return tuple(map(Column, list_members(self._scan_inputs(()))))

    def list_references(self) -> list[ColumnReference]:
        return [ColumnReference(column.name, position) for position, column in enumerate(self.schema)]

    def describe_column(self, reference: ColumnReference) -> tuple[int | None, Column]:
        return None, Column(str(reference.name), ColumnType.JSON if reference.keeps_type else ColumnType.TEXT)

    def infer_types(self, references: Sequence[ColumnReference], schema: Schema) -> Schema:
        kinds = [0] * len(references)
        for batch in self._scan_inputs(tuple(references)):
            kinds = [seen | find_value_kinds(batch.get_field(index)) for index, seen in enumerate(kinds)]
        pairs = zip(schema, kinds, strict=True)
        return tuple(column._replace(arrow_type=choose_json_type(seen)) for column, seen in pairs)

    def _scan_inputs(self, references: tuple[ColumnReference, ...]) -> Iterator[Batch]:
        self.inputs.spool_streams()
        resources = Resources(1, _SCAN_MEMORY_BYTES, self.inputs.make_scratch_directory())
        counters = StageCounters(len if self.skips_bad_records else None)
        return make_reader(self.config, references).read_batches(self.inputs.sources, resources, counters).run(1)


def open_table_source(
    config: InputConfig, inputs: PlannedInputs, references: Sequence[ColumnReference], has_rejects: bool
) -> TableSource:
    if config.format == "json":
        source = JsonSource(config, inputs, references)
        source.skips_bad_records = has_rejects
        return source
    return (ParquetSource if config.format == "parquet" else TableSource)(config, inputs, references)
