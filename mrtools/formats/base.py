"""The interfaces of input and output formats."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from mrtools.columns.batch import Batch, ColumnBatch
from mrtools.columns.counters import StageCounters
from mrtools.columns.locations import RowLocator
from mrtools.columns.rows import NO_ROWS, Rows
from mrtools.columns.schema import Schema
from mrtools.columns.strings import StringColumn
from mrtools.config import Resources
from mrtools.formats.blocks import LINES, Block, Framing, read_blocks
from mrtools.pipeline import Pipeline
from mrtools.storage.split import Split
lazy from mrtools.formats import text_splits

RECORDS_READ, BYTES_READ = "records read", "bytes read"


class SourceBatch(ColumnBatch):
    """A reader's rows: field i is the column that the reader's i-th `ColumnReference` names.

    `get_lines` gives each row's source text. A format overrides the methods that its rows need, and `take` with them.
    """

    def __init__(
        self, columns: Sequence[StringColumn], locator: RowLocator, lines: StringColumn | None, input_name: str
    ) -> None:
        super().__init__(columns, locator, lines)
        self.input_name = input_name
        """The name of the input of every row, unless the reader `mixes_files`."""

    def select_missing(self, index: int) -> Rows:
        """The rows that are too short to have column `index`, in a format where that makes a bad record."""
        return NO_ROWS

    def select_numbers(self, index: int) -> Rows:
        """The rows in which column `index`, read with `keeps_type`, may be a typed number and is not text."""
        return NO_ROWS

    def explain_missing(self, row: int) -> str:
        """A remedy for a row of `select_missing`."""
        return "check the field number"

    def has_column(self, name: str) -> bool:
        """Whether the input's schema has this name, in use or not."""
        return False

    def read_field_lists(self) -> Iterable[list[str]]:
        """For user code: all fields of each row, whichever columns the reader was asked for."""
        raise NotImplementedError

    def read_row_objects(self, counters: StageCounters) -> tuple[SourceBatch, Iterable[Any]]:
        """For user code: the rows that are not bad records, and each as a dictionary by name."""
        raise NotImplementedError

    def take(self, rows: Rows) -> SourceBatch:
        taken = super().take(rows)
        assert isinstance(taken, ColumnBatch)
        return SourceBatch(taken.columns, taken.locator, taken.source_lines, self.input_name)


class Reader(ABC):
    """An input format, configured with the columns in use. It is immutable and can be pickled."""

    holds_gil = False
    """Whether much of its time is spent in Python, so that it scales with processes and not with threads."""

    @abstractmethod
    def read_batches(self, splits: Iterable[Split], resources: Resources, counters: StageCounters) -> Pipeline[Batch]:
        """Non-empty batches in input order. It counts RECORDS_READ and BYTES_READ."""

    @abstractmethod
    def create_splits(self, sources: Sequence[Split], split_bytes: int, spool_directory: str) -> Iterator[Split]:
        """Divide inputs for tasks, depending on them and `split_bytes` alone. A split need not be a byte range."""

    @abstractmethod
    def must_spool(self, source: Split, split_bytes: int, total_bytes: int) -> bool:
        """Whether `create_splits` has to read this input from front to back, and copy it, which may block."""

    def read_schema(self, source: Split) -> Schema | None:
        """All columns of a whole input, or None if it names none. `source` must be readable again afterwards."""
        return None

    def verify_counts(self, counts: Counter[str]) -> None:  # noqa: B027
        """Raise the errors that only the whole input can show. `counts` are summed over all tasks."""


class TextReader(Reader):
    """A format whose records end in LF. This class itself reads bare records, with all their fields."""

    framing: Framing = LINES
    mixes_files = True
    """Whether small files may share a batch."""

    def parse_block(self, block: Block, counters: StageCounters) -> Batch:
        """Thread-safe."""
        return block.to_batch()

    def split_block(self, block: Block) -> Iterable[Block]:
        """The parts of a block that `parse_block` must get separately."""
        return [block]

    def read_batches(self, splits: Iterable[Split], resources: Resources, counters: StageCounters) -> Pipeline[Batch]:
        def parse_counted(block: Block) -> Iterable[Batch]:
            counters.add_count(RECORDS_READ, block.line_count)
            counters.add_count(BYTES_READ, block.size)
            return filter(None, [self.parse_block(part, counters) for part in self.split_block(block)])

        blocks = read_blocks(splits, resources.block_bytes, self.framing, self.mixes_files)
        return Pipeline.of(blocks).flat_map(parse_counted)

    def create_splits(self, sources: Sequence[Split], split_bytes: int, spool_directory: str) -> Iterator[Split]:
        return text_splits.split_inputs(sources, self.framing, split_bytes, spool_directory)

    def must_spool(self, source: Split, split_bytes: int, total_bytes: int) -> bool:
        return text_splits.must_spool(source, self.framing, split_bytes, total_bytes)


type WriteBytes = Callable[[bytes | memoryview], object]


class Writer:
    """An output format, configured with its schema. It can be pickled. This class itself writes each record's text.

    Tasks and threads encode batches in parallel; one caller then assembles each file from the encoded bytes.
    """

    def __init__(self, header: bytes = b"") -> None:
        self.header = header

    accepts_raw_text = True
    """If not, the caller passes batches through `reassemble_lines` first."""
    reserved_bytes = 0
    """What its libraries and buffers take of the memory that operators could otherwise use."""

    def encode_batch(self, batch: Batch, counters: StageCounters) -> bytes | memoryview:
        """Thread-safe."""
        return batch.get_text()

    @property
    def is_concatenation(self) -> bool:
        """Whether a file is just `header` and then the encoded batches, so that a store can join them itself."""
        return type(self).write_file is Writer.write_file

    def write_file(self, encoded: Iterable[bytes | memoryview], write: WriteBytes, resources: Resources) -> None:
        """Write one whole file. `encoded` is the concatenation of its batches, cut anywhere, each chunk short-lived."""
        chunks = iter(encoded)
        first_chunk = next(chunks, b"")  # A command that fails before its first row writes no header.
        for chunk in chain([self.header, first_chunk], chunks):
            write(chunk)

    def format_notices(self, counts: Counter[str]) -> list[str]:
        """Lines for stderr, given the counts of all `encode_batch` calls."""
        return []
