"""Collects a run's statistics in one JSON document, which `--stats` writes and the report and progress bar display."""

import resource
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Literal, NamedTuple

from mrtools import __version__
from mrtools.errors import JobError, OutputLockedError, UsageError, describe_error, redact_url
from mrtools.storage import cleanup, pipes
lazy from mrtools.runtime.monitor.files import MonitorFiles
lazy from mrtools.runtime.monitor.progress import ProgressBar
lazy from mrtools.runtime.monitor.redaction import Redactor

type Record = dict[str, Any]
type AttemptStatus = Literal["succeeded", "failed", "stopped"]
"""An attempt is "stopped" when its result is no longer needed."""

_PHASE_METRICS = ("tasks", "cached", "attempts", "records_in", "bytes_in", "records_out", "bytes_out", "spills")
_LISTED_HOT_KEYS, _TRACKED_HOT_KEYS = 10, 200
# Bounds the driver's memory in a run of a million tasks. Failed attempts are always listed.
_MAX_LISTED_ATTEMPTS = 10_000
_REPORT_INTERVAL_SECONDS = 1.0


class MonitorConfig(NamedTuple):
    command: Sequence[str] = ()
    """The command line, starting with the program's name."""
    stats_path: str | None = None
    report_path: str | None = None
    shows_progress: bool = False


def to_builtin_number(count: Any) -> Any:
    """Convert a NumPy scalar, which user code may have passed to `context.count`."""
    return count.item() if hasattr(count, "item") else count


