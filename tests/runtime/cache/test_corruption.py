"""A cache entry that is not exactly as it was stored is recomputed."""

import json

import pytest

from tests.samples import seeded

pytestmark = pytest.mark.fork_server

JOBS = ["-m 'mr-map -k 1 -v 2' -r 'mr-reduce -a sum,first'", "-m 'mr-map -k 2' --map-only", "-m 'mr-map -k 2' -k 1nr"]


def corrupt_bytes(random, data, others):
    offset = random.randint(0, len(data))
    flipped = (
        data[:offset]
        + bytes(byte ^ 1 << random.randrange(8) for byte in data[offset : offset + 1])
        + data[offset + 1 :]
    )
    return random.choice([flipped, flipped, data[:offset], b"", data + b"\0", bytes(len(data)), random.choice(others)])


@seeded(2)
def test_only_corrupt_entries_are_recomputed(random, bash, tmp_path):
    (tmp_path / "in").write_text("".join(f"k{n % 7}\t{n}\n" + "short\n" * (n % 5 == 0) for n in range(100, 160)))
    job = f"mr-run -j 2 --cache c --split-size 16 --stats s --rejects bad {random.choice(JOBS)} in && cat bad"
    first = bash(job)
    assert first.status == 0
    files = {path: path.read_bytes() for path in sorted(tmp_path.glob("c/*/*/*"))}
    for path in random.sample([*files], len(files) // 3):
        others = [data for other, data in files.items() if other.name == path.name]
        path.write_bytes(corrupt_bytes(random, files[path], others))
    corrupted = {path.parent for path, data in files.items() if path.read_bytes() != data}
    assert bash(job) == first
    phase = json.loads((tmp_path / "s").read_text())["steps"][0]["phases"]["map"]
    assert phase["tasks"] - phase["cached"] == len(corrupted) > 0
