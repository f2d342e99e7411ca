"""How names, formats and output options combine."""

from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mrtools.errors import JobError, UsageError

pytestmark = pytest.mark.fork_server

FILES = {
    "s.csv": b'Report\n\nCity,Item,Cost\r\nOslo,"a\tb",1.10\r\n"Rome, IT","tea",2\r\nOslo,=x,2.25\r\n',
    "de.csv": b"Ort;Preis\nBonn;1,5\nAue;10,25\n",
    "swapped.csv": b"Cost;Item;City\n7;a,b;Lima\n",
    "e.jsonl": b'{"id":10, "k":"=a","v":1.5}\n{"k":"b","id":9,"v":2,"n":{"x":[1]}}\n{"id":10,"k":null,"v":3}\n',
    "n.tsv": b"id\tname\n10\tten\n\n3\tthree\n",
    "bare": b"b\t2\na\t1\t7\nb\t5\n",
    "empty.csv": b"",
    "rows.py": b"def mapper(row: dict):\n    yield row['city'], row['cost']\nreducer = 'sum'\n",
    "generated.py": b"from mrtools import Step\ndef steps():\n"
    b"    yield Step(lambda row: (row['id'], row['v']), reducer='sum', format='json')\n",
    "named.py": b"from mrtools import Step\nsteps = [Step(key='city', reducer='max:3', format='csv')]\n",
}


@pytest.fixture(autouse=True)
def write_files(tmp_path):
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)


