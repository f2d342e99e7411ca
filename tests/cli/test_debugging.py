"""mr-run --pdb and --stop-after."""

import pytest

pytestmark = pytest.mark.fork_server

STEPS = """
def split_words(line):
    for word in line.split():
        yield word, 1

def swap(line):
    word, count = line.split()
    yield count, word

STEPS = [Step(mapper=split_words, reducer="sum"), Step(mapper=swap, reducer="collapse")]
"""
LISTED, GENERATED = f"{STEPS}steps = STEPS\n", f"{STEPS}def steps():\n    for step in STEPS:\n        yield step\n"


@pytest.fixture(autouse=True)
def _write_input(tmp_path):
    (tmp_path / "in").write_text("a b a\nc\n")


@pytest.mark.parametrize("source", [LISTED, GENERATED], ids=["listed", "generated"])
def test_stop_after_prints_the_output_of_that_step(bash, tmp_path, source):
    (tmp_path / "job.py").write_text(source)
    assert bash("mr-run -f job.py --stop-after 1 in").ok() == b"a\t2\nb\t1\nc\t1\n"
    assert bash("mr-run -f job.py --stop-after 2 --pdb in").ok() == b"1\tb,c\n2\ta\n"
    result = bash("mr-run -f job.py --stop-after 3 in")
    assert result.status == 2
    assert "the job has only 2 steps" in result.err


def test_breakpoint_reads_commands_and_keeps_the_output_clean(bash, tmp_path):
    (tmp_path / "job.py").write_text(
        "def mapper(line):\n    if line == 'c':\n        breakpoint()\n    yield line, 1\n"
    )
    result = bash("mr-run -f job.py --pdb in", "p line * 3\ncontinue\n")
    assert (result.status, result.out) == (0, b"a b a\t1\nc\t1\n")
    assert "'ccc'" in result.err


def test_exception_opens_the_debugger_in_the_failing_frame(bash, tmp_path):
    (tmp_path / "job.py").write_text(
        "def reducer(key, values):\n    divisor = len(key) - 1\n    yield key, 1 / divisor\n"
    )
    result = bash("mr-run -f job.py --pdb -o out in", "p ('frame', key, divisor)\nquit\n")
    assert result.status == 1
    assert "('frame', 'c', 0)" in result.err
    assert not (tmp_path / "out").exists()
