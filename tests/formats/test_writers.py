import csv
import datetime
import io
import json
import pickle
import random
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mrtools.columns.batch import ColumnBatch, LineBatch
from mrtools.columns.counters import StageCounters
from mrtools.columns.schema import Column, ColumnType
from mrtools.columns.strings import StringColumn
from mrtools.config import Resources
from mrtools.errors import JobError, UsageError
from mrtools.formats.writers import make_writer, parquet

RESOURCES = Resources(1, 1 << 20, "/tmp")
TEXT_SCHEMA = (Column("a"), Column('b "x", y'), Column("c"))


def make_batch(rows):
    columns = zip(*rows, strict=True)
    return ColumnBatch(
        [StringColumn.from_values([text.encode(errors="surrogateescape") for text in texts]) for texts in columns]
    )


def write_batches(writer, batches, chunk_bytes=1 << 20):
    writer, output = pickle.loads(pickle.dumps(writer)), bytearray()
    encoded = b"".join(writer.encode_batch(batch, StageCounters()) for batch in batches)
    chunks = (encoded[start : start + chunk_bytes] for start in range(0, len(encoded), chunk_bytes))
    writer.write_file(chunks, output.extend, RESOURCES)
    return bytes(output)


def write_rows(format_name, schema, rows, **options):
    return write_batches(make_writer(format_name, schema, **options), [make_batch(rows)] if rows else [])


def make_awkward_rows(seed, row_count):
    generator = random.Random(seed)
    tokens = ["a", "007", " ", ",", '"', "\n", "\r\n", "\t", "\\", "é", "語", "\x01", "\ufeff", "long text " * 9]
    return [["".join(generator.choices(tokens, k=generator.randint(0, 3))) for _ in range(3)] for _ in range(row_count)]


@pytest.mark.parametrize("format_name", ["csv", "jsonl", "json", "parquet"])
def test_other_programs_read_awkward_text(format_name, tmp_path):
    rows, names = make_awkward_rows(1, 300), [column.name for column in TEXT_SCHEMA]
    batches = [make_batch(rows[:1]), make_batch(rows[1:])]
    output = write_batches(make_writer(format_name, TEXT_SCHEMA), batches, chunk_bytes=101)
    if format_name == "csv":
        assert list(csv.reader(io.StringIO(output.decode(), newline=""))) == [names, *rows]
    else:
        parse = {
            "jsonl": lambda: [*map(json.loads, output.split(b"\n")[:-1])],
            "json": lambda: json.loads(output),
            "parquet": lambda: pq.read_table(pa.BufferReader(output)).to_pylist(),
        }[format_name]
        assert parse() == [dict(zip(names, row, strict=True)) for row in rows]
    (path := tmp_path / f"table.{format_name}").write_bytes(output)
    assert [[value or "" for value in row] for row in duckdb.sql(f"from '{path}'").fetchall()] == rows


@pytest.mark.parametrize(
    ("format_name", "expected"),
    [("csv", b"a\n"), ("tsv", b"a\n"), ("table", b"a\n"), ("jsonl", b""), ("json", b"[]\n")],
)
def test_a_table_without_rows(format_name, expected):
    assert write_rows(format_name, (Column("a"),), []) == expected


def test_an_empty_parquet_file_has_the_schema():
    assert pq.read_table(pa.BufferReader(write_rows("parquet", (Column("a"),), []))).schema.names == ["a"]


def test_bare_records_keep_their_widths_in_csv():
    batch = LineBatch.from_text(b"a,b\t1\n\nc\n=x\t\ty\n")
    output = write_batches(make_writer("csv", None, escapes_formulas=True), [batch])
    assert output == b'"a,b",1\n""\nc\n\'=x,,y\n'


def test_only_text_from_other_formats_is_escaped_as_a_formula():
    schema = (Column("=a", ColumnType.CSV_TEXT), Column("=b"))
    writer, counters = make_writer("csv", schema, escapes_formulas=True), StageCounters()
    assert writer.header + writer.encode_batch(make_batch([["=1", "=2"]]), counters) == b"=a,'=b\n=1,'=2\n"
    assert writer.format_notices(counters.counts)[0].startswith("2 fields")


def test_tsv_escapes_only_tab_lf_and_cr():
    assert write_rows("tsv", TEXT_SCHEMA, [["a\tb", "c\r\n", "C:\\x"]], has_header=False) == b"a\\tb\tc\\r\\n\tC:\\x\n"


def test_aligned_table_measures_terminal_cells_and_right_aligns_numbers():
    schema = (Column("city"), Column("n", ColumnType.INTEGER), Column("note"))
    output = write_rows("table", schema, [["東京都", "5", "\x1b[0m"], ["e\u0301", "100", ""]])
    assert output.decode().splitlines() == ["city      n  note", "東京都    5  \\x1b[0m", "e\u0301       100"]


