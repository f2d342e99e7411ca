"""How a stage's input is divided among map tasks, and how many runs each may leave unmerged."""

import os
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from math import isqrt
from typing import NamedTuple

from mrtools.config import Resources
from mrtools.planner.logical import COMBINER, MAPPER, REDUCER
from mrtools.planner.physical import PhysicalStage
from mrtools.planner.tasks import MapTask
from mrtools.shuffle.merger import get_fan_in
from mrtools.storage.scratch import make_directory
from mrtools.storage.split import Split, compute_total_size, has_stream
lazy from mrtools.formats.text_splits import FILE_OVERHEAD_BYTES, pack_splits, split_step_output

# A program's output may depend on its split, and a cache entry does, so theirs is the same on every machine.
FIXED_SPLIT_BYTES = 32 << 20
# Most programs are scripts that take about a second for this much: long beside their start, short enough to share out.
_PROGRAM_SPLIT_BYTES = 8 << 20
# Past this many, their splits double up to FIXED_SPLIT_BYTES. Seldom, since that invalidates the cache.
_MAX_PROGRAM_TASKS = 256
# Otherwise: as few tasks as keep every worker busy, since each leaves runs to merge, yet no retry costs much.
_MAX_SPLIT_BYTES = 256 << 20
_MIN_SPLIT_BYTES, _MIN_GIL_BOUND_SPLIT_BYTES = 1 << 20, 4 << 10
# User Python can keep state between records, so its task boundaries depend only on the inputs and --split-size.
_SINGLE_TASK_BYTES = 8 << 20
# Above that, split size and task count both grow as the square root of the input: 4 tasks of 2M, 16 of 8M, 64 of 32M.
# Each task is a new process, whose page faults take about 20 ms.
_PYTHON_SPLIT_SCALE = 512 << 10
# A Python combiner is called for each key of each task, so its splits are twice as large. On 160 MB of English,
# word count takes a fifth less CPU time with splits of 16M than of 4M.
_PYTHON_COMBINER_SPLIT_SCALE = 2 << 20


