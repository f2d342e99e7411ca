"""Tables as datasets of dictionaries, and datasets as tables, by the commands' readers and writers."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any

from mrtools.api.rdd.datasets import Cached, Dataset, Partition, Transformed, store_dependencies, write_partitions
from mrtools.api.rdd.session import Session, send_report
from mrtools.api.rdd.table_values import FormatValue, choose_column, get_value_type
from mrtools.api.rdd.text_files import choose_split_bytes, find_files
from mrtools.columns.batch import Batch, ColumnBatch, RawText
from mrtools.columns.counters import StageCounters
from mrtools.columns.schema import Column, Schema
from mrtools.columns.strings import StringColumn
from mrtools.config import Resources
from mrtools.errors import JobError
from mrtools.formats.base import Reader, SourceBatch, Writer
from mrtools.formats.elements import encode_elements, iterate_batches
from mrtools.formats.input_config import InputConfig
from mrtools.formats.registry import make_reader
from mrtools.formats.text_splits import pack_splits
from mrtools.formats.writers import make_writer
from mrtools.operators.base import OperatorContext
from mrtools.planner.inputs import PlannedInputs, TableConfig
from mrtools.planner.output import get_ending
from mrtools.storage.output import open_output
from mrtools.storage.sink import StoredChunks
from mrtools.storage.split import Split

_INPUT_FORMATS = frozendict(csv="csv", tsv=None, json="json", jsonl="json", parquet="parquet", log="log")
_OUTPUT_FORMATS = frozendict(csv="csv", tsv="tsv", json="json", jsonl="jsonl", ndjson="jsonl", parquet="parquet")
# Blocks have the same size for any number of workers, and their rows as dictionaries are many times as large.
_READER_MEMORY_BYTES = 16 << 20
_MIN_SPLIT_BYTES = 64 << 10
_OPTION = re.compile(r"--(csv|json|log)\b|-d ('[^']+'|,)|--encoding")


@contextmanager
def _translate_option_names() -> Iterator[None]:
    """The readers' remedies name command-line options."""

    def format_parameter(match: re.Match[str]) -> str:
        if match[1]:
            return f"format={match[1]!r}"
        return f"delimiter='{match[2].strip("'")}'" if match[2] else "encoding="

    try:
        yield
    except JobError as error:
        error.args = (_OPTION.sub(format_parameter, str(error)).replace("' delimiter=", "', delimiter="),)
        raise


def check_input_format(format_name: str | None) -> None:
    if format_name is not None and format_name not in _INPUT_FORMATS:
        raise ValueError(f"format={format_name!r} is unknown; choose from: {' '.join(_INPUT_FORMATS)}")


@_translate_option_names()
def find_row_partitions(
    patterns: Sequence[str], min_partition_count: int, format_name: str | None, config: InputConfig
) -> list[Partition]:
    """`config` has the delimiter and the encoding. A file that cannot be read from any offset is one split."""
    inputs = PlannedInputs(patterns, find_files, str)
    config = config._replace(format=_INPUT_FORMATS.get(format_name or "tsv"))
    config = inputs.detect_format(TableConfig(config), uses_endings=format_name is None).input
    reader = make_reader(config, (), needs_rows=True)
    split_bytes = max(_MIN_SPLIT_BYTES, choose_split_bytes(inputs.sources, min_partition_count) + 1)
    splits = chain.from_iterable(
        [source]
        if reader.must_spool(source, split_bytes, source.size or 0)
        else reader.create_splits([source], split_bytes, "")
        for source in inputs.sources
    )
    return [Partition(partial(_read_rows, reader, group), group) for group in pack_splits(splits, split_bytes)]


def _read_rows(reader: Reader, splits: Sequence[Split], context: OperatorContext) -> Iterator[Any]:
    counters, resources = StageCounters(), Resources(1, _READER_MEMORY_BYTES, context.resources.scratch)
    with _translate_option_names():
        for batch in reader.read_batches(splits, resources, counters).run(1):
            assert isinstance(batch, SourceBatch)
            yield from batch.read_row_objects(counters)[1]


