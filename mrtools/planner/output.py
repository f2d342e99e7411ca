"""Chooses the writer for a plan's result, from `--to`, the ending of `-o` and what is known about the result."""

import os
from collections import Counter
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from mrtools.columns.schema import Column, Schema
from mrtools.errors import JobError, UsageError
from mrtools.formats.base import Writer
from mrtools.storage.compression import SUFFIXES
lazy from mrtools.formats.writers import make_writer
lazy from mrtools.formats.writers.base import DecimalCommaWriter, RecordSplitter, is_numeric
lazy from mrtools.formats.writers.json import JsonRowArrayWriter
lazy from mrtools.formats.writers.pivot import PivotWriter

TYPED_FORMATS = ("jsonl", "json", "parquet")
_FORMATS_BY_ENDING = frozendict(csv="csv", tsv="tsv", jsonl="jsonl", ndjson="jsonl", json="json", parquet="parquet")


class ResultLayout(NamedTuple):
    """What is known about a plan's result. The default is lines that pass through, or come from the user's code."""

    has_columns: bool = False
    """Whether mrtools made the columns, so that the ending of -o may convert them."""
    schema: Schema | None = None
    """None if the number of columns is unknown."""
    has_names: bool = False
    table_format: str | None = None
    """The format that the input table leads to; None for bare records."""
    separator: str = ","
    source_header: bytes | None = None
    """Set if the rows are the input's own text: the header line to put above them, which may be empty."""
    is_pivot: bool = False
    """Whether `schema` ends in the field of --pivot and its result, which become a column for each value."""
    decimal_comma: bool = False


class OutputConfig(NamedTuple):
    format: str | None = None
    """--to."""
    path: str | None = None
    names: tuple[str, ...] | None = None
    """--header."""
    has_header: bool = True
    escapes_formulas: bool = True

    def choose_format(self, layout: ResultLayout) -> str | None:
        """None for bare records."""
        return self.format or self._get_path_format(layout) or layout.table_format

    def choose_separator(self, layout: ResultLayout) -> str:
        """CSV keeps its separator, except that `--to csv` converts any, and the ending `.csv` a tab."""
        is_converted = self.format or (self._get_path_format(layout) and layout.separator == "\t")
        return "," if is_converted or layout.table_format != "csv" else layout.separator

    def writes_decimal_commas(self, layout: ResultLayout) -> bool:
        """A table keeps its input's notation, since --decimal-comma would read 1.125 as 1125. Bare records do not."""
        format_name = self.choose_format(layout)
        return layout.decimal_comma and (format_name == "csv" or (format_name == "tsv" and self.has_header))

    def make_writer(self, layout: ResultLayout) -> Writer:
        self._validate_extension(layout)
        if layout.is_pivot and layout.schema:
            return PivotWriter(layout.schema, partial(self._make_pivot_writer, layout))
        format_name, schema = self.choose_format(layout), self._assign_column_names(layout)
        if layout.source_header is not None:
            return JsonRowArrayWriter() if format_name == "json" else Writer(self._make_source_header(layout, schema))
        if format_name is None and not (self.names and layout.schema is None):
            return Writer(os.fsencode("\t".join(self.names) + "\n") if self.names and self.has_header else b"")
        has_names = layout.has_names or bool(self.names)
        is_chosen = bool(self.format or self._get_path_format(layout))
        writer = make_writer(
            format_name or "tsv",
            schema if has_names or format_name not in TYPED_FORMATS else None,
            self.has_header and has_names,
            os.fsencode(self.choose_separator(layout)),
            self.escapes_formulas and is_chosen,
        )
        if schema and self.writes_decimal_commas(layout):
            indexes = [index for index, column in enumerate(schema) if is_numeric(column) or column.is_normalized]
            writer = DecimalCommaWriter(writer, indexes)
        return RecordSplitter(writer) if layout.schema is None else writer

    def _validate_extension(self, layout: ResultLayout) -> None:
        """Refuse an -o whose name promises a binary format that the output does not have."""
        extension, format_name = get_ending(self.path or ""), self.choose_format(layout)
        if extension == "parquet" and format_name != "parquet":
            remedy = "use --to parquet" if self.format else "add --to parquet"
            raise UsageError(f"-o would write text to a .parquet file; {remedy}, or use another extension")
        # A program may print a workbook, and Excel opens bare records that are named .xls.
        is_text = format_name or (layout.has_columns and extension != "xls")
        if extension in ("xlsx", "xls", "ods") and is_text:
            raise UsageError(f"-o cannot write a .{extension} workbook; use --to csv and the extension .csv")

    def _make_pivot_writer(self, layout: ResultLayout, schema: Schema) -> Writer:
        layout = layout._replace(schema=schema, has_names=True, table_format=layout.table_format or "tsv")
        name, count = max(Counter(column.name for column in schema).items(), key=itemgetter(1), default=("", 0))
        if count > 1 and not self.names and self.choose_format(layout) in TYPED_FORMATS:
            raise JobError(f'--pivot: the value "{name}" is also the name of a key column; write CSV, or use --header')
        return self.make_writer(layout._replace(is_pivot=False))

    def _get_path_format(self, layout: ResultLayout) -> str | None:
        format_name = _FORMATS_BY_ENDING.get(get_ending(self.path or "")) if layout.has_columns else None
        return None if format_name == "tsv" and not layout.table_format else format_name

    def _assign_column_names(self, layout: ResultLayout) -> Schema | None:
        if not self.names:
            return layout.schema
        if layout.schema is None:
            return tuple(map(Column, self.names))
        if (count := len(layout.schema)) != len(self.names):
            known = f" ({', '.join(column.name for column in layout.schema)})" if layout.has_names else ""
            raise UsageError(
                f"--header has {len(self.names)} name{'s' * (len(self.names) > 1)}, but the output has {count} "
                f"column{'s' * (count != 1)}{known}; give one name for each column"
            )
        return tuple(column._replace(name=name) for column, name in zip(layout.schema, self.names, strict=True))

    def _make_source_header(self, layout: ResultLayout, schema: Schema | None) -> bytes:
        if not (self.names and self.has_header):
            return (layout.source_header or b"") * self.has_header
        if layout.table_format == "csv":
            return make_writer("csv", schema, separator=os.fsencode(layout.separator)).header
        return os.fsencode(layout.separator.join(self.names) + "\n")


def get_ending(path: str) -> str:
    """The ending of a file's name or a URL's path before any compression ending, in lower case and without its dot."""
    stem, ending = os.path.splitext((path.partition("?")[0] if "://" in path else path).lower())
    return os.path.splitext(stem)[1][1:] if ending[1:] in SUFFIXES else ending[1:]
