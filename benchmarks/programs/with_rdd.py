"""RDD programs for PySpark or mrtools.rdd: MODULE JOB OUTPUT [INPUT...]."""

import os
import sys
from importlib import import_module
from operator import add

PAGERANK_ROUNDS = 10


def read_pairs(sc, path):
    return sc.textFile(path).map(lambda line: tuple(line.split("\t", 1)))


def save_pairs(pairs, output):
    pairs.map(lambda pair: f"{pair[0]}\t{pair[1]}").saveAsTextFile(output)


def count_words(sc, output, path):
    save_pairs(sc.textFile(path).flatMap(str.split).map(lambda word: (word, 1)).reduceByKey(add), output)


def sort_pairs(sc, output, path):
    save_pairs(read_pairs(sc, path).sortByKey(), output)


def join_pairs(sc, output, left_path, right_path):
    save_pairs(read_pairs(sc, left_path).join(read_pairs(sc, right_path)).mapValues("\t".join), output)


def group_pairs(sc, output, path):
    save_pairs(read_pairs(sc, path).groupByKey().mapValues(lambda values: ",".join(sorted(values))), output)


def compute_pagerank(sc, output, path):
    def split_rank(targets, rank):
        return [(target, rank / len(targets)) for target in targets]

    partition_count = os.process_cpu_count()  # By default, PySpark adds partitions in every round.
    links = read_pairs(sc, path).groupByKey(partition_count).mapValues(list).cache()
    ranks = links.mapValues(lambda _: 1.0)
    for _ in range(PAGERANK_ROUNDS):
        contributions = links.join(ranks, partition_count).flatMap(lambda pair: split_rank(*pair[1]))
        ranks = contributions.reduceByKey(add, partition_count).mapValues(lambda total: 0.15 + 0.85 * total)
    sys.stdout.writelines(f"{page}\t{rank}\n" for page, rank in sorted(ranks.collect()))


def print_first_result(sc, output):
    print(sc.parallelize(range(100)).map(lambda number: number * number).sum())


JOBS = {
    "words": count_words,
    "sort": sort_pairs,
    "join": join_pairs,
    "group": group_pairs,
    "pagerank": compute_pagerank,
    "first": print_first_result,
}

if __name__ == "__main__":
    module, job, *arguments = sys.argv[1:]
    with import_module(module).SparkContext("local[*]") as context:
        JOBS[job](context, *arguments)
