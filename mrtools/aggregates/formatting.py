"""Exact numbers as text, in plain notation without trailing zeros."""

from collections.abc import Callable, Mapping
lazy from fractions import Fraction

from mrtools.columns.buffers import allocate_bytes, allocate_int32s, allocate_int64s
from mrtools.columns.decimals import POWERS_OF_TEN, BigDecimal, DecimalColumn
from mrtools.columns.rows import make_rows
from mrtools.columns.strings import StringColumn, check_size
from mrtools.kernels import digits as kernels
from mrtools.kernels.constants import SCALE_MALFORMED, SCALE_WIDE
from mrtools.kernels.decimal_states import DECIMAL_WORDS


def format_counts(counts: memoryview, row_count: int) -> StringColumn:
    return _format_rows(kernels.format_counts, counts, row_count, kernels.MAX_COUNT_BYTES)


def format_decimals(states: memoryview, row_count: int) -> StringColumn:
    return _format_rows(kernels.format_decimals, states, row_count, kernels.MAX_DECIMAL_BYTES)


def format_big_decimal(number: BigDecimal) -> bytes:
    units, scale = number.units * 10 ** max(0, -number.scale), max(0, number.scale)
    whole, fraction = divmod(abs(units), 10**scale)
    return (b"-" if units < 0 else b"") + (b"%d.%0*d" % (whole, scale, fraction)).rstrip(b"0").rstrip(b".")


def replace_results(results: StringColumn, replacements: Mapping[int, bytes]) -> StringColumn:
    """Put in the rows that Python computed."""
    if not replacements:
        return results
    return results.replace_rows(make_rows(replacements), StringColumn.from_values([*replacements.values()]))


def round_numbers(texts: StringColumn, digit_count: int) -> StringColumn:
    """Round half to even to at most `digit_count` decimals. Each text is a number, or empty."""
    numbers, states = DecimalColumn.parse(texts), allocate_int64s(DECIMAL_WORDS * len(texts))
    kernels.round_decimals(numbers.units, numbers.scales, digit_count, POWERS_OF_TEN, states)
    replacements = {}
    for row in numbers.select_statuses(SCALE_WIDE, SCALE_MALFORMED):  # A sum may be too long for the parser.
        number = Fraction(texts[row].decode())
        scale = min(digit_count, number.denominator.bit_length())
        replacements[row] = format_big_decimal(BigDecimal(round(number * 10**scale), scale))
    return replace_results(format_decimals(states, len(texts)), replacements)


def _format_rows(kernel: Callable[..., None], words: memoryview, row_count: int, max_row_bytes: int) -> StringColumn:
    size = check_size(max_row_bytes * row_count)
    data, offsets = allocate_bytes(size), allocate_int32s(row_count + 1)
    kernel(words, data, size, offsets)
    return StringColumn.from_offsets(data, offsets)
