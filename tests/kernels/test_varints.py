from array import array

from mrtools.aggregates.serialization import (
    StateReader,
    encode_group_ids,
    encode_strings,
    encode_words,
    split_group_ids,
)
from mrtools.columns.rows import make_rows
from mrtools.columns.strings import StringColumn, join_rows


def test_words_and_strings_round_trip():
    words = array("q", [0, -1, 63, 64, -64, -65, 2**63 - 1, -(2**63)])
    strings = StringColumn.from_values([b"", b"\0", b"x" * 300, b"\xff\n"])
    reader = StateReader(join_rows([*encode_strings(strings), encode_words(memoryview(words), 2, 4)]))
    assert reader.read_strings().to_list() == strings.to_list()
    assert reader.read_words(2).tolist() == words.tolist()


def test_group_ids_round_trip_and_sort_as_numbers():
    group_ids = [0, 255, 256, 70_000, 2**31 - 1]
    keys = encode_group_ids(make_rows(group_ids))
    assert keys.to_list() == sorted(keys.to_list())
    assert split_group_ids(keys)[0].tolist() == group_ids
