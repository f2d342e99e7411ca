"""The aggregate functions. A new one is a class here and a line in FUNCTIONS. Light enough to import before any work.

A function names the accumulators that hold its state, which initialize, update and combine it, and finalizes them.
Functions that name the same accumulator for the same field share it.
"""

from abc import ABC, abstractmethod
from functools import cache
from typing import Any
lazy import re

from mrtools.columns.schema import ColumnType
from mrtools.errors import UsageError
lazy from mrtools.aggregates import algebraic, distinct, moments, quantiles, strings
lazy from mrtools.aggregates.accumulator import Accumulator
lazy from mrtools.aggregates.collapse import JoinedValues
lazy from mrtools.aggregates.spool import Spool
lazy from mrtools.columns.strings import StringColumn

_PERCENTILE_PATTERN = r"p(100|[0-9]{1,2})(?:\.([0-9]{1,9}))?"

type AccumulatorTypes = tuple[type[Accumulator], ...]


class AggregateFunction(ABC):
    reads_field = True
    is_numeric = False
    """Whether its field must be a number, or absent."""
    is_decomposable = True
    """Whether its state has a bounded size and can be combined, so that it needs no sort."""
    depends_on_order = False
    is_combinable = False
    """Whether it may be applied to its own results, as mr-combine needs."""
    combiner_remedy = "leave the combiner out"
    result_type = ColumnType.TEXT

    @abstractmethod
    def get_accumulator_types(self) -> AccumulatorTypes: ...

    def finalize(self, *accumulators: Any) -> StringColumn | Spool:
        """Each group's result; a Spool for one group whose result is too long to hold. By default, the state's text."""
        results: StringColumn | Spool = accumulators[0].format_states()
        return results


class Count(AggregateFunction):
    reads_field, result_type, combiner_remedy = False, ColumnType.INTEGER, "map each line to 1 and use sum"

    def get_accumulator_types(self) -> AccumulatorTypes:
        return (algebraic.RowCounts,)


class _ExactFunction(AggregateFunction):
    is_numeric, is_combinable, result_type = True, True, ColumnType.DECIMAL


class Sum(_ExactFunction):
    def get_accumulator_types(self) -> AccumulatorTypes:
        return (algebraic.Sums,)


class Minimum(_ExactFunction):
    def get_accumulator_types(self) -> AccumulatorTypes:
        return (algebraic.Minima,)


class Maximum(_ExactFunction):
    def get_accumulator_types(self) -> AccumulatorTypes:
        return (algebraic.Maxima,)


class _RoundedFunction(AggregateFunction):
    is_numeric, result_type = True, ColumnType.DOUBLE


class Mean(_RoundedFunction):
    def get_accumulator_types(self) -> AccumulatorTypes:
        return (algebraic.Sums,)

    def finalize(self, *accumulators: Any) -> StringColumn:
        return moments.format_means(*accumulators)


class Variance(_RoundedFunction):
    def __init__(self, is_sample: bool, is_root: bool) -> None:
        self._is_sample, self._is_root = is_sample, is_root

    def get_accumulator_types(self) -> AccumulatorTypes:
        return algebraic.Sums, algebraic.SquareSums

    def finalize(self, *accumulators: Any) -> StringColumn:
        sums, squares = accumulators
        return moments.format_variances(sums, squares, int(self._is_sample), self._is_root)


class Quantile(_RoundedFunction):
    is_decomposable = False

    def __init__(self, numerator: int, denominator: int) -> None:
        self._fraction = numerator, denominator

    def get_accumulator_types(self) -> AccumulatorTypes:
        return (quantiles.RankedNumbers,)

    def finalize(self, *accumulators: Any) -> StringColumn:
        return quantiles.RankedNumbers.format_quantiles(accumulators[0], *self._fraction)


class First(AggregateFunction):
    depends_on_order = is_combinable = True

    def get_accumulator_types(self) -> AccumulatorTypes:
        return (strings.FirstStrings,)


class Last(AggregateFunction):
    depends_on_order = is_combinable = True

    def get_accumulator_types(self) -> AccumulatorTypes:
        return (strings.LastStrings,)


class LeastString(AggregateFunction):
    def get_accumulator_types(self) -> AccumulatorTypes:
        return (strings.LeastStrings,)


class GreatestString(AggregateFunction):
    def get_accumulator_types(self) -> AccumulatorTypes:
        return (strings.GreatestStrings,)


class _DistinctFunction(AggregateFunction):
    is_decomposable = False

    def get_accumulator_types(self) -> AccumulatorTypes:
        return (distinct.DistinctValues,)


class CountUnique(_DistinctFunction):
    result_type = ColumnType.INTEGER

    def finalize(self, *accumulators: Any) -> StringColumn:
        return distinct.count_values(*accumulators)


class Unique(_DistinctFunction):
    def finalize(self, *accumulators: Any) -> StringColumn | Spool:
        return distinct.join_values(*accumulators)


class Mode(_DistinctFunction):
    def finalize(self, *accumulators: Any) -> StringColumn:
        return distinct.find_modes(*accumulators)


class Collapse(AggregateFunction):
    is_decomposable, depends_on_order = False, True

    def get_accumulator_types(self) -> AccumulatorTypes:
        return (JoinedValues,)


_PERCENTILE_PLACEHOLDER = "pNN"
FUNCTIONS: frozendict[str, AggregateFunction] = frozendict(
    count=Count(),
    sum=Sum(),
    mean=Mean(),
    min=Minimum(),
    max=Maximum(),
    median=Quantile(1, 2),
    pNN=Quantile(1, 2),
    sstdev=Variance(is_sample=True, is_root=True),
    svar=Variance(is_sample=True, is_root=False),
    pstdev=Variance(is_sample=False, is_root=True),
    pvar=Variance(is_sample=False, is_root=False),
    first=First(),
    last=Last(),
    minstr=LeastString(),
    maxstr=GreatestString(),
    mode=Mode(),
    countunique=CountUnique(),
    unique=Unique(),
    collapse=Collapse(),
)


@cache
def find_function(name: str) -> AggregateFunction:
    if name in FUNCTIONS and name != _PERCENTILE_PLACEHOLDER:
        return FUNCTIONS[name]
    if match := re.fullmatch(_PERCENTILE_PATTERN, name):
        whole, fraction = match.groups("")
        numerator, denominator = int(whole + fraction), 100 * 10 ** len(fraction)
        if numerator <= denominator:
            return Quantile(numerator, denominator)
    raise UsageError(f'"{name}" is not an aggregate; choose from: {" ".join(FUNCTIONS)}')
