"""Prints the results of seeded random RDD programs, one per line: MODULE MASTER CHAIN_COUNT.

PySpark leaves open the order within a shuffled partition, and the partitions after a sort or a repartition. A chain
therefore records whether its partitions are still defined, and sorts each before an operation that depends on order.
"""

import sys
from importlib import import_module
from operator import add
from pathlib import Path
from random import Random

DATA = Path(__file__).parents[2] / "examples" / "data"
KEYS = [0, 1, -1, 7, 2**65, 2.5, None, "", "a", "bé", "жук", "😀", b"x", ("a", 1), (None, ("b", -3)), frozenset("q")]


def sort_by_repr(elements):
    return sorted(elements, key=repr)


def sum_options(values):
    return sum(value or 0 for value in values)


def sort_partitions(rdd):
    return rdd.mapPartitions(sort_by_repr, True)


def concatenate(first, second):
    return (*first, *second)


# Each takes and gives pairs with integer values. The arguments are two datasets and a partition count or None.
TRANSFORMATIONS = {
    "map": lambda a, b, n: a.map(lambda pair: (pair[1] % 5, pair[1])),
    "flatMap": lambda a, b, n: a.flatMap(lambda pair: [pair] * (pair[1] % 3)),
    "filter": lambda a, b, n: a.filter(lambda pair: pair[1] % 4),
    "flatMapValues": lambda a, b, n: a.flatMapValues(lambda value: range(value % 3)),
    "keyBy": lambda a, b, n: a.values().keyBy(str),
    "cache": lambda a, b, n: a.mapValues(abs).cache(),
    "distinct": lambda a, b, n: a.distinct(n),
    "union": lambda a, b, n: a.map(tuple).union(b),
    "intersection": lambda a, b, n: a.intersection(b),
    "subtract": lambda a, b, n: a.subtract(b, n),
    "subtractByKey": lambda a, b, n: a.subtractByKey(b.filter(lambda pair: pair[1] > 6), n),
    "cartesian": lambda a, b, n: a.cartesian(b.filter(lambda pair: pair[1] == 1)).keys(),
    "partitionBy": lambda a, b, n: a.partitionBy(n),
    "partitionFunc": lambda a, b, n: a.partitionBy(n, lambda key: len(repr(key))),
    "reduceByKey": lambda a, b, n: a.reduceByKey(add, n),
    "foldByKey": lambda a, b, n: a.foldByKey(0, max, n),
    "aggregateByKey": lambda a, b, n: a.aggregateByKey((), lambda x, y: (*x, y), concatenate, n).mapValues(sum),
    "combineByKey": lambda a, b, n: a.combineByKey(lambda _: 1, lambda x, _: x + 1, add, n),
    "groupByKey": lambda a, b, n: a.groupByKey(n).mapValues(len),
    "groupBy": lambda a, b, n: a.values().groupBy(lambda value: value % 3, n).mapValues(sum),
    "cogroup": lambda a, b, n: a.cogroup(b, n).mapValues(lambda sides: sum(sides[0]) - len(sides[1])),
    "join": lambda a, b, n: a.join(b, n).mapValues(sum_options),
    "leftOuterJoin": lambda a, b, n: a.leftOuterJoin(b, n).mapValues(sum_options),
    "rightOuterJoin": lambda a, b, n: a.rightOuterJoin(b, n).mapValues(sum_options),
    "fullOuterJoin": lambda a, b, n: a.fullOuterJoin(b, n).mapValues(sum_options),
    "selfJoin": lambda a, b, n: (sums := a.reduceByKey(add, n)).join(sums.mapValues(abs)).mapValues(sum),
}
NEED_PARTITIONS = {
    "sample": lambda a, b, n: sort_partitions(a).sample(n == 2, 0.7, 11),
    "zipWithIndex": lambda a, b, n: sort_partitions(a).keys().zipWithIndex(),
    "withIndex": lambda a, b, n: a.mapPartitionsWithIndex(lambda index, pairs: ((key, index) for key, _ in pairs)),
}
LOSE_PARTITIONS = {
    "sortBy": lambda a, b, n: a.sortBy(repr, n != 2, n).map(tuple),
    "repartition": lambda a, b, n: a.repartition(n or 2),
    "coalesce": lambda a, b, n: a.coalesce(n or 2),
}
ACTIONS = {
    "count": lambda rdd: (rdd.count(), rdd.isEmpty()),
    "countByKey": lambda rdd: sort_by_repr(rdd.countByKey().items()),
    "countByValue": lambda rdd: sort_by_repr(rdd.countByValue().items()),
    "top": lambda rdd: (rdd.top(3, repr), rdd.takeOrdered(3, repr)),
    "sortByKey": lambda rdd: rdd.map(lambda pair: (repr(pair), 0)).sortByKey(False).take(9),
    "lookup": lambda rdd: sorted(rdd.lookup("a")),
    "sum": lambda rdd: (rdd.values().sum(), rdd.values().fold(0, add)),
    "stats": lambda rdd: {name: f"{value:.9g}" for name, value in rdd.values().stats().asDict().items()},
}


def make_pairs(sc, random):
    pairs = [(random.choice(KEYS), random.randrange(9)) for _ in range(random.randrange(10, 40))]
    return sc.parallelize(pairs, random.randint(1, 3))


def run_chain(sc, seed):
    random, names, has_partitions = Random(seed), [], True
    rdd = make_pairs(sc, random)
    for _ in range(random.randint(2, 4)):
        choices = TRANSFORMATIONS | LOSE_PARTITIONS | (NEED_PARTITIONS if has_partitions else {})
        names.append(name := random.choice(list(choices)))
        rdd = choices[name](rdd, make_pairs(sc, random), random.choice([None, 1, 2, 3]))
        has_partitions &= name not in LOSE_PARTITIONS
    partitions = rdd.glom().collect() if has_partitions else [rdd.collect()]
    action = random.choice(list(ACTIONS))
    return seed, names, repr(list(map(sort_by_repr, partitions))), action, repr(ACTIONS[action](rdd))


def list_source_partitions(sc):
    sources = [sc.parallelize(list(range(length)), count) for length, count in [(7, 3), (2, 4), (5000, 3)]]
    sources += [sc.range(3, 40, 4, 4), sc.range(9, numSlices=5).coalesce(2)]
    sources += [sc.textFile(str(DATA / "access.log"), count) for count in (None, 7)]
    return [rdd.glom().map(lambda part: (len(part), part[:1])).collect() for rdd in sources]


if __name__ == "__main__":
    module, master, chain_count = sys.argv[1:]
    with import_module(module).SparkContext(master) as context:
        print(list_source_partitions(context))
        for chain_seed in range(int(chain_count)):
            print(run_chain(context, chain_seed), flush=True)
