"""Runs one shell command, and measures its wall time, CPU time and memory."""

import os
import shutil
import signal
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

SAMPLE_INTERVAL_SECONDS = 0.02


class BenchmarkError(Exception):
    """A command failed, or its output differs from the others'."""


@dataclass
class Measurement:
    output: Path
    seconds: float = 0
    cpu_seconds: float = 0
    peak_bytes: int = 0
    process_count: int = 0


def measure_command(
    command: str,
    input_directory: Path,
    output_directory: Path,
    env: dict[str, str],
    timeout: float,
    samples_memory: bool = False,
) -> Measurement:
    """Run `command` in `input_directory`. Its output replaces the contents of `output_directory`."""
    shutil.rmtree(output_directory, ignore_errors=True)
    output_directory.mkdir()
    measurement = Measurement(output_directory / "stdout")
    named_output, stderr_path = output_directory / "out", output_directory / "stderr"
    with measurement.output.open("wb") as stdout, stderr_path.open("wb") as stderr:
        start_time, start_cpu_seconds = time.perf_counter(), _get_children_cpu_seconds()
        process = subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=input_directory,
            env=env | {"OUT": str(named_output)},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        # wait(timeout=...) polls, which would distort the times of short runs.
        timer = threading.Timer(timeout, _kill_process_group, [process])
        timer.start()
        try:
            if samples_memory:
                _sample_memory(process, measurement)
            process.wait()
            measurement.seconds = time.perf_counter() - start_time
            measurement.cpu_seconds = _get_children_cpu_seconds() - start_cpu_seconds
        finally:
            timer.cancel()
            if process.returncode is None:
                _kill_process_group(process)
    if process.returncode:
        cause = f"timeout of {timeout:g} s" if measurement.seconds >= timeout else f"exit status {process.returncode}"
        raise BenchmarkError(f"{cause}: {command}\n{stderr_path.read_text(errors='replace')[-2000:]}")
    if named_output.exists():
        measurement.output = named_output
    return measurement


def _list_process_tree(pid: int) -> list[int]:
    children = []
    with suppress(OSError):
        for path in Path(f"/proc/{pid}/task").glob("*/children"):
            with suppress(OSError):
                children += path.read_text().split()
    return [pid, *(descendant for child in children for descendant in _list_process_tree(int(child)))]


def _read_pss(pid: int) -> int:
    """Return the proportional set size in bytes: 0 for bash and seq, and for a process that has exited."""
    with suppress(OSError, IndexError):
        if Path(f"/proc/{pid}/comm").read_text() not in ("bash\n", "seq\n"):
            return 1024 * int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("\nPss:")[1].split()[0])
    return 0


def _sample_memory(process: subprocess.Popen, measurement: Measurement) -> None:
    while process.poll() is None:
        sizes = [size for size in map(_read_pss, _list_process_tree(process.pid)) if size]
        measurement.peak_bytes = max(measurement.peak_bytes, sum(sizes))
        measurement.process_count = max(measurement.process_count, len(sizes))
        time.sleep(SAMPLE_INTERVAL_SECONDS)


def _get_children_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _kill_process_group(process: subprocess.Popen) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
