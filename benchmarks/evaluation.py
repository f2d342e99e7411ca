"""Compares results with their targets."""

from collections.abc import Iterator, Sequence
from operator import itemgetter
from statistics import geometric_mean
from typing import NamedTuple

from .cases import BenchmarkCase, Suite

PROCESS_ALLOWANCE_MB = 120


class Check(NamedTuple):
    """One measured value and its target."""

    metric: str
    value: float | None = None
    target: float | None = None
    peer_timings: dict[str, dict | None] | None = None
    detail: str = ""

    @property
    def is_met(self) -> bool | None:
        if self.value is None or self.target is None:
            return None
        is_lower_bound = self.metric in ("speedup", "mean_speedup", "lines_per_second")
        return self.value >= self.target if is_lower_bound else self.value <= self.target

    def find_fastest_peer(self) -> tuple[str, float | None]:
        """Its name and time; an empty name if no peer was timed."""
        timings = (self.peer_timings or {}).items()
        times = [(name, timing["seconds"]) for name, timing in timings if timing and "seconds" in timing]
        return min(times, key=itemgetter(1), default=("", None))


def compute_speedup(result: dict, peer_names: Sequence[str]) -> float | None:
    """Return the time of the fastest of `peer_names`, divided by that of mrtools."""
    times = [result["peers"][name]["seconds"] for name in peer_names if "seconds" in result["peers"].get(name, {})]
    return (
        min(times) / result["mrtools"]["seconds"] if times and "mrtools" in result and "error" not in result else None
    )


def evaluate_case(case: BenchmarkCase, result: dict) -> Iterator[Check]:
    if "error" in result:
        yield Check("error", detail=result["error"].splitlines()[0])
        return
    for target in case.targets:
        timings = {peer.name: result["peers"].get(peer.name) for peer in target.peers}
        yield Check("speedup", compute_speedup(result, list(timings)), target.speedup, timings)
    if not (timing := result.get("mrtools")):
        return
    if case.max_seconds:
        yield Check("seconds", timing["seconds"], case.max_seconds, detail="time limit")
    if case.min_lines_per_second:
        yield Check("lines_per_second", result["lines"] / timing["seconds"], case.min_lines_per_second, detail="rate")
    if case.memory_mib:
        limit_mb = case.memory_mib * 2**20 / 1e6 + PROCESS_ALLOWANCE_MB * timing["processes"]
        detail = f"`-S {case.memory_mib}M` + {timing['processes']} x {PROCESS_ALLOWANCE_MB} MB"
        yield Check("peak_mb", timing["peak_bytes"] / 1e6, limit_mb, detail=detail)
    if case.max_serial_fraction:
        fraction = 2 * timing["seconds"] / timing["cpu_seconds"] - 1
        yield Check("serial_fraction", fraction, case.max_serial_fraction, detail="serial fraction")


def evaluate_means(suite: Suite, results: dict) -> Iterator[tuple[str, Check]]:
    """Yield a title and a check for each geometric mean that has results."""
    for mean in suite.mean_targets:
        names = [case.name for case in suite.cases if case.name.startswith(mean.prefix) and case.name in results]
        if speedups := [speedup for name in names if (speedup := compute_speedup(results[name], mean.peer_names))]:
            check = Check("mean_speedup", geometric_mean(speedups), mean.speedup, detail=", ".join(mean.peer_names))
            yield f"geometric mean of {len(speedups)} {mean.prefix}*", check
