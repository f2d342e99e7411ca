"""A physical plan in words, for `--dry-run`, `--stats` and the report."""

from collections.abc import Iterator, Sequence

from mrtools.fields import format_fields
from mrtools.planner.logical import COMBINER, MAPPER, REDUCER
from mrtools.planner.physical import PhysicalStage
lazy from mrtools.operators.aggregate import HashAggregate
lazy from mrtools.operators.sort import Sort
lazy from mrtools.planner.split_planner import SplitPlan

_MAX_LISTED = 20


def describe_inputs(split_plan: SplitPlan) -> Iterator[str]:
    sources = split_plan.sources
    yield f"inputs: {len(sources)}"
    yield from _truncate_list(
        [f"{source.name}: {'a stream' if source.size is None else f'{source.size} bytes'}" for source in sources]
    )
    if split_plan.total_bytes is None:
        yield f"splits: of at most {split_plan.split_bytes} bytes, cut as the input is read"
    else:
        tasks = list(split_plan.iterate_tasks())
        yield f"splits: {sum(len(task.splits) for task in tasks)}, in {len(tasks)} map task{'s' * (len(tasks) != 1)}"
        yield from _truncate_list([f"{task.name}: {task.format_description()}" for task in tasks])


def describe_stage(stage: PhysicalStage) -> dict[str, str]:
    """What happens in each phase."""

    def describe_command(role: str, program_input: str) -> str:
        location = f"a program, once per {program_input}" if stage.runs_program(role) else "in the workers"
        return f"{stage.commands[role].text} ({location})"

    def describe_role(role: str, program_input: str, default: str) -> str:
        """A table's operators belong to no command."""
        if role in stage.commands and stage.commands[role].text:
            return describe_command(role, program_input)
        return (
            ", then ".join(bound.operator.format_description() for bound in stage.operators if bound.role == role)
            or default
        )

    phases = {"map": describe_role(MAPPER, "split", "lines pass unchanged")}
    if not stage.exchange:
        return phases | {"shuffle": "none"}
    shuffle, key = stage.exchange.operator, stage.exchange.operator.key
    combining = [describe_command(COMBINER, "split")] if COMBINER in stage.commands else []
    if stage.exchange.role == REDUCER and isinstance(shuffle, HashAggregate):
        combining.append(f"{','.join(map(str, shuffle.spec.aggregates))}, in each map task")
    if not key.partition_by:  # The operator assigns partitions itself.
        return phases | {"shuffle": shuffle.format_description()}
    phases["combine"] = ", then ".join(combining) or "nothing"
    phases["shuffle"] = (shuffle if isinstance(shuffle, Sort) else Sort(key)).format_description()
    if key.partition_count > 1:
        phases["shuffle"] += f", in {key.partition_count} partitions by {format_fields(key.partition_by)}"
    phases["reduce"] = describe_role(REDUCER, "partition", "records pass unchanged")
    return phases


def _truncate_list(lines: Sequence[str]) -> Iterator[str]:
    yield from (f"  {line}" for line in lines[:_MAX_LISTED])
    if len(lines) > _MAX_LISTED:
        yield f"  and {len(lines) - _MAX_LISTED} more"
