"""The external sort: sorted runs in, one sorted stream out. Holds at most `resources.buffer_limit_bytes` of runs."""

from collections.abc import Iterable

from mrtools.columns.buffers import measure_resident_bytes
from mrtools.config import Resources
from mrtools.pipeline import Pipeline
from mrtools.shuffle.merger import MAX_FAN_IN, get_fan_in, get_page_bytes, merge_pages, merge_runs
from mrtools.shuffle.run import Combine, Run, SortedChunk
lazy from mrtools.shuffle.spill_file import StoredRun, store_run
lazy from mrtools.storage.scratch import ScratchFile

# Reduce tasks are cut at the starts of pages, so even a small run has several.
_MIN_PAGE_COUNT, _MIN_SHRUNK_PAGE_BYTES = 8, 8 << 10
_MIN_UNMERGED_PAGES = 4


def get_unmerged_run_limit(resources: Resources) -> int:
    """How many runs may be spilled without merging them first, such that the final merge still has room for more."""
    return get_fan_in(resources) * 7 // 8


class ExternalSorter:
    def __init__(
        self,
        resources: Resources,
        combine: Combine | None = None,
        file: ScratchFile | None = None,
        unmerged_run_limit: int | None = None,
        compresses: bool = False,
    ) -> None:
        """With `combine`, each run's keys must be distinct. Given a `file`, all runs are meant to end up there."""
        self._resources, self._combine, self._file, self._compresses = resources, combine, file, compresses
        self._unmerged_run_limit = (
            get_unmerged_run_limit(resources) if unmerged_run_limit is None else unmerged_run_limit
        )
        self._buffered: list[Run] = []
        self._buffered_bytes = 0
        self.stored_runs: list[StoredRun] = []

    def add_runs(self, runs: Iterable[Run]) -> None:
        for run in runs:
            self.add_run(run)
            del run

    def add_run(self, run: Run) -> None:
        if not run:
            return
        self._buffered.append(run)
        self._buffered_bytes += measure_resident_bytes(run.nbytes)
        is_full = self._buffered_bytes > self._resources.buffer_limit_bytes or len(self._buffered) >= MAX_FAN_IN
        # Once runs go to disk, there is no point in holding one that may go there as it is.
        if is_full or (self._file is not None and self._can_spill_unmerged()):
            self.spill()

    def spill(self) -> None:
        if not self._buffered:
            return
        is_unmerged = self._can_spill_unmerged()
        runs, total_bytes, self._buffered, self._buffered_bytes = self._buffered, self._buffered_bytes, [], 0
        self._file = self._file or ScratchFile(self._resources.scratch, anonymous=True)
        shrunk_page_bytes = max(
            _MIN_SHRUNK_PAGE_BYTES, total_bytes // (len(runs) if is_unmerged else 1) // _MIN_PAGE_COUNT
        )
        page_bytes = min(get_page_bytes(self._resources), shrunk_page_bytes)
        sources: Iterable[Iterable[Run]] = [[run] for run in runs]
        if not is_unmerged:
            sources = [self._merge_buffered(runs).map(SortedChunk.to_run).run(self._resources.workers)]
        self.stored_runs += [store_run(chunks, self._file, page_bytes, self._compresses) for chunks in sources]

    def merge(self) -> Pipeline[SortedChunk]:
        """All entries in key order; equal keys are in the order of their runs. The sorter is empty afterwards."""
        if not self.stored_runs:
            runs, self._buffered, self._buffered_bytes = self._buffered, [], 0
            return self._merge_buffered(runs)
        self.spill()
        stored_runs, self.stored_runs, self._file = self.stored_runs, [], None
        return merge_runs([run.open() for run in stored_runs], self._resources, self._combine)

    def _merge_buffered(self, runs: list[Run]) -> Pipeline[SortedChunk]:
        return merge_pages([iter([run]) for run in runs], self._resources, self._combine)

    def _can_spill_unmerged(self) -> bool:
        min_bytes = len(self._buffered) * _MIN_UNMERGED_PAGES * get_page_bytes(self._resources)
        return (
            self._buffered_bytes >= min_bytes
            and len(self.stored_runs) + len(self._buffered) <= self._unmerged_run_limit
        )
