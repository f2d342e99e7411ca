"""For `--cache`: records the files, variables and programs that user Python reads, with their state at that time."""

import marshal
import os
import shlex
import stat
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import wraps
from threading import local
from types import FrameType
from typing import Any, NamedTuple

from mrtools.context import Context, context
from mrtools.operators.dependencies import static_analysis
from mrtools.operators.dependencies.fingerprint import get_file_versions, hash_path, hash_values

_FILE, _DIRECTORY, _FILE_TYPE, _METADATA = _PATH_KINDS = "file", "directory", "file type", "metadata"
_VARIABLE, _ENVIRONMENT, _COMMAND, _INPUTS = "variable", "environment", "command", "inputs"
_WRITE = "write"
# The index of the command among the event's arguments.
_PROCESS_EVENTS = {"subprocess.Popen": 1, "os.system": 0, "os.exec": 1, "os.posix_spawn": 1, "os.spawn": 2}
_TYPE_TESTS = ("exists", "lexists", "isfile", "isdir", "islink", "realpath", "is_file", "is_dir")
_KERNEL_DIRECTORIES = ("/proc/", "/sys/")
_UNKNOWN_STATE = "unknown"


class Access(NamedTuple):
    kind: str
    name: str
    state: str
    """A digest, so that the cache holds no variable's value."""


class _AccessLog:
    def __init__(self) -> None:
        self.accesses: dict[tuple[str, str], Access] = {}
        self.file_versions: dict[str, Any] = {}
        self.written: set[str] = set()
        self.directory = os.getcwd()


_log: _AccessLog | None = None
_subprocess_log: str | None = None
_thread = local()


def start_recording(subprocess_log: str | None = None) -> None:
    """Call before user code is loaded. A task's subprocess appends its accesses to the file `subprocess_log`."""
    global _log, _subprocess_log
    if _log:
        return
    _log, _subprocess_log = _AccessLog(), subprocess_log
    sys.addaudithook(_handle_audit_event)
    # These raise no audit event.
    environ = type(os.environ)
    _wrap_function(environ, "__getitem__", lambda _, name: _record_access(_VARIABLE, name))
    _wrap_function(environ, "__iter__", lambda _: _record_access(_ENVIRONMENT, ""))
    for name in ("stat", "lstat", "access"):
        _wrap_function(os, name, _record_stat)
    Context.inputs = property(_get_inputs)  # type: ignore[assignment]


def merge_subprocess_log(path: str) -> None:
    assert _log
    with suppress(FileNotFoundError, EOFError), open(path, "rb") as file:
        while True:
            kind, name, state, file_versions = marshal.load(file)
            if kind == _WRITE:
                _log.written.add(name)
            else:
                _log.accesses.setdefault((kind, name), Access(kind, name, state))
                _log.file_versions = file_versions | _log.file_versions


def take_accesses() -> tuple[list[Access], dict[str, Any], set[str]]:
    """Since the last call: the accesses, the versions of the files read, and the paths overwritten."""
    global _log
    assert _log
    log, _log = _log, _AccessLog()
    return sorted(log.accesses.values()), log.file_versions, log.written


def is_current(accesses: Iterable[Access]) -> bool:
    return all(state != _UNKNOWN_STATE and _get_state(kind, name) == state for kind, name, state in accesses)


def is_repeatable(accesses: Iterable[Access]) -> bool:
    """False if a pipe was read, whose content cannot be compared."""
    return all(access.state != _UNKNOWN_STATE for access in accesses)


def _get_state(kind: str, name: str) -> str:
    if kind == _VARIABLE:
        return hash_values(os.environ.get(name))
    if kind == _ENVIRONMENT:
        return hash_values(static_analysis.get_program_variables())
    if kind == _INPUTS:
        return hash_values(context.inputs)
    if kind == _COMMAND:
        return hash_values([(path, hash_path(path)) for path in sorted(static_analysis.find_named_paths(name, True))])
    try:
        status = os.stat(name)
        if kind == _DIRECTORY:
            return hash_values(sorted(os.listdir(name)))
    except (OSError, ValueError) as error:
        return type(error).__name__
    if kind == _FILE and stat.S_ISFIFO(status.st_mode):
        return _UNKNOWN_STATE
    if kind == _FILE_TYPE or not stat.S_ISREG(status.st_mode):
        return hash_values(status.st_mode)
    return hash_path(name) if kind == _FILE else hash_values(status.st_mode, status.st_size, status.st_mtime_ns)


