"""Column names, titles, repeated headers, and the header that names an output."""

import shlex
from collections import Counter
from random import Random

import pytest

from mrtools.columns.counters import StageCounters
from mrtools.columns.schema import Column, ColumnReference, ColumnType
from mrtools.columns.selectors import FieldSelector, parse_field_list, split_unquoted
from mrtools.config import Resources
from mrtools.errors import JobError, UsageError
from mrtools.formats.registry import InputConfig, make_reader
from mrtools.storage.inputs import find_inputs
from tests.in_process import run_filter


def run_map(tmp_path, options, *texts):
    return [
        line.decode() for line in run_filter(tmp_path, Random(0), "map", shlex.split(options), *map(str.encode, texts))
    ]


@pytest.mark.parametrize(
    ("options", "text", "expected"),
    [
        ("""--csv -k k -v '"cost, net"'""", 'k,"cost, net"\na,1\n', ["a\t1"]),
        ("""--csv -k '"a""b"[:1],"@file"'""", '"a""b",@file\nxy,z\n', ["x\tz\t1"]),
        ("--csv -k land -v 2020,202401", "land,2020,202401\nx,10,11\n", ["x\t10\t11"]),
        ("""--csv -k team -v '"2",#2,#3-4'""", "team,0,1,2\nx,10,11,12\n", ["x\t12\t10\t11\t12"]),
        ("--csv -k a -v 2", "a,2\nx,y\n", ["x\ty"]),
        ("--csv -k '#id,dc:title'", "#id,dc:title\n1,x\n", ["1\tx\t1"]),
        ("--csv -k ort -v preis", "Ort;Preis\nBonn;1,5\n", ["Bonn\t1,5"]),
        ("--csv -k b", 'a|"x\ny"|b\n1|"2\n,"|3\n', ["3\t1"]),
        ("--csv -k b", "Title, long\na\tb\tc\n1\t2\t3\n", ["2\t1"]),
        ("--csv -k a", 'a,"b\r"\r\n"x\r\n\ufeffy\r",1\r\n', ["x\\r\\n\ufeffy\\r\t1"]),
        ("--csv -k a -v b", "a,b\nC:\\x,\\N\n", ["C:\\x\t\\N"]),
        ("--csv -k city --skip-lines 2", 'made,by\n"open,x\ncity,n\nOslo,1\n', ["Oslo\t1"]),
        ("--skip-lines 1", "a b\nc\n", ["c\t1"]),
        ("--csv -k word --repeated-header keep", "word\nthe\nword\n", ["the\t1", "word\t1"]),
        ("--csv -k word --repeated-header drop", "word\nthe\nword\n", ["the\t1"]),
        ("--csv -k a --repeated-header keep", "a,b\na,b\nb,a\n", ["a\t1", "b\t1"]),
        ("--csv -k id --repeated-header drop", "id,city,n\n1,x,2\nid,city\n3,y\n", ["1\t1", "3\t1"]),
        ("--csv --where 'cost>{budget}'", "cost,budget\n5,9\n200,3\n-,1\n1,\n", ["200,3"]),
        ("--csv --where 'a={b}'", "a,b\nx,x\n1,1.0\n", ["x,x"]),
        ("--where '1<={2}'", "2026-01-31\t2026-02\n10:00\t09:30\nab\tb\n\tb\n", ["2026-01-31\t2026-02", "ab\tb"]),
        ("--where '1<{2}'", f"1e-99\t2e-99\n{10**30 + 1}\t1e30\n", ["1e-99\t2e-99"]),
        ("--csv --where 'a={=b}'", "a,b\nb,1\nc,c\n", ["b,1"]),
        ("--where '1={={x}}'", "{x}\nx\n", ["{x}"]),
        ("--csv --where 'a~{b}'", "a,b\n{b},1\nc,c\n", ["{b},1"]),
        ("--csv --where a=2020", "a,2020\n2020,1\n", ["2020,1"]),
        ("""--csv --where '"a>b"=1'""", "a>b,c\n1,x\n2,y\n", ["1,x"]),
    ],
)
def test_names_select_the_expected_columns(tmp_path, options, text, expected):
    assert run_map(tmp_path, options, text) == expected


