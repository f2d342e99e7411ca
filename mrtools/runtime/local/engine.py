"""The engine for one machine: tasks run in worker processes, and exchange runs through scratch space."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial

from mrtools.errors import JobError
from mrtools.planner.logical import COMBINER, MAPPER, REDUCER
from mrtools.planner.reduce_planner import ReducePlanner
from mrtools.planner.split_planner import SplitPlan
from mrtools.planner.tasks import MapTask, ReduceTask, Task
from mrtools.runtime.local.config import LocalConfig
from mrtools.runtime.local.pool import Phase, WorkerPool
from mrtools.runtime.local.preload import import_task_libraries
from mrtools.runtime.map_task import run_map_task
from mrtools.runtime.monitor.stats import Monitor
from mrtools.runtime.reduce_task import run_reduce_task
from mrtools.runtime.task import StepContext, TaskResult
from mrtools.shuffle.spill_file import StoredRun, is_worth_compressing
from mrtools.storage import cleanup
lazy from mrtools.runtime.cache.store import Cache
lazy from mrtools.runtime.rerun import make_task_error

# With more reduce tasks than workers, output is copied while other tasks run. But each task reads, from every run, a
# page that it shares with a neighbour, so a key range should be several times as large as those pages together.
_TARGET_RANGE_BYTES, _MIN_PAGES_PER_RANGE = 48 << 20, 4
_MIN_RANGE_BYTES = 256 << 10


class LocalEngine:
    def __init__(self, config: LocalConfig, monitor: Monitor, cache: Cache | None = None) -> None:
        self._config, self._monitor, self._cache = config, monitor, cache
        self.worker_count, self.uses_cache = config.worker_count, cache is not None

    def get_shared_directory(self, local_directory: str) -> str:
        return local_directory

    def run_step(self, step: StepContext, split_plan: SplitPlan) -> Generator[TaskResult]:
        step = step._replace(compresses_runs=self.uses_cache or is_worth_compressing(split_plan.total_bytes or 0))
        import_task_libraries(step)
        if self._cache:
            self._cache.start_step(step)
        with closing(self._run_phases(step, split_plan)) as results:
            for result in results:
                if self._cache:
                    self._cache.record_result(result)
                yield result

    def run_tasks[T: Task](self, phase: Phase[T]) -> Generator[tuple[T, TaskResult]]:
        """Each task with the result of its winning attempt, in order."""
        return WorkerPool(phase, self._config, self._monitor).run_tasks()

    def _run_phases(self, step: StepContext, split_plan: SplitPlan) -> Generator[TaskResult]:
        runs: list[StoredRun] = []
        directories, reduce_planner = [], ReducePlanner(split_plan)
        with closing(self._run_map_phase(step, split_plan)) as map_results:
            for task, result in map_results:
                for split in task.splits:
                    if split.is_spooled:
                        cleanup.remove_path(split.path)
                reduce_planner.add_map_task(task, result.key_sample)
                runs += result.runs
                directories.append(result.directory)
                yield result
        if step.stage.exchange:
            with closing(self._run_reduce_phase(step, split_plan, reduce_planner, runs)) as reduce_results:
                yield from (result for _, result in reduce_results)
            for directory in directories:
                cleanup.remove_path(directory)

    def _run_map_phase(self, step: StepContext, split_plan: SplitPlan) -> Generator[tuple[MapTask, TaskResult]]:
        total_bytes = split_plan.total_bytes
        self._monitor.start_phase("map", total_bytes)
        run_attempt = partial(self._cache.run_map_task if self._cache else run_map_task, step)
        phase = _make_phase(step, split_plan, split_plan.iterate_tasks(), run_attempt, (MAPPER, COMBINER))
        return self.run_tasks(phase._replace(tasks_may_block=total_bytes is None))

    def _run_reduce_phase(
        self, step: StepContext, split_plan: SplitPlan, planner: ReducePlanner, runs: list[StoredRun]
    ) -> Generator[tuple[ReduceTask, TaskResult]]:
        total_bytes = sum(run.weight for run in runs)
        range_bytes = max(_TARGET_RANGE_BYTES, _MIN_PAGES_PER_RANGE * sum(run.max_page_bytes for run in runs))
        tasks_per_worker = max(1, total_bytes // range_bytes // self.worker_count)
        task_count = min(self.worker_count * tasks_per_worker, 1 + total_bytes // _MIN_RANGE_BYTES)
        tasks = planner.plan_tasks([entry for run in runs for entry in run.entries], task_count)

        def run_attempt(task: ReduceTask, attempt_number: int) -> TaskResult:
            return run_reduce_task(step, task, attempt_number, [run.open(task.keys) for run in runs])

        self._monitor.start_phase("reduce", total_bytes)
        phase = _make_phase(step, split_plan, iter(tasks), run_attempt, (REDUCER,))
        return self.run_tasks(phase)


def _make_phase[T: Task](
    step: StepContext,
    split_plan: SplitPlan,
    tasks: Iterator[T],
    run_attempt: Callable[[T, int], TaskResult],
    roles: tuple[str, ...],
) -> Phase[T]:
    def discard_attempt(task: T, attempt_number: int) -> None:
        cleanup.remove_path(step.get_attempt_directory(task, attempt_number))

    def make_error(task: T, attempt_count: int, cause: str) -> JobError:
        return make_task_error(step, split_plan, task, attempt_count, cause)

    return Phase(tasks, run_attempt, discard_attempt, make_error, isolates_tasks=step.stage.runs_user_python(*roles))
