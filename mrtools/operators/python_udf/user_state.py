"""The process state that user Python creates, across fork and exit: open files, exit handlers and the random seed.

Our processes end with `os._exit`, which runs no exit handler and flushes no file.
"""

import _io
import atexit
import gc
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from mrtools.errors import JobError, translate_os_errors

_PLAIN_FILE_TYPES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
# Other classes that write their last bytes when the interpreter finalizes them.
_CONTAINER_CLASSES = (("zipfile", "ZipFile"), ("shelve", "Shelf"))
_COMPRESSION_PACKAGES = ("bz2", "compression", "gzip", "isal", "lzma")

_has_user_code = _is_seeded = False


def track_user_code() -> None:
    """Call before any user code is loaded."""
    import random

    global _has_user_code
    if _has_user_code:
        return
    _has_user_code, seed = True, random.seed

    def record_seed(a: Any = None, version: int = 2) -> None:
        global _is_seeded
        _is_seeded = a is not None
        seed(a, version)

    random.seed = record_seed


def get_random_state() -> Any:
    """The state of `random` if user code has seeded it, else None. Python reseeds it in every forked process."""
    return sys.modules["random"].getstate() if _is_seeded else None


def set_random_state(state: Any) -> None:
    import random

    global _is_seeded
    _is_seeded = state is not None
    if _is_seeded:
        random.setstate(state)


def find_open_files() -> list[Any]:
    """The open file objects created since the last `gc.freeze`."""
    files = []
    for file in _find_instances(_io._IOBase):
        with suppress(ValueError, AttributeError):  # Detached, or its constructor failed.
            if not file.closed:
                files.append(file)
    return files


def finalize_user_code() -> AbstractContextManager[None]:
    """When the block ends, run the exit handlers and flush the open files, as a normal exit does."""
    return _call_after(lambda succeeded: _finalize_process(succeeded) if _has_user_code else None)


@contextmanager
def _call_after(finalize: Callable[[bool], None]) -> Iterator[None]:
    """`finalize` is told whether the block succeeded. Its own failure does not hide the block's."""
    try:
        yield
    except BaseException:
        with suppress(JobError, OSError):
            finalize(False)
        raise
    finalize(True)


class StateSnapshot:
    """The state that loading left, taken before tasks are forked. Buffers are flushed, so no task duplicates them."""

    def __init__(self) -> None:
        files = find_open_files()
        self._writers = [file for file in files if _is_writable(file)]
        _flush_files(self._writers)
        self._read_offsets = {file.fileno(): file.tell() for file in files if _is_regular_reader(file)}
        self._compressed_offsets = [(file, file.tell()) for file in self._writers if _is_compressed(file)]
        self._random_state = get_random_state()

    @contextmanager
    def isolate_task(self) -> Iterator[None]:
        """Run the only task of a forked process. The driver runs the exit handlers that loading registered."""
        gc.freeze()
        atexit._clear()
        set_random_state(self._random_state)
        for fd, offset in self._read_offsets.items():
            _unshare_offset(fd, offset)
        for file in self._writers:
            if isinstance(file, io.TextIOWrapper):
                with suppress(ValueError):  # Tasks share the file, and must not interleave parts of lines.
                    file.reconfigure(line_buffering=True)
        with _call_after(self._finalize_task):
            yield

    def _finalize_task(self, succeeded: bool) -> None:
        _finalize_process(succeeded)
        _flush_files(self._writers)
        for file, offset in self._compressed_offsets:
            if file.closed or file.tell() != offset:
                raise JobError(
                    f"{_get_name(file)}: a task wrote to a compressed file that was opened when the job was loaded, "
                    "but processes cannot share a compressor; open one file per task, inside the function"
                )


def _find_instances(*classes: type) -> list[Any]:
    return [item for item in gc.get_objects() if issubclass(type(item), classes)]  # isinstance would resolve proxies.


def _finalize_process(succeeded: bool) -> None:
    atexit._run_exitfuncs()
    writers = [file for file in find_open_files() if _is_writable(file)]
    _flush_files(writers)
    # Closing writes a trailer. After a failure it must not commit a partial upload.
    streams = [file for file in writers if not isinstance(file, (*_PLAIN_FILE_TYPES, io.RawIOBase))]
    streams = [file for file in streams if _is_compressed(file) or (succeeded and type(file).__module__ != "_io")]
    if classes := [getattr(sys.modules[module], name) for module, name in _CONTAINER_CLASSES if module in sys.modules]:
        streams += _find_instances(*classes)
    for stream in streams:
        with translate_os_errors(_get_name(stream)), suppress(ValueError):
            stream.close()
    _flush_files(writers)


def _flush_files(files: list[Any]) -> None:
    for file in files:
        if isinstance(file, _PLAIN_FILE_TYPES):
            with translate_os_errors(_get_name(file)), suppress(ValueError):  # Closed in the meantime.
                file.flush()


def _get_name(file: Any) -> str:
    with suppress(AttributeError, ValueError):
        return str(file.name)
    return f"the job's {type(file).__name__}"


def _is_writable(file: Any) -> bool:
    with suppress(ValueError, OSError):
        return bool(file.writable())
    return False


def _is_compressed(file: Any) -> bool:
    return isinstance(file, io.BufferedIOBase) and type(file).__module__.partition(".")[0] in _COMPRESSION_PACKAGES


def _is_regular_reader(file: Any) -> bool:
    return isinstance(file, io.FileIO) and not file.writable() and os.path.isfile(file.fileno())


def _unshare_offset(fd: int, offset: int) -> None:
    """A forked descriptor shares its offset with every other task's, so replace it with a newly opened one."""
    with suppress(FileNotFoundError), open(f"/proc/self/fd/{fd}", "rb", 0) as file:
        file.seek(offset)
        os.dup2(file.fileno(), fd, os.get_inheritable(fd))
