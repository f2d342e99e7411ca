"""Results of user Python that would be written as a wrong answer."""

from shlex import quote

import pytest

pytestmark = pytest.mark.fork_server

GROUP = "a\t1\na\t9\n"


@pytest.mark.parametrize(
    ("command", "body"),
    [
        ("mr-reduce", "yield sum(map(int, values))"),
        ("mr-reduce", "return sorted(values)"),
        ("mr-run", "return max(values)"),
    ],
)
def test_bare_value_does_not_replace_the_key(bash, tmp_path, command, body):
    (tmp_path / "job.py").write_text(f"def reducer(key, values):\n    {body}\n")
    result = bash(f"{command} -f job.py", GROUP)
    assert result.status == 1
    assert 'key "a": the result' in result.err
    assert "yield key, value" in result.err


def test_reducer_may_yield_its_key_alone(bash, tmp_path):
    (tmp_path / "job.py").write_text("def reducer(key: int, values):\n    yield key\n")
    result = bash("seq -w 9000 | sed 'p;p' | mr-reduce -S 64K -f job.py")
    assert result.ok().decode() == "".join(f"{number}\t1\n" for number in range(1, 9001))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [("re.search('err', line)", b"an error\n"), ("line, re.search('err', line)", b"an error\tTrue\nfine\t\n")],
)
def test_match_counts_as_true(bash, expression, expected):
    assert bash(f"mr-map -e {quote(expression)}", "an error\nfine\n").ok() == expected


@pytest.mark.parametrize(
    ("expression", "kind"),
    [("line.upper", "builtin_function_or_method"), ("line, map(int, f)", "map"), ("line, [object()]", "object")],
)
def test_object_without_text_fails_even_with_rejects(bash, expression, kind):
    result = bash(f"mr-map --rejects bad -e {quote(expression)}", "1\n")
    assert result.status == 1
    assert f"-:1: an object of type {kind} has no text" in result.err


def test_object_with_its_own_text_is_written(bash, tmp_path):
    (tmp_path / "job.py").write_text("""
class Point:
    def __repr__(self): return "<1 2>"
def mapper(line): yield line, Point(), ValueError("<b>")
""")
    assert bash("mr-map -f job.py", "a\n").ok() == b"a\t<1 2>\t<b>\n"


@pytest.mark.parametrize("expression", ["sum(map(int, values)), len(list(values))", "'1' in values, len([*values])"])
def test_second_pass_over_values_fails(bash, expression):
    result = bash(f"mr-reduce -e {quote(expression)}", GROUP)
    assert result.status == 1
    assert "values can be iterated only once" in result.err


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("sum(v := list(map(int, values))), len(v)", b"a\t10\t2\n"),
        ("next(values), max(values)", b"a\t1\t9\n"),
        ("max(itertools.islice(rest := iter(values), 1)), max(rest)", b"a\t1\t9\n"),
    ],
)
def test_values_can_be_listed_or_resumed(bash, expression, expected):
    assert bash(f"mr-reduce -e {quote(expression)}", GROUP).ok() == expected
