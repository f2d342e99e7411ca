"""Pickles objects whose class has no importable name, such as one defined in a function or redefined in a notebook.

A process that shares the class through a fork gets that same class back, so its instances stay equal across tasks.
"""

import io
import pickle
from functools import cache
from typing import Any

from mrtools.formats.function_pickler import FunctionPickler, serialize_by_value


class _Pickler(FunctionPickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and (value.__module__ == "__main__" or "<locals>" in value.__qualname__):
            return _load_class, (id(value), value.__qualname__, _dump_class(value))
        return super().reducer_override(value)


@cache
def _dump_class(value: Any) -> bytes:
    return serialize_by_value(value)


def dump_dynamic_objects(value: Any) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(value)
    return buffer.getvalue()


@cache
def _load_class(address: int, name: str, definition: bytes) -> Any:
    pending: list[type] = [object]
    while pending:
        candidate = pending.pop()
        if id(candidate) == address and candidate.__qualname__ == name:
            return candidate
        pending += type.__subclasses__(candidate)
    return pickle.loads(definition)
