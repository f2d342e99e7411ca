"""The entries of input and output directories, by Hadoop's conventions."""

import os
import re
from collections.abc import Iterable

from mrtools.errors import JobError

HIDDEN_PREFIXES = (".", "_")
SUCCESS_MARKER = "_SUCCESS"
_JOB_OUTPUT_ENTRY = r"([^/]*=[^/]*/)*\.?(part-(\w-)?\d{5,}(\.(gz|bz2|xz|zst))?|_SUCCESS)(\.crc)?"
# What Hadoop and Spark write beside no data, for an empty result.
_METADATA_ENTRY = r"_SUCCESS|_(common_)?metadata|_(started|committed)_\d+|\..*\.crc"


def check_no_hidden_data(name: str, relative_paths: Iterable[str]) -> None:
    """For an input directory that has no visible file, with its non-empty hidden ones."""
    for path in relative_paths:
        if not re.fullmatch(_METADATA_ENTRY, path.rpartition("/")[2]):
            raise JobError(
                f'{name}: every file is hidden, such as "{path}", so the input would be empty; '
                "name the files themselves, since a directory's entries that start with . or _ are skipped"
            )


def format_part_name(partition: int) -> str:
    return f"part-{partition:05}"


def list_entries(directory: str) -> list[str]:
    """The relative names in a local output directory and its NAME=VALUE directories. Another directory's ends in /."""
    names = []
    for entry in list(os.scandir(directory)):
        if "=" in entry.name and entry.is_dir(follow_symlinks=False):
            names += [f"{entry.name}/{name}" for name in list_entries(entry.path)]
        else:
            names.append(entry.name + "/" * entry.is_dir())
    return names


def check_replaceable(name: str, entries: list[str], allows_incomplete: bool = False) -> None:
    """Fail unless the directory `name` is empty, or contains only a job's parts and _SUCCESS."""
    if unexpected := [entry for entry in entries if not re.fullmatch(_JOB_OUTPUT_ENTRY, entry)]:
        cause = f'unexpected entry "{min(unexpected)}"'
    elif entries and SUCCESS_MARKER not in entries and not allows_incomplete:
        cause = f"it has no {SUCCESS_MARKER} from an earlier job"
    else:
        return
    raise JobError(f"cannot replace --output-dir {name}: {cause}; name another directory, or remove it")
