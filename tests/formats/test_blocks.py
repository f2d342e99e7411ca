import bz2
import gzip
import lzma

import pytest

from mrtools.columns.locations import format_location
from mrtools.columns.schema import ColumnReference
from mrtools.errors import JobError
from mrtools.formats import blocks as blocks_module
from mrtools.formats.blocks import LINES, read_blocks
from mrtools.formats.registry import InputConfig, make_reader
from mrtools.formats.text_splits import split_inputs
from mrtools.storage import compression
from mrtools.storage.inputs import find_inputs
from tests import model
from tests.samples import seeded


def compress_zstd(data):
    compressor = compression.create_compressor("zst")
    return compressor.compress(data) + compressor.flush()


MAX_SIGNATURE_BYTES = 10
COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, compress_zstd]


def write_inputs(directory, *contents):
    paths = [directory / f"in{number}" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    return find_inputs([*map(str, paths)])


def join_blocks(blocks):
    return b"".join(bytes(block.data[: block.size]) for block in blocks)


def make_text(random):
    tokens = [b"a", b"bcd", b"\t", b"\n", b"\n", b"\r", b"\r\n", b"\0", "é".encode(), model.BOM, b"x" * 700]
    return b"".join(random.choices(random.sample(tokens, 6), k=random.choice([0, 1, 5, 300])))


def encode_input(random, text):
    """Plain, in UTF-16, or compressed in members that may end in mid-line."""
    if random.random() < 0.2 and not text.startswith(b"\0"):  # That would be the mark of UTF-32.
        text = f"\ufeff{text.decode()}".encode(random.choice(["utf-16-le", "utf-16-be"])) if text else b""
    offset, compress = random.randint(0, len(text)), random.choice([bytes] * 4 + COMPRESSORS)
    return compress(text[:offset]) + compress(text[offset:])


@seeded(80)
def test_blocks_and_splits_give_each_line_once_and_its_location(random, tmp_path):
    texts = [make_text(random) for _ in range(random.choice([1, 2, 6]))]
    splits = write_inputs(tmp_path, *(encode_input(random, text) for text in texts))
    if random.random() < 0.6:
        splits = split_inputs(splits, LINES, random.choice([1, 7, 100, 5000]), str(tmp_path))
    found = [
        (format_location(block.origins, number), line)
        for block in read_blocks(splits, random.choice([16, 100, 4096, 1 << 20]))
        for number, line in enumerate(bytes(block.data[: block.size]).split(b"\n")[:-1])
    ]
    assert found == [
        (f"{tmp_path}/in{file}:{number}", line)
        for file, text in enumerate(texts)
        for number, line in enumerate(model.split_lines(text if b"\n" in text else text.replace(b"\r", b"\n")), 1)
    ]


@seeded(60)
def test_no_block_or_split_ends_inside_a_quoted_field(random, tmp_path):
    fields = [b"", b"a", b'5"', b'a""b', b'""', b'","', b'"\n"', b'"\n\n,"', b'""""', b'"a""\n"""', b'"\r\n""b"",c\n"']
    fields = [*random.sample(fields, 4), b'"%b"' % (b"x,y\n" * random.choice([1, 1, 1200]))]
    rows = [b",".join(random.choices(fields, k=2)) for _ in range(random.choice([1, 10, 60]))]
    text = b"".join(random.choice([b"", b"", model.BOM]) + row + random.choice([b"\n", b"\r\n"]) for row in rows)
    framing = make_reader(InputConfig("csv"), (ColumnReference("b"),)).framing
    sources = write_inputs(
        tmp_path, random.choice([bytes, bytes, gzip.compress])(b'"Two\nlines"\n\n"a\n",b\r\n' + text)
    )
    splits = split_inputs(sources, framing, random.choice([1, 9, 100, 5000, 1 << 20]), str(tmp_path))
    blocks = list(read_blocks(splits, random.choice([16, 100, 4096, 1 << 20]), framing))
    texts = [bytes(block.data[: block.size]).replace(model.BOM, b"") for block in blocks]
    assert [row for each in texts for row in model.parse_csv_rows(each)] == model.parse_csv_rows(
        text.replace(model.BOM, b"")
    )
    assert {block.header[-1] for block in blocks} == {b'"a\n",b'}


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_stream_cut_anywhere_past_its_signature_is_an_error(compress, tmp_path):
    first, second = compress(b"one\n" * 9), compress(b"two\n" * 9)
    for end in {*range(MAX_SIGNATURE_BYTES, len(first + second))} - {len(first)}:
        with pytest.raises(JobError, match=r"in0: .* (truncated|cut short|damaged|corrupt)"):
            join_blocks(read_blocks(write_inputs(tmp_path, (first + second)[:end]), 1024))


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_damaged_stream_never_gives_other_text(compress, tmp_path):
    text = b"".join(b"%d\n" % n for n in range(40))
    packed, outcomes = compress(text), set()
    for offset in range(len(packed)):
        damaged = packed[:offset] + bytes([packed[offset] ^ 4]) + packed[offset + 1 :]
        try:
            outcomes.add(join_blocks(read_blocks(write_inputs(tmp_path, packed + damaged), 1024)))
        except JobError:
            outcomes.add(None)
    assert outcomes - {text * 2} == {None}


@pytest.mark.parametrize("start", [b"BZh9 is text", b"\x1f\x8b", b"(\xb5", b"\xfd7z", b"\xff", b"\xef\xbb"])
def test_text_that_only_resembles_a_signature_is_text(start, tmp_path):
    assert join_blocks(read_blocks(write_inputs(tmp_path, start), 1024)) == start + b"\n"


@pytest.mark.parametrize("size", [16, 1 << 20])
def test_a_line_over_the_limit_is_refused(size, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks_module, "MAX_LINE_BYTES", 1000)
    fitting = b"a\n" + b"x" * 1000 + b"\n"
    assert join_blocks(read_blocks(write_inputs(tmp_path, fitting), size)) == fitting
    with pytest.raises(JobError, match=r"in0:1: the line is over"):
        join_blocks(read_blocks(write_inputs(tmp_path, b"x" * 1001 + b"\n"), size, mixes_files=False))
