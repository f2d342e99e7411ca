"""Merges sorted runs. No heap orders the rows: all runs are cut at the same key, and each such window is sorted.

Windows are independent, so they are sorted in parallel and within the cache. Equal keys keep the order of their runs.
"""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import accumulate

from mrtools import heartbeat
from mrtools.config import Resources
from mrtools.pipeline import Pipeline
from mrtools.shuffle.run import Combine, Run, RunSlice, SortedChunk
lazy from mrtools.shuffle.run_builder import get_max_run_weight
lazy from mrtools.shuffle.spill_file import PagedRun, store_run
lazy from mrtools.storage.scratch import ScratchFile

MAX_FAN_IN = 1024
_MIN_WINDOW_WEIGHT = 1 << 20
# Each run costs a few microseconds of Python in every window, so windows grow with the number of runs.
_MIN_SLICE_WEIGHT = 48 << 10
_MIN_PAGE_BYTES, _MAX_PAGE_BYTES = 256, 256 << 10


def get_page_bytes(resources: Resources) -> int:
    """Small enough for a wide merge, but not so small that the cost per page dominates."""
    limit = resources.buffer_limit_bytes
    return max(_MIN_PAGE_BYTES, min(_MAX_PAGE_BYTES, max(limit // 512, min(limit // 16, 32 << 10))))


def get_fan_in(resources: Resources) -> int:
    return max(2, min(MAX_FAN_IN, resources.buffer_limit_bytes // get_page_bytes(resources)))


def merge_pages(runs: Sequence[Iterator[Run]], resources: Resources, combine: Combine | None) -> Pipeline[SortedChunk]:
    """One merge pass. Holds a page of each run, and about three windows per worker.

    With `combine`, each run's keys must be distinct; so are those of the result.
    """

    def merge_window(slices: list[RunSlice]) -> SortedChunk:
        heartbeat.record_progress()
        if len(slices) == 1:
            run, low, high = slices[0]
            return SortedChunk(run.slice(low, high))
        unsorted = Run.concat(slices)
        slices.clear()
        chunk = SortedChunk.sort(unsorted)
        return combine(chunk) if combine else chunk

    window_weight = min(get_max_run_weight(resources), max(_MIN_WINDOW_WEIGHT, len(runs) * _MIN_SLICE_WEIGHT))
    return Pipeline.of(iterate_windows(runs, window_weight, keeps_ties_together=bool(combine))).map(merge_window)


def merge_runs(
    runs: list[PagedRun], resources: Resources, combine: Combine | None = None, max_fan_in: int = MAX_FAN_IN
) -> Pipeline[SortedChunk]:
    """Merge any number of runs. If their pages do not fit in memory together, as few as possible are merged first."""

    def count_fitting(candidates: list[PagedRun]) -> int:
        totals = accumulate(run.max_page_bytes for run in candidates[:max_fan_in])
        return min(len(candidates), max(2, sum(total <= resources.buffer_limit_bytes for total in totals)))

    while count_fitting(runs) < len(runs):
        file, merged = ScratchFile(resources.scratch, anonymous=True), list[PagedRun]()
        while len(runs) > 1 and (excess := len(merged + runs) - count_fitting(merged + runs)):
            count = min(excess + 1, count_fitting(runs))
            chunks, runs = merge_pages([run.pages for run in runs[:count]], resources, combine), runs[count:]
            stored = store_run(chunks.map(SortedChunk.to_run).run(resources.workers), file, get_page_bytes(resources))
            if stored.entries:
                merged.append(stored.open())
        runs = merged + runs
    return merge_pages([run.pages for run in runs], resources, combine)


class _Cursor:
    """Rows before `taken` are in earlier windows; those up to `frontier` are candidates for the next."""

    __slots__ = ("exhausted_pages", "frontier", "page", "pages", "taken")

    def __init__(self, pages: Iterator[Run]) -> None:
        self.pages, self.taken, self.frontier = pages, 0, 0
        self.page: Run | None = None
        self.exhausted_pages: list[RunSlice] = []


def iterate_windows(runs: Sequence[Iterator[Run]], weight: int, keeps_ties_together: bool) -> Iterator[list[RunSlice]]:
    """Successive sets of rows of about `weight`, each before all rows not yet returned. Equal keys are in run order.

    The run that holds the others up always advances next, so this holds however runs differ in length or overlap.
    """
    cursors = [*map(_Cursor, runs)]
    step = max(1, weight // max(1, len(runs)))
    frontier_keys: list[tuple[bytes, int]] = []  # A heap, with an entry for each run that may have more rows.

    def advance_cursor(index: int) -> int:
        cursor = cursors[index]
        page, start = cursor.page, cursor.frontier
        if page is None or start == len(page):
            if page is not None and cursor.taken < start:
                cursor.exhausted_pages.append((page, cursor.taken, start))
            cursor.page = page = next(cursor.pages, None)
            cursor.taken = cursor.frontier = start = 0
            if page is None:
                return 0
        cursor.frontier = stop = page.view.find_weight_bound(start, step)
        heappush(frontier_keys, (page.get_key(stop - 1), index))
        return page.view.measure_weight(start, stop)

    for index in range(len(cursors)):
        advance_cursor(index)
    while frontier_keys:
        remaining_weight = weight
        while frontier_keys and remaining_weight > 0:
            remaining_weight -= advance_cursor(heappop(frontier_keys)[1])
        limiting_index = frontier_keys[0][1] if frontier_keys else 0
        bound_page, bound_row = cursors[limiting_index].page, cursors[limiting_index].frontier - 1
        slices: list[RunSlice] = []
        for index, cursor in enumerate(cursors):
            if cursor.exhausted_pages:
                slices += cursor.exhausted_pages
                cursor.exhausted_pages = []
            if (page := cursor.page) is not None and bound_page is not None:
                # The limiting run may have more rows with the bound's key, so those of later runs must wait for them.
                is_inclusive = keeps_ties_together or index <= limiting_index
                stop = page.view.find_key_bound(cursor.taken, cursor.frontier, bound_page.view, bound_row, is_inclusive)
                if stop > cursor.taken:
                    slices.append((page, cursor.taken, stop))
                    cursor.taken = stop
        if slices:
            yield slices
