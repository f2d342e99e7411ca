"""Columns of JSON source text. msgspec validates it, and kernels locate the values in use as spans of that text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec

from mrtools.columns.buffers import allocate_bytes, allocate_int32s
from mrtools.columns.rows import NO_ROWS, Rows, make_rows, make_sequence, select_between, select_others, take_values
from mrtools.columns.strings import StringColumn, join_rows
from mrtools.kernels import json_values as kernels
from mrtools.kernels.rows import put_values

_RAW_DECODER = msgspec.json.Decoder(msgspec.Raw)
_OBJECT_DECODER = msgspec.json.Decoder(msgspec.defstruct("Members", [], gc=False))
_MAX_INDEX_DIGITS = 18
_SLOTS_PER_NAME = 16

type Columns = dict[str, StringColumn]


class _NameTable(NamedTuple):
    column_indexes: dict[str, int]
    data: memoryview
    offsets: Rows
    slots: Rows
    max_length: int


@lru_cache(maxsize=64)
def _make_name_table(names: tuple[str, ...]) -> _NameTable:
    keys: dict[bytes, int] = {}
    column_indexes = {name: keys.setdefault(name.encode(errors="surrogateescape"), len(keys)) for name in names}
    column, slots = StringColumn.from_values([*keys]), make_rows([-1] * _SLOTS_PER_NAME * (len(keys) + 1))
    assert column.offsets is not None
    kernels.index_names(column.data, column.offsets, slots)
    return _NameTable(column_indexes, column.data, column.offsets, slots, max(map(len, keys), default=0))


def validate_object(text: bytes) -> None:
    """Raise ValueError unless `text` is one JSON object."""
    _OBJECT_DECODER.decode(text)


def parse_members(lines: StringColumn, names: Sequence[str]) -> Columns:
    """Each member's text in each line, or "". Raise ValueError unless every line, with its LF, is one object."""
    if lines:
        # msgspec skips one array without creating an object for each line. A string cannot span lines, since the LFs
        # remain; an object that does, or a line with several values, is detected by the count below.
        elements = join_rows([b",", lines])
        size = elements.measure_bytes()
        elements.data[0], elements.data[size] = b"[]"
        _RAW_DECODER.decode(elements.data[: size + 1])
    members, object_count = _find_members(lines, names)
    if object_count != len(lines):
        raise ValueError(f"only {object_count} of {len(lines)} lines are exactly one object")
    return members


def has_other_members(objects: StringColumn, names: Iterable[str]) -> bool:
    """Whether one of the valid `objects` has a member that is not in `names`."""
    return _scan_objects(objects, _make_name_table(tuple(names)), NO_ROWS, NO_ROWS)[1]


def list_member_names(paths: Sequence[str]) -> list[str]:
    """The members of an object that `resolve_paths` needs. A member's own name may have dots in it."""
    return [*dict.fromkeys([*paths, *(path.partition(".")[0] for path in paths)])]


def resolve_paths(members: Columns, paths: Sequence[str]) -> Columns:
    """The span at each dotted path. A nested value wins over a member whose name is the whole path."""
    columns = {path: members[path] for path in paths}
    tails = defaultdict(list)
    for head, dot, tail in (path.partition(".") for path in columns):
        if dot:
            tails[head].append(tail)
    for head, head_tails in tails.items():
        for tail, nested in extract_paths(members[head], head_tails).items():
            columns[f"{head}.{tail}"] = _fill_empty_spans(nested, columns[f"{head}.{tail}"])
    return columns


def extract_paths(values: StringColumn, paths: Sequence[str]) -> Columns:
    """Like `resolve_paths`, in valid values of any type. A value that is cut off has children up to where it ends."""
    children, object_count = _find_members(values, list_member_names(paths))
    for name, child in children.items() if object_count < len(values) else ():
        if name.isascii() and name.isdigit() and len(name) <= _MAX_INDEX_DIGITS:
            kernels.find_indexed_elements(values.data, values.starts, values.ends, int(name), child.starts, child.ends)
    return resolve_paths(children, paths)


def locate_path(values: StringColumn, path: str) -> StringColumn:
    return extract_paths(values, [path])[path]


def select_initial(values: StringColumn, initial: str) -> Rows:
    rows = allocate_int32s(len(values))
    return rows[: kernels.select_initial(values.data, values.starts, values.ends, ord(initial), rows)]


def to_plain_text(values: StringColumn) -> StringColumn:
    """Strings without their quotes and escapes, null as "", and anything else as it is written."""
    texts = StringColumn(values.data, allocate_int32s(len(values)), allocate_int32s(len(values)))
    rows = allocate_int32s(len(values))
    rows = rows[: kernels.unquote_values(values.data, values.starts, values.ends, texts.starts, texts.ends, rows)]
    if not rows:
        return texts
    escaped = texts.take(rows)
    data, offsets = allocate_bytes(escaped.measure_bytes()), allocate_int32s(len(rows) + 1)
    kernels.unescape_strings(escaped.data, escaped.starts, escaped.ends, data, offsets)
    return texts.replace_rows(rows, StringColumn.from_offsets(data, offsets))


def iterate_elements(
    arrays: StringColumn, weights: Rows, max_weight: int, max_count: int
) -> Iterator[tuple[Rows, StringColumn]]:
    """The elements of valid arrays, each with its row, in portions that `find_elements` limits."""
    cursor = memoryview(bytearray(16)).cast("q")
    while True:
        rows, starts, ends = (allocate_int32s(max_count) for _ in range(3))
        spans = arrays.data, arrays.starts, arrays.ends
        if not (count := kernels.find_elements(*spans, weights, max_weight, cursor, rows, starts, ends)):
            return
        yield rows[:count], StringColumn(arrays.data, starts[:count], ends[:count])


def _scan_objects(values: StringColumn, table: _NameTable, starts: Rows, ends: Rows) -> tuple[int, bool]:
    flags, scratch = allocate_bytes(3 * 64), allocate_bytes(kernels.MAX_ESCAPE_LENGTH * table.max_length)
    recent_names = make_sequence(3 * kernels.RECENT_NAME_COUNT, 0, 0)
    spans, names = (values.data, values.starts, values.ends), (table.data, table.offsets, table.slots)
    return kernels.find_members(*spans, *names, flags, scratch, recent_names, starts, ends)


def _find_members(values: StringColumn, names: Sequence[str]) -> tuple[Columns, int]:
    """The span of each member, and the count of values that are exactly one object."""
    table, row_count = _make_name_table(tuple(names)), len(values)
    starts, ends = (make_sequence(row_count * len(table.column_indexes), 0, 0) for _ in range(2))
    object_count, _ = _scan_objects(values, table, starts, ends)
    spans = StringColumn(values.data, starts, ends)
    members = {name: spans.slice(i * row_count, (i + 1) * row_count) for name, i in table.column_indexes.items()}
    return members, object_count


def _fill_empty_spans(preferred: StringColumn, fallback: StringColumn) -> StringColumn:
    """Overwrites the empty spans of `preferred`. Both columns are spans of one buffer."""
    if fallback.measure_bytes():
        rows = select_between(preferred.get_lengths(), 0, 0)
        put_values(take_values(fallback.starts, rows), rows, 0, preferred.starts)
        put_values(take_values(fallback.ends, rows), rows, 0, preferred.ends)
    return preferred


def select_unquoted(values: StringColumn) -> Rows:
    """The rows whose JSON source text holds no string."""
    return select_others(values.select_containing(b'"'), len(values))
