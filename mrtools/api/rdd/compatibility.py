"""The parts of PySpark's interface that only carry settings, and the error for the parts that are missing."""

from collections.abc import Iterable
from enum import Enum
from typing import Any, Self


class UnsupportedError(NotImplementedError, AttributeError):
    """It is an AttributeError too, so that `hasattr` and `getattr` with a default work."""


def make_attribute_error(instance: object, name: str) -> AttributeError:
    owner = type(instance).__name__
    if name.startswith("_"):
        return AttributeError(f"{owner!r} object has no attribute {name!r}", name=name, obj=instance)
    return UnsupportedError(f"mrtools.rdd does not implement {owner}.{name}; docs/library.md lists what it has")


class StorageLevel(Enum):
    """Every level keeps the partitions in scratch files, which the operating system caches while it has memory."""

    MEMORY_ONLY, MEMORY_ONLY_2, MEMORY_AND_DISK, MEMORY_AND_DISK_2, MEMORY_AND_DISK_DESER = range(5)
    DISK_ONLY, DISK_ONLY_2, DISK_ONLY_3, OFF_HEAP = range(5, 9)


class SparkConf:
    def __init__(self) -> None:
        self._properties: dict[str, str] = {}

    def set(self, key: str, value: Any) -> Self:
        self._properties[key] = str(value)
        return self

    def setAll(self, pairs: Iterable[tuple[str, Any]]) -> Self:
        self._properties |= {key: str(value) for key, value in pairs}
        return self

    def setMaster(self, value: str) -> Self:
        return self.set("spark.master", value)

    def setAppName(self, value: str) -> Self:
        return self.set("spark.app.name", value)

    def get(self, key: str, defaultValue: str | None = None) -> str | None:
        return self._properties.get(key, defaultValue)

    def getAll(self) -> list[tuple[str, str]]:
        return list(self._properties.items())

    def contains(self, key: str) -> bool:
        return key in self._properties
