import operator
import random
from fractions import Fraction

import pytest

from mrtools.columns.batch import ColumnBatch
from mrtools.columns.decimals import DecimalColumn, parse_big_decimal
from mrtools.columns.rows import make_rows
from mrtools.columns.sort_keys import SortKey
from mrtools.columns.strings import StringColumn
from mrtools.fields import KeyField
from mrtools.kernels.constants import EQUAL, GREATER, LESS, SCALE_EMPTY, SCALE_MALFORMED, SCALE_TEXT
from tests import model
from tests.aggregates.in_process import check_groups

EDGE_CASES = [
    *b". - -. +1 -0 0.0 .5 5. 1e e1 1e+ 1e5 1E-5 1e1.5 1..2 1.2.3 --1 1- 1,5 nan inf 0x10 1_0 \xb1 1\xff /1 :".split(),
    *b"999999999999999999 1000000000000000000 -9223372036854775808 1e17 1e18 1e-36 1e-37 1e999 1e1000 1e-999".split(),
    *[b"", b"  ", b" 1 ", b"1 2", b"0" * 40 + b"1", b"1." + b"0" * 40, b"0e99999999999999", b"0.00000000.1"],
    *b"18446744073709551615 18446744073709551614.5 1.844674407370955161e+19 1e35 1e36 -1.000000000000000000".split(),
    *[b"9" * 36, b"-" + b"9" * 37, b"." + b"9" * 36, b"0" * 30 + b"." + b"0" * 5, b" +12345678901234567890. "],
]


def make_numbers(seed):
    generator = random.Random(seed)

    def make_digits():
        return "".join(generator.choices("0019", k=generator.choice([0, 1, 1, 2, 3, 7, 8, 9, 16, 19, 30])))

    def make_number():
        exponent = generator.choice(["", "", "", f"e{generator.randint(-40, 40)}"])
        return (
            generator.choice(["", "", "-", "+"])
            + make_digits()
            + generator.choice(["", "."])
            + make_digits()
            + exponent
        )

    return [*EDGE_CASES[seed::4], *(make_number().encode() for _ in range(250))]


def to_fraction(value):
    return value and Fraction(value.units) / Fraction(10) ** value.scale


@pytest.mark.parametrize("seed", range(4))
def test_values_and_statuses_match_the_model(seed):
    texts = make_numbers(seed)
    column = DecimalColumn.parse(StringColumn.from_values(texts))
    assert [to_fraction(column.get_value(row)) for row in range(len(texts))] == [*map(model.parse_number, texts)]
    for row, text in enumerate(texts):
        if model.parse_number(text) is None:
            other_status = SCALE_TEXT if text.strip() else SCALE_EMPTY
            assert column.scales[row] == (SCALE_MALFORMED if model.is_malformed_number(text) else other_status)
    rows = range(len(texts) - 1, 0, -3)
    taken = column.take(make_rows(rows))
    assert [*map(taken.get_value, range(len(rows)))] == [*map(column.get_value, rows)]


@pytest.mark.parametrize("limit", [b"0", b"1.9", b"-1e-50", b"1e30", b"18446744073709551615", b"-1e18", b"1e40"])
def test_comparisons_are_exact(limit):
    texts = [*make_numbers(1), limit]
    column, values = DecimalColumn.parse(StringColumn.from_values(texts)), [*map(model.parse_number, texts)]
    comparisons = {LESS: operator.lt, LESS | EQUAL: operator.le, GREATER: operator.gt, GREATER | EQUAL: operator.ge}
    for outcomes, compare in comparisons.items():
        expected = [row for row, value in enumerate(values) if value is not None and compare(value, values[-1])]
        assert list(column.select_compared(parse_big_decimal(limit), outcomes)) == expected


@pytest.mark.parametrize("seed", range(4))
def test_numeric_keys_order_as_the_numbers_do(seed):
    texts, is_reversed = make_numbers(seed), seed % 2 == 1
    keys = SortKey((KeyField(0, True, is_reversed),)).encode(ColumnBatch([StringColumn.from_values(texts)]))
    ordered = [texts[row] for row in sorted(range(len(texts)), key=keys.__getitem__)]
    assert ordered == model.sort_lines(texts, "1nr" if is_reversed else "1n")


@pytest.mark.parametrize("usual", [b"7", b"-12", b"1.5", b"-.25", b".1234567", b"12345678", b"5."])
def test_one_different_row_among_uniform_ones_is_parsed_by_itself(usual):
    for other in [*EDGE_CASES, b"9", b":", b"1,5", b"1/5", b"-1.5", b"125", b"1.25", b"123456789", b"-.", usual]:
        texts = [usual, other, usual]
        column = DecimalColumn.parse(StringColumn.from_values(texts))
        assert [to_fraction(column.get_value(row)) for row in range(3)] == [*map(model.parse_number, texts)]


def test_columns_are_compared_exactly():
    left, right = make_numbers(0)[-250:], make_numbers(1)[-250:]
    left, right = [*left, *left, b"1e19", b"-1e19"], [*right, *left, b"1" + b"0" * 19, b"-10000000000000000000.0"]
    columns = [DecimalColumn.parse(StringColumn.from_values(texts)) for texts in (left, right)]
    pairs = zip(map(model.parse_number, left), map(model.parse_number, right), strict=True)
    expected = [0 if None in (a, b) else LESS if a < b else GREATER if a > b else EQUAL for a, b in pairs]
    assert list(columns[0].compare_rows(columns[1])) == expected


WIDE_TEXTS = [
    *(b"%d" % value for value in (-(2**63), 2**63 - 1, 2**64 - 1, 10**18, 10**20 - 1, 1_769_853_600_123_456_789)),
    *b"1769853600.1234567891 -1.234567890123456789e-05 1769853600123456788 1769853600123456701 7 -0.5".split(),
]


def test_numbers_of_twenty_digits_stay_in_kernels():
    assert DecimalColumn.parse(StringColumn.from_values(WIDE_TEXTS)).large == {}


@pytest.mark.parametrize("seed", range(3))
def test_aggregates_of_wide_numbers_match_the_model(seed):
    generator = random.Random(seed)
    pool = [*WIDE_TEXTS, b"", b"9" * 36, b"-" + b"9" * 36, b"1769853600123456788." + b"1" * 30][: 12 + 2 * seed]
    groups = [generator.choices(pool, k=size) for size in (1, 2, 2, 3, 4, 9, 40)]
    check_groups(groups, "sum,min,max,mean,svar,median,p0,p90", batch_rows=3 + 40 * seed)


def test_key_of_a_number_does_not_depend_on_its_batch():
    def encode_keys(texts):
        return SortKey((KeyField(0, True),)).encode(ColumnBatch([StringColumn.from_values(texts)])).to_list()

    texts = [*EDGE_CASES, *WIDE_TEXTS]
    assert encode_keys(texts) == [encode_keys([text])[0] for text in texts]


def test_infinities_and_digits_of_other_scripts_are_malformed():
    malformed = ["inf", "-Inf", " +INFINITY ", "-∞", "\uff11\uff12", "x٣", "\U0001d7d8"]
    other = ["NaN", "nan", "info", "infinit", "in", "-", "km²", "—", "日本"]
    column = DecimalColumn.parse(StringColumn.from_values([text.encode() for text in (*malformed, *other)]))
    assert list(column.scales[: len(column)]) == [SCALE_MALFORMED] * len(malformed) + [SCALE_TEXT] * len(other)
