import random

import pytest

from mrtools.columns.batch import LineBatch, find_marks
from mrtools.columns.buffers import allocate_int32s, copy_padded
from mrtools.formats.blocks import LINES
from tests import model

pytestmark = pytest.mark.parametrize("seed", range(6))


def make_lines(seed, tokens):
    generator = random.Random(seed)
    if seed % 3 == 0:  # One width throughout takes another path.
        return [b"\t".join(b"x" * generator.randrange(90) for _ in range(seed + 1)) for _ in range(30)]
    return [b"".join(generator.choices(tokens, k=generator.choice([0, 1, 5, 100]))) for _ in range(60)]


def test_fields_and_widths_match_split(seed):
    lines = make_lines(seed, [b"\t", b"\t", b"a", b"\x08", b"\x0b", b"\x89"])
    batch = LineBatch.from_text(model.join_lines(lines))
    assert batch.split_first_field()[0].to_list() == [model.get_field(line, 0) for line in lines]
    for index in (0, 1, 4, 200):
        assert batch.get_field(index).to_list() == [model.get_field(line, index) for line in lines]
    widths = [line.count(b"\t") + 1 for line in lines]
    assert (list(batch.get_widths()), batch.min_width, batch.max_width) == (widths, min(widths), max(widths))
    assert list(batch.select_blank()) == [row for row, line in enumerate(lines) if not line]


def test_words_match_split(seed, kernels):
    text = model.join_lines(make_lines(seed, [b" ", b"\t", b"\r", b"\x0b", b"a", b"\x1f", b"\xa0"]))
    marks = find_marks(copy_padded(text), len(text), 9, 13, 32)
    starts, ends = allocate_int32s(len(marks)), allocate_int32s(len(marks))
    count = kernels("tokenize").split_words(marks, starts, ends)
    assert [text[starts[index] : ends[index]] for index in range(count)] == text.split()


def test_cleaning_drops_leading_marks_and_trailing_returns(seed, kernels):
    text = model.join_lines(make_lines(seed, [b"\r", model.BOM, b"\xef", b"a"]))
    data, size = LINES.clean_records(copy_padded(text), len(text))
    assert data[:size] == model.join_lines(model.split_lines(text))
    assert kernels("tokenize").scan_lines(text, len(text)) == (text.count(b"\n"), seed % 3 != 0)


def test_byte_searches_stay_within_their_range(seed, kernels):
    tokenize, text = kernels("tokenize"), model.join_lines(make_lines(seed, [b"a", b"\t"]))
    data, start, end = copy_padded(text), 3 * seed, 40 + 9 * seed
    assert tokenize.find_last_byte(data, start, end, 10) == text.rfind(b"\n", start, end)
    assert tokenize.find_first_byte(data, start, end, 10) == text.find(b"\n", start, end) % (end + 1)
    assert tokenize.has_byte_between(data, start, end, 9, 10) == bool({9, 10} & {*text[start:end]})
