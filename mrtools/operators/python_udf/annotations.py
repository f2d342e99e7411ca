"""What a user function's annotations ask for, and how text converts to it."""

import inspect
import sys
import typing
from collections.abc import Callable, Iterable, Mapping
from types import NoneType, UnionType
from typing import Any
lazy import json

from mrtools.errors import UsageError
from mrtools.operators.python_udf.formatting import ERROR_HANDLER

type Converter = Callable[[str], Any]
CONVERSION_ERRORS = (ValueError, ArithmeticError, KeyError, RecursionError)
_SCALAR_CONVERTERS: Mapping[Any, Converter] = {
    str: str,
    Any: str,
    int: int,
    float: float,
    bytes: lambda text: text.encode("utf-8", ERROR_HANDLER),
    bool: {"True": True, "False": False}.__getitem__,
}


def get_parameter_types(function: Callable[..., Any]) -> list[Any]:
    """The annotation of each required positional parameter; `Any` where there is none."""
    try:
        parameters = inspect.signature(function, eval_str=True).parameters.values()
    except ValueError:  # A built-in such as str.split.
        return [Any]
    except (NameError, TypeError, AttributeError) as error:
        raise UsageError(f"{function!r} cannot be a mapper or reducer: {error}") from None
    return [
        Any if parameter.annotation is parameter.empty else parameter.annotation
        for parameter in parameters
        if parameter.default is parameter.empty
        and parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
    ]


def get_base_type(annotation: Any) -> Any:
    """`list` for `list[int]`."""
    return typing.get_origin(annotation) or annotation


def is_subtype(annotation: Any, parent: Any) -> bool:
    return isinstance(kind := get_base_type(annotation), type) and issubclass(kind, parent)


def get_item_type(annotation: Any) -> Any:
    """T in Iterable[T]."""
    if annotation is not Any and not is_subtype(annotation, Iterable):
        raise UsageError(f"a reducer's values come one by one; annotate them as Iterable[{format_type(annotation)}]")
    return next(iter(typing.get_args(annotation)), Any)


def format_type(annotation: Any) -> str:
    return annotation.__name__ if isinstance(annotation, type) else str(annotation)


def make_converter(annotation: Any, splits_tuples: bool) -> Converter:
    """With `splits_tuples`, a tuple's items are tab-separated fields; otherwise it is a JSON array."""
    annotation = getattr(annotation, "__value__", annotation)  # A `type` alias.
    kind, arguments = get_base_type(annotation), typing.get_args(annotation)
    if kind in _SCALAR_CONVERTERS:
        return _SCALAR_CONVERTERS[kind]
    if "decimal" in sys.modules and kind is sys.modules["decimal"].Decimal:  # Slow to import.
        return typing.cast("Converter", kind)
    if kind is UnionType and len(arguments) == 2 and NoneType in arguments:
        convert = make_converter(arguments[arguments[0] is NoneType], splits_tuples)
        return lambda text: convert(text) if text else None
    if kind is tuple and splits_tuples:
        return _make_fields_converter(arguments)
    if kind is tuple:
        return lambda text: _convert_to_tuple(_parse_json(text, list))
    if is_subtype(kind, tuple) and hasattr(kind, "_make"):
        field_types = typing.get_type_hints(kind).values() or (str, ...)
        convert = make_converter(tuple[*field_types], splits_tuples)  # type: ignore[valid-type]
        return lambda text: kind._make(convert(text))
    if is_subtype(kind, Mapping | list):
        expected_type = list if issubclass(kind, list) else dict
        return lambda text: _parse_json(text, expected_type)
    raise UsageError(
        f"text cannot be read as {format_type(annotation)}; use str, bytes, int, float, Decimal, tuple, list or dict"
    )


def _parse_json(text: str, expected_type: type) -> Any:
    if not isinstance(value := json.loads(text), expected_type):
        raise ValueError(text)
    return value


def _convert_to_tuple(items: list[Any]) -> tuple[Any, ...]:
    return tuple(_convert_to_tuple(item) if isinstance(item, list) else item for item in items)


def _make_fields_converter(field_types: tuple[Any, ...]) -> Converter:
    if not field_types or field_types[-1] is Ellipsis:
        convert = make_converter(field_types[0] if field_types else str, False)
        return lambda text: tuple(map(convert, text.split("\t")))
    converters = [make_converter(field_type, False) for field_type in field_types]
    return lambda text: tuple([convert(field) for convert, field in zip(converters, text.split("\t"), strict=True)])
