"""Regular expressions in Python's syntax, on string columns.

A kernel finds literal text. Python's `re` is the reference for the rest; once a process has searched enough text to pay
for importing pyarrow, RE2 takes the patterns and rows that both read alike, since it is faster and runs on threads.
"""

import re
import warnings
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import starmap
from re import _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

lazy import pyarrow
lazy from pyarrow import _compute  # The wrappers of pyarrow.compute take 35 ms to import.

from mrtools.columns.buffers import copy_padded
from mrtools.columns.rows import Rows, make_rows, select_between, take_values
from mrtools.columns.strings import StringColumn
from mrtools.columns.text import decode_strings, map_distinct, select_outside, select_substring
from mrtools.errors import UsageError
from mrtools.kernels import rows as row_kernels
from mrtools.kernels.constants import SPACE, TAB
lazy from mrtools.operators.class_sequence import ClassSequence

# What RE2 accepts but reads otherwise than Python does, even on printable ASCII text.
# RE2 takes a repeat count as literal text if it is omitted, has a leading zero or overflows.
_NOT_FOR_RE2 = r"[^\0-\x7f]|\\[B0-9]|\[:|\{,|\{(?:[0-9]+,)?(?:0[0-9]|[0-9]{5})"
# Python searches about this much in the time that importing pyarrow takes.
MIN_RE2_BYTES = 2 << 20
_UNUSUAL_BYTES = bytes(byte for byte in range(256) if not (SPACE <= byte < 128 or byte == TAB))


def compile_regex(pattern: str) -> re.Pattern[str]:
    try:
        with warnings.catch_warnings(action="error", category=FutureWarning):
            return re.compile(pattern)
    except FutureWarning:
        remedy = "write [a-z], \\d or the like for a POSIX class, and escape [ && || -- ~~ inside a set"
        raise UsageError(f'"{pattern}" is ambiguous in Python\'s syntax; {remedy}') from None
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise UsageError(f'"{pattern}" is not a regular expression: {error}') from None


class _Literal(NamedTuple):
    text: bytes
    is_prefix: bool
    is_whole_pattern: bool


class Matcher:
    """One pattern's engines in this process. Which of them runs never shows in the result."""

    def __init__(self, pattern: str) -> None:
        self.pattern = compile_regex(pattern)
        self.suits_re2 = not re.search(_NOT_FOR_RE2, pattern)
        self._literal = _find_required_literal(self.pattern)
        self._searched_bytes = 0

    @cached_property
    def class_sequence(self) -> ClassSequence | None:
        return ClassSequence.from_pattern(self.pattern)

    @property
    def needs_python(self) -> bool:
        return not (self.suits_re2 or (self._literal and self._literal.is_whole_pattern))

    def select_candidates(self, column: StringColumn) -> Rows | None:
        """The rows that hold the text which every match has; None if there is no such text."""
        return self._literal and select_substring(column, self._literal.text, self._literal.is_prefix)

    def should_use_re2(self, column: StringColumn) -> bool:
        self._searched_bytes += column.measure_bytes() + 8 * len(column)
        return self.suits_re2 and self._searched_bytes >= MIN_RE2_BYTES and self._is_accepted_by_re2

    def select_matching(self, column: StringColumn) -> Rows:
        if (candidates := self.select_candidates(column)) is None:
            return self._search_rows(column)
        assert self._literal
        if self._literal.is_whole_pattern or not candidates:
            return candidates
        return take_values(candidates, self._search_rows(column.take(candidates)))

    @cached_property
    def _is_accepted_by_re2(self) -> bool:
        try:
            search_with_re2(StringColumn.from_values([b""]), self.pattern.pattern)
        except pyarrow.ArrowInvalid:
            return False
        return True

    def _search_rows(self, column: StringColumn) -> Rows:
        return select_between(map_distinct(column, self._search_distinct), 1)

    def _search_distinct(self, values: StringColumn) -> Rows:
        if not self.should_use_re2(values):
            return self._search_with_python(values)
        flags = search_with_re2(values, self.pattern.pattern)
        if not _is_encoding_independent(self.pattern) and (rows := select_unusual(values)):
            row_kernels.put_values(self._search_with_python(values.take(rows)), rows, 0, flags)
        return flags

    def _search_with_python(self, values: StringColumn) -> Rows:
        return make_rows(map(bool, map(self.pattern.search, decode_strings(values))))


