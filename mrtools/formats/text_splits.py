"""Cuts text inputs into splits at record ends, and packs small ones into tasks."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import IO

from mrtools.columns.batch import count_lines
from mrtools.columns.buffers import copy_padded
from mrtools.errors import translate_os_errors
from mrtools.formats.blocks import (
    LINES,
    SEARCH_WINDOW_BYTES,
    Block,
    Framing,
    ReadRange,
    find_line_end,
    read_blocks,
    read_from_buffer,
)
from mrtools.storage.scratch import ScratchFile
from mrtools.storage.source import get_line_number, open_file
from mrtools.storage.split import Split, compute_total_size

# The splits of a stream are small, so that workers start soon and finish together.
MAX_SPOOLED_SPLIT_BYTES = 16 << 20
# Opening a file costs about as much as mapping this many bytes.
FILE_OVERHEAD_BYTES = 4 << 10
_USUAL_COMPRESSION_RATIO = 4
_SPOOL_BLOCK_BYTES = 1 << 20


def must_spool(source: Split, framing: Framing, split_bytes: int, total_bytes: int) -> bool:
    """Whether an input has to be read front to back, and copied, to give several workers something to do."""
    if source.size is None:
        return True
    is_worth_cutting = source.size * _USUAL_COMPRESSION_RATIO > min(split_bytes, MAX_SPOOLED_SPLIT_BYTES)
    is_critical_path = source.size * 4 > total_bytes
    return is_worth_cutting and is_critical_path and not framing.is_seekable(source)


def split_inputs(sources: Sequence[Split], framing: Framing, split_bytes: int, spool_directory: str) -> Iterator[Split]:
    """The splits, in input order. They depend on the inputs and `split_bytes` alone, never on timing or the machine."""
    total_bytes = compute_total_size(sources)
    for number, source in enumerate(sources):
        if must_spool(source, framing, split_bytes, total_bytes):
            prefix = f"{spool_directory}/input-{number}"
            yield from _write_spool_splits(source, framing, min(split_bytes, MAX_SPOOLED_SPLIT_BYTES), prefix)
        elif source.size and source.size > split_bytes and framing.is_seekable(source):
            with translate_os_errors(source.name), open_file(source) as file:
                yield from _split_file(partial(_read_range, file), source, framing, split_bytes)
        else:
            yield source


def pack_splits(splits: Iterable[Split], task_bytes: int) -> Iterator[list[Split]]:
    """Let neighbouring small splits share a task of about `task_bytes`."""
    task: list[Split] = []
    total_bytes = 0
    for split in splits:
        weight = (split.size or 0) + FILE_OVERHEAD_BYTES
        if task and total_bytes + weight // 2 > task_bytes:
            yield task
            task, total_bytes = [], 0
        task.append(split)
        total_bytes += weight
        if split.is_spooled or total_bytes >= task_bytes:
            yield task
            task, total_bytes = [], 0
    if task:
        yield task


def split_step_output(segments: Iterable[Split], task_bytes: int) -> Iterator[list[Split]]:
    """Tasks that end with the line at each multiple of `task_bytes` in the concatenation of `segments`."""
    task: list[Split] = []
    offset = 0
    for segment in segments:
        start = segment.start or 0
        stop = start + (segment.size or 0)
        while stop - start >= (remaining := task_bytes - offset % task_bytes):
            with translate_os_errors(segment.name), open_file(segment) as file:
                end = find_line_end(partial(_read_range, file), start + remaining - 1, stop)
            yield [*task, segment._replace(start=start, size=end - start)]
            task, offset, start = [], offset + end - start, end
        if start < stop:
            task.append(segment._replace(start=start, size=stop - start))
            offset += stop - start
    if task:
        yield task


def find_line_ends(source: Split, offsets: Iterable[int]) -> list[int]:
    """The end of the line that holds each of these bytes of a plain file."""
    with translate_os_errors(source.name), open_file(source) as file:
        return [find_line_end(partial(_read_range, file), offset, source.size or 0) for offset in offsets]


def _read_range(file: IO[bytes], start: int, end: int) -> memoryview:
    """A file that has shrunk gives NULs here; the task that reads it reports the change."""
    file.seek(start)
    return copy_padded(file.read(end - start).ljust(end - start, b"\0"))


def _get_first_line_number(block: Block) -> int:
    return get_line_number(block.origins[0].split, block.origins[0].lines_before)


def _split_file(read: ReadRange, source: Split, framing: Framing, split_bytes: int) -> Iterator[Split]:
    start, header = source.start or 0, source.header
    stop = start + (source.size or 0)
    if framing is not LINES and source.start is None:
        first = next(read_blocks([source], SEARCH_WINDOW_BYTES, framing, mixes_files=False), None)
        if first is None:
            return
        header, start = first.header, _skip_lines(read, _get_first_line_number(first) - 1, stop)
        del first
    framing = framing.get_records_framing(header)
    step = -(-(stop - start) // max(1, -(-(stop - start) // split_bytes)))
    while start < stop:
        end = framing.find_record_end(read, start, start + step - 1, stop)
        yield source._replace(start=start, size=end - start, header=header, first_line=None)
        start = end


def _skip_lines(read: ReadRange, line_count: int, stop: int) -> int:
    """The offset after the first `line_count` lines."""
    offset = 0
    while line_count and offset < stop:
        size = min(SEARCH_WINDOW_BYTES, stop - offset)
        *lines, rest = bytes(read(offset, offset + size)[:size]).split(b"\n", line_count)
        line_count -= len(lines)
        offset += size if line_count else size - len(rest)
    return offset


def _write_spool_splits(source: Split, framing: Framing, split_bytes: int, prefix: str) -> Iterator[Split]:
    blocks = read_blocks([source], _SPOOL_BLOCK_BYTES, framing, mixes_files=False)
    block = next(blocks, None)
    if block is None:
        yield Split(source.name, os.devnull, 0, 0)
        return
    header, line_number, start = block.header, _get_first_line_number(block), 0
    framing = framing.get_records_framing(header)
    for number in count():
        first_line = line_number
        with ScratchFile(f"{prefix}-{number}") as file:
            while block and file.size < split_bytes:
                data, last_offset = block.data, start + split_bytes - file.size - 1
                end = framing.find_record_end(read_from_buffer(data), start, last_offset, block.size)
                file.write(data[start:end])
                line_number, start = line_number + count_lines(data[start:end]), end
                if end == block.size:
                    block, start = next(blocks, None), 0
        yield Split(source.name, f"{prefix}-{number}", file.size, 0, header, first_line, is_spooled=True)
        if not block:
            return