@pytest.mark.parametrize(
    ("line", "output", "expected"),
    [
        # Rows as they were.
        ("mr-shuffle -k cost:nr --limit 2 s.csv", "o.csv", 'City,Item,Cost\nOslo,=x,2.25\n"Rome, IT","tea",2\n'),
        ("mr-shuffle -k city --limit 1 s.csv swapped.csv", "o", 'City,Item,Cost\nLima,"a,b",7\n'),
        ("mr-shuffle -k preis:nr --decimal-comma --header a,b de.csv", "o", "a;b\nAue;10,25\nBonn;1,5\n"),
        ("mr-shuffle -k id:n --limit 1 e.jsonl", "o.json", '[\n{"k":"b","id":9,"v":2,"n":{"x":[1]}}\n]\n'),
        ("mr-shuffle -m -k ort:r --no-header de.csv de.csv", "o", "Bonn;1,5\nBonn;1,5\nAue;10,25\nAue;10,25\n"),
        ("mr-run -H -k 1n n.tsv --where '1>0'", "o", "id\tname\n3\tthree\n10\tten\n"),
        # Conversions.
        ("mr-shuffle -k ort --to csv de.csv", "o", 'Ort,Preis\nAue,"10,25"\nBonn,"1,5"\n'),
        ("mr-shuffle -k item --limit 1 s.csv", "o.tsv", "City\tItem\tCost\nOslo\t=x\t2.25\n"),
        ("mr-map --to csv e.jsonl", "o", 'id,k,v,n\n10,\'=a,1.5,\n9,b,2,"{""x"":[1]}"\n10,,3,\n'),
        ("mr-map -k k --where v=1.5 --no-escape-formulas e.jsonl", "o.csv", "k,count\n=a,1\n"),
        ("mr-map -k id -v n.x --where k=b e.jsonl", "o.ndjson", '{"id":9,"n.x":[1]}\n'),
        ("mr-map -k item --where cost=1.10 s.csv", "o.csv", "Item,count\na\tb,1\n"),
        ("mr-map -e 'line[0], \"x\\ty\"' --where 2=5 --to csv bare", "o", "b,x,y\n"),
        ("mr-shuffle --to csv bare", "o", "a,1,7\nb,2\nb,5\n"),
        # Command lines without a table in them.
        ("mr-shuffle bare", "o.csv", "a\t1\t7\nb\t2\nb\t5\n"),
        ("mr-map -k item --where cost=1.10 s.csv", "o.tsv", "a\\tb\t1\n"),
        ("mr-run -H -k 2 n.tsv", "o.csv", "\n10\tten\n3\tthree\n"),
        ("mr-run -a sum:2,mean:2 --round 0 bare", "o.csv", "a,1,1\nb,7,4\n"),
        ("mr-run --all -a first:1 bare", "o", "b\n"),
        ("mr-join -k 2=1 --how anti bare n.tsv", "o.csv", "1,a,7\n2,b\n5,b\n"),
        # Aggregates.
        ("mr-run -k ort -a sum --decimal-comma de.csv", "o.csv", "Ort;sum_Preis\nAue;10,25\nBonn;1,5\n"),
        (
            "mr-run -k id:nr -a first:k,sum:v e.jsonl",
            "o",
            '{"id":10,"first_k":"=a","sum_v":4.5}\n{"id":9,"first_k":"b","sum_v":2}\n',
        ),
        ("mr-run -H --all -a count n.tsv", "o", "count\n2\n"),
        ("mr-run -k a -a sum:b empty.csv", "o", "a,sum_b\n"),
        (
            "mr-run -k city,cost:nr -r 'mr-reduce -k city -a first:item' s.csv",
            "o.csv",
            'City,first_Item\nOslo,=x\n"Rome, IT",tea\n',
        ),
        ("mr-reduce --all -a max:cost --to table s.csv", "o", "max_Cost\n    2.25\n"),
        ("mr-combine -k city -a sum:cost s.csv", "o", 'City,Cost\nOslo,3.35\n"Rome, IT",2\n'),
        # Joins.
        ("mr-join -k id --keep v --prefix e_ n.tsv e.jsonl", "o", "id\tname\te_v\n10\tten\t1.5\n10\tten\t3\n"),
        (
            "mr-join -k id --how semi --unordered e.jsonl n.tsv",
            "o",
            '{"id":10,"k":"=a","v":1.5,"n":null}\n{"id":10,"k":null,"v":3,"n":null}\n',
        ),
        # The user's code gets and prints bare records.
        ("mr-reduce -k ort -e 'len(list(values))' de.csv", "o.csv", "Bonn\t1\nAue\t1\n"),
        ("mr-run --csv -d ';' -H -m 'cut -f 2' de.csv", "o.csv", "1,5\n10,25\n"),
        ("mr-run -k preis:r -r cat de.csv", "o", "Aue\t10,25\nBonn\t1,5\n"),
        ("mr-run --csv --skip-lines 2 -f rows.py s.csv", "o.csv", 'Oslo,3.35\n"Rome, IT",2\n'),
        ("mr-run -f generated.py --header id,v e.jsonl", "o.jsonl", '{"id":"10","v":4.5}\n{"id":"9","v":2}\n'),
        ("mr-run -f named.py s.csv", "o", "Oslo\t2.25\nRome, IT\t2\n"),
    ],
)
def test_output(run_command, line, output, expected):
    assert run_command(line, output).decode() == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("mr-run -k town -a count s.csv", 'no column has the name "town"'),
        ("mr-run -k city -a sum s.csv", "name one, as in sum:FIELD"),
        ("mr-run -k city -a sum:item s.csv", r"s.csv:4: .* is not a number"),
        ("mr-run -k 9 -a count swapped.csv -d ';'", "no field 9, only 3 columns"),
        ("mr-shuffle -k preis:n de.csv", 'de.csv:2: field "preis", "1,5", .*--decimal-comma'),
        ("mr-shuffle -k id n.tsv e.jsonl", "different formats"),
        ("mr-shuffle --csv -H -d ';' de.csv swapped.csv", 'lacks the column "Ort"'),
        ("mr-shuffle -k city --header a s.csv", r"1 name, but the output has 3 columns \(City, Item, Cost\)"),
        ("mr-shuffle --header a,b bare", "2 column names, but the record .* has 3 fields"),
        ("mr-shuffle -d '\\t' --to csv bare", "bare:2: the record has more fields than the first one's 2"),
        ("mr-shuffle --to parquet bare", "--header"),
        ("mr-run -k item -r 'mr-reduce -e 1' s.csv", "give mr-reduce the same -k"),
    ],
)
def test_error_names_the_cause(run_command, line, message):
    with pytest.raises(JobError, match=message):
        run_command(line)
    assert not Path("out").exists()


