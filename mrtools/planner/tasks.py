"""The units of work that an engine schedules."""

from __future__ import annotations  # NamedTuple would evaluate them, and so load the lazy imports.

from typing import NamedTuple

from mrtools.storage.split import Split
lazy from mrtools.shuffle.spill_file import KeyRange


class MapTask(NamedTuple):
    number: int
    splits: list[Split]
    branch_index: int = 0

    @property
    def name(self) -> str:
        return f"map-{self.number}"

    def format_description(self) -> str:
        others = f" and {len(self.splits) - 1} more" if len(self.splits) > 1 else ""
        return self.splits[0].format_description() + others


class ReduceTask(NamedTuple):
    number: int
    keys: KeyRange
    partition: int | None = None
    """Set if the task is exactly one partition, as for the user's program."""

    @property
    def name(self) -> str:
        return f"reduce-{self.number}"

    def format_description(self) -> str:
        return f"key range {self.number}" if self.partition is None else f"partition {self.partition}"


type Task = MapTask | ReduceTask
