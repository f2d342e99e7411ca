"""Chooses the reader for an input configuration."""

from mrtools.columns.schema import ColumnReference
from mrtools.formats.base import Reader, TextReader
from mrtools.formats.input_config import InputConfig
lazy from mrtools.formats.access_log import AccessLogReader
lazy from mrtools.formats.csv import CsvReader
lazy from mrtools.formats.delimited import DelimitedReader, RecordReader
lazy from mrtools.formats.json import JsonReader
lazy from mrtools.formats.parquet import ParquetReader

__all__ = ["InputConfig", "make_reader", "make_record_reader"]


def make_reader(
    config: InputConfig, columns: tuple[ColumnReference, ...], mixes_files: bool = True, needs_rows: bool = False
) -> Reader:
    """A reader of SourceBatches. `needs_rows` says that user code takes each row by name, so inputs have a header."""
    match config.format:
        case "json":
            return JsonReader(columns, config, mixes_files)
        case "parquet":
            return ParquetReader(columns, config, mixes_files)
        case "log":
            return AccessLogReader(columns, config, mixes_files)
    config = config._replace(has_header=config.has_header or needs_rows)
    return (CsvReader if config.format == "csv" else DelimitedReader)(columns, config, mixes_files)


def make_record_reader(config: InputConfig) -> Reader:
    """A reader of bare records. With `has_header` it drops the first line of each input, whatever that holds."""
    skip_lines = config.skip_lines + config.has_header
    if not (skip_lines or config.source_encoding):
        return TextReader()
    return RecordReader(InputConfig(encoding=config.encoding, skip_lines=skip_lines))
