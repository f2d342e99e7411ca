"""Keys as byte strings. Whatever the fields, their order and the partition, the shuffle compares only bytes.

    key     = [partition: 4 bytes] field...
    field   = escaped text, 00                  (all bytes inverted under `r`)
    numeric = sign and exponent: 2 bytes, first 18 digits: 8 bytes, [further digits] field

In escaped text the byte 00 is 01 01, and 01 is 01 02. A key of one plain field is that field itself.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mrtools.columns.batch import Batch, find_marks
from mrtools.columns.buffers import allocate_bytes, allocate_int32s
from mrtools.columns.rows import Rows, add_constant, make_rows, make_sequence, take_values
from mrtools.columns.strings import ConstantColumn, StringColumn, Translation, join_fields, join_rows
from mrtools.fields import KeyField
from mrtools.kernels import strings as kernels
from mrtools.kernels.constants import MAX_DIGITS
from mrtools.kernels.rows import find_intervals
lazy from mrtools.columns.decimals import POWERS_OF_TEN, BigDecimal, DecimalColumn
lazy from mrtools.kernels import numbers, wide_numbers
lazy from mrtools.kernels.group_limit import skip_key_field

PARTITION_BYTES = 4
_ESCAPES = Translation({0: b"\1\1", 1: b"\1\2"})
_COMPLEMENT = bytes.maketrans(b"0123456789", b"9876543210")


class SortKey(NamedTuple):
    fields: tuple[KeyField, ...] = (KeyField(0),)
    partition_count: int = 1
    partition_by: tuple[int, ...] = (0,)
    split_names: tuple[bytes, ...] = ()
    """For --split-by: the names of the first fields, which are plain. Each of their values has its own output."""

    @property
    def is_packed_fields(self) -> bool:
        """Whether the key is what `pack_fields` makes of its fields."""
        return self.partition_count == 1 and not any(field.is_numeric or field.is_reversed for field in self.fields)

    @property
    def is_first_field(self) -> bool:
        return self.partition_count == 1 and self.fields == (KeyField(0),)

    def encode(self, batch: Batch, parsed: Mapping[int, DecimalColumn] = frozendict()) -> StringColumn:
        """`parsed` has the numbers of those numeric fields that the caller has parsed already."""
        if self.is_packed_fields:
            return pack_fields([batch.get_field(field.position) for field in self.fields], len(batch))
        segments: list[StringColumn | bytes] = []
        if self.partition_count > 1:
            segments.append(_hash_partitions([*map(batch.get_field, self.partition_by)], self.partition_count))
        for field in self.fields:
            text = batch.get_field(field.position)
            parts: list[StringColumn | bytes] = [text.translate(_ESCAPES), b"\0"]
            if field.is_numeric:
                parts.insert(0, _encode_numbers(parsed.get(field.position) or DecimalColumn.parse(text)))
            segments += [_make_inverted(join_rows(parts))] if field.is_reversed else parts
        return segments[0] if len(segments) == 1 and isinstance(segments[0], StringColumn) else join_rows(segments)

    def get_prefix(self, key: bytes, field_count: int) -> bytes:
        """The part of a key, which may be truncated, that encodes its partition and its first `field_count` fields."""
        if field_count == len(self.fields):
            return key
        end = PARTITION_BYTES * (self.partition_count > 1)
        for field in self.fields[:field_count]:
            start = end + (numbers.SORT_HEAD_BYTES if field.is_numeric else 0)
            if not (end := key.find(b"\xff" if field.is_reversed else b"\0", start) + 1):
                return key
        return key[:end]

    def get_prefixes(self, keys: StringColumn, field_count: int) -> StringColumn:
        """`get_prefix` of each of the whole `keys`."""
        if field_count == len(self.fields):
            return keys
        ends = add_constant(keys.starts, PARTITION_BYTES * (self.partition_count > 1))
        for field in self.fields[:field_count]:
            head_bytes = numbers.SORT_HEAD_BYTES if field.is_numeric else 0
            skip_key_field(keys.data, ends, keys.ends, head_bytes, 0xFF * field.is_reversed, ends)
        return StringColumn(keys.data, keys.starts, ends)

    def get_partition(self, key: bytes) -> int:
        return int.from_bytes(key[:PARTITION_BYTES]) if self.partition_count > 1 else 0

    @staticmethod
    def get_partition_start(partition: int) -> bytes:
        """A key below all of a partition's, and above all of earlier ones."""
        return partition.to_bytes(PARTITION_BYTES) if partition else b""


