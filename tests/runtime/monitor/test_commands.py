"""`--stats`, `--report`, `--dry-run` and the progress bar, through mr-run."""

import fcntl
import json
import os
import re
import select
import signal
import struct
import termios

import pytest

from tests.cli.background import GATED
from tests.cli.background import runs as runs
from tests.watching import wait_until

pytestmark = pytest.mark.fork_server


def read_stats(directory):
    return json.loads((directory / "s").read_text())


def test_stats_count_each_phase(bash, tmp_path):
    job = "class Scalar(int): item = lambda self: int(self)\n"  # Like NumPy's scalars.
    job += "def mapper(line):\n    context.count('n', Scalar(2))\n    yield line[0], 1\n"
    (tmp_path / "job.py").write_text(job)
    assert bash("seq 1000 >in; mr-run -f job.py -r 'wc -l' -p 4 --split-size 2K --stats s in | wc -l").ok() == b"4\n"
    stats = read_stats(tmp_path)
    [step] = stats["steps"]
    mapping, reducing = step["phases"]["map"], step["phases"]["reduce"]
    assert (stats["status"], stats["error"], stats["counters"]) == ("succeeded", None, {"n": 2000})
    assert [mapping[name] for name in ("tasks", "attempts", "records_in", "records_out")] == [2, 2, 1000, 1000]
    assert [reducing[name] for name in ("tasks", "records_in", "records_out", "bytes_out")] == [4, 1000, 4, 16]
    assert (mapping["bytes_in"], mapping["spills"]) == ((tmp_path / "in").stat().st_size, 2)
    assert step["hot_keys"][0] == {"key": "1", "records": 112}
    assert sorted(partition["records_in"] for partition in step["partitions"]) == [222, 222, 222, 334]
    assert step["skew"] == pytest.approx(334 / 250, 0.05)
    assert 10 << 20 < stats["peak_memory"] < 1 << 30


@pytest.mark.parametrize(("options", "cause"), [("-m 'echo oops >&2; false' in", "oops"), ("missing", "No such file")])
def test_failed_run_replaces_stats_of_earlier_run(bash, tmp_path, options, cause):
    assert bash(f"echo a >in; mr-run --stats s --report r in; mr-run --stats s --report r {options}").status == 1
    stats, page = read_stats(tmp_path), (tmp_path / "r").read_text()
    assert stats["status"] == "failed"
    assert cause in stats["error"] and cause in page
    assert "refresh" not in page


@pytest.mark.parametrize("options", ["--stats in in", "--report in in missing", "--stats in --dry-run missing"])
def test_input_is_never_overwritten(bash, options):
    assert bash(f"echo a >in; mr-run {options} >/dev/null || cat in").out == b"a\n"


@pytest.mark.parametrize("option", ["--stats no/s", "--report no/r", "--stats d"])
def test_unwritable_file_fails_before_any_task(bash, option):
    ran = bash(f"mkdir d; echo old >out; mr-run {option} -m 'touch ran' -o out out >/dev/null; echo $?; cat out; ls")
    assert ran.out == b"1\nold\nd\nout\n"
    assert ran.err.startswith(f"mr-run: {option.split()[1]}: ")


def test_report_error_after_commit_keeps_exit_status_zero(bash):
    ran = bash("mkdir d; mr-run --report d/r -m 'rm -r d; cat' -o out && cat out", "a\n")
    assert ran == (b"a\n", "mr-run: d/r: No such file or directory\n", 0)


def test_stream_receives_one_document(bash):
    assert json.loads(bash("mr-run --stats /dev/stdout -o out", "a\n").ok())["status"] == "succeeded"


def test_passwords_are_redacted(bash, tmp_path):
    bash("mr-run --stats s -D db.password=hunter2 -D url=ftp://me:hunter2@host/ -m 'TOKEN=hunter2 false'", "a\n")
    assert "db.password=***" in read_stats(tmp_path)["command"]
    assert "hunter2" not in (tmp_path / "s").read_text()


