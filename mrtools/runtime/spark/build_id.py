"""Identifies a build of mrtools. The driver and its executors exchange pickles and pages, so theirs must match."""

import hashlib
import os
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import NamedTuple

import mrtools
from mrtools.errors import JobError


class BuildId(NamedTuple):
    version: str
    source_digest: str
    """Of the Python files, which include the kernels' sources."""
    platform: str
    kernel_digest: str
    """Of the extension modules for `platform`."""


@cache
def get_build_id() -> BuildId:
    platform = EXTENSION_SUFFIXES[0]
    return BuildId(mrtools.__version__, _hash_files("**/*.py"), platform, _hash_files(f"kernels/*{platform}"))


def check_executor_build(driver: BuildId, executor: BuildId) -> None:
    """Compiled kernels are compared only on the same platform, so that a cluster may mix architectures."""
    if driver.version != executor.version:
        difference = f"mrtools {executor.version}, but the driver has {driver.version}"
    elif driver.source_digest != executor.source_digest:
        difference = f"mrtools sources {executor.source_digest}, but the driver has {driver.source_digest}"
    elif driver.platform == executor.platform and driver.kernel_digest != executor.kernel_digest:
        difference = f"mrtools kernel build {executor.kernel_digest}, but the driver has {driver.kernel_digest}"
    else:
        return
    raise JobError(
        f"the executor on {os.uname().nodename} has {difference}; "
        "install the same wheel (make dist) on the driver and on every executor, or ship an environment"
    )


def _hash_files(pattern: str) -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(mrtools.__path__[0]).glob(pattern)):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:12]
