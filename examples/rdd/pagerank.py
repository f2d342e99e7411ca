"""PageRank of lines "source<TAB>target": pagerank.py INPUT [ROUNDS [MASTER]]."""

import sys
from operator import add

from mrtools.rdd import SparkContext

DAMPING = 0.85
PARTITION_COUNT = 2


def distribute_rank(pair):
    """A page without links gives its rank to None, which stands for all pages. The zero keeps an unlinked page."""
    page, (targets, rank) = pair
    return [(page, 0.0), *((target, rank / (len(targets) or 1)) for target in targets or [None])]


def compute_ranks(edges, round_count):
    links = (
        edges.flatMap(lambda edge: [(edge[0], [edge[1]]), (edge[1], [])])
        .reduceByKey(add, PARTITION_COUNT)
        .cache()  # Every round joins it, and keeps its partitions, so it is never shuffled again.
    )
    page_count = links.count()
    ranks = links.mapValues(lambda _: 1 / page_count)
    for _ in range(round_count):
        totals = links.join(ranks).flatMap(distribute_rank).reduceByKey(add, PARTITION_COUNT)
        base = (1 - DAMPING + DAMPING * sum(totals.lookup(None))) / page_count
        pages = totals.filter(lambda pair: pair[0] is not None)
        ranks = pages.mapValues(lambda total, base=base: base + DAMPING * total)
    return ranks


def main(path, round_count=20, master="local[*]"):
    with SparkContext(master) as sc:
        edges = sc.textFile(path).map(lambda line: line.split("\t"))
        for page, rank in compute_ranks(edges, int(round_count)).sortBy(lambda pair: (-pair[1], pair[0])).collect():
            print(f"{page}\t{rank:.6f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