@pytest.mark.parametrize(
    "options",
    [
        "-D key=hunter2 -Dpass=p@hunter2 '--define=db=it'\\''s hunter2' -m 'echo $key >/dev/null; false'",
        """-m "mr-map -D 'key=a hunter2' -k 1" -r 'false --define=k=hunter2'""",
        """-m "sh -c 'mr-map -D k=hunter2; false'" """,
        "-m \"false 'https://me:p@hunter2@host/a?X-Amz-Signature=hunter2'\"",
        "-D key=hunter2 -f job.py",
    ],
)
def test_values_reach_neither_stats_nor_report_nor_stderr(bash, tmp_path, options):
    (tmp_path / "job.py").write_text("import os\ndef steps(): yield Step(mapper=lambda line: os._exit(9))\n")
    ran = bash(f"mr-run --attempts 1 --stats s --report r {options}", "a\n")
    assert (ran.status, read_stats(tmp_path)["status"]) == (1, "failed")
    assert "rerun it by hand" in ran.err
    assert "hunter2" not in ran.err + (tmp_path / "s").read_text() + (tmp_path / "r").read_text()


def test_value_in_an_error_of_user_code_is_masked_in_stats(bash, tmp_path):
    bash("""mr-run --stats s -D key=hunter2 -m "mr-map -e 'int(context.params[\\"key\\"])'" """, "a\n")
    assert "'***'" in read_stats(tmp_path)["error"]
    assert "hunter2" not in (tmp_path / "s").read_text()


def test_rerun_command_takes_nested_values_from_variables(bash):
    error = bash("""echo a >in; mr-run --attempts 1 -m "printf '%s,' -D 'k=x y'; exit 3" in""").err
    command = error.partition("exported as D_k: ")[2]
    assert bash(f"export D_k='x y'; {command}").out == b"-D,k=x y,"


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ("-f job.py --stats job.py in", "job.py"),
        ("-f job.py --report helper.py in", "helper.py"),
        ("-m 'mr-map -f job.py' --rejects job.py in", "job.py"),
        ("-m 'python helper.py' --stats helper.py in", "helper.py"),
        ("--file d --report d/data in", "d/data"),
        ("--stats d/data d", "d/data"),
        ("--stats hardlink d", "hardlink"),
        ("--rejects d/data d", "d/data"),
        ("--stats in <in", "in"),
        ("-f steps.py --stats d/data in", "d/data"),
        ("--output-dir d --stats d/data in", "d/data"),
    ],
)
def test_side_output_cannot_overwrite_a_dependency(bash, tmp_path, options, name):
    (tmp_path / "d").mkdir()
    files = {"in": "a\n", "d/data": "b\n", "helper.py": "x = 1\n", "job.py": "import helper\nmapper = str.upper\n"}
    files["steps.py"] = "def steps():\n    yield Step()\n    yield Step(inputs='d/data')\n"
    for path, text in files.items():
        (tmp_path / path).write_text(text)
    (tmp_path / "hardlink").hardlink_to(tmp_path / "d/data")
    ran = bash(f"mr-run {options}")
    assert (ran.status, f"{name} is " in ran.err) == (2, True)
    assert {path: (tmp_path / path).read_text() for path in files} == files


def test_filter_rejects_cannot_overwrite_the_job_file(bash):
    ran = bash("echo 'mapper = str.upper' >job.py; mr-map -f job.py --rejects job.py >out; echo $?; cat job.py")
    assert ran.out == b"2\nmapper = str.upper\n"


def test_stats_of_an_earlier_run_may_be_in_an_input_directory(bash):
    run = "mr-run --stats d/s --rejects d/_bad d"
    assert bash(f"mkdir d; echo a >d/in; {run}; {run}").ok() == b"a\na\n"


