"""An external priority queue of sorted runs: entries below a key leave in order, while later runs still arrive."""

from collections.abc import Iterator

from mrtools.config import Resources
from mrtools.pipeline import Pipeline
from mrtools.shuffle.merger import get_fan_in, get_page_bytes, merge_pages
from mrtools.shuffle.run import Combine, Run, SortedChunk
lazy from mrtools.shuffle.spill_file import store_run
lazy from mrtools.storage.scratch import ScratchFile

# Each run is visited whenever entries leave, and each stored one is an open file.
_MAX_BUFFERED_RUNS, _MAX_STORED_RUNS = 256, 16


class _Cursor:
    """What remains of a run. `page` is None once nothing does."""

    def __init__(self, pages: Iterator[Run], nbytes: int) -> None:
        self._pages, self.nbytes = filter(None, pages), nbytes
        self.page = next(self._pages, None)

    def take_pages(self, bound: bytes | None) -> Iterator[Run]:
        while page := self.page:
            count = len(page) if bound is None else page.find_key_bound(bound)
            if count < len(page):
                self.page = page.slice(count, len(page))
                yield from filter(None, [page.slice(0, count)])
                return
            self.page = next(self._pages, None)
            yield page


class RunQueue:
    """Holds at most `resources.buffer_limit_bytes` of runs. Equal keys keep the order of their runs."""

    def __init__(self, resources: Resources, combine: Combine | None) -> None:
        self._resources, self._combine = resources, combine
        self._stored: list[_Cursor] = []
        self._buffered: list[_Cursor] = []

    def add_run(self, run: Run) -> None:
        self._buffered = [cursor for cursor in [*self._buffered, _Cursor(iter([run]), run.nbytes)] if cursor.page]
        is_full = sum(cursor.nbytes for cursor in self._buffered) > self._resources.buffer_limit_bytes // 2
        if is_full or len(self._buffered) > _MAX_BUFFERED_RUNS:
            self._spill_runs()

    def get_least_key(self) -> bytes | None:
        return min((cursor.page.get_key(0) for cursor in self._stored + self._buffered if cursor.page), default=None)

    def take_entries(self, bound: bytes | None) -> Pipeline[SortedChunk]:
        """The entries with a key below `bound`, or all. The result must be consumed before the queue is used again."""
        return self._merge_cursors(self._stored + self._buffered, bound)

    def _merge_cursors(self, cursors: list[_Cursor], bound: bytes | None) -> Pipeline[SortedChunk]:
        cursors = [cursor for cursor in cursors if cursor.page and (bound is None or cursor.page.get_key(0) < bound)]
        return merge_pages([cursor.take_pages(bound) for cursor in cursors], self._resources, self._combine)

    def _spill_runs(self) -> None:
        resources, merged, self._buffered = self._resources, self._buffered, []
        self._stored = [cursor for cursor in self._stored if cursor.page]
        if len(self._stored) >= min(_MAX_STORED_RUNS, get_fan_in(resources) // 2):
            # Merging only the runs that are no larger than the newer ones keeps the total cost from being quadratic.
            merged.insert(0, self._stored.pop())
            while self._stored and self._stored[-1].nbytes <= sum(cursor.nbytes for cursor in merged):
                merged.insert(0, self._stored.pop())
        pages = self._merge_cursors(merged, None).map(SortedChunk.to_run).run(resources.workers)
        stored = store_run(pages, ScratchFile(resources.scratch, anonymous=True), get_page_bytes(resources))
        self._stored.append(_Cursor(stored.open().pages, stored.end))
