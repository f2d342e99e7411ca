"""Converts sorted runs to frames for Spark's shuffle, routes the frames to key ranges, and converts them back.

    frame = map task number, run index, sequence number, the run's max_page_bytes; then a page

Spark guarantees no order, so the three numbers restore it. Each function holds one page at a time, and `receive_runs`
also an entry per run.
"""

import struct
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from mrtools.shuffle.pages import INDEXED_KEY_BYTES, decode_page, encode_page, read_header
from mrtools.shuffle.spill_file import IndexEntry, KeyRange, PagedRun, StoredRun
from mrtools.storage.scratch import ScratchFile

_FRAME_HEADER = struct.Struct("<IIIQ")
_DESTINATION = struct.Struct(">q")
_GOLDEN_RATIO = 0.6180339887
_LOCATION = "a page in Spark's shuffle"


def encode_frames(
    task_number: int, runs: Sequence[StoredRun], sample_count: int, key_samples: list[IndexEntry]
) -> Iterator[bytes]:
    """Yield a map task's frames, and append about `sample_count` evenly spaced keys to `key_samples`.

    The runs' own indexes are unsuitable: similar tasks index similar keys, which leaves gaps where no range can end.
    """
    if not runs:
        return
    spacing, weight = runs[-1].end / sample_count, -(-sum(run.weight for run in runs) // sample_count)
    sample_offset = spacing * ((task_number + 1) * _GOLDEN_RATIO % 1)
    for run_index, stored_run in enumerate(runs):
        for page in stored_run.read_encoded_pages():
            if sample_offset < len(page):
                run = decode_page(page.toreadonly(), _LOCATION)
                while sample_offset < len(page):
                    row = run.view.find_weight_bound(0, int(sample_offset / len(page) * run.weight)) - 1
                    key_samples.append(IndexEntry(run.get_key(row, INDEXED_KEY_BYTES), 0, weight))
                    sample_offset += spacing
            sample_offset -= len(page)
            yield _FRAME_HEADER.pack(task_number, run_index, 0, stored_run.max_page_bytes) + page


def partition_frames(frames: Iterable[bytes], range_starts: Sequence[bytes]) -> Iterator[bytes]:
    """One map task's frames, each preceded by the index of its key range."""
    frame_counts: Counter[tuple[int, int]] = Counter()
    for frame in frames:
        task_number, run_index, _, max_page_bytes = _FRAME_HEADER.unpack_from(frame)
        for destination, page in _split_page(memoryview(frame)[_FRAME_HEADER.size :], range_starts):
            header = _FRAME_HEADER.pack(task_number, run_index, frame_counts[run_index, destination], max_page_bytes)
            yield _DESTINATION.pack(destination)
            yield b"".join([header, *page])
            frame_counts[run_index, destination] += 1


def receive_runs(frames: Iterable[bytes], file: ScratchFile) -> list[PagedRun]:
    """Spool the frames of one key range to `file`, and return its runs in the order of the map tasks."""
    # Pages of a run that arrive consecutively form one extent of the file, keyed by its first sequence number.
    extents_by_run: defaultdict[tuple[int, int], dict[int, StoredRun]] = defaultdict(dict)
    expected, first_sequence = None, 0
    for frame in frames:
        task_number, run_index, sequence, max_page_bytes = _FRAME_HEADER.unpack_from(frame)
        extents = extents_by_run[task_number, run_index]
        if (task_number, run_index, sequence) != expected:
            first_sequence = sequence
            extents[first_sequence] = StoredRun(file, 0, [IndexEntry(b"", file.size, 0)], max_page_bytes)
        file.write(memoryview(frame)[_FRAME_HEADER.size :])
        extents[first_sequence] = extents[first_sequence]._replace(end=file.size)
        expected = task_number, run_index, sequence + 1
    runs = ([extent for _, extent in sorted(extents.items())] for _, extents in sorted(extents_by_run.items()))
    return [PagedRun(chain.from_iterable(extent.open().pages for extent in run), run[0].max_page_bytes) for run in runs]


def _split_page(page: memoryview, range_starts: Sequence[bytes]) -> Iterator[tuple[int, list[bytes | memoryview]]]:
    """Yield a page's buffers for each key range that `page` overlaps. It is decoded only if there may be several."""
    first_key, last_key, _ = read_header(page, _LOCATION)
    destination = bisect_right(range_starts, first_key) - 1
    if len(last_key) < INDEXED_KEY_BYTES and bisect_right(range_starts, last_key) - 1 == destination:
        yield destination, [page]
        return
    run = decode_page(page, _LOCATION)
    while run:
        destination = bisect_right(range_starts, run.get_key(0)) - 1
        high = range_starts[destination + 1] if destination + 1 < len(range_starts) else None
        head = KeyRange(high=high).filter_run(run)
        yield destination, encode_page(head, compresses=True)[0]
        run = run.slice(len(head), len(run))
