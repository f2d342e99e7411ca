"""The worker pool as part of a host program that has threads and process-wide state of its own."""

import gc
import os
import signal
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from mrtools.errors import AttemptError, JobError
from mrtools.planner.tasks import MapTask
from mrtools.runtime.local.config import LocalConfig
from mrtools.runtime.local.pool import Phase, WorkerPool
from mrtools.runtime.local.process_tree import list_children
from mrtools.runtime.monitor.stats import Monitor
from mrtools.storage.split import Split


def run_tasks(run_attempt, task_count, config=None, **options):
    monitor = Monitor()
    monitor.start_step(1, {})
    monitor.start_phase("map", None)
    tasks = (MapTask(number, [Split("in", "in")]) for number in range(task_count))
    phase = Phase(tasks, run_attempt, lambda *_: None, lambda _, count, cause: JobError(f"{count}: {cause}"), **options)
    return [result for _, result in WorkerPool(phase, config or LocalConfig(2), monitor).run_tasks()]


def get_process_state():
    return {
        "handlers": [signal.getsignal(number) for number in signal.valid_signals()],
        "mask": signal.pthread_sigmask(signal.SIG_BLOCK, ()),
        "collector": (gc.isenabled(), gc.get_freeze_count()),
        "streams": (sys.stdout, sys.stderr, os.fstat(0).st_ino, os.fstat(1).st_ino),
        "directory": os.getcwd(),
        "environment": dict(os.environ),
        "warnings": list(warnings.filters),
        "descriptors": sorted(os.listdir("/proc/self/fd")),
        "children": list_children(os.getpid()),
    }


def test_concurrent_pools_leave_process_state_unchanged():
    def run_pool(offset):
        def run_attempt(task, attempt_number):
            os.chdir("/")
            if task.number == 1 and not attempt_number:
                os.kill(os.getpid(), signal.SIGKILL)
            return offset + task.number

        return run_tasks(run_attempt, 4, LocalConfig(2, 2, timeout=60), tasks_may_block=offset % 8 == 0)

    gc.collect()  # Closes the files of earlier tests.
    expected = get_process_state()
    with ThreadPoolExecutor(4) as executor:
        results = [result for pool_results in executor.map(run_pool, range(0, 32, 4)) for result in pool_results]
    assert results == list(range(32))
    assert get_process_state() == expected


def test_keyboard_interrupt_leaves_no_child():
    def run_attempt(task, _):
        if task.number == 1:
            os.kill(os.getppid(), signal.SIGUSR1)
        time.sleep(1000)

    previous_handler = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    expected = list_children(os.getpid())
    try:
        with pytest.raises(KeyboardInterrupt):
            run_tasks(run_attempt, 2)
    finally:
        signal.signal(signal.SIGUSR1, previous_handler)
    assert list_children(os.getpid()) == expected


def test_task_fails_after_max_attempts():
    def run_attempt(_, attempt_number):
        raise AttemptError(f"attempt {attempt_number}")

    with pytest.raises(JobError, match="3: attempt 2"):
        run_tasks(run_attempt, 1, LocalConfig(2, max_attempts=3))


def test_worker_prints_to_stderr_and_does_not_flush_parent_stdout():
    script = f"""
import runpy
print("buffered")
runpy.run_path({__file__!r})["run_tasks"](lambda task, _: print("task", flush=True), 2, isolates_tasks=False)
"""
    environment = os.environ | {"PYTHONUNBUFFERED": ""}
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment, check=True)
    assert (process.stdout, process.stderr) == (b"buffered\n", b"task\ntask\n")
