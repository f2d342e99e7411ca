"""The Spark engine's configuration. Import this module before the job is loaded."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from mrtools.config import Resources
from mrtools.errors import UsageError
from mrtools.storage.urls import is_url

# The driver's memory says nothing about an executor's. This fits beside Spark's default heap in a small container.
DEFAULT_TASK_MEMORY = 512 << 20
_OPTION_BY_PROPERTY = frozendict({"spark.master": "--spark", "spark.task.maxFailures": "--attempts"})
_INITIAL_IMPORT_PATH = Counter(sys.path)


class SparkConfig(NamedTuple):
    master: str
    application_name: str
    properties: Mapping[str, str] = frozendict()
    max_attempts: int = 1
    timeout: float | None = None
    speculates: bool = False
    scratch: str | None = None
    """The value of -T: a directory or a URL."""
    output: str | None = None
    """The value of -o or --output-dir: a path or a URL."""


def check_spark_options(uses_cache: bool, worker_count: int | None) -> None:
    if uses_cache:
        raise UsageError("--cache keeps map tasks on this machine's disk, so it cannot be used with --spark")
    if worker_count:
        raise UsageError("-j cannot be used with --spark; use --spark 'local[N]', or --spark-conf spark.cores.max=N")


def choose_spark_resources(memory: int | None, scratch: str | None) -> Resources:
    """One task's memory, and the driver's scratch space."""
    return Resources.from_options(1, memory or DEFAULT_TASK_MEMORY, None if scratch and is_url(scratch) else scratch)


def parse_spark_properties(settings: Iterable[str]) -> Mapping[str, str]:
    """Parse the values of --spark-conf."""
    properties = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not (equals and name.startswith("spark.")):
            raise UsageError(f"--spark-conf {setting}: expected NAME=VALUE, as in spark.executor.memory=2g")
        if name in _OPTION_BY_PROPERTY:
            raise UsageError(f"--spark-conf {name}: set this with {_OPTION_BY_PROPERTY[name]}")
        properties[name] = value
    return frozendict(properties)


def get_job_import_directories() -> list[str]:
    """The directories that loading the job added to `sys.path`."""
    return [os.path.abspath(directory) for directory in Counter(sys.path) - _INITIAL_IMPORT_PATH]
