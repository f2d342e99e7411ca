import random
import re

import pytest

from mrtools.columns.buffers import copy_padded
from mrtools.columns.locations import UNKNOWN_LOCATION
from mrtools.columns.rows import NO_ROWS
from mrtools.columns.strings import StringColumn
from mrtools.formats.csv_dialect import CsvDialect
from mrtools.formats.dialects import BlankDialect, Dialect
from mrtools.formats.header import Header
from mrtools.formats.repeated_header import RepeatedHeaderFinder
from tests import model

pytestmark = pytest.mark.parametrize("seed", range(4))


def make_lines(seed, tokens):
    generator = random.Random(seed)
    return ["".join(generator.choices(tokens, k=generator.choice([0, 1, 3, 90]))).encode() for _ in range(100)]


def split_lines(dialect, lines, max_width=3):
    text = model.join_lines(lines)
    return dialect.split_records(copy_padded(text + b" \n"), len(text), len(lines), UNKNOWN_LOCATION, max_width)


def test_words_match_split(seed):
    lines = make_lines(seed, " \tab\0")
    records = split_lines(BlankDialect(), lines)
    assert records.get_field(2).to_list() == [b"".join(line.split()[2:3]) for line in lines]
    assert list(records.get_widths()) == [min(3, len(line.split())) for line in lines]
    assert records.get_bare_lines().to_list() == lines


def test_a_multibyte_separator_matches_split(seed):
    lines = make_lines(seed, "§§çaЧ")  # All but `a` end in the same byte.
    records = split_lines(Dialect("§"), lines)
    for index in range(3):
        assert records.get_field(index).to_list() == [b"".join(line.split("§".encode())[index:][:1]) for line in lines]


def test_empty_fields_match_a_pattern(seed):
    lines = make_lines(seed, [",", " ", '""', '"'])
    rows = CsvDialect(",").select_empty(StringColumn.from_values(lines), allows_spaces=True)
    assert list(rows) == [row for row, line in enumerate(lines) if re.fullmatch(rb'(?: *+(?:"" *+)?,)*', line + b",")]


def test_header_copies_are_found_at_any_offset(seed):
    generator, dialect = random.Random(seed), CsvDialect(",")
    copies, others = [b"id,city", b'"ID","City"', b"id,city\r"], [b"1,city", b"-2,Kansas City", b"x" * 300 + b",grid"]
    lines = generator.choices(copies + others, k=60)
    finder = RepeatedHeaderFinder(Header(b"id,city", dialect), (), dialect, ["city"], drops_all=False)
    records = split_lines(dialect, lines)
    rows = finder.select_headers(records, records.get_bare_lines(), NO_ROWS)
    assert list(rows) == [row for row, line in enumerate(lines) if line in copies]
