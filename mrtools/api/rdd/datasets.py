"""The lineage of an RDD. A stored dataset ends a step; all others are fused into the tasks that read them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

from mrtools.api.rdd.session import Session, StepOutput, Task
from mrtools.columns.batch import Batch, RawText
from mrtools.formats.base import Writer
from mrtools.formats.elements import encode_elements, read_elements
from mrtools.operators.base import OperatorContext
from mrtools.storage.split import Split
lazy from mrtools.api.rdd.closures import capture_variables

type Compute = Callable[[OperatorContext], Iterable[Any]]
type Transform = Callable[[int, Iterator[Any]], Iterable[Any]]
"""Given a partition's index and its elements."""
type Encode = Callable[[OperatorContext, int, Iterable[Any]], Iterable[Batch]]
"""Given the same, makes a task's output."""
type Dependency = tuple[Dataset, int]

_MAX_DESCRIBED_NAMES = 12


class Partition(NamedTuple):
    """What a task needs to compute a partition. It refers to no dataset, and so can be pickled."""

    compute: Compute
    splits: Sequence[Split] = ()
    steps: frozenset[int] = frozenset()
    """The numbers of the steps whose output it reads."""

    @staticmethod
    def derive(compute: Compute, inputs: Sequence[Partition]) -> Partition:
        splits = [split for partition in inputs for split in partition.splits]
        return Partition(compute, splits, frozenset().union(*(partition.steps for partition in inputs)))


class Partitioning(NamedTuple):
    """Says that the pair with a key is in partition function(key) % partition_count."""

    partition_count: int
    function: Callable[[Any], int]


class Lineage(NamedTuple):
    """Describes a dataset without keeping its parents, and their files, alive."""

    name: str
    parents: tuple[Lineage, ...] = ()
    is_stored: bool = False

    def list_fused_names(self) -> list[str]:
        """The last operations that a task applies, in order."""
        names, lineage = [self.name], self
        while lineage.parents and not lineage.is_stored and len(names) < _MAX_DESCRIBED_NAMES:
            lineage = lineage.parents[0]
            names.insert(0, lineage.name)
        return names


class Dataset:
    lineage: Lineage
    partitioning: Partitioning | None = None
    is_worth_caching = True

    @property
    def partition_count(self) -> int:
        raise NotImplementedError

    def list_dependencies(self, index: int) -> Sequence[Dependency]:
        """The partitions that the task for partition `index` computes as well."""
        return ()

    def make_partition(self, index: int, inputs: list[Partition]) -> Partition:
        """`inputs` correspond to `list_dependencies`."""
        raise NotImplementedError

    def capture_variables(self) -> Dataset:
        """The dataset with the current values of the variables that its functions use."""
        return self

    def bind_partition(self, index: int) -> Partition:
        """The stored datasets that it reads must have been stored."""
        inputs = [parent.bind_partition(parent_index) for parent, parent_index in self.list_dependencies(index)]
        return self.make_partition(index, inputs)

    def list_partitions(self) -> list[Dependency]:
        return [(self, index) for index in range(self.partition_count)]


class Source(Dataset):
    def __init__(self, name: str, find_partitions: Callable[[], list[Partition]]) -> None:
        self.lineage, self._find_partitions = Lineage(name), find_partitions

    @cached_property
    def _partitions(self) -> list[Partition]:
        return self._find_partitions()

    @property
    def partition_count(self) -> int:
        return len(self._partitions)

    def make_partition(self, index: int, inputs: list[Partition]) -> Partition:
        return self._partitions[index]


class Transformed(Dataset):
    """A sequence of narrow transformations."""

    def __init__(
        self, parent: Dataset, transforms: tuple[Transform, ...], lineage: Lineage, partitioning: Partitioning | None
    ) -> None:
        self._parent, self._transforms, self.lineage, self.partitioning = parent, transforms, lineage, partitioning

    @staticmethod
    def extend(parent: Dataset, name: str, transform: Transform, preserves_partitioning: bool) -> Transformed:
        lineage, partitioning = (
            Lineage(name, (parent.lineage,)),
            parent.partitioning if preserves_partitioning else None,
        )
        if isinstance(parent, Transformed):
            return Transformed(parent._parent, (*parent._transforms, transform), lineage, partitioning)
        return Transformed(parent, (transform,), lineage, partitioning)

    @property
    def partition_count(self) -> int:
        return self._parent.partition_count

    def list_dependencies(self, index: int) -> Sequence[Dependency]:
        return [(self._parent, index)]

    def make_partition(self, index: int, inputs: list[Partition]) -> Partition:
        return inputs[0]._replace(compute=partial(_apply_transforms, self._transforms, index, inputs[0].compute))

    def capture_variables(self) -> Dataset:
        return Transformed(self._parent, capture_variables(self._transforms), self.lineage, self.partitioning)


def _apply_transforms(
    transforms: Sequence[Transform], index: int, compute: Compute, context: OperatorContext
) -> Iterable[Any]:
    elements = compute(context)
    for transform in transforms:
        elements = transform(index, iter(elements))
    return elements


def concatenate_inputs(inputs: Sequence[Compute], context: OperatorContext) -> Iterable[Any]:
    return chain.from_iterable(compute(context) for compute in inputs)


