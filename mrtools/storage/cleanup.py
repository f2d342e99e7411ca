"""Clean-up actions that also run when a signal terminates the process.

A command's signal handler runs the pending actions itself. It raises nothing, so user code cannot swallow a signal.
An action must import nothing: the signal may have interrupted that same import.
"""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from threading import get_ident

TERMINATION_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# A process that was just killed may still finish creating a file.
_MAX_REMOVAL_PASSES = 3

# Set by a command's entry point. In a library's host program, other threads may be running unrelated jobs.
all_threads_share_job = False
# The action and its thread's identifier, by a unique key, in order of registration.
_pending_actions: dict[object, tuple[Callable[[], object], int]] = {}
os.register_at_fork(after_in_child=_pending_actions.clear)


@contextmanager
def defer_action(action: Callable[[], object]) -> Iterator[None]:
    """Run `action` when the block ends or a signal terminates the process. It may run twice."""
    key = object()
    _pending_actions[key] = action, get_ident()
    try:
        yield
    except Exception:
        # An exception does not unwind suspended generators, whose workers must exit before their files are removed.
        keys = list(_pending_actions)
        if key in keys:
            _run_actions(keys[keys.index(key) + 1 :], None if all_threads_share_job else get_ident())
        raise
    finally:
        try:
            action()
        finally:
            _pending_actions.pop(key, None)


def run_pending_actions() -> None:
    """Run every pending action, latest first."""
    while _pending_actions:
        _run_actions(list(_pending_actions), None)


def _run_actions(keys: list[object], thread_id: int | None) -> None:
    for key in reversed(keys):
        # The entry stays registered while it runs, so that a signal handler runs it again.
        if (entry := _pending_actions.get(key)) and thread_id in (None, entry[1]):
            with suppress(Exception):
                entry[0]()
            _pending_actions.pop(key, None)


def defer_tree_removal(path: str) -> AbstractContextManager[None]:
    """Remove the directory `path` when the block ends or a signal terminates the process."""
    return defer_action(partial(remove_path, path))


def remove_path(path: str) -> None:
    """Remove a file or a tree that this job created, ignoring errors. Symbolic links are not followed."""
    for _ in range(_MAX_REMOVAL_PASSES):
        try:
            os.unlink(path)
        except IsADirectoryError:
            with suppress(OSError):
                _remove_tree(path)
        except OSError:
            return


def _remove_tree(root: str) -> None:
    """Not `shutil.rmtree`: importing shutil loads every compression library, and an action cannot import lazily."""
    _grant_access(root)
    for _, directories, files, parent_fd in os.fwalk(root):
        for name in files + directories:  # `directories` includes symbolic links to directories.
            with suppress(OSError):
                try:
                    os.unlink(name, dir_fd=parent_fd)
                except IsADirectoryError:
                    _grant_access(name, parent_fd)
    for _, directories, _, parent_fd in os.fwalk(root, topdown=False):
        for name in directories:
            with suppress(OSError):
                os.rmdir(name, dir_fd=parent_fd)
    os.rmdir(root)


def _grant_access(directory: str, parent_fd: int | None = None) -> None:
    """A user's program may leave a directory without read, write or search permission."""
    if not os.access(directory, os.R_OK | os.W_OK | os.X_OK, dir_fd=parent_fd):
        with suppress(OSError, ValueError, NotImplementedError):
            os.chmod(directory, 0o700, dir_fd=parent_fd, follow_symlinks=False)
