"""`mrtools.run_job`, as a user's test would call it."""

import random
import subprocess
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pytest

import mrtools
from mrtools import Step, context

EXAMPLES = Path(__file__).parents[2] / "examples"


def import_file(path):
    spec = spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


@pytest.fixture
def text_path(tmp_path):
    (path := tmp_path / "in").write_text("a b a\n")
    return path


@pytest.mark.parametrize("load_job", [str, import_file])
def test_job_file_or_module(text_path, load_job):
    before = sys.stdout, random.seed, list(sys.path), sys.dont_write_bytecode
    result = mrtools.run_job(load_job(EXAMPLES / "wordcount.py"), [text_path])
    assert list(result.records(value=int)) == [("a", 2), ("b", 1)]
    assert (sys.stdout, random.seed, sys.path, sys.dont_write_bytecode) == before


def test_steps_with_params_and_counters(text_path, tmp_path):
    def map_words(line):
        context.count("lines")
        return [(word, context.params["weight"]) for word in line.split()]

    (scratch_directory := tmp_path / "scratch").mkdir()
    steps = [Step(mapper=map_words, reducer="sum")]
    result = mrtools.run_job(steps, text_path, {"weight": 5}, temp_directory=scratch_directory)
    assert (dict(result.records(value=int)), result.counters, context.params) == ({"a": 10, "b": 5}, {"lines": 1}, {})
    del result
    assert list(scratch_directory.iterdir()) == []


def test_step_reads_a_table(tmp_path):
    (path := tmp_path / "in").write_text('city,cost\n"Oslo, N",2\n"Oslo, N",3\n')
    step = Step(mapper=lambda row: [(row["city"], row["cost"])], reducer="sum", format="csv")
    assert list(mrtools.run_job(step, path).records(value=int)) == [("Oslo, N", 5)]


def test_failure_names_the_line(text_path):
    with pytest.raises(mrtools.JobError, match="in:1: ZeroDivisionError"):
        mrtools.run_job(Step(mapper=lambda line: 1 / 0), text_path)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_example_jobs_can_be_imported(path):
    assert {"mapper", "steps"} & vars(import_file(path)).keys()


def test_importing_the_package_loads_no_engine():
    program = "import sys, mrtools; print(*sorted(name for name in sys.modules if name.startswith('mrtools')))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "mrtools mrtools.context\n"
