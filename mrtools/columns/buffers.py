"""Buffers for kernels. They are not zeroed, and return to a pool when their last view is dropped.

A fresh page costs more than the kernel that fills it, and malloc gives large blocks back to the system.
"""

import mmap
from collections import defaultdict
from collections.abc import Buffer
from contextlib import suppress
from functools import cache

from mrtools.kernels.constants import PADDING
from mrtools.kernels.rows import fill_zeros

HUGE_PAGE_BYTES = 2 << 20
_MADV_HUGEPAGE = 14  # Some builds of Python lack the name.
_MIN_POOLED_BYTES, _MAX_POOLED_BYTES = 8 << 10, 64 << 20
# The pool never holds more than the peak of what was in use, plus this.
_MAX_SURPLUS_BYTES = 16 << 20
# The first small buffers share huge pages, which spares a short run most of its page faults. Later ones do not, since
# a huge page also commits their unused parts.
_SLAB_BYTES = 24 << 20

_idle_buffers: defaultdict[int, list[memoryview]] = defaultdict(list)
_pooled_bytes = _peak_used_bytes = 0
_slab_offsets = [0]  # The start of the slab's free part. A thread pops it to cut a slice, so no lock is needed.


class _Lease:
    __slots__ = ("_memory",)

    def __init__(self, memory: memoryview) -> None:
        self._memory = memory

    def __buffer__(self, flags: int) -> memoryview:
        return self._memory

    def __del__(self, idle: dict[int, list[memoryview]] = _idle_buffers) -> None:
        idle[len(self._memory)].append(self._memory)  # A default argument, since globals are gone at exit.


class _SlabSlice:
    def __init__(self, slab: mmap.mmap, start: int, size: int) -> None:
        self._slab, self._start, self._size = slab, start, size

    def __buffer__(self, flags: int) -> memoryview:
        return memoryview(self._slab)[self._start : self._start + self._size]

    def __del__(self, advice: int = mmap.MADV_DONTNEED) -> None:
        self._slab.madvise(advice, self._start, self._size)


def allocate_bytes(size: int) -> memoryview:
    """`size` bytes, followed by the PADDING that kernels need."""
    size += PADDING
    if size < _MIN_POOLED_BYTES:
        return memoryview(bytearray(size))
    if size > _MAX_POOLED_BYTES:
        release_idle_buffers()
        return memoryview(_map_memory(size, size))
    # Two size classes per doubling.
    step = max(1 << size.bit_length() - 2, HUGE_PAGE_BYTES * (size > HUGE_PAGE_BYTES))
    capacity = size + -size % step
    try:
        memory = _idle_buffers[capacity].pop()
    except IndexError:
        _make_room(capacity)
        memory = memoryview(_allocate_slab_slice(capacity) or _map_memory(capacity, size))
    return memoryview(_Lease(memory))[:size]


def allocate_int32s(count: int) -> memoryview:
    return allocate_bytes(4 * count)[: 4 * count].cast("i")


def allocate_int64s(count: int) -> memoryview:
    return allocate_bytes(8 * count)[: 8 * count].cast("q")


def allocate_uint64s(count: int) -> memoryview:
    return allocate_bytes(8 * count)[: 8 * count].cast("Q")


def allocate_zeros(size: int) -> memoryview:
    """Exactly `size` zero bytes."""
    buffer = allocate_bytes(size)[:size]
    if _MIN_POOLED_BYTES <= size + PADDING <= _MAX_POOLED_BYTES:  # Other sizes are new memory.
        fill_zeros(buffer)
    return buffer


def copy_padded(data: Buffer) -> memoryview:
    """A copy of `data` that kernels can read."""
    source = memoryview(data)
    buffer = allocate_bytes(len(source))
    buffer[: len(source)] = source
    return buffer


def grow_array(values: memoryview, count: int) -> memoryview:
    """A copy of an array of numbers, extended with zeros to `count` items."""
    grown: memoryview = allocate_zeros(count * values.itemsize).cast(values.format)  # type: ignore[call-overload]
    grown[: len(values)] = values
    return grown


def measure_resident_bytes(size: int) -> int:
    """The memory that a new buffer takes once `size` bytes of it are in use."""
    return max(size, _round_to_huge_pages(size))


def release_idle_buffers() -> None:
    global _peak_used_bytes
    _drop_idle_buffers(_pooled_bytes)
    _peak_used_bytes = 0


def _make_room(capacity: int) -> None:
    """Account for a new buffer, and drop idle ones of other sizes as far as the pool would grow too large."""
    global _pooled_bytes, _peak_used_bytes
    _pooled_bytes += capacity
    idle_bytes = sum(size * len(buffers) for size, buffers in _idle_buffers.copy().items())
    _peak_used_bytes = max(_peak_used_bytes, _pooled_bytes - idle_bytes)
    _drop_idle_buffers(_pooled_bytes - _peak_used_bytes - _MAX_SURPLUS_BYTES)


def _drop_idle_buffers(byte_count: int) -> None:
    global _pooled_bytes
    if byte_count > 0:
        for capacity, buffers in sorted(_idle_buffers.copy().items(), key=lambda pool: -pool[0] * len(pool[1])):
            with suppress(IndexError):  # Another thread may take the last one.
                while byte_count > 0:
                    buffers.pop(0)
                    byte_count -= capacity
                    _pooled_bytes -= capacity


def _allocate_slab_slice(size: int) -> _SlabSlice | None:
    with suppress(IndexError):
        if size < HUGE_PAGE_BYTES and (start := _slab_offsets.pop()) + size <= _SLAB_BYTES:
            _slab_offsets.append(start + size + -size % mmap.PAGESIZE)
            return _SlabSlice(_get_slab(), start, size)
    return None


@cache
def _get_slab() -> mmap.mmap:
    return _map_memory(_SLAB_BYTES, _SLAB_BYTES)


def _round_to_huge_pages(size: int) -> int:
    """A last huge page pays only if more than half of it is used."""
    return (size + HUGE_PAGE_BYTES // 2 - 1) // HUGE_PAGE_BYTES * HUGE_PAGE_BYTES


def _map_memory(capacity: int, size: int) -> mmap.mmap:
    try:
        memory = mmap.mmap(-1, capacity, mmap.MAP_PRIVATE)
    except OSError:
        raise MemoryError from None
    if capacity >= HUGE_PAGE_BYTES:
        with suppress(OSError):  # A Linux built without huge pages.
            memory.madvise(_MADV_HUGEPAGE, 0, min(capacity, _round_to_huge_pages(size)))
    return memory


class Arena:
    """Cuts long-lived small buffers from slabs, which get huge pages. For one thread at a time."""

    def __init__(self, slab_bytes: int) -> None:
        self._slab_bytes, self._free = slab_bytes - PADDING, memoryview(b"")

    def allocate_bytes(self, size: int) -> memoryview:
        size += PADDING + -size % 8
        if size > len(self._free):
            if size > self._slab_bytes // 4:
                return allocate_bytes(size)
            self._free = allocate_bytes(self._slab_bytes)
        buffer, self._free = self._free[:size], self._free[size:]
        return buffer

    def allocate_int32s(self, count: int) -> memoryview:
        return self.allocate_bytes(4 * count)[: 4 * count].cast("i")
