"""The kernel writes the common shapes of record itself, which must not show in the output."""

import json
from decimal import Decimal
from itertools import chain, repeat
from typing import NamedTuple

import pytest

from mrtools import heartbeat
from mrtools.columns.batch import LineBatch
from mrtools.columns.locations import RowLocator
from mrtools.columns.strings import ConstantColumn
from mrtools.errors import JobError
from mrtools.kernels import python_arguments
from mrtools.operators.python_udf.collector import ResultCollector
from tests.samples import seeded

VALUES = [
    ["", "a", "é b", "\udcff", "\0", "\u2028", "ĉ", "\U0001f600", "\x7f\x0b", "\x80"],
    ["abcdefghijklmnopqrstuvwxyz" * 2 + "é", *(("0123456789" * 4)[:length] for length in range(40))],
    [1],
    [0, 1, -5, 10, 999999, 10**18 - 1, 1 - 10**18, 2**63 - 1, -(2**63)],
    [1, 2**63, -(10**30)],
    [1.0, 0.1, 1e22, -0.0],
    [1, 1.0, Decimal("1.0"), True],
    [b"\xff", b""],
    [[], [1, "a\tb\n"], {"é": [None]}],
    [[1, -2.5, "é", ""], ['"'], ["\\"], ["\x1f"], ["\x7f\udcff"], [1e999], [True], [2**70], [[1]], ["a" * 40]],
]


class Pair(NamedTuple):
    first: object
    second: object


def encode_value(value):
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return value if isinstance(value, bytes) else str(value).encode(errors="surrogateescape")


def collect_batches(results, batch_bytes=1 << 19, reject_calls=None):
    calls = python_arguments.ColumnCalls(lambda result: result, python_arguments.ListObjects(results), None)
    locator = RowLocator(describe_line=lambda call: f"call {call}")
    return list(ResultCollector(calls, len(results), locator, reject_calls=reject_calls).collect_batches(batch_bytes))


def join_text(batches):
    return b"".join(batch.get_text() for batch in batches)


@seeded(40)
def test_records_of_any_shape_are_written_in_order(random):
    columns = [random.choice(VALUES) + random.choice([[], [], *VALUES]) for _ in range(3)]
    shapes = random.sample(["lone", "pair", "tabs", "triple", "nested", "named"], random.choice([1, 1, 2]))
    results, expected = [], b""
    for _ in range(random.choice([1, 5, 40])):
        records = []
        for _ in range(random.choice([0, 1, 1, 3, 3, 3, 20])):
            key, one, two = map(random.choice, columns)
            record, fields = {
                "lone": (key, (key, 1)),
                "pair": ((key, one), (key, one)),
                "tabs": ((key, "a\tb"), (key, "a", "b")),
                "triple": ((key, one, two), (key, one, two)),
                "nested": ((key, (one, two)), (key, one, two)),
                "named": (Pair(key, Pair(one, two)), (key, one, two)),
            }[random.choice(shapes)]
            records += [record, *random.choice([[], [], [None], [False]])]
            expected += b"\t".join(map(encode_value, fields)) + b"\n"
        results.append(random.choice([records, iter(records), (record for record in records)]))
    batches = collect_batches(results, random.choice([1, 300, 1 << 19]))
    assert join_text(batches) == expected
    for batch in batches:
        parsed = LineBatch.from_text(batch.get_text())
        assert list(batch.get_widths()) == list(parsed.get_widths())
        assert all(batch.get_field(index).to_list() == parsed.get_field(index).to_list() for index in range(3))


def test_equal_values_become_a_constant_column():
    (batch,) = collect_batches([["a", ("b", 1)], ("c", 1)])
    assert isinstance(batch.get_field(1), ConstantColumn)
    assert [batch.locator.format_location(row) for row in range(3)] == ["call 0", "call 0", "call 1"]


def test_list_is_written_as_it_was_when_yielded():
    items = [0]
    assert join_text(collect_batches([(("k", items) for items[0] in range(2))])) == b"k\t[0]\nk\t[1]\n"


def test_records_without_a_value_have_no_tab():
    assert join_text(collect_batches([("a",), ("b", ()), (), ("c", None)])) == b"a\nb\n\nc\t\n"


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (("a\tb", 1), r'"a\tb" contains a tab'),
        (("a", 1, b"\t"), r'"\t" contains a tab'),
        (("a", "x" * 40 + "\n"), "contains a newline"),
        ("\ud800", "contains an unpaired surrogate"),
    ],
)
def test_unwritable_record_rejects_its_whole_call(record, cause):
    results, rejected = [("a", 2), ["b", record, "c"], "d"], {}
    assert join_text(collect_batches(results, reject_calls=rejected.update)) == b"a\t2\nd\t1\n"
    assert list(rejected) == [1]
    assert rejected[1].endswith(cause)
    with pytest.raises(JobError, match=r"call 1: .* escape it"):
        collect_batches(results)


def test_large_call_spans_batches_and_can_no_longer_be_rejected(request):
    if "uncompiled" in request.node.name:
        pytest.skip("copies megabytes a byte at a time")
    records = [("k", "x" * 700_000)] * 8
    batches = collect_batches(["a", records])
    assert len(batches) == 3
    assert join_text(batches) == b"a\t1\n" + (b"k\t" + b"x" * 700_000 + b"\n") * 8
    assert sum(map(len, collect_batches([repeat("a", 1_000_000)]))) == 1_000_000
    with pytest.raises(JobError, match=r"call 0: .* contains a tab"):
        collect_batches([[*records, "\t"]], reject_calls=print)
    assert join_text(collect_batches([["\t", *records], "b"], reject_calls={}.update)) == b"b\t1\n"


def test_draining_resumes_after_many_skipped_records():
    assert join_text(collect_batches([chain("a", repeat(None, 70_000), "b")])) == b"a\t1\nb\t1\n"


def test_progress_probe_changes_with_each_record():
    probes = []
    collect_batches([(probes.append(heartbeat.progress_probe()) or "a" for _ in range(3)) for _ in range(2)])
    assert len(set(probes)) == 6