class SplitPlan(NamedTuple):
    """The map tasks of a stage with one branch."""

    stage: PhysicalStage
    sources: Sequence[Split]
    split_bytes: int
    packs_splits: bool
    """Whether small splits may share a task."""
    spool_directory: str
    merges_small_input: bool = False
    fixed_tasks: Sequence[list[Split]] | None = None
    """The splits of each task, if the front end has chosen them."""

    @property
    def total_bytes(self) -> int | None:
        """None if some input is read as it arrives."""
        total = compute_total_size(self.sources)
        if self.fixed_tasks is not None:
            return total
        if self.stage.reads_whole_files or self._is_single_task:
            return None if has_stream(self.sources) else total
        reader = self.stage.branches[0].reader
        return None if any(reader.must_spool(source, self.split_bytes, total) for source in self.sources) else total

    def iterate_tasks(self) -> Iterator[MapTask]:
        """Where `total_bytes` is None, this reads input and may block."""
        if self.fixed_tasks is not None:
            return (MapTask(*task) for task in enumerate(self.fixed_tasks))
        if self.stage.reads_whole_files:
            return (MapTask(number, [source]) for number, source in enumerate(self.sources))
        sources = self.sources or [Split("-", os.devnull, 0, 0)]
        if self._is_single_task:
            return iter([MapTask(0, list(sources))])
        groups = self._group_splits(sources)
        return (MapTask(*task) for task in enumerate(_merge_small_input(groups) if self.merges_small_input else groups))

    def get_unmerged_run_limit(self, task_resources: Resources, worker_count: int, uses_cache: bool) -> int:
        """Unmerged runs save map tasks a merge, as long as each reduce task can take them all in one."""
        key, total = self.stage.key, self.total_bytes
        has_many_readers = key and key.partition_count > 2 * worker_count and self.stage.runs_program(REDUCER)
        if total is None or has_many_readers or uses_cache:
            return 0
        task_count = len(self.fixed_tasks or ()) or -(-max(total, 1) // self.split_bytes)
        return get_fan_in(self.stage.allocate_reduce_resources(task_resources)) * 3 // 4 // task_count

    @property
    def _is_single_task(self) -> bool:
        is_small = not has_stream(self.sources) and compute_total_size(self.sources) < _SINGLE_TASK_BYTES
        return self.merges_small_input and is_small

    def _group_splits(self, sources: Sequence[Split]) -> Iterator[list[Split]]:
        # The segments of an earlier step's output follow that step's tasks, which may vary with -j.
        ignores_segments = self.packs_splits and self.stage.runs_user_python()
        for index, (is_step_output, adjacent) in enumerate(
            groupby(sources, lambda source: ignores_segments and source.first_line is None)
        ):
            if is_step_output:
                yield from split_step_output(adjacent, self.split_bytes)
                continue
            directory = make_directory(f"{self.spool_directory}/spool-{index}") if index else self.spool_directory
            splits = self.stage.branches[0].reader.create_splits(list(adjacent), self.split_bytes, directory)
            yield from pack_splits(splits, self.split_bytes) if self.packs_splits else ([split] for split in splits)


def plan_splits(
    stage: PhysicalStage,
    sources: Sequence[Split],
    split_bytes: int | None,
    worker_count: int,
    uses_cache: bool,
    spool_directory: str,
) -> SplitPlan:
    """`split_bytes` is the value of --split-size."""
    has_program = stage.runs_program(MAPPER, COMBINER)
    if stage.runs_user_python() and not has_program:
        size = split_bytes or _choose_python_split_bytes(sources, stage.runs_user_python(COMBINER))
        return SplitPlan(stage, sources, size, True, spool_directory, merges_small_input=not split_bytes)
    if split_bytes:
        size = split_bytes
    elif has_program:
        size = _PROGRAM_SPLIT_BYTES
        while size < FIXED_SPLIT_BYTES and compute_total_size(sources) > _MAX_PROGRAM_TASKS * size:
            size *= 2
    elif uses_cache or has_stream(sources):
        size = FIXED_SPLIT_BYTES
    else:
        total = compute_total_size(sources) + FILE_OVERHEAD_BYTES * len(sources)
        task_count = worker_count * max(1, -(-total // (worker_count * _MAX_SPLIT_BYTES)))
        has_slow_operator = any(bound.operator.holds_gil for bound in stage.map_operators)
        size = max(-(-total // task_count), _MIN_GIL_BOUND_SPLIT_BYTES if has_slow_operator else _MIN_SPLIT_BYTES)
    return SplitPlan(stage, sources, size, not (uses_cache or has_program), spool_directory)


def plan_fixed_tasks(stage: PhysicalStage, tasks: Sequence[list[Split]]) -> SplitPlan:
    sources = list(chain.from_iterable(tasks))
    mean_task_bytes = max(1, compute_total_size(sources) // max(1, len(tasks)))
    return SplitPlan(stage, sources, mean_task_bytes, False, "", fixed_tasks=tasks)


def _choose_python_split_bytes(sources: Sequence[Split], has_python_combiner: bool) -> int:
    """A power of two, so that a growing input seldom invalidates the cache."""
    total = compute_total_size(sources)
    if total < _SINGLE_TASK_BYTES or has_stream(sources):
        return _SINGLE_TASK_BYTES
    scale = _PYTHON_COMBINER_SPLIT_SCALE if has_python_combiner else _PYTHON_SPLIT_SCALE
    return min(1 << isqrt(total * scale).bit_length() - 1, _MAX_SPLIT_BYTES)


def _merge_small_input(groups: Iterator[list[Split]]) -> Iterator[list[Split]]:
    """One group if all of them total under `_SINGLE_TASK_BYTES`. A stream's size is known only once it is read."""
    buffered, total = [], 0
    for group in groups:
        buffered.append(group)
        total += compute_total_size(group)
        if total >= _SINGLE_TASK_BYTES:
            yield from chain(buffered, groups)
            return
    yield list(chain.from_iterable(buffered))
