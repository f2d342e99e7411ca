"""Transformations and actions give what plain Python gives, in PySpark's partitions."""

import statistics
import subprocess
from collections import Counter, UserString, defaultdict
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from operator import add, itemgetter
from random import Random

import pytest

from mrtools.api.rdd import wide
from mrtools.operators.elements import grouping, sorting
from mrtools.rdd import SparkContext

LEFT, RIGHT = [(1, "a"), (2, "b"), (1, "c"), (3, "d")], [(1, "x"), (4, "y"), (1, "z"), (3, None)]
MATCHES = [(1, ("a", "x")), (1, ("a", "z")), (1, ("c", "x")), (1, ("c", "z")), (3, ("d", None))]


class Colour(Enum):
    RED = 1


def group_pairs(pairs):
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups


def make_pairs(count, key_count):
    random = Random(count)
    return [(0 if index % 3 == 0 else random.randrange(key_count), random.random()) for index in range(count)]


@pytest.fixture
def _small_limits(monkeypatch):
    """Tasks are forked, and so see these."""
    monkeypatch.setattr(grouping, "MAX_COMBINER_BYTES", 20_000)
    monkeypatch.setattr(grouping, "MAX_TABLE_BYTES", 20_000)
    monkeypatch.setattr(grouping, "MIN_DIVIDED_KEY_COUNT", 16)
    monkeypatch.setattr(sorting, "RANGE_BYTES", 20_000)
    monkeypatch.setattr(wide, "BUCKET_INPUT_BYTES", 20_000)


def test_narrow_transformations(sc):
    pairs = sc.range(1, 8, 2, 3).flatMap(lambda n: [n, -n]).filter(lambda n: n != 3).keyBy(abs)
    expanded = pairs.mapValues(str).flatMapValues(list).values().mapPartitionsWithIndex(lambda i, it: [(i, *it)])
    assert expanded.collect() == [(0, "1", "-", "1"), (1, "-", "3"), (2, "5", "-", "5", "7", "-", "7")]


def test_partition_layouts(sc):
    letters = sc.parallelize("abcdefg", 3)
    assert letters.glom().collect() == [["a", "b"], ["c", "d"], ["e", "f", "g"]]
    assert letters.zipWithIndex().values().collect() == list(range(7))
    assert letters.coalesce(2).glom().collect() == [["a", "b"], list("cdefg")]
    assert (letters + sc.emptyRDD() + letters).getNumPartitions() == 6
    assert sorted(map(len, sc.range(9, numSlices=1).repartition(3).glom().collect())) == [3, 3, 3]
    assert sc.parallelize([(n, n) for n in (-1, 4, 3)]).partitionBy(3).keys().glom().collect() == [[3], [-1, 4], []]


def test_keys_that_are_equal_in_python_share_a_group(sc):
    @dataclass(frozen=True)
    class Point:
        name: str

    classes = [
        [1, 1.0, True, Decimal(1), Fraction(1), 1 + 0j],
        ["é", UserString("é")],
        [b"e"],
        [None],
        [("a", 2), ("a", 2.0)],
        [frozenset([1, "x"]), frozenset(["x", 1.0])],
        [Point("p"), Point("p")],
        [date(2020, 1, 2), date(2020, 1, 2)],
        [Colour.RED, Colour.RED],
        [2**70, float(2**70)],
    ]
    keys = [key for equal_keys in classes for key in equal_keys]
    counts = sc.parallelize(keys * 2, 3).map(lambda key: (key, 1)).reduceByKey(add, 5).collect()
    assert len(counts) == len(classes)
    assert dict(counts) == Counter(keys * 2)


def test_elements_keep_their_types(sc):
    elements = ["a\0b", "", "\udcff", ("x", ("y", "z")), ["x", "y"], bytearray(b"q"), Colour.RED, (1, 2, 3)]
    for batch in [elements, elements[:3], elements[1:3], [("", ""), ("\0", "")]]:
        assert sc.parallelize(batch, 1).repartition(1).collect() == batch


@pytest.mark.parametrize(
    ("name", "extra"),
    [
        ("join", []),
        ("leftOuterJoin", [(2, ("b", None))]),
        ("rightOuterJoin", [(4, (None, "y"))]),
        ("fullOuterJoin", [(2, ("b", None)), (4, (None, "y"))]),
    ],
)
@pytest.mark.parametrize("is_partitioned", [False, True])
def test_joins(sc, name, extra, is_partitioned):
    left, right = sc.parallelize(LEFT, 1), sc.parallelize(RIGHT, 1)
    joined = getattr(left, name)(right.partitionBy(2) if is_partitioned else right, 2).collect()
    assert sorted(joined, key=itemgetter(0)) == sorted(MATCHES + extra, key=itemgetter(0))


def test_set_operations(sc):
    left, right = sc.parallelize([1, 2, 2, 3, 3], 1), sc.parallelize([3, 4], 1)
    assert left.subtract(right, 1).collect() == [1, 2, 2]
    assert left.intersection(right).collect() == [3]
    assert left.distinct().collect() == [1, 2, 3]
    assert right.cartesian(right).collect() == [(3, 3), (3, 4), (4, 3), (4, 4)]


