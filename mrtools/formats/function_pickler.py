"""Pickles functions and classes by value, for another process of the same Python."""

import io
import marshal
from types import CodeType
from typing import Any

import cloudpickle


class FunctionPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle drops the file name, which tracebacks need.
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def serialize_by_value(value: Any) -> bytes:
    file = io.BytesIO()
    FunctionPickler(file).dump(value)
    return file.getvalue()
