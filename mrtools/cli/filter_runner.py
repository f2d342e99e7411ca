"""What every filter does: plan, check the inputs, open the outputs, run the plan, and report."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from mrtools.cli.options import CommonConfig, PartsConfig
from mrtools.context import context
from mrtools.planner.inputs import PlannedInputs
from mrtools.planner.logical import LogicalPlan
from mrtools.planner.stage_planner import plan_stage
from mrtools.runtime.in_process import InProcessRun
from mrtools.storage import pipes
from mrtools.storage.inputs import find_inputs
lazy from mrtools.cli.side_outputs import SideOutputs
lazy from mrtools.storage.scratch import open_scratch_directory


def run_filter(
    name: str,
    build_plan: Callable[..., LogicalPlan],
    common: CommonConfig,
    *,
    parts: PartsConfig | None = None,
    job_path: str | None = None,
    operand_groups: Sequence[Sequence[str]] | None = None,
) -> None:
    """`build_plan` takes the `PlannedInputs` of each `Scan.input_index`: of `operand_groups`, or else of all."""
    resources, directory = common.choose_resources(), parts and parts.output_directory
    find_sources = partial(find_inputs, own_outputs=[common.output, directory, common.rejects_path])
    with ExitStack() as stack:

        def make_scratch_directory() -> str:
            return stack.enter_context(open_scratch_directory(resources.scratch))

        inputs = [
            PlannedInputs(each, find_sources, make_scratch_directory) for each in operand_groups or [common.inputs]
        ]
        plan = build_plan(*inputs)
        writer = common.make_output_config().make_writer(plan.root.layout)
        destination = common.make_destination(writer, resources, parts)
        if common.rejects_path:
            side_outputs = SideOutputs([common.rejects_path])
            side_outputs.check_outputs(destination.file, destination.directory)
            side_outputs.check_inputs(common.inputs or ["-"])
            side_outputs.check_dependencies([job_path])
        run = InProcessRun(plan_stage(plan.replace_writer(writer)), [each.sources for each in inputs], resources)
        with destination.open_sink() as sink:
            notices = run.write_output(sink)
    for notice in notices:
        pipes.print_diagnostic(name, notice)
    if "mapreduce_task_id" in os.environ:  # As a program in a Streaming task, pass the counters on.
        for counter, count in context.counters.items():
            line = f"reporter:counter:mrtools,{' '.join(str(counter).replace(',', ';').split())},{count}\n"
            pipes.write_all(2, line.encode(errors="backslashreplace"))
