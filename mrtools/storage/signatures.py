"""Recognition of archives and other binary formats, which must not be read as lines of text."""

import re
lazy import shlex

from mrtools.errors import JobError

# The magic number is followed by a Thrift struct whose first field is an i32: a page header or the footer.
PARQUET_SIGNATURE = b"PAR1\x15"
_EXPORT = "export its rows as CSV, TSV or JSON Lines"
# By signature: the format and the remedy. Each signature includes bytes that text does not contain.
_FORMATS = {
    rb".{257}ustar(?:\x0000|  \0)": ("a tar archive", "extract it with: tar -xf {path}"),
    rb"PK\x03\x04.{22}.{4}(?:\[Content_Types\]\.xml|_rels/|docProps/|xl/|mimetype)": (
        "a spreadsheet or other office document",
        "convert it with: soffice --headless --convert-to csv {path}",
    ),
    rb"PK(?:\x03\x04|\x05\x06|\x07\x08)": ("a zip archive", "extract it with: unzip {path}"),
    rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1": (
        "an .xls spreadsheet or other OLE document",
        "convert it with: soffice --headless --convert-to csv {path}",
    ),
    rb"7z\xbc\xaf\x27\x1c": ("a 7z archive", "extract it with: 7z x {path}"),
    rb"Rar!\x1a\x07": ("a RAR archive", "extract it with: unrar x {path}"),
    rb"\x04\x22\x4d\x18": ("LZ4 data", "decompress it with: lz4 -dc {path}"),
    rb"\x89LZO\0": ("LZO data", "decompress it with: lzop -dc {path}"),
    rb"LZIP\x01[\x0c-\x1d]": ("lzip data", "decompress it with: lzip -dc {path}"),
    rb"\x5d\0\0..(?:\xff{8}|.{5}\0{3})": ("LZMA data", "decompress it with: xz -dc {path}"),
    rb"\x1f\x9d[\x89-\x90]": ("compress(1) data", "decompress it with: gzip -dc {path}"),
    rb"\xff\x06\0\0sNaPpY": ("Snappy data", "decompress it with: snzip -dc {path}"),
    rb"SEQ\x06.org\.apache\.": ("a Hadoop SequenceFile", "convert it with: hadoop fs -text {path}"),
    rb"Obj\x01.{2,3}avro\.": ("an Avro file", _EXPORT),
    rb"ORC.\0\0": ("an ORC file", _EXPORT),
    rb"ARROW1\0\0": ("an Arrow file", _EXPORT),
    rb"SQLite format 3\0": ("an SQLite database", "export a table with: sqlite3 -csv -header {path} 'SELECT ...'"),
}
# The first bytes of every signature but tar's. Few texts match, so the regular expressions are rarely compiled.
_PREFIXES = (
    *(b"PAR1", b"PK", b"\xd0\xcf", b"7z", b"Rar!", b"\x04\x22", b"\x89LZO", b"LZIP", b"\x5d\0", b"\x1f\x9d"),
    *(b"\xff\x06", b"SEQ", b"Obj", b"ORC", b"ARROW1", b"SQLite"),
)
_TAR_MAGIC_OFFSET = 257


def is_parquet(head: bytes) -> bool:
    return head.startswith(PARQUET_SIGNATURE)


def has_binary_prefix(head: bytes) -> bool:
    return head.startswith(_PREFIXES) or head.startswith(b"ustar", _TAR_MAGIC_OFFSET)


def reject_binary_format(head: bytes, name: str) -> None:
    """Fail if `head`, the first bytes of the input `name`, has the signature of a binary format."""
    if not has_binary_prefix(head):
        return
    if is_parquet(head):
        description = "a Parquet file"
        remedy = "to read it as a table, give only uncompressed Parquet inputs; on a pipe, also use a name or --to"
    elif signature := next((each for each in _FORMATS if re.match(each, head, re.DOTALL)), None):
        description, remedy = _FORMATS[signature]
    else:
        return
    file_name = "FILE" if name == "-" else name
    remedy = remedy.format(path=shlex.quote(file_name))
    raise JobError(f"{name}: expected lines of text, found {description}; {remedy}")
