"""Compression formats: detection by magic number, and streaming in both directions."""

from collections.abc import Iterator
from typing import Protocol
lazy import bz2
lazy import lzma
lazy from compression import zstd

lazy from isal import igzip_lib, isal_zlib

from mrtools.errors import JobError

_MAGIC_NUMBERS = {
    "gz": (b"\x1f\x8b\x08",),
    # The block size, then the start of a block or the end of the stream.
    "bz2": tuple(b"BZh%d%b" % (level, magic) for level in range(1, 10) for magic in (b"1AY&SY", b"\x17rE8P\x90")),
    "xz": (b"\xfd7zXZ\0",),
    # A frame, or one of the 16 skippable frames.
    "zst": (b"(\xb5/\xfd", *(b"%c*M\x18" % first for first in range(0x50, 0x60))),
}
SUFFIXES = tuple(_MAGIC_NUMBERS)
MAGIC_NUMBERS = sum(_MAGIC_NUMBERS.values(), ())
_GZIP_FIXED_HEADER_BYTES = 10
_GZIP_FHCRC, _GZIP_FEXTRA, _GZIP_FNAME, _GZIP_FCOMMENT = 2, 4, 8, 16
_MAX_CHUNK_BYTES = 1 << 20


class Compressor(Protocol):
    def compress(self, data: bytes | memoryview, /) -> bytes: ...
    def flush(self) -> bytes: ...


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


def detect_compression(head: bytes) -> str | None:
    """Return the usual suffix of the compression format that starts with `head`."""
    return next((suffix for suffix, numbers in _MAGIC_NUMBERS.items() if head.startswith(numbers)), None)


def create_compressor(suffix: str) -> Compressor:
    match suffix:
        case "gz":
            return isal_zlib.compressobj(2, wbits=31)
        case "bz2":
            return bz2.BZ2Compressor()
        case "xz":
            return lzma.LZMACompressor(preset=2)  # The default preset alone takes 94 MB.
    return zstd.ZstdCompressor(options={zstd.CompressionParameter.checksum_flag: 1})


def decompress_chunks(chunks: Iterator[bytes], suffix: str, name: str) -> Iterator[bytes]:
    """Decompress every member of the input `name`. An empty chunk, which marks idle input, is passed on.

    The libraries' file classes are not used because they ignore a corrupt member after the first.
    """
    member, partial_header = None, b""
    for chunk in chunks:
        if not chunk:
            yield b""
        chunk, partial_header = partial_header + chunk, b""
        while chunk or (member and not member.needs_input):
            if member is None:
                if not (chunk := chunk.lstrip(b"\0")):  # Padding between members.
                    break
                if suffix == "gz" and _is_partial_gzip_header(chunk):
                    partial_header = chunk
                    break
                member = _create_decompressor(suffix)
            try:
                text, chunk = member.decompress(chunk, _MAX_CHUNK_BYTES), b""
            except Exception as error:
                raise JobError(f"{name}: the .{suffix} data is corrupt ({error}); fetch the file again") from None
            if text:
                yield text
            if member.eof:
                chunk, member = member.unused_data, None
    if member or partial_header:
        raise JobError(f"{name}: the .{suffix} data is truncated; fetch the file again, or wait until it is written")


def _create_decompressor(suffix: str) -> _Decompressor:
    match suffix:
        case "gz":
            return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
        case "bz2":
            return bz2.BZ2Decompressor()
        case "xz":
            return lzma.LZMADecompressor()
    window_log_max = zstd.DecompressionParameter.window_log_max  # The default rejects `zstd --long=28` and above.
    return zstd.ZstdDecompressor(options={window_log_max: window_log_max.bounds()[1]})


def _is_partial_gzip_header(data: bytes) -> bool:
    """Whether `data` ends inside a member's header (RFC 1952), which isal cannot parse across calls."""
    if len(data) < _GZIP_FIXED_HEADER_BYTES:
        return True
    flags, offset = data[3], _GZIP_FIXED_HEADER_BYTES
    if flags & _GZIP_FEXTRA:
        offset += 2 + int.from_bytes(data[offset : offset + 2], "little")
    for flag in (_GZIP_FNAME, _GZIP_FCOMMENT):
        if flags & flag and not (offset := data.find(b"\0", offset) + 1):
            return len(data) < _MAX_CHUNK_BYTES  # Bounds the buffering of corrupt data.
    return len(data) < offset + (2 if flags & _GZIP_FHCRC else 0)
