"""The types of results that are not Python's own: the values of a group, and summary statistics."""

import math
from collections.abc import Collection, Iterable, Iterator
from typing import Any, Self


class ResultIterable[T]:
    """The values of one key, in input order. They may be on disk, and can be iterated any number of times."""

    __slots__ = ("data",)

    def __init__(self, data: Collection[T]) -> None:
        self.data = data

    def __iter__(self) -> Iterator[T]:
        return iter(self.data)

    def __len__(self) -> int:
        return len(self.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return ResultIterable, (self.data,)

    def __repr__(self) -> str:
        return f"ResultIterable({self.data!r})" if isinstance(self.data, list) else f"<{len(self)} values on disk>"


class StatCounter:
    """Count, mean, variance and extremes in one pass, by the updates of Welford and of Chan, Golub and LeVeque."""

    def __init__(self, values: Iterable[float] = ()) -> None:
        self._count, self._mean, self._squared_deviations = 0, 0.0, 0.0
        self._min, self._max = math.inf, -math.inf
        for value in values:
            self.merge(value)

    def merge(self, value: float) -> Self:
        deviation = value - self._mean
        self._count += 1
        self._mean += deviation / self._count
        self._squared_deviations += deviation * (value - self._mean)
        self._min, self._max = min(self._min, value), max(self._max, value)
        return self

    def mergeStats(self, other: StatCounter) -> Self:
        if other._count:
            count, deviation = self._count + other._count, other._mean - self._mean
            self._squared_deviations += other._squared_deviations + self._count * other._count / count * deviation**2
            self._count, self._mean = count, self._mean + deviation * (other._count / count)
            self._min, self._max = min(self._min, other._min), max(self._max, other._max)
        return self

    def count(self) -> int:
        return self._count

    def mean(self) -> float:
        return self._mean

    def sum(self) -> float:
        return self._count * self._mean

    def min(self) -> float:
        return float(self._min)

    def max(self) -> float:
        return float(self._max)

    def variance(self) -> float:
        return self._squared_deviations / self._count if self._count else math.nan

    def sampleVariance(self) -> float:
        return self._squared_deviations / (self._count - 1) if self._count > 1 else math.nan

    def stdev(self) -> float:
        return math.sqrt(self.variance())

    def sampleStdev(self) -> float:
        return math.sqrt(self.sampleVariance())

    def asDict(self, sample: bool = False) -> dict[str, float]:
        """As in PySpark, the variance is the sample's by default, and the population's with `sample`."""
        variance = self.variance() if sample else self.sampleVariance()
        extremes = {"min": self.min(), "max": self.max()}
        summary = {"count": self.count(), "mean": self.mean(), "sum": self.sum(), **extremes}
        return summary | {"stdev": math.sqrt(variance), "variance": variance}

    def __repr__(self) -> str:
        spread = f"stdev: {self.stdev()}, max: {self.max()}, min: {self.min()}"
        return f"(count: {self.count()}, mean: {self.mean()}, {spread})"
