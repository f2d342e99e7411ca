"""How the input reaches a program, or a step that has no mapper."""

from mrtools.formats.input_config import InputConfig
from mrtools.planner.inputs import PlannedInputs, TableConfig
from mrtools.planner.step import StageConfig
lazy from mrtools.formats.registry import make_record_reader
lazy from mrtools.planner.tables.binder import TableBinder
lazy from mrtools.planner.tables.rows import plan_bare_records


def plan_record_source(table: TableConfig, inputs: PlannedInputs) -> StageConfig | None:
    """What `StepConfig.source` takes. None if the input is bare records as it is."""
    if table.needs_parsing:
        return plan_bare_records(TableBinder(table, inputs)).stage
    return None if table.input == InputConfig() else StageConfig((), reader=make_record_reader(table.input))
