"""Our reading of a command, against bash's own."""

import os
import random
import subprocess

import pytest

from mrtools.operators import shell

FRAGMENTS = [
    *("a", "-k", "1,2", "é", "\xa0", "\r", " ", " ", "\t", "=", "{", "}", ",", "#", "~", "$", "*", "[:7]", "\\\n"),
    *("''", "'a b'", "'\\'", "'|'", "'$x'", "'a\\\nb'", '"a b"', '"\\""', '"\\t"', '"\\\\"', '"a\\\nb"', '"$x"', '"$"'),
    *("\\ ", "\\\\", "\\$", "\\|", "$'\\t'", "$'\\''", "$'\\x41'", "$'\\u0041'", "$'\\e'", "$'a\\0b'", '$"a"', "$x"),
    *("$'\\x'", "$'\\101'", "$'\\\\e'", "[", "]"),
]


def test_simple_command_words_match_bash(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").touch()
    rng = random.Random(0)
    commands = ["call " + "".join(rng.choices(FRAGMENTS, k=rng.randint(1, 5))) for _ in range(2500)]
    plain = {command: words for command in commands if (words := shell.parse_simple_command(command))}
    assert len(plain) > 600
    script = "call() { printf '%s\\0' call \"$@\"; printf '\\2'; }\n" + "\n\n".join(plain)
    done = subprocess.run(["bash"], input=os.fsencode(script + "\n\n"), capture_output=True, check=True)
    given = [call.split("\0")[:-1] for call in os.fsdecode(done.stdout).split("\2")[:-1]]
    assert dict(zip(plain, given, strict=True)) == plain


@pytest.mark.parametrize(
    "command",
    ["", "a | b", "a; b", "a\nb", "a >b", "a &", "a $x", 'a "$x"', "a `b`", "a $(b)", "a ~", "a {1,2}", "a #b", "a 'b"],
)
def test_operator_or_expansion_is_not_a_simple_command(command):
    assert shell.parse_simple_command(command) is None


@pytest.mark.parametrize(
    ("command", "stages"),
    [
        ("grep 'a|b' | sort -r", [["grep", "a|b"], ["sort", "-r"]]),
        ("LC_ALL=C grep x=1", [["grep", "x=1"]]),
        ("a || b", None),
        ("a |", None),
        ("a | b; c", None),
        ("a <b", None),
        ("a # | b", None),
    ],
)
def test_parse_pipeline(command, stages):
    assert shell.parse_pipeline(command) == stages


@pytest.mark.parametrize(
    ("command", "programs"),
    [
        ("X=1 ./a b | './c d' e", ["./a", "./c d"]),
        ("./a <b 2>c | ./d", ["./a", "./d"]),
        ("chmod +x a && ./a", ["chmod"]),
        ("./a; ./b", ["./a"]),
        ("./a # | ./b", ["./a"]),
    ],
)
def test_find_first_programs(command, programs):
    assert shell.find_first_programs(command) == programs


def test_split_stages():
    assert shell.split_stages("X=$y a '|' \\\n| b") == ["X=$y a '|' \\\n", " b"]
    assert shell.split_stages("! a | b") is shell.split_stages("a ${x:-|} b") is None


def test_replace_words_preserves_other_text():
    assert shell.replace_words("'./a' \"$x\" |  ./ab", {"./a": "/new place/a"}) == "'/new place/a' \"$x\" |  ./ab"
