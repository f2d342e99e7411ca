"""A column of byte strings, as spans of one buffer. Selecting or reordering rows copies no text."""

from array import array
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from itertools import accumulate, batched
from typing import Any

from mrtools.columns.buffers import Arena, allocate_bytes, allocate_int32s, allocate_uint64s, copy_padded
from mrtools.columns.rows import (
    MAX_INT32,
    NO_ROWS,
    Rows,
    add_constant,
    add_values,
    make_rows,
    make_sequence,
    take_values,
)
from mrtools.errors import JobError
from mrtools.kernels import rows as row_kernels
from mrtools.kernels import strings as kernels
from mrtools.kernels import tokenize
from mrtools.kernels.constants import PADDING
lazy from mrtools.kernels import sort as sort_kernels

_MAX_SUFFIX_BYTES = 8


class StringColumn:
    """String r is data[starts[r]:ends[r]]. It may hold any byte. `data` is padded as kernels need."""

    offsets: Rows | None = None
    """Set if the strings are adjacent and in order: string r is data[offsets[r]:offsets[r + 1]]."""
    numbers: Any = None
    """A DecimalColumn, if the strings were made from one."""

    def __init__(self, data: memoryview, starts: Rows, ends: Rows) -> None:
        assert len(starts) == len(ends)
        self.data, self.starts, self.ends = data, starts, ends

    @staticmethod
    def from_offsets(data: memoryview, offsets: Rows) -> StringColumn:
        assert offsets[-1] + PADDING <= len(data)
        column = StringColumn(data, offsets[:-1], offsets[1:])
        column.offsets = offsets
        return column

    @staticmethod
    def from_values(values: Sequence[bytes]) -> StringColumn:
        return StringColumn.from_offsets(copy_padded(b"".join(values)), make_rows([0, *accumulate(map(len, values))]))

    @staticmethod
    def concat(columns: Sequence[StringColumn]) -> StringColumn:
        """The rows of all columns, one column after another."""
        if len(columns) == 1:
            return columns[0]
        data = allocate_bytes(check_size(sum(column.measure_bytes() for column in columns)))
        offsets, row = allocate_int32s(sum(map(len, columns)) + 1), 0
        offsets[0] = 0
        for column in filter(None, columns):
            column = column.pack()
            text = column.get_bytes()
            data[offsets[row] : offsets[row] + len(text)] = text
            row_kernels.add_constant(column.ends, offsets[row] - column.starts[0], offsets[row + 1 :])
            row += len(column)
        return StringColumn.from_offsets(data, offsets)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, row: int) -> bytes:
        return bytes(self.data[self.starts[row] : self.ends[row]])

    def to_list(self) -> list[bytes]:
        data = self.data
        return [bytes(data[start:end]) for start, end in zip(self.starts, self.ends, strict=True)]

    def get_lengths(self) -> Rows:
        return add_values(self.ends, self.starts, -1)

    def measure_bytes(self) -> int:
        """The total length of the strings."""
        if self.offsets is not None:
            return self.offsets[-1] - self.offsets[0]
        return kernels.measure_strings(self.starts, self.ends)

    def slice(self, start: int, stop: int) -> StringColumn:
        if self.offsets is not None:
            return StringColumn.from_offsets(self.data, self.offsets[start : stop + 1])
        return StringColumn(self.data, self.starts[start:stop], self.ends[start:stop])

    def take(self, rows: Rows) -> StringColumn:
        return StringColumn(self.data, take_values(self.starts, rows), take_values(self.ends, rows))

    def pack(self) -> StringColumn:
        """The same strings, adjacent and in order. `join_rows([column])` does so in a buffer of their own."""
        return self if self.offsets is not None else join_rows([self])

    def get_bytes(self) -> memoryview:
        """All strings, concatenated, without padding."""
        packed = self.pack()
        assert packed.offsets is not None
        return packed.data[packed.offsets[0] : packed.offsets[-1]]

    def may_contain(self, low: int, high: int) -> bool:
        """False if no string has a byte from `low` to `high`. Quick, but it also sees the bytes between strings."""
        if not self:
            return False
        return tokenize.has_byte_between(self.data, *kernels.find_extent(self.starts, self.ends), low, high)

    def select_containing(self, byte_set: bytes) -> Rows:
        """The rows that hold one of these bytes."""
        if not any(self.may_contain(low, high) for low, high in _find_byte_ranges(byte_set)):
            return NO_ROWS
        rows = allocate_int32s(len(self))
        return rows[: kernels.select_containing(self.data, self.starts, self.ends, _make_byte_table(byte_set), rows)]

    def select_equal(self, value: bytes) -> Rows:
        rows = allocate_int32s(len(self))
        return rows[: kernels.select_equal(self.data, self.starts, self.ends, copy_padded(value), len(value), rows)]

    def select_compared(self, other: StringColumn, outcomes: int) -> Rows:
        """The rows that are LESS than, EQUAL to or GREATER than the same row of `other`, as `outcomes` has bits."""
        assert len(other) == len(self)
        rows = allocate_int32s(len(self))
        arguments = self.data, self.starts, self.ends, other.data, other.starts, other.ends
        return rows[: kernels.select_compared(*arguments, outcomes, rows)]

    def find_run_bounds(self) -> Rows:
        """The first row of each run of equal strings, and then the row count."""
        if not self:
            return make_rows([0])
        bounds = allocate_int32s(len(self) + 1)
        return bounds[: kernels.find_run_bounds(self.data, self.starts, self.ends, bounds) + 1]

    def find_descents(self, limit: int) -> Rows:
        """The first `limit` rows that sort before their predecessor."""
        rows = allocate_int32s(limit)
        return rows[: sort_kernels.find_descents(self.data, self.starts, self.ends, rows)]

    def find_order(self) -> Rows | None:
        """The rows in stable order of their bytes, or None if they are in order already."""
        count, run_limit = len(self), sort_kernels.MAX_NATURAL_RUNS
        if not (descents := self.find_descents(run_limit)):
            return None
        order = allocate_int32s(count)
        if len(descents) < run_limit:
            bounds = make_rows([0, *descents, *[count] * (run_limit - len(descents))])
            sort_kernels.merge_natural_runs(self.data, self.starts, self.ends, bounds, allocate_int32s(count), order)
        else:
            pairs, scratch = allocate_uint64s(2 * count), allocate_uint64s(2 * count)
            counts, stack = allocate_int32s(sort_kernels.BUCKET_COUNT), allocate_int32s(3 * (count // 2 + 1))
            sort_kernels.sort_strings(self.data, self.starts, self.ends, pairs, scratch, counts, stack, order)
        return order

    def replace_rows(self, rows: Rows, replacements: StringColumn) -> StringColumn:
        """A column in which each of `rows` is the corresponding replacement."""
        if not rows:
            return self
        assert len(rows) == len(replacements)
        indexes = make_sequence(len(self))
        row_kernels.put_values(make_sequence(len(rows)), rows, len(self), indexes)
        return StringColumn.concat([self, replacements]).take(indexes)

    def edit_rows(self, rows: Rows, edit: Callable[[bytes], bytes]) -> StringColumn:
        """Apply a Python function to some rows: for the rare values that no kernel handles."""
        return self.replace_rows(rows, StringColumn.from_values([*map(edit, self.take(rows).to_list())]))

    def translate(self, translation: Translation) -> StringColumn:
        """Replace bytes. The result is `self` if it has none of them."""
        rows = self.select_containing(translation.source_bytes)
        if not rows:
            return self
        source = self.take(rows) if 4 * len(rows) < len(self) else self
        data = allocate_bytes(check_size(source.measure_bytes() * translation.max_length))
        offsets = allocate_int32s(len(source) + 1)
        kernels.translate_strings(source.data, source.starts, source.ends, translation.table, data, offsets)
        translated = StringColumn.from_offsets(data, offsets)
        return translated if source is self else self.replace_rows(rows, translated)


class ConstantColumn(StringColumn):
    """One value in every row. Its offsets are made only if a kernel asks for them."""

    def __init__(self, value: bytes, row_count: int) -> None:
        self.value, self._row_count = value, row_count

    @cached_property
    def data(self) -> memoryview:  # type: ignore[override]
        return copy_padded(self.value)

    @cached_property
    def starts(self) -> Rows:  # type: ignore[override]
        return make_sequence(self._row_count, 0, 0)

    @cached_property
    def ends(self) -> Rows:  # type: ignore[override]
        return make_sequence(self._row_count, len(self.value), 0)

    def __len__(self) -> int:
        return self._row_count

    def __getitem__(self, row: int) -> bytes:
        return self.value

    def measure_bytes(self) -> int:
        return len(self.value) * self._row_count

    def slice(self, start: int, stop: int) -> StringColumn:
        return ConstantColumn(self.value, len(range(self._row_count)[start:stop]))

    def take(self, rows: Rows) -> StringColumn:
        return ConstantColumn(self.value, len(rows))

    def may_contain(self, low: int, high: int) -> bool:
        return any(low <= byte <= high for byte in set(self.value))

    def find_run_bounds(self) -> Rows:
        return make_rows([0, self._row_count] if self else [0])


class Translation:
    """A table that replaces single bytes by up to seven."""

    def __init__(self, replacements: Mapping[int, bytes]) -> None:
        self.source_bytes, self.max_length = bytes(replacements), max(1, *map(len, replacements.values()))
        values = (replacements.get(byte, bytes([byte])) for byte in range(256))
        self.table = memoryview(array("Q", (int.from_bytes(value, "little") | len(value) << 56 for value in values)))


def join_rows(segments: Sequence[StringColumn | bytes], arena: Arena | None = None) -> StringColumn:
    """Concatenate the segments of each row into a new, packed column. At least one segment is a column."""
    row_count = next(len(segment) for segment in segments if not isinstance(segment, bytes))
    columns: list[tuple[StringColumn, bytes]] = []  # Each with the constant that follows it.
    for segment in segments:
        assert isinstance(segment, bytes) or len(segment) == row_count
        value = segment.value if isinstance(segment, ConstantColumn) else segment
        if not isinstance(value, bytes):
            columns.append((value, b""))
        elif columns and len(columns[-1][1]) + len(value) <= _MAX_SUFFIX_BYTES:
            columns[-1] = columns[-1][0], columns[-1][1] + value
        elif columns and isinstance(previous := columns[-1][0], ConstantColumn):
            columns[-1] = ConstantColumn(previous.value + columns[-1][1] + value, row_count), b""
        else:
            columns.append((ConstantColumn(value, row_count), b""))
    while len(columns) > kernels.MAX_JOINED_COLUMNS:
        groups = batched(columns, kernels.MAX_JOINED_COLUMNS, strict=False)
        columns = [(_join_columns(group, None), b"") if len(group) > 1 else group[0] for group in groups]
    return _join_columns(columns, arena)


def join_fields(fields: Sequence[StringColumn], terminator: bytes = b"", separator: bytes = b"\t") -> StringColumn:
    if len(fields) == 1 and not terminator:
        return fields[0]
    return join_rows([*[segment for field in fields for segment in (field, separator)][:-1], terminator])


def trim_ends(column: StringColumn, byte_count: int) -> StringColumn:
    """Each string without its last `byte_count` bytes, which it must have."""
    return StringColumn(column.data, column.starts, add_constant(column.ends, -byte_count))


def _join_columns(columns: Sequence[tuple[StringColumn, bytes]], arena: Arena | None) -> StringColumn:
    row_count = len(columns[0][0])
    size = check_size(sum(column.measure_bytes() + len(suffix) * row_count for column, suffix in columns))
    data = arena.allocate_bytes(size) if arena else allocate_bytes(size)
    offsets = arena.allocate_int32s(row_count + 1) if arena else allocate_int32s(row_count + 1)
    buffers = [buffer for column, _ in columns for buffer in (column.data, column.starts, column.ends)]
    buffers += buffers[:3] * (kernels.MAX_JOINED_COLUMNS - len(columns))  # Unused.
    suffixes = array("Q", [part for _, suffix in columns for part in (int.from_bytes(suffix, "little"), len(suffix))])
    kernels.join_columns(len(columns), *buffers, suffixes, data, offsets)  # type: ignore[call-arg]
    return StringColumn.from_offsets(data, offsets)


def check_size(size: int) -> int:
    if size > MAX_INT32 - PADDING:
        raise JobError(f"one block of records would take {size} bytes, above the limit of 2 GiB; select fewer fields")
    return size


@cache
def _make_byte_table(byte_set: bytes) -> memoryview:
    return memoryview(bytearray(byte in byte_set for byte in range(256)))


@cache
def _find_byte_ranges(byte_set: bytes) -> list[tuple[int, int]]:
    lows = [byte for byte in sorted({*byte_set}) if byte - 1 not in {*byte_set}]
    highs = [byte for byte in sorted({*byte_set}) if byte + 1 not in {*byte_set}]
    return list(zip(lows, highs, strict=True))
