"""The dates and clock times that `--where` takes as a limit, and when a field that starts with one has byte order."""

import re
from typing import NamedTuple

_ZONE = r"(?: ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?))?"
_TIME_SUFFIX = rf"(?:[T _](?:\d\d(?::?\d\d){{0,2}}(?:[.,]\d+)?{_ZONE})?)?"
_ZONE_OR_HALF_DAY = r"0[:T _]00(?:[.,]0+)? ?(?:Z|UTC|[-+]00|[AaPp]\.?[Mm]\b)|T0{4,6}(?:[.,]0+)?[-+Z]"


class TimeFormat(NamedTuple):
    """A fixed-width format, most significant unit first, so that byte order is chronological order."""

    name: str
    limit_pattern: str
    field_pattern: str

    def is_comparable(self, field: str) -> bool:
        """Whether a field starts in this format. It may have fewer or more units than the limit."""
        return bool(re.match(self.field_pattern, field, re.ASCII))


_FORMATS = (
    *(
        TimeFormat(
            f"YYYY{separator}MM{separator}DD",
            rf"\d{{4}}[{separator}]\d\d(?:[{separator}]\d\d{_TIME_SUFFIX})?",
            rf"\d{{4}}(?:\Z|[{separator}]\d\d(?:\Z|[{separator}]\d\d))",
        )
        for separator in "-/."
    ),
    TimeFormat("YYYYMMDDTHHMMSS", rf"\d{{8}}{_TIME_SUFFIX}", r"\d{8}(?:\Z|\D)"),
    TimeFormat("YYYY-Www", r"\d{4}-W\d\d(?:-\d)?", r"\d{4}-W\d\d"),
    TimeFormat("YYYY-Qq", r"\d{4}-Q\d", r"\d{4}-Q\d"),
    TimeFormat("HH:MM:SS", rf"\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?{_ZONE}", r"\d\d(?:\Z|:\d\d)[^AaPp]*\Z"),
)


def find_time_format(limit: str) -> TimeFormat | None:
    return next((each for each in _FORMATS if re.fullmatch(each.limit_pattern, limit, re.ASCII)), None)


def has_byte_order(field: str, limit: str) -> bool:
    """For two texts in one format whose digits are all 0: their separators agree, and no offset or AM/PM applies."""
    shorter, longer = sorted((field, limit), key=len)
    has_clock = re.search(r":|0[T _]0", limit)
    return longer.startswith(shorter) and not (has_clock and re.search(_ZONE_OR_HALF_DAY, longer))
