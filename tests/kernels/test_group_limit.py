from random import Random

import pytest

from mrtools.columns.batch import LineBatch
from mrtools.columns.buffers import allocate_int32s
from mrtools.columns.rows import make_rows
from mrtools.columns.sort_keys import SortKey
from mrtools.columns.strings import StringColumn
from mrtools.fields import parse_key
from mrtools.shuffle import group_heaps
from mrtools.shuffle.run import Entries
from tests.kernels.samples import make_strings


@pytest.mark.parametrize("limit", [1, 2, 7])
def test_heaps_keep_the_least_entries_and_the_earliest_of_equals(monkeypatch, limit):
    monkeypatch.setattr(group_heaps, "_MIN_ARENA_BYTES", 64)
    random, keys, heaps = Random(limit), make_strings(limit, 20), group_heaps.GroupHeaps(limit, False, 1 << 20)
    rows = [(b"%d" % random.randrange(5), random.choice(keys), b"%03d" % number) for number in range(300)]
    for start in range(0, len(rows), 50):
        groups, *entries = map(StringColumn.from_values, zip(*rows[start : start + 50], strict=True))
        heaps.add_entries(Entries(*entries), groups)
    expected = [row[1:] for group in b"01234" for row in sorted(row for row in rows if row[0][0] == group)[:limit]]
    kept = heaps.get_entries()
    assert sorted(zip(kept.keys.to_list(), kept.values.to_list(), strict=True)) == sorted(expected)


@pytest.mark.parametrize("text", ["1,2,3", "2nr,1r,3", "2n,1,3"])
def test_prefixes_match_those_of_single_keys(text):
    key = SortKey(parse_key(text), partition_count=3 if "n" in text else 1)
    keys = key.encode(LineBatch.from_text(b"a\0\xff\t256\tx\n\t\t\nlong enough text\t-1e40\ty\n"))
    for count in range(4):
        assert key.get_prefixes(keys, count).to_list() == [key.get_prefix(each, count) for each in keys.to_list()]


def test_leading_rows_continue_the_first_group(kernels):
    rows = allocate_int32s(9)
    assert list(rows[: kernels("group_limit").select_leading_rows(make_rows([0, 3, 4, 9]), 2, 1, rows)]) == [0, 3, 4, 5]