class Monitor:
    def __init__(self, config: MonitorConfig = MonitorConfig()) -> None:  # noqa: B008
        self.collects_details = bool(config.stats_path or config.report_path)
        """Whether hot keys and the timeline of attempts will be written anywhere."""
        self._files = MonitorFiles(config.stats_path, config.report_path) if self.collects_details else None
        self._redactor = Redactor(config.command[1:]) if self.collects_details else None
        self._progress_bar = ProgressBar() if config.shows_progress else None
        self._start_time = self._last_report_time = time.monotonic()
        self._owns_files = self._is_written = False
        self._max_partition_bytes = 0
        self._current_phase: Record = {}
        self._hot_keys: Counter[bytes] = Counter()
        self.stats: Record = {
            "version": __version__,
            "command": list(map(self._redact_command, config.command)),
            "status": "running",
            "error": None,
            "started": time.strftime("%Y-%m-%dT%H:%M:%S%z"),
            "seconds": 0.0,
            "peak_memory": 0,
            "counters": Counter(),
            "steps": [],
        }

    @contextmanager
    def record_run(self) -> Iterator[None]:
        """Write the files when the block ends: normally, by an exception or by a signal."""
        with cleanup.defer_action(lambda: self._finish_run("interrupted", None)):
            try:
                yield
            except BrokenPipeError:
                raise
            except Exception as error:
                # An earlier run's "succeeded" must be replaced even if this run fails during set-up.
                if self._files and not self._owns_files and not isinstance(error, OutputLockedError | UsageError):
                    self._owns_files = self._files.can_replace_files()
                self._finish_run("failed", describe_error(error) if self._files else None)
                raise
            self._finish_run("succeeded", None)

    def reserve_files(self) -> None:
        """Call once this run has locked its output: until then the files may belong to a concurrent run."""
        if self._files:
            self._files.write_initial(self._get_current_stats())
        self._owns_files = True

    def has_unrelated_file(self) -> bool:
        """Whether `reserve_files` would overwrite a file that is not an earlier run's."""
        return bool(self._files and self._files.has_other_data())

    def start_step(self, number: int, plan: Mapping[str, str]) -> None:
        self._hot_keys.clear()
        self._max_partition_bytes = 0
        self.stats["steps"].append(
            {
                "step": number,
                "plan": {phase: self._redact_command(description) for phase, description in plan.items()},
                "phases": {},
                "counters": Counter(),
                "partitions": [],
                "skew": 1.0,
                "hot_keys": [],
                "attempts": [],
            }
        )

    def start_phase(self, name: Literal["map", "reduce"], total_bytes: int | None) -> None:
        step, now = self._current_step, self._get_elapsed_seconds()
        progress = {"start": now, "end": now, "bytes_done": 0, "bytes_total": total_bytes}
        self._current_phase = step["phases"][name] = dict.fromkeys(_PHASE_METRICS, 0) | progress
        if self._progress_bar:
            self._progress_bar.start_phase(name if step["step"] == 1 else f"step {step['step']} {name}", total_bytes)

    def finish_step(self, input_steps: Sequence[int]) -> None:
        """For a host program, which may print or wait next. `input_steps` are those whose output this one read."""
        if self._progress_bar:
            self._progress_bar.close()
        if not self.collects_details:
            self.stats["steps"].clear()
        elif self._files and self.stats["steps"]:
            self._current_step["input_steps"] = list(input_steps)
            for attempt in self._current_step["attempts"]:
                if attempt["status"] == "running":
                    self.finish_attempt(attempt, "stopped")
            self._update_report()

    def start_attempt(self, task_name: str, input_description: str, number: int, worker: int | str) -> Record:
        """Return the record to pass to `finish_attempt`."""
        self._get_phase(task_name)["attempts"] += 1
        attempt = {"task": task_name, "input": redact_url(input_description), "attempt": number, "worker": worker}
        attempt |= {"status": "running", "start": self._get_elapsed_seconds(), "end": None, "error": None}
        if len(self._current_step["attempts"]) < _MAX_LISTED_ATTEMPTS:
            self._current_step["attempts"].append(attempt)
        return attempt

    def finish_attempt(self, attempt: Record, status: AttemptStatus, error: str | None = None) -> None:
        attempt.update(status=status, error=self._redact_error(error), end=self._get_elapsed_seconds())
        if error and attempt not in self._current_step["attempts"]:
            self._current_step["attempts"].append(attempt)

    def record_task(
        self,
        task_name: str,
        metrics: Mapping[str, int],
        counters: Mapping[str, int],
        hot_keys: Mapping[bytes, int],
        output_sizes: Sequence[tuple[int | str, int]],
    ) -> None:
        """Add the totals of a task's one accepted attempt. `output_sizes` are (partition, size in bytes) pairs."""
        step, phase = self._current_step, self._get_phase(task_name)
        for name in _PHASE_METRICS:
            phase[name] += metrics.get(name, 0) + (name == "tasks")
        phase["end"] = self._get_elapsed_seconds()
        self.stats["peak_memory"] = max(self.stats["peak_memory"], metrics.get("peak_memory", 0))
        for totals in (step["counters"], self.stats["counters"]):
            for name, count in counters.items():
                totals[redact_url(str(name))] += to_builtin_number(count)
        if self._progress_bar and output_sizes:
            self._progress_bar.clear_for_output()
        if hot_keys:
            self._add_hot_keys(hot_keys)
        if task_name.startswith("reduce"):
            bytes_in = metrics.get("bytes_in", 0)
            partition = {"task": task_name, "records_in": metrics.get("records_in", 0), "bytes_in": bytes_in}
            step["partitions"].append(partition | {"bytes_out": {str(part): size for part, size in output_sizes}})
            max_bytes = self._max_partition_bytes = max(self._max_partition_bytes, bytes_in)
            step["skew"] = round(max_bytes * phase["tasks"] / phase["bytes_in"], 3) if phase["bytes_in"] else 1.0

    def update_progress(self, bytes_done: int) -> None:
        """Call several times per second, with the bytes that the current phase has processed."""
        phase = self._current_phase
        phase["bytes_done"] = min(bytes_done, phase.get("bytes_total") or bytes_done)
        if self._progress_bar:
            self._progress_bar.show_progress(phase["bytes_done"], self._get_elapsed_seconds())
        self._update_report()

    def _update_report(self) -> None:
        if self._files and time.monotonic() - self._last_report_time > _REPORT_INTERVAL_SECONDS:
            with suppress(JobError):  # The final write reports the error.
                self._files.update_report(self._get_current_stats())
            self._last_report_time = time.monotonic()

    @property
    def _current_step(self) -> Record:
        step: Record = self.stats["steps"][-1]
        return step

    def _get_phase(self, task_name: str) -> Record:
        phase: Record = self._current_step["phases"][task_name.partition("-")[0]]
        return phase

    def _add_hot_keys(self, hot_keys: Mapping[bytes, int]) -> None:
        self._hot_keys.update(hot_keys)
        self._hot_keys = Counter(dict(self._hot_keys.most_common(_TRACKED_HOT_KEYS)))
        self._current_step["hot_keys"] = [
            {"key": redact_url(key.decode(errors="backslashreplace")), "records": record_count}
            for key, record_count in self._hot_keys.most_common(_LISTED_HOT_KEYS)
        ]

    def _redact_command(self, text: str) -> str:
        return self._redactor.redact_command(text) if self._redactor else text

    def _redact_error(self, text: str | None) -> str | None:
        return self._redactor.redact_error(text) if self._redactor and text else text

    def _get_elapsed_seconds(self) -> float:
        return round(time.monotonic() - self._start_time, 3)

    def _get_current_stats(self) -> Record:
        self.stats["seconds"] = self._get_elapsed_seconds()
        return self.stats

    def _finish_run(self, status: str, error: str | None) -> None:
        """The first call sets the status. A later call, from a signal handler, only completes the write."""
        if self._progress_bar:
            self._progress_bar.close()
        if not (self._files and self._owns_files) or self._is_written:
            return
        if self.stats["status"] == "running":
            self.stats.update(status=status, error=self._redact_error(error))
        peaks = (resource.getrusage(who).ru_maxrss << 10 for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        self.stats["peak_memory"] = max(self.stats["peak_memory"], *peaks)
        for attempt in (attempt for step in self.stats["steps"] for attempt in step["attempts"]):
            if attempt["status"] == "running":
                self.finish_attempt(attempt, "stopped")
        # The output is already committed, and a non-zero exit status would claim otherwise, so errors are only printed.
        for message in self._files.write_final(self._get_current_stats()):
            if status != "interrupted":
                pipes.print_diagnostic("mr-run", message)
        self._is_written = True
