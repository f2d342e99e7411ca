"""Output is committed atomically, and is locked against concurrent runs."""

import fcntl
import os
import subprocess

import pytest

from tests.cli.background import GATED
from tests.cli.background import runs as runs
from tests.disks import mount_small_disk
from tests.watching import wait_until

pytestmark = pytest.mark.fork_server


@pytest.mark.parametrize("command", ["mr-shuffle", "mr-run"])
def test_output_may_be_an_input_and_keeps_its_mode_and_link(bash, command):
    script = f"printf 'b\\na\\n' >f; chmod 640 f; ln -s f l; {command} -o l f; cat f; stat -c %a f; readlink l; ls -A"
    assert bash(script).ok() == b"a\nb\n640\nf\nf\nl\n"


def test_new_output_follows_the_umask_and_a_dangling_link(bash):
    script = "umask 027; ln -s f l; mr-shuffle -o l /dev/null; mr-run --output-dir d /dev/null; stat -c %a f d d/*"
    assert bash(script).ok() == b"640\n750\n640\n640\n"


@pytest.mark.parametrize(("suffix", "magic"), [("gz", "1f8b"), ("bz2", "425a"), ("xz", "fd37"), ("zst", "28b5")])
def test_output_is_compressed_by_its_name(bash, tmp_path, suffix, magic):
    assert bash(f"mr-run --header k -o out.{suffix}; mr-map out.{suffix}", "a\n").ok() == b"k\t1\na\t1\n"
    assert (tmp_path / f"out.{suffix}").read_bytes()[:2].hex() == magic


def test_devices_and_fifos_are_not_replaced(bash):
    script = "echo a >in; mkfifo f; cat f & mr-run -o f in; wait; mr-run -o >(cat) in; wait $!; test -p f"
    assert bash(script).ok() == b"a\na\n"
    assert bash("echo first >log; mr-shuffle -o /dev/stdout in >>log; cat log").ok() == b"first\na\n"


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("-o /dev/full", "/dev/full: No space left on device"),
        (">/dev/full", "standard output: No space left on device"),
        ("-o no/out", "no/out: No such file or directory"),
        ("-o .", ".: Is a directory"),
        ("-o new/", "new/: Is a directory"),
        ("--output-dir in", "in: Not a directory"),
        ("--output-dir .", "cannot be replaced"),
        ("-T no", "No such file or directory"),
    ],
)
def test_unwritable_output_error_names_path(bash, runs, output, message):
    result = bash(f"echo a >in; mr-run in {output}")
    assert (result.status, result.err.count("\n"), os.listdir(runs.directory)) == (1, 1, ["in"])
    assert message in result.err
    runs.assert_no_leaks()


def test_output_name_of_maximum_length(bash):
    assert bash(f"mr-shuffle -o {'é' * 127}; cat *", "a\n").ok() == b"a\n"


def test_directory_is_replaced_atomically(bash, runs):
    assert bash("seq 9 >in; mr-run -p 3 --output-dir d in; mr-run -p 2 --output-dir d/ in; ls -A d").ok() == (
        b"_SUCCESS\npart-00000\npart-00001\n"
    )
    failing_script = (
        "cp -r d was; mr-run -p 2 -r 'cat; exit $mapreduce_task_partition' --output-dir d in >/dev/null; echo $?"
    )
    assert bash(f"{failing_script}; diff -r d was").out == b"1\n"
    result = bash("touch d/mine; mr-run --output-dir d in >/dev/null; ls d | wc -l")
    assert result.out == b"4\n"
    assert 'unexpected entry "mine"' in result.err
    runs.assert_no_leaks()


@pytest.mark.parametrize("option", ["-o", "--output-dir"])
def test_second_run_on_the_same_output_exits_75(bash, runs, option):
    (runs.directory / "in").write_text("a\n")
    first = runs.start_process("mr-run", "-m", GATED, option, "out", "--stats", "s", "in")
    runs.wait_for_tasks()
    assert bash(f"ln -s . here; mr-run {option} here/out --stats s in").status == 75
    result = bash("rm here; mr-shuffle -o out in")
    assert result.status == 75
    assert "mr-shuffle: out: another run is writing this" in result.err
    assert bash('mr-run -o other in; grep -c \'^ "status": "running"\' s').ok() == b"1\n"
    runs.release_tasks()
    assert runs.wait_for_exit(first) == (b"", "", 0)
    runs.assert_no_leaks()


def test_one_of_concurrent_runs_acquires_lock(runs):
    processes = [runs.start_process("mr-shuffle", "-o", "out", stdin=subprocess.PIPE) for _ in range(4)]
    wait_until(lambda: sum(process.poll() is None for process in processes) <= 1)
    assert sorted(runs.wait_for_exit(process)[2] for process in processes) == [0, 75, 75, 75]


def test_output_lock_is_on_a_regular_file_which_nfs_shares(bash, tmp_path):
    staging_file = tmp_path / ".out.mrtools-0123abcd"
    staging_file.touch()
    with open(tmp_path / ".out.mrtools-lock", "w") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        assert bash("mr-shuffle -o out").status == 75
        assert staging_file.exists()
    assert bash("mr-shuffle -o out; ls -A").ok() == b"out\n"


@pytest.fixture
def disk(tmp_path_factory):
    with mount_small_disk(tmp_path_factory.mktemp("disk"), 256 << 10) as directory:
        yield directory or pytest.skip("no tmpfs can be mounted here")


@pytest.mark.parametrize("command", ["mr-run -m cat in", "mr-run -m cat <in", "mr-shuffle -S 1M in"])
def test_full_scratch_disk_error_names_directory(bash, disk, command):
    result = bash(
        f"seq 300000 >in; echo old >out; {command} -T {disk} -o out >/dev/null; echo $?; cat out; ls -A . {disk}"
    )
    assert result.out == f"1\nold\n.:\nin\nout\n\n{disk}:\n".encode()
    assert f"scratch space in {disk}: No space left on device" in result.err
    assert "-T" in result.err


def test_full_output_disk_leaves_the_old_output(bash, runs, disk):
    run = f"mr-run --map-only --split-size 100K -o {disk}/out in"
    result = bash(f"seq 300000 >in; echo old >{disk}/out; {run} >/dev/null; echo $?; cat {disk}/out; ls -A {disk}")
    assert (result.out, result.err) == (b"1\nold\nout\n", f"mr-run: {disk}/out: No space left on device\n")
    runs.assert_no_leaks()


def test_full_cache_disk_does_not_stop_the_job(bash, disk):
    result = bash(f"seq 300000 >in; mr-run --map-only --split-size 100K --cache {disk} in | cmp - in")
    assert (result.status, result.err.count("\n")) == (0, 1)
    assert "No space left on device; some tasks are not cached" in result.err


def test_file_size_limit_is_reported_like_full_disk(bash, runs):
    result = bash("seq 300000 >in; echo old >out; (ulimit -f 64; mr-run -m cat -o out in >/dev/null); echo $?; cat out")
    assert result.out == b"1\nold\n"
    assert "File too large; free some space there, or name another directory with -T" in result.err
    runs.assert_no_leaks()


@pytest.mark.parametrize("options", ["--rejects z --stats z", "--stats z --report z"])
def test_two_side_outputs_cannot_share_a_name(bash, options):
    result = bash(f"mr-run -r mr-reduce {options}", "a\t1\na\tx\n")
    assert (result.status, result.err.split(";")[0]) == (2, "mr-run: z is also an input or another output")
