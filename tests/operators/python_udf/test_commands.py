import re
from shlex import quote

import pytest

pytestmark = pytest.mark.fork_server


@pytest.mark.parametrize(
    ("options", "expression", "text", "expected"),
    [
        (
            "",
            "eval(line)",
            "'a', 0.1 + 0.2, None\n[1, ('b', (2, 3))]\nNone\nFalse\n1  ==  1\n0\n('é', 1), {'é': [1]}\n{'y', 'x'}\n",
            'a\t0.30000000000000004\t\n1\t1\nb\t2\t3\n1  ==  1\n0\t1\n["é",1]\t{"é":[1]}\nx\t1\ny\t1\n',
        ),
        ("-d ,", "f[1], file, urllib.parse.unquote(f[0]), math.floor(1.5)", "a%20b,c\n", "c\t-\ta b\t1\n"),
        ("", "(row, len(string)) for row in line.split() for string in [row]", "ab c\nd\n", "ab\t2\nc\t1\nd\t1\n"),
        ("--csv", "row['city'], row.get('N')", 'Title\nCity, n\n"a,b",2\n', "a,b\t2\n"),
        ("--json", "[(tag, row['n']) for tag in row['tags']]", '{"tags":["a","b"],"n":1.5}\n\n', "a\t1.5\nb\t1.5\n"),
        ("-D minimum=2", "len(line) >= int(context.params['minimum'])", "a\nb\tc\n", "b\tc\n"),
    ],
)
def test_mapper_expressions(bash, options, expression, text, expected):
    assert bash(f"mr-map {options} -e {quote(expression)}", text).ok().decode() == expected


@pytest.mark.parametrize(
    ("options", "expression", "text", "expected"),
    [
        ("", "eval(next(values))", "a\t1, 2\na\tunread\nb\t[3, (4, 5)]\nc\tNone\n", "a\t1\t2\nb\t3\nb\t4\t5\n"),
        ("-k 1,3", "repr((key, [*values]))", "a\t1\tb\t2\n", "a\tb\t('a\\tb', ['1\\t2'])\n"),
        ("--all", "sum(map(len, values))", "", "0\n"),
    ],
)
def test_reducer_expressions(bash, options, expression, text, expected):
    assert bash(f"mr-reduce {options} -e {quote(expression)}", text).ok().decode() == expected


def test_annotations_read_back_what_was_written(bash, tmp_path):
    (tmp_path / "job.py").write_text("""
from collections.abc import Iterable
from decimal import Decimal

VALUE = (2**70, 0.1, Decimal("1.10"), b"\\xff", "\\udcfe", [1, "a\\tb"], {"é": None})

def mapper(line):
    print("noise")
    yield (line, 1), VALUE

def reducer(key: tuple, values: Iterable[tuple[int, float, Decimal, bytes, str, list, dict]]):
    yield key, repr([*values]) == repr([VALUE]) and key == ("k\\t", 1)
""")
    result = bash("tee in | mr-map -f job.py | mr-reduce -f job.py; mr-run -f job.py in", "k\t\n")
    assert result == (b'["k\\t",1]\tTrue\n' * 2, "noise\n" * 2, 0)


def test_mapper_with_two_parameters_gets_key_and_value(bash, tmp_path):
    (tmp_path / "job.py").write_text("def mapper(key, n: int): yield key, n + 1\nreducer = 'count,mean'\n")
    result = bash("mr-run -f job.py --rejects bad; cat bad", b"\xff\t1\n\n\xff\tx\n\xff\t2\n")
    assert result == (b"\xff\t2\t2.5\n\xff\tx\n", "mr-run: 1 bad record written to bad\n", 0)


def test_reused_object_is_written_as_it_was_when_yielded(bash, tmp_path):
    (tmp_path / "job.py").write_text("""
def mapper(line):
    seen = []
    for word in line.split():
        seen.append(word)
        yield word, seen
""")
    assert bash("mr-map -f job.py", "a b\n").ok() == b'a\t["a"]\nb\t["a","b"]\n'


def test_values_stream_across_blocks_whether_or_not_they_are_read(bash):
    text = "".join(f"{key}\t{n}\n" for key in "abc" for n in range(5000))
    expression = "next(values) if key == 'b' else sum(map(int, values))"
    assert bash(f"mr-reduce -S 64K -e {quote(expression)}", text).ok() == b"a\t12497500\nb\t0\nc\t12497500\n"


def test_traceback_has_only_user_frames_and_the_input_line(bash, tmp_path):
    (tmp_path / "helper.py").write_text("import json\ndef parse(text):\n    return json.loads(text)\n")
    (tmp_path / "job.py").write_text("import helper\ndef mapper(line):\n    yield helper.parse(line)\n")
    result = bash("{ seq 2000; echo '{'; seq 9; } >in; mr-run -f job.py --split-size 1K --rejects bad in")
    assert result.status == 1
    assert re.match(r"mr-run: .*in:2001: json.decoder.JSONDecodeError: ", result.err)
    assert re.findall(r'File ".*?(\w+\.py)", line (\d+)', result.err) == [("job.py", "3"), ("helper.py", "3")]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("mr-map -e 'sys.exit(0)'", "-:1: SystemExit"),
        ("mr-reduce -e 'next(values), next(values)'", '-:1: key "a": StopIteration'),
        ("mr-map -e 'line, 1'", '-:1: "a\\t1" contains a tab'),
        ("""mr-reduce -e '"x\\ny"'""", "contains a newline"),
        ("""printf 'n\\tn\\n1\\t2\\n' | mr-map -e 'row["n"]'""", '"n" more than once'),
        ("echo 'def mapper(row: dict): ...' >job.py; seq -f %g,x 2 | mr-run -H -f job.py", "add --csv"),
        ("echo 'def mapper(:' >job.py; mr-map -f job.py", "job.py: SyntaxError"),
        ("""echo 'raise ValueError("one\\ntwo")' >job.py; mr-run -f job.py""", "job.py: ValueError: one\n"),
    ],
)
def test_user_code_error_fails_the_command(bash, command, message):
    result = bash(command, "a\t1\n")
    assert result.status == 1
    assert message in result.err


@pytest.mark.parametrize("bad", [0, 1])
def test_unwritable_records_are_rejected_wherever_a_batch_ends(bash, bad):
    expression = f"""line, "x" * 999 + ("\\n" if int(line) % 2 == {bad} else "y")"""
    result = bash(f"seq 9000 >in; mr-map -e {quote(expression)} --rejects bad in | wc -l")
    assert result == (b"4500\n", "mr-map: 4500 bad records written to bad\n", 0)
