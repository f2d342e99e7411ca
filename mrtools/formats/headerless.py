"""What the text formats without a header share: --encoding and --skip-lines."""

from collections.abc import Iterator

from mrtools.formats.blocks import Block, Framing, read_stream
from mrtools.formats.input_config import InputConfig
from mrtools.storage.split import Split
from mrtools.storage.streams import ByteStream, ChunkStream, PeekableStream, read_chunks


class HeaderlessFraming(Framing):
    """For a format that ignores blank lines."""

    def __init__(self, config: InputConfig) -> None:
        self.encoding, self._skip_lines = config.source_encoding, config.skip_lines

    def is_seekable(self, source: Split) -> bool:
        return source.start is not None or (not self._skip_lines and super().is_seekable(source))

    def convert_stream(self, stream: PeekableStream, split: Split) -> tuple[ByteStream, Split]:
        """A whole input's text as lines, and the split that its blocks come from."""
        return stream, split

    def read_input(self, stream: ByteStream, split: Split, block_bytes: int) -> Iterator[Block]:
        if split.start is None:
            if self._skip_lines:
                stream = ChunkStream(_clear_lines(read_chunks(stream), self._skip_lines))
            assert isinstance(stream, PeekableStream)
            stream, split = self.convert_stream(stream, split)
        return read_stream(stream, split, block_bytes, self)


def _clear_lines(chunks: Iterator[bytes], line_count: int) -> Iterator[bytes]:
    """Empty the first lines, so that the others keep their numbers."""
    for chunk in chunks:
        *lines, rest = chunk.split(b"\n", line_count)
        line_count -= len(lines)
        yield b"\n" * len(lines) + (b"" if line_count else rest)