class Derived(Dataset):
    """Each partition is a function of some partitions of other datasets."""

    def __init__(
        self,
        lineage: Lineage,
        dependencies: Sequence[Sequence[Dependency]],
        combine: Callable[[Sequence[Compute], OperatorContext], Iterable[Any]] = concatenate_inputs,
        partitioning: Partitioning | None = None,
    ) -> None:
        self.lineage, self.dependencies, self.combine, self.partitioning = lineage, dependencies, combine, partitioning

    @property
    def partition_count(self) -> int:
        return len(self.dependencies)

    def list_dependencies(self, index: int) -> Sequence[Dependency]:
        return self.dependencies[index]

    def make_partition(self, index: int, inputs: list[Partition]) -> Partition:
        return Partition.derive(partial(self.combine, [partition.compute for partition in inputs]), inputs)


class Stored(Dataset):
    """A dataset whose partitions a step writes to scratch space."""

    def is_missing(self, index: int) -> bool:
        raise NotImplementedError

    def list_inputs(self, indexes: Sequence[int]) -> list[Dependency]:
        """The partitions that `store_partitions` computes."""
        raise NotImplementedError

    def store_partitions(self, session: Session, indexes: Sequence[int]) -> None:
        raise NotImplementedError


def encode_stored(context: OperatorContext, index: int, elements: Iterable[Any]) -> Iterable[Batch]:
    return map(RawText, encode_elements(elements))


class Cached(Stored):
    def __init__(self, parent: Dataset, name: str = "cache", encode: Encode = encode_stored) -> None:
        self.parent, self._name, self._encode = parent, name, encode
        self.lineage, self.partitioning = Lineage(name, (parent.lineage,), is_stored=True), parent.partitioning
        self._partition_count, self._is_enabled = parent.partition_count, True
        self._outputs: dict[int, tuple[StepOutput, int]] = {}
        """The step and the task that wrote each partition."""

    @property
    def partition_count(self) -> int:
        return self._partition_count

    def list_reports(self) -> list[Any]:
        return [output.reports[task_number] for output, task_number in self._outputs.values()]

    def remove_files(self) -> None:
        """From now on, the datasets that read this one compute it themselves."""
        self._is_enabled = False
        self._outputs.clear()

    def is_missing(self, index: int) -> bool:
        return self._is_enabled and index not in self._outputs

    def list_inputs(self, indexes: Sequence[int]) -> list[Dependency]:
        return [(self.parent, index) for index in indexes]

    def store_partitions(self, session: Session, indexes: Sequence[int]) -> None:
        output = write_partitions(session, self._name, self.parent, indexes, self._encode)
        self._outputs |= {index: (output, task_number) for task_number, index in enumerate(indexes)}

    def list_dependencies(self, index: int) -> Sequence[Dependency]:
        return () if self._is_enabled else [(self.parent, index)]

    def make_partition(self, index: int, inputs: list[Partition]) -> Partition:
        if inputs:
            return inputs[0]
        output, task_number = self._outputs[index]
        splits = output.splits[task_number]
        return Partition(partial(_read_stored, splits), splits, frozenset([output.number]))


def _read_stored(splits: Sequence[Split], context: OperatorContext) -> Iterable[Any]:
    return read_elements(splits)


def describe_step(datasets: Iterable[Dataset], name: str) -> str:
    return " + ".join(".".join(dataset.lineage.list_fused_names()) for dataset in datasets) + f" > {name}"


def make_task(partition: Partition, index: int, encode: Encode) -> Task:
    return Task(f"partition {index}", partial(_encode_partition, encode, index, partition.compute), partition.splits)


def _encode_partition(encode: Encode, index: int, compute: Compute, context: OperatorContext) -> Iterable[Batch]:
    return encode(context, index, compute(context))


def write_partitions(
    session: Session,
    name: str,
    dataset: Dataset,
    indexes: Sequence[int],
    encode: Encode = encode_stored,
    writer: Writer = Writer(),  # noqa: B008
) -> StepOutput:
    """Run the steps that these partitions need, and then one with a task for each of them."""
    with session.run_action():
        store_dependencies(session, [(dataset, index) for index in indexes])
        partitions = [dataset.bind_partition(index) for index in indexes]
        tasks = [make_task(partition, index, encode) for partition, index in zip(partitions, indexes, strict=True)]
        input_steps = frozenset().union(*(partition.steps for partition in partitions))
        return session.run_step(describe_step([dataset], name), tasks, input_steps, writer=writer)


def store_dependencies(session: Session, partitions: list[Dependency]) -> None:
    """Depth first, without recursion: an iterative program may have thousands of steps in its lineage."""
    pending = list(_find_missing(partitions).items())
    while pending:
        dataset, indexes = pending[-1]
        indexes = sorted(filter(dataset.is_missing, indexes))
        if indexes and (missing := _find_missing(dataset.list_inputs(indexes))):
            pending += missing.items()
            continue
        if indexes:
            dataset.store_partitions(session, indexes)
        pending.pop()


def _find_missing(partitions: list[Dependency]) -> dict[Stored, list[int]]:
    """The partitions of stored datasets that tasks for `partitions` would read, and that do not exist yet."""
    missing: dict[Stored, list[int]] = {}
    pending, visited = list(partitions), set()
    while pending:
        if (partition := pending.pop()) not in visited:
            visited.add(partition)
            dataset, index = partition
            if isinstance(dataset, Stored) and dataset.is_missing(index):
                missing.setdefault(dataset, []).append(index)
            else:
                pending += dataset.list_dependencies(index)
    return missing
