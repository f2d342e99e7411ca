"""User Python starts each task from the state that loading left, and its files are flushed at exit."""

import gzip
import json
import zipfile

import pytest

pytestmark = pytest.mark.fork_server

COUNTING_JOB = """
import itertools
mapped, reduced = itertools.count(), itertools.count()
def mapper(line):
    yield line, next(mapped)
def reducer(key, values):
    yield key, ",".join(values), next(reduced)
"""
DISTINCT_JOB = """
seen = set()
def mapper(line):
    if line not in seen:
        seen.add(line)
        yield "distinct", 1
reducer = "sum"
"""


def count_tasks(tmp_path):
    phases = json.loads((tmp_path / "stats.json").read_text())["steps"][-1]["phases"]
    return phases["map"]["tasks"], phases["reduce"]["tasks"]


@pytest.mark.parametrize("inputs", ["-j 4 a b", "--cache cache a b", "<(cat a) <(gzip <b)"])
def test_small_inputs_are_one_task(bash, tmp_path, inputs):
    (tmp_path / "job.py").write_text(DISTINCT_JOB)
    script = f"seq 20000 | awk '{{print $1 % 50}}' | tee a >b; mr-run -f job.py --stats stats.json {inputs}"
    assert bash(script).ok() == b"distinct\t50\n"
    assert count_tasks(tmp_path) == (1, 1)


def test_task_boundaries_depend_only_on_input_and_split_size(bash, tmp_path):
    (tmp_path / "job.py").write_text(COUNTING_JOB)
    command = "seq 60000 >in; mr-run -f job.py --split-size 100K --stats stats.json in"
    expected = bash(f"{command} -j 1").ok()
    assert bash(f"{command} -j 3 -S 8M --cache cache").ok() == expected
    assert count_tasks(tmp_path) == (4, 4)
    rows = [line.split(b"\t") for line in expected.splitlines()]
    assert [sum(row[column] == b"0" for row in rows) for column in (1, 2)] == [4, 4]
    assert max(int(row[2]) for row in rows) < 20000  # The ranges are balanced.


def test_later_step_ignores_task_boundaries_of_built_in_reducer(bash, tmp_path):
    steps = "del reducer\nsteps = [Step(reducer='count'), Step(mapper=mapper)]"
    (tmp_path / "job.py").write_text(COUNTING_JOB.replace("line, next", "line.split()[0], next") + steps)
    command = "seq 100000 >in; mr-run -f job.py --split-size 300K in"
    assert bash(f"{command} -j 1").ok() == bash(f"{command} -j 3").ok()


def test_task_starts_with_loaded_file_offset_and_random_seed(bash, tmp_path):
    job = "import random\nrandom.seed(1)\nfile = open('data')\n"
    (tmp_path / "job.py").write_text(job + "def mapper(line): yield file.read(), random.randrange(1000)")
    script = "printf x >data; seq 3 >in; mr-run -f job.py --split-size 2 in"
    assert bash(script).ok() == b"x\t137\n" * 3


@pytest.mark.parametrize("command", ["mr-map", "mr-run -j 2 --split-size 2"])
def test_open_file_is_flushed_once_and_exit_handler_runs_once(bash, tmp_path, command):
    (tmp_path / "job.py").write_text(
        "import atexit\nlog = open('log', 'w')\nprint('loaded', file=log)\natexit.register(print, 'exit', file=log)\n"
        "def mapper(line): print(line, file=log)"
    )
    first, *middle, last = bash(f"seq 3 >in; {command} -f job.py in; cat log").ok().split()
    assert (first, sorted(middle), last) == (b"loaded", [b"1", b"2", b"3"], b"exit")


def test_files_and_exit_handlers_of_a_task_are_finalized(bash, tmp_path):
    (tmp_path / "job.py").write_text(
        "import atexit, gzip, os, zipfile\nfiles = []\ndef reducer(key, values):\n"
        "    files.extend([gzip.open('out.gz', 'wt'), zipfile.ZipFile('out.zip', 'w')])\n"
        "    files[0].write(key)\n    files[1].writestr('member', key)\n    atexit.register(os.mkdir, 'exited')\n"
    )
    bash("echo a | mr-run -f job.py").ok()
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()) == b"a"
    assert zipfile.Path(tmp_path / "out.zip", "member").read_text() == "a"
    assert (tmp_path / "exited").is_dir()


def test_file_is_flushed_when_the_job_fails(bash, tmp_path):
    (tmp_path / "job.py").write_text("log = open('log', 'w')\ndef mapper(line): log.write(line); 1 / 0")
    assert bash("echo a | mr-run -f job.py").status == 1
    assert (tmp_path / "log").read_text() == "a"


@pytest.mark.parametrize(
    ("command", "file", "message"),
    [
        ("mr-map", "open('/dev/full', 'w')", "/dev/full: No space"),
        ("mr-run", "gzip.open('x.gz', 'wt')", "x.gz: a task"),
    ],
)
def test_lost_write_is_a_failure(bash, tmp_path, command, file, message):
    (tmp_path / "job.py").write_text(f"import gzip\nlog = {file}\ndef mapper(line): print(line, file=log)")
    result = bash(f"echo a | {command} -f job.py")
    assert (result.status, message in result.err) == (1, True), result.err


def test_deprecation_warning_from_our_modules_is_an_error_in_subprocesses(bash):
    code = "import warnings; warnings.warn_explicit('old', DeprecationWarning, 'x.py', 1, 'mrtools.runtime.task')"
    assert bash(f'python -c "{code}"').status == 1


@pytest.mark.parametrize(
    "command",
    [
        "mr-map -e 'line if line < \"3\" else os._exit(0)' >out",
        "mr-map -e 'os._exit(0)' | mr-shuffle",
        'mr-reduce -e \'os.execvp("true", ["true"])\' -o out',
        "mr-combine -f job.py >out",
        "mr-run -f job.py >out",
    ],
)
def test_exit_with_status_zero_from_user_code_is_a_failure(bash, tmp_path, command):
    (tmp_path / "job.py").write_text("import os\nos._exit(0)\n")
    result = bash(f"seq 5 >in; <in {command}")
    assert result.status == 1
    assert "user code ended the process with status 0" in result.err


@pytest.mark.parametrize(("combiner", "task_count"), [("None", 5), ("reducer", 3)])
def test_python_combiner_gets_larger_splits(bash, tmp_path, combiner, task_count):
    (tmp_path / "job.py").write_text(f"def reducer(key, values): yield key, 1\ncombiner = {combiner}\n")
    (tmp_path / "in").write_text(("k\t" + "x" * 997 + "\n") * 10_000)
    assert bash("mr-run -f job.py --stats stats.json in").ok() == b"k\t1\n"
    assert count_tasks(tmp_path)[0] == task_count
