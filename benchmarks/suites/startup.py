"""The cost of starting at all."""

from ..cases import BenchmarkCase, Suite

LINES = r"printf 'a\t1\nb\t2\nb\t3\n'"
FILTERS = ["map", "shuffle", "combine", "reduce"]

SUITE = Suite(
    "startup",
    [
        *(
            BenchmarkCase(f"help-{name}", [], f"mr-{name} --help", max_seconds=0.06)
            for name in [*FILTERS, "join", "run"]
        ),
        *(BenchmarkCase(f"three-lines-{name}", [], f"{LINES} | mr-{name}", max_seconds=0.15) for name in FILTERS),
        BenchmarkCase("three-lines-join", [], f"{LINES} | mr-join - <({LINES})", max_seconds=0.15),
        BenchmarkCase("three-lines-run", [], f"{LINES} | mr-run -m mr-map -r mr-reduce", max_seconds=0.2),
    ],
    run_count=10,
)