def test_report_is_updated_and_finalized_on_signal(runs):
    (runs.directory / "in").write_text("a\n")
    run = runs.start_process("mr-run", "--report", "r", "--stats", "s", "-m", GATED, "in")
    runs.wait_for_tasks()
    wait_until(lambda: 'class="map running"' in (runs.directory / "r").read_text())
    run.terminate()
    assert runs.wait_for_exit(run)[1:] == ("", -signal.SIGTERM)
    assert 'class="map stopped"' in (runs.directory / "r").read_text()
    assert read_stats(runs.directory)["status"] == "interrupted"
    runs.assert_no_leaks()


def test_dry_run_prints_plan_and_writes_no_file(bash):
    job = "-m 'touch ran' -r 'mr-reduce -a mean' --split-size 4 -o out --stats s --report r --cache c"
    plan = bash(f"seq 4 >in; mr-run --dry-run {job} in; ls -A").ok().decode()
    assert "map-1: in bytes 4-8\n" in plan
    assert "map: touch ran (a program, once per split)\n" in plan
    assert plan.endswith("MiB\nin\n")


class Terminal:
    def __init__(self, columns):
        self._screen, self.device = os.openpty()
        fcntl.ioctl(self.device, termios.TIOCSWINSZ, struct.pack("4H", 24 * bool(columns), columns, 0, 0))
        self._received = b""

    def send_keys(self, keys):
        os.write(self._screen, keys)

    def read_text(self):
        while select.select([self._screen], [], [], 0.05)[0]:
            self._received += os.read(self._screen, 1 << 16)
        return self._received.decode()

    def render_lines(self):
        """The visible lines, after applying carriage returns."""
        lines = []
        for line in self.read_text().split("\n"):
            shown = ""
            for segment in line.split("\r"):
                shown = segment + shown[len(segment) :]
            lines.append(shown.rstrip())
        return lines

    def __del__(self):
        os.close(self._screen)
        os.close(self.device)


def test_job_reads_controlling_terminal_but_task_cannot(runs):
    terminal = Terminal(70)
    words = ["mr-run", "--no-progress", "--attempts=1", "-m", "cat >typed; cat /dev/tty"]
    run = runs.start_process("setsid", "--ctty", *words, stdin=terminal.device, start_new_session=False)
    terminal.send_keys(b"a\n\x04")
    _, err, status = runs.wait_for_exit(run)
    assert (status, (runs.directory / "typed").read_text()) == (1, "a\n")
    assert "/dev/tty: Input/output error" in err


def test_progress_bar_appears_only_on_terminals_and_is_erased(runs):
    """The runs are concurrent, since each has to last over a second."""
    (runs.directory / "in").write_text("1\n2\n3\n")
    job = ["mr-run", "-j", "1", "--split-size", "2", "-m", f'read n; [ $n = 1 ] || {{ {GATED}; }}; echo "out $n"', "in"]
    wide, sizeless, killed, silenced, piped = (Terminal(columns) for columns in (70, 0, 70, 70, 70))
    quiet = [
        runs.start_process(*job, "--no-progress", "-o", "1", stderr=silenced.device),
        runs.start_process(*job, stderr=piped.device),
        runs.start_process(*job, "-o", "2"),
    ]
    runs.wait_for_tasks(3)
    shown = [
        runs.start_process(*job, "--map-only", stdout=each.device, stderr=each.device)
        for each in (wide, sizeless, killed)
    ]
    for terminal in (wide, sizeless, killed):
        wait_until(lambda terminal=terminal: re.search(r"map: +\d+%.*/6\.00 \[\d\d:\d\d<.*B/s\]", terminal.read_text()))
    shown[2].send_signal(signal.SIGINT)
    assert shown[2].wait(60) == -signal.SIGINT
    runs.release_tasks()
    assert [runs.wait_for_exit(run)[1:] for run in (*quiet, *shown[:2])] == [
        (None, 0),
        (None, 0),
        ("", 0),
        *[(None, 0)] * 2,
    ]
    assert wide.render_lines() == sizeless.render_lines() == ["out 1", "out 2", "out 3", ""]
    assert max(map(len, re.split("[\r\n]", wide.read_text()))) < 70
    assert (killed.render_lines(), silenced.read_text(), piped.read_text()) == (["out 1", ""], "", "")
