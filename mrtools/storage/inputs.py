"""Expands operands to a list of inputs, each checked before any work starts."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from mrtools.errors import JobError, convert_os_error, translate_os_errors
from mrtools.storage import pipes
from mrtools.storage.split import Split
from mrtools.storage.urls import is_url, resolve_file_url
lazy from mrtools.storage.directory_layout import HIDDEN_PREFIXES, check_no_hidden_data
lazy from mrtools.storage.remote.inputs import find_remote_inputs
lazy from mrtools.storage.versions import compute_version

type _FileId = tuple[int, int]


def find_inputs(operands: Sequence[str], own_outputs: Iterable[str | None] = ()) -> list[Split]:
    """List files in operand order, and a directory's files in byte order of their paths, without `own_outputs`."""
    outputs = [output for output in own_outputs if output]
    stdout_ids = _find_file_ids([pipes.get_stdout_fd()])
    excluded_ids = stdout_ids | _find_file_ids(outputs)
    inputs: list[Split] = []
    has_stdin = False
    for name in map(resolve_file_url, operands or ["-"]):
        if is_url(name):
            inputs += find_remote_inputs(name, outputs)
            continue
        with translate_os_errors(name):
            status = os.fstat(0) if name == "-" else os.stat(name)
            is_regular = stat.S_ISREG(status.st_mode)
            if is_regular and _get_file_id(status) in stdout_ids:
                raise JobError(f"{name}: the input is also the output; to replace an input, name it with -o, not >")
            if name == "-":
                if not has_stdin:  # The first "-" consumes all of stdin.
                    inputs.append(Split("-", "-", version=compute_version(0, status) if is_regular else None))
                has_stdin = True
            elif stat.S_ISDIR(status.st_mode):
                files = [*_list_directory(name, os.path.realpath(name), excluded_ids | {_get_file_id(status)})]
                if not files:
                    check_no_hidden_data(name, _find_nonempty_files(name, excluded_ids))
                inputs += sorted(files, key=lambda split: os.fsencode(split.name))
            elif is_regular:
                inputs += _list_file(name, os.path.join(os.getcwd(), name), set())
            elif os.access(name, os.R_OK):  # Opening a FIFO would block.
                inputs.append(Split(name, os.path.join(os.getcwd(), name), inode=status.st_ino))
            else:
                raise JobError(f"{name}: {os.strerror(errno.EACCES)}")
    return inputs


def _get_file_id(status: os.stat_result) -> _FileId:
    return status.st_dev, status.st_ino


def _find_file_ids(paths: Iterable[str | int]) -> set[_FileId]:
    file_ids = set()
    for path in paths:
        with suppress(OSError):
            file_ids.add(_get_file_id(os.stat(path)))
    return file_ids


def _list_file(name: str, path: str, excluded_ids: set[_FileId]) -> tuple[Split, ...]:
    """Return the split of a regular file, unless it is excluded."""
    try:
        fd = os.open(path, os.O_RDONLY)
    except OSError:
        if _find_file_ids([path]) & excluded_ids:  # An output need not be readable.
            return ()
        raise
    try:
        status = os.fstat(fd)  # On NFS, only opening a file refreshes its cached size.
        if (status.st_dev, status.st_ino) in excluded_ids:
            return ()
        version = compute_version(fd, status)
    finally:
        os.close(fd)
    return (Split(name, path, status.st_size if version else None, inode=status.st_ino, version=version),)


def _find_nonempty_files(directory: str, excluded_ids: set[_FileId]) -> Iterator[str]:
    """Their paths relative to `directory`, hidden ones included."""
    for parent, subdirectories, names in os.walk(directory):
        subdirectories[:] = [name for name in subdirectories if not _find_file_ids([f"{parent}/{name}"]) & excluded_ids]
        for path in (os.path.join(parent, name) for name in sorted(names)):
            if os.path.isfile(path) and os.path.getsize(path) and not _find_file_ids([path]) & excluded_ids:
                yield os.path.relpath(path, directory)


def _list_directory(directory: str, path: str, excluded_ids: set[_FileId]) -> Iterator[Split]:
    """`excluded_ids` includes the ancestors of `directory`, which ends cycles of symbolic links."""
    with translate_os_errors(directory), os.scandir(directory) as scan:
        entries = [entry for entry in scan if not entry.name.startswith(HIDDEN_PREFIXES)]
    for entry in entries:
        try:
            if entry.is_file():
                yield from _list_file(entry.path, f"{path}/{entry.name}", excluded_ids)
            elif (file_id := _get_file_id(entry.stat())) not in excluded_ids and entry.is_dir():
                yield from _list_directory(entry.path, f"{path}/{entry.name}", excluded_ids | {file_id})
        except OSError as error:
            raise convert_os_error(error, entry.path) from None
