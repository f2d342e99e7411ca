"""Results as Markdown tables."""

from collections.abc import Iterator, Sequence

from .cases import BenchmarkCase, Suite
from .evaluation import Check, evaluate_case, evaluate_means
from .headlines import Headline


def format_heading(suite: Suite) -> str:
    header = _format_row("Case", "Input", "mrtools", "Against", "Result", "Target", "Met")
    return f"\n### {suite.name}\n\n{header}\n|---|--:|--:|---|--:|--:|---|"


def format_case_rows(case: BenchmarkCase, result: dict) -> Iterator[str]:
    first_cells = case.name, _format_size(result["bytes"]), _format_timing(result.get("mrtools"))
    for check in evaluate_case(case, result):
        yield _format_row(*first_cells, *_format_check(check))
        first_cells = "", "", ""


def format_mean_rows(suite: Suite, results: dict) -> Iterator[str]:
    for title, check in evaluate_means(suite, results):
        yield _format_row(title, "", "", *_format_check(check))


def format_report(headlines: Sequence[Headline], machine: dict[str, str]) -> Iterator[str]:
    yield _format_row("Workload", "Input", "mrtools", "Times as fast as")
    yield "|---|--:|--:|---|"
    for description, result, speedups in headlines:
        ratios = "; ".join(f"{peer} {speedup:.1f}" for peer, speedup in speedups)
        yield _format_row(description, _format_size(result["bytes"]), _format_timing(result.get("mrtools")), ratios)
    yield ""
    yield from (f"- {topic}: {text}" for topic, text in machine.items())


def _format_row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _format_check(check: Check) -> tuple[str, str, str, str]:
    peers = ", ".join(f"{name} {_format_timing(timing)}" for name, timing in (check.peer_timings or {}).items())
    verdict = "**FAILED**" if check.metric == "error" else {None: "", True: "yes", False: "**no**"}[check.is_met]
    value, target = (_format_value(check.metric, number) for number in (check.value, check.target))
    return peers or check.detail, value, target, verdict


def _format_value(metric: str, value: float | None) -> str:
    if value is None:
        return ""
    match metric:
        case "seconds":
            return f"{value * 1000:.0f} ms" if value < 0.1 else f"{value:.2f} s"
        case "lines_per_second":
            return f"{value / 1e6:.1f} M lines/s"
        case "peak_mb":
            return f"{value:.0f} MB"
        case "serial_fraction":
            return f"{value:.1%}"
    return f"{round(value, 2):g}x"


def _format_timing(timing: dict | None) -> str:
    if not timing:
        return "not run"
    return f"skipped ({timing['skipped']})" if "skipped" in timing else _format_value("seconds", timing["seconds"])


def _format_size(size: int) -> str:
    return f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{size / 1e3:.0f} KB" if size else ""
