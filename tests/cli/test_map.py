import pytest

pytestmark = pytest.mark.fork_server


@pytest.mark.parametrize(
    ("options", "text", "expected"),
    [
        ("", "It is\t it\n\n", "It\t1\nis\t1\nit\t1\n"),
        ("--regex '[0-9]+'", "a1 b22\nnone\n", "1\t1\n22\t1\n"),
        (r"--lower --regex '(\w+)=(\w+)(!)?'", "É=A b=2!\n", "é\tA\t\nb\t2\t!\n"),
        ("-H --regex '#(.)' --where 'n>1'", "n\ttags\n1\t#a\n2\t#b #c\n", "b\t1\nc\t1\n"),
        ("-d ' ' -k 2,@file -v 1 --header k,file,v", "  1   a\n\n", "k\tfile\tv\na\t-\t1\n"),
    ],
)
def test_mappers(bash, options, text, expected):
    assert bash(f"mr-map {options}", text).ok().decode() == expected


@pytest.mark.parametrize(
    ("command", "first", "second"),
    [
        ("mr-map", "a", "b"),
        ("mr-map --csv -k x", "x\\na", '\\"b\\"'),
        ("mr-map --encoding latin-1 -e line", "a", "b"),
        ("mr-map | mr-combine --every 0.05", "a", "b"),
    ],
)
def test_output_comes_while_the_input_is_idle(bash, command, first, second):
    """The input's second line waits for the first line of output, so a command that sat on it would never end."""
    script = f"""mkfifo seen
        {{ printf "{first}\\n"; read -r <seen; printf "{second}\\n"; }} | {command} |
        {{ read -r line; echo "$line"; echo >seen; cat; }}"""
    assert bash(script).ok() == b"a\t1\nb\t1\n"


def test_rejects_are_kept_as_read_and_counted(bash):
    ran = bash("mr-map --csv -k b --rejects bad && cat bad", 'a,b\n1,x\n"2\n"\n3,y,z\n')
    assert (ran.err, ran.status) == ("mr-map: 2 bad records written to bad\n", 0)
    assert sorted(ran.out.splitlines()) == [b'"', b'"2', b"3,y,z", b"x\t1"]


def test_rejecting_every_record_fails(bash):
    ran = bash("mr-map -k 2 --rejects bad -o out >/dev/null; echo $?; ls", "a,1\nb,2\n")
    assert ran.out == b"1\nbad\n"
    assert "every record is bad" in ran.err
