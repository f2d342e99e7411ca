"""Output formats for tables, one per module. Each is imported only when it is chosen."""

from mrtools.columns.schema import Schema
from mrtools.errors import UsageError
from mrtools.formats.base import Writer
lazy from mrtools.formats.writers.aligned import AlignedWriter
lazy from mrtools.formats.writers.csv import CsvWriter
lazy from mrtools.formats.writers.json import JsonArrayWriter, JsonLinesWriter
lazy from mrtools.formats.writers.parquet import ParquetWriter
lazy from mrtools.formats.writers.tsv import TsvWriter


def make_writer(
    format_name: str,
    schema: Schema | None,
    has_header: bool = True,
    separator: bytes = b",",
    escapes_formulas: bool = False,
) -> Writer:
    """`schema` is None if no names are known. `separator` and `escapes_formulas` apply to CSV."""
    match format_name:
        case "csv":
            return CsvWriter(schema, has_header, separator, escapes_formulas)
        case "tsv":
            return TsvWriter(schema, has_header)
        case "table":
            return AlignedWriter(schema, has_header)
    if schema is None:
        raise UsageError(
            f"{format_name} output needs column names, and none are known; give them with --header NAMES, "
            "or read them from the input with -H (for CSV, --csv -H)"
        )
    if format_name == "parquet":
        return ParquetWriter(schema)
    return JsonArrayWriter(schema) if format_name == "json" else JsonLinesWriter(schema)