def _wrap_function(owner: Any, name: str, record: Callable[..., None]) -> None:
    function = getattr(owner, name)

    @wraps(function)
    def call_recorded(*args: Any, **kwargs: Any) -> Any:
        record(*args, **kwargs)
        return function(*args, **kwargs)

    setattr(owner, name, call_recorded)
    for functions in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        if function in functions:
            functions.add(call_recorded)


def _get_inputs(instance: Context) -> Any:
    _record_access(_INPUTS, "")
    return vars(instance)["inputs"]


def _record_stat(path: Any, *_: Any, dir_fd: int | None = None, **__: Any) -> None:
    if dir_fd is None:
        _record_access(_FILE_TYPE if sys._getframe(2).f_code.co_name in _TYPE_TESTS else _METADATA, path)


def _handle_audit_event(event: str, args: tuple[Any, ...]) -> None:
    if event == "open":
        path, _, flags = args
        mode = flags & os.O_ACCMODE
        if mode != os.O_WRONLY and not flags & (os.O_TRUNC | os.O_EXCL):
            _record_access(_FILE, path)
        if mode != os.O_RDONLY and not flags & os.O_APPEND:
            _record_access(_WRITE, path)
    elif event in ("os.listdir", "os.scandir"):
        _record_access(_DIRECTORY, args[0] or ".")
    elif event == "sqlite3.connect":
        path = os.fsdecode(args[0])
        path = path.removeprefix("file:").partition("?")[0] if path.startswith("file:") else path
        _record_access(_FILE, path)
        _record_access(_FILE, f"{path}-wal")
    elif event == "ctypes.dlopen" and args[0]:
        _record_access(_FILE, args[0])
    elif event in _PROCESS_EVENTS:
        command = args[_PROCESS_EVENTS[event]]
        words = list(map(os.fsdecode, command)) if isinstance(command, list | tuple) else ["sh", "-c", command]
        _record_access(_COMMAND, words[2] if len(words) == 3 and words[1] == "-c" else shlex.join(words))
        if event == "subprocess.Popen" and args[2]:  # Its working directory.
            _record_access(_COMMAND, shlex.quote(os.fsdecode(args[2])))
        _record_access(_ENVIRONMENT, "")


def _record_access(kind: str, name: Any) -> None:
    if getattr(_thread, "is_recording", False) or not isinstance(name, str | bytes | os.PathLike):
        return
    _thread.is_recording = True  # Hashing opens files too.
    try:
        if _is_user_call():
            _add_access(kind, os.fsdecode(name))
    finally:
        _thread.is_recording = False


def _add_access(kind: str, name: str) -> None:
    assert _log
    key, file_versions, state = name, {}, ""
    if kind in (*_PATH_KINDS, _WRITE):
        key = os.path.abspath(name)
        if key in _log.written or (key.startswith(_KERNEL_DIRECTORIES) and "/fd/" not in key):
            return
        # A relative name stays relative, since the working directory of --file differs between runs.
        name = name if os.getcwd() == _log.directory and kind != _WRITE else key
    elif _subprocess_log and kind != _COMMAND:  # The program's variables are covered already.
        return
    if kind == _WRITE:
        _log.written.add(key)
    elif (kind, key) in _log.accesses:
        return
    else:
        file_versions = {key: get_file_versions(key)} if kind == _FILE and os.path.isfile(key) else {}
        state = _get_state(kind, name)
        _log.accesses[kind, key] = Access(kind, name, state)
        _log.file_versions |= file_versions
    if _subprocess_log:
        with open(_subprocess_log, "ab", 0) as file:
            file.write(marshal.dumps((kind, name, state, file_versions)))


def _is_user_call() -> bool:
    """False for calls by mrtools, direct or through libraries, and by the import system, whose files are hashed."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals is globals():
        frame = frame.f_back
    if frame and frame.f_back and all("<frozen importlib" in each.f_code.co_filename for each in (frame, frame.f_back)):
        return False
    while frame:
        path = frame.f_code.co_filename
        if path.startswith(static_analysis.PACKAGE_DIRECTORY):
            return False
        if not static_analysis.is_library(str(frame.f_globals.get("__name__")), path):
            return True
        frame = frame.f_back
    return True  # A thread that runs a library function, for an unknown caller.
