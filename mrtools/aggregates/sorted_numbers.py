"""Numbers of any precision, sorted by group and value in bounded memory, for access by index."""

from mrtools.aggregates.algebraic import RowCounts
from mrtools.aggregates.serialization import encode_group_ids
from mrtools.columns.batch import ColumnBatch
from mrtools.columns.buffers import allocate_int64s
from mrtools.columns.decimals import BigDecimal, DecimalColumn
from mrtools.columns.rows import Rows
from mrtools.columns.sort_keys import SortKey
from mrtools.columns.strings import StringColumn, join_rows
from mrtools.config import Resources
from mrtools.fields import KeyField
from mrtools.kernels import quantiles as kernels
from mrtools.kernels.decimal_states import DECIMAL_WORDS
from mrtools.shuffle.run import Entries, SortedChunk
from mrtools.shuffle.sorter import ExternalSorter

_NUMERIC_KEY = SortKey((KeyField(0, is_numeric=True),))


class SortedNumbers:
    def __init__(self, group_count: int, resources: Resources) -> None:
        self._sorter, self.sizes = ExternalSorter(resources), RowCounts()
        self.sizes.initialize(group_count)

    def add_numbers(self, texts: StringColumn, group_ids: Rows) -> None:
        """Every text must be a number."""
        keys = join_rows([encode_group_ids(group_ids), _NUMERIC_KEY.encode(ColumnBatch([texts]))])
        self._sorter.add_run(SortedChunk.sort(Entries(keys, texts).to_run()).to_run())
        self.sizes.update(None, group_ids)

    def take_numbers(self, indexes: memoryview) -> tuple[memoryview, dict[int, BigDecimal]]:
        """A state for each of the ascending `indexes` that is not -1, and by position the numbers that fit no state."""
        states, large, cursor, first_index = allocate_int64s(DECIMAL_WORDS * len(indexes)), {}, 0, 0
        for chunk in self._sorter.merge().run(1):
            numbers, start = DecimalColumn.parse(chunk.get_values()), cursor
            cursor = kernels.gather_neighbors(indexes, cursor, numbers.to_states(), first_index, states)
            for position in range(start, cursor) if numbers.large else ():
                if number := numbers.large.get(indexes[position] - first_index):
                    large[position] = number
            first_index += len(numbers)
        return states, large
