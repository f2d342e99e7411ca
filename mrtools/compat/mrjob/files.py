"""Translates the uploads of an mrjob job to side files."""

import os
import shutil
import tarfile
from collections.abc import Iterator, Mapping
from typing import Any

from mrjob.conf import combine_path_lists
from mrjob.setup import name_uniquely, parse_legacy_hash_path
from mrjob.util import expand_path

from mrtools.errors import JobError, UsageError, translate_os_errors
from mrtools.storage.scratch import make_directory


def collect_uploads(settings: Mapping[str, Any], scratch_directory: str) -> dict[str, str]:
    """FILES, DIRS and ARCHIVES, and those of the job's options: absolute paths by the name that tasks use."""
    files: dict[str, str] = {}
    for kind, entry in _parse_uploads(settings):
        name, path = entry["name"], _resolve_path(entry["path"])
        _add_file(
            files,
            name,
            _extract_archive(path, f"{scratch_directory}/archive-{len(files)}") if kind == "archive" else path,
        )
    return files


def build_task_arguments(settings: Mapping[str, Any], files: dict[str, str]) -> Iterator[str]:
    """The pass-through and file arguments. Adds the latter's files to `files`."""
    for argument in settings["extra_args"]:
        if isinstance(argument, str):
            yield argument
            continue
        path = _resolve_path(expand_path(argument["path"]))
        # A side file would shadow another file of the same name, such as a script that a step runs.
        reserved_names = {name for name, other in files.items() if other != path}
        reserved_names |= {name for name in os.listdir() if os.path.realpath(name) != path}
        name = argument["name"] or name_uniquely(argument["path"], reserved_names, unhide=True)
        _add_file(files, name, path)
        yield name


def describe_uploads(settings: Mapping[str, Any], script: str, files: Mapping[str, str]) -> dict[str, str]:
    """The jobconf that lists the uploads as PATH#NAME. As in mrjob, directories count as archives."""
    archives = {
        entry["name"]: _resolve_path(entry["path"]) for kind, entry in _parse_uploads(settings) if kind != "file"
    }
    plain_files = {os.path.basename(script): script} | {name: files[name] for name in files.keys() - archives.keys()}
    return {
        f"mapreduce.job.cache.{kind}": ",".join(f"{path}#{name}" for name, path in sorted(paths.items()))
        for kind, paths in (("files", plain_files), ("archives", archives))
    }


def _parse_uploads(settings: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, str]]]:
    for kind in ("file", "dir", "archive"):
        for text in dict.fromkeys(combine_path_lists(settings.get(f"upload_{kind}s"))):
            yield kind, parse_legacy_hash_path(kind, text, must_name=f"upload_{kind}s")


def _add_file(files: dict[str, str], name: str, path: str) -> None:
    if files.setdefault(name, path) != path:
        raise UsageError(f'the job has two files named "{name}"; give one another name, as PATH#NAME')


def _resolve_path(path: str) -> str:
    with translate_os_errors(path):
        return os.path.realpath(path.removeprefix("file://"), strict=True)


def _extract_archive(path: str, directory: str) -> str:
    make_directory(directory)
    try:
        if tarfile.is_tarfile(path):
            with tarfile.open(path) as archive:
                archive.extractall(directory)
        else:
            shutil.unpack_archive(path, directory, "zip")
    except (OSError, tarfile.TarError) as error:
        raise JobError(f"{path}: cannot extract this as a tar or zip archive: {error}") from None
    for parent, _, names in os.walk(directory):
        for name in names:  # As in mrjob, since extracting a zip file loses the execute bits.
            if not os.path.islink(file := os.path.join(parent, name)):
                os.chmod(file, 0o700)
    return directory
