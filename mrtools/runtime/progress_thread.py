"""The progress bar of an in-process run, whose main thread is busy with the records."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from threading import Event, Thread
from typing import Self

from mrtools.runtime.monitor.progress import ProgressBar
from mrtools.storage import cleanup
from mrtools.storage.split import Split

_INTERVAL_SECONDS = 0.2


class ProgressThread(ExitStack):
    def __init__(self, get_bytes_read: Callable[[], int], sources: Sequence[Split]) -> None:
        super().__init__()
        sizes = [source.size for source in sources]
        self._get_bytes_read = get_bytes_read
        self._total_bytes = None if None in sizes else sum(filter(None, sizes))
        self._bar, self._is_stopped = ProgressBar(), Event()
        self._thread = Thread(target=self._update_bar, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self.enter_context(cleanup.defer_action(self.stop))
        return self

    def stop(self) -> None:
        """Erases the bar."""
        if not self._is_stopped.is_set():
            self._is_stopped.set()
            self._thread.join(timeout=1)  # A write to stderr may block.
        self._bar.close()

    def _update_bar(self) -> None:
        start_time, total_bytes = time.monotonic(), self._total_bytes
        self._bar.start_phase("map", total_bytes)
        while not self._is_stopped.wait(_INTERVAL_SECONDS):
            bytes_read = self._get_bytes_read()
            if total_bytes is not None and bytes_read > total_bytes:  # The input is compressed.
                total_bytes = None
                self._bar.start_phase("map", None)
            self._bar.show_progress(bytes_read, time.monotonic() - start_time)
