"""Resolves column references against a table's names. Names ignore letter case and surrounding spaces."""

from collections.abc import Iterable, Sequence
from itertools import islice
lazy from difflib import get_close_matches

from mrtools.columns.schema import ColumnReference
from mrtools.columns.selectors import parse_field_list, quote_name
from mrtools.columns.text import ERRORS
from mrtools.errors import JobError, UsageError, quote_bytes

_MAX_LISTED_NAMES, _MAX_COMPARED_NAMES = 30, 2000


def normalize_name(name: str) -> str:
    return name.strip().casefold()


class ColumnNames:
    """`names` is iterated once for each new lookup, so that a million names need not be held as objects."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = names
        self._matches: dict[str, list[tuple[int, str]]] = {}

    def has_name(self, name: str) -> bool:
        return bool(self._find_matches(name))

    def find_index(self, reference: ColumnReference, input_name: str) -> int:
        """The result may be beyond the last column, if the reference is a number."""
        name, position = reference.name, reference.position
        matches = [] if name is None else self._find_matches(name)
        if position is not None:
            if not matches or position in dict(matches):
                return position
            if any(True for _ in islice(self._names, position, position + 1)):
                raise UsageError(
                    f"{input_name}: {name} could mean column {position + 1} or the column named {name}; "
                    f"write '#{name}' for the first, or '\"{name}\"' for the second"
                )
        assert name is not None
        if not matches:
            raise JobError(f"{input_name}: {self.explain_unknown_name(name)}")
        if len(matches) > 1:
            matches = [match for match in matches if match[1].strip() == name]
        if len(matches) != 1:
            raise JobError(
                f'{input_name}: the header has the name "{name}" more than once; pick that field by its number'
            )
        return matches[0][0]

    def explain_unknown_name(self, name: str) -> str:
        names = [column.strip() for column in islice(self._names, _MAX_COMPARED_NAMES)]
        listed = ", ".join(map(format_name, names[:_MAX_LISTED_NAMES])) + ", ..." * (len(names) > _MAX_LISTED_NAMES)
        spellings, target = {normalize_name(column)[:200]: column for column in names if column}, normalize_name(name)
        nearest = get_close_matches(target, spellings, 1) or [key for key in spellings if target in key]
        remedy = f"did you mean {_format_selector(spellings[nearest[0]])}?" if nearest else "check the name"
        if any("\udc80" <= character <= "\udcff" for column in spellings for character in column):
            remedy += " (the header is not UTF-8; see --encoding)"
        return f'no column has the name "{name}"; the columns are {listed}; {remedy}'

    def _find_matches(self, name: str) -> list[tuple[int, str]]:
        if (target := normalize_name(name)) not in self._matches:
            self._matches[target] = [pair for pair in enumerate(self._names) if normalize_name(pair[1]) == target]
        return self._matches[target]


def find_existing_column(reference: ColumnReference, names: Sequence[str], input_name: str) -> int:
    """Like `find_index`, for a format in which no row has more fields than there are names."""
    if (index := ColumnNames(names).find_index(reference, input_name)) >= len(names):
        raise JobError(f"{input_name}: the table has no {reference}; it has {len(names)} columns")
    return index


def format_name(name: str) -> str:
    return quote_bytes(name.encode("utf-8", ERRORS))


def _format_selector(name: str) -> str:
    """A name as a field list must have it, for a message."""
    try:
        is_plain = [selector.reference for selector in parse_field_list(name)] == [ColumnReference(name)]
    except UsageError:
        is_plain = False
    return format_name(name) if is_plain else f"'{format_name(quote_name(name))[1:-1]}'"
