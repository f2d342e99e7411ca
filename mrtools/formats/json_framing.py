"""Any JSON input as a stream of lines, so that it is read and divided among tasks as lines are.

JSON Lines pass unchanged. Pretty-printed objects and the elements of an array become the *numbered lines* of
`number_records`, which keep their source line numbers.
"""

from collections.abc import Generator, Iterator
from itertools import chain, pairwise

from mrtools.columns.buffers import allocate_bytes
from mrtools.columns.strings import StringColumn
from mrtools.config import MAX_LINE_BYTES
from mrtools.errors import JobError, quote_bytes
from mrtools.formats.blocks import BOM
from mrtools.formats.headerless import HeaderlessFraming
from mrtools.formats.input_config import InputConfig
from mrtools.formats.json_values import locate_path
from mrtools.kernels import json_stream as kernels
from mrtools.kernels.json_stream import LINE_NUMBER_DIGITS
from mrtools.storage.pipes import FAILURE_LINE
from mrtools.storage.source import open_split
from mrtools.storage.split import Split
from mrtools.storage.streams import ByteStream, ChunkStream, PeekableStream, read_chunks
lazy from mrtools.storage.scratch import ScratchFile

NUMBERED_LINES = (b"numbered lines",)
"""The `header` of such blocks and splits."""
# A longer record is divided at the elements of the --each array, into lines of about _SLICE_BYTES.
_MAX_UNDIVIDED_BYTES = 1 << 20
_SLICE_BYTES = 256 << 10
_EXPECTED_BY_PHASE = {
    kernels.AT_INPUT_START: "a JSON object or an array of objects",
    kernels.BETWEEN_OBJECTS: '"{" or the end of the input',
    kernels.AFTER_ARRAY: "the end of the input after the array",
    kernels.BEFORE_FIRST_ELEMENT: 'an object or "]"',
    kernels.BEFORE_ELEMENT: 'an object after ","',
    kernels.AFTER_ELEMENT: '"," or "]" after an element of the array',
    kernels.IN_ELEMENT: "the end of the element",
}


class JsonFraming(HeaderlessFraming):
    def __init__(self, config: InputConfig, scratch_directory: str) -> None:
        super().__init__(config)
        self._each, self._scratch_directory = config.each, scratch_directory

    def is_seekable(self, source: Split) -> bool:
        if source.start is not None:
            return True
        if not super().is_seekable(source):
            return False
        with open_split(source) as stream:
            return self._is_json_lines(read_chunks(stream))

    def convert_stream(self, stream: PeekableStream, split: Split) -> tuple[ByteStream, Split]:
        head = stream.peek_bytes(lambda head: _detect_layout(head) != kernels.UNDECIDED)
        if _detect_layout(head) == kernels.JSON_LINES:
            return stream, split
        chunks = read_chunks(stream)
        if _detect_layout(head) == kernels.UNDECIDED:
            spool = _Spool(self._scratch_directory)
            is_json_lines = self._is_json_lines(map(spool.append_chunk, chunks))
            chunks = chain(spool.read_chunks(), chunks)
            if is_json_lines:
                return ChunkStream(chunks), split
        state = _make_state()
        chunks = _assign_record_numbers(_remove_bom(chunks), state, split.name)
        if self._each is not None:
            chunks = _RecordDivider(chunks, self._each, self._scratch_directory, split.name).split_records()
        return ChunkStream(_limit_lines(chunks, state, split.name)), split._replace(header=NUMBERED_LINES)

    def _is_json_lines(self, chunks: Iterator[bytes]) -> bool:
        """Reads up to the second non-blank line. With --each, one long line is a document, so that it is divided."""
        state, size = _make_state(), 0
        for chunk in _remove_bom(chunks):
            size += len(chunk)
            if layout := kernels.detect_layout(chunk, state):
                break
        else:
            layout, chunk = kernels.detect_layout(b"\n", state), b""
        if layout != kernels.JSON_LINES:
            return False
        if self._each is None or size <= _MAX_UNDIVIDED_BYTES or state[kernels.LINE_COUNT] > 1:
            return True
        return any(map(bytes.strip, chain([chunk.partition(b"\n")[2]], chunks)))


class _Spool:
    """Bytes to read again, which go to a file if they are many."""

    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._first = b""
        self._file: ScratchFile | None = None

    def append_chunk(self, chunk: bytes) -> bytes:
        if not self._first:
            self._first = chunk
        elif chunk:
            self._file = self._file or ScratchFile(self._directory, anonymous=True)
            self._file.write(chunk)
        return chunk

    def read_chunks(self) -> Iterator[bytes]:
        yield self._first
        if self._file:
            yield from self._file.read_chunks(0, self._file.size)
        yield b""


def _make_state() -> memoryview:
    return memoryview(bytearray(8 * kernels.STATE_LENGTH)).cast("q")


def _detect_layout(head: bytes) -> int:
    return kernels.detect_layout(head.removeprefix(BOM), _make_state())


def _remove_bom(chunks: Iterator[bytes]) -> Iterator[bytes]:
    return chain([next(chunks, b"").removeprefix(BOM)], chunks)


def _assign_record_numbers(chunks: Iterator[bytes], state: memoryview, name: str) -> Iterator[bytes]:
    """An empty chunk precedes an error, so that the records before it are parsed first."""
    for chunk in chunks:
        output = allocate_bytes(kernels.MAX_EXPANSION * len(chunk))
        read_size, size = kernels.number_records(chunk, state, output)
        if size or not chunk:
            yield bytes(output[:size])
        if read_size < len(chunk):
            yield b""
            raise _make_syntax_error(chunk[read_size:], state, name)
    if state[kernels.DEPTH]:  # The parser fails on an unclosed record, and finds where it went wrong.
        yield b"\n"
    elif state[kernels.PHASE] > kernels.AFTER_ARRAY:
        yield b""
        raise _make_syntax_error(b"", state, name)