get_matcher = lru_cache(64)(Matcher)


def select_unusual(column: StringColumn) -> Rows:
    """The rows with a byte on which RE2 and Python may disagree."""
    rows = select_outside(column, SPACE, is_ascii=True)
    return take_values(rows, column.take(rows).select_containing(_UNUSUAL_BYTES))


def search_with_re2(column: StringColumn, pattern: str) -> Rows:
    """1 for each row that holds a match, else 0. A character is a byte."""
    bits = _compute.call_function("match_substring_regex", [_to_arrow(column)], _compute.MatchSubstringOptions(pattern))
    flags = _compute.call_function("cast", [bits], _compute.CastOptions(pyarrow.int32()))
    return copy_padded(memoryview(flags.buffers()[1]).cast("B"))[: 4 * len(column)].cast("i")


def replace_with_re2(column: StringColumn, pattern: str, template: str) -> StringColumn:
    options = _compute.ReplaceSubstringOptions(pattern, template)
    _, offsets, data = _compute.call_function("replace_substring_regex", [_to_arrow(column)], options).buffers()
    return StringColumn.from_offsets(
        copy_padded(memoryview(data).cast("B")), memoryview(bytearray(offsets)).cast("i")[: len(column) + 1]
    )


def _to_arrow(column: StringColumn) -> Any:
    packed = column.pack()
    buffers = [None, pyarrow.py_buffer(packed.offsets), pyarrow.py_buffer(packed.data)]
    return pyarrow.Array.from_buffers(pyarrow.binary(), len(packed), buffers)


@lru_cache(64)
def _is_encoding_independent(pattern: re.Pattern[str]) -> bool:
    """Whether any string matches exactly if its bytes do. That holds for ASCII literals and sets, `^` and `.*`."""

    def is_plain_item(code: Any, argument: Any) -> bool:
        match code:
            case _parser.LITERAL:
                return bool(argument < 128)
            case _parser.RANGE:
                return bool(argument[1] < 128)
            case _parser.IN:
                return is_plain_sequence(argument)
            case _parser.BRANCH:
                return all(map(is_plain_sequence, argument[1]))
            case _parser.SUBPATTERN:
                return not argument[1] and is_plain_sequence(argument[3])
            case _parser.MAX_REPEAT | _parser.MIN_REPEAT:
                is_wildcard = argument[:2] == (0, _parser.MAXREPEAT) and argument[2].data == [(_parser.ANY, None)]
                return is_wildcard or is_plain_sequence(argument[2])
        return (code, argument) == (_parser.AT, _parser.AT_BEGINNING)

    def is_plain_sequence(items: Any) -> bool:
        return all(starmap(is_plain_item, items))

    return pattern.flags == re.UNICODE and is_plain_sequence(_parser.parse(pattern.pattern))


def _find_required_literal(pattern: re.Pattern[str]) -> _Literal | None:
    """The longest run of characters that every match has."""
    if pattern.flags & re.IGNORECASE:
        return None
    items = [*_flatten_groups(_parser.parse(pattern.pattern))]
    is_anchored = items[:1] == [(_parser.AT, _parser.AT_BEGINNING)] and not pattern.flags & re.MULTILINE
    runs = [""]
    for code, argument in items[is_anchored:]:
        if code is _parser.LITERAL and not 0xD800 <= argument <= 0xDFFF:
            runs[-1] += chr(argument)
        else:
            runs.append("")
    longest = max(runs, key=len)
    return _Literal(longest.encode(), is_anchored and longest == runs[0], len(runs) == 1) if longest else None


def _flatten_groups(items: Any) -> Iterator[tuple[Any, Any]]:
    for code, argument in items:
        if code is _parser.SUBPATTERN and not argument[1]:  # The group sets no flags.
            yield from _flatten_groups(argument[3])
        else:
            yield code, argument
