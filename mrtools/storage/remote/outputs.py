"""Remote output files and work directories."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial

from mrtools.storage import cleanup
from mrtools.storage.interfaces import WriteFunction
from mrtools.storage.remote.connections import resolve_url
from mrtools.storage.remote.errors import translate_store_errors
from mrtools.storage.remote.stores import STAGING_PREFIX


@contextmanager
def translate_write_errors(url: str, file: AbstractContextManager[WriteFunction]) -> Iterator[WriteFunction]:
    """Translate the errors of `file`, but not those of the block."""

    def write(data: bytes | memoryview) -> None:
        with translate_store_errors(url):
            write_raw(data)

    with ExitStack() as stack:
        with translate_store_errors(url):
            write_raw = stack.enter_context(file)
        yield write
        with translate_store_errors(url):
            stack.close()


@contextmanager
def stage_remote_file(url: str) -> Iterator[WriteFunction]:
    with translate_store_errors(url):
        store, path = resolve_url(url)
        if url.endswith("/") or store.is_directory(path):
            raise IsADirectoryError
        store.check_bucket(path)
    with translate_write_errors(url, store.create_file(path)) as write:
        yield write


def open_staging_file(url: str) -> AbstractContextManager[WriteFunction]:
    """Write a file in a work directory, where it need not appear atomically."""
    with translate_store_errors(url):
        store, path = resolve_url(url)
    return translate_write_errors(url, store.create_staging_file(path))


@contextmanager
def open_work_directory(url: str) -> Iterator[str]:
    """Create a directory that is removed when the block ends."""
    with cleanup.defer_action(partial(remove_path, url)):
        make_directory(url)
        yield url


def make_directory(url: str) -> None:
    with translate_store_errors(url.partition(STAGING_PREFIX)[0]):
        store, path = resolve_url(url)
        store.make_directory(path)


def remove_path(url: str) -> None:
    """Remove a file or a tree that this job created. An unreachable store has already caused an error."""
    with suppress(Exception):
        store, path = resolve_url(url)
        store.remove_path(path)
