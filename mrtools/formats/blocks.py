"""Any text input as blocks of whole, clean records. Holds one block, or a few copies of a longer record."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from mrtools import heartbeat
from mrtools.columns.batch import Batch, ColumnBatch, FieldChunk, LineBatch, RawText, count_lines, find_marks
from mrtools.columns.buffers import allocate_bytes, copy_padded
from mrtools.columns.locations import UNKNOWN_LOCATION, Origin, RowLocator
from mrtools.columns.strings import StringColumn
from mrtools.config import MAX_LINE_BYTES
from mrtools.errors import JobError
from mrtools.kernels import tokenize
from mrtools.kernels.constants import CR, LF
from mrtools.storage.pipes import FAILURE_LINE
from mrtools.storage.source import get_line_number, is_plain_text, open_split, read_small_file
from mrtools.storage.split import Split
from mrtools.storage.streams import ByteStream, ChunkStream

BOM = b"\xef\xbb\xbf"
# The memory that a small file's Python objects take, however little data it holds.
_FILE_OVERHEAD_BYTES = 512
SEARCH_WINDOW_BYTES = 64 << 10

type ReadRange = Callable[[int, int], memoryview]
"""Returns a padded buffer that starts with an input's bytes from one offset to another."""


class Block(NamedTuple):
    data: memoryview
    """A padded buffer whose first `size` bytes are whole records, each ending in LF."""
    size: int
    line_count: int
    origins: list[Origin]
    header: tuple[bytes, ...] = ()
    """The title lines and then the header of the block's inputs."""

    @property
    def name(self) -> str:
        return self.origins[0].split.name

    def to_batch(self, separator: int = ord("\t")) -> LineBatch:
        return LineBatch(self.data, self.size, self.line_count, RowLocator(self.origins), separator)


class Framing:
    """How an input divides into records. Here a record is a line, and no input has a header."""

    encoding: str | None = None
    too_long_hint = "is it text, with LF line ends?"

    def is_seekable(self, source: Split) -> bool:
        """Whether an input of known size can be read from any record, by its offset in the file."""
        return source.start is not None or (not self.encoding and is_plain_text(source))

    def find_records_end(self, data: memoryview, size: int, searched_size: int) -> int:
        """The end of the last whole record in data[:size], or 0. There is none in the first `searched_size` bytes."""
        return tokenize.find_last_byte(data, searched_size, size, LF) + 1

    def find_record_end(self, read: ReadRange, record_start: int, offset: int, stop: int) -> int:
        """The end of the record that holds byte `offset`, at most `stop`. Some record starts at `record_start`."""
        return find_line_end(read, offset, stop)

    def get_records_framing(self, header: tuple[bytes, ...]) -> Framing:
        """The framing of the records under a header."""
        return self

    def read_input(self, stream: ByteStream, split: Split, block_bytes: int) -> Iterator[Block]:
        blocks = read_stream(stream, split, block_bytes, self)
        return self.remove_header(blocks, split) if split.start is None else blocks

    def clean_records(self, data: memoryview, size: int) -> tuple[memoryview, int]:
        """Whole records without the byte-order marks before them and the CRs after them."""
        output = allocate_bytes(size)
        return output, tokenize.clean_lines(data, find_marks(data, size, LF, LF, LF), output)

    def remove_header(self, blocks: Iterator[Block], split: Split) -> Iterator[Block]:
        """The blocks of a whole input, without its header and with their `header` set."""
        return blocks


LINES = Framing()


def read_blocks(
    splits: Iterable[Split], block_bytes: int, framing: Framing = LINES, mixes_files: bool = True
) -> Iterator[Block]:
    """Blocks of about `block_bytes`. With `mixes_files`, small files that have the same header share a block."""
    small_blocks: list[Block] = []
    total_bytes = 0
    for split in splits:
        is_small = mixes_files and split.size is not None and split.size < block_bytes // 4
        for block in _read_split(split, block_bytes, framing, is_small):
            block_weight = block.size + _FILE_OVERHEAD_BYTES
            is_full = total_bytes + block_weight > block_bytes
            if small_blocks and (not is_small or is_full or block.header != small_blocks[0].header):
                yield _concatenate_blocks(small_blocks)
                small_blocks, total_bytes = [], 0
            if is_small:
                small_blocks.append(block)
                total_bytes += block_weight
            else:
                yield block
    if small_blocks:
        yield _concatenate_blocks(small_blocks)


def read_stream(stream: ByteStream, split: Split, block_bytes: int, framing: Framing = LINES) -> Iterator[Block]:
    lines_before = 0
    try:
        for data, size in _read_records(stream, block_bytes, framing):
            block = _make_block(data, size, split, lines_before, framing)
            del data
            lines_before += block.line_count
            yield block
            del block
            heartbeat.record_progress()
    except _RecordTooLongError:
        location = f"{split.name}:{get_line_number(split, lines_before)}"
        raise JobError(
            f"{location}: the line is over {MAX_LINE_BYTES >> 20} MiB long; {framing.too_long_hint}"
        ) from None


def read_from_buffer(data: memoryview) -> ReadRange:
    return lambda start, _: data[start:]


def find_line_end(read: ReadRange, offset: int, stop: int) -> int:
    """The end of the line that holds byte `offset`. A line that the reader will refuse is not followed further."""
    for start in range(offset, min(stop, offset + MAX_LINE_BYTES + SEARCH_WINDOW_BYTES), SEARCH_WINDOW_BYTES):
        size = min(SEARCH_WINDOW_BYTES, stop - start)
        if (found := tokenize.find_first_byte(read(start, start + size), 0, size, LF)) < size:
            return start + found + 1
    return stop


