"""Fields that no record has, malformed numeric keys, and stages that do not fit together."""

import pytest

pytestmark = pytest.mark.fork_server

TWO_FIELDS = "a\t1\nb\t2\n"


@pytest.mark.parametrize(
    ("command", "text", "fragments"),
    [
        ("mr-reduce -a sum:3", TWO_FIELDS, ["field 3", "the widest has 2"]),
        ("mr-reduce", "a 1\nb 2\n", ["field 2", "mr-map -d ' '"]),
        ("mr-reduce -k 2 -e 'len(list(values))'", "a;1\nb;2\n", ["field 2", "-d ';'"]),
        ("mr-combine", "a b,1\nc d,2\n", ["field 2", "--csv"]),
        ("mr-shuffle -k 2nr", "a,1\nb,2\n", ["field 2", "--csv"]),
        ("mr-shuffle -m -k 3 --limit 1", TWO_FIELDS, ["field 3"]),
        ("mr-shuffle -p 2 --partition-by 3 --output-dir out", TWO_FIELDS, ["field 3"]),
        ("printf 'a\\t1\\n' >full; mr-join -k 2 full -", "a,1\n", ["standard input has field 2"]),
        ("cat >short; printf 'a\\t1\\n' | mr-join -k 2 short -", "a,1\n", ["short has field 2"]),
        ("mr-run --split-size 4 -r 'mr-reduce -a median:3'", TWO_FIELDS, ["field 3", "the widest has 2"]),
        ("mr-run --split-size 4 -c mr-combine", "a 1\nb 2\n", ["field 2", "mr-map -d ' '"]),
        ("mr-run -k 1,3 -r cat", TWO_FIELDS, ["field 3"]),
        ("mr-run -p 2 --partition-by 3 --output-dir out", TWO_FIELDS, ["field 3"]),
    ],
)
def test_a_field_that_no_record_has_fails_before_any_output(bash, tmp_path, command, text, fragments):
    result = bash(f"({command}) >stdout", text)
    assert result.status == 1
    assert all(fragment in result.err for fragment in fragments), result.err
    assert (tmp_path / "stdout").read_bytes() == b""
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("command", ["mr-reduce -S 64K", "mr-run --split-size 30K -r mr-reduce"])
def test_a_field_of_the_last_record_alone_is_accepted(bash, command):
    keys = [f"{number:05}" for number in range(10_000)]
    expected = "".join(f"{key}\t\n" for key in keys) + "z\t5\n"
    assert bash(f"cat >in; {command} in", "\n".join([*keys, "z\t5"])).ok().decode() == expected


def test_input_without_records_has_no_missing_field(bash):
    assert bash("echo | mr-shuffle -k 3 | mr-run -k 3 -r 'mr-reduce -k 3 -a sum:4'").ok() == b""


@pytest.mark.parametrize("command", ["mr-shuffle", "mr-run --split-size 12 --cache cache"])
def test_a_malformed_numeric_key_is_a_bad_record(bash, command):
    text = "a\t900\nb\t1,500\nc\tN/A\nd\t5kg\ne\t70\n"
    result = bash(f"cat >in; {command} -k 2n --rejects bad in && sort bad", text)
    assert (result.status, result.out) == (0, b"c\tN/A\ne\t70\na\t900\n" + b"b\t1,500\nd\t5kg\n")
    assert "2 bad records written to bad" in result.err
    result = bash(f"{command} -k 2n in")
    assert result.status == 1
    # Either map task can fail first.
    assert 'in:2: field 2, "1,500", has a comma' in result.err or 'in:4: field 2, "5kg"' in result.err


def test_top_does_not_rank_a_malformed_number(bash):
    result = bash("mr-reduce -a first --top 1", "a\t900\nb\t1,500\n")
    assert result.status == 1
    assert 'the result "1,500" of key "b" is not a number' in result.err


@pytest.mark.parametrize("reducer", ["-r 'mr-reduce -a count'", "-r 'mr-reduce -e \"max(values)\"'", "-f job.py"])
def test_a_composite_mapper_key_needs_an_explicit_reducer_key(bash, tmp_path, reducer):
    (tmp_path / "job.py").write_text("reducer = 'count'\n")
    result = bash(f"mr-run -m 'mr-map -k 1,2 -v 3' {reducer}")
    assert result.status == 2
    assert "mr-reduce -k 1,2 " in result.err
    assert "mr-reduce -k 1 " in result.err


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("-r 'mr-reduce -k 1 -a count'", b"a\t2\n"),
        ("-r 'mr-reduce --all -a count'", b"2\n"),
        ("-r 'mr-reduce -a countunique:2'", b"a\t2\n"),
        ("-k 1,2r -r 'mr-reduce -a first:3'", b"a\t2\n"),
    ],
)
def test_a_composite_mapper_key_with_an_explicit_grouping(bash, options, expected):
    assert bash(f"mr-run -m 'mr-map -k 1,2 -v 3' {options}", "a\tx\t1\na\ty\t2\n").ok() == expected


COMBINER = "def combiner(key, values: list[int]):\n    yield key, sum(values)\n"


@pytest.mark.parametrize(
    "command", ["mr-run -f job.py", "mr-combine -f job.py", "mr-run -c uniq -r 'mr-reduce -a count'"]
)
def test_a_custom_combiner_cannot_precede_a_count(bash, tmp_path, command):
    (tmp_path / "job.py").write_text(f"{COMBINER}reducer = 'count,mean'\n")
    result = bash(command)
    assert result.status == 2
    assert "the combiner would change the reducer's count" in result.err


def test_a_python_combiner_can_precede_a_sum(bash, tmp_path):
    (tmp_path / "job.py").write_text(f"{COMBINER}reducer = 'sum'\n")
    assert bash("mr-run -f job.py", "a\t1\na\t3\n").ok() == b"a\t4\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"status": 200, "ms": 5}\n', "use --json"),
        ('[\n  {"status": 200}\n]\n', "use --json"),
        ('192.0.2.1 - - [02/Mar/2026:08:07:51 +0000] "GET / HTTP/1.1" 200 5\n', "use --log"),
    ],
)
def test_unknown_name_suggests_the_missing_format_option(bash, text, expected):
    result = bash("mr-run -k status -a count", text)
    assert result.status == 1
    assert expected in result.err
