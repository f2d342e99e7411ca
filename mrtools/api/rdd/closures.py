"""Copies functions together with the variables that they use.

PySpark pickles a dataset's functions when it is shuffled, cached or combined with another, so a loop variable keeps
the value that it had then. A forked task would see the value at the time of the action.
"""

import io
import pickle
from typing import Any

from mrtools.api.rdd.shared import Accumulator, Broadcast
from mrtools.formats.function_pickler import FunctionPickler


def _get_shared_object(index: int) -> Any:
    raise AssertionError("`_Unpickler` replaces this function")


class _Pickler(FunctionPickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.shared_objects: list[Any] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | Accumulator | Broadcast):
            self.shared_objects.append(value)
            return _get_shared_object, (len(self.shared_objects) - 1,)
        return super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    shared_objects: list[Any]

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self.shared_objects.__getitem__ if found is _get_shared_object else found


def capture_variables[T](value: T) -> T:
    """A deep copy that shares classes, accumulators and broadcasts. What cannot be pickled is returned as it is."""
    file = io.BytesIO()
    pickler = _Pickler(file)
    try:
        pickler.dump(value)
        unpickler = _Unpickler(io.BytesIO(file.getvalue()))
        unpickler.shared_objects = pickler.shared_objects
        copy: T = unpickler.load()
    except Exception:  # A fork can still carry it.
        return value
    return copy
