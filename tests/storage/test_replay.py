"""The start of a pipe, FIFO or stdin can be read without consuming it."""

import gzip
import os
import pickle
import sys
from contextlib import contextmanager

import pytest

from mrtools.storage.inputs import find_inputs
from mrtools.storage.source import open_split, peek_input, record_input
from mrtools.storage.streams import read_chunks

PEEK_THEN_READ = """
import os, sys
from mrtools.storage.inputs import find_inputs
from mrtools.storage.source import open_split, peek_input, read_split_chunks, record_input

split = peek_input(*find_inputs(sys.argv[1:]))
for _ in range(2):
    with record_input(split), open_split(split) as stream:
        stream.read_into(head := memoryview(bytearray(2)))
    os.write(1, head)
if os.fork() == 0:
    for chunk in read_split_chunks(split):
        sys.stdout.buffer.write(chunk)
else:
    sys.exit(os.wait()[1])
"""


@contextmanager
def open_pipe():
    read_fd, write_fd = os.pipe()
    with open(read_fd, "rb"), open(write_fd, "wb", 0) as writer:
        yield peek_input(*find_inputs([f"/dev/fd/{read_fd}"])), writer


def read_text(split):
    with open_split(split) as stream:
        return b"".join(read_chunks(stream))


@pytest.mark.parametrize(
    "command",
    [
        "cat in | {}",
        "gzip <in | {} - -",
        "mkfifo fifo; cat in >fifo & {} fifo",
        "{} <in",
        "(echo skipped; cat in) >longer; {{ read -r line; {}; }} <longer",
        "{} in",
    ],
)
def test_forked_child_reads_whole_input_after_peek(bash, tmp_path, command):
    text = b"".join(b"%d\n" % number for number in range(200_000))
    (tmp_path / "in").write_bytes(text)
    (tmp_path / "peek.py").write_text(PEEK_THEN_READ)
    assert bash(command.format(f"{sys.executable} peek.py")).ok() == b"0\n0\n" + text


@pytest.mark.parametrize("encode", [bytes, gzip.compress])
def test_input_that_ends_during_peek_is_replayed(encode):
    with open_pipe() as (split, writer):
        writer.write(encode(b"a\nb\n"))
        with record_input(split), open_split(split) as stream:
            writer.close()
            assert b"".join(read_chunks(stream)) == b"a\nb\n"
        assert read_text(pickle.loads(pickle.dumps(split))) == read_text(split) == b"a\nb\n"


def test_recorded_bytes_are_returned_while_pipe_is_idle():
    with open_pipe() as (split, writer):
        writer.write(b"header\n")
        for _ in range(2):
            with record_input(split), open_split(split) as stream:
                assert next(read_chunks(stream)) == b"header\n"
        writer.write(b"row\n")
        writer.close()
        assert read_text(split) == b"header\nrow\n"
        assert split.replay.recorded == b"header\n"
