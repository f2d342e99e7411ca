"""What all commands share: the reader, operands and the pipe."""

import gzip

import pytest

from tests import model

pytestmark = pytest.mark.fork_server

EXPECTED_BY_COMMAND = {
    "mr-map -k 1 -v 2 {}": b'\xff\0\t1\n\xff\0\t2\nb\\"\t3\n',
    "mr-shuffle {}": b'\nb\\"\t3\n\xff\0\t1\n\xff\0\t2\n',
    "mr-combine {}": b'b\\"\t3\n\xff\0\t3\n',
    "mr-reduce {}": b'\xff\0\t3\nb\\"\t3\n',
    "mr-join --how anti <(cat a; echo; gzip -dc b) /dev/null": b'b\\"\t3\n\xff\0\t1\n\xff\0\t2\n',
    "mr-run -r mr-reduce --split-size 4 {}": b'b\\"\t3\n\xff\0\t3\n',
}


@pytest.mark.parametrize("command", EXPECTED_BY_COMMAND)
def test_every_command_drops_crs_and_boms_and_keeps_other_bytes(bash, tmp_path, command):
    (tmp_path / "a").write_bytes(model.BOM + b"\xff\0\t1\r\n\r\n" + model.BOM + b"\xff\0\t2")
    (tmp_path / "b").write_bytes(gzip.compress(model.BOM + b"b\\") + gzip.compress(b'"\t3\r\r\n'))
    assert bash(command.format("a - <b")).ok() == EXPECTED_BY_COMMAND[command]


def test_empty_input_gives_empty_output(bash):
    assert bash("mr-map | mr-combine | mr-shuffle | mr-reduce; mr-run -m mr-map -r mr-reduce").ok() == b""


def test_directory_is_its_visible_files_in_byte_order_without_the_output(bash):
    script = """mkdir -p d/a d/.git d/_tmp
        for name in b a/z a.x B .hidden _SUCCESS .git/x _tmp/x out; do echo x >d/$name; done
        ln -s .. d/a/loop
        mr-map -k @file -o d/out d && cut -f 1 d/out"""
    assert bash(script).ok() == b"d/B\nd/a.x\nd/a/z\nd/b\n"


def test_inputs_are_checked_before_any_output(bash):
    result = bash("echo a >present; mr-map present missing >out; echo $?; cat out")
    assert (result.out, result.err) == (b"1\n", "mr-map: missing: No such file or directory\n")


def test_input_may_be_replaced_with_o_but_not_appended_to(bash):
    result = bash("printf 'b\\na\\n' >f; mr-shuffle -o f f; mr-map f >>f; echo $?; cat f")
    assert result.out == b"1\na\nb\n"
    assert "the input is also the output" in result.err


def test_each_compressed_output_is_read_back_by_its_content(bash):
    script = "for s in gz bz2 xz zst; do echo $s | mr-map -o o.$s; mv o.$s $s; done; mr-shuffle gz bz2 - zst <xz"
    assert bash(f"{script}; gzip -dc <gz").ok() == b"bz2\t1\ngz\t1\nxz\t1\nzst\t1\ngz\t1\n"


def test_truncated_stream_on_stdin_is_an_error(bash):
    result = bash("mr-run -m mr-map -r mr-reduce >/dev/null", gzip.compress(b"a b c\n" * 1000)[:-3])
    assert result.status == 1
    assert result.err.startswith("mr-run: -: the .gz data is truncated")


def test_stdin_is_read_from_its_current_offset(bash):
    assert bash("seq 5 >f; { read -r; mr-run -r 'mr-reduce --all'; } <f").ok() == b"14\n"


def test_crs_and_boms_that_a_mapper_makes_are_dropped_in_a_run_too(bash):
    text = b"x," + model.BOM + b"k,v\r,y\nx,k,v,y\n"
    assert bash("mr-run -m 'mr-map -d , -k 2 -v 3' -r 'mr-reduce -a collapse'", text).ok() == b"k\tv,v\n"
