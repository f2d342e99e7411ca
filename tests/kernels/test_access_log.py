import pytest

from mrtools.columns.strings import StringColumn
from mrtools.formats.access_log import split_log_lines
from mrtools.kernels.access_log import BYTES, METHOD, PATH, PROTOCOL, TIME, VALID

PREFIX = b"h - - [01/Jan/2026:00:00:01 +0100] "


@pytest.mark.parametrize(
    ("request_text", "expected"),
    [
        (b"GET /a HTTP/1.1", [b"GET", b"/a", b"HTTP/1.1"]),
        (b'M-SEARCH /a b\\" HTTP/2', [b"M-SEARCH", b'/a b\\"', b"HTTP/2"]),
        (b"GET /a", [b"GET", b"/a", b""]),
        (b"GET /a 12345678", [b"GET", b"/a 12345678", b""]),
        *[(text, [b""] * 3) for text in (b"-", b"", b"GET", b"\\x16\\x03 \\x01 HTTP/1.1")],
    ],
)
def test_request_is_split_or_left_empty(request_text, expected):
    lines = StringColumn.from_values([PREFIX + b'"%b" 400 -\n' % request_text])
    columns, _ = split_log_lines(lines, [METHOD, PATH, PROTOCOL, BYTES, TIME])
    assert [column[0] for column in columns] == [*expected, b"", b"2025-12-31T23:00:01Z"]


def test_truncated_line_is_valid_only_where_a_format_ends():
    line = PREFIX + b'"GET /" 200 5 "r" "a"'
    lines = StringColumn.from_values([line[:length] + b"\n" for length in range(len(line) + 1)])
    _, statuses = split_log_lines(lines, range(11))
    endings = [lines[row][-5:-1] for row, status in enumerate(statuses) if status == VALID]
    assert endings == [b"00 5", b"0 5 ", b' "r"', b'"r" ', b' "a"']