TYPED_COLUMNS = [
    (Column("v", ColumnType.INTEGER), "3", "3", 3),
    (Column("v", ColumnType.DECIMAL), "-0.25", "-0.25", Decimal("-0.25")),
    (Column("v", ColumnType.DOUBLE), "1e-30", "1e-30", 1e-30),
    (Column("v", ColumnType.JSON), "[1,\n 2]", "[1,2]", "[1,\n 2]"),
    (Column("v", ColumnType.JSON, pa.string()), '"a\\n"', '"a\\n"', "a\n"),
    (Column("v", ColumnType.JSON, pa.int64()), "7", "7", 7),
    (Column("v", ColumnType.ARROW, pa.bool_()), "true", "true", True),
    (Column("v", ColumnType.ARROW, pa.string()), "007", '"007"', "007"),
    (Column("v", ColumnType.ARROW, pa.decimal128(5, 2)), "1.10", "1.10", Decimal("1.10")),
    (Column("v", ColumnType.ARROW, pa.date32()), "2026-03-01", '"2026-03-01"', datetime.date(2026, 3, 1)),
    (Column("v", ColumnType.ARROW, pa.time32("ms")), "09:05:00", '"09:05:00"', datetime.time(9, 5)),
    (Column("v", ColumnType.ARROW, pa.list_(pa.int8())), "[1,null]", "[1,null]", [1, None]),
]


@pytest.mark.parametrize(("column", "text", "expected_json", "expected_value"), TYPED_COLUMNS)
def test_values_keep_their_types_and_empty_is_null(column, text, expected_json, expected_value):
    rows = [[text], [""]]
    assert write_rows("jsonl", (column,), rows).decode() == f'{{"v":{expected_json}}}\n{{"v":null}}\n'
    table = pq.read_table(pa.BufferReader(write_rows("parquet", (column,), rows)))
    assert table.column(0).to_pylist() == [expected_value, None]


@pytest.mark.parametrize(
    ("column_type", "text"),
    [
        *((ColumnType.DECIMAL, text) for text in ("1e20", "1" * 21, "0." + "1" * 19, str(2**128 + 5), "1e200")),
        *((ColumnType.DECIMAL, str(value)) for value in (35 * 10**19, 10**30, -(10**30), 2**110)),
        (ColumnType.INTEGER, str(2**63)),
        (ColumnType.DOUBLE, "1e400"),
    ],
)
def test_a_number_that_does_not_fit_parquet_is_an_error(column_type, text):
    with pytest.raises(JobError, match=f'"{text}" of column "n" does not fit'):
        write_rows("parquet", (Column("n", column_type),), [["1"], ["2"], [text], ["3"]])


@pytest.mark.parametrize("format_name", ["jsonl", "parquet"])
def test_typed_formats_need_distinct_names_and_utf_8(format_name):
    with pytest.raises(UsageError, match="--header"):
        make_writer(format_name, None)
    with pytest.raises(UsageError, match='2 columns named "a"'):
        make_writer(format_name, (Column("a"), Column("a")))
    with pytest.raises(JobError, match=r'"caf\\xe9" of column "a" is not UTF-8.*--encoding'):
        write_rows(format_name, (Column("a"),), [["é"], ["caf\udce9"]])


@pytest.mark.parametrize("format_name", ["csv", "tsv", "jsonl", "parquet", "table"])
def test_a_record_of_the_wrong_width_is_an_error(format_name):
    with pytest.raises(JobError, match=r"3 column names, but the record .* has 2 fields.*--header"):
        write_batches(make_writer(format_name, TEXT_SCHEMA), [LineBatch.from_text(b"a\tb\tc\nd\te\n")])


def test_parquet_bytes_do_not_depend_on_batches(monkeypatch):
    monkeypatch.setattr(parquet, "ROW_GROUP_BYTES", 5000)
    rows, writer = make_awkward_rows(2, 400), make_writer("parquet", TEXT_SCHEMA)
    whole = write_batches(writer, [make_batch(rows)])
    assert write_batches(writer, [make_batch(rows[start : start + 7]) for start in range(0, 400, 7)]) == whole
    assert pq.ParquetFile(pa.BufferReader(whole)).num_row_groups > 3


def test_a_failed_parquet_file_has_no_footer():
    def fail_after_one_batch():
        yield writer.encode_batch(make_batch([["a", "b", "c"]]), StageCounters())
        raise JobError("task failed")

    writer, output = make_writer("parquet", TEXT_SCHEMA), bytearray()
    with pytest.raises(JobError, match="task failed"):
        writer.write_file(fail_after_one_batch(), output.extend, RESOURCES)
    assert not output[4:].endswith(b"PAR1")
