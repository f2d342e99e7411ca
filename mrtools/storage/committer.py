"""Atomic local output: written to a staging path, synced, and then renamed to its final path."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from mrtools.errors import JobError, translate_os_errors
from mrtools.storage import cleanup, libc
from mrtools.storage.descriptors import write_to_descriptor
from mrtools.storage.directory_layout import SUCCESS_MARKER, check_replaceable, list_entries
from mrtools.storage.interfaces import PartOpener, WriteFunction
from mrtools.storage.permissions import copy_directory_defaults, copy_permissions
from mrtools.storage.staging import lock_output, swap_directories, sync_directory

_WRITEBACK_BYTES = 1 << 20
# Each fsync flushes the device, so further parts of --split-by share one syncfs, which also waits for other writers.
_MAX_SYNCED_PARTS = 64


@contextmanager
def stage_file(name: str) -> Iterator[WriteFunction]:
    """Write the file `name`, which is committed if the block ends without an error."""
    if name.endswith("/"):
        raise JobError(f"{name}: {os.strerror(errno.EISDIR)}; name a file, or use --output-dir")
    with lock_output(name) as (path, staging_path):
        if os.path.exists(path) and not os.access(path, os.W_OK):
            raise JobError(f"{name}: {os.strerror(errno.EACCES)}")
        _check_renamable(path, name, "mount its directory instead, or redirect stdout to it")
        with _create_synced_file(staging_path, name, 0o600 if os.path.exists(path) else 0o666, path) as write:
            yield write
        with translate_os_errors(name):
            os.replace(staging_path, path)


@contextmanager
def stage_directory(name: str) -> Iterator[PartOpener]:
    """Write the directory `name`, which is committed with _SUCCESS if the block ends without an error."""
    with lock_output(name) as (path, staging_path), cleanup.defer_tree_removal(staging_path):
        if path == os.getcwd():
            raise JobError(f"{name}: the current directory cannot be replaced; name a directory inside it")
        _check_renamable(path, name, "name a directory inside it")
        with translate_os_errors(name):
            is_replacing = _check_existing_directory(path, name)
            os.mkdir(staging_path, 0o700 if is_replacing else 0o777)
            if is_replacing:
                copy_directory_defaults(path, staging_path)
            default_template = _find_most_private_part(path) if is_replacing else None

        nested_count = 0

        def open_part(part: str) -> AbstractContextManager[WriteFunction]:
            nonlocal nested_count
            template = f"{path}/{part}" if os.path.exists(f"{path}/{part}") else default_template
            part_path, part_name = f"{staging_path}/{part}", os.path.join(name, part)
            if "/" in part:
                nested_count += 1
                with translate_os_errors(part_name):
                    os.makedirs(os.path.dirname(part_path), exist_ok=True)
            return _create_synced_file(
                part_path, part_name, template=template, defers_sync=nested_count > _MAX_SYNCED_PARTS
            )

        yield open_part
        with translate_os_errors(name):
            _finish_subdirectories(staging_path, path, is_synced=nested_count <= _MAX_SYNCED_PARTS)
        with open_part(SUCCESS_MARKER):
            pass
        with translate_os_errors(name):
            sync_directory(staging_path)
            copy_permissions(path, staging_path)
            if _check_existing_directory(path, name):
                swap_directories(staging_path, path)
            else:
                os.rename(staging_path, path)


@contextmanager
def _create_synced_file(
    path: str, name: str, mode: int = 0o666, template: str | None = None, defers_sync: bool = False
) -> Iterator[WriteFunction]:
    """Create `path`. When it is complete, it gets the permissions of the file `template`, if that exists."""
    dirty_bytes = 0
    with translate_os_errors(name):
        fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)

    def write(data: bytes | memoryview) -> None:
        nonlocal dirty_bytes
        if dirty_bytes >= _WRITEBACK_BYTES:  # Otherwise the final fsync would wait for the whole file.
            libc.start_writeback(fd)
            dirty_bytes = 0
        write_to_descriptor(fd, name, data)
        dirty_bytes += len(data)

    try:
        yield write
        with translate_os_errors(name):
            os.utime(fd)
            if template:
                copy_permissions(template, fd)
            if not defers_sync:
                os.fsync(fd)
    finally:
        os.close(fd)


def _finish_subdirectories(staging_path: str, path: str, is_synced: bool) -> None:
    """For --split-by. Unless `is_synced`, some parts have had no fsync."""
    for directory, _, _ in os.walk(staging_path, topdown=False):
        if directory != staging_path:
            copy_permissions(path + directory.removeprefix(staging_path), directory)
            if is_synced:
                sync_directory(directory)
    if not is_synced:
        libc.sync_file_system(staging_path)


def _check_existing_directory(path: str, name: str) -> bool:
    """Return whether `path` exists. Fail if it does and must not be replaced."""
    if not os.path.lexists(path):
        return False
    check_replaceable(name, list_entries(path))
    return True


def _find_most_private_part(directory: str) -> str | None:
    paths = [f"{directory}/{name}" for name in list_entries(directory) if os.path.basename(name).startswith("part-")]
    return min(
        filter(os.path.isfile, paths), key=lambda path: (os.stat(path).st_mode & 0o077).bit_count(), default=None
    )


def _check_renamable(path: str, name: str, mount_remedy: str) -> None:
    """Fail before any work if rename(2) would refuse to replace `path`."""
    if not os.path.exists(path):
        return
    parent = os.path.dirname(path)
    with translate_os_errors(name):
        if path == parent or _get_mount_id(path) != _get_mount_id(parent):
            raise JobError(f"{name}: a mount point cannot be replaced atomically; {mount_remedy}")
        parent_status = os.stat(parent)
        if parent_status.st_mode & stat.S_ISVTX and os.geteuid() not in (0, parent_status.st_uid, os.stat(path).st_uid):
            raise JobError(f"{name}: only its owner can replace it in the sticky directory {parent}; name another")


def _get_mount_id(path: str) -> list[str]:
    """Unlike the device number, this differs for a bind mount within one file system."""
    fd = os.open(path, os.O_PATH)
    try:
        with open(f"/proc/self/fdinfo/{fd}") as file:
            return [line for line in file if line.startswith("mnt_id:")]
    finally:
        os.close(fd)
