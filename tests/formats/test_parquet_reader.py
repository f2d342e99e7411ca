import io
import os
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from random import Random
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mrtools.columns.counters import StageCounters
from mrtools.columns.decimals import DecimalColumn
from mrtools.columns.schema import ColumnReference
from mrtools.config import MAX_BLOCK_BYTES, Resources
from mrtools.errors import JobError, UsageError
from mrtools.formats import parquet_file
from mrtools.formats.arrow_text import format_array
from mrtools.formats.parquet import ParquetReader, is_parquet_input
from mrtools.formats.writers.parquet import ParquetWriter
from mrtools.storage.source import peek_input
from mrtools.storage.split import Split
from tests.formats.reading import make_reader, read_table, write_inputs
from tests.samples import seeded

NESTED = pa.table(
    {
        "id": [1, 2, 3],
        "user": [{"name": 'a"\t', "home": {"city": "Oslo"}}, None, {"name": None, "home": None}],
        "items": [[{"sku": "x"}, {"sku": "y"}], [], None],
        "tags": pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int32())),
    }
)


def encode_table(table, **options):
    pq.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read_files(names, *files, **options):
        return read_table(make_reader(ParquetReader, names), write_inputs(tmp_path, *files), tmp_path, **options)

    return read_files


@pytest.mark.parametrize(
    ("arrow_type", "texts_by_value"),
    [
        (pa.int64(), {0: "0", -(2**63): "-9223372036854775808", 2**63 - 1: "9223372036854775807"}),
        (pa.int8(), {-7: "-7"}),
        (pa.uint64(), {2**64 - 1: "18446744073709551615"}),
        (pa.bool_(), {True: "true", False: "false"}),
        (pa.float64(), {0.1: "0.1", -5.0: "-5", 0.1 + 0.2: "0.30000000000000004", 1e300: "1e+300", -0.0: "-0"}),
        (pa.float64(), {float("inf"): "inf"}),
        (pa.float32(), {0.1: "0.1"}),
        (pa.decimal128(9, 2), {Decimal("1.10"): "1.10", Decimal("-0.05"): "-0.05"}),
        (pa.decimal128(38, 18), {Decimal(0): "0." + "0" * 18, Decimal("-1e19"): "-1" + "0" * 19 + "." + "0" * 18}),
        (pa.string(), {"é\t\n": "é\t\n", "007": "007"}),
        (pa.large_string(), {"a": "a"}),
        (pa.dictionary(pa.int8(), pa.string()), {"a": "a", "b": "b"}),
        (pa.binary(), {b"\xff\0": "\udcff\0"}),
        (pa.date32(), {date(1969, 12, 31): "1969-12-31"}),
        (pa.time64("us"), {time(9, 5): "09:05:00.000000"}),
        (pa.timestamp("ms"), {datetime(1, 1, 1): "0001-01-01T00:00:00", -1: "1969-12-31T23:59:59.999"}),
        (pa.timestamp("ns", "Asia/Tokyo"), {1_500_000_010: "1970-01-01T00:00:01.50000001+00:00"}),
        (pa.list_(pa.float64()), {(1.5, None): "[1.5,null]", (): "[]"}),
        (pa.json_(), {'{"a": 1}': '{"a": 1}'}),
    ],
    ids=str,
)
def test_text_form_is_written_back_as_the_same_value(read, tmp_path, arrow_type, texts_by_value):
    array = pa.array([None, *texts_by_value, None], arrow_type)
    table = read(["v"], encode_table(pa.table({"v": array})))
    assert table.rows == [(text,) for text in ("", *texts_by_value.values(), "")]
    writer = ParquetWriter(
        make_reader(ParquetReader, []).read_schema(write_inputs(tmp_path, encode_table(pa.table({"v": array})))[0])
    )
    encoded = [writer.encode_batch(batch, StageCounters()) for batch in table.batches]
    writer.write_file(encoded, (file := io.BytesIO()).write, Resources(1, 1 << 28, str(tmp_path)))
    assert pq.read_table(file)["v"].combine_chunks().cast(arrow_type) == array


