"""From entries in any order to sorted runs. Holds about three runs per worker."""

from collections.abc import Iterable, Iterator
from typing import Any

from mrtools.config import Resources
from mrtools.pipeline import Pipeline
from mrtools.shuffle.run import Combine, Entries, Run, SortedChunk
lazy from mrtools.shuffle.key_grouping import GroupedValues, KeyGrouper, build_grouped_run, partition_blocks

# Small runs are sorted within the cache, but each run adds to the cost of every merge window. So runs grow with
# the input, to keep their number near this.
_TARGET_RUN_COUNT = 32
_MIN_RUN_WEIGHT, _MAX_RUN_WEIGHT = 4 << 20, 32 << 20
# Sorting a distinct key costs about as much as scattering three values.
_ROWS_PER_GROUPED_KEY = 32
_MAX_GROUPED_TEXT_BYTES = 512 << 20
# Each part sorts the distinct keys again.
_MAX_FINAL_PARTS = 4


def get_max_run_weight(resources: Resources) -> int:
    """Each worker holds its input, a copy and the sorted run; one more input and one more run are queued."""
    return max(1, min(_MAX_RUN_WEIGHT, resources.working_bytes // (3 * resources.workers + 2)))


def build_runs(
    entries: Pipeline[Entries], resources: Resources, combine: Combine | None = None, concatenates_values: bool = False
) -> Iterator[Run]:
    """Sorted runs in input order.

    With `concatenates_values`, an entry may hold several values of its key; so they must be self-delimiting.
    """
    resources = resources._replace(workers=entries.limit_workers(resources.workers))
    grouper = KeyGrouper(resources) if concatenates_values else None

    def prepare_block(block: Entries) -> list[Run | GroupedValues]:
        return [(grouper and grouper.group_values(block)) or block.to_run()] if block.keys else []

    def build_run(load: list[Any]) -> Run:
        if not isinstance(load[0], Run):
            return build_grouped_run(load)
        unsorted = Run.concat([(run, 0, len(run)) for run in load])
        load.clear()
        chunk = SortedChunk.sort(unsorted)
        return (combine(chunk) if combine else chunk).to_run()

    loads = _collect_loads(entries.flat_map(prepare_block).run(resources.workers), resources)
    return Pipeline.of(loads).map(build_run).run(resources.workers)


def _collect_loads(blocks: Iterable[Run | GroupedValues], resources: Resources) -> Iterator[list[Any]]:
    """Consecutive blocks of one kind, enough for a run."""
    max_weight = get_max_run_weight(resources)
    max_grouped_bytes = resources.working_bytes // (2 * resources.workers + 4)
    load: list[Any] = []
    total_weight = weight = row_count = text_bytes = 0
    for block in blocks:
        if load and type(block) is not type(load[0]):
            yield load
            load, weight, row_count, text_bytes = [], 0, 0, 0
        load.append(block)
        target_weight = min(max_weight, max(_MIN_RUN_WEIGHT, total_weight // _TARGET_RUN_COUNT))
        if isinstance(block, Run):
            weight += max(block.weight, len(block.data))  # It keeps its whole buffer alive.
            is_full = weight >= target_weight
        else:
            weight, text_bytes = weight + block.nbytes, text_bytes + block.text_bytes
            row_count += len(block.key_ids)
            is_full = weight >= max_grouped_bytes or text_bytes >= _MAX_GROUPED_TEXT_BYTES
            is_full |= weight >= target_weight and row_count >= _ROWS_PER_GROUPED_KEY * len(block.keys)
        del block
        if is_full:
            yield load
            load, total_weight, weight, row_count, text_bytes = [], total_weight + weight, 0, 0, 0
    if load and not isinstance(load[0], Run):  # Nothing is left for the other workers to do meanwhile.
        yield from partition_blocks(load, min(resources.workers, _MAX_FINAL_PARTS))
    elif load:
        yield load
