"""What the fuzzer runs. A check takes any bytes, and raises an exception only if it finds a fault."""

import csv
import io
import json
import re
import shutil
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

from mrtools.aggregates.spec import parse_aggregates
from mrtools.columns.batch import ColumnBatch
from mrtools.columns.decimals import DecimalColumn
from mrtools.columns.instants import InstantColumn
from mrtools.columns.schema import ColumnReference
from mrtools.columns.selectors import parse_field_list, quote_name
from mrtools.columns.sort_keys import SortKey
from mrtools.columns.strings import StringColumn
from mrtools.columns.times import TimeColumn
from mrtools.errors import JobError, UsageError
from mrtools.fields import KeyField, format_fields, parse_key
from mrtools.formats.access_log import FIELD_NAMES
from mrtools.formats.registry import InputConfig, make_reader
from mrtools.kernels.constants import SCALE_MALFORMED
from mrtools.kernels.times import ABSOLUTE, BAD
from mrtools.operators.filter import parse_filter
from mrtools.operators.project import ColumnBinder
from mrtools.operators.time_modifier import TimeModifier
from mrtools.runtime.cache.entry import load_entry, store_entry
from mrtools.runtime.task import TaskResult
from mrtools.shuffle.run import Entries
from mrtools.shuffle.spill_file import store_run
from mrtools.storage.scratch import ScratchFile
from tests import model
from tests.aggregates.in_process import check_groups
from tests.formats.reading import read_table, write_inputs

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
COMMON_TOKENS = [b"\n", b"\r", b"\r\n", b"\t", b" ", b"\0", b"\xff", b"\xef\xbb\xbf", "é".encode(), b'"', b"\\", b","]
LOG_PATTERN = (
    rb"([\w.]+) (\w+) (\w+) \[17/May/2015:10:05:03 \+0000\] "
    rb'"([A-Z]+) ([\w/?=]+) (HTTP/1\.1)" ([1-5]\d\d) ([1-9]\d*) "([\w/:.]+)" "([\w /.]+)"\n'
)


class Target(NamedTuple):
    prepare: Callable
    """Takes a working directory, and returns the check and the seed inputs."""
    tokens: list[bytes]


def make_target(check_input, seeds, tokens):
    return Target(lambda directory: (partial(check_input, directory), seeds), [*COMMON_TOKENS, *tokens.split()])


def check_numbers(directory, data):
    # The model's Decimal has no longer exponents.
    texts = re.sub(rb"([eE][-+]?\d{15})\d+", rb"\1", data.replace(b"\t", b"")).split(b"\n")[:12]
    strings, values = StringColumn.from_values(texts), [*map(model.parse_number, texts)]
    column = DecimalColumn.parse(strings)
    for row, text in enumerate(texts):
        value = column.get_value(row)
        assert (value and Fraction(value.units) / Fraction(10) ** value.scale) == values[row]
        assert (column.scales[row] == SCALE_MALFORMED) == model.is_malformed_number(text)
    keys = SortKey((KeyField(0, True),)).encode(ColumnBatch([strings]))
    assert [texts[row] for row in sorted(range(len(texts)), key=keys.__getitem__)] == model.sort_lines(texts, "1n")
    if numbers := [text for text, value in zip(texts, values, strict=True) if value is not None]:
        is_double = all(abs(model.parse_number(text)) < 10**100 for text in numbers)
        names = "sum,min,max" + ",mean,svar,median,p90" * is_double
        check_groups([numbers[:1], numbers, numbers[1:]], names, batch_rows=len(data) % 7 + 1, scratch=directory)


