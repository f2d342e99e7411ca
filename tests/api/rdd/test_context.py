"""The context's lifetime, its shared variables, and failures in tasks."""

import gc
import os
import signal
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from operator import add

import pytest

from mrtools import JobError
from mrtools.rdd import AccumulatorParam, SparkConf, SparkContext


class SetParam(AccumulatorParam):
    def zero(self, value):
        return set()

    def addInPlace(self, value1, value2):
        return value1 | value2


class QuotaError(Exception):
    def __init__(self, user, limit):
        super().__init__(f"{user} is over {limit}")
        self.limit = limit


def list_step_directories(scratch_directory):
    return list(scratch_directory.glob("*/step-*"))


def test_accumulators_count_once_despite_retries(sc, tmp_path):
    total, seen = sc.accumulator(10), sc.accumulator(set(), SetParam())

    def kill_first_attempt(number):
        total.add(1)
        seen.add({number})
        if number == 3 and not (tmp_path / "crashed").exists():
            (tmp_path / "crashed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number

    ordered = sc.range(4).map(kill_first_attempt).sortBy(lambda number: -number)
    assert ordered.collect() == ordered.collect() == [3, 2, 1, 0]
    assert (total.value, seen.value) == (14, {0, 1, 2, 3})


def test_take_reads_only_what_it_needs(sc):
    calls = sc.accumulator(0)
    assert sc.range(10**12, numSlices=100).map(lambda n: calls.add(1) or n).take(3) == [0, 1, 2]
    assert calls.value == 3


def test_unpersist_frees_the_cache(sc, scratch_directory):
    calls = sc.accumulator(0)
    cached = sc.range(10).map(lambda n: calls.add(1) or n).cache()
    doubled = cached.map(lambda n: 2 * n)
    assert (cached.first(), calls.value, doubled.sum(), cached.sum(), calls.value) == (0, 5, 90, 45, 10)
    assert list_step_directories(scratch_directory)
    cached.unpersist()
    assert (doubled.sum(), calls.value, list_step_directories(scratch_directory)) == (90, 20, [])


def test_iteration_keeps_only_the_latest_shuffle(sc, scratch_directory):
    pairs = sc.parallelize([(1, 1)], 1)
    for _ in range(3):
        pairs = pairs.map(tuple).reduceByKey(add)
    assert pairs.collect() == [(1, 1)]
    assert len(list_step_directories(scratch_directory)) == 1


def test_exception_has_its_type_cause_and_frames(sc):
    def check_quota(number):
        try:
            return {}[number]
        except KeyError as error:
            raise QuotaError("ann", 5) from error

    with pytest.raises(QuotaError, match=r"^ann is over 5$") as caught:
        sc.range(1).map(check_quota).distinct().collect()
    last_frame = traceback.extract_tb(caught.value.__traceback__)[-1]
    assert (last_frame.name, last_frame.line) == ("check_quota", 'raise QuotaError("ann", 5) from error')
    assert (caught.value.limit, type(caught.value.__cause__)) == (5, KeyError)
    assert sc.range(3).sum() == 3


@pytest.mark.parametrize("function", [lambda *_: next(iter([])), lambda *_: sys.exit(0)])
def test_early_exits_do_not_truncate_results(sc, function):
    pairs = sc.parallelize([(1, 1), (1, 2)], 1)
    for rdd in (
        pairs.map(function),
        pairs.filter(function),
        pairs.reduceByKey(function),
        pairs.mapPartitions(function),
    ):
        with pytest.raises(RuntimeError):
            rdd.count()


def test_worker_that_always_dies(scratch_directory):
    message = r"partition 0.* failed 2 times: its worker exited with status 3"
    with SparkContext("local[1,2]", temp_directory=scratch_directory) as sc, pytest.raises(JobError, match=message):
        sc.range(1).foreach(lambda _: os._exit(3))


def test_interrupt_stops_the_workers_and_leaves_the_context_usable(sc, tmp_path):
    def interrupt_driver(_):
        (tmp_path / "pid").write_text(str(os.getpid()))
        os.kill(os.getppid(), signal.SIGINT)
        time.sleep(60)

    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            sc.range(1).map(interrupt_driver).distinct().count()
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert not os.path.exists(f"/proc/{(tmp_path / 'pid').read_text()}")
    assert sc.range(3).sum() == 3


def test_misuse_is_explained(sc):
    rdd = sc.range(2)
    with pytest.raises(NotImplementedError, match=r"does not implement RDD\.toDF"):
        rdd.toDF()
    with pytest.raises(RuntimeError, match="only by the driver"):
        rdd.map(lambda _: rdd.count()).collect()
    with pytest.raises(ValueError, match="add a unit"):
        SparkContext(memory=512)
    sc.stop()
    with pytest.raises(RuntimeError, match="has been stopped"):
        rdd.count()


def test_threads_share_a_context(sc):
    with ThreadPoolExecutor(3) as executor:
        assert list(executor.map(lambda stop: sc.range(stop).distinct().count(), [1, 2, 3])) == [1, 2, 3]


def test_process_state_is_unchanged(scratch_directory):
    def get_state():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGPIPE)]
        return handlers, gc.get_threshold(), gc.get_freeze_count(), sys.stdout, os.getcwd(), dict(os.environ)

    before = get_state()
    conf = SparkConf().setMaster("local[2]").set("spark.default.parallelism", 3)
    with SparkContext(conf=conf, temp_directory=scratch_directory) as sc:
        assert sc.range(5, numSlices=1).distinct().glom().collect() == [[0, 3], [1, 4], [2]]
        assert get_state() == before


def test_exit_removes_scratch_files(scratch_directory):
    program = "from mrtools.rdd import SparkContext; rdd = SparkContext().range(9).cache(); print(rdd.sum()); 1 / 0"
    env = os.environ | {"TMPDIR": str(scratch_directory)}
    process = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert (process.stdout, list(scratch_directory.iterdir())) == ("36\n", [])


def test_killed_program_leaves_no_scratch_files(scratch_directory):
    program = "import os, mrtools.rdd as m; rdd = m.SparkContext().range(9).cache(); rdd.sum(); os.kill(os.getpid(), 9)"
    process = subprocess.run([sys.executable, "-c", program], env=os.environ | {"TMPDIR": str(scratch_directory)})
    deadline = time.monotonic() + 30
    while any(scratch_directory.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert (process.returncode, list(scratch_directory.iterdir())) == (-signal.SIGKILL, [])


def test_report_draws_the_steps(tmp_path, scratch_directory):
    with SparkContext("local[2]", "<demo>", report=tmp_path / "report.html", temp_directory=scratch_directory) as sc:
        pairs = sc.range(4).keyBy(abs).cache()
        joined = pairs.join(pairs)
        assert joined.count() == 4
    page = (tmp_path / "report.html").read_text()
    assert (page.count("<circle"), page.count("<path")) == (3, 2)
    assert "2: cache + cache &gt; join" in page
    assert 'class="succeeded"' in page
    assert "<demo>" not in page
    assert joined.toDebugString().decode().split("\n")[:3] == ["(4) RDD", "|  join", "+- shuffle"]
