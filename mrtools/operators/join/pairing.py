"""What the hash join and the merge join share: the rows of a side, their matches, and the pairs that those give."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain, islice
from typing import NamedTuple

from mrtools.columns.buffers import allocate_int32s
from mrtools.columns.rows import NO_ROWS, Rows, add_values, make_sequence
from mrtools.columns.strings import ConstantColumn, StringColumn, join_rows
from mrtools.kernels import join as kernels

# A window's output is usually this many chunks or fewer, which its own thread then makes.
_EAGER_CHUNKS = 3


class SideRows(NamedTuple):
    """Some records of one side."""

    keys: StringColumn
    columns: Sequence[StringColumn]
    null_rows: Rows = NO_ROWS
    """The rows whose key matches nothing."""

    def copy_rows(self) -> SideRows:
        """The same rows, no longer holding on to the block that they came from."""
        return SideRows(join_rows([self.keys]), [join_rows([column]) for column in self.columns], self.null_rows)

    def measure_bytes(self) -> int:
        return sum(column.measure_bytes() + 4 * len(column) for column in (self.keys, *self.columns))


class Matches(NamedTuple):
    """Match m has the key keys[m]; see `mrtools.kernels.join`."""

    keys: StringColumn
    left_rows: Rows
    firsts: Rows
    counts: Rows


class JoinedRows(NamedTuple):
    """Output rows. The columns of an absent side are empty."""

    keys: StringColumn
    left: Sequence[StringColumn]
    right: Sequence[StringColumn]


def join_matching_rows(
    matches: Matches,
    left: Sequence[StringColumn],
    right: Sequence[StringColumn],
    outputs: int,
    max_bytes: int,
    right_sizes: Rows,
) -> Iterator[JoinedRows]:
    """The output of the matches, in chunks of about `max_bytes`. `right_sizes` is `measure_rows` of `right`."""
    keys, left_rows, firsts, counts = matches
    if not keys:
        return
    left = [take_optional(column, left_rows) for column in left]
    match_sizes = measure_rows([keys, *left], len(keys))
    match = done_count = 0
    while match < len(keys):
        capacity = max_bytes // kernels.PAIR_OVERHEAD_BYTES + 1
        rows, right_rows = allocate_int32s(capacity), allocate_int32s(capacity)
        arguments = left_rows, firsts, counts, outputs, match, done_count, match_sizes, right_sizes, max_bytes
        count, match, done_count = kernels.expand_matches(*arguments, rows, right_rows)
        if count:
            rows, right_rows = rows[:count], right_rows[:count]
            yield JoinedRows(
                keys.take(rows),
                [column.take(rows) for column in left],
                [take_optional(column, right_rows) for column in right],
            )


def start_eagerly[T](chunks: Iterator[T]) -> Iterable[T]:
    """Make the first few chunks in this thread, and leave the rest of a large product to the consumer."""
    return chain(list(islice(chunks, _EAGER_CHUNKS)), chunks)


def measure_rows(columns: Sequence[StringColumn], row_count: int) -> Rows:
    """Each row's bytes. `row_count` is used only if there are no columns."""
    return reduce(add_values, map(StringColumn.get_lengths, columns)) if columns else make_sequence(row_count, 0, 0)


def take_optional(column: StringColumn, rows: Rows) -> StringColumn:
    """Like `take`, with an empty string for the row -1."""
    if not column:
        return ConstantColumn(b"", len(rows))
    starts, ends = allocate_int32s(len(rows)), allocate_int32s(len(rows))
    kernels.take_optional(column.starts, rows, starts)
    kernels.take_optional(column.ends, rows, ends)
    return StringColumn(column.data, starts, ends)
