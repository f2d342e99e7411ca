"""The speedup from a second worker, the serial fraction of the work, and the cost of 32 workers."""

import os
from collections.abc import Iterator

from .. import peers
from ..cases import BenchmarkCase, Peer, Suite, Target

# The serial fraction is computed from the idle time of these two cores.
TWO_CORES = f"taskset -c {','.join(map(str, sorted(os.sched_getaffinity(0))[:2]))}"
WORDS, STATS = "mr-run -m mr-map -r mr-reduce", f"mr-run -r '{peers.STATS}'"
WORKLOADS = {
    "filter-sort": ("mr-shuffle", "records.tsv", "huge-distinct.tsv"),
    "sort": ("mr-run", "records.tsv", "huge-distinct.tsv"),
    "wordcount": (WORDS, "english-300.txt", "huge-english.txt"),
    "stats": (STATS, "events-300MB.tsv", "events-3GB.tsv"),
    "python": ('mr-run -f "$EXAMPLES/wordcount.py"', "english-300.txt"),
}


def build_cases(name: str, command: str, *files: str) -> Iterator[BenchmarkCase]:
    for size, file in zip(("300MB", "3GB"), files, strict=False):
        single_worker = Peer("-j 1", (f"{TWO_CORES} {command} -j 1 {file}",), is_mrtools=True)
        yield BenchmarkCase(
            f"{name}-{size}",
            [file],
            f"{TWO_CORES} {command} -j 2 {file}",
            [Target(1.8, single_worker)],
            max_serial_fraction=0.05,
        )
    if len(files) == 2:  # On two cores, the time shows how much work further workers add.
        two_workers = Peer("-j 2", (f"{TWO_CORES} {command} -j 2 {files[1]}",), is_mrtools=True)
        many_workers = f"{TWO_CORES} {command} -j 32 {files[1]}"
        yield BenchmarkCase(f"{name}-3GB-32-workers", files[1:], many_workers, [Target(1 / 1.3, two_workers)])


# A first run on 3 GB also fills the page cache, so even the long ones are repeated.
SUITE = Suite(
    "scaling", [case for name, work in WORKLOADS.items() for case in build_cases(name, *work)], repeat_timeout=30
)
