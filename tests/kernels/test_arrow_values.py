from decimal import Decimal
from random import Random

import pyarrow as pa
import pytest

from mrtools.columns.decimals import DecimalColumn
from mrtools.columns.rows import make_rows
from mrtools.columns.strings import StringColumn
from mrtools.formats.arrow_text import format_array


def test_doubles_have_their_shortest_form_in_any_order():
    random = Random(0)
    values = [round(random.uniform(-1, 1), random.randrange(18)) * 10.0 ** random.randrange(-9, 18) for _ in range(400)]
    values += [0.0, -0.0, 5e-324, 999999999999999.0, 999999999999999.9, 1e15, 1e-15]
    texts = format_array(pa.array(values)).to_list()
    assert [Decimal(text.decode()) for text in texts] == [Decimal(repr(value)) for value in values]
    assert format_array(pa.array(values[::-1])).to_list() == texts[::-1]


def test_sliced_decimals_keep_scale_and_nulls():
    texts = ["", "0.000000000000000000", "-0.999999999999999999", "", "0.000000000000000010"] * 3
    array = pa.array([Decimal(text) if text else None for text in texts], pa.decimal128(18, 18))
    assert format_array(array.slice(2)).to_list() == [text.encode() for text in texts[2:]]


@pytest.mark.parametrize(
    "values", [[1.25, 1.5, None, 100.0, 0.0], [1.5, None, 1e300], [-7, None, 10**18 - 1], [1, None, -(10**18)]], ids=str
)
def test_numbers_equal_their_parsed_text(values):
    column = format_array(pa.array(values)).take(make_rows(range(len(values))[::-1]))
    direct, parsed = DecimalColumn.parse(column), DecimalColumn.parse(StringColumn.from_values(column.to_list()))
    assert [*map(direct.get_value, range(len(values)))] == [*map(parsed.get_value, range(len(values)))]
    assert direct.scales[: len(values)] == parsed.scales[: len(values)]
