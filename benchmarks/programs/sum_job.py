"""The sum of each key's values, as an mrtools job file."""

from collections.abc import Iterable


def mapper(key: str, value: int):
    yield key, value


def reducer(key: str, values: Iterable[int]):
    yield key, sum(values)
