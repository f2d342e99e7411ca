"""Finds the header of an input: the first record that holds every name in use, with only titles above it."""

from collections.abc import Sequence
from functools import cached_property
from itertools import count

from mrtools import heartbeat
from mrtools.columns.batch import count_lines
from mrtools.columns.buffers import allocate_bytes
from mrtools.config import MAX_LINE_BYTES
from mrtools.errors import JobError, quote_bytes
from mrtools.formats.blocks import BOM, LINES, SEARCH_WINDOW_BYTES, Framing, read_from_buffer, reject_failure_line
from mrtools.formats.column_names import ColumnNames
from mrtools.formats.dialects import Dialect
from mrtools.kernels import tokenize
from mrtools.kernels.constants import LF
from mrtools.storage.streams import ByteStream
lazy from mrtools.formats.csv_dialect import CsvDialect, CsvRecords

MAX_TITLE_LINES, MAX_TITLE_BYTES = 100, 4 << 20
_OPTIONS_BY_SEPARATOR = {",": "--csv", ";": "--csv -d ';'", "\t": "--csv -d '\\t'", "|": "-d '|'"}


class LookaheadStream:
    """A stream whose first records can be examined one at a time. It reads no further than the record asked for."""

    def __init__(self, stream: ByteStream, name: str) -> None:
        self._stream, self.name, self.size_hint = stream, name, stream.size_hint
        self._buffer, self._start, self._size = allocate_bytes(0), 0, 0
        self._has_ended = False
        self.skipped_line_count = 0

    def peek_record(self, framing: Framing) -> bytes:
        """The next record with its line end; empty at the end of the input."""
        searched_size = 0
        while True:
            data, size = self._buffer[self._start :], self._size - self._start
            end = framing.find_records_end(data, size, searched_size)
            if end or self._has_ended:
                end = end and framing.find_record_end(read_from_buffer(data), 0, 0, end)
                record = bytes(data[: end or size])
                reject_failure_line(record, self.name)
                return record
            if size > MAX_LINE_BYTES:
                location = f"{self.name}:{self.skipped_line_count + 1}"
                raise JobError(f"{location}: the line is over {MAX_LINE_BYTES >> 20} MiB long; {framing.too_long_hint}")
            searched_size = size
            self._read_more()

    def skip_record(self, record: bytes) -> None:
        self._start += len(record)
        self.skipped_line_count += count_lines(record)

    def skip_lines(self, line_count: int) -> None:
        """In bounded memory, however long they are."""
        target = self.skipped_line_count + line_count
        while self.skipped_line_count < target and not (self._has_ended and self._start == self._size):
            end = tokenize.find_first_byte(self._buffer, self._start, self._size, LF)
            reject_failure_line(self._buffer[self._start : min(end + 1, self._size)], self.name)
            if end < self._size:
                self._start, self.skipped_line_count = end + 1, self.skipped_line_count + 1
            else:
                self._start = self._size
                self._read_more()

    def read_into(self, buffer: memoryview) -> int | None:
        if not (size := min(len(buffer), self._size - self._start)):
            self._buffer = memoryview(b"")
            return None if self._has_ended else self._stream.read_into(buffer)
        buffer[:size] = self._buffer[self._start : self._start + size]
        self._start += size
        return size

    def _read_more(self) -> None:
        size = self._size - self._start
        capacity = size + min(max(size, SEARCH_WINDOW_BYTES), max(1, MAX_LINE_BYTES + 1 - size))
        buffer = allocate_bytes(capacity)
        buffer[:size] = self._buffer[self._start : self._size]
        read_size = self._stream.read_into(buffer[size:capacity])
        self._buffer, self._start, self._size = buffer, 0, size + (read_size or 0)
        self._has_ended = read_size is None
        heartbeat.record_progress()


def clean_record(record: bytes) -> bytes:
    """A record without its line end and its leading byte-order marks."""
    start = next(offset for offset in count(0, len(BOM)) if not record.startswith(BOM, offset))
    return record[start:].removesuffix(b"\n").rstrip(b"\r")


class Header:
    """A record, read as the names of columns."""

    def __init__(self, text: bytes, dialect: Dialect) -> None:
        self.text, self.dialect = text, dialect.resolve_for_header(text)
        self.fields = self.dialect.split_names(text)
        self.names = ColumnNames(self.fields)

    @cached_property
    def filled_count(self) -> int:
        return sum(1 for name in self.fields if name.strip())

    def find_absent(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if not self.names.has_name(name)]

    def has_names(self, names: Sequence[str]) -> bool:
        return not self.find_absent(names) and any(name.strip() for name in self.fields)

    def is_valid_title(self, title: Header) -> bool:
        """Whether a record above this one is a title, and cannot be the real header or a row."""
        return len(title.fields) < len(self.fields) or 2 * title.filled_count <= self.filled_count

    def find_malformed(self) -> dict[int, bool]:
        """As `CsvRecords.find_malformed` has it."""
        if not self.dialect.has_quotes:
            return {0: True} if b"\r" in self.text else {}
        records = self.dialect.split_record(self.text)
        assert isinstance(records, CsvRecords)
        return records.find_malformed()


