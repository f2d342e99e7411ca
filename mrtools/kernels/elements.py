"""Per-element loops over Python objects: iterators that call a user's function, and conversions of batches.

Unlike the built-in `map` and `filter`, the iterators do not mistake the function's StopIteration for their own end.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from cython import cclass, cfunc, final, inline

from mrtools.kernels.c_types import i64
from mrtools.kernels.object_sizes import estimate_bytes


@cfunc
@inline
def _call_function(function: Callable[[Any], Any], argument: Any) -> object:
    try:
        return function(argument)
    except StopIteration as error:
        raise RuntimeError("the function raised StopIteration") from error


@cclass
class ElementIterator:
    _function: Callable[[Any], Any]
    _elements: Iterator[Any]

    def __init__(self, function: Callable[[Any], Any], elements: Iterable[Any]) -> None:
        self._function, self._elements = function, iter(elements)

    def __iter__(self) -> Any:
        return self


@final
@cclass
class Mapped(ElementIterator):
    def __next__(self) -> Any:
        return _call_function(self._function, next(self._elements))


@final
@cclass
class MappedValues(ElementIterator):
    def __next__(self) -> Any:
        pair = next(self._elements)
        return pair[0], _call_function(self._function, pair[1])


@final
@cclass
class Keyed(ElementIterator):
    def __next__(self) -> Any:
        element = next(self._elements)
        return _call_function(self._function, element), element


@final
@cclass
class Filtered(ElementIterator):
    def __next__(self) -> Any:
        while True:
            element = next(self._elements)
            if _call_function(self._function, element):
                return element


def count_elements(elements: Iterable[Any]) -> int:
    count: i64 = 0
    for _ in elements:
        count += 1
    return count


def take_batch(elements: Iterator[Any], limit_bytes: i64) -> list[Any]:
    """The next elements, until their memory reaches `limit_bytes`."""
    batch = []
    for element in elements:
        batch.append(element)
        limit_bytes -= estimate_bytes(element)
        if limit_bytes <= 0:
            break
    return batch


def join_texts(batch: list[Any], separator: str) -> str | None:
    """None unless every element is exactly a `str`."""
    for element in batch:
        if type(element) is not str:
            return None
    return separator.join(batch)


def split_pairs(batch: list[Any]) -> tuple[list[Any], list[Any]] | None:
    """The first and the second items. None unless every element is exactly a tuple of two."""
    firsts, seconds = [], []
    for element in batch:
        if type(element) is not tuple or len(element) != 2:
            return None
        firsts.append(element[0])
        seconds.append(element[1])
    return firsts, seconds
