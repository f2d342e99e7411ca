"""Splits lines at ASCII white space, into a record for each word with the value 1."""

from collections.abc import Iterator
from functools import partial
lazy from bisect import bisect_right

from mrtools.columns.batch import Batch, ColumnBatch, find_marks
from mrtools.columns.buffers import allocate_int32s
from mrtools.columns.counters import ACCEPTED
from mrtools.columns.rows import Rows, make_rows
from mrtools.columns.strings import ConstantColumn, StringColumn
from mrtools.config import MAX_BLOCK_BYTES
from mrtools.kernels import tokenize
from mrtools.kernels.constants import CR, SPACE, TAB
from mrtools.operators.base import OperatorContext, RowOperator


class SplitWords(RowOperator):
    def format_description(self) -> str:
        return "split into words"

    def transform_batch(self, batch: Batch, context: OperatorContext) -> Iterator[Batch]:
        """Offsets take several times their text's memory, so a long line gives several batches."""
        context.counters.add_count(ACCEPTED, len(batch))
        lines = batch.to_line_batch()
        start, window_bytes = 0, MAX_BLOCK_BYTES
        while start < lines.size:
            data = lines.data[start:]
            marks = find_marks(data, min(window_bytes, lines.size - start), TAB, CR, SPACE)
            starts, ends = allocate_int32s(len(marks)), allocate_int32s(len(marks))
            if count := tokenize.split_words(marks, starts, ends):
                words = StringColumn(data, starts[:count], ends[:count])
                locator = batch.locator.derive(partial(_find_source_rows, batch, start, words.starts))
                yield ColumnBatch([words, ConstantColumn(b"1", count)], locator)
            start += marks[-1] + 1
            window_bytes = MAX_BLOCK_BYTES if len(marks) > 1 else 2 * window_bytes


def _find_source_rows(batch: Batch, base_offset: int, word_starts: Rows, words: Rows) -> Rows:
    lines = batch.get_lines().pack()
    return make_rows(bisect_right(lines.ends, lines.starts[0] + base_offset + word_starts[word]) for word in words)
