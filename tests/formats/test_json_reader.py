"""JSON in every layout, whole and corrupted, against Python's own parser."""

import gzip
import json
import re

import pytest

from mrtools.columns.counters import StageCounters
from mrtools.columns.schema import ColumnReference
from mrtools.errors import JobError, UsageError
from mrtools.formats import json_framing
from mrtools.formats.json import JsonReader, list_members
from tests.formats.reading import make_reader, read_table, write_inputs
from tests.samples import seeded

CITIES = [("Oslo", "1.10"), ("Köln", "2")]


@pytest.fixture
def read(tmp_path):
    def read_texts(names, *texts, each=None, **options):
        return read_table(
            make_reader(JsonReader, names, each=each), write_inputs(tmp_path, *texts), tmp_path, **options
        )

    return read_texts


@pytest.fixture
def small_slices(monkeypatch):
    monkeypatch.setattr(json_framing, "_MAX_UNDIVIDED_BYTES", 64)
    monkeypatch.setattr(json_framing, "_SLICE_BYTES", 32)


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{"cost":1.10,"city":"Oslo"}\r\n\n \n { "city" : "K\\u00f6ln", "cost" : "2" }',
        '{"city":"Oslo","cost":1.10}{"city":"Köln","cost":2}',
        '{\r\n  "city": "Oslo",\r\n  "cost": 1.10\r\n}\r\n{\r\n  "city": "Köln", "cost": 2}\r\n',
        '\ufeff\n [{"city":"Oslo","cost":1.10},\n{"c\\u0069ty":"Köln","cost":2}\n]\n\n',
        '{"city":"Oslo","cost":1.10}\r{"city":"Köln","cost":2}\r',
        '[{"city":"Oslo","cost":1.10},{"city":"Köln","cost":2}]'.encode("utf-16"),
        gzip.compress('[{"city":"Oslo","cost":1.10},{"city":"Köln","cost":2}]'.encode()),
    ],
    ids=["lines", "adjacent", "pretty", "array", "cr", "utf-16", "gzip"],
)
def test_layouts_give_the_same_rows(read, text):
    assert read(["city", "cost"], text).rows == CITIES


@pytest.mark.parametrize("text", ["", "\n \n", "[]", " [\n]\n"])
def test_input_without_records_has_no_rows(read, text):
    assert read(["a"], text).rows == []


def test_paths_reach_members_and_elements(read):
    text = '{"a":[1,[2]],"b.c":true,"d":null,"e":1e400,"q\\"":{"\\n":"\\t\\\\"}}\n{}\n'
    assert read(["a.1", "b.c", "d", "e", 'q".\n'], text).rows == [("[2]", "true", "", "1e400", "\t\\"), ("",) * 5]


def test_typed_reference_gives_source_text(read):
    names = [ColumnReference(name, keeps_type=True) for name in "abc"]
    assert read([*names, "a"], '{"a":"0\\u00307","b":7.0,"c":null}\n{}\n').rows == [
        ('"0\\u00307"', "7.0", "null", "007"),
        ("",) * 4,
    ]


def test_reference_with_position_names_a_top_level_member(read):
    assert read(["a.b", ColumnReference("a.b", 0)], '{"a.b":1,"a":{"b":2}}').rows == [("2", "1")]
    with pytest.raises(UsageError, match="JSON has no field 3"):
        read([ColumnReference(position=2)], "{}")


def test_members_are_listed_in_order_of_first_appearance(read):
    table = read([], b'{"b":{"x":1}}\n{"a":1,"b":2}\n', b'[{"\\u0063":1,"a":2,"\xff":3}]')
    assert list_members(table.batches) == ["b", "a", "c", "\udcff"]


def test_member_that_first_appears_in_a_late_batch_is_listed(read):
    table = read([], b'{"a":1,"b":{"c":2}}\n{}\n' * 500 + b'{"a":1,"\\u0064":2}\n', memory=4096)
    assert len(table.batches) > 3
    assert list_members(table.batches) == ["a", "b", "d"]


