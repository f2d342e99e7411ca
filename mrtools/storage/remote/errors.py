"""Translates the exceptions of fsspec's drivers to JobError and AttemptError."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from mrtools.errors import AttemptError, JobError, describe_error
from mrtools.storage.remote.versions import VersionMismatchError

_PERMANENT_ERRNOS = {
    FileNotFoundError: errno.ENOENT,
    PermissionError: errno.EACCES,
    IsADirectoryError: errno.EISDIR,
    NotADirectoryError: errno.ENOTDIR,
}


@contextmanager
def translate_store_errors(url: str) -> Iterator[None]:
    """Each driver has its own exception types. An error is retryable unless it concerns the path itself."""
    try:
        yield
    except JobError:
        raise
    except VersionMismatchError as error:
        raise JobError(f"{url}: the file changed while the job ran ({error}); run the job again") from None
    except Exception as error:
        cause: BaseException = error
        while not isinstance(cause, ConnectionError | TimeoutError) and (inner := cause.__cause__ or cause.__context__):
            cause = inner
        if isinstance(cause, ConnectionError | TimeoutError):
            reason = (
                os.strerror(cause.errno) if cause.errno else "timed out" if isinstance(cause, TimeoutError) else cause
            )
            raise AttemptError(f"{url}: cannot reach the server: {reason}") from None
        for error_type, code in _PERMANENT_ERRNOS.items():
            if isinstance(error, error_type):
                raise JobError(f"{url}: {os.strerror(code)}") from None
        raise AttemptError(f"{url}: {_remove_secrets(describe_error(error).splitlines()[0], url)}") from None


def _remove_secrets(message: str, url: str) -> str:
    """Drivers quote parts of `url` without its scheme, which `redact_url` would not recognise."""
    credentials = url.partition("://")[2].rpartition("@")[0]
    if ":" in credentials:
        for secret in re.findall("[^/?#@]+", credentials.partition(":")[2]):
            message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "...", message)
    return re.sub(r"\?\S+", "", message)
