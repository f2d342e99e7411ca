"""The one parser of field lists such as `1,3-4`, `city,day[:7]` and `"cost, net":nr`. Light enough for start-up."""

import re
from typing import NamedTuple

from mrtools.columns.schema import ColumnReference
from mrtools.errors import UsageError
from mrtools.fields import parse_field_range

FILE = "@file"
QUOTED_NAME_PATTERN = r'"(?:[^"]|"")*+"'
_SLICE_PATTERN = r"(.*?)\s*\[(-?[0-9]{1,9})?:(-?[0-9]{1,9})?\]"
_TIME_MODIFIER_PATTERN = r"second|minute|hour|day|week|month|year|[0-9]{1,9}[smhdw]"
_ORDER_MODIFIERS = ("n", "r", "nr", "rn")


class FieldSelector(NamedTuple):
    reference: ColumnReference | None
    """None stands for the name of the input."""
    start: int | None = None
    stop: int | None = None
    """A slice of characters."""
    is_numeric: bool = False
    is_reversed: bool = False
    time_unit: str | None = None
    """As written: `hour` or `5m`."""


def split_unquoted(text: str, separator: str) -> list[str]:
    """Split at a character, except inside a quoted name. A quote opens one at the start and after `,`, `:` or `=`."""
    if '"' not in text:
        return text.split(separator)
    item_pattern = rf"(?:(?<![^,:=])\s*{QUOTED_NAME_PATTERN}|[^{separator}])*"
    return [match[1] for match in re.finditer(f"({item_pattern}){separator}", text + separator)]


def has_time_modifier(text: str) -> bool:
    """Whether a list of fields, or a command line, may have one."""
    return bool(re.search(f":(?:{_TIME_MODIFIER_PATTERN})", text))


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def parse_field_list(
    text: str, is_json: bool = False, allows_order: bool = False, allows_time: bool = False
) -> list[FieldSelector]:
    """With `is_json`, a number is a path like any other. A modifier that is not allowed is a usage error."""
    selectors: list[FieldSelector] = []
    for item in split_unquoted(text, ","):
        source, selector = _parse_suffixes(item.strip(), allows_order and not is_json)
        if not source:
            raise UsageError(f'"{text}" has an empty field name; write a list such as 1,3-4 or city,date[:7]')
        has_order = selector.is_numeric or selector.is_reversed
        if (has_order and not allows_order) or (selector.time_unit and not allows_time):
            raise UsageError(
                f'"{item.strip()}": this option takes no {"time" if selector.time_unit else "order"} modifier; '
                f"if that is a column's name, write it in double quotes: '{quote_name(item.strip())}'"
            )
        selectors += [selector._replace(reference=reference) for reference in _parse_references(source, is_json)]
    return selectors


def _parse_suffixes(item: str, allows_order_flags: bool) -> tuple[str, FieldSelector]:
    """The item without its slice and modifiers, and a selector with those."""
    order, time_unit = "", None
    while ":" in item:
        head, _, modifier = item.rpartition(":")
        if head and modifier in _ORDER_MODIFIERS:
            order += modifier
        elif head and not time_unit and re.fullmatch(_TIME_MODIFIER_PATTERN, modifier):
            time_unit = modifier
        else:
            break
        item = head.rstrip()
    if allows_order_flags and (match := re.fullmatch(r"(#?[0-9]+(?:-[0-9]+)?)([nr]+)", item)):
        item, order = match[1], order + match[2]
    start = stop = None
    if item.endswith("]") and (match := re.fullmatch(_SLICE_PATTERN, item, re.S)):
        item, (start, stop) = match[1], (int(bound) if bound else None for bound in match.group(2, 3))
    return item, FieldSelector(None, start, stop, "n" in order, "r" in order, time_unit)


def _parse_references(source: str, is_json: bool) -> list[ColumnReference | None]:
    if source == FILE:
        return [None]
    if source.startswith('"') and re.fullmatch(QUOTED_NAME_PATTERN, source):
        source = source[1:-1].replace('""', '"')
    elif not is_json:
        if source.isascii() and source.isdigit() and len(source) < 10 and int(source):
            return [ColumnReference(source, int(source) - 1)]
        if positions := parse_field_range(source.removeprefix("#")):
            return [ColumnReference(None, position) for position in positions]
    if is_json and re.search(r'["\\\0-\x1f\ud800-\udfff]', source):
        cause = "a path cannot hold a quote, backslash, control character or invalid UTF-8"
        raise UsageError(f"{source!r}: {cause}; use -e and row")
    return [ColumnReference(source)]
