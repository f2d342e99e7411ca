import pytest

from mrtools.columns.counters import StageCounters
from mrtools.columns.schema import ColumnReference
from mrtools.errors import JobError
from mrtools.formats.access_log import FIELD_NAMES, AccessLogReader
from tests.formats.reading import make_reader, read_table, write_inputs

LINE = '::1 - ann b [01/Jan/2026:00:00:01 +0100] "GET /a?b HTTP/1.1" 200 5 "-" "x \\"y\\" \\\\"'
ROW = ("::1", "", "ann b", "2025-12-31T23:00:01Z", "GET", "/a?b", "HTTP/1.1", "200", "5", "", 'x \\"y\\" \\\\')


@pytest.fixture
def read(tmp_path):
    def read_text(names, text, **options):
        return read_table(make_reader(AccessLogReader, names), write_inputs(tmp_path, text), tmp_path, **options)

    return read_text


@pytest.mark.parametrize("text", [LINE, f"{LINE}\r\n\n \n", f'{LINE} "10.0.0.1" 0.004\n', "\0" * 300_000 + LINE])
@pytest.mark.parametrize("split_bytes", [None, 100])
def test_combined_line_has_every_field(read, text, split_bytes):
    assert read(FIELD_NAMES, text, split_bytes=split_bytes).rows == [ROW]


def test_columns_are_selected_by_name_or_position(read):
    assert read(["Status", ColumnReference("1", 0), "status"], LINE).rows == [("200", "::1", "200")]
    with pytest.raises(JobError, match=r'"referrer"; the columns are "host", .*did you mean "referer"'):
        read(["referrer"], LINE)


def test_user_code_gets_all_fields(read):
    (batch,) = read([], f"{LINE}\n\n{LINE}\n").batches
    assert [*batch.read_field_lists()] == [[*ROW]] * 2
    assert [*batch.read_row_objects(StageCounters())[1]] == [dict(zip(FIELD_NAMES, ROW, strict=True))] * 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a,b,c", "an access log line such as"),
        (LINE.replace("01/Jan", "32/Jan"), "a time such as"),
        (LINE.replace(" +0100", ""), "a time such as"),
        (LINE[:50], "a request in quotes"),
        (LINE.replace(" 200 ", " ok "), "a status code"),
        (LINE.replace(" 5 ", " 5k "), "a byte count"),
        (LINE[:-1], "a closing quote at the end of the user agent"),
    ],
)
def test_bad_line_is_reported_with_line_and_cause(read, line, cause):
    text = f"{LINE}\n\n{line}\n{LINE}\n"
    with pytest.raises(JobError, match=f"in0:3: expected {cause}.* --rejects"):
        read(["host"], text)
    table = read(FIELD_NAMES, text, rejects=True)
    assert (table.rows, table.lines, table.rejects) == ([ROW] * 2, [LINE.encode()] * 2, [line.encode()])
    assert table.batches[0].locator.format_location(1) == "in0:4"
