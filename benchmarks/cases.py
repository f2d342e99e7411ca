"""The definition of a benchmark.

Commands run under bash in the input directory. They print their result, or write it to the file or directory `$OUT`.
`$PROGRAMS` and `$EXAMPLES` are the directories of their scripts, and `$SCALE` is the factor for input sizes.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass


@dataclass(frozen=True)
class Peer:
    """Another tool's command for the same result."""

    name: str
    variants: tuple[str, ...]  # Each runs once, and only the fastest is repeated.
    requirements: tuple[str, ...] = ()  # Programs, Python modules or $VARIABLES, without which it is skipped.
    comparison: str | None = "bytes"  # How its output must match that of mrtools: a key of digests.COMPARISONS.
    output_filter: str = "cat"  # An untimed command that converts its output to the layout of mrtools.
    is_mrtools: bool = False  # If so, a saved time would be stale.
    time_multiplier: int = 1


class Target:
    """mrtools must be `speedup` times as fast as the fastest of `peers`. With None the speedup is only reported."""

    def __init__(self, speedup: float | None, *peers: Peer):
        self.speedup = speedup
        self.peers = peers


@dataclass(frozen=True)
class BenchmarkCase:
    name: str
    inputs: Sequence[str]
    command: str
    targets: Sequence[Target] = ()
    max_seconds: float | None = None
    max_serial_fraction: float | None = None  # The fraction of the CPU time during which one of two cores may idle.
    min_lines_per_second: float | None = None
    memory_mib: int | None = None  # The -S in `command`. It enables memory sampling.
    run_count: int | None = None  # Overrides the suite's.

    @property
    def peers(self) -> list[Peer]:
        return list(dict.fromkeys(peer for target in self.targets for peer in target.peers))


@dataclass(frozen=True)
class MeanTarget:
    """A target for the geometric mean of the speedups of the cases whose names start with `prefix`."""

    prefix: str
    peer_names: tuple[str, ...]
    speedup: float | None


@dataclass(frozen=True)
class Suite:
    name: str
    cases: Sequence[BenchmarkCase]
    mean_targets: Sequence[MeanTarget] = ()
    run_count: int = 3
    repeat_timeout: float = 3  # A command whose runs have taken this many seconds is not repeated.
    # Starts the services that the cases need, and yields environment variables for their commands.
    setup: Callable[[], AbstractContextManager[dict[str, str]]] = lambda: nullcontext({})
