"""`--limit N --per FIELDS` and `-u`: a sort that keeps the first records of each group."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mrtools.aggregates.hash_states import MAX_TABLE_BYTES, TABLE_FOOTPRINT
from mrtools.columns.batch import Batch
from mrtools.columns.buffers import allocate_int32s
from mrtools.columns.rows import Rows, take_values
from mrtools.columns.sort_keys import pack_fields
from mrtools.columns.strings import StringColumn
from mrtools.config import Resources
from mrtools.fields import format_fields
from mrtools.kernels.group_limit import select_leading_rows
from mrtools.operators.base import OperatorContext
from mrtools.operators.sort import Sort
from mrtools.pipeline import Pipeline
from mrtools.shuffle.group_heaps import GroupHeaps
from mrtools.shuffle.run import Entries, Run, SortedChunk
from mrtools.shuffle.run_builder import build_runs

# If the heaps have this many entries and have dropped almost none, they only add to the sort that follows.
_MIN_BYPASS_ENTRIES, _MIN_BYPASS_RATE, _BYPASSED_BATCHES = 1 << 18, 0.99, 128


class GroupLimit(NamedTuple):
    field_count: int
    """A group's records are equal in this many of the sort key's first fields."""
    record_count: int


class GroupLimitSort(Sort):
    """`sort`, with `limits` applied in turn. Each has fewer fields than the one before."""

    def __init__(self, sort: Sort, limits: tuple[GroupLimit, ...]) -> None:
        super().__init__(sort.key, None, sort.value_fields, sort.requires_key_fields, sort.outputs_raw_text)
        self.limits, self.shrinks_input = limits, True

    def format_description(self) -> str:
        descriptions = [
            f"keep the first {record_count}"
            + f" per {format_fields(self.key.fields[:field_count])}" * (field_count > 0)
            for field_count, record_count in self.limits
        ]
        return ", ".join([super().format_description(), *descriptions])

    def build_runs(self, batches: Pipeline[Batch], context: OperatorContext) -> Iterator[Run]:
        workers = batches.limit_workers(context.resources.workers)
        share = context.resources._replace(workers=workers).split_budget(2)
        group_fields = self.key.fields[: self.limits[0].field_count]

        def prepare_batch(batch: Batch) -> Iterable[tuple[Entries, StringColumn]]:
            batch, keys = self._encode_keys(batch, context.counters)
            if not (batch and self.limits[0].record_count):
                return []
            entries = self._make_entries(batch, keys)
            if group_fields == self.key.fields:
                return [(entries, entries.keys)]
            return [(entries, pack_fields([batch.get_field(field.position) for field in group_fields], len(batch)))]

        candidates = self._select_candidates(batches.flat_map(prepare_batch).run(workers), share)
        return build_runs(Pipeline.of(candidates, is_serial=workers == 1), share)

    def finish_chunks(self, chunks: Pipeline[SortedChunk], context: OperatorContext) -> Pipeline[Batch]:
        def limit_chunks() -> Pipeline[SortedChunk]:
            workers, limited = chunks.limit_workers(context.resources.workers), chunks
            for limit in self.limits:
                limited = Pipeline.of(self._limit_groups(limited, limit, workers), is_serial=workers == 1)
            return limited

        return super().finish_chunks(Pipeline.defer(limit_chunks), context)

    def _select_candidates(
        self, blocks: Iterable[tuple[Entries, StringColumn]], resources: Resources
    ) -> Iterator[Entries]:
        """All entries that may be among the first of their group. Those with equal keys stay in input order."""
        field_count, record_count = self.limits[0]
        max_bytes = min(MAX_TABLE_BYTES, resources.buffer_limit_bytes // TABLE_FOOTPRINT)
        arguments = record_count, field_count == len(self.key.fields), max_bytes
        heaps, batches_to_bypass = GroupHeaps(*arguments), 0
        for entries, group_keys in blocks:
            if batches_to_bypass:
                batches_to_bypass -= 1
                yield entries
                continue
            heaps.add_entries(entries, group_keys)
            if len(heaps) > max(_MIN_BYPASS_ENTRIES, _MIN_BYPASS_RATE * heaps.offered_count):
                batches_to_bypass = _BYPASSED_BATCHES
            if batches_to_bypass or heaps.is_full:
                yield from heaps.get_entries().divide(resources.block_bytes)
                heaps = GroupHeaps(*arguments)
        yield from heaps.get_entries().divide(resources.block_bytes)

    def _limit_groups(self, chunks: Pipeline[SortedChunk], limit: GroupLimit, workers: int) -> Iterator[SortedChunk]:
        def find_groups(chunk: SortedChunk) -> tuple[SortedChunk, StringColumn, Rows]:
            prefixes = self.key.get_prefixes(chunk.get_keys(), limit.field_count)
            return chunk, prefixes, prefixes.find_run_bounds()

        last_prefix, last_count = None, 0
        for chunk, prefixes, bounds in chunks.map(find_groups).run(workers):
            earlier_count, rows = last_count * (prefixes[0] == last_prefix), allocate_int32s(len(prefixes))
            rows = rows[: select_leading_rows(bounds, limit.record_count, earlier_count, rows)]
            last_prefix, last_count = prefixes[-1], bounds[-1] - bounds[-2] + earlier_count * (len(bounds) == 2)
            if len(rows) == len(prefixes):
                yield chunk
            elif rows:
                yield SortedChunk(chunk.run, rows if chunk.order is None else take_values(chunk.order, rows))
