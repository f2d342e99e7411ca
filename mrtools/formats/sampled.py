"""`--sample`: a random part of another reader's rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import xxhash

from mrtools.columns.batch import Batch
from mrtools.columns.buffers import allocate_int32s
from mrtools.columns.counters import ACCEPTED, StageCounters
from mrtools.columns.rows import make_rows
from mrtools.config import Resources
from mrtools.formats.base import Reader
from mrtools.formats.parquet import spool_input
from mrtools.kernels.sample import RANDOM_BITS, select_sampled_rows
from mrtools.pipeline import Pipeline
from mrtools.storage.split import Split


class SampledReader(Reader):
    """Whether a row is kept depends on the seed, its number in its input, and that input's first row.

    So equal rows are drawn independently, and an input's name and compression do not matter. A task cannot know the
    number of a row in the middle of an input, so no input is cut.
    """

    def __init__(self, reader: Reader, fraction: float, seed: int) -> None:
        self._reader, self._threshold, self._seed = reader, round(fraction * 2**RANDOM_BITS), seed
        self.holds_gil = reader.holds_gil

    def read_batches(self, splits: Iterable[Split], resources: Resources, counters: StageCounters) -> Pipeline[Batch]:
        return Pipeline.of(batch for split in splits for batch in self._sample_input(split, resources, counters))

    def create_splits(self, sources: Sequence[Split], split_bytes: int, spool_directory: str) -> Iterator[Split]:
        return (spool_input(source, f"{spool_directory}/input-{number}") for number, source in enumerate(sources))

    def must_spool(self, source: Split, split_bytes: int, total_bytes: int) -> bool:
        return source.size is None

    def verify_counts(self, counts: Counter[str]) -> None:
        self._reader.verify_counts(counts)

    def _sample_input(self, source: Split, resources: Resources, counters: StageCounters) -> Iterator[Batch]:
        is_small = source.size is not None and source.size < resources.block_bytes
        seed = row_count = 0
        for batch in self._reader.read_batches([source], resources, counters).run(1 if is_small else resources.workers):
            if not row_count:
                seed = xxhash.xxh3_64_intdigest(batch.take(make_rows([0])).get_text(), self._seed)
            rows = allocate_int32s(len(batch))
            rows = rows[: select_sampled_rows(seed, row_count, self._threshold, rows)]
            row_count += len(batch)
            counters.add_count(ACCEPTED, len(batch) - len(rows))  # They are not bad records.
            if rows:
                yield batch.take(rows)
