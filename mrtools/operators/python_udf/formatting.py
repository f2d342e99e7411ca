"""Python values to text. The kernel `python_results` writes the common shapes itself, with the same result."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from types import FunctionType
from typing import Any
lazy import json

from mrtools.errors import quote_bytes

ERROR_HANDLER = "surrogateescape"
"""Lets any bytes pass through a str unchanged."""


class UnwritableError(ValueError):
    """A value that would break the record format."""


class NoTextError(Exception):
    """An object whose `str` is only the default description, such as `<map object at 0x...>`."""


class JoinedFields(str):
    """A key of several fields: its tabs are separators."""

    __slots__ = ()


def format_record(record: Any) -> bytes:
    """A line without its LF. A tuple is a key and its value or values; anything else is a key with the value 1."""
    fields = record if isinstance(record, tuple) else (record,) if isinstance(record, JoinedFields) else (record, 1)
    has_whole_value = len(fields) == 2 and not isinstance(fields[1], tuple)  # The rest of the line, tabs included.
    if len(fields) == 2 and not has_whole_value:
        fields = (fields[0], *fields[1])
    try:
        texts = [*map(format_value, fields)]
    except (TypeError, ValueError, RecursionError) as error:
        raise UnwritableError(f"a value cannot be written ({error})") from None
    line = "\t".join(texts)
    if "\n" in line or line.count("\t") >= len(texts):
        for index, (field, text) in enumerate(zip(fields, texts, strict=True)):
            if "\n" in text:
                raise _make_character_error(text, "a newline")
            if "\t" in text and not (isinstance(field, JoinedFields) or (has_whole_value and index)):
                raise _make_character_error(text, "a tab")
    try:
        return line.encode("utf-8", ERROR_HANDLER)
    except UnicodeEncodeError as error:
        text = next(text for text in texts if line[error.start] in text)
        raise _make_character_error(text, "an unpaired surrogate") from None


def format_value(value: Any) -> str:
    if isinstance(value, str):
        return value
    if type(value) is int:
        return str(value)
    if isinstance(value, float):
        return float.__repr__(value)
    if isinstance(value, bytes | bytearray):
        return value.decode("utf-8", ERROR_HANDLER)
    if isinstance(value, list | dict | tuple | set | frozenset) or _is_numpy(value, "ndarray"):
        return _get_json_encoder()(value)
    return "" if value is None else "True" if isinstance(value, re.Match) else _format_object(value)


def _format_object(value: Any) -> str:
    kind: Any = type(value)
    text = str(value)
    if text.startswith("<") and kind.__str__ is object.__str__ and not isinstance(kind.__repr__, FunctionType):
        remedy = "use list() or str.join()" if isinstance(value, Iterator) else "convert it to str"
        remedy = "call it" if callable(value) else remedy
        raise NoTextError(f"an object of type {kind.__name__} has no text to write; {remedy}")
    return text


def _is_numpy(value: Any, class_name: str) -> bool:
    """Only user code imports NumPy."""
    return hasattr(value, "__array_interface__") and any(
        (kind.__module__, kind.__name__) == ("numpy", class_name) for kind in type(value).__mro__
    )


def _convert_for_json(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, bytes):
        return value.decode("utf-8", ERROR_HANDLER)
    if isinstance(value, re.Match):
        return True
    return value.tolist() if _is_numpy(value, "ndarray") or _is_numpy(value, "generic") else _format_object(value)


@cache
def _get_json_encoder() -> Callable[[Any], str]:
    return json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_convert_for_json).encode


def _make_character_error(text: str, character: str) -> UnwritableError:
    return UnwritableError(f"{quote_bytes(text.encode('utf-8', 'replace'))} contains {character}")
