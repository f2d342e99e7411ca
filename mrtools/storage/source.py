"""Opening an input as text: decompressed, in UTF-8 and with LF line ends."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

from mrtools import heartbeat
from mrtools.errors import translate_os_errors
from mrtools.storage import compression, signatures, text_encoding
from mrtools.storage.file_stream import FileStream
from mrtools.storage.replay import ReplayBuffer
from mrtools.storage.split import Split
from mrtools.storage.streams import ChunkStream, PeekableStream, read_chunks
from mrtools.storage.urls import is_url
lazy from mrtools.storage.remote.inputs import open_url
lazy from mrtools.storage.versions import is_unmodified

_COPY_BYTES = 1 << 20


def open_file(split: Split) -> IO[bytes]:
    """Open the whole file of `split`, unbuffered and undecoded."""
    if split.replay:
        return cast(IO[bytes], split.replay.open_reader())
    if is_url(split.path):
        return open_url(split)
    return open(0, "rb", 0, closefd=False) if split.path == "-" else open(split.path, "rb", 0)


@contextmanager
def open_split(split: Split, encoding: str | None = None) -> Iterator[PeekableStream]:
    """Open a whole input, which is decoded, or a byte range, which is not."""
    with translate_os_errors(split.name):
        file = open_file(split)
    with file:
        stream = FileStream(file, split)
        yield stream if split.start is not None else _decode_stream(stream, split.name, encoding)


def peek_input(split: Split) -> Split:
    """Return a split to use in place of `split`, whose start can be read inside `record_input` without consuming it."""
    is_reopenable = split.size is not None or is_url(split.path) or (split.path != "-" and os.path.isfile(split.path))
    return split if is_reopenable or split.replay else split._replace(replay=ReplayBuffer(split.path))


@contextmanager
def record_input(split: Split) -> Iterator[None]:
    """Keep in memory what the block reads from `split`, a result of `peek_input`, for later readers."""
    if split.replay is None:
        yield
        return
    was_recording, split.replay.is_recording = split.replay.is_recording, True
    try:
        yield
    finally:
        split.replay.is_recording = was_recording
        split.replay.restore_offset()


def is_plain_text(split: Split) -> bool:
    """Whether a whole file needs no decoding, so that it can be read from any offset."""
    with open_split(split) as stream:
        return isinstance(stream, FileStream)


def read_small_file(split: Split) -> bytes | None:
    """Return a whole local file of plain text, in one read. None means that the caller must use `open_split`."""
    if split.start is not None or split.inode is None or not split.size or not isinstance(split.version, bytes):
        return None
    try:
        fd = os.open(split.path, os.O_RDONLY)
        try:
            text, status = os.read(fd, split.size), os.fstat(fd)
        finally:
            os.close(fd)
    except OSError:
        return None
    if len(text) != split.size or status.st_ino != split.inode or not is_unmodified(status, split.version):
        return None
    if text.startswith(compression.MAGIC_NUMBERS) or text_encoding.may_need_conversion(text):
        return None
    if signatures.has_binary_prefix(text):
        return None
    heartbeat.record_progress(len(text))
    return text


def read_split_chunks(split: Split) -> Iterator[memoryview]:
    """Yield the bytes of `split`. Each chunk is overwritten by the next."""
    buffer = memoryview(bytearray(min(_COPY_BYTES, split.size or _COPY_BYTES)))
    with open_split(split) as stream:
        while (size := stream.read_into(buffer)) is not None:
            yield buffer[:size]


def get_line_number(split: Split, lines_before: int) -> int:
    """Return the number, in the whole input, of the line that follows `lines_before` lines of `split`."""
    if split.first_line:
        return split.first_line + lines_before
    with open_split(split._replace(start=0, size=split.start)) as stream:
        return 1 + lines_before + sum(chunk.count(b"\n") for chunk in read_chunks(stream))


def _is_detectable(head: bytes) -> bool:
    return b"\n" in head or head.startswith(compression.MAGIC_NUMBERS)


def _decode_stream(stream: PeekableStream, name: str, encoding: str | None) -> PeekableStream:
    while suffix := compression.detect_compression(head := stream.peek_bytes(_is_detectable)):
        stream = ChunkStream(compression.decompress_chunks(read_chunks(stream), suffix, name))
    signatures.reject_binary_format(head, name)
    has_bom = head.startswith(text_encoding.WIDE_BOMS) and not (encoding or "").startswith("utf-32")
    if has_bom and (encoding or text_encoding.is_wide_text(stream.peek_bytes(text_encoding.has_wide_characters))):
        encoding = "utf-16"
    if encoding:
        stream = ChunkStream(text_encoding.convert_to_utf8(read_chunks(stream), encoding, name))
    else:
        text_encoding.reject_utf16_without_bom(head, name)
    if text_encoding.has_cr_line_ends(stream.peek_bytes()):
        stream = ChunkStream(text_encoding.convert_cr_line_ends(read_chunks(stream)))
    return stream
