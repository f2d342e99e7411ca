"""Runs one phase's tasks on worker processes, with retries, timeouts, speculation and make's job slots.

It is an event loop in the calling thread, and starts no thread in the parent process.
"""

import select
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator
from contextlib import nullcontext
from typing import NamedTuple

from mrtools.errors import AttemptError, JobError
from mrtools.planner.tasks import Task
from mrtools.runtime.local.config import LocalConfig
from mrtools.runtime.local.worker_process import WorkerProcess
from mrtools.runtime.monitor.stats import AttemptStatus, Monitor, Record
from mrtools.runtime.task import TaskResult
from mrtools.storage import cleanup
lazy from mrtools.operators.python_udf.user_state import StateSnapshot
lazy from mrtools.runtime.local.watchdog import get_poll_interval, start_watchdog

_POLL_SECONDS = 0.1
# A straggler has run this many times as long as the median task, and long enough to be worth a second attempt.
_STRAGGLER_RATIO, _MIN_STRAGGLER_SECONDS = 2.0, 1.0
# The threshold while no task has finished.
_INITIAL_STRAGGLER_SECONDS = 3.0


class Phase[T: Task](NamedTuple):
    tasks: Iterator[T]
    """Numbered from 0."""
    run_attempt: Callable[[T, int], TaskResult]
    """Called in a worker, with the attempt's number."""
    discard_attempt: Callable[[T, int], None]
    """Removes the files of an attempt that failed or was stopped."""
    make_error: Callable[[T, int, str], JobError]
    """Given the number of failed attempts and the last cause."""
    tasks_may_block: bool = False
    """Whether iterating over `tasks` reads input."""
    isolates_tasks: bool = False
    """Whether each attempt gets a new process, so that it starts from the state that loading the job left."""


class _Attempt[T: Task]:
    def __init__(self, task: T, number: int, record: Record) -> None:
        self.task, self.number, self.record = task, number, record
        self.start_time = time.monotonic()
        self.beat_count, self.stalled_seconds = 0, 0.0


