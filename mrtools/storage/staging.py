"""The hidden staging path beside a local output: its lock, its exchange with the output, and crash recovery."""

import errno
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from mrtools.errors import JobError, OutputLockedError, translate_os_errors
from mrtools.storage import cleanup, libc, lock
from mrtools.storage.directory_layout import SUCCESS_MARKER, check_replaceable, list_entries

_BACKUP_SUFFIX = "-old"
_STAGING_ID = f"([0-9a-f]{{8}})({_BACKUP_SUFFIX})?"
_MAX_EMBEDDED_NAME_BYTES = 200  # The staging path's name must fit in 255 bytes.


@contextmanager
def lock_output(name: str) -> Iterator[tuple[str, str]]:
    """Lock the output `name`, and yield its real path and an unused staging path, which is removed afterwards."""
    path = os.path.realpath(name)
    directory, file_name = os.path.split(path)
    encoded_name = os.fsencode(file_name)
    prefix = f".{file_name if len(encoded_name) <= _MAX_EMBEDDED_NAME_BYTES else zlib.crc32(encoded_name)}.mrtools-"
    staging_path = _make_staging_path(directory, prefix)
    with ExitStack() as stack:
        with translate_os_errors(name):
            try:
                is_locked = stack.enter_context(lock.acquire_lock(os.path.join(directory, f"{prefix}lock")))
            except BlockingIOError:
                raise OutputLockedError(f"{name}: another run is writing this; try again when it has ended") from None
        stack.enter_context(cleanup.defer_action(partial(_remove_staging_path, staging_path, path)))
        if is_locked:
            with suppress(OSError):  # Creating the staging path reports an error that matters.
                _remove_stale_staging_paths(path, prefix)
        yield path, staging_path
        with suppress(OSError):  # The output is committed, so it is too late to fail.
            sync_directory(directory)


def swap_directories(staging_path: str, path: str) -> None:
    """Replace the directory `path` by `staging_path`, atomically if the file system can."""
    if libc.try_exchange_paths(staging_path, path):
        return
    backup_path = staging_path + _BACKUP_SUFFIX
    try:
        os.rename(path, backup_path)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # overlayfs cannot rename a directory of a lower layer, but can remove it.
        os.rename(staging_path, backup_path)
        _remove_job_output(path)
        os.rename(backup_path, path)
    else:
        os.rename(staging_path, path)


def sync_directory(path: str) -> None:
    fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(fd)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Some network file systems cannot sync a directory.
            raise
    finally:
        os.close(fd)


def _make_staging_path(directory: str, prefix: str) -> str:
    return os.path.join(directory, prefix + os.urandom(4).hex())


def _remove_stale_staging_paths(path: str, prefix: str) -> None:
    """Remove what killed runs left beside the output `path`."""
    directory = os.path.dirname(path)
    for entry in os.listdir(directory):
        if entry.startswith(prefix) and (match := re.fullmatch(_STAGING_ID, entry.removeprefix(prefix))):
            stale_path = os.path.join(directory, prefix + match[1])
            # On a mount with host-local locks its run may be alive, and must not commit a partial directory.
            trash_path = _make_staging_path(directory, prefix)
            with suppress(OSError):
                os.rename(stale_path, trash_path)
            cleanup.remove_path(trash_path)
            _remove_staging_path(stale_path, path)


def _remove_staging_path(staging_path: str, path: str) -> None:
    """If a non-atomic exchange was interrupted, first restore the complete output from its backup."""
    backup_path = staging_path + _BACKUP_SUFFIX
    with suppress(OSError, JobError):
        if os.lstat(backup_path).st_uid == os.geteuid() and not os.path.exists(f"{path}/{SUCCESS_MARKER}"):
            if os.path.lexists(path):
                _remove_job_output(path)
            os.rename(backup_path, path)
    cleanup.remove_path(backup_path)
    cleanup.remove_path(staging_path)


def _remove_job_output(directory: str) -> None:
    """Remove _SUCCESS first, so that a partial directory never looks complete."""
    entries = list_entries(directory)
    check_replaceable(directory, entries, allows_incomplete=True)
    for entry in sorted(entries, key=lambda entry: entry != SUCCESS_MARKER):
        os.unlink(f"{directory}/{entry}")
    for path, _, _ in os.walk(directory, topdown=False):
        os.rmdir(path)
