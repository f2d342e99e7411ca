"""Sorting from a pipe, word count and grouped aggregates, against the classic Unix tools."""

from .. import peers
from ..cases import BenchmarkCase, Suite, Target
from .core import SORT_INPUTS, TEXT

STATS_PEERS = peers.make_mawk_stats_peer, peers.make_datamash_stats_peer


def build_sort_case(name: str, file: str) -> BenchmarkCase:
    target = Target(3, peers.make_sort_peer(f"cat {file} |"))
    return BenchmarkCase(f"sort-pipe-{name}", [file], f"cat {file} | mr-shuffle", [target])


def build_stats_case(name: str, file: str, value_type: str, comparison: str) -> BenchmarkCase:
    unix_peers = (make_peer(file, comparison=comparison) for make_peer in STATS_PEERS)
    duckdb = peers.make_duckdb_stats_peer(file, value_type=value_type, comparison=comparison)
    polars = peers.make_polars_peer("stats", file, 2, 2, value_type, comparison=comparison)
    targets = [Target(4, *unix_peers), Target(1.5, duckdb, polars)]
    return BenchmarkCase(f"count-sum-min-max-{name}", [file], f"mr-run -r '{peers.STATS}' {file}", targets)


SUITE = Suite(
    "unix-tools",
    [
        *(build_sort_case(name, file) for name, file in SORT_INPUTS.items()),
        BenchmarkCase(
            "word-count",
            [TEXT],
            f"mr-run -m mr-map -r mr-reduce {TEXT}",
            [Target(5, peers.make_uniq_peer(TEXT), peers.make_mawk_words_peer(TEXT))],
        ),
        build_stats_case("few-keys", "readings.tsv", "DOUBLE", "numbers"),
        build_stats_case("long-keys", "urls.tsv", "BIGINT", "bytes"),
    ],
)
