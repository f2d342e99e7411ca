"""The numbers that their quantile code does not identify. They are spooled, and sorted only where needed."""

from collections.abc import Iterator

from mrtools.aggregates.formatting import format_decimals
from mrtools.aggregates.sorted_numbers import SortedNumbers
from mrtools.aggregates.spool import Spool
from mrtools.columns.buffers import allocate_int32s, allocate_int64s
from mrtools.columns.decimals import POWERS_OF_TEN, DecimalColumn
from mrtools.columns.rows import Rows, make_rows
from mrtools.columns.strings import StringColumn
from mrtools.config import Resources
from mrtools.kernels import quantiles as kernels
from mrtools.kernels.decimal_states import DECIMAL_WORDS


class InexactNumbers:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources.split_budget(2)
        self._records, self._large_lines = Spool(self._resources), Spool(self._resources)

    def add_rows(self, values: DecimalColumn, rows: Rows, group_ids: Rows, large_codes: memoryview) -> None:
        """`large_codes` has the code of each of `values.large`."""
        records = allocate_int64s(DECIMAL_WORDS * len(rows))
        if record_count := kernels.pack_inexact(values.to_states(), rows, group_ids, records):
            self._records.append_bytes(records[: DECIMAL_WORDS * record_count].cast("B"))
        if lines := b"".join(
            b"%d %d %de%d\n" % (group_ids[row], code, number.units, -number.scale)
            for (row, number), code in zip(values.large.items(), large_codes, strict=True)
            if code & 1
        ):
            self._large_lines.append_bytes(memoryview(lines))

    def sort_selected(self, lowers: memoryview, uppers: memoryview) -> SortedNumbers:
        """The numbers whose code is their group's in `lowers` or `uppers`."""
        selected = SortedNumbers(len(lowers), self._resources)
        for records in (chunk.cast("q") for chunk in self._records.read_chunks()):
            states, group_ids = allocate_int64s(len(records)), allocate_int32s(len(records) // DECIMAL_WORDS)
            if count := kernels.select_inexact(records, lowers, uppers, POWERS_OF_TEN, states, group_ids):
                selected.add_numbers(format_decimals(states, count), group_ids[:count])
        for lines in self._read_large_lines():
            numbers = ((int(group), int(code), text) for group, code, text in map(bytes.split, lines))
            if pairs := [(group, text) for group, code, text in numbers if code in (lowers[group], uppers[group])]:
                groups, texts = zip(*pairs, strict=True)
                selected.add_numbers(StringColumn.from_values(texts), make_rows(groups))
        return selected

    def _read_large_lines(self) -> Iterator[list[bytes]]:
        rest = b""
        for chunk in self._large_lines.read_chunks():
            *lines, rest = (rest + chunk).split(b"\n")
            yield lines