def pack_fields(fields: Sequence[StringColumn], row_count: int) -> StringColumn:
    """One string per row that is equal, and orders, as the fields do one after another."""
    if len(fields) > 1:
        return terminate_fields(fields)
    return fields[0] if fields else ConstantColumn(b"", row_count)


def unpack_fields(packed: StringColumn, field_count: int) -> list[StringColumn]:
    """Undo `pack_fields`."""
    return split_terminated_fields(packed, field_count) if field_count > 1 else [packed] * field_count


def terminate_fields(fields: Sequence[StringColumn]) -> StringColumn:
    """Each row's fields, escaped and terminated, so that rows can be concatenated and split again."""
    return join_fields([field.translate(_ESCAPES) for field in fields], b"\0", b"\0")


def split_terminated_fields(strings: StringColumn, field_count: int) -> list[StringColumn]:
    """The fields of all rows in `strings`, each of which concatenates one or more `terminate_fields` rows."""
    return split_terminated_rows(strings, field_count)[0]


def split_terminated_rows(strings: StringColumn, field_count: int) -> tuple[list[StringColumn], Rows | None]:
    """Like `split_terminated_fields`; also the string that each row is from, or None if each holds one row."""
    strings = strings.pack()
    assert strings.offsets is not None
    data = strings.data[strings.offsets[0] :]
    marks = find_marks(data, strings.measure_bytes(), 0, 0, 0)
    fields = StringColumn(data, add_constant(marks[:-1], 1), marks[1:])
    row_count, source_rows = len(fields) // field_count, None
    if row_count > len(strings):
        row_ends = marks[1:] if field_count == 1 else take_values(fields.ends, make_sequence(row_count, 0, field_count))
        source_rows = allocate_int32s(row_count)
        find_intervals(add_constant(strings.offsets, -strings.offsets[0]), row_ends, source_rows)
    if fields.may_contain(1, 1):
        unescaped, offsets = allocate_bytes(strings.measure_bytes()), allocate_int32s(len(marks))
        kernels.unescape_keys(data, fields.starts, fields.ends, unescaped, offsets)
        fields = StringColumn.from_offsets(unescaped, offsets)
    if field_count == 1:
        return [fields], source_rows
    return [fields.take(make_sequence(row_count, index, field_count)) for index in range(field_count)], source_rows


def view_fixed_width(data: memoryview, row_count: int, width: int) -> StringColumn:
    """A padded buffer as strings of `width` bytes."""
    return StringColumn.from_offsets(data, make_sequence(row_count + 1, 0, width))


def _hash_partitions(fields: Sequence[StringColumn], partition_count: int) -> StringColumn:
    text = join_fields(fields)
    data = allocate_bytes(PARTITION_BYTES * len(text))
    kernels.write_partitions(text.data, text.starts, text.ends, partition_count, data)
    return view_fixed_width(data, len(text), PARTITION_BYTES)


def _make_inverted(owned: StringColumn) -> StringColumn:
    kernels.invert_bytes(owned.data, owned.measure_bytes())
    return owned


def _encode_numbers(column: DecimalColumn) -> StringColumn:
    if column.states:
        data, offsets = allocate_bytes(wide_numbers.MAX_SORT_KEY_BYTES * len(column)), allocate_int32s(len(column) + 1)
        wide_numbers.write_sort_keys(column.states, POWERS_OF_TEN, data, offsets)
        heads = StringColumn.from_offsets(data, offsets)
    else:
        data = allocate_bytes(numbers.SORT_HEAD_BYTES * len(column))
        numbers.write_sort_heads(column.units, column.scales, POWERS_OF_TEN, data)
        heads = view_fixed_width(data, len(column), numbers.SORT_HEAD_BYTES)
    if not column.large:
        return heads
    large_heads = StringColumn.from_values([*map(_encode_large_number, column.large.values())])
    return heads.replace_rows(make_rows(column.large), large_heads)


def _encode_large_number(number: BigDecimal) -> bytes:
    """The lowest bit of the head says whether further digits follow it."""
    digits, sign = b"%d" % abs(number.units), -1 if number.units < 0 else 1
    exponent = numbers.SORT_ZERO + sign * (len(digits) - number.scale + numbers.SORT_EXPONENT_BIAS)
    rest = digits[MAX_DIGITS:].rstrip(b"0")
    leading = sign * (2 * int(digits[:MAX_DIGITS].ljust(MAX_DIGITS, b"0")) + bool(rest))
    further = rest and (rest + b"!" if sign > 0 else rest.translate(_COMPLEMENT) + b"~")
    return exponent.to_bytes(2) + leading.to_bytes(8, signed=True) + further