def count_microseconds(time):
    return (time.replace(tzinfo=time.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1)


def check_times(directory, data):
    """The first line is a format if it has a %."""
    texts = data.split(b"\n")[:6]
    time_format = texts.pop(0).decode(errors="surrogateescape") if b"%" in texts[0] else None
    strings = StringColumn.from_values(texts)
    try:
        modifier = TimeModifier(["second", "7m", "week", "month"][len(data) % 4], "Europe/Oslo", time_format)
    except UsageError:
        return
    windows = modifier.truncate_column(strings)
    column, instants = TimeColumn.parse(strings), InstantColumn.parse(strings)
    for row, text in enumerate(texts):
        alone = StringColumn.from_values([text])  # The bytes around a field must not matter.
        assert modifier.truncate_column(alone).texts[0] == windows.texts[row]
        assert [part[0] for part in InstantColumn.parse(alone)[:2]] == [part[row] for part in instants[:2]]
        assert column.kinds[row] > ABSOLUTE or instants.kinds[row] == BAD or instants.times[row] == column.times[row]
        with suppress(ValueError, OverflowError):
            if time_format:
                expected = datetime.strptime(text.decode().strip(" "), time_format.strip(" "))
                assert windows.times[row] == count_microseconds(expected) or row in windows.bad_rows
            elif column.kinds[row] <= ABSOLUTE and (len(text) == 8 or not text.strip().isdigit()):
                assert column.times[row] == count_microseconds(datetime.fromisoformat(text.decode()))


def read_rows(directory, data, names, **config):
    """The rows and the rejected lines, which must not depend on memory or splits; None after a JobError."""
    results = []
    for options in ({}, {"memory": 4096, "split_bytes": len(data) // 3 + 1}):
        shutil.rmtree(directory)
        directory.mkdir()
        references = tuple(
            ColumnReference(None, name) if isinstance(name, int) else ColumnReference(name) for name in names
        )
        try:
            reader = make_reader(InputConfig(**config), references, True, False)
            table = read_table(reader, write_inputs(directory, data), directory, rejects=True, **options)
            results.append((table.rows, sorted(table.rejects)))  # A block's rejects are written by cause.
        except JobError:
            results.append(None)
    assert results[0] == results[1]
    return results[0]


def check_csv(directory, data):
    read_rows(directory, data, [["a", "b"], [1, 0]][len(data) % 2], format="csv")
    fields = re.sub(r"[\r\x18\ufeff]", "", data.decode(errors="replace")).split(";")
    rows, text = [(f"x{field}", field) for field in fields], io.StringIO()
    csv.writer(text, quoting=[csv.QUOTE_MINIMAL, csv.QUOTE_ALL][len(data) % 2]).writerows([("a", "b"), *rows])
    if "\0" not in text.getvalue():
        assert read_rows(directory, text.getvalue(), ["a", "b"], format="csv", trim=False) == (rows, [])


def check_log(directory, data):
    result = read_rows(directory, data, FIELD_NAMES, format="log")
    if match := re.fullmatch(LOG_PATTERN, data):
        fields = [*map(bytes.decode, match.groups())]
        assert result == ([(*fields[:3], "2015-05-17T10:05:03Z", *fields[3:])], [])


def check_json(directory, data):
    result = read_rows(directory, data, ["a", "b.c"], format="json")
    with suppress(ValueError, RecursionError):
        value = json.loads(data.decode())
        if result and result[0] and isinstance(value, dict) and isinstance(value.get("a"), str):
            assert result[0][0][0].encode() == value["a"].encode()


def check_field_lists(directory, data):
    text = data.replace(b"\0", b"").decode(errors="surrogateescape")
    if re.search(r"-\d{4}", text):  # Valid, but slow.
        return
    for is_json in (False, True):
        with suppress(UsageError):
            assert parse_field_list(text, is_json, allows_order=True, allows_time=True)
        with suppress(UsageError):
            parse_filter(text, ColumnBinder(), is_json, len(data) % 2 == 0).format_description()
    with suppress(UsageError):
        parse_aggregates((0,), text)
    with suppress(UsageError):
        key = parse_key(text)
        assert parse_key(format_fields(key)) == key
    assert [selector.reference for selector in parse_field_list(quote_name(text))] == [ColumnReference(text)]


def store_sample_run(path, compresses):
    pairs = [(b"key%d" % index, b"value" * 9) for index in range(6)]
    run = Entries(*map(StringColumn.from_values, zip(*pairs, strict=True))).to_run()
    path.unlink(missing_ok=True)
    with ScratchFile(str(path)) as file:
        return store_run([run], file, 300, compresses), pairs


def read_pairs(stored):
    pages = stored.open().pages
    return [pair for page in pages for pair in zip(page.keys.to_list(), page.values.to_list(), strict=True)]


def prepare_spill(directory):
    paths = [directory / "plain", directory / "compressed"]
    runs = [store_sample_run(path, path.name == "compressed") for path in paths]
    seeds = [path.read_bytes() for path in paths]

    def check_spill(data):
        for path, (stored, pairs) in zip(paths, runs, strict=True):
            path.write_bytes(data)
            with suppress(JobError):
                assert read_pairs(stored) == pairs

    return check_spill, seeds


def prepare_cache(directory):
    stored, pairs = store_sample_run(directory / "run", False)
    entry, task = directory / "entry", SimpleNamespace(name="map 1", number=1)
    result = TaskResult(task.name, "", [stored], [], {}, {}, Counter(words=3), Counter(), {b"key": 1}, {})
    shutil.rmtree(entry, ignore_errors=True)
    store_entry(str(entry), result, {}, [])
    files = {path: path.read_bytes() for path in sorted(entry.iterdir())}

    def check_cache(data):
        for replaced in files:
            entry.mkdir(exist_ok=True)
            for path, original in files.items():
                path.write_bytes(data if path == replaced else original)
            loaded = load_entry(str(entry), task)
            assert (loaded is not None) == (data == files[replaced])
            assert loaded is None or (read_pairs(loaded.runs[0]), loaded.counters) == (pairs, result.counters)

    return check_cache, [*files.values()]


TARGETS = {
    "numbers": make_target(
        check_numbers,
        [b"1\n-2.50\n1e3\n", b"18446744073709551615\n-9223372036854775808\n1.234567890123456789e-05\n.5\nNaN"],
        b"- + . e E e- e+ 0 9 00000000 999999999999999999 e18 e36 e-36 e999 inf \xe2\x88\x9e \xef\xbc\x91",
    ),
    "times": make_target(
        check_times,
        [
            b"2026-03-01T23:30:00.123456789-02:00\n2026-W53-7\n2024-366T01\n20260301T090507Z",
            b"[17/May/2015:10:05:03 +0000]\n1772415000\n2026/01/31_10:00\n09:30:00 UTC",
            b"0001-01-01T00:00Z\n9999-12-31T23:59:59Z\n2026-03",
            b"%d/%m/%Y %H:%M:%S.%f%z\n31/01/2026 10:00:59.5+01:00",
            b"%a %B %d %y %I %p\nSat January 31 26 12 PM",
        ],
        b"- + : . / T Z W UTC 00 24 60 0000 9999 Feb %Y %m %d %H %I %M %S %f %z %b %B %a %A %p %j %% %F %T %y %Z %s",
    ),
    "csv": make_target(
        check_csv,
        [b'a,b\n1,"x,""y""\nz"\n2,3\n', b"title\n\nb;a\r\n1;2\r\n", b'sep=,\n"a" , "b"\n 1 , "2" \na,b\n'],
        b'"" ," ", ; | a b a,b # sep=',
    ),
    "log": make_target(
        check_log,
        [b'h.x i u [17/May/2015:10:05:03 +0000] "GET /a HTTP/1.1" 200 512 "http://r" "agent 1"\n' * n for n in (1, 3)],
        b'[ ] - "-" \\" \\\\ HTTP/ GET :80',
    ),
    "json": make_target(
        check_json,
        [
            b'{"a":"x\\u00e9\\n","b":{"c":[1,2.5e3]}}\n',
            b'[{"a":null},\n {"b":{"c":true},"a":"]"}]',
            b'{"a":1}\n{"a":2}\n',
        ],
        b'{ } [ ] : "a": "b": "c": "\\u0061": \\ud83d \\ude00 \\" null NaN 1e999',
    ),
    "fields": make_target(
        check_field_lists,
        [
            b"1,3-4nr",
            b'city,day[:7],"a,""b":nr,time:5m,@file',
            b"sum:2,p99.9:3",
            b"a>=2026-01-31T09:30",
            b"1<{2}",
            b"a~x+",
        ],
        b": [ ] [1:-2] - # { } {= = != < > ~ !~ n r :hour ( ) * ? | {2,1} (?i) \\d \xd9\xa3 \xc2\xb2 e999 p count",
    ),
    "spill": Target(prepare_spill, [bytes(4), b"\xff" * 4]),
    "cache": Target(prepare_cache, [bytes(4), b"\xff" * 4]),
}
