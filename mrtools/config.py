"""How many workers, how much memory and what scratch space an operator may use."""

import os
import re
import resource
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

MAX_LINE_BYTES = 256 << 20
# One huge page. On 512 KiB blocks, the Python between kernels and the hand-overs of the GIL cost a fifth more time.
MAX_BLOCK_BYTES = 2 << 20
MIN_BLOCK_BYTES = 1 << 10
# A block of two-byte words takes this many times its size in marks, columns and output, in buffers of rounded sizes.
BLOCK_FOOTPRINT = 64
# Of the 120 MB that a process may use besides -S, the interpreter and idle buffers leave this much for work.
SPARE_BYTES = 48 << 20
# Below this share each, more workers only add overhead.
MIN_WORKER_BYTES = 16 << 10
MIN_THREAD_BYTES = 16 << 20


class Resources(NamedTuple):
    workers: int
    memory: int
    """For all workers together."""
    scratch: str
    spare: int = SPARE_BYTES
    """This share's part of what the process may use besides `memory`."""

    @classmethod
    def from_options(
        cls, workers: int | None = None, memory: int | None = None, scratch: str | None = None
    ) -> Resources:
        memory = memory or get_machine_memory() // 4
        workers = min(workers or get_cpu_count(), max(1, memory // MIN_WORKER_BYTES))
        return cls(workers, memory, scratch or os.environ.get("TMPDIR") or "/var/tmp")

    @property
    def buffer_limit_bytes(self) -> int:
        """What an operator may keep between blocks: runs, hash tables, a group's values."""
        return max(self.memory // 2, self.memory * 7 // 8 - self.workers * (128 << 20))

    @property
    def working_bytes(self) -> int:
        """What the blocks and merge windows in flight may take, for all workers together."""
        return self.memory - self.buffer_limit_bytes + min(self.memory, self.spare)

    @property
    def block_bytes(self) -> int:
        return max(MIN_BLOCK_BYTES, min(MAX_BLOCK_BYTES, self.working_bytes // (self.workers * BLOCK_FOOTPRINT)))

    def split_budget(self, share_count: int) -> Resources:
        """The share of one of several operators in a process."""
        return self._replace(memory=self.memory // share_count, spare=self.spare // share_count)

    def limit_threads(self) -> Resources:
        """For threads, which share one process's spare memory: small blocks cost more than further threads gain."""
        return self._replace(workers=min(self.workers, max(2, self.working_bytes // MIN_THREAD_BYTES)))

    def get_worker_share(self) -> Resources:
        """The share of one worker process."""
        return Resources(1, self.memory // self.workers, self.scratch)


def parse_size(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]{1,9})?)(?:([KMGT])i?)?B?", str(text), re.I | re.A)
    if not match or not (size := int(float(match[1]) * 1024 ** " KMGT".index((match[2] or " ").upper()))):
        raise ValueError(f"{text!r} is not a size such as 500K, 64M or 2G")
    return min(size, 2**60)


def get_cpu_count() -> int:
    """The CPUs that affinity and the cgroup's quota allow."""
    quotas = [*_read_cgroup_limits("", "cpu.max"), *_read_cgroup_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([len(os.sched_getaffinity(0)), *(-(-quota // period) for quota, period in quotas)])


@cache
def get_machine_memory() -> int:
    """The machine's memory, or the limit of the cgroup or the address space if that is less."""
    limits = [*_read_cgroup_limits("", "memory.max"), *_read_cgroup_limits("memory", "memory.limit_in_bytes")]
    limits += [[limit] for limit in resource.getrlimit(resource.RLIMIT_AS)[:1] if limit != resource.RLIM_INFINITY]
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *(limit for (limit,) in limits)])


def _read_cgroup_limits(controller: str, *file_names: str) -> Iterator[list[int]]:
    """The limits set in our cgroup and in each one above it. Controller "" is cgroup v2."""
    for line in _read_words("/proc/self/cgroup"):
        controllers, _, group = line.partition(":")[2].partition(":")
        if controller in controllers.split(","):
            levels = group.rstrip("/").split("/")
            for depth in range(len(levels)):
                directory = f"/sys/fs/cgroup/{controller}" + "/".join(levels[: depth + 1])
                words = [word for name in file_names for word in _read_words(f"{directory}/{name}")]
                if words and all(word.isdigit() for word in words):
                    yield [int(word) for word in words]


def _read_words(path: str) -> list[str]:
    with suppress(OSError), open(path) as file:
        return file.read().split()
    return []
