"""The map task: reads its splits and leaves sorted runs, or plain output in a map-only stage."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from mrtools.columns.batch import Batch
from mrtools.formats.base import BYTES_READ, RECORDS_READ
from mrtools.pipeline import Pipeline
from mrtools.planner.logical import COMBINER, MAPPER, REDUCER, WRITER
from mrtools.planner.physical import Exchange
from mrtools.runtime.execution import GetContext, encode_batches, run_operators
from mrtools.runtime.task import Attempt, MapTask, StepContext, TaskResult
from mrtools.runtime.task_environment import make_operator_context
from mrtools.shuffle.sorter import ExternalSorter
lazy from mrtools.runtime.key_sample import KeySampler, count_hot_keys


def run_map_task(step: StepContext, task: MapTask, attempt_number: int) -> TaskResult:
    stage, branch = step.stage, step.stage.branches[task.branch_index]
    with Attempt(step, task, attempt_number).make_current() as attempt:
        resources = stage.allocate_map_resources(attempt.resources)
        get_context = partial(make_operator_context, attempt, resources)
        reader_counters = attempt.get_counters(branch.role)
        batches = branch.reader.read_batches(task.splits, resources, reader_counters)
        mapper = tuple(bound for bound in branch.operators if bound.role == MAPPER)
        batches = run_operators(batches, mapper, get_context, task.format_description())
        if stage.exchange:
            apply_others = partial(
                run_operators,
                chain=branch.operators[len(mapper) :],
                get_context=get_context,
                input_name=task.format_description(),
            )
            _spill_runs(attempt, stage.exchange, batches, apply_others, get_context)
        else:
            output = encode_batches(batches, stage.writer, get_context(WRITER))
            attempt.write_output(task.number, output, ends_last_line=stage.runs_program())
        counts: Counter[str] = reader_counters.counts
        attempt.metrics.update(records_in=counts[RECORDS_READ], bytes_in=counts[BYTES_READ])
        return attempt.get_result()


def _spill_runs(
    attempt: Attempt,
    exchange: Exchange,
    mapped: Pipeline[Batch],
    apply_others: Callable[[Pipeline[Batch]], Pipeline[Batch]],
    get_context: GetContext,
) -> None:
    """Keys are sampled in `mapped`, the mapper's output, since what a combiner leaves of it varies with -S."""
    step, shuffle = attempt.step, exchange.operator
    if step.finds_hot_keys:
        fields = [field.position for field in shuffle.key.fields[: exchange.group_field_count]]
        mapped = _track_batches(mapped, partial(count_hot_keys, fields=fields, hot_keys=attempt.hot_keys))
    sampler = KeySampler(shuffle.key) if step.stage.runs_user_python(REDUCER) else None
    if sampler:
        mapped = _track_batches(mapped, sampler.add_batch)
    batches, combine = apply_others(mapped), shuffle.get_combine()
    if not combine:  # Its runs may hold several records in one entry.
        batches = _track_batches(batches, lambda batch: attempt.metrics.update(records_out=len(batch)))
    context, file = get_context(exchange.role), attempt.get_file("runs")
    sorter = ExternalSorter(context.resources, combine, file, step.unmerged_run_limit, step.compresses_runs)
    for run in shuffle.build_runs(batches, context):
        attempt.metrics["records_out"] += len(run) if combine else 0
        sorter.add_run(run)
        del run
    sorter.spill()
    attempt.runs = sorter.stored_runs
    attempt.metrics.update(spills=len(attempt.runs), bytes_out=file.size)
    if sampler:
        attempt.key_sample = sampler.compute_weights(has_combiner=COMBINER in step.stage.commands)


def _track_batches(batches: Pipeline[Batch], observe: Callable[[Batch], object]) -> Pipeline[Batch]:
    def yield_observed_batches(batch: Batch) -> Batch:
        observe(batch)
        return batch

    return batches.map(yield_observed_batches)
