"""A client of GNU make's jobserver: the first worker uses the implicit job slot, and each other one needs a token."""

import os
import re
import stat
from contextlib import suppress

_AUTH_OPTION = r"(?:^| )--jobserver-(?:auth|fds)=((?:\\.|\S)*)"


def _get_make_flags() -> str:
    return os.environ.get("MAKEFLAGS", "").partition(" -- ")[0]  # Variable definitions follow the dashes.


def get_make_mode() -> str | None:
    """Return "q", "n" or "t" under that option of make, which still runs a recipe line that starts with `+`."""
    letters = (flags := _get_make_flags()) and re.match(r"[A-Za-z]*(?= |$)", flags)
    return next((mode for mode in "qnt" if letters and mode in letters[0]), None)


class Jobserver:
    """A signal handler can run between any two bytecodes, so each token is transferred within a single C call."""

    def __init__(self, read_fd: int, write_fd: int) -> None:
        self._read_fd, self._write_fd = read_fd, write_fd
        self.tokens: list[bytes] = []

    def fileno(self) -> int:
        return self._read_fd

    def acquire_token(self) -> bool:
        """Does not block: return False if no token is available."""
        with suppress(BlockingIOError):  # End of file cannot occur while `_write_fd` is open.
            self.tokens.extend(map(os.read, [self._read_fd], [1], strict=False))
            return True
        return False

    def release_tokens(self, retained_count: int = 0) -> None:
        while len(self.tokens) > retained_count:
            list(map(os.write, [self._write_fd], map(self.tokens.pop, [-1]), strict=False))


def find_jobserver() -> Jobserver | None:
    """Call before opening any file: MAKEFLAGS may name descriptors that make has closed, whose numbers get reused."""
    flags = _get_make_flags()
    if "--jobserver-" not in flags:
        return None
    address = ["", *re.findall(_AUTH_OPTION, flags)][-1]
    if address.startswith("fifo:"):
        paths = [re.sub(r"\\(.)", r"\1", address.removeprefix("fifo:"))] * 2
    elif re.fullmatch(r"\d+,\d+", address):
        paths = [f"/proc/self/fd/{fd}" for fd in address.split(",")]
    else:
        return None
    with suppress(OSError):
        statuses = [os.stat(path) for path in paths]
        if stat.S_ISFIFO(statuses[0].st_mode) and os.path.samestat(*statuses):
            # Reopened, so that O_NONBLOCK does not apply to make's file description.
            return Jobserver(os.open(paths[0], os.O_RDONLY | os.O_NONBLOCK), os.open(paths[1], os.O_WRONLY))
    return None
