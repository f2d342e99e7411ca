"""Rank the pages of a graph, given as `source<TAB>target` lines, best first.

mr-run -f pagerank.py -D tolerance=1e-6 data/links.tsv

Rank that reaches a page without links is dropped, and the ranks are scaled to sum to 1 at the end.
That gives the same result as sharing it among all pages in each round.
"""

from collections.abc import Iterable

from mrtools import Step, context

DAMPING = 0.85

Page = tuple[float, list | None]
"""A rank and the page's links; or, without links, a share of another page's rank."""


def emit_pages(source: str, target: str):
    yield source, target
    yield target, ""


def initialize_rank(page: str, targets: Iterable[str]):
    yield page, 1.0, sorted(set(targets) - {""})


def distribute_rank(page: str, state: Page):
    rank, links = state
    yield page, rank, links
    for target in links:
        yield target, rank / len(links), None


def update_rank(page: str, received: Iterable[Page]):
    rank = 1 - DAMPING
    for amount, links in received:
        if links is None:
            rank += DAMPING * amount
        else:
            old_rank, own_links = amount, links
    if abs(rank - old_rank) > rank * float(context.params.get("tolerance", 1e-6)):
        context.count("moved")
    yield page, rank, own_links


def normalize_rank(page: str, state: Page):
    yield page, state[0] / context.params["total"]


def steps():
    yield Step(mapper=emit_pages, reducer=initialize_rank)
    while (ranks := (yield Step(mapper=distribute_rank, reducer=update_rank))).counters["moved"]:
        pass
    total = sum(rank for _, (rank, _) in ranks.records(value=Page))
    yield Step(mapper=normalize_rank, key="2nr,1", params={"total": total})
