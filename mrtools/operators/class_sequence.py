r"""Regular expressions that are a sequence of repeated character classes and never backtrack, which a kernel matches.

`GET (\S+)`, `[A-Za-z]{4,}` and `(\w+)=(\d+)` are such patterns.
"""

import re
from array import array
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

from mrtools.columns.buffers import allocate_int32s, copy_padded
from mrtools.columns.rows import MAX_INT32, Rows
from mrtools.columns.strings import StringColumn
from mrtools.columns.text import select_outside
from mrtools.kernels import text as kernels

_MAX_STEPS, _MAX_GROUPS = 64, 9


class _Step(NamedTuple):
    members: frozenset[int]
    """Bytes."""
    min_count: int = 1
    max_count: int = 1


class _UnsupportedPatternError(Exception):
    pass


class ClassSequence:
    def __init__(self, pattern: re.Pattern[str]) -> None:
        self._steps: list[_Step] = []
        self._group_bounds = array("i", [0, 0] * pattern.groups)
        self._needs_ascii = False
        if pattern.flags & re.IGNORECASE or pattern.groups > _MAX_GROUPS:
            raise _UnsupportedPatternError
        parsed = _parser.parse(pattern.pattern)
        self._add_items(parsed, parsed.state)
        if (
            not self._steps
            or not self._steps[0].min_count
            or not all(map(self._is_linear, range(len(self._steps) - 1)))
        ):
            raise _UnsupportedPatternError
        self._group_bounds = self._group_bounds or array("i", [0, len(self._steps)])
        self._tables = copy_padded(bytes(byte in step.members for step in self._steps for byte in range(256)))
        self._counts = array("i", [count for step in self._steps for count in step[1:]])

    @staticmethod
    def from_pattern(pattern: re.Pattern[str]) -> ClassSequence | None:
        try:
            return ClassSequence(pattern)
        except _UnsupportedPatternError:
            return None

    def find_matches(self, lines: StringColumn) -> tuple[list[StringColumn], Rows] | None:
        """A column for each group, and the row of each match. None if the text needs Unicode's classes."""
        if self._needs_ascii and select_outside(lines, 0, is_ascii=True):
            return None
        capacity = lines.measure_bytes() // sum(step.min_count for step in self._steps)
        rows, output = allocate_int32s(capacity), allocate_int32s(capacity * len(self._group_bounds))
        program = self._tables, memoryview(self._counts), memoryview(self._group_bounds)
        scratch = allocate_int32s(len(self._steps) + 1)
        count = kernels.match_classes(lines.data, lines.starts, lines.ends, *program, scratch, rows, output)
        bounds = [output[index * capacity :][:count] for index in range(len(self._group_bounds))]
        return [StringColumn(lines.data, *pair) for pair in zip(bounds[::2], bounds[1::2], strict=True)], rows[:count]

    def _add_items(self, items: Any, state: Any) -> None:
        for code, argument in items:
            if len(self._steps) > _MAX_STEPS:
                raise _UnsupportedPatternError
            if code is _parser.SUBPATTERN and not (argument[1] or argument[2]):
                first_step = len(self._steps)
                self._add_items(argument[3], state)
                if group := argument[0]:
                    self._group_bounds[2 * group - 2 : 2 * group] = array("i", [first_step, len(self._steps)])
            elif code is _parser.MAX_REPEAT and len(argument[2]) == 1 and argument[0] < MAX_INT32:
                members = self._find_members(argument[2][0], state)
                self._steps.append(_Step(members, argument[0], min(argument[1], MAX_INT32)))
            else:
                self._steps.append(_Step(self._find_members((code, argument), state)))

    def _find_members(self, item: tuple[Any, Any], state: Any) -> frozenset[int]:
        """The ASCII characters in a class."""
        code, argument = item
        if code is _parser.LITERAL and argument < 128:
            return frozenset([argument])
        if code not in (_parser.IN, _parser.ANY, _parser.NOT_LITERAL, _parser.CATEGORY):
            raise _UnsupportedPatternError
        self._needs_ascii |= code is not _parser.IN or not all(
            (kind is _parser.LITERAL and value < 128) or (kind is _parser.RANGE and value[1] < 128)
            for kind, value in argument
        )
        single = _compiler.compile(_parser.SubPattern(state, [item]))
        return frozenset(byte for byte in range(128) if single.match(chr(byte)))

    def _is_linear(self, index: int) -> bool:
        """Whether a step before the last gives back no byte, and cannot scan one run of bytes again and again."""
        step, following = self._steps[index : index + 2]
        if step.min_count == step.max_count:
            return True
        earlier = [each for each in self._steps[:index] if each.min_count]
        is_delimited = not index or any(step.members.isdisjoint(each.members) for each in earlier)
        return is_delimited and following.min_count > 0 and step.members.isdisjoint(following.members)