def select_header(text: bytes, dialects: Sequence[Dialect], names: Sequence[str]) -> Header:
    """A header that `read_header` returned, in the dialect that it was found with."""
    headers = (Header(text, dialect) for dialect in dialects)
    return next(header for header in headers if len(dialects) == 1 or header.has_names(names))


def read_header(stream: LookaheadStream, dialects: Sequence[Dialect], names: Sequence[str]) -> tuple[bytes, ...]:
    """Consume and return the titles and then the header, in the first dialect that fits. Empty if there is none."""
    passed: dict[int, bytes] = {}  # By line number.
    default_framing = dialects[0].make_framing()
    while len(passed) < MAX_TITLE_LINES and sum(map(len, passed.values())) < MAX_TITLE_BYTES:
        if not (first_line := stream.peek_record(LINES)):
            break
        line_number = stream.skipped_line_count + 1
        for dialect in dialects:
            if dialect is dialects[0] or dialect.separator_bytes in first_line or b'"' in first_line:
                record = stream.peek_record(dialect.make_framing())
                header = Header(clean_record(record), dialect)
                if header.has_names(names):
                    _verify_line_ends(header, stream.name, line_number)
                    if not all(header.is_valid_title(Header(text, dialect)) for text in passed.values()):
                        remedy = f"; if line {line_number} is the header, use --skip-lines {line_number - 1}"
                        above = [name for text in passed.values() for name in Header(text, dialect).fields]
                        stems = ColumnNames([name.partition(":")[0] for name in above if ":" in name])
                        if any(map(stems.has_name, names)):
                            remedy = ""  # The rest of that name was parsed as a modifier.
                        raise JobError(_explain_missing_header(stream.name, passed, dialects, names) + remedy)
                    stream.skip_record(record)
                    return *passed.values(), header.text
        stream.skip_record(record := stream.peek_record(default_framing))
        if text := clean_record(record):
            passed[line_number] = text
    if names and passed:
        raise JobError(_explain_missing_header(stream.name, passed, dialects, names))
    return ()


def _verify_line_ends(header: Header, input_name: str, line_number: int) -> None:
    """Refuse a header that has absorbed the records after it, since they would be lost."""
    malformed, shown = header.find_malformed(), quote_bytes(header.text)
    if any(malformed.values()):
        raise JobError(
            f"{input_name}:{line_number}: the header {shown} holds a CR; convert CR line ends with tr '\\r' '\\n'"
        )
    if malformed and b"\n" in header.text:
        raise JobError(f"{input_name}:{line_number}: a quote is left open in the header {shown}; close it")


def _explain_missing_header(
    input_name: str, passed: dict[int, bytes], dialects: Sequence[Dialect], names: Sequence[str]
) -> str:
    records = [*passed.values()]

    def list_candidates(dialect: Dialect) -> list[Header]:
        """The records that have only titles above them."""
        headers = [Header(record, dialect) for record in records]
        return [header for index, header in enumerate(headers) if all(map(header.is_valid_title, headers[:index]))]

    # A record that spans lines in the first dialect may have every name in another, where it is not a record.
    candidates = [header for dialect in dialects for header in list_candidates(dialect) if header.find_absent(names)]
    if not candidates:
        return f"{input_name}: no line has a column name; give the fields by number"
    nearest = min(candidates, key=lambda header: (len(header.find_absent(names)), -header.filled_count))
    _verify_line_ends(nearest, input_name, [*passed][records.index(nearest.text)])
    known_separators = [dialect.separator for dialect in dialects if dialect.has_quotes]
    for separator, option in _OPTIONS_BY_SEPARATOR.items():
        for header in [] if separator in known_separators else list_candidates(CsvDialect(separator, None)):
            if header.has_names(names):
                if len(header.fields) == 1:
                    return f"{input_name}: the header {quote_bytes(header.text)} is quoted; use --csv"
                if b'"' not in header.text:
                    return f"{input_name}: the header's fields are separated by {separator!r}; use {option}"
                option = option if option.startswith("--csv") else f"--csv {option}"
                return f"{input_name}: the header's fields are quoted, and separated by {separator!r}; use {option}"
    if len(nearest.fields) == 1 and nearest.text.startswith((b"{", b"[")):
        return f"{input_name}: the header {quote_bytes(nearest.text)} looks like JSON; use --json"
    if len(nearest.fields) == 1 and b'] "' in nearest.text and b" HTTP/" in nearest.text:
        return f"{input_name}: the header {quote_bytes(nearest.text)} looks like an access log; use --log"
    return f"{input_name}: {nearest.names.explain_unknown_name(nearest.find_absent(names)[0])}"
