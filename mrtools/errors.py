"""Exception types, each with its message and exit status, and the formatting of errors."""

import errno
import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
lazy import traceback

MAX_QUOTED_BYTES = 60
# A password may hold an unescaped "@", so the credentials end at the last one of the authority. An unescaped "/", "?"
# or "#" in a password shows as a port that is not a number.
_CREDENTIALS = r"""(?<=://)(?:[^\s/?#:\[]*:(?!\d*(?:[/?#\s'"]|$))[^\s@]*@)?(?:[^\s/?#]*@)?"""
# Punctuation that ends the word belongs to the surrounding text.
_QUERY = r"""(://[^\s?]*)\?(?:\S*[^\s'"),:;])?"""


class JobError(Exception):
    """The job failed, and a retry would fail too."""

    exit_status = 1


class UsageError(JobError):
    exit_status = 2


class UserCodeError(JobError):
    """The user's Python raised an exception, which in the same process is this one's `__context__`."""


class OutputLockedError(JobError):
    """Another run holds the lock on this output."""

    exit_status = 75


class AttemptError(JobError):
    """A task's process failed or was killed; another attempt may succeed."""

    is_retryable = True


def quote_bytes(text: bytes) -> str:
    """Format input bytes for a message: truncated, quoted, and with control characters escaped."""
    escaped = text[:MAX_QUOTED_BYTES].decode(errors="backslashreplace")
    escaped = "".join(char if char.isprintable() else repr(char)[1:-1] for char in escaped)
    return f'"{escaped}..."' if len(text) > MAX_QUOTED_BYTES else f'"{escaped}"'


def redact_url(text: str) -> str:
    """Return `text` without the credentials and the query of each URL in it."""
    if "://" not in text:
        return text
    return re.sub(_QUERY, r"\1", re.sub(_CREDENTIALS, "", text))


def describe_error(error: BaseException) -> str:
    """Return a one-line message for `error`."""
    if os.environ.get("MRTOOLS_DEBUG") and not isinstance(error, JobError):
        print(redact_url("".join(traceback.format_exception(error))), end="", file=sys.stderr)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory; lower -S or -j"
    return str(error) if isinstance(error, JobError) else f"{type(error).__name__}: {error}"


def describe_exit_status(status: int) -> str:
    """Describe how a process terminated, given its status from `subprocess` or the shell."""
    with suppress(ValueError):
        number = -status if status < 0 else status - 128
        hint = " (out of memory?)" if number == signal.SIGKILL else ""
        return f"was killed by {signal.Signals(number).name}{hint}"
    return f"exited with status {status}"


def convert_os_error(error: OSError, name: str, disk_full_hint: str = "") -> Exception:
    """Return the JobError for an I/O error on `name`. A broken pipe, which ends a command silently, is unchanged."""
    if isinstance(error, BrokenPipeError):
        return error
    has_hint = disk_full_hint and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return JobError(f"{name}: {error.strerror or describe_error(error)}" + (f"; {disk_full_hint}" if has_hint else ""))


@contextmanager
def translate_os_errors(name: str, disk_full_hint: str = "") -> Iterator[None]:
    """Apply `convert_os_error` to an error in the block."""
    try:
        yield
    except OSError as error:
        raise convert_os_error(error, name, disk_full_hint) from None


def format_install_hint(extra: str) -> str:
    return f"install the extra mrtools[{extra}]: in a checkout, {sys.executable} -m pip install '.[{extra}]'"
