"""Finds the later copies of a header, which `cat` leaves in its output, and refuses a second header that differs."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from heapq import nsmallest

from mrtools.columns.buffers import allocate_bytes, allocate_int32s, copy_padded
from mrtools.columns.rows import Rows, make_rows, select_others, take_values
from mrtools.columns.strings import StringColumn
from mrtools.columns.text import ERRORS
from mrtools.errors import JobError, quote_bytes
from mrtools.formats.column_names import normalize_name
from mrtools.formats.dialects import Dialect, Records
from mrtools.formats.header import Header
from mrtools.kernels import delimited as kernels
from mrtools.kernels.tokenize import FLAG_COUNT

_WITHOUT_CAT = "name the files as operands, without cat"
_OPTION = "--repeated-header keep|drop"


class RepeatedHeaderFinder:
    """Kernels find the few rows that hold a name as a field, and Python examines those."""

    def __init__(
        self, header: Header, titles: Sequence[bytes], dialect: Dialect, used_names: Sequence[str], drops_all: bool
    ) -> None:
        """`dialect` is not yet adapted to the header. With `drops_all`, a row that may be a header counts as one."""
        self._header, self._titles, self._dialect, self._drops_all = header, {*titles}, dialect, drops_all
        self._used_names = {*map(normalize_name, used_names)}
        self._has_number = bool(self._select_with_number(StringColumn.from_values([header.text])))
        # Two names, since a second header may lack one. Long ones are the rarest in data.
        names = filter(str.strip, header.fields)
        searched = nsmallest(2, names, key=lambda name: (normalize_name(name) not in self._used_names, -len(name)))
        self._searched_words = [_list_search_words(name) for name in searched]
        self._is_header = lru_cache(64)(self._classify_line)

    def select_headers(self, records: Records, lines: StringColumn, excluded: Rows) -> Rows:
        """The records that are copies of the header or its titles. `lines` are their bare lines."""
        repeats = {row for title in self._titles for row in lines.select_equal(title)}
        for row in sorted(self._find_suspects(records, lines).difference(repeats, excluded)):
            try:
                if self._is_header(lines[row]):
                    repeats.add(row)
            except JobError as error:
                raise JobError(f"{records.locator.format_location(row)}: {error}") from None
        return make_rows(sorted(repeats))

    def _find_suspects(self, records: Records, lines: StringColumn) -> set[int]:
        """A number marks a line as data, unless the header has one too, or the line has several names in use."""
        hits_by_name = [[self._select_named(records, *word) for word in words] for words in self._searched_words]
        suspects: set[int] = set()
        for rows in (rows for hits in hits_by_name for rows in hits if rows):
            numeric = rows[:0] if self._has_number else self._select_with_number(lines.take(rows))
            suspects.update(take_values(rows, select_others(numeric, len(rows))))
        if len(self._used_names) > 1 and all(any(hits) for hits in hits_by_name):
            suspects |= set.intersection(*(set().union(*hits) for hits in hits_by_name))
        return suspects

    def _select_named(self, records: Records, word: bytes, is_prefix: bool) -> Rows:
        rows, separator = allocate_int32s(len(records)), self._dialect.separator_bytes
        arguments = records.data, records.get_line_offsets(), copy_padded(word), len(word), is_prefix
        return rows[: kernels.select_named(*arguments, separator[0], separator[-1], allocate_bytes(FLAG_COUNT), rows)]

    def _select_with_number(self, lines: StringColumn) -> Rows:
        rows, separator = allocate_int32s(len(lines)), self._dialect.separator_bytes[-1]
        return rows[: kernels.select_with_number(lines.data, lines.starts, lines.ends, separator, rows)]

    @cached_property
    def _names(self) -> list[str]:
        return _list_names(self._header)

    def _classify_line(self, line: bytes) -> bool:
        """Whether a line is a header to drop. Raises if that is ambiguous, or if the rows after it would be misread."""
        first, used = self._header, self._used_names
        if line == first.text:
            if len(first.fields) == 1 and not self._drops_all:
                raise JobError(f"{quote_bytes(line)} may be a value or a second header; say which with {_OPTION}")
            return True
        second = Header(line, self._dialect)
        names, found = self._names, _list_names(second)
        if found == names:
            if second.dialect.trims == first.dialect.trims:
                return len(first.fields) > 1 or self._drops_all
            raise JobError(f"a second header is spaced otherwise than the first; use --trim, or {_WITHOUT_CAT}")
        has_number = not self._has_number and self._select_with_number(StringColumn.from_values([line]))
        telling_names = {name for name in names if len(name) > 1}  # A single letter is as likely a value.
        if sorted(found) == sorted(names):
            cause = "a second header has the columns in another order"
        elif not has_number and len(telling_names.intersection(found)) > max(1, len(found) // 2):
            cause = "a second header has other columns"
        elif used and used.issubset(found):
            if self._drops_all:
                return True
            raise JobError(f"{quote_bytes(line)} may be a second header; {_WITHOUT_CAT}, or say which with {_OPTION}")
        else:
            return False
        if used and all(found[names.index(name) :][:1] == [name] for name in used):
            if self._drops_all:
                return True
            raise JobError(f"{cause}; {_WITHOUT_CAT}, or use {_OPTION}")
        raise JobError(f"{cause}; {_WITHOUT_CAT}, or if this line is data, use --repeated-header keep")


def _list_names(header: Header) -> list[str]:
    names = [*map(normalize_name, header.fields)]
    while names and not names[-1]:
        names.pop()
    return names


def _list_search_words(name: str) -> list[tuple[bytes, bool]]:
    """The spellings of a name that differ in more than ASCII case, each with whether it is only the name's start."""
    changes = (str.lower, str.upper, str.title, str.capitalize)
    spellings = {name.strip(" \t"), *(change(name.strip()) for change in changes)}
    words = set()
    for spelling in spellings:
        encoded = spelling.encode("utf-8", ERRORS).lower().strip(b'" \t')
        word = encoded.partition(b'"')[0][: kernels.MAX_NAME_BYTES]
        words.add((word or b'"', word != encoded or not word))
    return sorted(words)