def _make_syntax_error(found: bytes, state: memoryview, name: str) -> JobError:
    if FAILURE_LINE in found:
        return JobError(f"{name}: the command that wrote this input failed, so it is incomplete")
    location = f"{name}:{state[kernels.LINE_COUNT] + 1}"
    if found and state[kernels.QUOTING]:
        return JobError(
            f"{location}: a JSON string contains the control character {quote_bytes(found[:1])}; "
            "escape it, or add the closing quote"
        )
    expected = _EXPECTED_BY_PHASE[state[kernels.PHASE]]
    if not found:
        return JobError(f"{location}: expected {expected}, found the end of the input; is the file truncated?")
    return JobError(f"{location}: expected {expected}, found {quote_bytes(found.splitlines()[0])}; is this valid JSON?")


def _limit_lines(chunks: Iterator[bytes], state: memoryview, name: str) -> Iterator[bytes]:
    """Refuse a long record with its source line, which the reader of lines does not know."""
    size = 0
    for chunk in chunks:
        line_end = chunk.find(b"\n")
        if size + (len(chunk) if line_end < 0 else line_end) >= MAX_LINE_BYTES:
            raise _make_length_error(name, state[kernels.RECORD_LINE])
        size = size + len(chunk) if line_end < 0 else len(chunk) - chunk.rfind(b"\n") - 1
        yield chunk


def _make_length_error(name: str, line: int) -> JobError:
    return JobError(
        f"{name}:{line}: the JSON record is over {MAX_LINE_BYTES >> 20} MiB long; "
        "if it holds an array of rows, name that with --each PATH"
    )


class _RecordDivider:
    """Rewrites a long numbered line as several, each with all its other members and a slice of the array at `path`."""

    def __init__(self, chunks: Iterator[bytes], path: str, scratch_directory: str, name: str) -> None:
        self._chunks, self._path, self._scratch_directory, self._name = chunks, path, scratch_directory, name

    def split_records(self) -> Iterator[bytes]:
        head, limit = b"", _MAX_UNDIVIDED_BYTES  # The start of a line, and the length at which to examine it next.
        for chunk in self._chunks:
            if not chunk:
                yield chunk
            head += chunk
            while head:
                if end := head.rfind(b"\n", 0, limit) + 1:
                    yield head[:end]
                    head, limit = head[end:], _MAX_UNDIVIDED_BYTES
                elif len(head) < limit:
                    break
                elif start := self._find_open_array(head[:limit]):
                    head = yield from self._split_record(head[:start], head[start:])
                    limit = _MAX_UNDIVIDED_BYTES
                elif (limit := 2 * limit) > MAX_LINE_BYTES:
                    raise _make_length_error(self._name, int(head[:LINE_NUMBER_DIGITS], 16))

    def _find_open_array(self, head: bytes) -> int:
        """The offset after the `[` of the array at `path`, if that is open at the end of `head`; else 0."""
        array = locate_path(StringColumn.from_values([head[LINE_NUMBER_DIGITS:]]), self._path)
        start, end = LINE_NUMBER_DIGITS + array.starts[0], LINE_NUMBER_DIGITS + array.ends[0]
        return start + 1 if end == len(head) and head.startswith(b"[", start) else 0

    def _split_record(self, prefix: bytes, chunk: bytes) -> Generator[bytes, None, bytes]:
        """Every line needs the members after the array, so the array is spooled. Return what follows the record."""
        line, state, bounds = int(prefix[:LINE_NUMBER_DIGITS], 16), _make_state(), [-1]
        with ScratchFile(self._scratch_directory, anonymous=True) as file:
            while True:
                end = kernels.find_element_end(chunk, bounds[-1] + max(_SLICE_BYTES, len(prefix)) - file.size, state)
                file.write(chunk[:end])
                if chunk.startswith(b",", end):
                    bounds.append(file.size)
                    file.write(b",")
                    chunk = chunk[end + 1 :]
                elif end < len(chunk):
                    break
                elif (following := next(self._chunks, None)) is not None:
                    chunk = following
                else:
                    raise JobError(
                        f'{self._name}:{line}: the array "{self._path}" is not closed; is the file truncated?'
                    )
            suffix = bytearray(chunk[end:])
            while b"\n" not in chunk:
                suffix += (chunk := next(self._chunks))
                if len(suffix) > MAX_LINE_BYTES:
                    raise _make_length_error(self._name, line)
            ending, _, rest = bytes(suffix).partition(b"\n")
            array = locate_path(StringColumn.from_values([prefix[LINE_NUMBER_DIGITS:] + ending]), self._path)
            if LINE_NUMBER_DIGITS + array.starts[0] + 1 != len(prefix):
                raise JobError(f'{self._name}:{line}: the object has "{self._path}" more than once; remove all but one')
            for before, end in pairwise([*bounds, file.size]):
                if end - before > MAX_LINE_BYTES:
                    raise _make_length_error(self._name, line)
                elements = file.read(before + 1, end - before - 1)
                if len(bounds) > 1 and not elements.strip():  # The parser must see a surplus comma.
                    elements += b","
                yield b"%0*x%b%b%b\n" % (LINE_NUMBER_DIGITS, line, prefix[LINE_NUMBER_DIGITS:], elements, ending)
                line += elements.count(b"\r")
        return rest
