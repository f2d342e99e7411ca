"""Variables that the driver shares with tasks."""

from copy import deepcopy
from itertools import count
from typing import Any, Self

_accumulator_ids = count()
# In a task, its updates by accumulator id. None in the driver.
_task_updates: dict[int, Any] | None = None


def start_task_updates() -> dict[int, Any]:
    """Call in a task's own process. The result receives the task's updates."""
    global _task_updates
    _task_updates = {}
    return _task_updates


class Broadcast[T]:
    """A read-only value that tasks inherit without a copy."""

    def __init__(self, value: T) -> None:
        self._values = [value]

    @property
    def value(self) -> T:
        if not self._values:
            raise RuntimeError("the broadcast variable was used after destroy()")
        return self._values[0]

    def unpersist(self, blocking: bool = False) -> None:
        """No copy outlives a task, so there is none to remove."""

    def destroy(self, blocking: bool = False) -> None:
        self._values.clear()


class AccumulatorParam[T]:
    """How the values of an accumulator are added."""

    def zero(self, value: T) -> T:
        """The neutral element that has the shape of `value`."""
        raise NotImplementedError

    def addInPlace(self, value1: T, value2: T) -> T:
        """The sum, which may be `value1` itself."""
        raise NotImplementedError


class _NumberParam(AccumulatorParam[Any]):
    def zero(self, value: Any) -> Any:
        return type(value)()

    def addInPlace(self, value1: Any, value2: Any) -> Any:
        return value1 + value2


class Accumulator[T]:
    """Tasks add to it, and the driver reads it. Only a task's successful attempt counts."""

    def __init__(self, value: T, accum_param: AccumulatorParam[T] | None) -> None:
        if accum_param is None and not isinstance(value, int | float | complex):
            raise TypeError(f"an accumulator of {type(value).__name__} needs accum_param, an AccumulatorParam")
        self.aid, self.accum_param = next(_accumulator_ids), accum_param or _NumberParam()
        self._value, self._zero = value, self.accum_param.zero(value)

    @property
    def value(self) -> T:
        self._check_driver()
        return self._value

    @value.setter
    def value(self, value: T) -> None:
        self._check_driver()
        self._value = value

    def add(self, term: T) -> None:
        if (updates := _task_updates) is None:
            self._value = self.accum_param.addInPlace(self._value, term)
        else:
            total = updates[self.aid] if self.aid in updates else deepcopy(self._zero)
            updates[self.aid] = self.accum_param.addInPlace(total, term)

    def __iadd__(self, term: T) -> Self:
        self.add(term)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_value": None}

    def __str__(self) -> str:
        return str(self._value)

    def __repr__(self) -> str:
        return f"Accumulator<id={self.aid}, value={self._value}>"

    @staticmethod
    def _check_driver() -> None:
        if _task_updates is not None:
            raise RuntimeError("Accumulator.value is available only in the driver; a task can only add to it")
