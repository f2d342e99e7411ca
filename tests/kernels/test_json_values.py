import json
from random import Random

import msgspec
import pytest

from mrtools.columns.rows import make_rows
from mrtools.columns.strings import StringColumn
from mrtools.formats.json_values import (
    extract_paths,
    has_other_members,
    iterate_elements,
    locate_path,
    parse_members,
    to_plain_text,
)

NAMES = [
    "",
    "a",
    "b",
    "é",
    "😀",
    'q"',
    "\\",
    "a,}",
    "eight_ch",
    "nine_char",
    *(f"the same {c} on each side" for c in "xy"),
]


def test_strings_are_unescaped_as_json_does():
    texts = ["", "plain", '"\\/\b\f\n\r\t\0', "\x7f\x80߿ࠀ\uffff😀\U0010ffff"]
    values = StringColumn.from_values([*(json.dumps(text).encode() for text in texts), b"null", b"", b'["\\n"]'])
    assert to_plain_text(values).to_list() == [*map(str.encode, texts), b"", b"", b'["\\n"]']


def test_path_is_the_same_alone_and_among_other_paths():
    values = StringColumn.from_values(
        [b'{"a":1,"\\u0061" : [ "]", {"b":"}\\\\"} ] }', b'{"a.1":2,"a":{}}', b'[{"a":1}]', b"7", b"", b"{}", b"[]"]
    )
    paths = ["a", "a.0", "a.1", "a.1.b", "a.2", "0.a", "0"]
    parsed = extract_paths(values, paths)
    assert parsed["a.1"].to_list()[:2] == [b'{"b":"}\\\\"}', b"2"]
    assert [locate_path(values, path).to_list() for path in paths] == [parsed[path].to_list() for path in paths]


def test_elements_come_in_limited_portions():
    arrays = StringColumn.from_values([b'[1, "a,]" ,[2,3] ]', b"[ ]", b"[{},null]"])
    for max_weight, max_count, sizes in [(99, 2, [2, 2, 1]), (6, 9, [2, 2, 1]), (99, 9, [5])]:
        portions = [*iterate_elements(arrays, make_rows([0, 0, 1]), max_weight, max_count)]
        assert [len(rows) for rows, _ in portions] == sizes
        assert [pair for rows, elements in portions for pair in zip(rows, elements.to_list(), strict=True)] == [
            *[(0, b"1"), (0, b'"a,]"'), (0, b"[2,3]")],
            *[(2, b"{}"), (2, b"null")],
        ]


def encode_string(random, text):
    """Each character is literal or escaped, at random."""
    parts = []
    for character in text:
        escape = "".join(f"\\u{unit}" for unit in character.encode("utf-16-be").hex(" ", 2).split())
        parts.append(escape if random.random() < 0.1 else json.dumps(character, ensure_ascii=False)[1:-1])
    return f'"{"".join(parts)}"'


def join_items(random, brackets, items):
    return brackets[0] + (",".join(items) or pad_text(random, "")) + brackets[1]


def pad_text(random, text):
    before, after = random.choices(["", " ", "\t\r ", " " * 70], [30, 5, 1, 1], k=2)
    return before + text + after


def generate_object(random, depth):
    """JSON text with duplicate and escaped names."""
    names = [pad_text(random, encode_string(random, name)) for name in random.choices(NAMES, k=random.randrange(6))]
    return join_items(random, "{}", [f"{name}:{generate_value(random, depth)}" for name in names])


def generate_value(random, depth):
    match random.randrange(4 if depth else 2):
        case 0:
            text = random.choice(["null", "true", "0", "-1.50e3"])
        case 1:
            text = encode_string(random, "".join(random.choices('\\\\"x,:{}[] \n', k=random.choice([0, 3, 70]))))
        case 2:
            text = join_items(random, "[]", [generate_value(random, depth - 1) for _ in range(random.randrange(3))])
        case _:
            text = generate_object(random, depth - 1)
    return pad_text(random, text)


def get_child(value, name):
    children = {str(index): item for index, item in enumerate(value)} if isinstance(value, list) else value
    return children.get(name, ...) if isinstance(children, dict) else ...


def load_column(column):
    """An absent value is `...`."""
    assert all(text == text.strip() for text in column.to_list())
    return [json.loads(text) if text else ... for text in column.to_list()]


@pytest.mark.parametrize("seed", range(8))
def test_members_and_paths_equal_those_of_json_loads(seed):
    random = Random(seed)
    texts = random.choices([pad_text(random, generate_object(random, 2)) + "\n" for _ in range(20)], k=20)
    texts = [text for text in texts for _ in range(random.randint(1, 2))]
    lines, objects = StringColumn.from_values([*map(str.encode, texts)]), [*map(json.loads, texts)]
    names = random.sample(NAMES, random.choice([1, 5, len(NAMES)]))
    members = parse_members(lines, names)
    for name in names:
        assert load_column(members[name]) == [get_child(value, name) for value in objects]
    steps = [(head, tail) for head in names for tail in ["0", "1", *NAMES]]
    columns = extract_paths(lines, [f"{head}.{tail}" for head, tail in steps])
    for head, tail in steps:
        assert load_column(columns[f"{head}.{tail}"]) == [get_child(get_child(value, head), tail) for value in objects]
    assert has_other_members(lines, names) == any(value.keys() - names for value in objects)


@pytest.mark.parametrize("seed", range(3))
def test_truncated_object_yields_spans_inside_it(seed):
    text = generate_object(Random(seed), 2).encode()[:200]
    values = StringColumn.from_values([text[:size] for size in range(len(text) + 1)])
    for column in extract_paths(values, [*NAMES, "a.0"]).values():
        for row, (start, end) in enumerate(zip(column.starts, column.ends, strict=True)):
            assert start == end == 0 or values.starts[row] < start < end <= values.ends[row]


@pytest.mark.parametrize(
    "lines",
    [
        [b"{},{}"],
        [b'{"a":[{}', b"{}]}"],
        [b'{"a":[{}', b"{}]}", b"{},{}"],
        [b'{"a":{}', b'"b":{}}'],
        [b'{"a":"}', b'{"}'],
        [b"{}],[{}"],
        [b"[{}]"],
    ],
)
def test_every_line_must_be_exactly_one_object(lines):
    with pytest.raises((ValueError, msgspec.DecodeError)):
        parse_members(StringColumn.from_values([line + b"\n" for line in lines]), ["a"])


def test_object_may_have_more_members_than_the_name_cache():
    expected = {f"m{index}": index for index in range(300)}
    members = parse_members(StringColumn.from_values([json.dumps(expected).encode() + b"\n"] * 2), [*expected])
    assert {name: load_column(column) for name, column in members.items()} == {n: [v, v] for n, v in expected.items()}