def test_cartesian_product_with_a_large_side(sc):
    assert sc.range(2, numSlices=1).cartesian(sc.range(20_000, numSlices=1)).map(sum).sum() == 20_000**2


def test_zero_values_are_not_shared(sc):
    def append_value(values, value):
        values.append(value)
        return values

    assert sc.parallelize(LEFT).aggregateByKey([], append_value, add).collectAsMap() == group_pairs(LEFT)
    assert sc.range(4).aggregate([], append_value, add) == [0, 1, 2, 3]
    assert sc.range(4).fold(1, add) == 9


@pytest.mark.usefixtures("_small_limits")
def test_tables_that_overflow(sc):
    pairs = make_pairs(6000, 1500)
    expected, rdd = group_pairs(pairs), sc.parallelize(pairs, 2).cache()
    assert dict(rdd.groupByKey(1).mapValues(list).collect()) == expected
    assert list(dict(rdd.groupByKey(1).collect())[0]) == expected[0]
    assert sorted(rdd.mapValues(lambda value: [value]).reduceByKey(add).collect()) == sorted(expected.items())
    assert sorted(rdd.partitionBy(2).join(sc.parallelize([(0, 1)]), 2).values().keys().collect()) == sorted(expected[0])


@pytest.mark.usefixtures("_small_limits")
@pytest.mark.parametrize("ascending", [True, False])
def test_sort_is_stable(sc, ascending):
    pairs = make_pairs(3000, 400)
    partitions = sc.parallelize(pairs, 2).sortBy(lambda pair: Fraction(pair[0], 3), ascending, 3).glom().collect()
    assert [pair for part in partitions for pair in part] == sorted(pairs, key=itemgetter(0), reverse=not ascending)
    assert len(partitions) == 3
    assert max(map(len, partitions)) < 2000


@pytest.mark.usefixtures("_small_limits")
def test_results_do_not_depend_on_workers_or_memory(scratch_directory):
    def compute_sums(master, memory):
        with SparkContext(master, memory=memory, temp_directory=scratch_directory) as sc:
            return sc.parallelize(make_pairs(5000, 900), 3).reduceByKey(add, 2).glom().collect()

    assert compute_sums("local", "1M") == compute_sums("local[3]", "1G")


def test_actions(sc):
    numbers = [5, 3, 8, 3, 1]
    rdd = sc.parallelize(numbers, 2)
    assert (rdd.count(), rdd.sum(), rdd.min(), rdd.max(key=lambda n: n % 5), rdd.reduce(add)) == (5, 20, 1, 3, 20)
    assert (rdd.first(), rdd.take(4), rdd.top(2), rdd.takeOrdered(2)) == (5, numbers[:4], [8, 5], [1, 3])
    assert (rdd.countByValue(), list(rdd.toLocalIterator())) == (Counter(numbers), numbers)
    assert (rdd.mean(), rdd.stdev()) == pytest.approx((4, statistics.pstdev(numbers)))
    assert sc.parallelize(LEFT).partitionBy(3).lookup(1) == ["a", "c"]


def test_empty_datasets(sc):
    for empty in (sc.emptyRDD(), sc.parallelize([], 2)):
        assert (empty.isEmpty(), empty.count(), empty.sortBy(str).collect()) == (True, 0, [])
        assert empty.join(empty).collect() == []
        with pytest.raises(ValueError, match="empty"):
            empty.reduce(add)


def test_seeded_samples(sc):
    """The expected values are those of PySpark."""
    assert sc.range(20, numSlices=2).sample(False, 0.3, 7).collect() == [0, 2, 4, 9, 10, 16, 19]
    assert sc.range(8, numSlices=2).sample(True, 1.5, 7).collect() == [1, 2, 3, 3, 3, 4, 5, 5, 6, 7, 7]


def test_pipe(sc):
    assert sc.range(30_000, numSlices=1).pipe("head -n 2").collect() == ["0", "1"]
    assert sc.range(1, numSlices=1).pipe("printenv NAME", {"NAME": "value"}).collect() == ["value"]
    with pytest.raises(subprocess.CalledProcessError):
        sc.range(1).pipe("false", checkCode=True).collect()
    with pytest.raises(ZeroDivisionError):
        sc.range(1).map(lambda n: 1 / n).pipe("cat").collect()


def test_shuffles_and_caches_capture_loop_variables(sc):
    pairs = sc.parallelize([(0, 0)], 1)
    for term in (1, 10, 100):
        pairs = pairs.mapValues(lambda value: value + term)  # noqa: B023
        pairs = pairs.cache() if term == 10 else pairs.reduceByKey(add)
    assert pairs.collect() == [(0, 111)]


def test_long_lineages(sc):
    united = sc.emptyRDD()
    for number in range(600):
        united = united.union(sc.parallelize([number], 1))
    mapped = united.coalesce(1)
    for _ in range(1200):
        mapped = mapped.map(abs)
    assert mapped.sum() == sum(range(600))
