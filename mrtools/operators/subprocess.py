"""The operator that pipes records through a user's program."""

from collections.abc import Iterable, Iterator

from mrtools.columns.batch import Batch, RawText
from mrtools.operators.base import Operator, OperatorContext
from mrtools.pipeline import Pipeline


class Subprocess(Operator):
    """Runs the shell command once for its whole input, even an empty one, and outputs its stdout as `RawText`."""

    runs_program = True

    def __init__(self, command: str, reads_whole_file: bool = False) -> None:
        """With `reads_whole_file`, the program opens the task's input file itself, and its stdin is empty."""
        self.command, self.reads_whole_file = command, reads_whole_file

    def process_batches(self, batches: Pipeline[Batch], context: OperatorContext) -> Pipeline[Batch]:
        return Pipeline.of(self._run_program(batches, context), is_serial=True)

    def format_description(self) -> str:
        return self.command

    def _run_program(self, batches: Pipeline[Batch], context: OperatorContext) -> Iterator[Batch]:
        assert context.run_program, "a program runs only in a task"
        text: Iterable[memoryview] = ()
        if not self.reads_whole_file:
            text = batches.map(lambda batch: batch.get_text()).run(context.resources.workers)
        yield from map(RawText, filter(None, context.run_program(self.command, text)))
