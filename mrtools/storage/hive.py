"""The names of the directories of `--split-by`, as Hive, Spark and DuckDB read them."""

import re
from collections.abc import Iterable

EMPTY_VALUE = "__HIVE_DEFAULT_PARTITION__"
# Hive's set, and the bytes that are not UTF-8.
_ESCAPED = re.compile("[\0-\x1f\x7f\"#%'*/:=?\\\\{\\[\\]^\udc80-\udcff]")


def format_directory(names: Iterable[bytes], values: Iterable[bytes]) -> str:
    """`name=value`, with one level for each."""
    return "/".join(f"{_escape_name(name)}={_escape_value(value)}" for name, value in zip(names, values, strict=True))


def _escape_name(name: bytes) -> str:
    """Readers skip a directory whose name starts with a dot or an underscore."""
    return re.sub("^[._]", _encode_match, _escape_text(name))


def _escape_value(value: bytes) -> str:
    text = _escape_text(value)
    return f"%5F{text[1:]}" if text == EMPTY_VALUE else text or EMPTY_VALUE


def _escape_text(text: bytes) -> str:
    return _ESCAPED.sub(_encode_match, text.decode(errors="surrogateescape"))


def _encode_match(match: re.Match[str]) -> str:
    return f"%{ord(match[0]) & 0xFF:02X}"
