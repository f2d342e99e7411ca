"""The files that a job names with --file, and the directory in which its tasks find them."""

import os
from collections.abc import Iterator, Mapping, Sequence

from mrtools.errors import UsageError, translate_os_errors
from mrtools.planner.physical import PhysicalStage
from mrtools.storage.scratch import make_directory
lazy from mrtools.operators import shell


def parse_side_files(options: Sequence[str]) -> dict[str, str]:
    """`PATH` or `PATH#NAME`, as absolute paths by the name that tasks use."""
    files: dict[str, str] = {}
    for option in options:
        path, _, alias = (option, "", "") if os.path.exists(option) or "#" not in option else option.rpartition("#")
        with translate_os_errors(path):
            os.stat(path)
        path = os.path.abspath(path)
        name = alias or os.path.basename(path)
        if "/" in name or files.setdefault(name, path) != path:
            raise UsageError(f'--file {option}: "{name}" is taken, or is no file name; give another as PATH#NAME')
    return files


def make_working_directory(files: Mapping[str, str], scratch: str) -> str | None:
    """A directory of links to the side files and to all that is in the current one; None if that one will do."""
    if all(os.path.exists(name) and os.path.samefile(name, path) for name, path in files.items()):
        return None
    # The parent is mirrored too, so that a script named as ../mapper.py is still found.
    current = os.getcwd()
    parent = _link_directory_entries(os.path.dirname(current), f"{scratch}/tasks", {os.path.basename(current): None})
    return _link_directory_entries(current, os.path.join(parent, os.path.basename(current) or "root"), files)


def _link_directory_entries(directory: str, copy: str, replacements: Mapping[str, str | None]) -> str:
    make_directory(copy)
    entries = os.listdir(directory) if os.access(directory, os.R_OK) else []
    for name, path in {**{name: os.path.join(directory, name) for name in entries}, **replacements}.items():
        if path:
            os.symlink(path, os.path.join(copy, name))
    return copy


def find_named_files(stage: PhysicalStage, *roles: str) -> Iterator[str]:
    """The words in the programs' commands that are files, seen from the current directory."""
    for command in stage.get_program_commands(*roles).values():
        for word in shell.split_words(command):
            yield from {name for name in (word, word.partition("=")[2]) if os.path.isfile(name)}
