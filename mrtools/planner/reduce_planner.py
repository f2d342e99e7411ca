"""How a stage's keys are divided among reduce tasks."""

from collections import Counter
from collections.abc import Mapping, Sequence

from mrtools.planner.logical import REDUCER
from mrtools.planner.split_planner import SplitPlan
from mrtools.planner.tasks import MapTask, ReduceTask
from mrtools.shuffle.partitioner import compute_balanced_ranges, compute_partition_ranges
from mrtools.shuffle.spill_file import IndexEntry
from mrtools.storage.split import compute_total_size

# Each reduce task reads a page of every run, so their number is limited until a task would exceed this many bytes.
_MAX_PYTHON_TASKS, _MAX_PYTHON_TASK_BYTES = 128, 512 << 20


class ReducePlanner:
    """Plans once it has seen every map task."""

    def __init__(self, split_plan: SplitPlan) -> None:
        self._split_plan, self._input_bytes = split_plan, 0
        self._key_sample: Counter[bytes] = Counter()

    def add_map_task(self, task: MapTask, key_sample: Mapping[bytes, int]) -> None:
        self._input_bytes += compute_total_size(task.splits)
        self._key_sample.update(key_sample)

    def plan_tasks(self, entries: Sequence[IndexEntry], task_count: int) -> list[ReduceTask]:
        """A task per partition for a program. Others take key ranges, so their outputs need no second merge.

        The engine's `entries` and `task_count` vary with -j and -S, so they apply only to built-in reducers.
        """
        stage = self._split_plan.stage
        assert stage.exchange
        key = stage.exchange.operator.key
        if stage.runs_program(REDUCER):
            return [ReduceTask(number, keys, number) for number, keys in enumerate(compute_partition_ranges(key))]
        if stage.runs_user_python(REDUCER):
            entries = [IndexEntry(sampled_key, 0, weight) for sampled_key, weight in self._key_sample.items()]
            limit = max(_MAX_PYTHON_TASKS, self._input_bytes // _MAX_PYTHON_TASK_BYTES)
            task_count = max(1, min(-(-self._input_bytes // self._split_plan.split_bytes), limit))
        ranges = compute_balanced_ranges(entries, task_count, key, stage.exchange.group_field_count)
        return [ReduceTask(*task) for task in enumerate(ranges)]
