"""One task of an mrjob job: `python -m mrtools.compat.mrjob.task JOB.py STEP_COUNT ENTRY_POINT ARGUMENTS...`.

Its output equals that of `python JOB.py ARGUMENTS...`, where ARGUMENTS start with `--step-num=N --mapper` or the like.
STEP_COUNT is the number of steps that the driver saw. ENTRY_POINT is `main` if the file calls `run()` itself, else
`class`. Every task pays for this module's imports, so keep them few.
"""

import os
import sys
import time
from collections import Counter
from types import ModuleType
from typing import Any, NoReturn

from mrjob.job import MRJob

from mrtools.compat.mrjob.job_class import find_job_class
from mrtools.compat.mrjob.protocols import read_pairs, write_pairs
from mrtools.errors import JobError
from mrtools.operators.python_udf.loading import JOB_MODULE, report_accesses_to_parent, translate_user_errors

_PAIRS_METHOD_BY_ROLE = {"mapper": "map_pairs", "combiner": "combine_pairs", "reducer": "reduce_pairs"}
_STDOUT_BUFFER_BYTES = 64 << 10
# Counters count as progress for --timeout, so they are flushed periodically.
_FLUSH_INTERVAL_SECONDS = 0.05


class _CounterBuffer:
    """Sums increments, since mrjob makes a system call for each."""

    def __init__(self) -> None:
        self._increment_counter, self._next_flush_time = MRJob.increment_counter, 0.0
        self._totals: Counter[tuple[str, str]] = Counter()
        self._owner_pid = os.getpid()

    def add_count(self, job: Any, group: Any, counter: Any, amount: Any = 1) -> None:
        if not (type(group) is type(counter) is str and type(amount) is int and os.getpid() == self._owner_pid):
            self._increment_counter(job, group, counter, amount)
            return
        self._totals[group, counter] += amount
        if time.monotonic() > self._next_flush_time:
            self.flush(job)

    def flush(self, job: Any) -> None:
        totals, self._totals, self._next_flush_time = (
            self._totals,
            Counter(),
            time.monotonic() + _FLUSH_INTERVAL_SECONDS,
        )
        for (group, counter), amount in totals.items():
            self._increment_counter(job, group, counter, amount)


class _Task:
    def __init__(self, path: str, step_count: int) -> None:
        self._path, self._step_count = path, step_count
        self._stdout = open(1, "w", _STDOUT_BUFFER_BYTES, sys.stdout.encoding, sys.stdout.errors, closefd=False)  # noqa: SIM115
        self._original_execute = MRJob.execute
        self._counters = _CounterBuffer()
        self.is_finished = False

    def run_job_file(self, has_run_call: bool) -> None:
        MRJob.execute = lambda job: self._execute_job(job)
        sys.stdout = sys.stderr  # Text that the file prints before its job starts is not output.
        with open(self._path, "rb") as file:
            source = file.read()
        module = ModuleType("__main__" if has_run_call else JOB_MODULE)
        module.__file__, sys.modules[module.__name__] = self._path, module
        exec(compile(source, self._path, "exec", dont_inherit=True), vars(module))
        if not has_run_call:
            find_job_class(module, source)[0]().execute()

    def _execute_job(self, job: Any) -> NoReturn:
        MRJob.execute = self._original_execute  # The job may start other jobs.
        if len(job.steps()) != self._step_count:
            raise JobError(
                f"{self._path}: the job has other steps when run than when imported; define them in its class"
            )
        sys.stdout = self._stdout
        if _has_inherited_methods(job, "increment_counter"):
            job.increment_counter = lambda *args, **kwargs: self._counters.add_count(job, *args, **kwargs)
        role = next(role for role in _PAIRS_METHOD_BY_ROLE if getattr(job.options, f"run_{role}"))
        if _has_inherited_methods(job, f"run_{role}", "_wrap_protocols"):
            _run_role(job, role)
        else:
            self._original_execute(job)
        self._counters.flush(job)
        self._stdout.flush()
        self.is_finished = True
        sys.exit()  # What follows `run()` in the file is meant for the end of the whole job.


def _has_inherited_methods(job: Any, *names: str) -> bool:
    return all(getattr(getattr(job, name), "__func__", None) is getattr(MRJob, name) for name in names)


def _run_role(job: Any, role: str) -> None:
    number = job.options.step_num
    read, write = job.pick_protocols(number, role)
    lines = job.stdin if _has_inherited_methods(job, "_read_input") and not job.options.args else job._read_input()
    pairs = getattr(job, _PAIRS_METHOD_BY_ROLE[role])(read_pairs(lines, read), step_num=number)
    write_pairs(pairs, write, job.stdout.write)


def _convert_input_uris() -> None:
    """mrjob's local runner puts file:// before the path as it was typed, even a relative one."""
    for name in ("mapreduce_map_input_file", "map_input_file"):
        if os.environ.get(name, "").startswith("file:/"):
            os.environ[name] = f"file://{os.environ.get('MRTOOLS_INPUT') or os.environ[name].removeprefix('file:')}"


def main() -> int:
    path, step_count, entry_point, *arguments = sys.argv[1:]
    path = os.path.abspath(path)
    sys.argv[:] = [path, *arguments]
    sys.path[:0] = [os.path.dirname(os.path.realpath(path))]
    sys.path.append(os.getcwd())  # For modules among the side files.
    sys.dont_write_bytecode = True
    _convert_input_uris()
    report_accesses_to_parent()
    task = _Task(path, int(step_count))
    try:
        with translate_user_errors(lambda: os.path.basename(path)):
            task.run_job_file(entry_point == "main")
    except JobError as error:
        if not task.is_finished:
            print(str(error).partition("\n")[2] or error, file=sys.stderr)
            return 1
    if not task.is_finished:
        print(f"{path}: the file ended before its job did", file=sys.stderr)
    return int(not task.is_finished)


if __name__ == "__main__":
    sys.exit(main())
