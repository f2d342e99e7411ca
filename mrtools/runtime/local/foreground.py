"""`--pdb`: an engine that runs each task in the driver's process, where a debugger can reach it."""

import bdb
import pdb
import sys
from collections.abc import Generator, Iterator
from contextlib import chdir, contextmanager

from mrtools.errors import UsageError, UserCodeError
from mrtools.planner.tasks import Task
from mrtools.runtime.local.engine import LocalEngine
from mrtools.runtime.local.pool import Phase
from mrtools.runtime.task import TaskResult


class ForegroundEngine(LocalEngine):
    """The tasks are those of the local engine. They run one after another, once each."""

    def run_tasks[T: Task](self, phase: Phase[T]) -> Generator[tuple[T, TaskResult]]:
        for task in phase.tasks:
            with chdir("."):  # A task may change the directory.
                result = phase.run_attempt(task, 0)
            yield task, result


@contextmanager
def debug_user_errors(reads_stdin: bool) -> Iterator[None]:
    """Open the debugger where the user's Python raised an exception. If the job `reads_stdin`, on the terminal."""
    if reads_stdin:
        try:
            sys.stdin = open("/dev/tty")  # noqa: SIM115
        except OSError:
            raise UsageError("--pdb reads its commands from stdin, which is the job's input; name a file") from None
    try:
        yield
    except UserCodeError as error:
        # Quitting the debugger at a breakpoint raises one of these.
        if (cause := error.__context__) and not isinstance(cause, bdb.BdbQuit | SystemExit):
            print(error, file=sys.stderr)
            pdb.post_mortem(cause.__traceback__)
        raise
