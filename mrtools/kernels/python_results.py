"""Drains what user Python returns or yields into lines of text. It holds the GIL.

Only the common shapes are written here. Any other record, and any that does not fit, goes to `policy.format_record`,
which defines the text of every record.
"""

from types import GeneratorType
from typing import Any, Final

import cython
from cython import cast, cclass, cfunc, final, inline

from mrtools.kernels.c_types import Bytes, Int32s, i64, u8, u64
from mrtools.kernels.constants import LF, PADDING, QUOTE, SPACE, TAB
from mrtools.kernels.primitives import find_byte, load_word, store_word

# Why `write_results` returned.
ALL_CALLS_DONE: Final = 0
BATCH_FULL: Final = 1
CALL_TOO_LARGE: Final = 2  # The current call alone has reached a limit below.
BUFFER_TOO_SMALL: Final = 3
INTERRUPTED: Final = 4  # Only the interpreter runs signal handlers and switches threads.

MAX_BATCH_ROWS: Final = 1 << 16
MAX_CALL_ROWS: Final = 1 << 18
MAX_CALL_BYTES: Final = 2 << 20
ROW_CAPACITY: Final = MAX_BATCH_ROWS + MAX_CALL_ROWS + 1
MAX_SKIPPED_RECORDS: Final = 1 << 16

# In place of an offset: the field needs `format_record`.
NOT_WRITTEN: Final = -1
MAX_SHORT_TEXT: Final = 32
MAX_INTEGER: Final = 10**18
MINUS: Final = 45
ZERO: Final = 48
COMMA: Final = 44
OPEN_BRACKET: Final = 91
BACKSLASH: Final = 92
CLOSE_BRACKET: Final = 93

_ABSENT: Any = object()


@cfunc
@inline
def copy_encoded(encoded: bytes, data: Bytes, offset: i64) -> cython.void:
    byte: u8
    for byte in encoded:
        data[offset] = byte
        offset += 1


@cfunc
def write_bytes(encoded: bytes, data: Bytes, offset: i64, limit: i64, allows_tabs: cython.bint) -> i64:
    end: i64 = offset + len(encoded)
    if end > limit or LF in encoded or (not allows_tabs and TAB in encoded):
        return NOT_WRITTEN
    copy_encoded(encoded, data, offset)
    return end


@cfunc
def encode_text(text: str, data: Bytes, offset: i64, limit: i64, allows_tabs: cython.bint) -> i64:
    if offset + len(text) > limit:
        return NOT_WRITTEN
    try:
        return write_bytes(text.encode("utf-8", "surrogateescape"), data, offset, limit, allows_tabs)
    except UnicodeEncodeError:
        return NOT_WRITTEN


@cfunc
@inline
def write_text(text: str, data: Bytes, offset: i64, limit: i64) -> i64:
    """Like the other `write_` functions, return the end of the field. A short one may pass `limit` by its length."""
    length: i64 = len(text)
    index: i64
    code: i64
    word: u64 = 0
    flags: i64 = 0  # Stays from 0 to 127 while every character is ASCII and above LF.
    if 0 < length <= 8:  # A fixed count, since the end of a loop over a word's letters is mispredicted.
        for index in range(8):
            code = ord(text[min(index, length - 1)])
            word |= cast(u64, code & 0xFF) << 8 * index
            flags |= code | code - LF - 1
        store_word(data, offset, word)
    elif length <= MAX_SHORT_TEXT:
        for index in range(length):
            code = ord(text[index])
            data[offset + index] = code & 0xFF
            flags |= code | code - LF - 1
    else:
        flags = -1
    return offset + length if 0 <= flags < 0x80 else encode_text(text, data, offset, limit, False)


@cfunc
def write_integer(value: Any, data: Bytes, offset: i64) -> i64:
    number: i64
    try:
        number = value
    except OverflowError:
        return NOT_WRITTEN
    if not -MAX_INTEGER < number < MAX_INTEGER:
        return NOT_WRITTEN
    if number < 0:
        data[offset] = MINUS
        offset, number = offset + 1, -number
    end: i64 = offset + 1
    power: i64 = 10
    while power <= number:
        end, power = end + 1, power * 10
    index: i64
    for index in range(end - 1, offset - 1, -1):
        data[index] = ZERO + number % 10
        number //= 10
    return end


@cfunc
def write_json_string(text: str, data: Bytes, offset: i64, limit: i64) -> i64:
    """Only one that needs no escapes."""
    end: i64 = write_text(text, data, offset + 1, limit)
    index: i64
    if end == NOT_WRITTEN:
        return end
    for index in range(offset + 1, end):
        if data[index] < SPACE or data[index] == QUOTE or data[index] == BACKSLASH:
            return NOT_WRITTEN
    data[offset] = data[end] = QUOTE
    return end + 1