def test_row_objects_omit_integers_that_python_refuses(read):
    rejected = bytearray()
    (batch,) = read([], '{"a":1.5}\n{"a":%s}\n{"a":[]}\n' % ("9" * 5000)).batches
    accepted, rows = batch.read_row_objects(StageCounters(rejected.extend))
    assert (len(accepted), rows, len(rejected)) == (2, [{"a": 1.5}, {"a": []}], 5007)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"A":1}\n', 'no record has the path "a"'),
        ('{"a":1}\n\n{"a":\n', "in0:3: the line is not one JSON object.*jq -c"),
        ('{"a":1}\n{"a":1}{"a":2}\n{"x":[{}\n]}\n', "in0:2: the line is not one JSON object"),
        *[(f'{{"a":1}}\n{line}\n', "in0:2: the line is not one JSON object") for line in ("a", "[1]", '{"a":NaN}')],
        ('broken\n{"a":1}\n', "in0:1: the line is not one JSON object"),
        ('{"a":"\\\\ud800\\ud83d\\ude00 \\ud83d"}\n', r"in0:1: .*\\ud83d is half of a surrogate pair"),
        ('{"a": NaN}\n', "in0:1: .*JSON has no NaN"),
        ("".join('{"a":' * n + "1" + "}" * n + "\n" for n in (3, 50_000)), "in0:2: .*nested too deeply"),
        ("[" * 5000 + "]" * 5000, "in0:1: .*nested too deeply"),
        ("a,b\n1,2\n", 'in0:1: expected a JSON object or an array of objects, found "a,b"'),
        ('[{"a":1},\n7]', 'in0:2: expected an object in the array, found "7"'),
        ('[{"a":1}\n{"a":2}]', 'in0:2: expected "," or "]"'),
        ('[{"a":1},\n]', 'in0:2: expected an object after ","'),
        ('[{"a":1}]\n[]', "in0:2: expected the end of the input"),
        ('[{"a":1},\n{"a":2}', "in0:2: .*truncated"),
        ('[{"a":1},\n{"a":2,', "in0:2: .*truncated"),
        ('[{\n"a": 1,\n"b": 1 2\n}]', "in0:3: the JSON is malformed"),
        ('[{\n"a": tr\nue}]', "in0:[23]: the JSON is malformed"),
        ('[{\n"a": "x,\n"b": 1}]', "in0:2: a JSON string contains the control character"),
        ('{\n"a": 1\n{\n"a": 2\n}\n', "in0:3: the JSON is malformed"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_bad_input_is_reported_with_line_and_cause(read, text, message):
    with pytest.raises(JobError, match=message):
        read(["a"], text)


def test_huge_index_is_a_missing_path(read):
    with pytest.raises(JobError, match="no record has the path"):
        read([f"a.{'9' * 5000}"], '{"a":[1]}\n')


def test_malformed_document_fails_despite_rejects(read):
    assert read(["a"], '[{"a":1},"x",[2],{"a":3}]', rejects=True)[:3:2] == ([("1",), ("3",)], [b'"x"', b"[2]"])
    with pytest.raises(JobError, match="in0:1: the JSON is malformed"):
        read(["a"], '[{"a":1},{"a"},{"a":3}]', rejects=True)


def test_layout_is_detected_beyond_long_lines(read):
    long_object = json.dumps({"a": 1, "b": "x" * 600_000})
    assert read(["a"], f"{long_object}\nbad\n", rejects=True).rejects == [b"bad"]
    assert read(["a"], f"{long_object[:-1]}\n{long_object}\n", rejects=True).rows == [("1",)]
    assert read(["a"], long_object * 2).rows == [("1",)] * 2


def test_each_makes_a_row_of_every_element(read):
    text = '{"id":1, "a":{"items":[{"s":"x"}, 7], "n":2}}\n{"id":2}\n{"a":{"items":null}}\n{"a":{"items":[ ]}}\n'
    table = read(["id", "a.items.s", "a.items", "a.n", "a"], text, each="a.items")
    assert table.rows == [
        ("1", "x", '{"s":"x"}', "2", '{"items":{"s":"x"}, "n":2}'),
        ("1", "", "7", "2", '{"items":7, "n":2}'),
    ]
    assert table.lines[1] == b'{"id":1, "a":{"items":7, "n":2}}'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"B":[1]}', 'no record has the path "b"'),
        ('{"b":[]}\n{"b":{"x":1}}', 'in0:2: --each expected an array at "b", found "{"x":1}"'),
        *[(f'{{\n"b":[{"1," * count}]}}', "the JSON is malformed") for count in range(25, 60)],
        ('{\n"b":[%s1],"b":[]}' % ("1," * 50), 'in0:1: the object has "b" more than once'),
        ('{\n"b":[%s' % ("1," * 50), "truncated"),
    ],
    ids=lambda value: str(len(value)),
)
def test_each_reports_bad_input(read, small_slices, text, message):
    with pytest.raises(JobError, match=message):
        read([], text, each="b")


def test_element_location_is_its_own_line(read, small_slices):
    text = json.dumps({"a": 1, "items": [{"n": n} for n in range(50)], "z": 2}, indent=1)
    table = read(["items.n", "z"], text, each="items", split_bytes=200)
    locations = [batch.locator.format_location(row) for batch in table.batches for row in range(len(batch))]
    assert locations == [f"in0:{4 + 3 * n}" for n in range(50)]
    assert table.rows == [(str(n), "2") for n in range(50)]
    assert table.split_count > 3


def generate_value(random, depth):
    if depth and random.random() < 0.6:
        items = {name: generate_value(random, depth - 1) for name in random.sample("ab0", random.randint(0, 3))}
        return random.choice([items, items, [*items.values()]])
    return random.choice([None, True, 0, -1.5, "", "x", "null", '"}\\', "é\t😀", "], /\b\f\r\n€"])


def corrupt_text(random, text):
    insertions = [b"", *(bytes([byte]) for byte in b'{}[]",: \\\n\t0e'), b"}{", b"}\n", b"\n{", b"NaN", b"\xff"]
    for _ in range(random.choice([0, 0, 1, 2])):
        offset = random.randrange(len(text) + 1)
        text = text[:offset] + random.choice(insertions) + text[offset + random.choice([0, 1]) :]
    return text


