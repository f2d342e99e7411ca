"""An input that changes during a run gives the answer for its original contents, or an error that names it."""

import gzip
import os
from pathlib import Path

import pytest

from mrtools.errors import JobError
from mrtools.formats.blocks import read_blocks
from mrtools.storage.inputs import find_inputs
from mrtools.storage.pipes import FAILURE_LINE
from mrtools.storage.source import open_split
from mrtools.storage.streams import read_chunks

pytestmark = pytest.mark.fork_server

SMALL, LARGE = b"a\t1\n" * 3, b"".join(b"%d\n" % number for number in range(100_000))


def append_line(path):
    with path.open("ab") as file:
        file.write(b"appended\n")


def rewrite_middle(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(b"X")


def rewrite_keeping_mtime(path):
    status = path.stat()
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def rotate_file(path):
    path.rename(f"{path}.1")
    path.write_bytes(Path(f"{path}.1").read_bytes() * 2)


CHANGES = {
    "truncate": lambda path: os.truncate(path, 4),
    "rewrite_longer": lambda path: path.write_bytes(b"new\n" + path.read_bytes()),
    "rewrite_middle": rewrite_middle,
    "rewrite_keeping_mtime": rewrite_keeping_mtime,
    "rotate": rotate_file,
}


@pytest.fixture(params=["small", "whole", "ranges", "gzip"])
def listed_input(request, tmp_path):
    """The path, text and splits of a file that has been listed but not read."""
    path, text = tmp_path / "log", SMALL if request.param == "small" else LARGE
    path.write_bytes(gzip.compress(text, 1) if request.param == "gzip" else text)
    os.utime(path, (1e9, 1e9))  # So that a write changes mtime even where timestamps are coarse.
    splits = find_inputs([str(path)])
    if request.param == "ranges":
        middle = text.index(b"\n", len(text) // 2) + 1
        splits = [splits[0]._replace(start=0, size=middle), splits[0]._replace(start=middle, size=len(text) - middle)]
    return path, text, splits


def read_text(splits):
    return b"".join(bytes(block.data[: block.size]) for block in read_blocks(splits, 1 << 16))


@pytest.mark.parametrize("change", CHANGES)
def test_change_after_listing_is_an_error(listed_input, change):
    path, _, splits = listed_input
    CHANGES[change](path)
    with pytest.raises(JobError, match=r"log: the file was (truncated|modified|replaced) while the job ran"):
        read_text(splits)


def test_append_and_chmod_are_ignored(listed_input):
    path, text, splits = listed_input
    path.chmod(0o600)
    assert read_text(splits) == text
    append_line(path)
    assert read_text(splits) == text


def test_open_file_survives_rotation(tmp_path):
    (path := tmp_path / "log").write_bytes(LARGE)
    with open_split(find_inputs([str(path)])[0]) as stream:
        rotate_file(path)
        assert b"".join(read_chunks(stream)) == LARGE


@pytest.mark.parametrize("command", ["mr-map -o out fifo log", "mr-run -o out fifo - <log"])
@pytest.mark.parametrize("change", [": >log", "seq 5 99 >log"])
def test_command_fails_and_keeps_old_output(bash, command, change):
    # Opening the FIFO for writing returns only after the command has listed its inputs.
    result = bash(
        f"seq 9 >log; echo old >out; mkfifo fifo; {command} & {{ {change}; }} 3>fifo; wait $!; echo $?; cat out"
    )
    assert result.out == FAILURE_LINE + b"1\nold\n"
    assert "while the job ran" in result.err


def test_redirected_stdin_is_read_from_its_offset(bash):
    assert bash("seq 3 >in; { read -r header; mr-shuffle - -; } <in").ok() == b"2\n3\n"


def test_file_with_inaccurate_size_is_read_to_its_end():
    for path in ("/proc/version", "/sys/devices/system/cpu/online"):
        assert read_text(find_inputs([path])) == Path(path).read_bytes()


def test_later_step_rejects_rewritten_job_input(bash, tmp_path):
    (tmp_path / "job.py").write_text(
        "from mrtools import Step\n"
        "def steps():\n"
        "    yield Step(inputs=['in'])\n"
        "    open('in', 'w').write('new\\n')\n"
        "    yield Step(inputs=['in'])\n"
    )
    result = bash("echo old >in; mr-run -f job.py in")
    assert (result.status, result.out) == (1, FAILURE_LINE)
    assert "in: the file was modified" in result.err


def test_unread_stdin_is_not_awaited(bash, tmp_path):
    (tmp_path / "job.py").write_text("from mrtools import Step\nsteps = [Step(inputs=['in'], reducer='sum')]\n")
    assert bash(r"printf 'a\t1\na\t2\n' >in; mkfifo idle; timeout 20 mr-run -f job.py <>idle").ok() == b"a\t3\n"


def test_stream_named_only_by_steps_can_be_read_twice(bash, tmp_path):
    (tmp_path / "job.py").write_text(
        "from mrtools import Step\n"
        "first = Step(inputs=['-'])\nsteps = [first, Step(inputs=[first, '-'], reducer='sum')]\n"
    )
    assert bash(": >empty; mr-run -f job.py empty", "a\t1\n").ok() == b"a\t2\n"