@cfunc
def write_json_array(items: list, data: Bytes, offset: i64, limit: i64) -> i64:  # type: ignore[type-arg]
    """Only one of strings and finite numbers."""
    start: i64 = offset
    for item in items:
        if offset > limit:
            return NOT_WRITTEN
        data[offset] = COMMA
        if type(item) is str:
            offset = write_json_string(cast(str, item), data, offset + 1, limit)
        elif type(item) is int:
            offset = write_integer(item, data, offset + 1)
        elif type(item) is float and item - item == 0:
            offset = write_text(repr(item), data, offset + 1, limit)
        else:
            return NOT_WRITTEN
        if offset == NOT_WRITTEN:
            return offset
    offset = max(offset, start + 1)
    data[start], data[offset] = OPEN_BRACKET, CLOSE_BRACKET
    return offset + 1


@cfunc
def write_field(value: Any, data: Bytes, offset: i64, limit: i64) -> i64:
    if offset > limit:
        return NOT_WRITTEN
    if type(value) is str:
        return write_text(cast(str, value), data, offset, limit)
    if type(value) is int:
        return write_integer(value, data, offset)
    if type(value) is float:
        return write_text(repr(value), data, offset, limit)
    if type(value) is bytes:
        return write_bytes(cast(bytes, value), data, offset, limit, False)
    if value is None:
        return offset
    if type(value) is list:
        return write_json_array(cast(list, value), data, offset, limit)
    return NOT_WRITTEN


@cfunc
def write_fields(fields: tuple, first: i64, data: Bytes, offset: i64, limit: i64) -> i64:  # type: ignore[type-arg]
    """Write fields[first:], each after a tab."""
    index: i64
    for index in range(first, len(fields)):
        data[offset] = TAB
        offset = write_field(fields[index], data, offset + 1, limit)
        if offset == NOT_WRITTEN:
            break
    return offset