def load_json(text):
    """None if it is not valid."""
    try:
        value = json.loads(text.decode(errors="surrogateescape"), parse_int=str, parse_float=str, parse_constant=int)
    except ValueError:
        return None
    every_member = json.loads(text.decode("latin-1"), object_pairs_hook=list)
    return None if re.search(r"\\ud[89a-f]", repr(every_member)) else value  # Half a surrogate pair.


def assert_field(field, value, path):
    for step in path.split("."):
        members = {str(n): item for n, item in enumerate(value)} if isinstance(value, list) else value
        value = members.get(step) if isinstance(members, dict) else None
    if isinstance(value, dict | list):
        assert load_json(field.encode(errors="surrogateescape")) == value
    else:
        assert field == ("" if value is None else value if isinstance(value, str) else json.dumps(value))


PATHS = ["a", "a.b", "a.0", "a.0.b"]
FIRST_RECORD = {"id": 0, "a": {"b": 1, "0": {"b": 1}}}


def generate_records(random):
    count = random.choice([2, 40])
    return [{"id": n, "a": generate_value(random, 3), "b": generate_value(random, 1)} for n in range(count)]


def choose_options(random):
    return {"memory": random.choice([4096, 1 << 28]), "split_bytes": random.choice([None, 300])}


@seeded(25)
def test_line_is_read_exactly_or_rejected(read, random):
    lines = [json.dumps(FIRST_RECORD).encode()]
    for record in generate_records(random):
        text = json.dumps(record, separators=random.choice([(",", ":"), None])).encode()
        lines += [line for line in corrupt_text(random, text).split(b"\n") if line.strip()]
    table = read(PATHS, b"\n".join(lines), rejects=True, **choose_options(random))
    assert table.rejects == [line for line in lines if not isinstance(load_json(line), dict)]
    assert table.lines == [line for line in lines if line not in table.rejects]
    for line, row in zip(table.lines, table.rows, strict=True):
        for field, path in zip(row, PATHS, strict=True):
            assert_field(field, load_json(line), path)


@seeded(60)
def test_document_is_read_exactly_or_fails(read, small_slices, random):
    each, records = random.choice([None, "rows"]), [FIRST_RECORD, *generate_records(random)]
    document = {"before": 1, "rows": records, "after": [2]} if each else records
    text = json.dumps(document, indent=random.choice([None, 1]), ensure_ascii=random.random() < 0.5).encode()
    if len(text) > 180:  # The first record and the member "after" stay intact, so that every path exists.
        text = text[:150] + corrupt_text(random, text[150:-30]) + text[-30:]
    paths = [f"rows.{path}" for path in PATHS] + ["after.0"] if each else PATHS
    if (document := load_json(text)) is None:
        with pytest.raises(JobError, match=r"in0:\d+: "):
            read(paths, text, each=each, **choose_options(random))
        return
    table = read(paths, text, each=each, **choose_options(random))
    expected = [document | {"rows": row} for row in document["rows"]] if each else document
    assert [*map(load_json, table.lines)] == expected
    for value, row in zip(expected, table.rows, strict=True):
        for field, path in zip(row, paths, strict=True):
            assert_field(field, value, path)


@pytest.mark.parametrize("text", ['{"a":1}\n{"a":2}', '[{"a":1},\n{"a":2}]'])
@pytest.mark.parametrize("split_bytes", [None, 4])
def test_skipped_lines_keep_the_line_numbers(tmp_path, text, split_bytes):
    splits = write_inputs(tmp_path, 'title\n{"a":0}\n' + text)
    table = read_table(make_reader(JsonReader, ["a"], skip_lines=2), splits, tmp_path, split_bytes=split_bytes)
    assert table.rows == [("1",), ("2",)]
    assert table.batches[-1].locator.format_location(len(table.batches[-1]) - 1) == "in0:4"


@pytest.mark.parametrize("options", ["-k @file", "-e line", "-e 'len(row)'", "--regex a", "--where @file~."])
def test_mapper_validates_lines_without_any_path(bash, options):
    result = bash(f"mr-map --json {options}", '{"a":1}\n{"a":NaN}\n')
    assert result.status == 1
    assert "-:2: the line is not one JSON object" in result.err


def test_filter_prints_rows_as_json_lines(bash):
    assert bash("mr-map --json --where 'a.b>1'", '{"a": {"b": 2}}\n{"a": 3}\n').ok() == b'{"a": {"b": 2}}\n'
    assert bash("mr-map --json --where 'a.b>1'", '[{"a":\n {"b": 2}}, {"a": 3}]').ok() == b'{"a":{"b":2}}\n'


def test_array_on_stdin_is_divided_among_tasks(bash):
    text = json.dumps([{"k": "ab"[n % 2], "v": 0.1} for n in range(100)], indent=2)
    script = "mr-run -j 2 --split-size 500 -m 'mr-map --json -k k -v v' -r mr-reduce"
    assert bash(script, text).ok() == b"a\t5\nb\t5\n"
