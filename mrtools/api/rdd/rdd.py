"""`RDD`: PySpark's transformations and actions, under PySpark's names."""

import builtins
import errno
import functools
import heapq
import operator
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import partial
from itertools import accumulate, chain, count, islice, repeat
from typing import Any, Protocol, Self

from mrtools.api.rdd import datasets
from mrtools.api.rdd.compatibility import StorageLevel, make_attribute_error
from mrtools.api.rdd.datasets import Cached, Dataset, Derived, Lineage, Partitioning, Transform, Transformed
from mrtools.api.rdd.results import ResultIterable, StatCounter
from mrtools.api.rdd.session import Session
from mrtools.formats.elements import read_elements
from mrtools.kernels.elements import Filtered, Keyed, Mapped, MappedValues, count_elements
from mrtools.operators.elements.hashing import portable_hash
lazy from mrtools.api.rdd import narrow, tables, text_files, wide
lazy from mrtools.storage.output import open_output_directory
lazy from mrtools.storage.sink import Sink, StoredChunks
lazy from mrtools.storage.urls import is_url, resolve_file_url

# `take` tries one partition, and then this many times as many as before.
_TAKE_GROWTH = 4
_SUFFIX_BY_CODEC = frozendict(GzipCodec="gz", BZip2Codec="bz2", ZStandardCodec="zst")

type PartitionFunction = Callable[[Any], int]


class Context(Protocol):
    """What an RDD needs of its `SparkContext`."""

    defaultParallelism: int
    _has_configured_parallelism: bool
    _session: Session


def check_partition_count(partition_count: int) -> int:
    if int(partition_count) < 1:
        raise ValueError(f"the number of partitions must be at least 1, not {partition_count}")
    return int(partition_count)


def build_union[T](context: Context, rdds: Sequence[RDD[T]]) -> RDD[T]:
    """Datasets that are partitioned alike are united partition by partition."""
    parents = [rdd._get_dataset(context).capture_variables() for rdd in rdds]
    lineage = Lineage("union", tuple(parent.lineage for parent in parents))
    if partitioning := _find_common_partitioning(parents):
        groups = [[(parent, index) for parent in parents] for index in range(partitioning.partition_count)]
        return RDD(context, Derived(lineage, groups, partitioning=partitioning))
    groups = []
    for parent in parents:  # A union of unions is flat, so that a loop builds no deep recursion.
        is_flat = isinstance(parent, Derived) and parent.combine is datasets.concatenate_inputs
        groups += [
            [*parent.list_dependencies(index)] if is_flat else [(parent, index)]
            for _, index in parent.list_partitions()
        ]
    return RDD(context, Derived(lineage, groups))


def _find_common_partitioning(parents: Sequence[Dataset]) -> Partitioning | None:
    first = parents[0].partitioning if parents else None
    return first if all(parent.partitioning == first for parent in parents) else None


