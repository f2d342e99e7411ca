"""Saved results: JSON, which later runs read, and CSV, with one row per target."""

import csv
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from .cases import Suite
from .evaluation import Check, evaluate_case, evaluate_means

_CSV_COLUMNS = [
    *("suite", "case", "input_bytes", "seconds", "cpu_seconds"),
    *("metric", "value", "target", "is_met", "fastest_peer", "peer_seconds", "detail"),
]


def load_results(path: Path) -> dict:
    """Return the results by suite and case, and the description of the machine."""
    return json.loads(path.read_text()) if path.exists() else {}


def save_results(path: Path, saved: dict, suites: Sequence[Suite]) -> None:
    """Write the JSON file `path`, and a CSV file beside it."""
    staging_path = path.with_suffix(".tmp")
    staging_path.write_text(json.dumps(saved, indent=1))
    staging_path.replace(path)
    write_csv(path.with_suffix(".csv"), saved, suites)


def write_csv(path: Path, saved: dict, suites: Sequence[Suite]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, _CSV_COLUMNS, lineterminator="\n")
        writer.writeheader()
        for suite in suites:
            for row in _build_rows(suite, saved.get(suite.name, {})):
                cells = {name: round(cell, 3) if isinstance(cell, float) else cell for name, cell in row.items()}
                writer.writerow({"suite": suite.name} | cells)


def _build_rows(suite: Suite, results: dict) -> Iterator[dict]:
    for case in suite.cases:
        if result := results.get(case.name):
            timing = {name: result.get("mrtools", {}).get(name) for name in ("seconds", "cpu_seconds")}
            for check in evaluate_case(case, result):
                yield {"case": case.name, "input_bytes": result["bytes"]} | timing | _build_check_cells(check)
    for title, check in evaluate_means(suite, results):
        yield {"case": title} | _build_check_cells(check)


def _build_check_cells(check: Check) -> dict:
    fastest_peer, peer_seconds = check.find_fastest_peer()
    cells = {name: getattr(check, name) for name in ("metric", "value", "target", "is_met", "detail")}
    return cells | {"fastest_peer": fastest_peer, "peer_seconds": peer_seconds}
