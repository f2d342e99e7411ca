from mrtools.columns import rows
from mrtools.columns.buffers import grow_array
from mrtools.columns.dictionary_strings import DictionaryStrings
from mrtools.columns.strings import StringColumn


def test_elementwise_arithmetic():
    left, right = rows.make_sequence(4, 10, -3), rows.make_rows([3, 0, 0, 2])
    assert list(left) == [10, 7, 4, 1]
    assert list(rows.take_values(left, right)) == [1, 10, 10, 4]
    assert list(rows.add_constant(left, -5)) == [5, 2, -1, -4]
    assert list(rows.add_values(left, right, -2)) == [4, 7, 4, -3]


def test_selections_and_their_complements():
    selected = rows.select_between(rows.make_rows([5, 1, 3, 4, 2, 4]), 3, 4)
    assert (list(selected), list(rows.select_others(selected, 6))) == ([2, 3, 5], [0, 1, 4])
    assert list(rows.select_others(rows.NO_ROWS, 2)) == [0, 1]


def test_bounds_expand_to_group_ids():
    assert list(rows.expand_bounds(rows.make_rows([0, 1, 4, 5]))) == [0, 1, 1, 1, 2]


def test_dictionary_compaction_drops_unused_entries():
    column = DictionaryStrings(StringColumn.from_values([b"a", b"unused", b"bc"]), rows.make_rows([2, 0, 2, 2]))
    entries, indexes = column.compact_dictionary()
    assert (entries.to_list(), list(indexes)) == ([b"bc", b"a"], [0, 1, 0, 0])
    assert (column.to_list(), column.measure_bytes()) == ([b"bc", b"a", b"bc", b"bc"], 7)
    assert column.take(rows.make_rows([1, 1, 0])).to_list() == [b"a", b"a", b"bc"]


def test_grown_array_ends_in_zeros():
    assert list(grow_array(rows.make_rows([7, 8]), 5000)) == [7, 8] + [0] * 4998
