"""The workloads that docs/performance.md shows, each beside the fastest of each group of peers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .cases import Suite
from .evaluation import evaluate_case

DESCRIPTIONS = {
    "core/sort-distinct-keys": "Sort 100-byte lines with distinct keys",
    "core/sort-repeated-short-keys": "Sort words, most of them repeated",
    "core/sort-in-64M-long-keys": "Sort URLs in 64 MiB of memory",
    "core/word-count": "Count the words of English text",
    "core/count-sum-min-max-by-key": "Count, sum, min and max for 413 keys",
    "core/median-by-key": "Median for 413 keys",
    "core/join": "Join two unsorted files",
    "core/filter-by-field": "Filter lines by a number",
    "core/python-word-count": "Count words with a Python job file",
    "tables/csv-filter-group-sum": "CSV with quotes: filter, group, sum",
    "tables/csv-sort-by-name": "CSV: sort by a named column",
    "tables/csv-join-two-large": "CSV: join two large files",
    "tables/jsonl-filter-group-sum": "JSON Lines: filter, group, sum",
    "tables/access-log-count-by-path": "Access log: requests per path",
    "tables/parquet-group-sum": "Parquet: group, count, sum",
    "analysis/top-3-per-group": "CSV: the top 3 rows of 5,000 groups",
    "library/pagerank-10-rounds": "PageRank on RDDs: 10 rounds, 1 M edges",
}


class Headline(NamedTuple):
    description: str
    result: dict
    speedups: list[tuple[str, float]]
    """By the name of the peer."""


def list_headlines(suites: Sequence[Suite], saved: dict) -> Iterator[Headline]:
    """Those that have results."""
    cases = {f"{suite.name}/{case.name}": case for suite in suites for case in suite.cases}
    for name, description in DESCRIPTIONS.items():
        suite_name, case_name = name.split("/")
        if result := saved.get(suite_name, {}).get(case_name):
            checks = [check for check in evaluate_case(cases[name], result) if check.value]
            yield Headline(description, result, [(check.find_fastest_peer()[0], check.value) for check in checks])