@final
@cclass
class ResultWriter:
    """Makes `call_count` calls through `next(calls)`, and writes a line for each record of their results.

    `policy` has the methods `iterate_result(result)` and `format_record(call, record)`; the latter returns a line
    without its LF, or None to discard every record of the call. With `allows_bare_keys`, a lone key has the value 1.
    Unless `policy.source_lines` is None, it has the line that True stands for in each call. A key of
    `multi_field_type` is a str whose tabs are separators.
    """

    call = cython.declare(i64, visibility="readonly")
    row_count = cython.declare(i64, visibility="readonly")
    size = cython.declare(i64, visibility="readonly")
    value_run_count = cython.declare(i64, visibility="readonly")  # If 1, all pairs have the same value.
    has_only_pairs = cython.declare(cython.bint, visibility="readonly")
    pending_line = cython.declare(object, visibility="readonly")  # Formatted, and not yet written.
    _source_lines: Any
    _calls: Any
    _call_count: i64
    _policy: Any
    _allows_bare_keys: cython.bint
    _multi_field_type: object
    _records: Any  # The iterator over the current call's result.
    _is_in_call: cython.bint
    _is_call_discarded: cython.bint
    _call_first_row: i64
    _last_value: object
    _last_suffix: u64  # The tab, the text of `_last_value` and the LF.
    _last_suffix_length: i64

    def __init__(
        self,
        calls: object,
        call_count: i64,
        policy: object,
        allows_bare_keys: cython.bint,
        multi_field_type: object,
    ) -> None:
        self._calls, self._call_count, self._policy = calls, call_count, policy
        self._allows_bare_keys, self._multi_field_type = allows_bare_keys, multi_field_type
        self.call, self._records, self.pending_line, self._source_lines = 0, None, None, None
        self._is_in_call = self._is_call_discarded = False
        self.clear_rows()

    def clear_rows(self) -> None:
        self.row_count = self.size = self.value_run_count = self._call_first_row = 0
        self.has_only_pairs, self._last_value = True, _ABSENT

    def write_results(self, data: Bytes, offsets: Int32s, key_ends: Int32s, row_calls: Int32s, batch_bytes: i64) -> int:
        """Append rows: row r is data[offsets[r]:offsets[r + 1]], its first field ends at key_ends[r], and it is from
        call row_calls[r]. A batch ends between calls if it can.

        Capacities: `data`, 2 * PADDING; the others, ROW_CAPACITY, and offsets[0] is 0.
        """
        limit: i64 = len(data) - 2 * PADDING
        skipped_count: i64 = 0
        row: i64
        start: i64
        key_end: i64
        end: i64
        fields: tuple  # type: ignore[type-arg]
        line: bytes
        record: Any
        key: Any
        value: Any
        absent, generator_type = _ABSENT, GeneratorType  # A global costs a dictionary lookup at each use.
        while True:
            row, start = self.row_count, self.size
            if self.pending_line is not None:
                line = self.pending_line
                end = start + len(line)
                if end > limit:
                    return BUFFER_TOO_SMALL
                copy_encoded(line, data, start)
                data[end], self.pending_line = LF, None
                self._count_line(data, start, end)
                key_ends[row], row_calls[row], offsets[row + 1] = find_byte(data, start, end, TAB), self.call, end + 1
                self.row_count, self.size = row + 1, end + 1
                continue

            if self._records is not None:
                if (
                    row - self._call_first_row >= MAX_CALL_ROWS
                    or start - offsets[self._call_first_row] >= MAX_CALL_BYTES
                ):
                    if not self._is_call_discarded:
                        return CALL_TOO_LARGE
                    self._discard_call(offsets)
                    continue
                record = next(self._records, absent)
                if record is absent:
                    self._records = None
                    continue
                if record is None or record is False:
                    skipped_count += 1
                    if skipped_count == MAX_SKIPPED_RECORDS:
                        return INTERRUPTED
                    continue
            elif self._is_in_call:
                if self._is_call_discarded:
                    self._discard_call(offsets)
                self._is_in_call = self._is_call_discarded = False
                self.call += 1
                continue
            elif self.call == self._call_count:
                return ALL_CALLS_DONE
            elif row >= MAX_BATCH_ROWS or start >= batch_bytes:
                return BATCH_FULL
            else:
                self._is_in_call, self._call_first_row = True, row
                record = next(self._calls)
                if record is None or record is False:
                    continue
                if type(record) is generator_type or type(record) is list:
                    self._records = iter(record)
                    continue
                if not (type(record) is tuple or type(record) is str or type(record) is int or record is True):
                    self._records = self._policy.iterate_result(record)
                    if self._records is not None:
                        continue

            # The key.
            if isinstance(record, tuple) and len(fields := cast(tuple, record)) >= 2:
                key, value = fields[0], fields[1] if len(fields) == 2 else absent
            elif self._allows_bare_keys:
                key, value = record, 1
            else:
                key = value = absent
            if type(key) is str and start <= limit:
                key_end = write_text(cast(str, key), data, start, limit)
            elif type(key) is self._multi_field_type and key is not record:
                key_end = self._write_multiple_fields(key, data, start, limit)
            else:
                key_end = write_field(key, data, start, limit)

            # The rest of the line.
            if key_end == NOT_WRITTEN:
                end = NOT_WRITTEN
            elif value is self._last_value and value is not absent:
                store_word(data, key_end, self._last_suffix)
                end = key_end + self._last_suffix_length
            elif value is absent:
                end = self._terminate_wide_row(data, write_fields(fields, 1, data, key_end, limit))
            elif isinstance(value, tuple):
                end = self._terminate_wide_row(data, write_fields(cast(tuple, value), 0, data, key_end, limit))
            else:
                data[key_end] = TAB
                end = write_field(value, data, key_end + 1, limit)
                if end == NOT_WRITTEN and type(value) is str:  # The value is the rest of the line, tabs included.
                    end = self._terminate_wide_row(data, encode_text(cast(str, value), data, key_end + 1, limit, True))
                elif end != NOT_WRITTEN:
                    data[end] = LF
                    end += 1
                    self.value_run_count += 1
                    self._last_value = value if end - key_end <= 8 and type(value) is not list else absent
                    self._last_suffix, self._last_suffix_length = load_word(data, key_end), end - key_end

            if end != NOT_WRITTEN:
                key_ends[row], row_calls[row], offsets[row + 1] = key_end, self.call, end
                self.row_count, self.size = row + 1, end
            else:
                self._format_record(record)

    @cfunc
    def _format_record(self, record: object) -> cython.void:
        if record is True and self._source_lines is not None:
            self.pending_line = self._source_lines[self.call]
        else:
            self.pending_line = self._policy.format_record(self.call, record)
            self._is_call_discarded |= self.pending_line is None
            self._source_lines = self._policy.source_lines

    @cfunc
    def _write_multiple_fields(self, text: Any, data: Bytes, offset: i64, limit: i64) -> i64:
        self.has_only_pairs = False
        return encode_text(cast(str, text), data, offset, limit, True)

    @cfunc
    def _terminate_wide_row(self, data: Bytes, end: i64) -> i64:
        if end == NOT_WRITTEN:
            return end
        data[end], self.has_only_pairs = LF, False
        return end + 1

    @cfunc
    def _count_line(self, data: Bytes, start: i64, end: i64) -> cython.void:
        """Update the summary of the rows for one that `format_record` made."""
        key_end: i64 = find_byte(data, start, end, TAB)
        self.has_only_pairs &= key_end < end and find_byte(data, key_end + 1, end, TAB) == end
        self.value_run_count += 1
        self._last_value = _ABSENT

    @cfunc
    def _discard_call(self, offsets: Int32s) -> cython.void:
        self.row_count, self.size = self._call_first_row, offsets[self._call_first_row]
