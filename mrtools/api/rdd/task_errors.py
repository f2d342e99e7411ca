"""Carries an exception from a task to the driver, with its type, its causes and the frames of the user's code."""

import pickle
from contextlib import suppress
from types import TracebackType
from typing import Any
lazy import traceback

from mrtools.errors import JobError
from mrtools.formats.elements import dump_object
lazy from mrtools.operators.python_udf.loading import is_user_frame

_MAX_CAUSES = 16

type _Frame = tuple[str, int, str]
"""A file, a line number and a function's name."""


class UserCodeError(JobError):
    """Its arguments are a summary, and for each exception of the chain its pickles, frames and kind of link."""

    @staticmethod
    def from_exception(error: BaseException) -> UserCodeError:
        links: list[tuple[Any, ...]] = []
        link: BaseException | None = error
        while link and len(links) < _MAX_CAUSES:
            stack = filter(is_user_frame, traceback.extract_tb(link.__traceback__))
            frames = [(frame.filename, frame.lineno or 1, frame.name) for frame in stack]
            links.append((_describe_error(link), _dump_error(link), frames, link.__cause__ is not None))
            link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
        return UserCodeError(_describe_error(error), links)

    def __str__(self) -> str:
        return str(self.args[0])

    def restore_exception(self) -> BaseException:
        previous = None
        for summary, pickles, frames, is_explicit in reversed(self.args[1]):
            error = _load_error(summary, pickles).with_traceback(_build_traceback(frames))
            error.__context__ = previous
            if is_explicit:
                error.__cause__ = previous
            previous = error
        assert previous is not None
        return previous


def _describe_error(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip()


class _BareError:
    """Pickles an exception without a call of its `__init__`, whose parameters need not match `args`."""

    def __init__(self, *state: Any) -> None:
        self._state = state

    def __reduce__(self) -> tuple[Any, ...]:
        return _create_error, self._state


def _create_error(kind: type[BaseException], arguments: tuple[Any, ...], attributes: dict[str, Any]) -> BaseException:
    error = kind.__new__(kind, *arguments)
    error.args = arguments
    vars(error).update(attributes)
    return error


def _dump_error(error: BaseException) -> list[bytes]:
    """Pickles of decreasing fidelity."""
    pickles, kind = [], type(error)
    for candidate in (error, _BareError(kind, error.args, vars(error)), _BareError(kind, (str(error),), {})):
        with suppress(Exception):
            pickles.append(dump_object(candidate))
    return pickles


def _load_error(summary: str, pickles: list[bytes]) -> BaseException:
    """An exception that would end the program or a loop without a message becomes a RuntimeError."""
    errors: list[Exception] = []
    for data in pickles:
        with suppress(Exception):
            if isinstance(error := pickle.loads(data), Exception) and not isinstance(error, StopIteration):
                errors.append(error)
    faithful = (error for error in errors if _describe_error(error) == summary)
    return next(faithful, errors[0] if errors else RuntimeError(f"a task raised {summary}"))


def _build_traceback(frames: list[_Frame]) -> TracebackType | None:
    """A frame object cannot be constructed, so each comes from code that is compiled with its location."""
    result = None
    for path, line_number, name in reversed(frames):
        code = compile("raise LookupError", path, "exec").replace(co_name=name, co_firstlineno=line_number)
        try:
            exec(code, {})
        except LookupError as error:
            assert error.__traceback__ and error.__traceback__.tb_next
            result = TracebackType(result, error.__traceback__.tb_next.tb_frame, -1, line_number)
    return result
