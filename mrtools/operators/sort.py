"""Sorts records by key, or merges inputs that are sorted already."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from mrtools.columns.batch import Batch, ColumnBatch, LineBatch, RawText, count_lines
from mrtools.columns.counters import ACCEPTED, StageCounters
from mrtools.columns.locations import RowLocator
from mrtools.columns.sort_keys import SortKey, split_terminated_rows, terminate_fields, unpack_fields
from mrtools.columns.strings import ConstantColumn, StringColumn
from mrtools.errors import JobError, quote_bytes
from mrtools.fields import format_fields
from mrtools.kernels.constants import EQUAL, LESS, SCALE_MALFORMED
from mrtools.operators.base import OperatorContext, RowOperator, ShuffleOperator
from mrtools.operators.field_check import FieldCheck
from mrtools.pipeline import Pipeline
from mrtools.shuffle.merger import merge_runs
from mrtools.shuffle.run import Entries, Run, SortedChunk
from mrtools.shuffle.run_builder import build_runs
lazy from mrtools.columns.decimals import DecimalColumn, explain_invalid_number
lazy from mrtools.shuffle.spill_file import PagedRun

# Each input of a merge is an open file, and some systems allow a process few.
MAX_OPEN_INPUTS = 16


class Sort(ShuffleOperator):
    """A stable sort, of which `limit` keeps the first records.

    It moves each record's text, or else only its `value_fields`, which keep their indexes. With `outputs_raw_text`,
    the text is a table's row, which may hold LFs and need not start with field 1.
    """

    def __init__(
        self,
        key: SortKey,
        limit: int | None = None,
        value_fields: tuple[int, ...] | None = None,
        requires_key_fields: bool = True,
        outputs_raw_text: bool = False,
    ) -> None:
        self.key, self.limit, self.value_fields, self.outputs_raw_text = key, limit, value_fields, outputs_raw_text
        self.requires_key_fields, self.shrinks_input = requires_key_fields, limit is not None
        positions = tuple(field.position for field in key.fields)
        self.field_check = FieldCheck((*(positions if requires_key_fields else ()), *key.partition_by))
        # Fields that can be read back from the key are not moved a second time.
        self._decoded_fields = positions if key.is_packed_fields else ()
        self._stored_fields = [field for field in value_fields or () if field not in self._decoded_fields]

    def format_description(self) -> str:
        description = f"sort by {format_fields(self.key.fields)}" if self.key.fields else "no sort"
        return description if self.limit is None else f"{description}, keep the first {self.limit}"

    def verify_counts(self, counts: Counter[str]) -> None:
        self.field_check.verify_counts(counts)

    def build_runs(self, batches: Pipeline[Batch], context: OperatorContext) -> Iterator[Run]:
        if self.limit is not None:
            return self._build_limited_runs(batches, context, self.limit)
        entries = batches.map(lambda batch: self._make_entries(*self._encode_keys(batch, context.counters)))
        return build_runs(entries, context.resources, concatenates_values=True)

    def count_records(self, run: Run) -> int:
        values = run.values.get_bytes()
        if self.value_fields is None:
            return count_lines(values)
        return values.tobytes().count(0) // max(1, len(self._stored_fields))

    def finish_chunks(self, chunks: Pipeline[SortedChunk], context: OperatorContext) -> Pipeline[Batch]:
        if self.limit is not None:
            chunks = Pipeline.of(_take_first(chunks, self.limit, context.resources.workers))
        return chunks.map(self._make_batch)

    def validate_keys(self, batch: Batch, counters: StageCounters) -> tuple[Batch, dict[int, DecimalColumn]]:
        """The good records, and the numbers of their numeric key fields by position."""
        numbers: dict[int, DecimalColumn] = {}
        for position in (field.position for field in self.key.fields if field.is_numeric):
            numbers[position] = DecimalColumn.parse(batch.get_field(position))
            # Such a field would sort below every number.
            if malformed := numbers[position].select_statuses(SCALE_MALFORMED, SCALE_MALFORMED):
                explain = partial(_explain_malformed_field, batch, position)
                return self.validate_keys(counters.reject_rows(batch, malformed, explain), counters)
        counters.add_count(ACCEPTED, len(batch))
        self.field_check.record_field_counts(batch, counters)
        return batch, numbers

    def _encode_keys(self, batch: Batch, counters: StageCounters) -> tuple[Batch, StringColumn | None]:
        """The good records, and their keys unless those are simply the starts of their lines."""
        batch, numbers = self.validate_keys(batch, counters)
        is_key_in_text = self.key.is_first_field and self.value_fields is None and not self.outputs_raw_text
        return batch, None if is_key_in_text else self.key.encode(batch, numbers)

    def _make_entries(self, batch: Batch, keys: StringColumn | None) -> Entries:
        if keys is None:
            lines = batch.get_lines() if isinstance(batch, LineBatch) else None
            return Entries(*batch.split_first_field(), is_key_in_text=True, lines=lines)
        if self.value_fields is None:
            return Entries(keys, batch.get_lines())
        fields = [*map(batch.get_field, self._stored_fields)]
        return Entries(keys, terminate_fields(fields) if fields else ConstantColumn(b"\0", len(batch)))

    def _make_batch(self, chunk: SortedChunk) -> Batch:
        if self.value_fields is not None:
            return self._decode_fields(chunk, self.value_fields)
        lines = chunk.get_text()
        text = lines.get_bytes()
        if self.outputs_raw_text:
            return RawText(text)
        data, size = lines.data[lines.starts[0] :], len(text)
        locator = RowLocator(describe_line=lambda row: _describe_record(data, size, row))
        return LineBatch(data, size, None, locator)

    def _decode_fields(self, chunk: SortedChunk, value_fields: tuple[int, ...]) -> Batch:
        stored, source_rows = split_terminated_rows(chunk.get_values(), max(1, len(self._stored_fields)))
        fields = dict(zip(self._stored_fields, stored, strict=False))
        if self._decoded_fields:
            decoded = unpack_fields(chunk.get_keys(), len(self._decoded_fields))
            decoded = decoded if source_rows is None else [column.take(source_rows) for column in decoded]
            fields.update(zip(self._decoded_fields, decoded, strict=True))
        empty = ConstantColumn(b"", len(stored[0]))
        width = max(2, max(value_fields, default=0) + 1)  # A lone empty field would be a blank line.
        return ColumnBatch([fields.get(index, empty) for index in range(width)])

    def _build_limited_runs(self, batches: Pipeline[Batch], context: OperatorContext, limit: int) -> Iterator[Run]:
        ceiling: bytes | None = None  # Earlier runs have `limit` records at or below this key.

        def make_entries(batch: Batch) -> Entries:
            batch, keys = self._encode_keys(batch, context.counters)
            if ceiling is not None:
                compared = batch.split_first_field()[0] if keys is None else keys
                rows = compared.select_compared(ConstantColumn(ceiling, len(batch)), LESS | EQUAL)
                batch, keys = batch.take(rows), None if keys is None else keys.take(rows)
            return self._make_entries(batch, keys)

        for run in build_runs(batches.map(make_entries), context.resources):
            if len(run) >= limit:
                last_key = run.get_key(max(0, limit - 1))
                ceiling = last_key if ceiling is None else min(ceiling, last_key)
                run = Run.concat([(run, 0, limit)])  # A copy, so that the rest can be freed.
            yield run


class ValidateSortKey(RowOperator):
    """The checks of a `Sort`, where the planner has replaced it."""

    def __init__(self, sort: Sort) -> None:
        self.key, self._sort = sort.key, sort

    def format_description(self) -> str:
        return f"check the key {format_fields(self.key.fields)}"

    def transform_batch(self, batch: Batch, context: OperatorContext) -> Iterable[Batch]:
        return [self._sort.validate_keys(batch, context.counters)[0]]

    def verify_counts(self, counts: Counter[str]) -> None:
        self._sort.verify_counts(counts)


class MergeSorted(Sort):
    """`mr-shuffle -m`."""

    def format_description(self) -> str:
        return f"merge by {format_fields(self.key.fields)}"

    def merge_inputs(self, inputs: Sequence[Pipeline[Batch]], context: OperatorContext) -> Pipeline[Batch]:
        """Fails on an input that is out of order, even in the part that `limit` leaves out."""
        resources = context.resources
        workers = max(1, resources.workers // max(1, len(inputs)))

        def merge_batches() -> Iterator[Batch]:
            page_bytes = 2 * resources.block_bytes
            runs = [PagedRun(self._read_pages(pages, context.counters, workers), page_bytes) for pages in inputs]
            chunks = merge_runs(runs, resources, max_fan_in=MAX_OPEN_INPUTS)
            if self.limit is None:
                yield from chunks.map(self._make_batch).run(resources.workers)
                return
            remaining = chunks.run(resources.workers)
            yield from map(self._make_batch, _take_first(Pipeline.of(remaining), self.limit, 1))
            for _ in remaining:
                pass

        return Pipeline.of(self.field_check.defer_output(merge_batches(), context.counters, resources.scratch))

    def _read_pages(self, batches: Pipeline[Batch], counters: StageCounters, workers: int) -> Iterator[Run]:
        def make_page(batch: Batch) -> Iterable[tuple[Batch, Run, Sequence[int]]]:
            batch, keys = self._encode_keys(batch, counters)
            if batch:
                page = self._make_entries(batch, keys).to_run()
                yield batch, page, page.keys.find_descents(1)

        last_key = b""
        for batch, page, descents in batches.flat_map(make_page).run(workers):
            for row in [0] if page.get_key(0) < last_key else descents:
                cause = f"{quote_bytes(batch.get_bare_lines()[row])} is out of order"
                raise JobError(
                    f"{batch.locator.format_location(row)}: {cause}; -m needs sorted inputs, so leave it out"
                )
            last_key = page.get_key(len(page) - 1)
            yield page


def _take_first(chunks: Pipeline[SortedChunk], count: int, workers: int) -> Iterator[SortedChunk]:
    """The first `count` entries. The input is consumed even if that is 0, since it may fail."""
    for chunk in chunks.run(workers):
        if count:
            yield chunk.slice(0, min(count, chunk.row_count))
        if (count := count - chunk.row_count) <= 0:
            return


def _describe_record(data: memoryview, size: int, row: int) -> str:
    return f"the record {quote_bytes(LineBatch(data, size, None).get_bare_lines()[row])}"


def _explain_malformed_field(batch: Batch, position: int, row: int) -> str:
    text = batch.get_field(position)[row]
    cause = f"{batch.describe_field(position)}, {quote_bytes(text)}, {explain_invalid_number(text)}"
    return f"{cause} sort it as text, without n, or use"
