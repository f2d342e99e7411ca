"""Columns as the arguments of user Python. The classes hold the GIL; the functions release it."""

from typing import Any, Final

import cython
from cython import cclass, cfunc, final, nogil

from mrtools.kernels.c_types import Bytes, Int32s, Int64s, i64
from mrtools.kernels.constants import MAX_DIGITS, TAB
from mrtools.kernels.primitives import copy_bytes, find_byte

MINUS: Final = 45
ZERO: Final = 48


@cclass
class ObjectColumn:
    """Makes the Python object of a row on demand, so that its memory is reused while it is in the cache."""

    @cfunc
    def get_object(self, row: i64) -> object:
        raise NotImplementedError

    def __getitem__(self, row: i64) -> object:
        return self.get_object(row)

    def to_list(self, row_count: i64) -> list[Any]:
        return [self.get_object(row) for row in range(row_count)]


@final
@cclass
class TextObjects(ObjectColumn):
    """Row r is text[starts[r]:ends[r]], as `bytes` or decoded."""

    _text: bytes
    _starts: Int32s
    _ends: Int32s
    _is_decoded: cython.bint

    def __init__(self, text: bytes, starts: Int32s, ends: Int32s, is_decoded: cython.bint) -> None:
        self._text, self._starts, self._ends, self._is_decoded = text, starts, ends, is_decoded

    @cfunc
    def get_object(self, row: i64) -> object:
        start: cython.Py_ssize_t = self._starts[row]
        end: cython.Py_ssize_t = self._ends[row]
        if self._is_decoded:
            return self._text[start:end].decode("utf-8", "surrogateescape")
        return self._text[start:end]


@final
@cclass
class IntegerObjects(ObjectColumn):
    _values: Int64s

    def __init__(self, values: Int64s) -> None:
        self._values = values

    @cfunc
    def get_object(self, row: i64) -> object:
        return self._values[row]


@final
@cclass
class ListObjects(ObjectColumn):
    _values: list  # type: ignore[type-arg]

    def __init__(self, values: list[Any]) -> None:
        self._values = values

    @cfunc
    def get_object(self, row: i64) -> object:
        return self._values[row]


@final
@cclass
class ConstantObjects(ObjectColumn):
    """One immutable object in every row."""

    _value: object

    def __init__(self, value: object) -> None:
        self._value = value

    @cfunc
    def get_object(self, row: i64) -> object:
        return self._value


@final
@cython.freelist(8)
@cython.no_gc
@cclass
class ValueIterator:
    """Rows `row` to `end` of a column, and then the first rows of each column that `continuation` yields."""

    column: ObjectColumn
    row: i64
    end: i64
    continuation: Any

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> object:
        while self.row == self.end:
            if self.continuation is None:
                raise StopIteration
            self.column, self.end = next(self.continuation)
            self.row = 0
        self.row += 1
        return self.column.get_object(self.row - 1)


@final
@cython.freelist(8)
@cython.no_gc
@cclass
class SinglePassValues:
    """An iterator that raises on a second pass, which would silently miss what the first one consumed."""

    iterator: ValueIterator
    is_started: cython.bint

    def __iter__(self) -> Any:
        if self.is_started:
            raise RuntimeError(
                "values can be iterated only once; for several passes use list(values), as in "
                "(sum(v := list(map(int, values))), len(v)); to resume a partial pass use iter(values)"
            )
        self.is_started = True
        return self.iterator

    def __next__(self) -> object:
        return next(self.iterator)


@cclass
class CallSequence:
    """Each `next` makes the next call of a user function. The caller knows the count: StopIteration is the user's."""

    function: Any
    index: i64

    def __next__(self) -> object:
        self.index += 1
        return self.make_call(self.index - 1)

    @cfunc
    def make_call(self, index: i64) -> object:
        raise NotImplementedError

    def get_position(self) -> int:
        """A number that changes as the current call reads its arguments."""
        return 0


@final
@cclass
class ColumnCalls(CallSequence):
    """function(first[index]), or function(first[index], second[index])."""

    _first: ObjectColumn
    _second: ObjectColumn

    def __init__(self, function: object, first: ObjectColumn, second: Any) -> None:
        self.function, self.index, self._first, self._second = function, 0, first, second

    @cfunc
    def make_call(self, index: i64) -> object:
        if self._second is None:
            return self.function(self._first.get_object(index))
        return self.function(self._first.get_object(index), self._second.get_object(index))


@final
@cclass
class TupleCalls(CallSequence):
    """function(*arguments), for each tuple that an iterator yields."""

    _arguments: Any

    def __init__(self, function: object, arguments: object) -> None:
        self.function, self.index, self._arguments = function, 0, arguments

    @cfunc
    def make_call(self, index: i64) -> object:
        return self.function(*next(self._arguments))


