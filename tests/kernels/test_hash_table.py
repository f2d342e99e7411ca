import pytest

from mrtools.columns import hash_table
from mrtools.columns.strings import StringColumn
from tests.kernels.samples import make_strings


@pytest.mark.parametrize("seed", range(6))
def test_ids_follow_first_appearance_across_calls_and_growth(seed):
    strings, table, expected = make_strings(seed, 900), hash_table.GroupHashTable(), {}
    for start in range(0, len(strings), 300):
        part = strings[start : start + 300]
        group_ids = table.find_or_insert(StringColumn.from_values(part))
        assert list(group_ids) == [expected.setdefault(string, len(expected)) for string in part]
    assert table.get_keys().to_list() == list(expected)


def test_keys_with_equal_hashes_stay_distinct(monkeypatch):
    monkeypatch.setattr(hash_table, "_SEED", 0)  # Then a word whose high half is zero adds nothing to the hash.
    strings = [b"12345678%c\0\0\0\0\0\0\0abcdefgh" % byte for byte in range(40)] * 2
    assert list(hash_table.GroupHashTable().find_or_insert(StringColumn.from_values(strings))) == [*range(40)] * 2
