"""Fuzzes the parsers of mrtools. An input must give the right answer or a JobError.

By default the kernels run uncompiled, where their branches guide the fuzzer and every index is checked. A second run
with --compiled starts from that corpus, and finds what only C does, such as integer overflow.
"""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from tests.fuzz.fuzzer import BranchCoverage, run_fuzz_target
from tests.kernels.conftest import SourceFinder


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", help="default: all")
    parser.add_argument("--seconds", type=float, default=15, help="CPU time for each target")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--compiled", action="store_true")
    parser.add_argument("--directory", type=Path, default=Path("build/fuzz"), help="for the corpus and the findings")
    options = parser.parse_args()
    if not options.compiled:
        sys.meta_path.insert(0, SourceFinder)
    targets = import_module("tests.fuzz.targets").TARGETS
    if unknown := set(options.targets) - targets.keys():
        parser.error(f"unknown target {min(unknown)}; choose from: {' '.join(targets)}")
    coverage, total = BranchCoverage(), 0
    for name in options.targets or targets:
        directory = options.directory.resolve() / name
        input_count, finding_count = run_fuzz_target(targets[name], directory, coverage, options.seconds, options.seed)
        print(
            f"{name}: {input_count} inputs, {coverage.count} lines and branches, {finding_count} findings", flush=True
        )
        total += finding_count
    sys.exit(total > 0)


main()
