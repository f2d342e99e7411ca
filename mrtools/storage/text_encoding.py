"""Character encodings and line ends: detection, and conversion to UTF-8 with LF.

A converter maps an iterator of chunks to another, in which an empty chunk marks idle input.
"""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from mrtools.errors import JobError
from mrtools.storage.streams import MAX_PEEK_BYTES

# The byte-order mark of UTF-32LE starts with that of UTF-16LE.
WIDE_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_SWAPPED_BOM = "\ufffe"
# A whole first line of at least four ASCII characters in UTF-16.
_UTF16_WITHOUT_BOM = rb"(?P<le>(?:[\t\r -~]\0){4,}+\n)|(?P<be>(?:\0[\t\r -~]){4,}+\0\n)"


def may_need_conversion(head: bytes) -> bool:
    """Whether an input that starts with `head` may be UTF-16 or UTF-32, or have CR line ends."""
    return head.startswith(WIDE_BOMS) or 0 in head[:2] or has_cr_line_ends(head)


def has_cr_line_ends(head: bytes) -> bool:
    return head.find(b"\n", 0, MAX_PEEK_BYTES) < 0 <= head.find(b"\r", 0, MAX_PEEK_BYTES)


def convert_cr_line_ends(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Replace each CR, and each CRLF, with LF."""
    follows_cr = False
    for chunk in chunks:
        text = chunk.removeprefix(b"\n") if follows_cr else chunk
        if chunk:
            follows_cr = chunk.endswith(b"\r")
        yield (text.replace(b"\r\n", b"\n") if b"\n" in text else text).replace(b"\r", b"\n")


def has_wide_characters(head: bytes) -> bool:
    """Whether `head`, which starts with one of WIDE_BOMS, has a NUL in its first line or a UTF-16 line end."""
    line_end = rb"[\n\r]\0" if head.startswith(codecs.BOM_UTF16_LE) else rb"\0[\n\r]"
    return b"\0" in head.partition(b"\n")[0] or any(match.start() % 2 == 0 for match in re.finditer(line_end, head))


def is_wide_text(head: bytes) -> bool:
    """Whether the first bytes of `head` are a byte-order mark, rather than the start of a record."""
    if has_wide_characters(head) or b"\n" not in head:
        return True
    # The 0x0A bytes are either line ends, or halves of characters such as U+4E0A in a single line of UTF-16.
    return b"\0" in head if len(head) >= MAX_PEEK_BYTES else not head.endswith(b"\n")


def reject_utf16_without_bom(head: bytes, name: str) -> None:
    if 0 in head[:2] and (match := re.match(_UTF16_WITHOUT_BOM, head)):
        remedy = f"read it with --encoding utf-16-{match.lastgroup}"
        raise JobError(f"{name}:1: expected UTF-8, found UTF-16 without a byte-order mark; {remedy}")


def convert_to_utf8(chunks: Iterator[bytes], encoding: str, name: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    line_number, is_first = 1, True
    for chunk in chain(chunks, [None]):
        if chunk and is_first:
            _check_bom(chunk, encoding, name)
            is_first = False
        state = decoder.getstate()
        try:
            text = decoder.decode(chunk or b"", final=chunk is None)
            data = text.encode()
        except UnicodeError:
            decoder.setstate(state)
            with suppress(UnicodeError):  # Decode again, one byte at a time, to find the line.
                for byte in chunk or b"":
                    line_number += decoder.decode(bytes([byte])).encode().count(b"\n")
            cause = f"this is not {encoding} text; name its encoding with --encoding"
            raise JobError(f"{name}:{line_number}: {cause}") from None
        if encoding == "utf-16" and (offset := text.find(_SWAPPED_BOM)) >= 0:
            line_number += text.count("\n", 0, offset)
            cause = "the UTF-16 byte order changes here; name the files as operands, without cat"
            raise JobError(f"{name}:{line_number}: {cause}")
        line_number += data.count(b"\n")
        yield data


def _check_bom(head: bytes, encoding: str, name: str) -> None:
    """Reject input that would decode without an error, but to the wrong text."""
    if head.startswith(codecs.BOM_UTF8):
        raise JobError(f"{name}: expected {encoding}, found the byte-order mark of UTF-8; omit --encoding")
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)) and encoding == "utf-16":
        raise JobError(f"{name}: found the byte-order mark of UTF-32; read it with --encoding utf-32")
