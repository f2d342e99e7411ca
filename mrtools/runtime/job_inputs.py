"""Resolves the inputs of each step, so that all steps read the same version of the job's inputs."""

from collections.abc import Sequence

from mrtools.runtime.job import StepRequest, StepResult
from mrtools.storage.inputs import find_inputs
from mrtools.storage.scratch import ScratchFile
from mrtools.storage.source import read_split_chunks
from mrtools.storage.split import Split


class JobInputs:
    def __init__(
        self, inputs: list[Split], copies_streams: bool, scratch_directory: str, own_outputs: Sequence[str | None]
    ) -> None:
        """With `copies_streams`, a stream is copied to `scratch_directory` when a step first reads it.

        `inputs` is shared with the planner of later steps, and either may replace a stream in it.
        """
        self._inputs, self._operand_count = inputs, len(inputs)
        self._copies_streams, self._scratch_directory = copies_streams, scratch_directory
        self._own_outputs = own_outputs

    def resolve_sources(self, request: StepRequest, previous: StepResult | None) -> list[Split]:
        if request.inputs is None:
            return previous.splits if previous else [self._load_input(index) for index in range(self._operand_count)]
        index_by_name: dict[str, int] = {}
        for index, source in enumerate(self._inputs):
            index_by_name.setdefault(source.name, index)
        sources: list[Split] = []
        for item in request.inputs:
            if isinstance(item, StepResult):
                sources += item.splits
                continue
            listed = [self._inputs[index_by_name[item]]] if item in index_by_name else None
            for source in listed or find_inputs([item], self._own_outputs):
                # Other files are listed anew for each step, since the job itself may write them between steps.
                if source.size is None and source.name not in index_by_name:
                    index_by_name[source.name] = len(self._inputs)
                    self._inputs.append(source)
                sources.append(self._load_input(index_by_name[source.name]) if source.name in index_by_name else source)
        return sources

    def _load_input(self, index: int) -> Split:
        source = self._inputs[index]
        if source.size is None and self._copies_streams:
            path = f"{self._scratch_directory}/stream-{index}"
            with ScratchFile(path) as file:
                for chunk in read_split_chunks(source._replace(start=0)):
                    file.write(chunk)
            self._inputs[index] = Split(source.name, path, file.size)
        return self._inputs[index]
