"""Bare records: sorting, word count, aggregates, joins, filters, a Python job and start-up."""

from collections.abc import Iterator

from .. import peers
from ..cases import BenchmarkCase, Peer, Suite, Target
from ..peers import STATS, TAB

SORT_INPUTS = {"distinct-keys": "records.tsv", "repeated-short-keys": "words.tsv", "long-keys": "urls.tsv"}
TEXT, READINGS, ORDERS, VISITS = "english.txt", "readings.tsv", "orders.tsv", "visits.tsv"
THREE_LINES = r"printf 'a\t1\nb\t2\nb\t3\n'"
IMPORT_CLICK = Peer("python -c 'import click'", ("python -c 'import click'",), comparison=None)


def build_sort_cases() -> Iterator[BenchmarkCase]:
    for name, file in SORT_INPUTS.items():
        targets = [Target(5, peers.make_sort_peer(file)), Target(3, peers.make_duckdb_sort_peer(file))]
        yield BenchmarkCase(f"sort-{name}", [file], f"mr-shuffle {file}", targets)
    for name, file in SORT_INPUTS.items():
        target = Target(3.5, peers.make_sort_peer(file, buffers=("64M",)))
        yield BenchmarkCase(f"sort-in-64M-{name}", [file], f"mr-shuffle -S 64M {file}", [target])


def build_case(name: str, file: str, command: str, speedup: float, *case_peers: Peer) -> BenchmarkCase:
    return BenchmarkCase(name, [file], command, [Target(speedup, *case_peers)])


def build_startup_case(name: str, command: str, max_slowdown: float) -> BenchmarkCase:
    return BenchmarkCase(name, [], f"{THREE_LINES} | {command}", [Target(1 / max_slowdown, IMPORT_CLICK)], run_count=20)


SUITE = Suite(
    "core",
    [
        *build_sort_cases(),
        build_case(
            "word-count",
            TEXT,
            f"mr-run -m mr-map -r mr-reduce {TEXT}",
            2,
            peers.make_duckdb_words_peer(TEXT),
            peers.make_polars_peer("words", TEXT),
        ),
        build_case(
            "count-sum-min-max-by-key",
            READINGS,
            f"mr-run -r '{STATS}' {READINGS}",
            2,
            peers.make_duckdb_stats_peer(READINGS, value_type="DOUBLE", comparison="numbers"),
            peers.make_polars_peer("stats", READINGS, 2, 2, "DOUBLE", comparison="numbers"),
        ),
        build_case(
            "word-count-pipeline", TEXT, f"mr-map {TEXT} | mr-shuffle | mr-reduce", 4, peers.make_uniq_peer(TEXT)
        ),
        build_case("sort-by-number", ORDERS, f"mr-shuffle -k 2nr {ORDERS}", 5, peers.make_sort_peer(ORDERS, "2,2nr")),
        build_case(
            "median-by-key",
            READINGS,
            f"mr-run -r 'mr-reduce -a median' {READINGS}",
            5,
            peers.make_tool_peer(f"datamash -s -g 1 median 2 <{READINGS}", comparison="numbers"),
        ),
        BenchmarkCase(
            "join",
            [ORDERS, "customers.tsv"],
            f"mr-join {ORDERS} customers.tsv",
            [Target(4, peers.make_join_peer(ORDERS, "customers.tsv"))],
        ),
        build_case(
            "cut-fields",
            VISITS,
            f"mr-map -k 3 -v 5 {VISITS}",
            3,
            peers.make_mawk_peer("{ print $3, $5 }", VISITS, next_command=""),
        ),
        build_case(
            "filter-by-field",
            VISITS,
            f"mr-map --where '5>450' {VISITS}",
            3,
            peers.make_mawk_peer("$5 > 450", VISITS, next_command=""),
        ),
        BenchmarkCase(
            "merge-sorted-files",
            ["sorted-a.tsv", "sorted-b.tsv"],
            "mr-shuffle -m sorted-a.tsv sorted-b.tsv",
            [Target(1.5, peers.make_tool_peer(f"sort -m -s -t {TAB} -k1,1 sorted-a.tsv sorted-b.tsv"))],
        ),
        build_case(
            "python-word-count",
            TEXT,
            f'mr-run -f "$EXAMPLES/wordcount.py" {TEXT}',
            2,
            Peer("Counter script", (f'python "$PROGRAMS/with_counter.py" {TEXT}',)),
        ),
        *(build_startup_case(f"startup-mr-{name}", f"mr-{name}", 1.6) for name in ("map", "shuffle", "reduce")),
        build_startup_case("startup-mr-run", "mr-run -m mr-map -r mr-reduce", 2.2),
    ],
)
