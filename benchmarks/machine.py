"""The hardware and versions behind a measurement."""

import os
import platform
import re
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path

PACKAGES = ["mrtools", "pyarrow", "duckdb", "polars", "dask", "pyspark", "mrjob", "madoop"]
PROGRAMS = {
    "GNU sort": "sort --version",
    "mawk": "mawk -W version",
    "datamash": "datamash --version",
    "Miller": "mlr --version",
    "Java": "java --version",
}


def describe_machine() -> dict[str, str]:
    versions = [f"Python {platform.python_version()}"]
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    for name, command in PROGRAMS.items():
        if number := re.search(r"\d+(\.\d+)+", subprocess.getoutput(command)):
            versions.append(f"{name} {number[0]}")
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = f"{len(os.sched_getaffinity(0))} CPUs of {model[1] if model else platform.machine()}"
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return {"Hardware": f"{cores}, {memory:.0f} GiB, {platform.system()}", "Versions": ", ".join(versions)}
