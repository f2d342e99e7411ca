"""Seeded faults: `python -m tests.chaos --rounds N [--seed S]`.

Each round starts a job over an old output, and at random moments kills workers, programs or mr-run, or fills the
scratch disk. Then the output must be the old one or the right one, and no process or scratch file may be left.
The seed fixes what is done and when; the job's progress at that time depends on the machine.
"""

import argparse
import gzip
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from mrtools.runtime.local import process_tree
from tests.disks import mount_small_disk
from tests.watching import IDLE_TIMEOUT_SECONDS, find_processes_using, reset_signal_handlers, wait_until

DISK_BYTES = 32 << 20
LINES = 20_000
OLD_OUTPUT = b"old\n"
ATTEMPTS = 5  # More than a round has faults, so that no task runs out of them.
TWO_STEPS = """
def words(line):
    for word in line.split():
        yield word, 1

steps = [Step(mapper=words, combiner="sum", reducer="sum"), Step(reducer="max")]
"""
SPLIT_WORDS = "awk '{for (i = 1; i <= NF; i++) print $i \"\\t1\"}'"
SUM_VALUES = "awk -F'\\t' '$1 != k {if (NR > 1) print k \"\\t\" n; k = $1; n = 0} {n += $2} END {print k \"\\t\" n}'"
JOBS = {
    "built-in": ["-m", "mr-map", "-r", "mr-reduce"],
    "spilling": ["-m", "mr-map", "-r", "mr-reduce -e 'sum(map(int, values))'", "-S", "2M"],
    "programs": ["-m", f"sleep .03; {SPLIT_WORDS}", "-r", f"sleep .05; {SUM_VALUES}"],
    "two steps": ["-f", "../job.py"],
}
SIGNALS = {"kill -9": signal.SIGKILL, "SIGTERM": signal.SIGTERM, "SIGINT": signal.SIGINT, "SIGHUP": signal.SIGHUP}
FAULTS = ["worker", "worker", "program", "program", "full disk", "full disk", "kill -9", *SIGNALS]


class Workspace:
    def __init__(self, directory, scratch, has_small_disk):
        self.work, self.scratch, self.has_small_disk = directory / "work", scratch, has_small_disk
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        self.env = os.environ | {"PATH": path, "TMPDIR": str(scratch), "MAKEFLAGS": ""}
        rng = random.Random(0)
        lines = [[f"w{int(rng.paretovariate(0.4)) % 3000}" for _ in range(5)] for _ in range(LINES)]
        text = "".join(" ".join(line) + "\n" for line in lines).encode()
        counts = Counter(word for line in lines for word in line)
        self.expected = "".join(f"{word}\t{count}\n" for word, count in sorted(counts.items())).encode()
        (directory / "in").write_bytes(text)
        (directory / "in.gz").write_bytes(gzip.compress(text))
        (directory / "job.py").write_text(TWO_STEPS)

    def reset_output(self, option):
        shutil.rmtree(self.work, ignore_errors=True)
        self.work.mkdir()
        if option == "--output-dir":
            (self.work / "out").mkdir()
            (self.work / "out/_SUCCESS").touch()
        self._get_part_path(option).write_bytes(OLD_OUTPUT)

    def _get_part_path(self, option):
        return self.work / ("out" if option == "-o" else "out/part-00000")

    def read_output(self, option):
        assert option == "-o" or sorted(os.listdir(self.work / "out")) == ["_SUCCESS", "part-00000"]
        return self._get_part_path(option).read_bytes()

    def start_job(self, arguments):
        """Returns once the run has loaded and begun."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        run = subprocess.Popen(arguments, cwd=self.work, env=self.env, preexec_fn=reset_signal_handlers, **streams)
        wait_until(lambda: os.listdir(self.scratch) or run.poll() is not None)
        return run

    def fill_disk(self, run):
        if self.has_small_disk:
            with suppress(OSError), open(self.scratch / "filler", "ab", 0) as filler:
                while True:
                    filler.write(bytes(1 << 20))
            return
        for pid in [*process_tree.list_children(run.pid), *list_workers(run)]:
            with suppress(ProcessLookupError):
                resource.prlimit(pid, resource.RLIMIT_FSIZE, (1024, 1024))

    def list_leftover_files(self):
        return [*os.listdir(self.scratch), *(name for name in os.listdir(self.work) if name.startswith("."))]


def list_workers(run):
    """The command's process is a supervisor, whose only child is the driver."""
    return [pid for driver in process_tree.list_children(run.pid) for pid in process_tree.list_children(driver)]


