import random
import re
from decimal import Decimal

import pytest

from mrtools.columns import text
from mrtools.columns.decimals import DecimalColumn
from mrtools.columns.strings import StringColumn
from mrtools.kernels.constants import EQUAL, GREATER, LESS
from mrtools.operators.class_sequence import ClassSequence

pytestmark = pytest.mark.parametrize("seed", range(4))
UTF8_TOKENS = [b"A", b"Z", b"[", b"\n", b"9", "É".encode(), "😀".encode(), b"\xed", b"\xa0", b"\xe0", b"\x80", b"\xf4"]


def make_values(seed, tokens, max_length=20):
    generator = random.Random(seed)
    return [b"".join(generator.choices(tokens, k=generator.randrange(max_length))) for _ in range(100)]


def apply_edit(value, edit):
    return edit(value.decode(errors=text.ERRORS)).encode(errors=text.ERRORS)


def test_slices_case_and_digits_match_python(seed):
    values = make_values(seed, UTF8_TOKENS[: 5 if seed % 2 else None])
    column = StringColumn.from_values(values)
    for start, stop in [(1, None), (-3, -1), (2, -2), (None, 4)]:
        expected = [apply_edit(value, lambda string, bounds=slice(start, stop): string[bounds]) for value in values]
        assert text.slice_characters(column, start, stop).to_list() == expected
    assert text.lower_strings(column).to_list() == [apply_edit(value, str.lower) for value in values]
    assert text.mask_digits(column).to_list() == [value.replace(b"9", b"0") for value in values]


def test_searches_match_python(seed):
    values = make_values(seed, [b"a", b"b", b"ab", b"a" * 9, b"\r", b"\x0e", b"\x8d"], 8)
    column = StringColumn.from_values(values)
    for value in (b"a", b"ba", b"a" * 10):
        assert list(text.select_substring(column, value)) == [row for row, each in enumerate(values) if value in each]
        expected = [row for row, each in enumerate(values) if each.startswith(value)]
        assert list(text.select_substring(column, value, is_prefix=True)) == expected
    assert list(text.select_outside(column, 14, False)) == [row for row, each in enumerate(values) if b"\r" in each]
    assert list(text.select_outside(column, 0, True)) == [row for row, each in enumerate(values) if not each.isascii()]


def test_class_sequences_match_findall(seed):
    values = make_values(seed, [b"a", b"b", b"1", b"22", b"=", b" ", b"\n"])
    for pattern in map(re.compile, ["ab", "[ab]{2,}", r"(\w+)=(\d*)", r"a{1,2}\d", "((a).)[^ ]+", r"\d{2}=?"]):
        columns, rows = ClassSequence.from_pattern(pattern).find_matches(StringColumn.from_values(values))
        assert [*zip(rows, *map(text.decode_strings, columns), strict=True)] == [
            (row, *(match.groups() or [match[0]]))
            for row, value in enumerate(values)
            for match in pattern.finditer(value.decode())
        ]


def test_decimal_commas_match_a_pattern(seed):
    values = make_values(seed, [b"1", b"0", b".234", b".234", b",5", b",", b".", b"-", b" ", b"e1"], 5)
    style = re.compile(rb" *[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?([eE][-+]?\d+)? *")
    expected = [value.replace(b".", b"").replace(b",", b".") if style.fullmatch(value) else value for value in values]
    assert text.convert_decimal_commas(StringColumn.from_values(values)).to_list() == expected


def test_decimal_comparisons_are_exact(seed):
    generator = random.Random(seed)
    numbers = [sign + digits for sign in ("", "-") for digits in ("0", "1", "1.0", "1.01", "1e-30", "9" * 18, "0.5")]
    sides = [generator.choices(numbers, k=100) for _ in range(2)]
    left, right = (DecimalColumn.parse(StringColumn.from_values([*map(str.encode, side)])) for side in sides)
    signs = [int(Decimal(first).compare(Decimal(second))) for first, second in zip(*sides, strict=True)]
    assert list(left.compare_rows(right)) == [(LESS, EQUAL, GREATER)[sign + 1] for sign in signs]
