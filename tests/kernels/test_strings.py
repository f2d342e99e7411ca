from itertools import groupby

import pytest

from mrtools.columns.batch import ColumnBatch
from mrtools.columns.rows import make_rows
from mrtools.columns.sort_keys import SortKey, pack_fields, split_terminated_rows, terminate_fields, unpack_fields
from mrtools.columns.strings import ConstantColumn, StringColumn, Translation, join_rows
from mrtools.fields import KeyField
from mrtools.kernels.constants import EQUAL, GREATER, LESS
from tests import model
from tests.kernels.samples import make_strings

pytestmark = pytest.mark.parametrize("seed", range(5))


def select_rows(conditions):
    return [row for row, condition in enumerate(conditions) if condition]


def test_selections_match_python(seed):
    strings = make_strings(seed, 120)
    left, right = strings[:60], strings[60:]
    column, other = StringColumn.from_values(left), StringColumn.from_values(right)
    pairs = list(zip(left, right, strict=True))
    assert list(column.select_compared(other, LESS)) == select_rows(a < b for a, b in pairs)
    assert list(column.select_compared(other, GREATER | EQUAL)) == select_rows(a >= b for a, b in pairs)
    assert list(column.select_equal(left[7])) == select_rows(a == left[7] for a in left)
    assert list(column.select_containing(b"\0\xff")) == select_rows(0 in a or 255 in a for a in left)


def test_run_bounds_separate_unequal_neighbours(seed):
    strings = sorted(make_strings(seed, 100))
    sizes = [len(list(run)) for _, run in groupby(strings)]
    assert list(StringColumn.from_values(strings).find_run_bounds()) == [sum(sizes[:n]) for n in range(len(sizes) + 1)]


def test_join_concatenates_any_number_of_columns_and_constants(seed):
    columns = [make_strings(seed + index, 9) for index in range(1 + 4 * seed)]
    constants = [b"-" * (index * 5 % 13) for index in range(len(columns))]
    parts = [b"<", ConstantColumn(b"0123456789", 9)]
    for column, constant in zip(columns, constants, strict=True):
        parts += [StringColumn.from_values(column), constant]
    rows = (map(bytes.__add__, row, constants, strict=True) for row in zip(*columns, strict=True))
    expected = [b"<0123456789" + b"".join(row) for row in rows]
    assert join_rows(parts).to_list() == expected


def test_translation_and_replacement_touch_only_their_rows(seed):
    strings = make_strings(seed, 50)
    column = StringColumn.from_values(strings)
    expected = [string.replace(b"\t", b"\\t").replace(b"a", b"") for string in strings]
    assert column.translate(Translation({9: b"\\t", 97: b""})).to_list() == expected
    assert column.edit_rows(make_rows([1, 49]), bytes.upper).to_list() == [
        string.upper() if row in (1, 49) else string for row, string in enumerate(strings)
    ]


def test_packed_fields_round_trip_and_order_as_tuples(seed):
    fields = [make_strings(seed + index, 60) for index in range(3)]
    packed = pack_fields([*map(StringColumn.from_values, fields)], 60)
    assert [column.to_list() for column in unpack_fields(packed, 3)] == fields
    rows = list(zip(*fields, strict=True))
    assert sorted(range(60), key=packed.__getitem__) == sorted(range(60), key=rows.__getitem__)


def test_concatenated_rows_are_traced_to_their_string(seed):
    fields = [make_strings(seed + index, 6) for index in range(2)]
    rows = terminate_fields([*map(StringColumn.from_values, fields)]).to_list()
    strings = StringColumn.from_values([rows[0], b"".join(rows[1:4]), b"".join(rows[4:])])
    columns, source_rows = split_terminated_rows(strings, 2)
    assert ([column.to_list() for column in columns], list(source_rows)) == (fields, [0, 1, 1, 1, 2, 2])


def test_key_starts_with_hadoops_partition_and_reverses_a_field(seed):
    strings = make_strings(seed, 60)
    key = SortKey((KeyField(0, is_reversed=True),), 7)
    keys = key.encode(ColumnBatch([StringColumn.from_values(strings)])).to_list()
    assert [*map(key.get_partition, keys)] == [model.compute_hadoop_hash(string) % 2**31 % 7 for string in strings]
    assert [strings[row] for row in sorted(range(60), key=lambda row: keys[row][4:])] == sorted(strings, reverse=True)
