"""What a reader or operator counts as it goes, and what it does with a bad record."""

from _thread import allocate_lock  # `threading` is slow to import.
from collections import Counter
from collections.abc import Callable

from mrtools.columns.batch import Batch
from mrtools.columns.rows import Rows
from mrtools.errors import JobError

ACCEPTED, REJECTED = "accepted", "rejected"


class StageCounters:
    """Thread-safe. The counts are additive, so those of several tasks can be summed and then verified."""

    def __init__(self, write_rejects: Callable[[bytes | memoryview], object] | None = None) -> None:
        self.counts: Counter[str] = Counter()
        self.attachments: list[bytes] = []
        """Small results besides a task's output. The driver gets those of the winning attempt."""
        self._write_rejects, self._lock = write_rejects, allocate_lock()

    def add_count(self, name: str, count: int) -> None:
        with self._lock:
            self.counts[name] += count

    def reject_rows(self, batch: Batch, rows: Rows, explain: Callable[[int], str]) -> Batch:
        """The batch without a selection of bad records. Without --rejects, the first of them fails the job.

        `explain` gives a row's cause and remedy, ending so that " --rejects" can follow.
        """
        if not rows:
            return batch
        if self._write_rejects is None:
            raise JobError(f"{batch.locator.format_location(rows[0])}: {explain(rows[0])} --rejects")
        with self._lock:
            self._write_rejects(batch.take(rows).get_text())
            self.counts[REJECTED] += len(rows)
        return batch.drop(rows)


def verify_some_accepted(counts: Counter[str], rejects_path: str | None) -> None:
    if counts[REJECTED] and not counts[ACCEPTED]:
        written = f"{counts[REJECTED]} written to {rejects_path}"
        raise JobError(f"every record is bad ({written}); run without --rejects to see why")


def format_rejects_notice(count: int, rejects_path: str) -> str:
    return f"{count} bad record{'s' * (count > 1)} written to {rejects_path}"