@pytest.mark.parametrize(
    ("options", "text", "message"),
    [
        ("--csv -k city", "kind,n\nvillage,1\ncity,2\n", 'the columns are "kind", "n".*--skip-lines 2'),
        ("--csv -k citty", "Sales\nCity,n\nOslo,1\n", 'are "City", "n"; did you mean "City"'),
        ("--csv -k cost", 'k,"cost, net"\na,1\n', """did you mean '"cost, net"'"""),
        ("--csv -k cost,x", "id;cost\n1;2\n", 'name "x"; the columns are "id", "cost"'),
        ("--csv -k city", '"city,cost\nOslo,1\n', "a quote is left open"),
        ("-k city", '"city"\nOslo\n', "is quoted; use --csv$"),
        ("--csv -k word", "word\nthe\nword\n", r"in0:3: .*--repeated-header keep\|drop"),
        ("--csv -k a --repeated-header drop", "a,b\n1,2\nb,a\n", "another order"),
        ("--csv -k b", "a,b\n1\n", "has 1 of the header's 2 fields"),
        ("--csv -k 2", '"a,b"\n', "one quoted field"),
        ("--csv --where 'a>{b}'", "a,b\n1,5kg\n", 'in0:2: "1" and "5kg"'),
    ],
)
def test_errors_name_their_cause_and_not_the_separator(tmp_path, options, text, message):
    with pytest.raises(JobError, match=message) as raised:
        run_map(tmp_path, options, text)
    assert "separat" not in str(raised.value)


@pytest.mark.parametrize(
    ("options", "text", "message"),
    [
        ("--csv -k team -v 2", "team,0,1,2\nx,10,11,12\n", """'#2'.*'"2"'"""),
        ("--csv --where cost!=budget", "cost,budget\n5,9\n", r"\{budget\}.*\{=budget\}"),
        ("-k cost:nr", "", "no order modifier"),
        ("-k 202401", "", "is not a field"),
    ],
)
def test_ambiguous_names_are_usage_errors(tmp_path, options, text, message):
    with pytest.raises(UsageError, match=message):
        run_map(tmp_path, options, text)


def test_field_lists_take_modifiers():
    assert parse_field_list('2nr, "a:n"[:7]:r,time:5m:r,b:x', allows_order=True, allows_time=True) == [
        FieldSelector(ColumnReference("2", 1), is_numeric=True, is_reversed=True),
        FieldSelector(ColumnReference("a:n"), None, 7, is_reversed=True),
        FieldSelector(ColumnReference("time"), is_reversed=True, time_unit="5m"),
        FieldSelector(ColumnReference("b:x")),
    ]
    assert split_unquoted('sum:"a,b",5" disk,,x="c,""d"', ",") == ['sum:"a,b"', '5" disk', "", 'x="c,""d"']


def read_table(tmp_path, config, *texts):
    """The first input's schema, and the text and first field of all rows under its header."""
    for number, text in enumerate(texts):
        (tmp_path / f"in{number}").write_bytes(text)
    sources = find_inputs([str(tmp_path / f"in{number}") for number in range(len(texts))])
    columns = ColumnReference(position=0), ColumnReference("k")
    header = make_reader(config, columns).read_table_header(sources[0])
    reader, counters = make_reader(config._replace(output_header=header), columns), StageCounters()
    batches = [*reader.read_batches(sources, Resources.from_options(1), counters).run(1)]
    reader.verify_counts(Counter(counters.counts))
    first_fields = [value for batch in batches for value in batch.get_field(0).to_list()]
    return reader.read_schema(sources[0]), b"".join(batch.get_text() for batch in batches), first_fields


def test_rows_are_rewritten_to_the_first_header(tmp_path):
    texts = b'Title\nK,v\n"b",1\n', b'v;k\r\n2,5;"a\n""x"\r\n3;c\r\n', b'"k",V\n"d",4\n'
    assert read_table(tmp_path, InputConfig("csv"), *texts) == (
        (Column("K", ColumnType.CSV_TEXT), Column("v", ColumnType.CSV_TEXT)),
        b'"b",1\n"a\n""x","2,5"\nc,3\n"d",4\n',
        [b"b", b'a\n"x', b"c", b"d"],
    )
    assert read_table(tmp_path, InputConfig(), b"k\tv\na\t1\n", b"v\tk\n2\tb\n")[1] == b"a\t1\nb\t2\n"


@pytest.mark.parametrize(("header", "message"), [(b"k,x", 'lacks the column "v"'), (b"v,k,x", 'has the column "x"')])
def test_other_columns_cannot_be_rewritten(tmp_path, header, message):
    with pytest.raises(JobError, match=f"in1: the header {message}"):
        read_table(tmp_path, InputConfig("csv"), b"k,v\na,1\n", header + b"\n1,2\n")
