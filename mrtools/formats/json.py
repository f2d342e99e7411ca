"""Reads JSON: one object per line, pretty-printed objects, or one array of objects. Numbers keep their digits."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any
lazy import json

import msgspec

from mrtools.columns.batch import Batch
from mrtools.columns.counters import StageCounters
from mrtools.columns.locations import RowLocator
from mrtools.columns.rows import Rows, add_values, make_rows, make_sequence, select_between, select_others, take_values
from mrtools.columns.schema import ColumnReference
from mrtools.columns.strings import StringColumn, join_rows
from mrtools.config import Resources
from mrtools.errors import JobError, UsageError, quote_bytes
from mrtools.formats import json_values
from mrtools.formats.base import BYTES_READ, RECORDS_READ, Reader, SourceBatch
from mrtools.formats.blocks import read_blocks
from mrtools.formats.input_config import InputConfig
from mrtools.formats.json_framing import JsonFraming
from mrtools.formats.json_records import JsonRecords, explain_bad_line
from mrtools.formats.json_values import Columns
from mrtools.formats.lazy_batch import LazyLinesBatch
from mrtools.pipeline import Pipeline
from mrtools.storage.split import Split
lazy from mrtools.columns.text import decode_strings
lazy from mrtools.formats import text_splits

_OBJECTS, _ARRAYS, _ROWS = "JSON objects", "JSON arrays", "JSON rows"
# A batch's parsed members, and the lines of its --each rows, may each take this many times the size of a block.
_BATCH_FOOTPRINT = 8
# What a row or a member takes besides its text and its name: its offsets, at each stage.
_VALUE_OVERHEAD_BYTES = 48


class JsonBatch(LazyLinesBatch):
    """Each line is the row as JSON Lines. With --each, it has one element in place of the array."""

    def select_numbers(self, index: int) -> Rows:
        return json_values.select_unquoted(self.get_field(index))

    def read_field_lists(self) -> Iterable[list[str]]:
        return (line.split("\t") for line in self._decode_lines())

    def read_row_objects(self, counters: StageCounters) -> tuple[SourceBatch, Iterable[Any]]:
        lines = self._decode_lines()
        try:
            return self, json.loads(f"[{','.join(lines)}]")
        except ValueError:  # Python limits the digits of an integer.
            rows, causes = [], {}
        for row, line in enumerate(lines):
            try:
                rows.append(json.loads(line))
            except ValueError as error:
                causes[row] = explain_bad_line(b"", error)
        accepted = counters.reject_rows(self, make_rows(causes), causes.__getitem__)
        assert isinstance(accepted, SourceBatch)
        return accepted, rows

    def _decode_lines(self) -> list[str]:
        return decode_strings(self.get_bare_lines())


class JsonReader(Reader):
    """A reference's name is a dotted path. If it has a position too, it is exactly the name of a top-level member."""

    # Validation holds the GIL for about a quarter of the time, and the other threads wait for it between kernels.
    holds_gil = True

    def __init__(self, columns: tuple[ColumnReference, ...], config: InputConfig, mixes_files: bool) -> None:
        for column in columns:
            if column.name is None:
                raise UsageError(f"JSON has no {column}, since its members have no order; name the member")
        self._columns, self._mixes_files = columns, mixes_files
        self._config, self._each = config, config.each
        self._paths = [*dict.fromkeys(str(column.name) for column in columns if column.position is None)]
        self._names = [*dict.fromkeys(str(column.name) for column in columns if column.position is not None)]

    def read_batches(self, splits: Iterable[Split], resources: Resources, counters: StageCounters) -> Pipeline[Batch]:
        max_bytes = _BATCH_FOOTPRINT * resources.block_bytes
        names = json_values.list_member_names([*self._paths, *self._names])
        max_rows = max(1, max_bytes // sum(_VALUE_OVERHEAD_BYTES + len(name) for name in ("", *names)))

        def read_records() -> Iterator[JsonRecords]:
            framing = self._make_framing(resources.scratch)
            for block in read_blocks(splits, resources.block_bytes, framing, self._mixes_files):
                counters.add_count(RECORDS_READ, block.line_count)
                counters.add_count(BYTES_READ, block.size)
                yield from JsonRecords.split_block(block, max_rows)

        if self._each is None:
            return Pipeline.of(read_records()).flat_map(lambda records: self._parse_rows(records, counters))
        # One record may have any number of elements, so its batches are not fused to it.
        unwind = partial(self._flatten_records, max_bytes=max_bytes, max_rows=max_rows, counters=counters)
        return Pipeline.of(chain.from_iterable(map(unwind, read_records())))

    def create_splits(self, sources: Sequence[Split], split_bytes: int, spool_directory: str) -> Iterator[Split]:
        return text_splits.split_inputs(sources, self._make_framing(spool_directory), split_bytes, spool_directory)

    def must_spool(self, source: Split, split_bytes: int, total_bytes: int) -> bool:
        return text_splits.must_spool(source, self._make_framing(os.devnull), split_bytes, total_bytes)

    def verify_counts(self, counts: Counter[str]) -> None:
        missing = [self._each] if self._each is not None and counts[_OBJECTS] and not counts[_ARRAYS] else []
        missing += [path for path in (*self._paths, *self._names) if counts[_ROWS] and not counts[f"has {path}"]]
        if missing:
            raise JobError(f'no record has the path "{missing[0]}"; check its spelling and letter case')

    def _make_framing(self, scratch_directory: str) -> JsonFraming:
        return JsonFraming(self._config, scratch_directory)

    def _parse_rows(self, records: JsonRecords, counters: StageCounters) -> Iterator[Batch]:
        records, members = records.parse_members([*json_values.list_member_names(self._paths), *self._names], counters)
        if lines := records.lines:
            columns = self._make_columns(json_values.resolve_paths(members, self._paths), members, len(lines), counters)
            batch = JsonBatch(columns, records.locator, records.input_name, len(lines), lines.take)
            batch.source_lines = lines
            yield batch

    def _flatten_records(
        self, records: JsonRecords, max_bytes: int, max_rows: int, counters: StageCounters
    ) -> Iterator[Batch]:
        each = str(self._each)
        inner_paths = [path.removeprefix(f"{each}.") for path in self._paths if path.startswith(f"{each}.")]
        # An ancestor of the array differs from row to row, as the rows' lines do.
        ancestors = [path for path in (*self._paths, *self._names) if each.startswith(f"{path}.")]
        outer_paths = [path for path in self._paths if not f"{path}.".startswith(f"{each}.") and path not in ancestors]
        outer_names = [name for name in self._names if name != each and name not in ancestors]
        member_names = [*json_values.list_member_names([each, *outer_paths]), *outer_names]
        records, members = records.parse_members(member_names, counters)
        parent_values = json_values.resolve_paths(members, [each, *outer_paths])
        parent_rows, arrays = self._find_arrays(records, parent_values.pop(each), counters)
        parents = records.take(parent_rows)
        weights = add_values(parents.lines.get_lengths(), arrays.get_lengths(), -1)
        for rows, elements in json_values.iterate_elements(arrays, weights, max_bytes, max_rows):
            make_lines = partial(_insert_elements, parents.lines, arrays, rows, elements)
            record_rows = take_values(parent_rows, rows)
            shared = {each: elements}
            if ancestors:
                lines = make_lines(make_sequence(len(rows)))
                shared |= json_values.extract_paths(lines, ancestors)
            values = shared | {path: column.take(record_rows) for path, column in parent_values.items()}
            if inner_paths:
                values |= {f"{each}.{path}": v for path, v in json_values.extract_paths(elements, inner_paths).items()}
            named = shared | {name: members[name].take(record_rows) for name in outer_names}
            locator = RowLocator(describe_line=partial(_format_element_location, parents, rows, elements))
            columns = self._make_columns(values, named, len(rows), counters)
            yield JsonBatch(columns, locator, records.input_name, len(rows), make_lines)

    def _find_arrays(
        self, records: JsonRecords, values: StringColumn, counters: StageCounters
    ) -> tuple[Rows, StringColumn]:
        """The records whose value at the --each path is an array, and those arrays. Null is like an absent array."""
        rows = json_values.select_initial(values, "[")
        others = select_others(rows, len(values))
        others = take_values(others, select_between(values.take(others).get_lengths(), 1))
        counters.add_count(_OBJECTS, len(values))
        counters.add_count(_ARRAYS, len(rows) + len(others))
        others = take_values(others, select_others(json_values.select_initial(values.take(others), "n"), len(others)))
        remedy = "name an array, or use"
        causes = {
            row: f'--each expected an array at "{self._each}", found {quote_bytes(values[row])}; {remedy}'
            for row in others
        }
        records.reject_rows(causes, counters)
        return rows, values.take(rows)

    def _make_columns(
        self, values: Columns, members: Columns, row_count: int, counters: StageCounters
    ) -> list[StringColumn]:
        counters.add_count(_ROWS, row_count)
        columns = []
        for reference in self._columns:
            column = (values if reference.position is None else members)[str(reference.name)]
            if not counters.counts[f"has {reference.name}"] and column.measure_bytes():
                counters.add_count(f"has {reference.name}", 1)
            columns.append(column if reference.keeps_type else json_values.to_plain_text(column))
        return columns


def list_members(batches: Iterable[Batch]) -> list[str]:
    """The top-level members of a JsonReader's rows, in order of first appearance."""
    decoder = msgspec.json.Decoder(dict[str, msgspec.Raw])
    names: dict[str, None] = {}
    previous_count = 0
    for batch in batches:
        # The kernel's table is rebuilt when `names` grows, so it is not used while every batch adds names.
        if len(names) == previous_count and not json_values.has_other_members(batch.get_lines(), names):
            continue
        previous_count = len(names)
        try:
            objects = decoder.decode_lines(batch.get_text())
        except msgspec.DecodeError:  # A name that is not UTF-8.
            lines = decode_strings(batch.get_bare_lines())
            objects = json.loads(f"[{','.join(lines)}]", parse_int=str)
        names |= dict.fromkeys(chain.from_iterable(objects))
    return list(names)


def _insert_elements(
    lines: StringColumn, arrays: StringColumn, parent_rows: Rows, elements: StringColumn, rows: Rows
) -> StringColumn:
    parent_rows = take_values(parent_rows, rows)
    lines, arrays = lines.take(parent_rows), arrays.take(parent_rows)
    before, after = (
        StringColumn(lines.data, lines.starts, arrays.starts),
        StringColumn(lines.data, arrays.ends, lines.ends),
    )
    return join_rows([before, elements.take(rows), after])


def _format_element_location(parents: JsonRecords, parent_rows: Rows, elements: StringColumn, row: int) -> str:
    return parents.format_location(parent_rows[row], elements.starts[row] - parents.lines.starts[parent_rows[row]])
