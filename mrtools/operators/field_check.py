"""Detects a field number that no record of the whole input has, which usually means a wrong separator.

The evidence is additive counts, so the result does not depend on how the input is split.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mrtools.columns.batch import Batch, RawText
from mrtools.columns.counters import StageCounters
from mrtools.errors import JobError
from mrtools.operators.base import Operator, OperatorContext
from mrtools.pipeline import Pipeline
lazy from mrtools.storage.scratch import ScratchFile

_FOUND, _RECORDS = "has all fields", "short records"
# In order of precedence where several occur in equally many records.
_SEPARATORS = {
    ",": ("commas", "--csv"),
    ";": ("semicolons", "--csv -d ';'"),
    "|": ("vertical bars", "-d '|'"),
    " ": ("spaces", "-d ' '"),
}


class FieldCheck(NamedTuple):
    fields: tuple[int, ...] = ()
    """The zero-based indexes that an operator reads."""

    def is_satisfied(self, counts: Counter[str]) -> bool:
        return not any(self.fields) or bool(counts[_FOUND])

    def record_field_counts(self, batch: Batch, counters: StageCounters) -> None:
        if self.is_satisfied(counters.counts) or not len(batch := batch.drop(batch.select_blank())):
            return
        if (width := _find_max_width(batch)) > max(self.fields):
            counters.add_count(_FOUND, 1)
            return
        counters.add_count(_RECORDS, len(batch))
        counters.add_count(f"width {width}", 1)
        lines = batch.get_lines()
        for separator in _SEPARATORS:
            counters.add_count(f"contains {separator}", len(lines.select_containing(separator.encode())))

    def verify_counts(self, counts: Counter[str], subject: str = "record") -> None:
        """Fail if there were records and none had every field. `counts` must cover the whole input."""
        if self.is_satisfied(counts) or not counts[_RECORDS]:
            return
        width = next(width for width in range(max(self.fields), 0, -1) if counts[f"width {width}"])
        message = f"no {subject} has field {min(field for field in self.fields if field >= width) + 1}"
        separator = max(_SEPARATORS, key=lambda separator: counts[f"contains {separator}"])
        if width == 1 and 2 * counts[f"contains {separator}"] > counts[_RECORDS]:
            name, options = _SEPARATORS[separator]
            raise JobError(
                f"{message}: the records contain {name} but no tab, which is the field separator; "
                f"select the fields with mr-map {options} -k FIELDS -v FIELDS first"
            )
        raise JobError(
            f"{message}: the widest has {width} tab-separated field{'s' * (width > 1)}; "
            "check the field number and the separator"
        )

    def defer_output(self, output: Iterable[Batch], counters: StageCounters, scratch_directory: str) -> Iterator[Batch]:
        """Spool a streaming filter's bare `output` until a record has every field, so no wrong result is printed."""
        batches = iter(output)
        spool: ScratchFile | None = None
        pending: list[Batch] = []
        for batch in batches:
            if self.is_satisfied(counters.counts):
                pending.append(batch)
                break
            spool = spool or ScratchFile(scratch_directory, anonymous=True)
            spool.write(batch.get_text())
        self.verify_counts(counters.counts)
        if spool:
            with spool:
                yield from map(RawText, spool.read_chunks(0, spool.size))
        if pending:
            yield pending.pop()
        yield from batches


class DeferOutput(Operator):
    """`FieldCheck.defer_output` for the preceding operator, whose counters it must share."""

    def __init__(self, field_check: FieldCheck) -> None:
        self.field_check = field_check

    def format_description(self) -> str:
        return "hold the output until a record has every field"

    def process_batches(self, batches: Pipeline[Batch], context: OperatorContext) -> Pipeline[Batch]:
        def defer_batches() -> Pipeline[Batch]:
            workers, _, scratch, _ = context.resources
            output = self.field_check.defer_output(batches.run(workers), context.counters, scratch)
            return Pipeline.of(output, is_serial=True)

        return Pipeline.defer(defer_batches)


def _find_max_width(batch: Batch) -> int:
    """`max_width` is only a bound, once records have been dropped."""
    return batch.max_width if batch.min_width == batch.max_width else max(batch.get_widths())
