"""Finds the one Arrow type that holds all values of a JSON column."""

from enum import IntFlag, auto

import pyarrow as pa

from mrtools.columns.rows import select_between, select_others
from mrtools.columns.strings import StringColumn
from mrtools.formats.json_values import select_initial

# Any integer with fewer digits is exact as a double.
_MIN_LONG_DIGITS, _MAX_INT64_LENGTH = 16, 20


class ValueKind(IntFlag):
    STRING = auto()
    BOOLEAN = auto()
    SHORT_INTEGER = auto()
    LONG_INTEGER = auto()
    FRACTION = auto()
    OTHER = auto()


_KINDS_BY_INITIAL = frozendict(
    {'"': ValueKind.STRING, "t": ValueKind.BOOLEAN, "f": ValueKind.BOOLEAN, "n": ValueKind(0)}
    | dict.fromkeys("[{", ValueKind.OTHER)
)


def find_value_kinds(values: StringColumn) -> int:
    """The kinds of value, other than null, in a column of JSON source text."""
    kinds, values = 0, values.take(select_between(values.get_lengths(), 1))
    for initial, kind in _KINDS_BY_INITIAL.items():
        if values and (rows := select_initial(values, initial)):
            kinds, values = kinds | kind, values.take(select_others(rows, len(values)))
    if fractions := values.select_containing(b".eE"):
        kinds, values = kinds | ValueKind.FRACTION, values.take(select_others(fractions, len(values)))
    lengths = values.get_lengths()
    kinds |= ValueKind.SHORT_INTEGER * bool(select_between(lengths, 1, _MIN_LONG_DIGITS - 1))
    kinds |= ValueKind.LONG_INTEGER * bool(select_between(lengths, _MIN_LONG_DIGITS))
    longest = values.take(select_between(lengths, _MAX_INT64_LENGTH - 1)).to_list()
    overflows = any(len(text) > _MAX_INT64_LENGTH or not -(2**63) <= int(text) < 2**63 for text in longest)
    return kinds | ValueKind.OTHER * overflows


def choose_json_type(kinds: int) -> pa.DataType:
    """Nested values, and a mixture that no scalar type holds, stay JSON."""
    candidates = (
        (ValueKind.STRING, pa.string()),
        (ValueKind.BOOLEAN, pa.bool_()),
        (ValueKind.SHORT_INTEGER | ValueKind.LONG_INTEGER, pa.int64()),
        (ValueKind.SHORT_INTEGER | ValueKind.FRACTION, pa.float64()),
    )
    return next((arrow_type for allowed, arrow_type in candidates if kinds | allowed == allowed), pa.json_())
