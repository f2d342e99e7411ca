"""The reduce task: merges one key range of every run, and reduces it."""

from functools import partial

from mrtools import heartbeat
from mrtools.runtime.execution import run_reduce_side
from mrtools.runtime.task import Attempt, ReduceTask, StepContext, TaskResult
from mrtools.runtime.task_environment import make_operator_context
from mrtools.shuffle.merger import merge_runs
from mrtools.shuffle.run import Run
from mrtools.shuffle.spill_file import PagedRun


def run_reduce_task(step: StepContext, task: ReduceTask, attempt_number: int, runs: list[PagedRun]) -> TaskResult:
    """`runs` hold the task's key range and nothing else, and come in the order of the map tasks."""
    stage = step.stage
    assert stage.exchange
    shuffle = stage.exchange.operator
    with Attempt(step, task, attempt_number).make_current() as attempt:
        resources = stage.allocate_reduce_resources(attempt.resources)

        def count_page(page: Run) -> Run:
            attempt.metrics["bytes_in"] += page.nbytes
            if step.finds_hot_keys:  # Only --stats and --report show the count, which takes a pass over the values.
                attempt.metrics["records_in"] += shuffle.count_records(page)
            heartbeat.record_progress(page.weight)  # The unit of the engine's total.
            return page

        counted_runs = [run._replace(pages=map(count_page, run.pages)) for run in runs]
        chunks = merge_runs(counted_runs, resources, shuffle.get_combine())
        get_context = partial(make_operator_context, attempt, resources)
        # A program's output is kept as it is, unless another partition's may follow it.
        ends_last_line = task.partition is not None and shuffle.key.partition_count > 1
        for partition, output in run_reduce_side(stage, chunks, get_context, task.partition):
            attempt.write_output(partition, output, ends_last_line)
        return attempt.get_result()