@final
@cclass
class GroupCalls(CallSequence):
    """function(keys[index], the values from bounds[index] to bounds[index + 1]), from the index `first` on.

    The last group's values go on in `continuation`, which yields a column and a row count at a time. If there is
    an `attach_key`, the function returns values; it makes records of the key and any result but None or a scalar.
    """

    _keys: ObjectColumn
    _values: ObjectColumn
    _bounds: Int32s
    _continuation: object
    _passes_list: cython.bint
    _attach_key: Any
    _key: object
    _current: ValueIterator

    def __init__(
        self,
        function: object,
        keys: ObjectColumn,
        values: ObjectColumn,
        bounds: Int32s,
        first: i64,
        continuation: object,
        passes_list: cython.bint,
        attach_key: object,
    ) -> None:
        self.function, self.index, self._keys, self._values, self._bounds = function, first, keys, values, bounds
        self._continuation, self._passes_list, self._attach_key = continuation, passes_list, attach_key
        self._current = ValueIterator.__new__(ValueIterator)
        self._current.row = 0

    def get_position(self) -> int:
        return self._current.row

    def get_key(self) -> object:
        """The very object that the current call received."""
        return self._key

    @cfunc
    def make_call(self, index: i64) -> object:
        iterator: ValueIterator = ValueIterator.__new__(ValueIterator)
        iterator.column = self._values
        iterator.row = self._bounds[index]
        iterator.end = self._bounds[index + 1]
        iterator.continuation = self._continuation if index + 2 == len(self._bounds) else None
        self._current = iterator
        key = self._key = self._keys.get_object(index)
        values: SinglePassValues = SinglePassValues.__new__(SinglePassValues)
        values.iterator = iterator
        values.is_started = False
        result = self.function(key, list(iterator) if self._passes_list else values)
        if self._attach_key is None or result is None:
            return result
        if type(result) is int or type(result) is str or type(result) is float or type(result) is tuple:
            return key, result
        return self._attach_key(key, result)


def make_row(row_type: Any, names: list[str], fields: list[str]) -> Any:
    """row_type(zip(names, fields)), for a subclass of dict."""
    row: Any = row_type()
    index: i64
    for index in range(min(len(names), len(fields))):
        cython.cast(dict, row)[names[index]] = fields[index]
    return row


def parse_integers(data: Bytes, starts: Int32s, ends: Int32s, values: Int64s) -> bool:
    """Return whether every string is an optional minus sign and 1 to MAX_DIGITS digits; if so, write its value."""
    row: i64
    offset: i64
    start: i64
    value: i64
    digit: i64
    is_negative: cython.bint
    is_valid: cython.bint = True
    with nogil:
        for row in range(len(starts)):
            is_negative = data[starts[row]] == MINUS
            start, value = starts[row] + is_negative, 0
            if not 0 < ends[row] - start <= MAX_DIGITS:
                is_valid = False
                break
            for offset in range(start, ends[row]):
                digit = data[offset] - ZERO
                is_valid &= 0 <= digit <= 9
                value = 10 * value + (digit & 15)
            values[row] = -value if is_negative else value
    return is_valid


def copy_other_fields(
    data: Bytes, starts: Int32s, ends: Int32s, key_fields: Int32s, output: Bytes, offsets: Int32s
) -> None:
    """Write each line's fields but the ascending `key_fields`, with tabs between them.

    Capacity: `output`, the total length of the lines.
    """
    row: i64
    start: i64
    end: i64
    field: i64
    key_index: i64
    size: i64 = 0
    needs_tab: cython.bint
    with nogil:
        offsets[0] = 0
        for row in range(len(starts)):
            start, field, key_index, needs_tab = starts[row], 0, 0, False
            while start <= ends[row]:
                end = find_byte(data, start, ends[row], TAB) if key_index < len(key_fields) else ends[row]
                if key_index < len(key_fields) and key_fields[key_index] == field:
                    key_index += 1
                else:
                    output[size] = TAB
                    copy_bytes(data, start, output, size + needs_tab, end - start)
                    size, needs_tab = size + needs_tab + end - start, True
                start, field = end + 1, field + 1
            offsets[row + 1] = size


def count_group_rows(group_ids: Int32s, counts: Int32s) -> None:
    """Add each row to the count of its group."""
    row: i64
    with nogil:
        for row in range(len(group_ids)):
            counts[group_ids[row]] += 1


def accumulate_counts(counts: Int32s, bounds: Int32s) -> None:
    """Write 0, and then the running total of `counts`."""
    index: i64
    with nogil:
        bounds[0] = 0
        for index in range(len(counts)):
            bounds[index + 1] = bounds[index] + counts[index]