class RDD[T]:
    """An immutable, partitioned collection. Transformations are lazy, and actions run them."""

    def __init__(self, context: Context, dataset: Dataset) -> None:
        self.context: Any = context
        self._dataset, self.is_cached = dataset, False

    def __repr__(self) -> str:
        return f"<RDD {'.'.join(self._dataset.lineage.list_fused_names())}>"

    def __reduce__(self) -> Any:
        raise TypeError("an RDD can be used only by the driver, not in a task; use join or broadcast instead")

    def __getattr__(self, name: str) -> Any:
        raise make_attribute_error(self, name)

    def _get_dataset(self, context: Context) -> Dataset:
        if context is not self.context:
            raise ValueError("the RDDs belong to different SparkContexts")
        return self._dataset

    def _wrap_dataset(self, dataset: Dataset) -> RDD[Any]:
        return RDD(self.context, dataset)

    def _add_transform(self, name: str, transform: Transform, preserves_partitioning: bool = False) -> RDD[Any]:
        return self._wrap_dataset(Transformed.extend(self._dataset, name, transform, preserves_partitioning))

    def _choose_partitioning(
        self, partition_count: int | None, function: PartitionFunction = portable_hash, others: Sequence[Dataset] = ()
    ) -> Partitioning:
        """By default, as many partitions as the union of the inputs has."""
        if partition_count is not None:
            return Partitioning(check_partition_count(partition_count), function)
        if self.context._has_configured_parallelism:
            return Partitioning(self.context.defaultParallelism, function)
        parents = [self._dataset, *others]
        counted = parents[:1] if _find_common_partitioning(parents) else parents
        return Partitioning(builtins.max(1, builtins.sum(parent.partition_count for parent in counted)), function)

    # Narrow transformations

    def map[U](self, f: Callable[[T], U], preservesPartitioning: bool = False) -> RDD[U]:
        return self._add_transform("map", lambda _, elements: Mapped(f, elements), preservesPartitioning)

    def flatMap[U](self, f: Callable[[T], Iterable[U]], preservesPartitioning: bool = False) -> RDD[U]:
        return self._add_transform(
            "flatMap", lambda _, items: chain.from_iterable(Mapped(f, items)), preservesPartitioning
        )

    def filter(self, f: Callable[[T], object]) -> RDD[T]:
        return self._add_transform("filter", lambda _, elements: Filtered(f, elements), True)

    def mapPartitions[U](self, f: Callable[[Iterator[T]], Iterable[U]], preservesPartitioning: bool = False) -> RDD[U]:
        return self._add_transform("mapPartitions", lambda _, elements: f(elements), preservesPartitioning)

    def mapPartitionsWithIndex[U](
        self, f: Callable[[int, Iterator[T]], Iterable[U]], preservesPartitioning: bool = False
    ) -> RDD[U]:
        return self._add_transform("mapPartitionsWithIndex", f, preservesPartitioning)

    def mapValues[K, V, U](self: RDD[tuple[K, V]], f: Callable[[V], U]) -> RDD[tuple[K, U]]:
        return self._add_transform("mapValues", lambda _, pairs: MappedValues(f, pairs), True)

    def flatMapValues[K, V, U](self: RDD[tuple[K, V]], f: Callable[[V], Iterable[U]]) -> RDD[tuple[K, U]]:
        expand_values = narrow.expand_values
        return self._add_transform("flatMapValues", lambda _, pairs: expand_values(f, pairs), True)

    def keys[K, V](self: RDD[tuple[K, V]]) -> RDD[K]:
        return self._add_transform("keys", lambda _, pairs: map(operator.itemgetter(0), pairs))

    def values[K, V](self: RDD[tuple[K, V]]) -> RDD[V]:
        return self._add_transform("values", lambda _, pairs: map(operator.itemgetter(1), pairs))

    def keyBy[K](self, f: Callable[[T], K]) -> RDD[tuple[K, T]]:
        return self._add_transform("keyBy", lambda _, elements: Keyed(f, elements))

    def glom(self) -> RDD[list[T]]:
        return self._add_transform("glom", lambda _, elements: [list(elements)])

    def sample(self, withReplacement: bool, fraction: float, seed: int | None = None) -> RDD[T]:
        if not fraction >= 0:
            raise ValueError(f"fraction must be at least 0, not {fraction}")
        seed = int.from_bytes(os.urandom(7)) if seed is None else seed
        return self._add_transform("sample", partial(narrow.sample_elements, withReplacement, fraction, seed), True)

    def pipe(self, command: str, env: Mapping[str, str] | None = None, checkCode: bool = False) -> RDD[str]:
        """Run `command`, without a shell, once per partition. `env` is its whole environment."""
        run_command = partial(narrow.pipe_elements, command, dict(env or {}), checkCode)
        return self._add_transform("pipe", lambda _, elements: run_command(elements))

    def zipWithIndex(self) -> RDD[tuple[T, int]]:
        """With several partitions, this counts their elements at once."""
        sizes = self._reduce_partitions("zipWithIndex", count_elements) if self.getNumPartitions() > 1 else []
        starts = [0, *accumulate(sizes)]
        return self._add_transform("zipWithIndex", lambda index, elements: zip(elements, count(starts[index])))

    def union[U](self, other: RDD[U]) -> RDD[T | U]:
        rdds: list[RDD[Any]] = [self, other]
        return build_union(self.context, rdds)

    __add__ = union

    def cartesian[U](self, other: RDD[U]) -> RDD[tuple[T, U]]:
        left, right = self._dataset.capture_variables(), other._get_dataset(self.context).capture_variables()
        groups = [[first, second] for first in left.list_partitions() for second in right.list_partitions()]
        return self._wrap_dataset(
            Derived(Lineage("cartesian", (left.lineage, right.lineage)), groups, narrow.make_element_pairs)
        )

    def coalesce(self, numPartitions: int, shuffle: bool = False) -> RDD[T]:
        if shuffle:
            return self.repartition(numPartitions)
        inputs = self._dataset.capture_variables().list_partitions()
        total, size = len(inputs), builtins.min(len(inputs), check_partition_count(numPartitions))
        groups = [inputs[index * total // size : (index + 1) * total // size] for index in range(size)]
        return self._wrap_dataset(Derived(Lineage("coalesce", (self._dataset.lineage,)), groups))

    def getNumPartitions(self) -> int:
        return self._dataset.partition_count

    # Wide transformations

    def repartition(self, numPartitions: int) -> RDD[T]:
        """Elements are dealt to the partitions in turn."""
        numbered = self._add_transform("number", lambda index, elements: zip(count(index), elements))
        target = self._choose_partitioning(numPartitions)
        return self._wrap_dataset(wide.partition_pairs("repartition", numbered._dataset, target)).values()

    def partitionBy(self, numPartitions: int | None, partitionFunc: PartitionFunction = portable_hash) -> RDD[T]:
        target = self._choose_partitioning(numPartitions, partitionFunc)
        return self._wrap_dataset(wide.partition_pairs("partitionBy", self._dataset, target))

    def combineByKey[K, V, U](
        self: RDD[tuple[K, V]],
        createCombiner: Callable[[V], U],
        mergeValue: Callable[[U, V], U],
        mergeCombiners: Callable[[U, U], U],
        numPartitions: int | None = None,
        partitionFunc: PartitionFunction = portable_hash,
    ) -> RDD[tuple[K, U]]:
        target = self._choose_partitioning(numPartitions, partitionFunc)
        functions = createCombiner, mergeValue, mergeCombiners
        return self._wrap_dataset(wide.combine_by_key("combineByKey", self._dataset, target, *functions))

    def reduceByKey[K, V](
        self: RDD[tuple[K, V]],
        func: Callable[[V, V], V],
        numPartitions: int | None = None,
        partitionFunc: PartitionFunction = portable_hash,
    ) -> RDD[tuple[K, V]]:
        target = self._choose_partitioning(numPartitions, partitionFunc)
        return self._wrap_dataset(wide.combine_by_key("reduceByKey", self._dataset, target, None, func, func))

    def aggregateByKey[K, V, U](
        self: RDD[tuple[K, V]],
        zeroValue: U,
        seqFunc: Callable[[U, V], U],
        combFunc: Callable[[U, U], U],
        numPartitions: int | None = None,
        partitionFunc: PartitionFunction = portable_hash,
    ) -> RDD[tuple[K, U]]:
        def create_combiner(value: V) -> U:
            return seqFunc(deepcopy(zeroValue), value)

        return self.combineByKey(create_combiner, seqFunc, combFunc, numPartitions, partitionFunc)

    def foldByKey[K, V](
        self: RDD[tuple[K, V]],
        zeroValue: V,
        func: Callable[[V, V], V],
        numPartitions: int | None = None,
        partitionFunc: PartitionFunction = portable_hash,
    ) -> RDD[tuple[K, V]]:
        return self.aggregateByKey(zeroValue, func, func, numPartitions, partitionFunc)

    def distinct(self, numPartitions: int | None = None) -> RDD[T]:
        keys: RDD[T] = self._convert_to_keys().reduceByKey(operator.and_, numPartitions).keys()
        return keys

    def _convert_to_keys(self) -> Any:
        return self._add_transform("as keys", lambda _, elements: zip(elements, repeat(0)))

    def _group_by_key(
        self,
        name: str,
        others: Sequence[RDD[Any]],
        partition_count: int | None,
        finish: Callable[..., Iterable[Any]],
        function: PartitionFunction = portable_hash,
    ) -> RDD[Any]:
        parents = [other._get_dataset(self.context) for other in others]
        target = self._choose_partitioning(partition_count, function, parents)
        return self._wrap_dataset(wide.group_by_key(name, [self._dataset, *parents], target, finish))

    def groupByKey[K, V](
        self: RDD[tuple[K, V]], numPartitions: int | None = None, partitionFunc: PartitionFunction = portable_hash
    ) -> RDD[tuple[K, ResultIterable[V]]]:
        return self._group_by_key("groupByKey", [], numPartitions, wide.list_groups, partitionFunc)

    def groupBy[K](
        self, f: Callable[[T], K], numPartitions: int | None = None, partitionFunc: PartitionFunction = portable_hash
    ) -> RDD[tuple[K, ResultIterable[T]]]:
        return self.keyBy(f)._group_by_key("groupBy", [], numPartitions, wide.list_groups, partitionFunc)

    def cogroup[K, V, U](
        self: RDD[tuple[K, V]], other: RDD[tuple[K, U]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[ResultIterable[V], ResultIterable[U]]]]:
        return self._group_by_key("cogroup", [other], numPartitions, wide.list_cogroups)

    def join[K, V, U](
        self: RDD[tuple[K, V]], other: RDD[tuple[K, U]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[V, U]]]:
        return self._group_by_key("join", [other], numPartitions, partial(wide.list_joined, False, False))

    def leftOuterJoin[K, V, U](
        self: RDD[tuple[K, V]], other: RDD[tuple[K, U]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[V, U | None]]]:
        return self._group_by_key("leftOuterJoin", [other], numPartitions, partial(wide.list_joined, True, False))

    def rightOuterJoin[K, V, U](
        self: RDD[tuple[K, V]], other: RDD[tuple[K, U]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[V | None, U]]]:
        return self._group_by_key("rightOuterJoin", [other], numPartitions, partial(wide.list_joined, False, True))

    def fullOuterJoin[K, V, U](
        self: RDD[tuple[K, V]], other: RDD[tuple[K, U]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[V | None, U | None]]]:
        return self._group_by_key("fullOuterJoin", [other], numPartitions, partial(wide.list_joined, True, True))

    def subtractByKey[K, V](
        self: RDD[tuple[K, V]], other: RDD[tuple[K, Any]], numPartitions: int | None = None
    ) -> RDD[tuple[K, V]]:
        return self._group_by_key("subtractByKey", [other], numPartitions, wide.list_unmatched)

    def subtract(self, other: RDD[T], numPartitions: int | None = None) -> RDD[T]:
        keys: RDD[T] = self._convert_to_keys().subtractByKey(other._convert_to_keys(), numPartitions).keys()
        return keys

    def intersection(self, other: RDD[T]) -> RDD[T]:
        left, right = self._convert_to_keys(), other._convert_to_keys()
        common: RDD[T] = left._group_by_key("intersection", [right], None, wide.list_common_keys)
        common._dataset.partitioning = None  # Its elements are keys, not pairs.
        return common

    def sortByKey[K, V](
        self: RDD[tuple[K, V]],
        ascending: bool = True,
        numPartitions: int | None = None,
        keyfunc: Callable[[K], Any] | None = None,
    ) -> RDD[tuple[K, V]]:
        if keyfunc:
            return self.sortBy(lambda pair: keyfunc(pair[0]), ascending, numPartitions)
        partition_count = self._choose_partitioning(numPartitions).partition_count
        return self._wrap_dataset(wide.sort_by_key("sortByKey", self._dataset, partition_count, not ascending))

    def sortBy(self, keyfunc: Callable[[T], Any], ascending: bool = True, numPartitions: int | None = None) -> RDD[T]:
        """The sort is stable."""
        pairs: Any = self.keyBy(keyfunc)
        ordered: RDD[T] = pairs.sortByKey(ascending, numPartitions).values()
        return ordered

    # Caching and lineage

    def cache(self) -> Self:
        if not self.is_cached and self._dataset.is_worth_caching:
            self._dataset = Cached(self._dataset.capture_variables())
        self.is_cached = True
        return self

    def persist(self, storageLevel: StorageLevel = StorageLevel.MEMORY_ONLY) -> Self:
        return self.cache()

    def unpersist(self, blocking: bool = False) -> Self:
        if self.is_cached and isinstance(cached := self._dataset, Cached):
            with self.context._session.lock:
                cached.remove_files()
            self._dataset = cached.parent
        self.is_cached = False
        return self

    def toDebugString(self) -> bytes:
        """The lineage, latest first. An operation's further inputs are indented; one seen before is not expanded."""
        lines, visited, pending = [], set(), [(self._dataset.lineage, 0)]
        while pending:
            lineage, depth = pending.pop()
            is_repeated = id(lineage) in visited and lineage.parents
            lines.append(
                f"{'    ' * depth}{'+-' if lineage.is_stored else '| '} {lineage.name}{' ...' * bool(is_repeated)}"
            )
            visited.add(id(lineage))
            if not is_repeated:
                pending += [(parent, depth + bool(index)) for index, parent in enumerate(lineage.parents)]
        return "\n".join([f"({self.getNumPartitions()}) RDD", *lines]).encode()

    # Actions

    def _compute_elements(self, name: str, indexes: Sequence[int] | None = None) -> Iterator[T]:
        indexes = range(self.getNumPartitions()) if indexes is None else indexes
        output = datasets.write_partitions(self.context._session, name, self._dataset, indexes)
        yield from read_elements(output.result.splits)  # The generator keeps `output`, and so its files, alive.

    def _reduce_partitions[U](self, name: str, summarize: Callable[[Iterator[T]], U]) -> list[U]:
        """One result per partition."""
        return list(self._add_transform(name, lambda _, elements: [summarize(elements)])._compute_elements("driver"))

    def collect(self) -> list[T]:
        return list(self._compute_elements("collect"))

    def collectAsMap[K, V](self: RDD[tuple[K, V]]) -> dict[K, V]:
        return dict(self._compute_elements("collectAsMap"))

    def toLocalIterator(self, prefetchPartitions: bool = False) -> Iterator[T]:
        """Partitions are computed as they are reached, one per worker at a time."""
        indexes, step = range(self.getNumPartitions()), builtins.max(1, self.context._session.worker_count)
        for start in indexes[::step]:
            yield from self._compute_elements("toLocalIterator", indexes[start : start + step])

    def count(self) -> int:
        return builtins.sum(self._reduce_partitions("count", count_elements))

    def countByValue(self) -> dict[T, int]:
        totals: Counter[T] = Counter()
        for counts in self._reduce_partitions("countByValue", Counter):
            totals.update(counts)
        return defaultdict(int, totals)

    def countByKey[K, V](self: RDD[tuple[K, V]]) -> dict[K, int]:
        return self.keys().countByValue()

    def take(self, num: int) -> list[T]:
        taken: list[T] = []
        indexes, start = range(self.getNumPartitions()), 0
        while len(taken) < num and start < len(indexes):
            stop, missing_count = builtins.max(1, start * _TAKE_GROWTH), num - len(taken)
            heads = self._add_transform("take", partial(_take_first, missing_count))
            taken += islice(heads._compute_elements("driver", indexes[start:stop]), missing_count)
            start = stop
        return taken

    def first(self) -> T:
        if not (taken := self.take(1)):
            raise ValueError("RDD is empty")
        return taken[0]

    def isEmpty(self) -> bool:
        return not self.map(lambda _: None).take(1)

    def takeOrdered(self, num: int, key: Callable[[T], Any] | None = None) -> list[T]:
        if num < 0:
            raise ValueError(f"num must be at least 0, not {num}")
        return self._select_elements("takeOrdered", partial(heapq.nsmallest, num, key=key))

    def top(self, num: int, key: Callable[[T], Any] | None = None) -> list[T]:
        return self._select_elements("top", partial(heapq.nlargest, num, key=key))

    def _select_elements(self, name: str, select: Callable[[Iterator[T]], list[T]]) -> list[T]:
        return select(chain.from_iterable(self._reduce_partitions(name, select)))

    def lookup[K: Hashable, V](self: RDD[tuple[K, V]], key: K) -> list[V]:
        matches, partitioning = self.filter(lambda pair: pair[0] == key).values(), self._dataset.partitioning
        # The driver's hash of any other key may differ from an executor's.
        if partitioning and partitioning.function is portable_hash and type(key) in (str, int):
            return list(matches._compute_elements("lookup", [portable_hash(key) % partitioning.partition_count]))
        return matches.collect()

    def reduce(self, f: Callable[[T, T], T]) -> T:
        def reduce_partition(_: int, elements: Iterator[T]) -> list[T]:
            return [functools.reduce(f, elements, first) for first in islice(elements, 1)]

        results: list[T] = self._add_transform("reduce", reduce_partition).collect()
        if not results:
            raise ValueError("cannot reduce an empty RDD")
        return functools.reduce(f, results)

    def aggregate[U](self, zeroValue: U, seqOp: Callable[[U, T], U], combOp: Callable[[U, U], U]) -> U:
        results = self._reduce_partitions(
            "aggregate", lambda items: functools.reduce(seqOp, items, deepcopy(zeroValue))
        )
        return functools.reduce(combOp, results, deepcopy(zeroValue))

    def fold(self, zeroValue: T, op: Callable[[T, T], T]) -> T:
        return self.aggregate(zeroValue, op, op)

    def sum(self: RDD[Any]) -> Any:
        return functools.reduce(operator.add, self._reduce_partitions("sum", builtins.sum), 0)

    def min(self, key: Callable[[T], Any] | None = None) -> T:
        return self._find_extreme("min", heapq.nsmallest, key)

    def max(self, key: Callable[[T], Any] | None = None) -> T:
        return self._find_extreme("max", heapq.nlargest, key)

    def _find_extreme(self, name: str, select: Callable[..., list[T]], key: Callable[[T], Any] | None) -> T:
        if not (selected := self._select_elements(name, partial(select, 1, key=key))):
            raise ValueError(f"an empty RDD has no {name}")
        return selected[0]

    def stats(self: RDD[Any]) -> StatCounter:
        return functools.reduce(StatCounter.mergeStats, self._reduce_partitions("stats", StatCounter), StatCounter())

    def mean(self: RDD[Any]) -> float:
        return self.stats().mean()

    def variance(self: RDD[Any]) -> float:
        return self.stats().variance()

    def stdev(self: RDD[Any]) -> float:
        return self.stats().stdev()

    def foreach(self, f: Callable[[T], object]) -> None:
        self._reduce_partitions("foreach", lambda elements: count_elements(Mapped(f, elements)))

    def foreachPartition(self, f: Callable[[Iterator[T]], object]) -> None:
        def run_function(elements: Iterator[T]) -> None:
            if isinstance(result := f(elements), Iterable):  # A generator function runs only if it is iterated.
                count_elements(result)

        self._reduce_partitions("foreachPartition", run_function)

    def saveAsTextFile(self, path: str | os.PathLike[str], compressionCodecClass: str | None = None) -> None:
        """Write a part per partition, and `_SUCCESS`, to a new directory. It appears whole or not at all."""
        name, suffix = resolve_file_url(os.fspath(path)), None
        if compressionCodecClass and not (suffix := _SUFFIX_BY_CODEC.get(compressionCodecClass.rpartition(".")[2])):
            raise ValueError(f"compressionCodecClass={compressionCodecClass!r}: expected {', '.join(_SUFFIX_BY_CODEC)}")
        if not is_url(name) and os.path.lexists(name):
            raise FileExistsError(errno.EEXIST, "the output directory already exists; remove it first", name)
        indexes, session = range(self.getNumPartitions()), self.context._session
        with open_output_directory(name, compression=suffix) as parts:
            output = datasets.write_partitions(
                session, "saveAsTextFile", self._dataset, indexes, text_files.encode_lines
            )
            Sink(parts, len(indexes)).write_partitions((index, StoredChunks(output.splits[index])) for index in indexes)

    def saveAsTable(
        self,
        path: str | os.PathLike[str],
        *,
        format: str | None = None,
        names: Sequence[str] | None = None,
        escape_formulas: bool = True,
    ) -> None:
        """Write dictionaries, named tuples, or tuples with `names`, as one file. Its ending is the default `format`."""
        tables.save_table(
            self.context._session, self._dataset, resolve_file_url(os.fspath(path)), format, names, escape_formulas
        )


def _take_first(element_count: int, index: int, elements: Iterator[Any]) -> Iterator[Any]:
    return islice(elements, element_count)
