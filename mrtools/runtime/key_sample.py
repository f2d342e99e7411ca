"""Samples of a map task's keys: for the key ranges of a Python reducer, and for the report's hot keys."""

from collections import Counter

from mrtools.columns.batch import Batch
from mrtools.columns.rows import make_rows, make_sequence
from mrtools.columns.sort_keys import SortKey
from mrtools.columns.strings import join_fields
from mrtools.shuffle.pages import INDEXED_KEY_BYTES

_MAX_SAMPLE_SIZE = 512
# Fibonacci hashing gives offsets with no period to match the data's.
_HASH_MULTIPLIER = 0x9E3779B97F4A7C15
_HOT_KEY_SAMPLE_SIZE, _MAX_HOT_KEYS, _MAX_HOT_KEY_BYTES = 8192, 100, 200


class KeySampler:
    """One record from each stretch of `stride` records; the stride doubles whenever the sample is full.

    The sample depends only on the sequence of the records. The spill files' indexes would not do: they vary with -S.
    """

    def __init__(self, key: SortKey) -> None:
        self._key, self._record_count, self._level = key, 0, 0
        self._keys_by_index: dict[int, bytes] = {}

    def add_batch(self, batch: Batch) -> None:
        start, stop = self._record_count, self._record_count + len(batch)
        self._record_count = stop
        while stop >> self._level > _MAX_SAMPLE_SIZE:
            self._level += 1
            self._keys_by_index = {
                index: key
                for index, key in self._keys_by_index.items()
                if index == _choose_record(index >> self._level, self._level)
            }
        strata = range(start >> self._level, (stop >> self._level) + 1)
        indexes = [index for stratum in strata if start <= (index := _choose_record(stratum, self._level)) < stop]
        if indexes:
            keys = self._key.encode(batch.take(make_rows([index - start for index in indexes])))
            self._keys_by_index |= {index: keys[row][:INDEXED_KEY_BYTES] for row, index in enumerate(indexes)}

    def compute_weights(self, has_combiner: bool) -> dict[bytes, int]:
        """The estimated number of reducer input records per sampled key."""
        # A combiner leaves about one record of a key, however frequent it is.
        counts = Counter(self._keys_by_index.values())
        return {key: (1 if has_combiner else count) << self._level for key, count in counts.items()}


def _choose_record(stratum: int, level: int) -> int:
    """The index of the sampled one among 2**`level` records. It is also the choice of the half that it is in."""
    for lower_level in range(level, 0, -1):
        stratum = 2 * stratum + ((64 * stratum + lower_level) ** 2 * _HASH_MULTIPLIER >> 63 & 1)
    return stratum


def count_hot_keys(batch: Batch, fields: list[int], hot_keys: Counter[bytes]) -> None:
    """Add a batch's most frequent keys to `hot_keys`. A large batch is sampled, so the totals are estimates."""
    stride = len(batch) // _HOT_KEY_SAMPLE_SIZE | 1
    sample = batch.take(make_sequence(-(-len(batch) // stride), 0, stride))
    if fields:
        lines = join_fields([*map(sample.get_field, fields)], b"\n").get_bytes().tobytes()
        counts = Counter(lines.split(b"\n")[:-1])
    else:
        counts = Counter({b"": len(sample)})
    for key, count in counts.most_common(_MAX_HOT_KEYS // 5):
        hot_keys[key[:_MAX_HOT_KEY_BYTES]] += count * stride
    for key, _ in hot_keys.most_common()[_MAX_HOT_KEYS:]:
        del hot_keys[key]
