"""The one way to walk over groups of adjacent equal keys, which may span batches."""

from collections.abc import Sequence
from typing import NamedTuple

from mrtools.columns.batch import Batch
from mrtools.columns.buffers import copy_padded
from mrtools.columns.locations import Origin, RowLocator, format_location
from mrtools.columns.rows import Rows, make_rows
from mrtools.columns.sort_keys import pack_fields, unpack_fields, view_fixed_width
from mrtools.columns.strings import StringColumn, join_rows
from mrtools.config import Resources
from mrtools.errors import JobError, quote_bytes
from mrtools.kernels.constants import EQUAL
from mrtools.shuffle.run import Entries, Run, SortedChunk
from mrtools.shuffle.sorter import ExternalSorter

_MAX_CHECK_BYTES = 64 << 20
_INDEX_BYTES = 4


class Groups(NamedTuple):
    """Group g of a non-empty batch has the key keys[g], and the rows from bounds[g] to bounds[g + 1]."""

    batch: Batch
    keys: StringColumn
    """As `pack_fields` makes them."""
    bounds: Rows


def find_groups(batch: Batch, key_fields: Sequence[int]) -> Groups:
    """Thread-safe."""
    keys = pack_fields([batch.get_field(index) for index in key_fields], len(batch))
    bounds = keys.find_run_bounds()
    return Groups(batch, keys if len(bounds) > len(keys) else keys.take(bounds[:-1]), bounds)


class GroupTracker:
    """Sees each batch's groups in order, and fails if a key returns after its group has ended.

    While keys ascend none can have returned, so they are only stored; if the order ever breaks, they are merged at the
    end. Records that were shuffled here have no origins, and are not checked. Holds at most `_MAX_CHECK_BYTES`.
    """

    def __init__(self, key_field_count: int, resources: Resources) -> None:
        self._key_field_count = key_field_count
        share = resources.split_budget(max(2, resources.memory // _MAX_CHECK_BYTES))
        self._sorter = ExternalSorter(share, self._reject_repeated_keys)
        self._workers = resources.workers
        self._last_key: bytes | None = None
        self._is_ascending = True
        self._origins: list[Sequence[Origin]] = []  # By batch.

    def add_groups(self, groups: Groups) -> bool:
        """Returns whether the first group continues the last one of the previous batch."""
        keys, first_rows, previous_key = groups.keys, groups.bounds[:-1], self._last_key
        is_continued, self._last_key = keys[0] == previous_key, keys[-1]
        if groups.batch.locator.origins and len(keys) > is_continued:
            keys, first_rows = keys.slice(is_continued, len(keys)), first_rows[is_continued:]
            chunk = SortedChunk.sort(self._make_run(keys, first_rows, groups.batch.locator))
            self._is_ascending &= chunk.order is None and (previous_key is None or previous_key < keys[0])
            self._sorter.add_run(chunk.run if chunk.order is None else self._reject_repeated_keys(chunk).to_run())
        return is_continued

    def verify_grouping(self) -> None:
        """Call this after the last batch, and before its last group is output."""
        if not self._is_ascending:
            for _ in self._sorter.merge().run(self._workers):
                pass

    def _make_run(self, keys: StringColumn, first_rows: Rows, locator: RowLocator) -> Run:
        """Each key, with its line in the batch and the batch's index."""
        lines = view_fixed_width(copy_padded(locator.get_lines(first_rows).cast("B")), len(keys), _INDEX_BYTES)
        self._origins.append(locator.origins)
        return Entries(keys, join_rows([lines, bytes(make_rows([len(self._origins) - 1]))])).to_run()

    def _reject_repeated_keys(self, chunk: SortedChunk) -> SortedChunk:
        keys = chunk.get_keys()
        if repeats := keys.slice(1, len(keys)).select_compared(keys.slice(0, len(keys) - 1), EQUAL):
            values = chunk.get_values()
            row = min(repeats, key=lambda row: memoryview(values[row + 1]).cast("i").tolist()[::-1])
            first, second = (self._format_location(values[index]) for index in (row, row + 1))
            key = b"\t".join(field[0] for field in unpack_fields(keys.slice(row, row + 1), self._key_field_count))
            cause = f"input is not grouped: key {quote_bytes(key)} already occurred at {first}"
            raise JobError(f"{second}: {cause}; sort it with mr-shuffle")
        return chunk

    def _format_location(self, value: bytes) -> str:
        line, batch_index = memoryview(value).cast("i")
        return format_location(self._origins[batch_index], line)