def save_table(
    session: Session,
    dataset: Dataset,
    path: str,
    format_name: str | None,
    names: Sequence[str] | None,
    escapes_formulas: bool,
) -> None:
    """The rows are stored first, since the columns and their types depend on all of them."""
    if not (chosen_format := _OUTPUT_FORMATS.get(format_name or get_ending(path))):
        cause = f"format={format_name!r} is unknown" if format_name else f"the ending of {path} names no format"
        raise ValueError(f"{cause}; set format to one of: {' '.join(_OUTPUT_FORMATS)}")
    rows = Transformed.extend(dataset, "as rows", partial(_convert_rows, names), False)
    stored = Cached(rows, "find columns", _encode_and_survey)
    with session.run_action():
        store_dependencies(session, stored.list_partitions())
    types_by_name: dict[str, set[type]] = {name: set() for name in names or ()}
    for name, types in chain.from_iterable(report.items() for report in stored.list_reports()):
        types_by_name.setdefault(name, set()).update(types - {type(None)})
    columns = [choose_column(name, types, chosen_format) for name, types in types_by_name.items()]
    schema: Schema = tuple(column for column, _ in columns)
    writer = make_writer(chosen_format, schema, escapes_formulas=escapes_formulas)
    indexes = range(stored.partition_count if schema else 0)
    output = write_partitions(session, "saveAsTable", stored, indexes, partial(_encode_rows, columns, writer))
    with open_output(path) as write:
        writer.write_file(StoredChunks(output.result.splits), write, session.resources)
    for notice in writer.format_notices(sum(output.reports, Counter())):
        warnings.warn(notice.replace("--no-escape-formulas", "escape_formulas=False"), stacklevel=3)


def _convert_rows(names: Sequence[str] | None, index: int, elements: Iterator[Any]) -> Iterator[dict[str, Any]]:
    for element in elements:
        if isinstance(element, Mapping):
            row = {str(name): value for name, value in element.items()}
            if len(row) < len(element):
                raise ValueError(f"saveAsTable got the keys {[*element]!r:.60}; expected keys that differ as strings")
            yield {name: row.get(name) for name in names} if names else row
            continue
        fields = names or getattr(element, "_fields", None)
        if not (fields and isinstance(element, tuple | list) and len(element) == len(fields)):
            expected = f"a tuple of {len(names)} values" if names else "a named tuple; for plain tuples, pass names"
            raise ValueError(f"saveAsTable got the element {element!r:.60}; expected a dictionary or {expected}")
        yield dict(zip(fields, element, strict=True))


def _encode_and_survey(context: OperatorContext, index: int, rows: Iterable[dict[str, Any]]) -> Iterator[Batch]:
    types_by_name: dict[str, set[type]] = {}
    for batch in iterate_batches(rows):
        for name in dict.fromkeys(chain.from_iterable(batch)):
            types_by_name.setdefault(name, set()).update([get_value_type(row.get(name)) for row in batch])
        yield from map(RawText, encode_elements(batch))
    send_report(context, types_by_name)


def _encode_rows(
    columns: Sequence[tuple[Column, FormatValue]],
    writer: Writer,
    context: OperatorContext,
    index: int,
    rows: Iterable[Any],
) -> Iterator[Batch]:
    counters = StageCounters()
    for batch in iterate_batches(rows):
        strings = [_encode_column(batch, column.name, format_value) for column, format_value in columns]
        yield RawText(writer.encode_batch(ColumnBatch(strings), counters))
    send_report(context, counters.counts)


def _encode_column(rows: list[dict[str, Any]], name: str, format_value: FormatValue) -> StringColumn:
    texts = ("" if (value := row.get(name)) is None else format_value(value) for row in rows)
    try:
        return StringColumn.from_values([text.encode(errors="surrogateescape") for text in texts])
    except ValueError as error:
        raise ValueError(f"saveAsTable cannot write column {name!r} exactly: {error}") from None
