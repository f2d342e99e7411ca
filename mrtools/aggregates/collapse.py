"""Each group's values with commas between them."""

from mrtools.aggregates.accumulator import HolisticAccumulator, InputKind
from mrtools.aggregates.spool import Spool
from mrtools.columns.buffers import allocate_int32s, allocate_int64s, grow_array
from mrtools.columns.rows import Rows
from mrtools.columns.strings import StringColumn, join_rows
from mrtools.config import Resources
from mrtools.kernels import accumulate as kernels

# A longer result of one group is streamed. The limit does not depend on -S, so neither does the output.
MAX_RESULT_BYTES = 8 << 20


class JoinedValues(HolisticAccumulator):
    """The spool has a comma before every value but the very first, so also one between groups."""

    input_kind = InputKind.TEXT

    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        self._spool, self._lengths, self._is_empty = Spool(resources), allocate_int64s(0), True

    def initialize(self, group_count: int) -> None:
        self._lengths, self.group_count = grow_array(self._lengths, group_count), group_count

    def update(self, values: StringColumn, group_ids: Rows) -> None:
        joined = join_rows([b",", values])
        kernels.add_lengths(joined.starts, joined.ends, group_ids, self._lengths)
        self._spool.append_bytes(joined.get_bytes()[self._is_empty :])
        self._is_empty = False

    def format_states(self) -> StringColumn | Spool:
        if self.group_count == 1 and self._spool.size > MAX_RESULT_BYTES:
            return self._spool
        starts, ends = allocate_int32s(self.group_count), allocate_int32s(self.group_count)
        kernels.locate_separated(self._lengths, starts, ends)
        return StringColumn(self._spool.read_all(), starts, ends)
