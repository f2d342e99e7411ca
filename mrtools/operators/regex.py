"""`--regex`: a record for each match, with the results of Python's `findall`."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import accumulate, batched, chain
from typing import Any

from mrtools.columns.batch import Batch, ColumnBatch, find_marks
from mrtools.columns.counters import ACCEPTED, StageCounters
from mrtools.columns.rows import Rows, add_constant, make_rows, make_sequence, select_between, take_values
from mrtools.columns.strings import ConstantColumn, StringColumn, join_rows
from mrtools.columns.text import ERRORS, decode_strings, encode_strings, select_outside
from mrtools.errors import JobError, quote_bytes
from mrtools.kernels.constants import LF
from mrtools.operators.base import OperatorContext, RowOperator
from mrtools.operators.patterns import get_matcher, replace_with_re2, search_with_re2, select_unusual

# RE2 and Python may differ in which match they prefer once a group repeats freely.
_REPEATED_GROUP = r"\)(?:[*+]|\{[0-9]*,)"
# Whatever might match an LF, or tell the ends of a line from those of a block.
_SEES_PAST_A_LINE = r"\[\^|\\[sWDnxAZz]|\\[at]-|[\0-\n]|\(\?[^:P]"
_MARK = 1
_MAX_RE2_GROUPS = 9
# Each byte may be a match, which then takes dozens, so a longer line gives several batches.
_MAX_LINE_BYTES, _MAX_BATCH_MATCHES = 1 << 20, 1 << 16

type _Matches = tuple[list[StringColumn], Callable[[Rows], Rows]]
"""A column for each group, and a function from matches to the rows that they are in."""


class ExtractMatches(RowOperator):
    def __init__(self, pattern: str) -> None:
        matcher = get_matcher(pattern)
        self.pattern, self._groups = pattern, range(1, matcher.pattern.groups + 1) or range(1)
        has_few_groups = len(self._groups) <= _MAX_RE2_GROUPS
        self.holds_gil = not (matcher.suits_re2 and has_few_groups) or bool(re.search(_REPEATED_GROUP, pattern))

    def format_description(self) -> str:
        return f"extract the matches of {self.pattern}"

    def transform_batch(self, batch: Batch, context: OperatorContext) -> Iterator[Batch]:
        context.counters.add_count(ACCEPTED, len(batch))
        lines = batch.get_bare_lines()
        if (candidates := get_matcher(self.pattern).select_candidates(lines)) is not None:
            batch, lines = batch.take(candidates), lines.take(candidates)
        start = 0
        for row in [*select_between(lines.get_lengths(), _MAX_LINE_BYTES), len(lines)]:
            if start < row:
                part = batch if row - start == len(batch) else batch.take(make_sequence(row - start, start))
                yield self._make_records(part, self._find_matches(lines.slice(start, row)), context.counters)
            if row < len(lines):
                yield from self._search_long_line(batch.take(make_rows([row])), lines[row], context.counters)
            start = row + 1

    def _search_long_line(self, batch: Batch, line: bytes, counters: StageCounters) -> Iterator[Batch]:
        matches = get_matcher(self.pattern).pattern.finditer(line.decode("utf-8", ERRORS))
        for index, some in enumerate(batched(matches, _MAX_BATCH_MATCHES, strict=False)):
            columns = [encode_strings([match[group] or "" for match in some]) for group in self._groups]
            is_whole = not index and len(some) < _MAX_BATCH_MATCHES
            yield self._make_records(batch, (columns, lambda rows: make_sequence(len(rows), 0, 0)), counters, is_whole)

    def _find_matches(self, lines: StringColumn) -> _Matches:
        sequence = get_matcher(self.pattern).class_sequence
        if found := sequence and sequence.find_matches(lines):
            return found[0], partial(take_values, found[1])
        return self._find_with_re2(lines) or self._find_with_python(lines)

    def _find_with_python(self, lines: StringColumn) -> _Matches:
        by_line = [*map(get_matcher(self.pattern).pattern.findall, decode_strings(lines))]
        bounds, matches = make_rows(accumulate(map(len, by_line))), [*chain.from_iterable(by_line)]
        groups: Sequence[Any] = [matches] * len(self._groups)
        if len(self._groups) > 1 and matches:
            groups = [*zip(*matches, strict=True)]
        return [*map(encode_strings, groups)], lambda rows: make_rows(bisect_right(bounds, row) for row in rows)

    def _find_with_re2(self, lines: StringColumn) -> _Matches | None:
        """Replace each match by its groups between marks, and then find the marks. None where Python must do it all."""
        matcher = get_matcher(self.pattern)
        if self.holds_gil or not matcher.should_use_re2(lines) or _can_match_empty(self.pattern):
            return None
        unusual = select_unusual(lines)
        if 2 * len(unusual) > len(lines) or lines.take(unusual).select_containing(bytes([_MARK, LF])):
            return None
        if unusual or re.search(_SEES_PAST_A_LINE, self.pattern):
            template = self._make_template(r"\g<{}>")
            by_python = [matcher.pattern.sub(template, line) for line in decode_strings(lines.take(unusual))]
            marked = replace_with_re2(lines, self.pattern, self._make_template(r"\{}"))
            marked = join_rows([marked.replace_rows(unusual, encode_strings(by_python)), b"\n"])
        else:
            text = join_rows([lines, b"\n"])
            block = StringColumn.from_offsets(text.data, make_rows([0, text.measure_bytes()]))
            marked = replace_with_re2(block, f"(?m){self.pattern}", self._make_template(r"\{}"))
        data, size, step = marked.data, marked.measure_bytes(), len(self._groups) + 1
        marks = find_marks(data, size, _MARK, _MARK, _MARK)[1:]
        bounds = [take_values(marks, make_sequence(len(marks) // step, index, step)) for index in range(step)]

        def find_source_rows(rows: Rows) -> Rows:
            line_ends = find_marks(data, size, LF, LF, LF)[1:]
            return make_rows(bisect_right(line_ends, bounds[0][row]) for row in rows)

        columns = [StringColumn(data, add_constant(bounds[index], 1), bounds[index + 1]) for index in range(step - 1)]
        return columns, find_source_rows

    def _make_template(self, reference: str) -> str:
        return chr(_MARK) + "".join(reference.format(group) + chr(_MARK) for group in self._groups)

    def _make_records(self, batch: Batch, matches: _Matches, counters: StageCounters, is_whole: bool = True) -> Batch:
        """A line with a match that would break the record format is bad. The second of two groups may hold tabs."""
        columns, find_source_rows = matches
        ones = [ConstantColumn(b"1", len(columns[0]))] * (len(columns) == 1)
        records: Batch = ColumnBatch([*columns, *ones], batch.locator.derive(find_source_rows))
        if not any(select_outside(column, LF + 1, is_ascii=False) for column in columns):
            return records
        causes: dict[int, str] = {}
        for index, column in enumerate(columns):
            bad = column.select_containing(b"\n" if (index, len(columns)) == (1, 2) else b"\t\n")
            for row, value in zip(find_source_rows(bad), column.take(bad).to_list(), strict=True):
                causes.setdefault(row, f"{quote_bytes(value)} holds {'a newline' if LF in value else 'a tab'}")
        if causes:
            if not is_whole:  # Too late to set the line aside.
                raise JobError(f"{batch.locator.format_location(0)}: {causes[0]}; leave it out of the match")
            counters.reject_rows(
                batch, make_rows(sorted(causes)), lambda row: f"{causes[row]}; leave it out of the match, or use"
            )
            counters.add_count(ACCEPTED, -len(causes))
            source_rows = find_source_rows(make_sequence(len(records)))
            records = records.take(make_rows(index for index, row in enumerate(source_rows) if row not in causes))
        return records.to_line_batch()


@cache
def _can_match_empty(pattern: str) -> bool:
    """RE2 skips an empty match right after another."""
    without_boundaries = re.sub(r"\\.", lambda match: "(?:)" if match[0] == r"\b" else match[0], pattern)
    return any(search_with_re2(StringColumn.from_values([b""]), each)[0] for each in (pattern, without_boundaries))
