"""A Python job forks once per task, so a module that tasks import lazily would be imported once per task."""

from collections import Counter

import pytest

JOB = """
import os, sys

def report_import(event, arguments, driver_pid=os.getpid()):
    # An extension module raises the event a second time, with its file name.
    if event == "import" and not arguments[1] and os.getpid() != driver_pid:
        os.write(2, f"a task imported {arguments[0]}\\n".encode())

sys.addaudithook(report_import)

def mapper(line):
    yield line[:2], int(line)
"""
COMBINER = "def combiner(key, values): yield key, sum(map(int, values))\n"
REDUCER = COMBINER.replace("combiner", "reducer")


@pytest.mark.parametrize(
    ("definitions", "options"),
    [
        ("", "--map-only"),
        ("reducer = 'sum'", "--stats stats --timeout 60"),
        ("reducer = 'median'", "-k 1,2n --cache cache"),
        (COMBINER + REDUCER, "-S 64K -p 2 --output-dir out"),
        ("", "-c cat -r cat"),
    ],
    ids=["map only", "hash aggregate", "cache", "python reducer", "programs"],
)
def test_module_is_imported_by_at_most_one_task(bash, tmp_path, definitions, options):
    (tmp_path / "job.py").write_text(JOB + definitions)
    result = bash(f"seq 5000 >in; mr-run -j 1 -f job.py --split-size 8K {options} in")
    imports = Counter(result.err.splitlines())
    assert result.status == 0
    assert [line for line, count in imports.items() if count > 1] == []
