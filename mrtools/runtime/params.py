"""The one writer of `context.params`."""

from collections.abc import Mapping
from typing import Any

from mrtools.context import context


def install_params(params: Mapping[str, Any]) -> None:
    """In place, since user code may have kept a reference to the dictionary."""
    snapshot = dict(params)
    context.params.clear()
    context.params.update(snapshot)


def add_params(params: Mapping[str, Any]) -> None:
    install_params({**context.params, **params})