def inject_fault(workspace, run, fault, target_fraction):
    """Return False if the run ended first. `target_fraction`, from 0 to 1, selects the process."""
    while run.poll() is None:
        if fault in SIGNALS:
            run.send_signal(SIGNALS[fault])
            return True
        if fault == "full disk":
            workspace.fill_disk(run)
            return True
        targets = list_workers(run)
        if fault == "program":
            targets = [pid for worker in targets for pid in process_tree.list_descendants(worker)]
        with suppress(ProcessLookupError, IndexError):
            os.kill(targets[int(target_fraction * len(targets))], signal.SIGKILL)
            return True
        time.sleep(0.002)
    return False


def run_round(workspace, rng, seconds, counts):
    """One round. `seconds` is the duration of each job without faults."""
    faults = [(rng.random(), rng.choice(FAULTS), rng.random()) for _ in range(rng.choice([1, 1, 2, 3]))]
    job = "programs" if any(fault == "program" for _, fault, _ in faults) else rng.choice(list(JOBS))
    option, source = rng.choice(["-o", "--output-dir"]), rng.choice(["../in", "../in", "../in.gz"])
    extras = rng.choice([[], [], ["--cache=cache"], ["--speculate", "--timeout=60"], ["--report=r", "--stats=s"]])
    arguments = [*build_command(job, option, source), *extras]
    workspace.reset_output(option)
    run, start_time, injected = workspace.start_job(arguments), time.monotonic(), []
    for time_fraction, fault, target_fraction in sorted(faults):
        time.sleep(max(0, start_time + time_fraction * seconds[job] - time.monotonic()))
        injected += [fault] * inject_fault(workspace, run, fault, target_fraction)
    try:
        message = run.communicate(timeout=IDLE_TIMEOUT_SECONDS)[1].decode()
    finally:
        run.kill()
    (workspace.scratch / "filler").unlink(missing_ok=True)
    description = f"{arguments} had the faults {injected}, and ended with {run.returncode}: {message}"
    check_exit_status(run.returncode, message, injected, description)
    wait_until(lambda: not find_processes_using(workspace.scratch))
    output = workspace.read_output(option)
    allowed = {0: [workspace.expected], 1: [OLD_OUTPUT]}.get(run.returncode, [OLD_OUTPUT, workspace.expected])
    assert output in allowed, f"wrong output: {description}"
    if run.returncode == -signal.SIGKILL or (run.returncode and "--cache=cache" in extras):
        subprocess.run(arguments, cwd=workspace.work, env=workspace.env, check=True, timeout=IDLE_TIMEOUT_SECONDS)
        assert workspace.read_output(option) == workspace.expected, f"wrong output from the next run: {description}"
    assert not workspace.list_leftover_files(), f"{workspace.list_leftover_files()} left: {description}"
    counts.update([*injected, "old output" if output == OLD_OUTPUT else "right output"])


def check_exit_status(status, message, injected, description):
    if status < 0:
        assert -status in map(SIGNALS.get, injected), description
        assert not message or {"full disk", "program", "worker"} & set(injected), description
    elif status:
        names_full_disk = "full disk" in injected and ("-T" in message or "File too large" in message)
        reader_was_killed = "worker" in injected and "reading the input failed" in message
        assert status == 1 and (names_full_disk or reader_was_killed), description
    assert "Traceback" not in message, description


def build_command(job, option, source):
    return ["mr-run", *JOBS[job], "-j2", "--split-size=100K", f"--attempts={ATTEMPTS}", option, "out", source]


def measure_job_seconds(workspace, job):
    workspace.reset_output("-o")
    run, start_time = workspace.start_job(build_command(job, "-o", "../in")), time.monotonic()
    assert (run.communicate()[1], workspace.read_output("-o")) == (b"", workspace.expected), (
        f"{job} fails with no fault at all"
    )
    return time.monotonic() - start_time


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="of the first round; each round takes the next")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name, "scratch")
        scratch.mkdir()
        with mount_small_disk(scratch, DISK_BYTES) as disk:
            workspace, counts = Workspace(Path(name), scratch, bool(disk)), Counter()
            seconds = {job: measure_job_seconds(workspace, job) for job in JOBS}
            for seed in range(options.seed, options.seed + options.rounds):
                try:
                    run_round(workspace, random.Random(seed), seconds, counts)
                except (AssertionError, subprocess.SubprocessError) as error:
                    sys.exit(f"{error}\nto repeat: python -m tests.chaos --rounds 1 --seed {seed}")
    print(f"{options.rounds} rounds passed; the full disk was {'a tmpfs' if disk else 'a file size limit'}")
    print(", ".join(f"{name}: {count}" for name, count in sorted(counts.items())))


if __name__ == "__main__":
    main()
