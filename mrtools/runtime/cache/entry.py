"""A cache entry: a directory with the files of one finished map task, and a manifest.

The manifest has a checksum, and holds the digest of each file, of each Python module that the task had loaded, and of
everything that its Python code read. A corrupt or stale entry is thus a miss, and no write needs fsync. The checksum
includes the entry's name, which covers the code and kernels of mrtools, so no other build ever decodes the manifest.
"""

import marshal
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache

import xxhash
from msgspec import DecodeError, Struct, msgpack

from mrtools.operators.dependencies.access_log import Access, is_current
from mrtools.operators.dependencies.fingerprint import hash_path, hash_values
from mrtools.operators.dependencies.static_analysis import find_module_origin
from mrtools.planner.tasks import MapTask
from mrtools.runtime.monitor.stats import to_builtin_number
from mrtools.runtime.task import OutputSegment, TaskResult
from mrtools.shuffle.spill_file import IndexEntry, StoredRun
from mrtools.storage import cleanup
from mrtools.storage.split import Split

_MANIFEST_NAME = "manifest"
_CHECKSUM_BYTES = 16


class _Run(Struct):
    file_name: str
    end: int
    entries: list[IndexEntry]
    max_page_bytes: int


class _Segment(Struct):
    file_name: str
    split_name: str
    size: int | None
    start: int | None


class _Manifest(Struct, forbid_unknown_fields=True):
    """The user's paths and names are stored as bytes, since they need not be UTF-8."""

    file_digests: dict[str, str]
    modules: list[tuple[bytes, bytes, str]]
    """The top-level package, the file and the digest of each loaded module."""
    accesses: list[tuple[str, bytes, str]]
    runs: list[_Run]
    segments: list[_Segment]
    rejects_files: dict[str, str]
    counts: dict[str, dict[str, int]]
    marshalled_counters: bytes
    """User code may count under any key, and in integers of any size."""
    metrics: dict[str, int]
    hot_keys: dict[bytes, int]
    key_sample: dict[bytes, int]


def store_entry(directory: str, result: TaskResult, modules: Mapping[str, str], accesses: Iterable[Access]) -> None:
    """Create the entry `directory` atomically. Raises OSError if it cannot be written."""
    counters = {name: to_builtin_number(count) for name, count in result.counters.items()}
    try:
        marshalled_counters = marshal.dumps(counters)
    except ValueError:  # A counter of a user-defined type.
        return
    if marshal.loads(marshalled_counters) != counters:  # marshal turns a NumPy scalar key into bytes.
        return
    get_name = os.path.basename
    paths = {*result.rejects_files.values(), *(str(run.file) for run in result.runs)}
    paths |= {segment.split.path for segment in result.segments}
    imports = {(name.partition(".")[0], file) for name, file in modules.items()}
    manifest = _Manifest(
        {get_name(path): hash_path(path) for path in paths},
        [(os.fsencode(package), os.fsencode(file), _hash_module(package, file)) for package, file in imports],
        [(kind, os.fsencode(name), state) for kind, name, state in accesses],
        [_Run(get_name(str(run.file)), run.end, run.entries, run.max_page_bytes) for run in result.runs],
        [_Segment(get_name(split.path), split.name, split.size, split.start) for _, split in result.segments],
        {role: get_name(path) for role, path in result.rejects_files.items()},
        {role: dict(counts) for role, counts in result.counts.items()},
        marshalled_counters,
        dict(result.metrics),
        result.hot_keys,
        result.key_sample,
    )
    _write_entry(directory, paths, msgpack.encode(manifest))


def load_entry(directory: str, task: MapTask) -> TaskResult | None:
    """None unless the entry is intact and current. An invalid entry is removed."""
    if not os.path.lexists(directory):
        return None
    with suppress(OSError, DecodeError), open(f"{directory}/{_MANIFEST_NAME}", "rb") as file:
        checksum, encoded = file.read(_CHECKSUM_BYTES), file.read()
        if checksum == _compute_checksum(directory, encoded):
            manifest = msgpack.decode(encoded, type=_Manifest)
            if _is_valid(directory, manifest):
                return _restore_result(directory, task, manifest)
    cleanup.remove_path(directory)
    return None


@cache
def _hash_module(package: str, file: str) -> str:
    return hash_values(find_module_origin(package), hash_path(file))


def _compute_checksum(directory: str, encoded_manifest: bytes) -> bytes:
    return xxhash.xxh3_128_digest(os.fsencode(os.path.basename(directory)) + encoded_manifest)


def _write_entry(directory: str, paths: Iterable[str], encoded_manifest: bytes) -> None:
    staging_path = f"{directory}.{os.getpid()}"
    cleanup.remove_path(staging_path)
    with cleanup.defer_action(lambda: cleanup.remove_path(staging_path)):
        os.makedirs(staging_path, 0o700)
        for path in paths:
            try:
                os.link(path, f"{staging_path}/{os.path.basename(path)}")
            except OSError:  # The cache is on another file system.
                shutil.copy(path, staging_path)
        with open(f"{staging_path}/{_MANIFEST_NAME}", "wb") as file:
            file.write(_compute_checksum(directory, encoded_manifest) + encoded_manifest)
        with suppress(OSError):  # Another attempt of the task has already stored it.
            os.rename(staging_path, directory)


def _is_valid(directory: str, manifest: _Manifest) -> bool:
    return (
        all(
            _hash_module(os.fsdecode(package), os.fsdecode(file)) == digest
            for package, file, digest in manifest.modules
        )
        and is_current(Access(kind, os.fsdecode(name), state) for kind, name, state in manifest.accesses)
        and all(hash_path(f"{directory}/{name}") == digest for name, digest in manifest.file_digests.items())
    )


def _restore_result(directory: str, task: MapTask, manifest: _Manifest) -> TaskResult:
    splits = (
        Split(segment.split_name, f"{directory}/{segment.file_name}", segment.size, segment.start, first_line=None)
        for segment in manifest.segments
    )
    return TaskResult(
        task.name,
        "",  # The receiver must not remove the entry.
        [StoredRun(f"{directory}/{run.file_name}", run.end, run.entries, run.max_page_bytes) for run in manifest.runs],
        [OutputSegment(task.number, split) for split in splits],
        {role: f"{directory}/{name}" for role, name in manifest.rejects_files.items()},
        {role: Counter(counts) for role, counts in manifest.counts.items()},
        Counter(marshal.loads(manifest.marshalled_counters)),
        Counter(manifest.metrics | {"cached": 1, "peak_memory": 0}),
        manifest.hot_keys,
        manifest.key_sample,
    )
