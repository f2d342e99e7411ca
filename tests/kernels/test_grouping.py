import random

import pytest

from mrtools.columns.strings import StringColumn
from mrtools.config import Resources
from mrtools.shuffle import key_grouping
from mrtools.shuffle.run import Entries, SortedChunk
from tests.kernels.samples import make_strings


@pytest.mark.parametrize("is_key_in_text", [False, True])
@pytest.mark.parametrize("max_value_length", [0, 40])
def test_grouped_run_has_the_text_of_a_stable_sort(monkeypatch, is_key_in_text, max_value_length):
    monkeypatch.setattr(key_grouping, "_MAX_ENTRY_TEXT_BYTES", 60)
    generator = random.Random(max_value_length)
    keys = generator.choices(make_strings(4, 12, b"\0ab\xff"), k=300)
    values = [
        b"\t" + generator.randbytes(generator.randint(0, max_value_length)).replace(b"\n", b"") + b"\n" for _ in keys
    ]
    groupers = [key_grouping.KeyGrouper(Resources(1, 1 << 24, "")) for _ in range(2)]  # As on two threads.
    blocks = []
    for index, start in enumerate(range(0, 300, 75)):
        columns = [StringColumn.from_values(column[start : start + 75]) for column in (keys, values)]
        blocks.append(groupers[index % 2].group_values(Entries(*columns, is_key_in_text)))
    run = key_grouping.build_grouped_run(blocks)
    assert len({*keys}) < len(run) < len(keys)
    ordered = sorted(zip(keys, values, strict=True), key=lambda pair: pair[0])
    assert SortedChunk(run).get_text().get_bytes() == b"".join(key * is_key_in_text + value for key, value in ordered)