def test_text_after_parquet_is_reported_as_another_format(run_command):
    run_command("mr-map --to parquet swapped.csv -d ';'", "s.parquet")
    with pytest.raises(JobError, match=r"s\.csv: .* formats differ"):
        run_command("mr-run -k city -a count s.parquet s.csv")


def test_name_with_a_modifier_suffix_gets_one_remedy(run_command):
    Path("in.csv").write_text("k,a:day\na,1\n")
    with pytest.raises(JobError, match=r"""did you mean '"a:day"'\?$"""):
        run_command("mr-map -k a:day in.csv")


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("mr-shuffle s.csv", "o.parquet"),
        ("mr-run -k city -a count --to csv s.csv", "o.parquet"),
        ("mr-map -k 2 bare", "o.xlsx"),
        *(("mr-run -k city -a count s.csv", f"o.{extension}") for extension in ("xlsx", "xls", "ods")),
    ],
)
def test_text_is_refused_under_a_binary_extension(run_command, line, output):
    with pytest.raises(UsageError, match="--to"):
        run_command(line, output)
    assert not Path(output).exists()


def test_bare_records_may_have_the_xls_extension(run_command):
    assert run_command("mr-reduce --all -a count bare", "o.xls") == b"3\n"


@pytest.mark.parametrize(
    "line", ["mr-map -k k -v v --to csv in.csv", "mr-shuffle -k k --to csv in.csv", "mr-map --to csv in.jsonl"]
)
def test_empty_rows_survive_a_round_trip(run_command, line):
    Path("in.csv").write_text('v;k\n"";\n;\n"";""\n" ";\n1;a\n')
    Path("in.jsonl").write_text('{"k":"","v":null}\n{"k":" ","v":" "}\n{"k":"a","v":1}\n')
    run_command(line, "o.csv")
    assert run_command("mr-run --all -a count o.csv") == b"count\n3\n"


def test_empty_rows_survive_reordering(run_command):
    Path("a.csv").write_text("k,v\na,1\n")
    Path("b.csv").write_text('v,k\n"",\n')
    assert run_command("mr-shuffle -k k a.csv b.csv") == b'k,v\n"",\na,1\n'


def test_empty_ragged_records_are_quoted(run_command):
    Path("ragged").write_text("a\n\t\n \t\t\n")
    assert run_command("mr-shuffle --to csv ragged") == b'"",\n" ",,\na\n'


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("mr-run -k k -a sum:v,mean:v,count", "k;sum_v;mean_v;count\na.b;-1,125;-1,125;1\n"),
        ("mr-run -k v:n -a count --to csv", 'v,count\n"-1,125",1\n'),
        ("mr-run -k k -a sum:v --to tsv", "k\tsum_v\na.b\t-1,125\n"),
        ("mr-run -k k -a sum:v --to tsv --no-header", "a.b\t-1.125\n"),
        ("mr-run -k k -a sum:v --to jsonl", '{"k":"a.b","sum_v":-1.125}\n'),
        ("mr-run -k k -a sum:v --pivot v", "k;-1,125\na.b;-1,125\n"),
        ("mr-reduce -k k -a sum:v --running", "k;v;sum_v\na.b;-1,125;-1,125\n"),
        ("mr-combine -k k -a sum:v", "k;v\na.b;-1,125\n"),
        ("mr-map -k v -v k,v --to csv", 'v,k,v\n"-1,125",a.b,"-1,125"\n'),
    ],
)
def test_table_keeps_decimal_commas(run_command, line, expected):
    Path("in.csv").write_text("k;v\na.b;-1,125\n")
    assert run_command(f"{line} --decimal-comma in.csv").decode() == expected


