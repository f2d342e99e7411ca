"""The text of numbers that were read in binary. It is made on demand, so arithmetic need not format and parse it."""

from functools import cached_property

from mrtools.columns.buffers import allocate_bytes, allocate_int32s
from mrtools.columns.decimals import DecimalColumn
from mrtools.columns.rows import Rows
from mrtools.columns.strings import StringColumn
from mrtools.kernels import arrow_values as kernels


def format_numbers(numbers: DecimalColumn) -> StringColumn:
    """Units may have any 64-bit value, and scales up to 18. A row with a status is empty."""
    data = allocate_bytes(kernels.MAX_NUMBER_BYTES * len(numbers))
    starts, ends = allocate_int32s(len(numbers)), allocate_int32s(len(numbers))
    kernels.format_decimals(numbers.units, numbers.scales, data, starts, ends)
    return StringColumn(data, starts, ends)


class NumberStrings(StringColumn):
    numbers: DecimalColumn

    def __init__(self, numbers: DecimalColumn) -> None:
        """The only status that `numbers` may have is SCALE_EMPTY."""
        self.numbers = numbers

    @cached_property
    def _texts(self) -> StringColumn:
        return format_numbers(self.numbers)

    @property
    def data(self) -> memoryview:  # type: ignore[override]
        return self._texts.data

    @property
    def starts(self) -> Rows:  # type: ignore[override]
        return self._texts.starts

    @property
    def ends(self) -> Rows:  # type: ignore[override]
        return self._texts.ends

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Rows) -> StringColumn:
        taken = NumberStrings(self.numbers.take(rows))
        if "_texts" in vars(self):
            taken._texts = self._texts.take(rows)
        return taken