def reject_failure_line(lines: bytes | memoryview, input_name: str) -> None:
    if b"\n" + FAILURE_LINE in b"\n" + lines:
        raise JobError(f"{input_name}: the command that wrote this input failed, so it is incomplete")


def reassemble_lines(batches: Iterable[Batch], block_bytes: int) -> Iterator[Batch]:
    """Replace each stretch of `RawText` by its lines as they were written, and `FieldChunk`s by their record."""
    remaining = iter(batches)
    following: list[Batch] = []

    def read_stretch(first: Batch) -> Iterator[memoryview]:
        for batch in chain([first], remaining):
            if not isinstance(batch, RawText):
                following.append(batch)
                return
            yield batch.get_text()

    for batch in remaining:
        if not isinstance(batch, RawText):
            yield batch
            continue
        try:
            if isinstance(batch, FieldChunk):
                yield _reassemble_record(chain([batch], remaining))
                continue
            for data, size in _read_records(ChunkStream(filter(None, read_stretch(batch))), block_bytes, LINES):
                yield LineBatch(data, size, count_lines(data[:size]), UNKNOWN_LOCATION)
        except _RecordTooLongError:
            limit = f"{MAX_LINE_BYTES >> 20} MiB"
            raise JobError(
                f"a result is over {limit} long, too long to rank or convert; leave --top and --to out"
            ) from None
        yield from following
        following.clear()


def reread_records(batch: Batch) -> Batch:
    """A stage's bare records as the next command in a pipe would read them: without leading BOMs and trailing CRs."""
    if isinstance(batch, ColumnBatch) and batch.source_lines is None:
        first, last = batch.columns[0], batch.columns[-1]
        if not (first.may_contain(BOM[0], BOM[0]) or last.may_contain(CR, CR)):
            return batch
    lines = batch.to_line_batch()
    if not tokenize.scan_lines(lines.data, lines.size)[1]:
        return batch if isinstance(batch, ColumnBatch) and batch.source_lines is None else lines
    return LineBatch(*LINES.clean_records(lines.data, lines.size), len(lines), lines.locator)


class _RecordTooLongError(Exception):
    pass


def _reassemble_record(chunks: Iterator[Batch]) -> ColumnBatch:
    """Consume the `FieldChunk`s of one record."""
    columns, parts, size = [], [], 0
    for chunk in chunks:
        assert isinstance(chunk, FieldChunk)
        if not chunk.is_terminator:
            parts.append(chunk.get_text())
            if (size := size + len(parts[-1])) > MAX_LINE_BYTES:
                raise _RecordTooLongError
            continue
        columns.append(StringColumn.from_values([b"".join(parts)]))
        parts.clear()
        if len(chunk):
            break
    return ColumnBatch(columns)


def _read_split(split: Split, block_bytes: int, framing: Framing, is_small: bool) -> Iterator[Block]:
    if is_small and framing is LINES and (text := read_small_file(split)):  # A tenth of the time of the general way.
        text += b"" if text.endswith(b"\n") else b"\n"
        yield _make_block(copy_padded(text), len(text), split, 0, framing)
        return
    with open_split(split, framing.encoding) as stream:
        yield from framing.read_input(stream, split, block_bytes)


def _make_block(data: memoryview, size: int, split: Split, lines_before: int, framing: Framing) -> Block:
    line_count, needs_cleaning = tokenize.scan_lines(data, size)
    if needs_cleaning:
        data, size = framing.clean_records(data, size)
        if tokenize.has_byte_between(data, 0, size, FAILURE_LINE[0], FAILURE_LINE[0]):
            reject_failure_line(data[:size], split.name)
    return Block(data, size, line_count, [Origin(0, split, lines_before)], split.header)


def _concatenate_blocks(blocks: list[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    data, size, line_count, origins = allocate_bytes(sum(block.size for block in blocks)), 0, 0, []
    for block in blocks:
        data[size : size + block.size] = block.data[: block.size]
        origins.append(block.origins[0]._replace(first_line=line_count))
        size, line_count = size + block.size, line_count + block.line_count
    return Block(data, size, line_count, origins, blocks[0].header)


def _read_records(stream: ByteStream, block_bytes: int, framing: Framing) -> Iterator[tuple[memoryview, int]]:
    """Padded buffers, each with the size of the whole records at its start."""
    # A little less than `block_bytes`, so that the padding does not push the buffer into the next size class.
    usual_capacity = block_bytes - min(block_bytes // 8, 1024)
    capacity = usual_capacity if stream.size_hint is None else min(usual_capacity, stream.size_hint + 1)
    buffer, size = allocate_bytes(capacity), 0
    # One read is at most a block, even into a buffer that has grown, so that a long record brings few others along.
    while (
        read_size := stream.read_into(buffer[size : min(capacity, size + max(usual_capacity, size // 8))])
    ) is not None:
        searched_size, size = size, size + read_size
        end = framing.find_records_end(buffer, size, searched_size)
        if size - end > MAX_LINE_BYTES or (end > MAX_LINE_BYTES + 1 and _is_first_line_too_long(buffer)):
            raise _RecordTooLongError
        if end or size == capacity:
            previous, size = buffer, size - end
            # The last growth comes early, so that a record near the limit is never in memory twice.
            capacity = max(usual_capacity, 2 * size) if 4 * size < MAX_LINE_BYTES else MAX_LINE_BYTES + usual_capacity
            buffer = allocate_bytes(capacity)
            buffer[:size] = previous[end : end + size]
            if end:
                yield previous, end
            del previous
    if size:
        buffer[size] = LF
        yield buffer, size + (buffer[size - 1] != LF)  # An unclosed quote may leave a whole line.


def _is_first_line_too_long(data: memoryview) -> bool:
    return tokenize.find_first_byte(data, 0, MAX_LINE_BYTES + 1, LF) > MAX_LINE_BYTES
