"""Lists of field numbers, as `-k` and `--partition-by` take them. Light enough to import before any work."""

from typing import NamedTuple

from mrtools.errors import UsageError

MAX_FIELDS = 100_000


class KeyField(NamedTuple):
    position: int
    """From 0."""
    is_numeric: bool = False
    is_reversed: bool = False

    def __str__(self) -> str:
        return f"{self.position + 1}{'n' * self.is_numeric}{'r' * self.is_reversed}"


def parse_field_range(text: str) -> range | None:
    """`3` or `2-4` as positions from 0; None if the text is neither."""
    bounds = text.strip().split("-")
    if len(bounds) > 2 or not all(bound.isascii() and bound.isdigit() and len(bound) < 10 for bound in bounds):
        return None
    first, last = int(bounds[0]), int(bounds[-1])
    if not 1 <= first <= last <= MAX_FIELDS:
        raise UsageError(f'"{text}" is not a field: fields count from 1 to {MAX_FIELDS}, and a range must ascend')
    return range(first - 1, last)


def has_only_numbers(*texts: str) -> bool:
    """Whether these lists are for `parse_key`: they have no name, slice or modifier after a colon."""
    numbers = (item.strip().rstrip("nr").replace("-", "", 1) or item for text in texts for item in text.split(","))
    return all(not number or (number.isascii() and number.isdigit()) for number in numbers)


def parse_fields(text: str) -> tuple[int, ...]:
    key = parse_key(text)
    if any(field.is_numeric or field.is_reversed for field in key):
        raise UsageError(f'"{text}": n and r set an order, which only the -k of mr-shuffle and mr-run takes')
    return tuple(field.position for field in key)


def parse_key(*texts: str) -> tuple[KeyField, ...]:
    """`1,2nr`. A field named twice in a row, as in sort's `-k2,2nr`, counts once."""
    key: list[KeyField] = []
    for text in texts:
        previous = None
        for item in text.split(","):
            digits = item.strip().rstrip("nr")
            positions, flags = parse_field_range(digits), item.strip()[len(digits) :]
            if positions is None:
                raise UsageError(f'"{item}" is not a field number such as 2')
            if previous and positions == range(previous.position, previous.position + 1):
                flags += str(key.pop())
            key += [KeyField(position, "n" in flags, "r" in flags) for position in positions]
            previous = key[-1]
    first_mentions = {field.position: field for field in reversed(key)}  # A later one could never break a tie.
    return tuple(field for field in dict.fromkeys(key) if first_mentions[field.position] == field)


def format_fields(fields: tuple[int, ...] | tuple[KeyField, ...]) -> str:
    return ",".join(str(KeyField(field) if isinstance(field, int) else field) for field in fields)
