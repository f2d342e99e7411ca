"""A hash of any key that agrees with `==`, and is the same in every process.

Python's own hash of a string, and so of anything that contains one, changes with each interpreter. A class that this
module does not know keeps that hash, which all tasks of one job share.
"""

from collections import UserString
from enum import Enum
from typing import Any
lazy import dataclasses
lazy import datetime
lazy import pathlib

from mrtools.kernels.portable_hash import hash_key


class _Hashed:
    """Stands for an item of a container, with a given hash."""

    def __init__(self, item: Any) -> None:
        self._hash = _hash_item(item)

    def __hash__(self) -> int:
        return self._hash


def portable_hash(key: Any) -> int:
    return hash_key(key, hash_other)


def hash_other(key: Any) -> int:
    """For the types that the kernel does not handle."""
    native_hash = hash(key)
    method: object = type(key).__hash__
    if isinstance(key, int | float):
        return native_hash if key == key else 0  # The hash of NaN is its address.
    if isinstance(key, str) and (method is str.__hash__ or native_hash == str.__hash__(key)):
        return portable_hash(str.__str__(key))
    if isinstance(key, bytes) and native_hash == bytes.__hash__(key):
        return portable_hash(key.decode("latin-1"))
    if method is frozenset.__hash__:
        return hash(frozenset(map(_Hashed, key)))
    if method is UserString.__hash__:
        return portable_hash(key.data)
    if method is Enum.__hash__:
        return portable_hash(key.name)
    if method is pathlib.PurePath.__hash__:
        return portable_hash(str(key).lower() if isinstance(key, pathlib.PureWindowsPath) else str(key))
    if method in (datetime.date.__hash__, datetime.datetime.__hash__, datetime.time.__hash__):
        return _hash_time(key)
    if dataclasses.is_dataclass(key):
        fields = (field for field in dataclasses.fields(key) if (field.compare if field.hash is None else field.hash))
        if _is_generated(method):
            return _hash_item(tuple(getattr(key, field.name) for field in fields))
    return native_hash


def _hash_item(item: Any) -> int:
    """What `hash` gives under PYTHONHASHSEED=0."""
    if isinstance(item, tuple):
        return hash(tuple(map(_Hashed, item)))
    return hash(None) if item is None else portable_hash(item)


def _hash_time(key: Any) -> int:
    if getattr(key, "tzinfo", None) and key.utcoffset() is not None:
        return hash(key)  # That of a timedelta, which is numeric.
    naive = key.replace(fold=0) if hasattr(key, "fold") else key
    base = next(kind for kind in (datetime.datetime, datetime.date, datetime.time) if isinstance(key, kind))
    return portable_hash(base.__reduce__(naive)[1][0])


def _is_generated(method: Any) -> bool:
    """Whether `dataclasses` wrote a `__hash__`."""
    code = getattr(method, "__code__", None)
    return bool(code and code.co_filename.startswith("<") and code.co_qualname.startswith("__create_fn__"))