@pytest.mark.parametrize("name", ["in.jsonl", "in.parquet"])
def test_decimal_comma_applies_only_to_text(run_command, name):
    Path("in.jsonl").write_text('{"number":1.125,"text":"1.000,5"}\n{"number":2.125,"text":"1.125"}\n')
    run_command("mr-map --to parquet in.jsonl", "in.parquet")
    line = f"mr-run --decimal-comma --all -a sum:number,sum:text --where number<3 --to csv {name}"
    assert run_command(line).splitlines()[1] == b'"3,25","2125,5"'


def test_rejects_are_whole_rows_of_the_input(run_command):
    Path("bad.csv").write_bytes(b'k,note,v\na,"x,y",oops\na,z,1\n')
    assert run_command("mr-run -k k -a sum:v --rejects rejects bad.csv") == b"k,sum_v\na,1\n"
    assert Path("rejects").read_bytes() == b'a,"x,y",oops\n'


def test_a_result_longer_than_memory_keeps_its_tabs_and_line_ends(run_command):
    Path("long.csv").write_bytes(b"k,v\n" + b'a,"x\t\ny"\n' * 20_000)
    expected = b'k,collapse_v\na,"' + b",".join([b"x\t\ny"] * 20_000) + b'"\n'
    assert run_command("mr-reduce -k k -a collapse:v long.csv", memory=64 << 10) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1", "null", str(2**63 - 1)], pa.int64()),
        (["1", "2.5e3"], pa.float64()),
        (["true", "null"], pa.bool_()),
        (['"1"', '"\\n"'], pa.string()),
        *((values, pa.json_()) for values in (["1", '"1"'], ["[1]"], [str(2**63)], ["0.5", str(2**53 + 1)])),
    ],
)
def test_json_values_choose_their_parquet_type(run_command, values, expected):
    Path("v.jsonl").write_text(text := "".join(f'{{"v":{value}}}\n' for value in values))
    run_command("mr-map --to parquet v.jsonl", "v.parquet")
    assert pq.read_schema("v.parquet").types == [expected]
    assert run_command("mr-map --to jsonl v.parquet").decode() == text.replace("2.5e3", "2500")


def test_parts_are_whole_files_with_one_schema(bash, tmp_path):
    bash(
        "cat e.jsonl | mr-run --json -k id -a count,sum:v,mean:v -p 5 --output-dir parts --to parquet --split-size 9"
    ).ok()
    tables = [pq.read_table(path) for path in sorted(tmp_path.glob("parts/part-*"))]
    types = [pa.int64(), pa.int64(), pa.decimal128(38, 18), pa.float64()]
    assert [table.schema.types for table in tables] == [types] * 5
    rows = sorted(tuple(row.values()) for table in tables for row in table.to_pylist())
    assert rows == [(9, 1, Decimal(2), 2.0), (10, 2, Decimal("4.5"), 2.25)]


def test_escaped_formulas_are_counted_once_over_all_tasks(bash):
    result = bash("mr-run -k k -a count --top 3 --to csv --split-size 9 e.jsonl")
    assert (result.out, result.status) == (b"k,count\n,1\n'=a,1\nb,1\n", 0)
    assert result.err.startswith("mr-run: 1 field that a spreadsheet would evaluate")


def test_a_failure_before_the_first_row_prints_no_header(bash):
    assert b"City" not in bash("mr-run -k city -a sum:item s.csv").out


def test_cache_tells_group_bys_apart(bash):
    options = ["--where 'cost>2'", "--where 'cost<2'", "--where 'cost>2'"]
    script = "; ".join(f"mr-run --cache cache --all -a sum:cost --no-header {each} s.csv" for each in options)
    assert bash(script).ok() == b"2.25\n1.1\n2.25\n"
