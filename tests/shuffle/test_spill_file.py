"""A stored run gives back exactly its range of keys; a corrupted one gives a clear error, or rows it did not reach."""

import pytest

from mrtools.columns.strings import StringColumn
from mrtools.errors import JobError
from mrtools.shuffle.run import Entries, SortedChunk
from mrtools.shuffle.spill_file import ALL_KEYS, MAX_INDEX_ENTRIES, KeyRange, store_run
from mrtools.storage.scratch import ScratchFile
from tests.samples import seeded


def store_pairs(pairs, path, page_bytes, compresses):
    run = SortedChunk.sort(Entries(*map(StringColumn.from_values, zip(*pairs, strict=True))).to_run()).to_run()
    with ScratchFile(str(path)) as file:
        return store_run([run.slice(0, 50), run.slice(50, len(run))], file, page_bytes, compresses)


def read_pairs(stored, keys):
    return [
        pair
        for page in stored.open(keys).pages
        for pair in zip(page.keys.to_list(), page.values.to_list(), strict=True)
    ]


def corrupt_bytes(random, data):
    offset, size = random.randrange(len(data)), random.choice([1, 8, 500])
    return random.choice(
        [
            data[:offset],
            data[:offset] + bytes([data[offset] ^ 1 << random.randrange(8)]) + data[offset + 1 :],
            data[:offset] + bytes(size) + data[offset + size :],
            data[:offset] + random.randbytes(size) + data[offset + size :],
            data[:offset] + data[offset + size :],
        ]
    )


@seeded(6)
def test_ranges_are_exact_for_keys_longer_than_the_index_holds(random, tmp_path):
    prefix = b"p" * random.choice([0, 254, 300])
    pairs = [(prefix + b"%d" % random.randrange(300), b"%d" % index) for index in range(2000)]
    stored = store_pairs(pairs, tmp_path / "run", 400, random.random() < 0.5)
    assert len(stored.entries) < MAX_INDEX_ENTRIES
    pairs.sort(key=lambda pair: pair[0])
    for _ in range(4):
        low, high = sorted(prefix + b"%d" % random.randrange(300) for _ in range(2))
        assert read_pairs(stored, KeyRange(low, high)) == [pair for pair in pairs if low <= pair[0] < high]


@seeded(8)
def test_corruption_is_never_misread(random, tmp_path):
    pairs, path = [(b"%d" % random.randrange(500), b"%020d" % index) for index in range(400)], tmp_path / "run"
    stored, middle = store_pairs(pairs, path, 600, random.random() < 0.5), KeyRange(b"2", b"4")
    original, expected = path.read_bytes(), read_pairs(stored, middle)
    for _ in range(60):
        if (data := corrupt_bytes(random, original))[: len(original)] == original:
            continue
        path.write_bytes(data)
        with pytest.raises(JobError, match=r"checksum mismatch in spill file .* at offset \d+"):
            read_pairs(stored, ALL_KEYS)
        try:
            assert read_pairs(stored, middle) == expected
        except JobError as error:
            assert "checksum mismatch" in str(error)


def test_file_replaced_by_one_with_longer_pages_is_refused(tmp_path):
    pairs = [(b"%d" % index, b"value" * 9) for index in range(100)]
    stored = store_pairs(pairs, tmp_path / "run", 1 << 20, compresses=True)
    store_pairs(pairs, tmp_path / "other", 1 << 20, compresses=False)
    (tmp_path / "other").replace(tmp_path / "run")
    with pytest.raises(JobError, match="checksum mismatch"):
        read_pairs(stored, ALL_KEYS)
