"""Checks that --stats, --report and --rejects overwrite no input and no other output."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
lazy import shutil

from mrtools.errors import UsageError
from mrtools.storage import pipes
from mrtools.storage.descriptors import is_descriptor_path
from mrtools.storage.directory_layout import HIDDEN_PREFIXES
from mrtools.storage.urls import is_url, resolve_file_url
lazy from mrtools.operators import shell
lazy from mrtools.runtime.monitor.files import is_monitor_file


class SideOutputs:
    def __init__(self, rejects: Iterable[str | None], monitor_files: Iterable[str | None] = ()) -> None:
        """Streams are ignored: writing to one replaces nothing."""
        self._rejects = [name for name in rejects if name and not _is_stream(name)]
        monitor_names = [name for name in monitor_files if name and not _is_stream(name)]
        self._names = [*self._rejects, *monitor_names]
        # An earlier run's statistics are an input only if an operand names them.
        self._data_files = _index_files(
            [*self._rejects, *(n for n in monitor_names if not is_monitor_file(resolve_file_url(n)))]
        )

    def check_outputs(self, output: str | None, output_directory: str | None, cache: str | None = None) -> None:
        """`output` is the file of -o. Without it, the output is stdout, which may be redirected to a file."""
        used_paths = {os.path.realpath(resolve_file_url(name)) for name in (output, output_directory, cache) if name}
        for name in self._names:
            if (path := os.path.realpath(resolve_file_url(name))) in used_paths:
                raise _build_conflict_error(name)
            used_paths.add(path)
            if output_directory and _get_relative_parts(name, output_directory):
                raise UsageError(f"{name} is inside --output-dir {output_directory}; name a file outside it")
        if not output_directory:
            _check_files(_index_files(self._names), [pipes.get_stdout_fd() if output in (None, "-") else output])

    def check_inputs(self, operands: Sequence[str]) -> None:
        """`operands` are files, directories, URLs, or "-" for stdin."""
        if not self._names:
            return
        paths = {os.path.realpath(operand) for operand in operands if operand != "-"}
        for name in self._names:
            if os.path.realpath(name) in paths:
                raise _build_conflict_error(name)
        _check_files(_index_files(self._names), (0 if name == "-" else resolve_file_url(name) for name in operands))
        for directory in filter(os.path.isdir, map(resolve_file_url, operands)):
            # Rejected records look like input, so the next run could not tell this file from one.
            for name in self._rejects:
                parts = _get_relative_parts(name, directory)
                if parts and not any(part.startswith(HIDDEN_PREFIXES) for part in parts):
                    raise UsageError(
                        f"--rejects {name} is inside the input directory {directory}; "
                        'name a file outside it, or one that starts with "_"'
                    )
            _check_files(self._data_files, _walk_files(directory, HIDDEN_PREFIXES))

    def check_dependencies(self, paths: Iterable[str | None]) -> None:
        """`paths` are files or directories that the job reads. The modules that it has imported are checked too."""
        if self._data_files:
            modules = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
            _check_files(self._data_files, (path for path in modules if isinstance(path, str)))
            for path in filter(None, paths):
                _check_files(self._data_files, _walk_files(path, ()) if os.path.isdir(path) else [path])


def find_command_files(command: str, is_program: bool) -> Iterator[str]:
    """Yield the files that a stage's command may read, relative to the current directory."""
    for previous, word in pairwise(["", *shell.split_words(command)]):
        if is_program:
            names = [word, word.partition("=")[2], *shell.split_words(word)]
            yield from filter(os.path.isfile, names)
        elif previous in ("-f", "--job"):
            yield word
        elif word.startswith(("-f", "--job=")):
            yield word.removeprefix("--job=").removeprefix("-f")
    if is_program:
        for part in command.replace("&", ";").split(";"):
            yield from filter(None, map(shutil.which, shell.find_first_programs(part)))


def _is_stream(name: str) -> bool:
    return is_descriptor_path(name) or (os.path.exists(name) and not os.path.isfile(name))


def _get_relative_parts(name: str, directory: str) -> list[str]:
    """Return the components of `name` below `directory`; none if it is elsewhere."""
    path, parent = (
        each if is_url(each) else os.path.realpath(each) for each in map(resolve_file_url, (name, directory))
    )
    prefix = os.path.join(parent, "")
    return path.removeprefix(prefix).split("/") if path.startswith(prefix) else []


def _get_file_id(path: str | int) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return None


def _index_files(names: Iterable[str]) -> dict[tuple[int, int], str]:
    return {file_id: name for name in names if (file_id := _get_file_id(resolve_file_url(name)))}


def _check_files(outputs: dict[tuple[int, int], str], inputs: Iterable[str | int]) -> None:
    """Compare device and inode numbers, so that hard and symbolic links are found."""
    for path in inputs if outputs else ():
        if (file_id := _get_file_id(path)) and file_id in outputs:
            raise _build_conflict_error(outputs[file_id])


def _walk_files(top: str, hidden_prefixes: tuple[str, ...]) -> Iterator[str]:
    visited = {_get_file_id(top)}
    pending = [top]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.name.startswith(hidden_prefixes):
                    continue
                if not os.path.isdir(entry):
                    yield entry.path
                elif (file_id := _get_file_id(entry.path)) not in visited:
                    visited.add(file_id)
                    pending.append(entry.path)


def _build_conflict_error(name: str) -> UsageError:
    return UsageError(f"{name} is also an input or another output; give it a name of its own")
