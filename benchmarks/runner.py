"""Runs a benchmark case: times mrtools and each peer, and checks that their outputs match."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from .cases import BenchmarkCase, Peer
from .digests import compute_digest
from .measurement import BenchmarkError, Measurement, measure_command

PROJECT_DIRECTORY = Path(__file__).resolve().parents[1]
_UNSET_VARIABLES = {"PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "MAKEFLAGS", "MFLAGS"}


def build_environment(scratch_directory: Path, scale: float) -> dict[str, str]:
    """Return the environment of every command, mrtools and peers alike."""
    return {name: value for name, value in os.environ.items() if name not in _UNSET_VARIABLES} | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "LC_ALL": "C",
        "TMPDIR": str(scratch_directory),
        "PROGRAMS": str(PROJECT_DIRECTORY / "benchmarks" / "programs"),
        "EXAMPLES": str(PROJECT_DIRECTORY / "examples"),
        "SCALE": str(scale),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
    }


def generate_inputs(directory: Path, names: list[str], scale: float, seed: int) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    if missing := [name for name in names if not (directory / name).exists()]:
        # In a subprocess: libraries mapped into this process would lower the PSS of the commands.
        command = [sys.executable, "-m", f"{__package__}.inputs", directory, str(scale), str(seed), *missing]
        subprocess.run(command, cwd=PROJECT_DIRECTORY, check=True)
        os.sync()  # Otherwise write-back would compete with the first case.


@dataclass
class BenchmarkRunner:
    input_directory: Path
    output_directory: Path
    env: dict[str, str]
    timeout: float
    repeat_timeout: float = 0
    run_count: int = 1
    peer_timings: dict[Peer, dict] = field(default_factory=dict)  # Cases share peers.

    def run_case(self, case: BenchmarkCase, saved: dict, *, runs_mrtools: bool, runs_peers: bool) -> dict:
        """Return the result. A peer that is not run keeps its `saved` timing, whose digest is still compared."""
        paths = [self.input_directory / name for name in case.inputs]
        result = {"bytes": sum(map(_get_total_size, paths)), "peers": dict(saved.get("peers", {}))}
        if case.min_lines_per_second:
            result["lines"] = sum(path.read_bytes().count(b"\n") for path in paths)
        expected_digests = {}
        try:
            if runs_mrtools:
                result["mrtools"], output = self._measure_variants((case.command,), case.memory_mib is not None)
                comparisons = {peer.comparison for peer in case.peers if peer.comparison}
                expected_digests = {name: compute_digest(output, name, self.env) for name in comparisons}
            for peer in case.peers:
                if runs_mrtools if peer.is_mrtools else runs_peers:
                    result["peers"][peer.name] = self._measure_peer(peer)
            _check_digests(case, result["peers"], expected_digests)
        except BenchmarkError as error:
            result["error"] = str(error)
        return result

    def _measure_variants(self, variants: tuple[str, ...], samples_memory: bool = False) -> tuple[dict, Path]:
        """Return the timing of the fastest variant, and the output of the last run."""
        history: dict[str, list[Measurement]] = {command: [] for command in variants}

        def run_command(command: str) -> Path:
            directories = self.input_directory, self.output_directory
            history[command].append(measure_command(command, *directories, self.env, self.timeout, samples_memory))
            return history[command][-1].output

        for command in variants:
            output = run_command(command)
        command, runs = min(history.items(), key=lambda item: item[1][0].seconds)
        while len(runs) < self.run_count and sum(run.seconds for run in runs) < self.repeat_timeout:
            output = run_command(command)
        best = min(runs, key=lambda run: run.seconds)
        timing = {"command": command, "seconds": best.seconds, "cpu_seconds": best.cpu_seconds, "runs": len(runs)}
        if samples_memory:
            peak = max(runs, key=lambda run: run.peak_bytes)
            timing |= {"peak_bytes": peak.peak_bytes, "processes": peak.process_count}
        return timing, output

    def _measure_peer(self, peer: Peer) -> dict:
        if missing := [name for name in peer.requirements if not self._is_available(name)]:
            return {"skipped": f"no {', '.join(missing)}"}
        if peer not in self.peer_timings:
            timing, output = self._measure_variants(peer.variants)
            timing["seconds"] *= peer.time_multiplier
            digest = peer.comparison and compute_digest(output, peer.comparison, self.env, peer.output_filter)
            self.peer_timings[peer] = timing | {"digest": digest}
        return self.peer_timings[peer]

    def _is_available(self, requirement: str) -> bool:
        if requirement.startswith("$"):
            return requirement[1:] in self.env
        return bool(shutil.which(requirement, path=self.env["PATH"]) or find_spec(requirement))


def _get_total_size(path: Path) -> int:
    return sum(map(_get_total_size, path.iterdir())) if path.is_dir() else path.stat().st_size


def _check_digests(case: BenchmarkCase, timings: dict, expected_digests: dict[str, str]) -> None:
    """Compare each peer's digest with that of mrtools, or else with that of the first peer with the same comparison."""
    references = {comparison: ("mrtools", digest) for comparison, digest in expected_digests.items()}
    for peer in case.peers:
        if digest := timings.get(peer.name, {}).get("digest"):
            name, expected = references.setdefault(peer.comparison, (peer.name, digest))
            if digest != expected:
                commands = f"  {case.command}\n  {timings[peer.name]['command']}"
                raise BenchmarkError(f"outputs differ: {name} and {peer.name}, by {peer.comparison}\n{commands}")
