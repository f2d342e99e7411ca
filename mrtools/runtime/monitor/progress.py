"""The progress bar. It appears only after DELAY_SECONDS, so a short run never imports tqdm."""

import os
from contextlib import suppress
from typing import Any
lazy from threading import RLock

lazy from tqdm import tqdm

from mrtools.storage import pipes

DELAY_SECONDS = 1.0
_DEFAULT_COLUMNS, _DEFAULT_ROWS = 80, 24


class ProgressBar:
    def __init__(self) -> None:
        self._bar: Any = None
        self._label = ""
        self._total_bytes: int | None = None

    def start_phase(self, label: str, total_bytes: int | None) -> None:
        self.close()
        self._label, self._total_bytes = label, total_bytes

    def show_progress(self, bytes_done: int, elapsed_seconds: float) -> None:
        if elapsed_seconds < DELAY_SECONDS or _is_background_process():
            return
        with suppress(OSError):  # A closed stderr must not fail the job.
            if self._bar is None:
                self._bar = _create_bar(self._label, self._total_bytes, bytes_done)
            self._bar.ncols = _get_bar_width()
            self._bar.update(bytes_done - self._bar.n)

    def clear_for_output(self) -> None:
        """Erase the bar if stdout is a terminal. The next `show_progress` redraws it."""
        if self._bar is not None and os.isatty(pipes.get_stdout_fd()):
            with suppress(OSError):
                self._bar.clear()

    def close(self) -> None:
        bar, self._bar = self._bar, None
        if bar is not None:
            with suppress(OSError, RuntimeError):  # A signal handler may have interrupted a write.
                bar.close()


def _create_bar(label: str, total_bytes: int | None, bytes_done: int) -> Any:
    # A subclass, since a host program may use tqdm too. It starts no thread, as the driver forks.
    bar_class: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
    bar_class.set_lock(RLock())  # The default lock imports multiprocessing.
    return bar_class(
        desc=label,
        total=total_bytes,
        initial=bytes_done,
        unit="B",
        unit_scale=True,
        leave=False,
        miniters=0,
        smoothing=0,
        ncols=_get_bar_width(),
        nrows=_DEFAULT_ROWS,
    )


def _get_bar_width() -> int:
    """One less than the terminal's width, so that the line never wraps. Some terminals report a width of 0."""
    with suppress(OSError):
        return (os.get_terminal_size(2).columns or _DEFAULT_COLUMNS) - 1
    return _DEFAULT_COLUMNS - 1


def _is_background_process() -> bool:
    with suppress(OSError):
        return os.tcgetpgrp(2) != os.getpgrp()
    return False
