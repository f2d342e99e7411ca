"""`--report`: a run's statistics as one self-contained HTML page, with no script and no external resource."""

import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mrtools.runtime.monitor.step_graph import compute_step_layout

type Record = Mapping[str, Any]

# Includes the bidirectional overrides, which could make one key look like another.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class _Attempt(NamedTuple):
    title: str
    record: Record
    seconds: float


def render_report(stats: Record) -> str:
    attempts = list(_list_attempts(stats))
    attempts_by_worker: defaultdict[str, list[_Attempt]] = defaultdict(list)
    for attempt in attempts:
        attempts_by_worker[str(attempt.record["worker"])].append(attempt)
    start_time = datetime.fromisoformat(stats["started"])
    return _TEMPLATE.render(
        stats,
        stylesheet=_STYLESHEET,
        phases=[(name, phase) for step in stats["steps"] for name, phase in step["phases"].items()],
        graph=compute_step_layout(stats["steps"]),
        attempts=attempts,
        attempts_by_worker=sorted(attempts_by_worker.items(), key=lambda item: (len(item[0]), item[0])),
        start_time=start_time,
        end_time=start_time + timedelta(seconds=stats["seconds"]),
    )


def _list_attempts(stats: Record) -> Iterator[_Attempt]:
    for step in stats["steps"]:
        prefix = f"step {step['step']}, " * (len(stats["steps"]) > 1)
        for record in step["attempts"]:
            title = f"{prefix}{record['task']}, attempt {record['attempt'] + 1}: {record['input']}"
            end = stats["seconds"] if record["end"] is None else record["end"]
            yield _Attempt(title, record, end - record["start"])


def _compute_part_sizes(step: Record) -> list[tuple[str, int]]:
    """The name and size in bytes of each output part."""
    sizes: Counter[str] = Counter()
    for partition in step["partitions"]:
        sizes.update(partition["bytes_out"])
    return [(f"part-{part:0>5}" if part.isdigit() else part, size) for part, size in sizes.items()]


def _format_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} PB"


def _format_duration(seconds: float) -> str:
    return f"{round(seconds, 2):.3g} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))


def _escape_control_characters(value: Any) -> Any:
    """Applied to every expression before HTML escaping. A `Markup` value keeps its type."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], value) if type(value) is str else value


_ENVIRONMENT = Environment(
    loader=FileSystemLoader(os.path.dirname(__file__)),
    autoescape=True,
    finalize=_escape_control_characters,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters.update(
    format_size=_format_size,
    format_duration=_format_duration,
    format_count=lambda count: f"{count:,}",
    format_percent=lambda part, total: f"{100 * part / (total or 1):.2f}%",
    format_time=lambda time: f"{time:%Y-%m-%d %H:%M:%S %z}",
    format_command=shlex.join,
    select_pairs=lambda records, first, second: [(record[first], record[second]) for record in records],
    sum_part_sizes=_compute_part_sizes,
)
# Loaded at import, since the final report may be rendered in a signal handler.
_TEMPLATE = _ENVIRONMENT.get_template("report.html")
_STYLESHEET = _ENVIRONMENT.get_template("report.css").render()
