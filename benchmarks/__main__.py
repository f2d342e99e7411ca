"""Benchmark mrtools against its peers, and print Markdown tables of whole-process wall time.

Results are also saved as JSON and CSV. Exits 1 if a command fails or outputs differ. A missed target is only reported.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from . import markdown
from .cases import Suite
from .headlines import list_headlines
from .machine import describe_machine
from .results import load_results, save_results, write_csv
from .runner import PROJECT_DIRECTORY, BenchmarkRunner, build_environment, generate_inputs
from .suites import DEFAULT_SUITE_NAMES, SUITES

# matplotlib is slow to import, and would share pages with the commands.
lazy from .plot import draw_speedups  # isort: skip


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add_option, add_mode = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    names_help = f"suites, substrings of SUITE/CASE, or all (default: {' '.join(DEFAULT_SUITE_NAMES)})"
    add_option("names", nargs="*", default=DEFAULT_SUITE_NAMES, help=names_help)
    add_option("--scale", type=float, default=1.0, help="multiply the input sizes; results are saved per scale")
    add_option("--seed", type=int, default=0, help="the seed of the generated inputs; results are saved per seed")
    add_option("--runs", type=int, help="take the best of this many runs (default: 3 for most cases)")
    add_option("--repeat-timeout", type=float, metavar="SECONDS", help="stop repeating a command (default: mostly 3)")
    add_option("--timeout", type=float, default=900, metavar="SECONDS", help="kill a command (default: 900)")
    directory_help = "where inputs and results are kept (default: build/benchmarks)"
    add_option("--directory", type=Path, default=PROJECT_DIRECTORY / "build" / "benchmarks", help=directory_help)
    add_mode("--mrtools-only", action="store_true", help="compare with the peers' saved times and digests")
    add_mode("--peers-only", action="store_true", help="save the peers' times and digests")
    add_mode("--generate", action="store_true", help="only generate the inputs")
    add_mode("--list", action="store_true", help="only print the cases and their commands")
    add_mode("--report", action="store_true", help="print the main results, and write docs/performance.csv and .svg")
    options = parser.parse_args()
    if unknown := [name for name in options.names if not select_suites([name])]:
        parser.error(f"no case matches {', '.join(unknown)}; try --list all")
    options.directory = options.directory.resolve()
    variant = f"scale-{options.scale:g}-seed-{options.seed}"
    options.input_directory = options.directory / f"inputs-{variant}"
    options.results_path = options.directory / f"results-{variant}.json"
    return options


def select_suites(names: list[str]) -> list[Suite]:
    substrings = [name for name in names if name not in {suite.name for suite in SUITES}]

    def filter_cases(suite: Suite) -> Suite:
        if suite.name in names or "all" in names:
            return suite
        cases = [case for case in suite.cases if any(text in f"{suite.name}/{case.name}" for text in substrings)]
        return replace(suite, cases=cases)

    return [suite for suite in map(filter_cases, SUITES) if suite.cases]


def run_suite(suite: Suite, runner: BenchmarkRunner, saved: dict, options: argparse.Namespace) -> list[str]:
    """Print and save each result as it arrives, and return the names of the cases that failed."""
    results, saved_results = {}, saved.setdefault(suite.name, {})
    repeat_timeout = suite.repeat_timeout if options.repeat_timeout is None else options.repeat_timeout
    with suite.setup() as variables:
        print(markdown.format_heading(suite), flush=True)
        for case in suite.cases:
            run_count = options.runs or case.run_count or suite.run_count
            case_runner = replace(
                runner, env=runner.env | variables, run_count=run_count, repeat_timeout=repeat_timeout
            )
            result = results[case.name] = saved_results[case.name] = case_runner.run_case(
                case,
                saved_results.get(case.name, {}),
                runs_mrtools=not options.peers_only,
                runs_peers=not options.mrtools_only,
            )
            save_results(options.results_path, saved, SUITES)
            for row in markdown.format_case_rows(case, result):
                print(row, flush=True)
            if "error" in result:
                print(f"{suite.name}/{case.name}: {result['error']}", file=sys.stderr)
    for row in markdown.format_mean_rows(suite, results):
        print(row)
    return [f"{suite.name}/{name}" for name, result in results.items() if "error" in result]


def run_suites(suites: list[Suite], options: argparse.Namespace) -> None:
    input_names = [name for suite in suites for case in suite.cases for name in case.inputs]
    generate_inputs(options.input_directory, input_names, options.scale, options.seed)
    if options.generate:
        return
    saved = load_results(options.results_path) | {"machine": describe_machine()}
    with TemporaryDirectory(dir="/dev/shm") as outputs, TemporaryDirectory(dir=options.directory) as scratch:
        env = build_environment(Path(scratch), options.scale)
        runner = BenchmarkRunner(options.input_directory, Path(outputs, "run"), env, options.timeout)
        failed = [name for suite in suites for name in run_suite(suite, runner, saved, options)]
    print(f"\nSaved to {options.results_path.with_suffix('.csv')}", file=sys.stderr)
    if failed:
        sys.exit(f"FAILED: {' '.join(failed)}")


def print_cases(suites: list[Suite]) -> None:
    for suite in suites:
        for case in suite.cases:
            print(f"{suite.name}/{case.name}\n    mrtools: {case.command}")
            for peer in case.peers:
                print(f"    {peer.name}: {peer.variants[0]}")


def print_report(results_path: Path) -> None:
    if not (saved := load_results(results_path)):
        sys.exit(f"{results_path} does not exist; run the benchmarks with this --scale and --seed first")
    headlines = [*list_headlines(SUITES, saved)]
    print(*markdown.format_report(headlines, saved["machine"]), sep="\n")
    write_csv(PROJECT_DIRECTORY / "docs" / "performance.csv", saved, SUITES)
    draw_speedups(headlines, PROJECT_DIRECTORY / "docs" / "performance.svg")


def main() -> None:
    options = parse_options()
    if options.report:
        print_report(options.results_path)
    elif options.list:
        print_cases(select_suites(options.names))
    else:
        run_suites(select_suites(options.names), options)


if __name__ == "__main__":
    main()
