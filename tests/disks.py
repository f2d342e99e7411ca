"""A small file system, for tests of ENOSPC."""

import subprocess
from contextlib import contextmanager


@contextmanager
def mount_small_disk(directory, size):
    """Mount a tmpfs on an empty directory. Yield None if mounting is not permitted."""
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", directory], capture_output=True
    ).returncode:
        yield None
        return
    try:
        yield directory
    finally:
        subprocess.run(["umount", "--lazy", directory], check=True)
