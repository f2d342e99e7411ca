"""Detection of binary formats, compression, encodings and line ends."""

import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from compression import zstd

import pyarrow
import pyarrow.parquet
import pytest

from mrtools.errors import JobError
from mrtools.formats.blocks import read_blocks
from mrtools.storage import compression
from mrtools.storage.inputs import find_inputs
from mrtools.storage.pipes import FAILURE_LINE

pytestmark = pytest.mark.fork_server

TEXT = b"a\t1\na\t2\n"


@pytest.fixture
def read_input(tmp_path):
    def read_bytes(data):
        (tmp_path / "in").write_bytes(data)
        return b"".join(
            bytes(block.data[: block.size]) for block in read_blocks(find_inputs([str(tmp_path / "in")]), 1 << 20)
        )

    return read_bytes


def make_tar(tar_format):
    buffer, member = io.BytesIO(), tarfile.TarInfo("data.tsv")
    member.size = len(TEXT)
    with tarfile.open(fileobj=buffer, mode="w", format=tar_format) as archive:
        archive.addfile(member, io.BytesIO(TEXT))
    return buffer.getvalue()


def make_zip(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, TEXT)
    return buffer.getvalue()


def make_parquet(values):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"a": values}), buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("make_data", "expected"),
    [
        (lambda: make_tar(tarfile.GNU_FORMAT), "tar -xf"),
        (lambda: make_tar(tarfile.PAX_FORMAT), "tar -xf"),
        (lambda: make_zip("data.tsv"), "unzip"),
        (make_zip, "unzip"),
        (lambda: make_zip("[Content_Types].xml", "xl/workbook.xml"), "convert-to csv"),
        (lambda: make_parquet([1, 2]), "uncompressed Parquet"),
        (lambda: make_parquet([]), "uncompressed Parquet"),
        (lambda: lzma.compress(TEXT, lzma.FORMAT_ALONE, preset=0), "xz -dc"),
        (lambda: pyarrow.compress(TEXT, "lz4", asbytes=True), "lz4 -dc"),
        (lambda: "\ufeffa\n".encode("utf-32-be"), "--encoding utf-32"),
        (lambda: TEXT.replace(b"a", b"key").decode().encode("utf-16-le"), "--encoding utf-16-le"),
        (lambda: "city,cost\r\n".encode("utf-16-be"), "--encoding utf-16-be"),
    ],
)
def test_binary_format_is_rejected_with_a_remedy(read_input, compress, make_data, expected):
    with pytest.raises(JobError, match=f"in:.*{expected}"):
        read_input(compress(make_data()))


@pytest.mark.parametrize("text", [b"PK\t1\n", b"PAR1\t2\nPAR1\n", b"ORC\n", b"Obj\x01a\n", b"x" * 257 + b"ustar  \n"])
def test_text_with_a_signature_prefix_is_text(read_input, text):
    assert read_input(text) == text


def test_archive_on_a_pipe_is_rejected(bash):
    result = bash("mr-run -m cat", gzip.compress(make_tar(tarfile.GNU_FORMAT)))
    assert (result.status, result.out) == (1, FAILURE_LINE)
    assert "found a tar archive" in result.err


@pytest.mark.parametrize("encode", [bytes, gzip.compress, lambda data: data.decode().encode("utf-16")])
@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"a\rb\r\rc", b"a\nb\n\nc\n"),
        (b"a\rb\nc\n", b"a\rb\nc\n"),
        (b"a\r" * 40_000 + b"b\r\nc\n", b"a\n" * 40_000 + b"b\nc\n"),
        (b"x" * 65_535 + b"\r\nb\r\n", b"x" * 65_535 + b"\nb\n"),
        (b"x" * 65_536 + b"\rb\n", b"x" * 65_536 + b"\rb\n"),
    ],
    ids=["cr", "lf", "late_lf", "crlf_at_limit", "late_cr"],
)
def test_first_64_kib_determine_line_ends(read_input, encode, data, expected):
    assert read_input(encode(data)) == expected


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ("--csv", 'city,cost\r"Oslo",1\rOslo,2\r'),
        ("", "city\tcost\rOslo\t1\rOslo\t2"),
        ("--json", '{"city":"Oslo","cost":1}\r{"city":"Oslo","cost":2}\r'),
    ],
)
def test_cr_line_ends_in_each_format(bash, options, text):
    script = f"cat >in; mr-run --split-size 8 -m 'mr-map {options} -k city -v cost' -r mr-reduce in"
    assert bash(script, text).ok() == b"Oslo\t3\n"


def test_pipe_and_run_agree_on_field_that_starts_with_ff_fe(bash):
    script = "cat >in; mr-map -k 2 in | mr-shuffle; mr-run -m 'mr-map -k 2' in"
    assert bash(script, b"x\t\xff\xfea\ny\tb\n").ok() == b"b\t1\n\xff\xfea\t1\n" * 2


@pytest.mark.parametrize("mark", [b"\xff\xfe", b"\xfe\xff"])
@pytest.mark.parametrize("rest", [b"\n", b"a\t1\nb\0c\t1\n", b"a\t1\n" * 20_000], ids=["empty", "nul", "long"])
def test_record_that_starts_with_a_utf16_mark_is_bytes(read_input, mark, rest):
    assert read_input(mark + rest) == mark + rest


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["a", "日本", "上海", "上海\n北京\n", "\n", "上一" * 20_000], ids=len)
def test_utf16_without_ascii_is_decoded(read_input, encoding, text):
    assert read_input(f"\ufeff{text}".encode(encoding)) == text.removesuffix("\n").encode() + b"\n"


@pytest.mark.parametrize("flags", range(0, 32, 2))
def test_gzip_header_split_at_any_offset(flags):
    optional_fields = {4: b"\x06\0AB\x02\0xy", 8: b"name\0", 16: b"comment\0"}
    header = b"\x1f\x8b\x08%c\0\0\0\0\0\x03" % flags
    header += b"".join(field for flag, field in optional_fields.items() if flags & flag)
    header += zlib.crc32(header).to_bytes(4, "little")[:2] if flags & 2 else b""
    data = (header + gzip.compress(TEXT)[10:]) * 2
    for offset in range(1, len(data)):
        assert (
            b"".join(compression.decompress_chunks(iter([data[:offset], b"", data[offset:]]), "gz", "in")) == TEXT * 2
        )


def test_zstd_with_long_window(read_input):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 28})
    assert read_input(compressor.compress(TEXT) + compressor.flush()) == TEXT


@pytest.mark.parametrize(
    "head",
    [
        *(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", b"7z\xbc\xaf\x27\x1c", b"Rar!\x1a\x07", b"\x89LZO\0", b"LZIP\x01\x0c"),
        *(b"\x1f\x9d\x90", b"\xff\x06\0\0sNaPpY", b"SEQ\x06\x19org.apache.", b"Obj\x01\x04\x16avro.", b"ORC\x11\0\0"),
        *(b"ARROW1\0\0", b"SQLite format 3\0"),
    ],
)
def test_other_binary_signatures_are_rejected(read_input, head):
    with pytest.raises(JobError, match="expected lines of text, found"):
        read_input(head + b"\n")
