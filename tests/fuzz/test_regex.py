"""--regex gives what Python's findall does, whichever engine runs it."""

import re
from random import Random

import pytest

from mrtools.columns.text import decode_strings, encode_strings
from mrtools.operators import patterns
from mrtools.operators.class_sequence import ClassSequence
from tests.in_process import run_filter
from tests.samples import seeded

ATOMS = [*"aab1 .^$,É", r"\w", r"\W", r"\d", r"\s", r"\S", r"\b", r"\B", r"\A", r"\Z", r"\\", "[ab]", "[^a]", r"[\t-a]"]
REPEATS = ["", "", "", "", "+", "*", "?", "+?", "*?", "{2}", "{1,2}", "{02}", "{1,02}", "{,2}", "{0,}", "++"]


def make_pattern(random, depth=2):
    def make_term():
        if depth and random.random() < 0.3:
            inner = "|".join(make_pattern(random, depth - 1) for _ in range(random.choice([1, 1, 2])))
            return f"({random.choice(['', '', '?:', '?i:'])}{inner}){random.choice(REPEATS)}"
        atom = random.choice(ATOMS)
        return atom if atom in ("^", "$", r"\b", r"\B", r"\A", r"\Z") else atom + random.choice(REPEATS)

    return "".join(make_term() for _ in range(random.randint(1, 3)))


@seeded(8)
def test_any_pattern_finds_what_python_finds(random, tmp_path, monkeypatch):
    monkeypatch.setattr(patterns, "MIN_RE2_BYTES", random.choice([0, 0, 0, 1 << 40]))
    for _ in range(20):
        regex, rare = make_pattern(random), random.choice(["", "", "É", "\v\x1c", "\x01"])
        lines = ["".join(random.choices("aaabbA1 ,\\" * 4 + rare, k=random.randrange(8))) for _ in range(40)]
        found = [match for line in lines for match in re.findall(regex, line)]
        expected = ["\t".join(match if isinstance(match, tuple) else (match, "1")).encode() for match in found]
        assert run_filter(tmp_path, random, "map", ["--regex", regex], [*map(str.encode, lines)]) == expected, regex
        matching = [line.encode() for line in lines if line and re.search(regex, line)]
        if regex[0] != " ":
            assert run_filter(tmp_path, random, "map", ["--where", f"1~{regex}"], [*map(str.encode, lines)]) == matching


@seeded(4)
def test_search_agrees_with_python_on_any_bytes(random, monkeypatch):
    monkeypatch.setattr(patterns, "MIN_RE2_BYTES", 0)
    atoms = ["a", "b", ".*", ".*?", ".", ".+", "[ab]+", r"\n", "(a|b.*)", "^", "$", "[^a]", r"\w", "(?i:s)", "b?"]
    for _ in range(150):
        regex = "".join(random.choices(atoms, k=random.randint(1, 4)))
        values = ["".join(random.choices("aabb\n\0É\u017f\udcff", k=random.randrange(6))) for _ in range(40)]
        expected = [row for row, value in enumerate(values) if re.search(regex, value)]
        assert list(patterns.Matcher(regex).select_matching(encode_strings(values))) == expected, regex


@seeded(5)
def test_class_sequences_find_what_python_finds(random):
    atoms, found_count = [*"ab1 .", r"\w", r"\W", r"\d", r"\S", "[ab]", "[^a]", "[aÉ]"], 0
    for _ in range(200):
        tokens = [
            random.choice(["{}{}", "({}{})"]).format(random.choice(atoms), random.choice(REPEATS)) for _ in range(3)
        ]
        regex = re.compile("".join(tokens[: random.randint(1, 3)]))
        lines = ["".join(random.choices(random.choice(["aab1 ", "ab1 \x1c"]), k=12)) for _ in range(20)]
        lines += ["aÉ1 É"] * random.randrange(2)
        sequence = ClassSequence.from_pattern(regex)
        if found := sequence and sequence.find_matches(encode_strings(lines)):
            expected = [match.groups() or (match[0],) for line in lines for match in regex.finditer(line)]
            assert [*zip(*map(decode_strings, found[0]), strict=True)] == expected, regex
            found_count += 1
    assert found_count > 10


def test_a_match_with_a_tab_is_a_bad_record_with_its_line(bash):
    ran = bash("(seq 100000; printf 'a\\tb\\n') | mr-map --regex 'a.b|99999' -o out")
    assert (ran.status, ran.err.partition(" holds")[0]) == (1, 'mr-map: -:100001: "a\\tb"')


def test_a_very_long_line_gives_every_match(tmp_path):
    lines = [b"a=1", b"b=2 " * 300_000, b"c=3"]
    records = run_filter(tmp_path, Random(0), "map", ["--regex", r"(\w)=(\d)(x)?"], lines)
    assert records == [b"a\t1\t", *[b"b\t2\t"] * 300_000, b"c\t3\t"]


@pytest.mark.parametrize("min_re2_bytes", [0, 1 << 40])
def test_only_the_second_of_two_groups_may_hold_a_tab(tmp_path, monkeypatch, min_re2_bytes):
    monkeypatch.setattr(patterns, "MIN_RE2_BYTES", min_re2_bytes)
    arguments = ["--regex", "([a-z\t]+)=([0-9\t]+)$", "--rejects", tmp_path / "bad"]
    assert run_filter(tmp_path, Random(0), "map", arguments, [b"a=1\t2", b"b=1 c\td=3", b"e=4"]) == [
        b"a\t1\t2",
        b"e\t4",
    ]
    assert (tmp_path / "bad").read_bytes() == b"b=1 c\td=3\n"