class WorkerPool[T: Task]:
    def __init__(self, phase: Phase[T], config: LocalConfig, monitor: Monitor) -> None:
        self._phase, self._config, self._monitor = phase, config, monitor
        self._workers: dict[int, WorkerProcess] = {}
        self._attempts: dict[int, _Attempt[T]] = {}
        """The running attempts. Like `_workers`, keyed by slot."""
        self._task_reader: WorkerProcess | None = None
        self._is_reading_task = self._has_all_tasks = False
        self._pending_tasks: deque[T] = deque()
        self._attempt_counts: Counter[int] = Counter()
        self._failure_counts: Counter[int] = Counter()
        self._results: dict[int, tuple[T, TaskResult]] = {}
        self._durations: list[float] = []
        self._bytes_done = 0
        self._snapshot = StateSnapshot() if phase.isolates_tasks else None
        self._start_watchdog = start_watchdog if config.timeout else None  # Imported once, before any fork.

    def run_tasks(self) -> Generator[tuple[T, TaskResult]]:
        """Yield the result of each task's first successful attempt, in task order. Closing stops all workers."""
        with cleanup.defer_action(self._stop_workers):
            next_number = 0
            while True:
                needs_token = self._dispatch_tasks()
                if next_number in self._results:
                    yield self._results.pop(next_number)
                    next_number += 1
                elif self._has_all_tasks and not self._pending_tasks and not self._attempts:
                    return
                else:
                    self._wait_for_events(needs_token)

    def _dispatch_tasks(self) -> bool:
        """Start as many attempts as possible. Return True if another one only lacks a jobserver token."""
        jobserver = self._config.jobserver
        while True:
            self._prefetch_task()
            task = self._pending_tasks[0] if self._pending_tasks else self._find_straggler()
            if task is None or len(self._attempts) >= self._config.worker_count:
                if jobserver:
                    jobserver.release_tokens(max(0, len(self._attempts) - 1))
                return False
            if jobserver and len(self._attempts) > len(jobserver.tokens) and not jobserver.acquire_token():
                return True
            self._start_attempt(self._pending_tasks.popleft() if self._pending_tasks else task)

    def _prefetch_task(self) -> None:
        """Keep one task pending. If that may block, a separate process does it."""
        if self._pending_tasks or self._has_all_tasks or self._is_reading_task:
            return
        if not self._phase.tasks_may_block:
            self._add_task(next(self._phase.tasks, None))
            return
        if not self._task_reader:
            # It stays in this process group, so that it may read from the terminal.
            self._task_reader = WorkerProcess(lambda _: next(self._phase.tasks, None), has_own_group=False)
            self._task_reader.start()
        self._task_reader.send_request(None)
        self._is_reading_task = True

    def _add_task(self, task: T | JobError | None) -> None:
        if isinstance(task, JobError):
            raise JobError(f"reading the input failed: {task}") if isinstance(task, AttemptError) else task
        self._is_reading_task, self._has_all_tasks = False, task is None
        if task is not None:
            self._pending_tasks.append(task)

    def _find_straggler(self) -> T | None:
        if not (self._config.speculates and self._has_all_tasks):
            return None
        threshold = _INITIAL_STRAGGLER_SECONDS
        if self._durations:
            median = sorted(self._durations)[len(self._durations) // 2]
            threshold = max(_MIN_STRAGGLER_SECONDS, _STRAGGLER_RATIO * median)
        running_counts = Counter(attempt.task.number for attempt in self._attempts.values())
        for attempt in self._attempts.values():
            is_only_attempt = running_counts[attempt.task.number] == 1 and not self._failure_counts[attempt.task.number]
            if is_only_attempt and time.monotonic() - attempt.start_time > threshold:
                return attempt.task
        return None

    def _start_attempt(self, task: T) -> None:
        slot = next(slot for slot in range(self._config.worker_count) if slot not in self._attempts)
        if slot in self._workers and self._workers[slot].has_exited():  # Killed while idle, which fails no attempt.
            self._stop_worker(slot)
        if slot not in self._workers:
            self._workers[slot] = WorkerProcess(self._run_attempt)
            self._workers[slot].start()
        number = self._attempt_counts[task.number]
        self._attempt_counts[task.number] += 1
        record = self._monitor.start_attempt(task.name, task.format_description(), number, slot)
        self._attempts[slot] = _Attempt(task, number, record)
        self._workers[slot].heartbeat.reset_progress()
        self._workers[slot].send_request((task, number))

    def _run_attempt(self, request: tuple[T, int]) -> TaskResult:
        if self._start_watchdog and self._config.timeout:
            self._start_watchdog(self._config.timeout)
        with self._snapshot.isolate_task() if self._snapshot else nullcontext():
            return self._phase.run_attempt(*request)

    def _wait_for_events(self, needs_token: bool) -> None:
        poll = select.poll()
        busy_workers = {slot: self._workers[slot] for slot in self._attempts}
        task_reader = self._task_reader if self._is_reading_task else None
        for source in filter(None, [*busy_workers.values(), task_reader, needs_token and self._config.jobserver]):
            poll.register(source, select.POLLIN)
        start_time = time.monotonic()
        readable_fds = {fd for fd, _ in poll.poll(_POLL_SECONDS * 1000)}
        # Time spent on a blocked stdout, or while the job was suspended, does not count towards the timeout.
        waited_seconds = min(time.monotonic() - start_time, 2 * _POLL_SECONDS)
        for slot, worker in busy_workers.items():
            if slot not in self._attempts:  # Another attempt of its task has just succeeded.
                continue
            if worker.fileno() in readable_fds or worker.has_exited():
                self._finish_attempt(slot, worker.receive_response())
            elif self._has_timed_out(self._attempts[slot], worker.heartbeat.beat_count, waited_seconds):
                cause = f"it timed out, with no progress for {self._config.timeout:g} s{worker.heartbeat.stderr_tail}"
                self._finish_attempt(slot, AttemptError(cause))
        if task_reader and task_reader.fileno() in readable_fds:
            self._add_task(task_reader.receive_response())
        running_bytes = sum(self._workers[slot].heartbeat.bytes_done for slot in self._attempts)
        self._monitor.update_progress(self._bytes_done + running_bytes)

    def _has_timed_out(self, attempt: _Attempt[T], beat_count: int, waited_seconds: float) -> bool:
        attempt.stalled_seconds = attempt.stalled_seconds + waited_seconds if beat_count == attempt.beat_count else 0.0
        attempt.beat_count, timeout = beat_count, self._config.timeout
        return bool(timeout and attempt.stalled_seconds > timeout + get_poll_interval(timeout))

    def _finish_attempt(self, slot: int, result: TaskResult | JobError) -> None:
        attempt = self._attempts[slot]
        task = attempt.task
        duplicate_slots = [
            other_slot
            for other_slot, other in self._attempts.items()
            if other.task.number == task.number and other_slot != slot
        ]
        if not isinstance(result, JobError):
            self._monitor.finish_attempt(self._attempts.pop(slot).record, "succeeded")
            self._results[task.number] = task, result
            self._durations.append(time.monotonic() - attempt.start_time)
            self._bytes_done += self._workers[slot].heartbeat.bytes_done
            if self._snapshot:
                self._stop_worker(slot)
            for duplicate_slot in duplicate_slots:
                self._abort_attempt(duplicate_slot, "stopped")
            return
        self._abort_attempt(slot, "failed", str(result))
        if not isinstance(result, AttemptError):
            raise result
        self._failure_counts[task.number] += 1
        if duplicate_slots:
            return
        if self._failure_counts[task.number] >= self._config.max_attempts or not result.is_retryable:
            raise self._phase.make_error(task, self._failure_counts[task.number], str(result))
        self._pending_tasks.appendleft(task)

    def _abort_attempt(self, slot: int, status: AttemptStatus, error: str | None = None) -> None:
        """Stops the worker too, and with it any process that the attempt left running."""
        attempt = self._attempts.pop(slot)
        self._stop_worker(slot)
        self._phase.discard_attempt(attempt.task, attempt.number)
        self._monitor.finish_attempt(attempt.record, status, error)

    def _stop_worker(self, slot: int) -> None:
        self._workers[slot].stop()  # It stays listed until then, in case of an interrupt.
        del self._workers[slot]

    def _stop_workers(self) -> None:
        workers = [*self._workers.values(), *filter(None, [self._task_reader])]
        for worker in workers:  # All are signalled first, so that they exit in parallel.
            worker.kill()
        for worker in workers:
            worker.stop()
        if self._config.jobserver:
            self._config.jobserver.release_tokens()
