"""A run's files of bad records. Several roles and steps may share one."""

from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack

from mrtools.columns.counters import ACCEPTED, REJECTED, format_rejects_notice, verify_some_accepted
from mrtools.planner.physical import PhysicalStage
from mrtools.storage.interfaces import WriteFunction
from mrtools.storage.output import open_output
from mrtools.storage.source import read_split_chunks
from mrtools.storage.split import Split


class RejectsFiles(ExitStack):
    """The files are published when the block ends without an error."""

    def __init__(self) -> None:
        super().__init__()
        self._write_functions: dict[str, WriteFunction] = {}
        self._record_counts: Counter[str] = Counter()

    def open_files(self, stage: PhysicalStage) -> None:
        for path in stage.rejects_paths.values():
            if path not in self._write_functions:
                self._write_functions[path] = self.enter_context(open_output(path))

    def get_write_function(self, path: str | None) -> WriteFunction | None:
        return self._write_functions[path] if path else None

    def append_task_files(self, stage: PhysicalStage, files_by_role: Mapping[str, str]) -> None:
        for role, path in stage.rejects_paths.items():
            if role in files_by_role:
                for chunk in read_split_chunks(Split(path, files_by_role[role], start=0)):
                    self._write_functions[path](chunk)

    def finish_stage(self, stage: PhysicalStage, counts: Mapping[str, Counter[str]]) -> None:
        """Fail if a role rejected every record. `counts` has each role's counts for the whole input."""
        for role, path in stage.rejects_paths.items():
            if role in counts and counts[role][REJECTED]:
                self._record_counts[path] += counts[role][REJECTED]
                if not counts[role][ACCEPTED]:
                    self.close()  # Publishes the files, which the message refers to.
                verify_some_accepted(counts[role], path)

    def format_notices(self) -> list[str]:
        return [format_rejects_notice(count, path) for path, count in self._record_counts.items()]
