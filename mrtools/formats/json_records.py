"""The objects in a block of JSON Lines or of numbered lines, with their validation and their locations."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import msgspec

from mrtools.columns.batch import ColumnBatch
from mrtools.columns.buffers import allocate_int32s
from mrtools.columns.counters import StageCounters
from mrtools.columns.locations import RowLocator
from mrtools.columns.rows import Rows, add_constant, make_rows, select_between, select_others, take_values
from mrtools.columns.strings import StringColumn, Translation
from mrtools.errors import JobError, quote_bytes
from mrtools.formats.blocks import Block
from mrtools.formats.json_values import Columns, parse_members, validate_object
from mrtools.kernels import json_values as kernels
from mrtools.kernels.constants import CR
from mrtools.kernels.json_stream import LINE_NUMBER_DIGITS

_REMOVE_CR = Translation({CR: b""})
_TOO_DEEP = f"the value is nested too deeply (over {kernels.MAX_DEPTH} levels); flatten it with jq"


class JsonRecords(NamedTuple):
    lines: StringColumn
    """One line of JSON Lines for each record."""
    locator: RowLocator
    input_name: str
    numbered_lines: StringColumn | None = None

    @staticmethod
    def split_block(block: Block, max_rows: int) -> Iterator[JsonRecords]:
        batch = block.to_batch()
        for start in range(0, len(batch), max_rows):
            lines = batch.get_lines().slice(start, start + max_rows)
            if block.header:
                texts = StringColumn(lines.data, add_constant(lines.starts, LINE_NUMBER_DIGITS), lines.ends)
                locator = RowLocator(describe_line=partial(_format_numbered_location, lines, block.name))
                yield JsonRecords(texts.translate(_REMOVE_CR), locator, block.name, lines)
            else:
                yield JsonRecords(lines, batch.locator.derive(partial(add_constant, delta=start)), block.name)

    def take(self, rows: Rows) -> JsonRecords:
        numbered_lines = None if self.numbered_lines is None else self.numbered_lines.take(rows)
        locator = self.locator.derive(partial(take_values, rows))
        return JsonRecords(self.lines.take(rows), locator, self.input_name, numbered_lines)

    def format_location(self, row: int, offset: int) -> str:
        """`file:line` for a byte of one of `lines`."""
        if self.numbered_lines is None:
            return self.locator.format_location(row)
        return _format_numbered_location(self.numbered_lines, self.input_name, row, offset)

    def reject_rows(self, causes: dict[int, str], counters: StageCounters) -> JsonRecords:
        rows = make_rows(sorted(causes))
        counters.reject_rows(ColumnBatch((), self.locator, self.lines), rows, causes.__getitem__)
        return self.take(select_others(rows, len(self.lines)))

    def parse_members(self, names: Sequence[str], counters: StageCounters) -> tuple[JsonRecords, Columns]:
        """The records that are objects, and their members `names`. Blank lines are dropped."""
        lines, statuses = self.lines, allocate_int32s(len(self.lines))
        worst = kernels.classify_lines(lines.data, lines.starts, lines.ends, statuses)
        records = self.take(select_between(statuses, kernels.BRACED, kernels.BRACED)) if worst else self
        try:
            members = parse_members(records.lines, names)
        except ValueError, msgspec.DecodeError:
            rows = select_others(select_between(statuses, kernels.BLANK, kernels.BLANK), len(lines))
            suspects = self.take(rows)
            records = suspects.reject_rows(suspects._find_causes(take_values(statuses, rows)), counters)
            return records, parse_members(records.lines, names)
        if worst > kernels.BLANK:
            rows = select_between(statuses, kernels.UNBRACED)
            suspects = self.take(rows)
            suspects.reject_rows(suspects._find_causes(take_values(statuses, rows)), counters)
        return records, members

    def _find_causes(self, statuses: Rows) -> dict[int, str]:
        causes = {}
        for row, (line, status) in enumerate(zip(self.lines.to_list(), statuses, strict=True)):
            if status == kernels.TOO_DEEP:
                if self.numbered_lines is not None:  # Perhaps brackets that are never closed.
                    raise JobError(f"{self.locator.format_location(row)}: {_TOO_DEEP}")
                causes[row] = f"{_TOO_DEEP}, or use"
                continue
            try:
                validate_object(line[:-1])
            except (ValueError, msgspec.DecodeError) as error:
                if self.numbered_lines is None:
                    causes[row] = explain_bad_line(line, error)
                else:
                    causes[row] = self._explain_bad_element(row, line)
        return causes

    def _explain_bad_element(self, row: int, line: bytes) -> str:
        """Fail on malformed text in a document, since the boundaries of the records after it cannot be trusted."""
        try:
            msgspec.json.decode(line, type=msgspec.Raw)
        except msgspec.DecodeError as error:
            cause = _describe_fault(line, error).removeprefix("JSON is malformed: ").partition(" (byte ")[0]
            offset = str(error).partition(" (byte ")[2][:-1]
            location = self.format_location(row, int(offset or 0))
            found = f" at {quote_bytes(line[int(offset) : -1])}" if offset else ""
            raise JobError(f"{location}: the JSON is malformed ({cause}){found}; repair the file") from None
        return f"expected an object in the array, found {quote_bytes(line[:-1])}; wrap it with jq, or use"


def explain_bad_line(line: bytes, error: Exception) -> str:
    return f"the line is not one JSON object ({_describe_fault(line, error)}); convert the file with jq -c, or use"


def _describe_fault(line: bytes, error: Exception) -> str:
    """msgspec calls half a surrogate pair truncation, and NaN an invalid character."""
    escapes = re.findall(rb"(?i)\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)|\\.", line)
    if half := next(filter(None, escapes), None):
        return f"{half.decode()} is half of a surrogate pair"
    if word := re.search(rb"[:,[]\s*(NaN|-?Infinity)\s*[],}]", line):
        return f"JSON has no {word[1].decode()}"
    return str(error)


def _format_numbered_location(numbered_lines: StringColumn, name: str, row: int, offset: int = 0) -> str:
    text = numbered_lines[row]
    line_ends = [*accumulate(map(len, text[LINE_NUMBER_DIGITS:].split(b"\r")))]
    return f"{name}:{int(text[:LINE_NUMBER_DIGITS], 16) + bisect_right(line_ends, offset)}"
