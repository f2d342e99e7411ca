"""A plan runs without click or worker processes, and mr-run's output does not show whether it did."""

import os
import pty
import subprocess

import pytest

LIBRARY_USE = """
import gc, os, signal, sys
from mrtools.config import Resources
from mrtools.planner.stage_planner import plan_stage
from mrtools.planner.step import StageConfig, StepConfig, build_step_plan
from mrtools.runtime.in_process import InProcessRun
from mrtools.storage.inputs import find_inputs
from mrtools.storage.sink import Destination

def get_state():
    return gc.isenabled(), gc.get_threshold(), signal.getsignal(signal.SIGTERM), os.getcwd(), os.fstat(1).st_ino

state = get_state()
plan = build_step_plan(None, None, StageConfig.from_aggregates("reducer", "sum", (0,)), StepConfig())
with Destination("out").open_sink() as sink:
    InProcessRun(plan_stage(plan), [find_inputs(["in"])], Resources.from_options(2)).write_output(sink)
assert state == get_state() and "click" not in sys.modules
"""


def test_plan_runs_without_click_or_process_wide_changes(bash, tmp_path):
    (tmp_path / "in").write_text("b\t1\na\t2\nb\t3\n")
    assert bash("python - && cat out", LIBRARY_USE).ok() == b"a\t2\nb\t4\n"


@pytest.mark.parametrize(
    "arguments",
    ["-m mr-map -r 'mr-reduce --top 2'", "-k 2n", "-r 'mr-reduce -a median' -p 3", "-k 5", "-r 'mr-reduce -a sum:1'"],
)
def test_threads_and_tasks_give_the_same_output_and_errors(bash, tmp_path, arguments):
    (tmp_path / "in").write_text("".join(f"k{number % 7}\t{number}\n" for number in range(300)))
    script = f"mr-run {arguments} --output-dir out in {{}} && grep . out/*"
    # With several workers, the error is that of whichever task fails first.
    assert bash(script.format("")) == bash(script.format("--split-size 500 -j 1"))


def test_progress_bar_is_drawn_for_a_slow_stream(tmp_path, env):
    terminal, stderr = pty.openpty()
    command = ["mr-run", "--progress", "-o", "out"]
    with subprocess.Popen(command, cwd=tmp_path, env=env, stdin=subprocess.PIPE, stderr=stderr) as process:
        os.close(stderr)
        process.stdin.write(b"b\na\n")
        process.stdin.flush()
        assert b"map: " in os.read(terminal, 1000)
    os.close(terminal)
    assert (process.returncode, (tmp_path / "out").read_bytes()) == (0, b"a\nb\n")
