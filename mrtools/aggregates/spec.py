"""What `-k`, `-a` and `--na` ask for, validated before any work."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from mrtools.aggregates.functions import FUNCTIONS, AggregateFunction, find_function
from mrtools.errors import UsageError
from mrtools.fields import parse_field_range

NAMES = " ".join(FUNCTIONS)
COMBINABLE = tuple(name for name, function in FUNCTIONS.items() if function.is_combinable)


class Aggregate(NamedTuple):
    name: str
    field: int

    @property
    def function(self) -> AggregateFunction:
        return find_function(self.name)

    def __str__(self) -> str:
        return f"{self.name}:{self.field + 1}" if self.function.reads_field else self.name


class AggregateSpec(NamedTuple):
    key: tuple[int, ...]
    aggregates: tuple[Aggregate, ...]
    na: tuple[bytes, ...] = ()
    max_width: int | None = None
    """A wider record is bad: one of its fields would be ignored, though none was named."""
    named_fields: tuple[int, ...] = ()
    """Those written after a colon."""
    round_digits: int | None = None
    """`--round`, which the operator RoundResults applies."""
    is_table: bool = False
    """Whether the fields are a table's, which may hold any byte, so that the results must stay columns."""
    is_running: bool = False
    record_fields: tuple[int, ...] | None = None
    """The columns that `--running` prints before the results; None for the text of a bare record."""
    is_pivot: bool = False
    """Whether the last field of `key` is that of `--pivot`."""

    @property
    def is_decomposable(self) -> bool:
        return all(aggregate.function.is_decomposable for aggregate in self.aggregates)

    @property
    def depends_on_order(self) -> bool:
        return any(aggregate.function.depends_on_order for aggregate in self.aggregates)

    @property
    def numeric_fields(self) -> tuple[int, ...]:
        return tuple(sorted({aggregate.field for aggregate in self.aggregates if aggregate.function.is_numeric}))

    @property
    def used_fields(self) -> tuple[int, ...]:
        """The fields whose text is read, the key's included, in ascending order."""
        value_fields = (aggregate.field for aggregate in self.aggregates if aggregate.function.reads_field)
        return tuple(sorted({*self.key, *value_fields, *(self.record_fields or ())}))

    @property
    def required_fields(self) -> tuple[int, ...]:
        """The fields that some record must have."""
        return (*self.used_fields, *self.named_fields)

    def __str__(self) -> str:
        return ",".join(map(str, self.aggregates))


def parse_aggregates(key: tuple[int, ...], text: str, na: tuple[bytes, ...] = ()) -> AggregateSpec:
    free_fields = _iterate_free_fields(set(key))
    default_field, next_field = next(free_fields), next(free_fields)
    aggregates, named_fields, uses_default_field = list[Aggregate](), list[int](), False
    for item in text.split(","):
        name, colon, number = item.strip().partition(":")
        fields = parse_field_range(number) if colon else [default_field]
        function = find_function(name)
        if fields is None:
            raise UsageError(f'"{item}": write a field number after the colon, as in {name}:3')
        aggregates += [Aggregate(name, field) for field in fields]
        named_fields += fields if colon else ()
        uses_default_field |= function.reads_field and not colon
    return AggregateSpec(key, tuple(aggregates), na, next_field if uses_default_field else None, tuple(named_fields))


def check_pivot(key: tuple[int, ...], aggregate_count: int) -> None:
    """`key` ends in the field of --pivot."""
    if aggregate_count > 1:
        raise UsageError(f"--pivot takes one aggregate, but -a has {aggregate_count}; make a pivot for each")
    if key[-1] in key[:-1]:
        raise UsageError("the field of --pivot is in the key too; leave it out of -k")


def as_combiner(spec: AggregateSpec) -> AggregateSpec:
    """Check that the output can replace the input, and refuse records with more fields than it has."""
    fields = set(spec.key)
    for aggregate in spec.aggregates:
        if not aggregate.function.is_combinable:
            raise UsageError(
                f"{aggregate.name} cannot be combined, only {', '.join(COMBINABLE)} can; "
                f"{aggregate.function.combiner_remedy}, or use mr-run, which combines what it can by itself"
            )
        if aggregate.field in fields:
            raise UsageError(
                f"field {aggregate.field + 1} would have two results, but a combiner keeps its input's layout; "
                "map the value twice (mr-map -v 2,2) and name each copy (-a min:2,max:3)"
            )
        fields.add(aggregate.field)
    if (gap := next(_iterate_free_fields(fields))) < len(fields):
        raise UsageError(
            f"field {gap + 1} would be lost; put it in -k, or give it an aggregate such as first:{gap + 1}"
        )
    return spec._replace(max_width=len(fields))


def _iterate_free_fields(taken: set[int]) -> Iterator[int]:
    return (index for index in count() if index not in taken)
