import csv
import io
import json
import random
import re

import pytest

from mrtools.columns.batch import ColumnBatch
from mrtools.columns.buffers import copy_padded
from mrtools.columns.counters import StageCounters
from mrtools.columns.rows import make_rows
from mrtools.columns.schema import Column, ColumnType
from mrtools.columns.strings import StringColumn
from mrtools.config import Resources
from mrtools.formats.writers.aligned import AlignedWriter
from mrtools.formats.writers.csv import FORMULAS_ESCAPED, CsvWriter
from mrtools.formats.writers.json import JsonLinesWriter, quote_strings


def make_texts(seed, alphabet, max_length):
    generator = random.Random(seed)
    return ["".join(generator.choices(alphabet, k=generator.randint(0, max_length))) for _ in range(150)]


def make_batch(*columns):
    return ColumnBatch([StringColumn.from_values([text.encode() for text in texts]) for texts in columns])


@pytest.mark.parametrize("separator", ",;")
def test_csv_fields_are_quoted_as_the_csv_module_quotes_them(separator):
    columns = [make_texts(seed, 'aaaaaaaaaaaa ,;"\n\r', 20) for seed in range(2)]
    expected = io.StringIO()
    for row in zip(*columns, strict=True):
        csv.writer(expected, delimiter=separator).writerow(row)
        expected.seek(expected.tell() - 2)
        expected.write("\n")
    writer = CsvWriter(None, True, separator.encode(), False)
    assert bytes(writer.encode_batch(make_batch(*columns), StageCounters())).decode() == expected.getvalue()[:-1]


def test_formulas_are_escaped_and_numbers_are_not():
    texts, counters = make_texts(0, "=@+-+-1111..e,", 5), StageCounters()
    number = r"[-+](\d+\.?\d*|\.\d+)(e[-+]?\d+)?"
    is_formula = [len(text) > 1 and text[0] in "=@+-" and not re.fullmatch(number, text) for text in texts]
    output = bytes(CsvWriter(None, True, b",", True).encode_batch(make_batch(texts), counters)).decode()
    expected = [["'" * flag + text] for flag, text in zip(is_formula, texts, strict=True)]
    assert list(csv.reader(io.StringIO(output))) == expected
    assert counters.counts[FORMULAS_ESCAPED] == sum(is_formula)


def test_json_strings_are_escaped_as_the_json_module_escapes_them():
    texts = make_texts(0, 'aaaaaaaaaaaaaaaa é"\\\n\t\0\x1f\x7f', 30)
    quoted = quote_strings(make_batch(texts).get_field(0))
    assert [value.decode() for value in quoted.to_list()] == [json.dumps(text, ensure_ascii=False) for text in texts]


def test_every_spelling_of_a_number_becomes_valid_json():
    texts = make_texts(0, "0011+-.e", 4)
    writer = JsonLinesWriter((Column("n", ColumnType.DECIMAL),))
    lines = bytes(writer.encode_batch(make_batch(texts), StageCounters())).splitlines()
    for text, line in zip(texts, lines, strict=True):
        is_number = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", text)
        assert json.loads(line)["n"] == (float(text) if is_number else text or None)


def test_columns_are_padded_by_characters(tmp_path):
    writer, output = AlignedWriter(None, True), bytearray()
    encoded = writer.encode_batch(make_batch(["é", "abc", "x"], ["1", "2", ""]), StageCounters())
    writer.write_file([encoded], output.extend, Resources(1, 1 << 20, str(tmp_path)))
    assert output.decode() == "é    1\nabc  2\nx\n"


@pytest.mark.parametrize(
    ("data", "spans", "expected"),
    [
        (b'a,"b,c","d"', [(0, 1), (3, 6), (9, 10)], b'a\n"b,c"\nd\n'),
        (b'"0123456789abcdef\r"', [(1, 18), (1, 17)], b'"0123456789abcdef\r"\n0123456789abcdef\n'),
        (b'"a"b"', [(1, 4)], b'"a""b"\n'),
        (b'a,b"', [(0, 3)], b'"a,b"\n'),
        (b'"a,bc', [(1, 4)], b'"a,b"\n'),
        (b'"=a,b"', [(1, 5)], b'"\'=a,b"\n'),
    ],
)
def test_quotes_in_the_input_buffer_are_reused_only_if_they_give_the_same_bytes(data, spans, expected):
    column = StringColumn(copy_padded(data), *map(make_rows, zip(*spans, strict=True)))
    assert bytes(CsvWriter(None, True, b",", True).encode_batch(ColumnBatch([column]), StageCounters())) == expected
