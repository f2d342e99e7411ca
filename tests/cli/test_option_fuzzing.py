"""Whatever an option's value, a command gives a result or one of its own messages."""

import encodings.aliases
from contextlib import suppress
from random import Random

import click
import pytest

from mrtools.errors import JobError
from tests.in_process import prepare_command, run_filter
from tests.samples import seeded

TOKENS = [
    *"1122330,,,--::[]..nrabp=<>!~*(\\\"' \t\n²٣é\udcff",
    *["@file", "[:2]", "[-1:]", "sum", "first", "p99.9", "median", "1e999", "1e-999", "999999999", "9" * 5000, "(?i)"],
    *["0", "9", "K", "e", "9" * 30, "{99999999999}"],
]
TABLE = b"a\tb\t2\n1\t2\t3\n\xc3\xa9\t-1.5\t1e3\n\xff\t\t\n"
CSV = b'a,b,2\n1,"2\n",3\n\xc3\xa9,-1.5,1e3\n\xff,,\n'
JSON = b'{"a":[1,{"b":2}],"b":{"a":"\\u00e9","":{"":1}},"1":null,"":[[0]]}\n{}\n'
CASES = [
    *(("map", f"{before} {option}", TABLE) for before in ("", "--lower") for option in ("-k", "--where", "--regex")),
    *(("map", f"--csv {option}", CSV) for option in ("-k", "--trim -k 1 -v", "--where", "-H -k 1 -d", "-k a -d")),
    *(("map", f"--json {option}", JSON) for option in ("-k", "-k a -v", "--where")),
    *(("map", option, TABLE) for option in ("-k 1 -d", "-k a -d", "--decimal-comma --where", "--header")),
    *(("shuffle", option, TABLE) for option in ("-k", "--limit", "-m -k", "-j", "-S")),
    *(("reduce", option, TABLE) for option in ("-a count -k", "-a", "--all -a", "-a sum:2 --na", "-a count --top")),
    *(("combine", option, TABLE) for option in ("-a first:3 -k", "-k 1,2 -a", "-k 1,2 --every")),
    # With no input, the arguments are only parsed and planned.
    ("shuffle", "--output-dir o -p 2 --partition-by", None),
    ("reduce", "-D", None),
    ("map", "--encoding", None),
    *(("run", option, None) for option in ("--split-size", "--timeout", "-r mr-reduce -k", "-m", "-r")),
]


@seeded(4)
def test_random_value_gives_a_result_or_a_message(random, tmp_path):
    success_count = 0
    for _ in range(150):
        name, options, text = random.choice(CASES)
        items = ["".join(random.choices(TOKENS, k=random.choice([1, 1, 2, 3]))) for _ in range(random.randint(1, 2))]
        value = random.choice(["", "a", "a.", "1", "2>", "b~"]) + random.choice(",.:-=").join(items)
        with suppress(JobError, click.UsageError):
            arguments = [*options.split(), value]
            if text is None:
                prepare_command(name, arguments)
            else:
                run_filter(tmp_path, random, name, arguments, text)
            success_count += 1
    assert 0 < success_count < 150


def test_any_codec_gives_text_or_a_message(tmp_path):
    random, success_count = Random(0), 0
    for name in sorted({*encodings.aliases.aliases.values(), "idna", "punycode", "unicode_escape", "undefined"}):
        for text in (b"a\n\\x\xff\x81\x1b$)\n", b"a.xn--\n\\ud800 +2AA- \\u"):
            with suppress(JobError, click.UsageError):
                success_count += bool(run_filter(tmp_path, random, "map", ["--encoding", name], text))
    assert success_count > 50


@pytest.mark.parametrize(("name", "options"), [("reduce", "-a count"), ("combine", "-a first:100000")])
def test_longest_field_list_is_checked_in_linear_time(bash, name, options):
    assert bash(f"timeout 20 mr-{name} -k 1-99999 {options}").ok() == b""
