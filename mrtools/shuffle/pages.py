"""A small run as bytes.

    page   = header, body
    header = its own checksum, the body's checksum, five sizes, flags, first key, last key
    body   = offsets, key ends, [text offsets], entries; compressed as a whole, if that pays

Only the version that wrote a page reads it: pages live in scratch space, in Spark's shuffle, or in a cache entry that
is named after the version.
"""

import struct
from typing import NamedTuple
lazy from compression import zstd

lazy from xxhash import xxh3_64, xxh3_64_digest

from mrtools.columns.buffers import copy_padded
from mrtools.errors import JobError
from mrtools.kernels.constants import PADDING
from mrtools.kernels.rows import add_constant
from mrtools.shuffle.run import Run

INDEXED_KEY_BYTES = 256
_CHECKSUM_BYTES = 8
_FIXED_HEADER = struct.Struct("<8s8sIIIHH???x")
MAX_HEADER_BYTES = _FIXED_HEADER.size + 2 * INDEXED_KEY_BYTES
_ZSTD_LEVEL = -3  # About as fast as a disk.
_MAX_COMPRESSION_RATIO = 0.7


class PageHeader(NamedTuple):
    first_key: bytes
    last_key: bytes
    """Both keys are truncated to INDEXED_KEY_BYTES."""
    page_bytes: int


def encode_page(run: Run, compresses: bool) -> tuple[list[bytes | memoryview], bool]:
    """A non-empty run as the buffers of a page, and whether it was compressed."""
    arrays = filter(None, (run.offsets, run.key_ends, run.text_offsets))
    body: list[bytes | memoryview] = [
        *(array.cast("B") for array in arrays),
        run.data[run.offsets[0] : run.offsets[-1]],
    ]
    stored_size = plain_size = sum(map(len, body))
    if compresses:
        compressed = zstd.compress(b"".join(body), _ZSTD_LEVEL)
        if compresses := len(compressed) < plain_size * _MAX_COMPRESSION_RATIO:
            body, stored_size = [compressed], len(compressed)
    checksum = xxh3_64()
    for buffer in body:
        checksum.update(buffer)
    first_key, last_key = run.get_key(0, INDEXED_KEY_BYTES), run.get_key(len(run) - 1, INDEXED_KEY_BYTES)
    sizes = stored_size, plain_size, len(run), len(first_key), len(last_key)
    flags = compresses, run.is_key_in_text, run.text_offsets is not None
    header = _FIXED_HEADER.pack(b"", checksum.digest(), *sizes, *flags)[_CHECKSUM_BYTES:] + first_key + last_key
    header += bytes(-len(header) % 4)  # Aligns the offsets.
    return [xxh3_64_digest(header) + header, *body], compresses


def read_header(start: bytes | memoryview, location: str) -> PageHeader:
    """From a page, or its first MAX_HEADER_BYTES."""
    if len(start) < _FIXED_HEADER.size:
        raise make_corruption_error(location)
    checksum, _, stored_size, _, _, first_length, last_length, *_ = _FIXED_HEADER.unpack_from(start)
    last_start = _FIXED_HEADER.size + first_length
    end = last_start + last_length
    if xxh3_64_digest(start[_CHECKSUM_BYTES : end + -end % 4]) != checksum:
        raise make_corruption_error(location)
    first_key, last_key = bytes(start[_FIXED_HEADER.size : last_start]), bytes(start[last_start:end])
    return PageHeader(first_key, last_key, end + -end % 4 + stored_size)


def decode_page(page: memoryview, location: str) -> Run:
    """The run may use `page` itself, and alter it, if it is writable and has PADDING after the page's end."""
    end = read_header(page, location).page_bytes
    _, checksum, stored_size, plain_size, row_count, _, _, *flags = _FIXED_HEADER.unpack_from(page)
    is_compressed, is_key_in_text, repeats_keys = flags
    body = page[end - stored_size :]
    if xxh3_64_digest(body[:stored_size]) != checksum:
        raise make_corruption_error(location)
    if is_compressed:
        body = copy_padded(zstd.decompress(body[:stored_size]))
    elif body.readonly or len(body) < plain_size + PADDING:
        body = copy_padded(body[:stored_size])
    index_bytes = 4 * (2 * row_count + 1 + repeats_keys * (row_count + 1))
    index = body[:index_bytes].cast("i")
    positions = index[: 2 * row_count + 1]
    add_constant(positions, -positions[0], positions)
    offsets, key_ends, text_offsets = index[: row_count + 1], positions[row_count + 1 :], index[2 * row_count + 1 :]
    return Run(body[index_bytes:], offsets, key_ends, is_key_in_text, text_offsets if repeats_keys else None)


def make_corruption_error(location: str) -> JobError:
    remedy = "is something cleaning the scratch space? Name another directory with -T"
    return JobError(f"checksum mismatch in {location}; {remedy}")
