"""A dictionary-encoded column. Its spans are made on demand, so grouping can hash each dictionary entry once."""

from functools import cached_property

from mrtools.columns.buffers import allocate_int32s
from mrtools.columns.rows import Rows, make_sequence, take_values
from mrtools.columns.strings import StringColumn
from mrtools.kernels import rows as kernels


class DictionaryStrings(StringColumn):
    """String r is dictionary[indexes[r]]. The entries of `dictionary` are distinct."""

    def __init__(self, dictionary: StringColumn, indexes: Rows) -> None:
        self.data, self.dictionary, self.indexes = dictionary.data, dictionary, indexes

    @cached_property
    def starts(self) -> Rows:  # type: ignore[override]
        return take_values(self.dictionary.starts, self.indexes)

    @cached_property
    def ends(self) -> Rows:  # type: ignore[override]
        return take_values(self.dictionary.ends, self.indexes)

    def __len__(self) -> int:
        return len(self.indexes)

    def measure_bytes(self) -> int:
        return kernels.sum_indexed(self.dictionary.get_lengths(), self.indexes)

    def take(self, rows: Rows) -> StringColumn:
        if len(rows) < len(self.dictionary):
            return self.dictionary.take(take_values(self.indexes, rows))
        return DictionaryStrings(self.dictionary, take_values(self.indexes, rows))

    def compact_dictionary(self) -> tuple[StringColumn, Rows]:
        """The dictionary entries in use, in order of first appearance, and each row's index among them."""
        mapping = make_sequence(len(self.dictionary), -1, 0)
        used_entries, indexes = allocate_int32s(len(self.dictionary)), allocate_int32s(len(self))
        entry_count = kernels.renumber_indexes(self.indexes, mapping, used_entries, indexes)
        return self.dictionary.take(used_entries[:entry_count]), indexes
