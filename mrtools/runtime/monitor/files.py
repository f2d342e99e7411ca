"""The `--stats` and `--report` files. Each is replaced atomically."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
lazy import json

from mrtools.errors import JobError, describe_error
from mrtools.storage.output import is_descriptor_path, open_output
lazy from mrtools.runtime.monitor.report import render_report

type Stats = Mapping[str, Any]

_STATS_PREFIX = '{\n "version"'
_REPORT_PREFIX = (
    '<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="mrtools">'
)


def is_monitor_file(path: str) -> bool:
    """Whether the regular file `path` contains the statistics or the report of an earlier run."""
    with suppress(OSError), open(path, errors="replace") as file:
        return file.read(len(_REPORT_PREFIX)).startswith((_STATS_PREFIX, _REPORT_PREFIX))
    return False


class _MonitorFile(NamedTuple):
    path: str
    render: Callable[[Stats], str]

    @property
    def is_replaceable(self) -> bool:
        """False for a stream, which must receive only one document."""
        path = self.path
        return not is_descriptor_path(path) and (
            os.path.isfile(path) or os.path.isdir(path) or not os.path.exists(path)
        )

    def write_stats(self, stats: Stats) -> None:
        text = (self.render(stats) + "\n").encode(errors="backslashreplace")
        with open_output(self.path) as write:
            write(text)


class MonitorFiles:
    def __init__(self, stats_path: str | None, report_path: str | None) -> None:
        """Resolves the lazy imports, since the final write may happen in a signal handler."""
        self._report = _MonitorFile(report_path, render_report) if report_path else None
        self._files = [self._report] if self._report else []
        if stats_path:
            self._files.append(_MonitorFile(stats_path, partial(json.dumps, indent=1, default=str)))

    def write_initial(self, stats: Stats) -> None:
        """Fail before any work if a file cannot be written. After `kill -9`, both keep the status "running"."""
        for file in self._files:
            if file.is_replaceable:
                file.write_stats(stats)

    def update_report(self, stats: Stats) -> None:
        if self._report and self._report.is_replaceable:
            self._report.write_stats(stats)

    def write_final(self, stats: Stats) -> Iterator[str]:
        """Yield an error message for each file that could not be written."""
        for file in self._files:
            try:
                file.write_stats(stats)
            except (JobError, OSError) as error:
                yield describe_error(error)

    def can_replace_files(self) -> bool:
        """Whether each file is missing or an earlier run's, for use before they are known not to be inputs."""
        return all(
            file.is_replaceable and (not os.path.exists(file.path) or is_monitor_file(file.path))
            for file in self._files
        )

    def has_other_data(self) -> bool:
        """Whether writing the files would destroy anything other than an earlier run's statistics or report."""
        paths = (file.path for file in self._files if file.is_replaceable and os.path.isfile(file.path))
        return any(os.path.getsize(path) and not is_monitor_file(path) for path in paths)