@pytest.mark.parametrize(
    ("array", "text"),
    [
        (pa.array([UUID(int=0xAB).bytes], pa.uuid()), "00000000-0000-0000-0000-0000000000ab"),
        (pa.array([timedelta(seconds=2)], pa.duration("ms")), "2000"),
        (pa.array([None]), ""),
        (pa.array([[float("nan")]]), '["nan"]'),
        (pa.array([[1, 2]], pa.list_(pa.int8(), 2)), "[1,2]"),
        (pa.array([[[], None, ["a"]]], pa.large_list(pa.list_(pa.string()))), '[[],null,["a"]]'),
        (pa.array([{"d": date(2026, 3, 1), "n": Decimal("1.50")}]), '{"d":"2026-03-01","n":1.50}'),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_text_forms_of_rare_types(read, array, text):
    assert read(["v"], encode_table(pa.table({"v": array}))).rows == [(text,)]


def test_int96_timestamp_does_not_overflow(read):
    table = pa.table({"v": [datetime(9999, 12, 31, tzinfo=UTC)]})
    data = encode_table(table, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(["v"], data).rows == [("9999-12-31T00:00:00",)]


def test_dotted_paths_reach_nested_members(read):
    names = ["user.home.city", "user.name", "items.1.sku", "tags.k", "user.home", "ID"]
    assert read(names, encode_table(NESTED)).rows == [
        ("Oslo", 'a"\t', "y", "1", '{"city":"Oslo"}', "1"),
        ("", "", "", "", "", "2"),
        ("", "", "", "", "", "3"),
    ]


def test_lines_and_row_objects_have_all_columns(read):
    table = read([], encode_table(NESTED))
    assert table.lines[1:] == [b"2\t\t[]\t", b'3\t{"name":null,"home":null}\t\t{}']
    batch = table.batches[0].drop(memoryview(bytearray(4)).cast("i"))
    assert next(iter(batch.read_field_lists())) == ["2", "", "[]", ""]
    assert batch.read_row_objects(StageCounters())[1][0] == {"id": 2, "user": None, "items": [], "tags": None}
    assert batch.locator.format_location(1) == "in0: row 3"


def test_each_file_resolves_names_by_its_own_schema(read):
    files = [encode_table(pa.table(columns)) for columns in ({"a": [1], "b": [2]}, {"b": ["x"], "c": [0], "a": [3.5]})]
    assert read(["a", "b"], *files).rows == [("1", "2"), ("3.5", "x")]


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (
            "user.nam",
            r'in0: no column has the name "user.nam"; the columns are "id", "user", .*did you mean "user.name"',
        ),
        ("items.0.price", 'in0: no column has the name "items.0.price"'),
        (ColumnReference(position=4), "in0: the table has no field 5"),
    ],
)
def test_unknown_column_error_lists_the_columns(read, reference, message):
    with pytest.raises(JobError, match=message):
        read([reference], encode_table(NESTED))


def test_number_that_could_mean_two_columns_is_a_usage_error(read):
    data = encode_table(pa.table({"2": ["a"], "2020": ["b"]}))
    assert read([ColumnReference("2020", 2019)], data).rows == [("b",)]
    with pytest.raises(UsageError, match="could mean column 2 or the column named 2"):
        read([ColumnReference("2", 1)], data)


def test_corrupt_file_is_reported(read):
    data = encode_table(pa.table({"v": range(1000)}), compression="none", write_page_checksum=True)
    for corrupt in (data[:-20], data[:500] + b"\xff" + data[501:]):
        with pytest.raises(JobError, match="in0: cannot read it as Parquet"):
            read(["v"], corrupt)


@seeded(8)
def test_rows_do_not_depend_on_splits_memory_or_threads(read, random):
    rows = [(n, random.choice([None, "a", "b" * 300]), str(random.random())) for n in range(random.choice([0, 900]))]
    table = pa.Table.from_pylist(
        [dict(zip("nst", row, strict=True)) for row in rows], pa.schema({"n": "int32", "s": "string", "t": "string"})
    )
    data = encode_table(table, row_group_size=random.choice([70, 500]), use_dictionary=random.random() < 0.7)
    split_bytes = random.choice([None, 2000])
    result = read(["s", "n"], data, memory=random.choice([4096, 1 << 28]), split_bytes=split_bytes, workers=2)
    assert result.rows == [(text or "", str(n)) for n, text, _ in rows]
    assert result.lines == [f"{n}\t{text or ''}\t{other}".encode() for n, text, other in rows]
    assert (result.split_count > 1) == bool(split_bytes and rows)


def test_columns_that_are_read_in_passes_give_the_same_rows(read, monkeypatch):
    data = encode_table(pa.concat_tables([NESTED.append_column("s", [["a", None, "b"]])] * 40))
    expected = read(["user.name", "s", "id"], data)
    monkeypatch.setattr(parquet_file, "_PAGES_PER_COLUMN", 1 << 30)
    monkeypatch.setattr(parquet_file, "_SPOOLED_BATCH_BYTES", 1000)
    assert read(["user.name", "s", "id"], data)[:2] == expected[:2]


def test_long_dictionary_values_come_in_small_batches(read):
    table = read(["v"], encode_table(pa.table({"v": ["x" * 100_000] * 200})))
    assert max(map(len, table.batches)) * 100_000 <= 5 * MAX_BLOCK_BYTES


@pytest.mark.parametrize("split_bytes", [None, 1])
def test_pipe_is_recognized_and_spooled(tmp_path, split_bytes):
    read_fd, write_fd = os.pipe()
    os.write(write_fd, encode_table(NESTED, row_group_size=1))
    os.close(write_fd)
    source = peek_input(Split("-", f"/dev/fd/{read_fd}"))
    assert is_parquet_input(source)
    table = read_table(make_reader(ParquetReader, ["id"]), [source], tmp_path, split_bytes=split_bytes)
    os.close(read_fd)
    assert (table.rows, table.split_count) == ([("1",), ("2",), ("3",)], 3 if split_bytes else 1)


def test_text_is_not_parquet(tmp_path):
    assert not any(map(is_parquet_input, write_inputs(tmp_path, "", "PAR1", "PAR1\t5\n")))


def test_recognition_does_not_import_pyarrow():
    script = "import sys, mrtools.formats.parquet; assert 'pyarrow' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_peak_memory_is_within_the_limit(bash, tmp_path):
    """Each column's pages take megabytes, and pyarrow imports NumPy if it is installed."""
    random = Random(0)
    columns = {f"c{index}": [random.randbytes(64).hex() for _ in range(15_000)] for index in range(20)}
    (tmp_path / "wide.parquet").write_bytes(encode_table(pa.table(columns)))
    # A child inherits its parent's peak, so a small process starts the command.
    script = "import os, sys; print(os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    peak_kib = int(bash(f"python -c '{script}' mr-shuffle -j 2 -S 8M -k c1 -o out.csv wide.parquet").ok())
    assert (tmp_path / "out.csv").read_bytes().count(b"\n") == 15_001
    assert peak_kib <= (8 + 120) << 10


def test_decimals_reach_arithmetic_without_formatting():
    column = format_array(pa.array([Decimal("1.10"), None], pa.decimal128(9, 2)))
    assert DecimalColumn.parse(column) is column.numbers
