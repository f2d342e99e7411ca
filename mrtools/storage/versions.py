"""Fingerprints of local files, which distinguish an append from a truncation or a rewrite."""

import os
import struct
import time
lazy import zlib

# Size, mtime_ns, ctime_ns and checksum. Packed, because a job may list millions of files.
_VERSION = struct.Struct("qQQI")
_TIME_MASK = (1 << 64) - 1
_SAMPLE_BYTES = 4 << 10
# Besides the last block, a file is sampled at its start and once per interval, up to the maximum.
_MIN_SAMPLE_INTERVAL, _MAX_SAMPLE_COUNT = 1 << 20, 16
# write(2) updates mtime before the size, so an append in progress resembles a rewrite.
_APPEND_TIMEOUT_SECONDS = 0.2


def compute_version(fd: int, status: os.stat_result) -> bytes | None:
    """Fingerprint a regular file. None if `status.st_size` is not its length, as in /proc and /sys."""
    size = status.st_size
    if size < _SAMPLE_BYTES:  # One read gives the sample and tests for the end of the file.
        sample = os.pread(fd, size + 1, 0)
        has_expected_length, sample = len(sample) == size, sample[:size]
    else:
        samples = _read_samples(fd, size)
        has_expected_length, sample = len(samples[-1]) == _SAMPLE_BYTES and not os.pread(fd, 1, size), b"".join(samples)
    if not has_expected_length and os.fstat(fd).st_size == size:
        return None
    return _VERSION.pack(size, status.st_mtime_ns & _TIME_MASK, status.st_ctime_ns & _TIME_MASK, zlib.crc32(sample))


def is_unmodified(status: os.stat_result, version: bytes) -> bool:
    """Whether a file's size and timestamps are those of `version`. If not, a VersionChecker must examine it."""
    expected = _VERSION.unpack(version)[:3]
    return expected == (status.st_size, status.st_mtime_ns & _TIME_MASK, status.st_ctime_ns & _TIME_MASK)


def _read_samples(fd: int, size: int) -> list[bytes]:
    """Blocks from the first `size` bytes, the last of which ends at `size`."""
    if size <= _SAMPLE_BYTES:
        return [os.pread(fd, size, 0)]
    last_offset = size - _SAMPLE_BYTES
    offsets = range(0, last_offset, max(_MIN_SAMPLE_INTERVAL, size // _MAX_SAMPLE_COUNT))
    return [os.pread(fd, _SAMPLE_BYTES, offset) for offset in (*offsets, last_offset)]


class VersionChecker:
    """Checks that an open file still starts with the bytes that it held when `version` was computed."""

    def __init__(self, fd: int, version: bytes, inode: int | None) -> None:
        self._fd, self._inode = fd, inode
        self.size: int
        self.size, self._mtime_ns, self._verified_ctime_ns, self._checksum = _VERSION.unpack(version)

    def find_change(self) -> str | None:
        """Return how the file changed, other than by an append. Call it after a read; it usually costs one fstat."""
        status = os.fstat(self._fd)
        if self._inode not in (None, status.st_ino):
            return "replaced"
        if status.st_size < self.size:
            return "truncated"
        if status.st_mtime_ns & _TIME_MASK != self._mtime_ns and status.st_size == self.size > _SAMPLE_BYTES:
            time.sleep(_APPEND_TIMEOUT_SECONDS)
            if os.fstat(self._fd).st_size == self.size:
                return "modified"
        if status.st_ctime_ns & _TIME_MASK != self._verified_ctime_ns:
            if zlib.crc32(b"".join(_read_samples(self._fd, self.size))) != self._checksum:
                return "modified"
            self._verified_ctime_ns = status.st_ctime_ns & _TIME_MASK
        return None
