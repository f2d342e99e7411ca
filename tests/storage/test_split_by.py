"""--split-by: the directories' names and contents, and their replacement."""

from collections import defaultdict
from urllib.parse import unquote_to_bytes

import duckdb
import pyarrow.parquet
import pytest

from mrtools.errors import JobError
from mrtools.storage.hive import EMPTY_VALUE, format_directory
from tests import model, samples
from tests.in_process import read_lines, run_filter

pytestmark = pytest.mark.fork_server


def read_parts(directory):
    return {str(path.relative_to(directory)): read_lines(path) for path in directory.rglob("part-*")}


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        (b"day", b"../a b", "day=..%2Fa b"),
        (b"_a=b", "é:100%".encode(), "%5Fa%3Db=é%3A100%25"),
        (b"k", b"\0\n\xff", "k=%00%0A%FF"),
        (b"k", b"", f"k={EMPTY_VALUE}"),
        (b"k", EMPTY_VALUE.encode(), f"k=%5F{EMPTY_VALUE[1:]}"),
    ],
)
def test_directory_name(name, value, expected):
    assert format_directory([name], [value]) == expected


@samples.seeded(12)
def test_matches_model(tmp_path, random):
    values = [b"", b"a", b"a/b", b"\0", b"\1", b"\xff", b"a\0", b"%41"]
    lines = [b"\t".join([*random.choices(values, k=2), b"%d" % random.randrange(99)]) for _ in range(300)]
    key, fields, part_count = (
        random.choice(["1", "3nr", "2r,3"]),
        random.choice([[1], [2], [2, 1]]),
        random.choice([1, 2]),
    )
    arguments = ["-k", key, *(f"--split-by={field}" for field in fields), "--output-dir", tmp_path / "parts"]
    run_filter(tmp_path, random, "mr-shuffle", [*arguments, "-p", part_count, "--partition-by", 3], lines)
    expected = defaultdict(list)
    for line in model.sort_lines(lines, key):
        levels = [b"%d=%s" % (field, model.get_field(line, field - 1) or EMPTY_VALUE.encode()) for field in fields]
        expected[*levels, b"part-%05d" % model.compute_partition(line, [2], part_count)].append(line)
    parts = read_parts(tmp_path / "parts")
    assert {tuple(map(unquote_to_bytes, path.split("/"))): part for path, part in parts.items()} == expected


def test_duckdb_reads_the_parts_of_a_group_by(bash, tmp_path):
    rows = (f"2026-03-0{number % 3 + 1}T10:00,c/{number % 7},{number}\n" for number in range(3000))
    (tmp_path / "in.csv").write_text("time,city,cost\n" + "".join(rows))
    options = "--split-by city,time --to parquet --split-size 10K --output-dir out --report report.html"
    bash(f"mr-run -k time:day,city -a sum:cost {options} in.csv").ok()
    parts = f"read_parquet('{tmp_path}/out/*/*/part-*', hive_partitioning=true)"
    expected = duckdb.sql(f"SELECT time::date, city, sum(cost) FROM '{tmp_path}/in.csv' GROUP BY ALL ORDER BY ALL")
    assert duckdb.sql(f"SELECT time, city, sum_cost FROM {parts} ORDER BY ALL").fetchall() == expected.fetchall()


@pytest.mark.parametrize(
    ("command", "directory"),
    [
        ("mr-shuffle -k city --split-by city", "city=Oslo"),
        ("mr-shuffle --split-by day:month", "day_month=2026-03"),
        ("mr-shuffle --split-by day:year", "day_year_=2026"),
        ("mr-shuffle --split-by 'city[:2]'", "city_0_2=Os"),
        ("mr-shuffle -k day:month -u --split-by day", "day_month=2026-03"),
        ("mr-run -k day:month -a count --running --split-by day", "day_month=2026-03"),
    ],
)
def test_directory_does_not_shadow_a_column(bash, tmp_path, command, directory):
    (tmp_path / "in.csv").write_text("day,city,day_year\n2026-03-01,Oslo,x\n")
    assert bash(f"{command} --to parquet --output-dir out in.csv; ls -d out/*=*").ok() == f"out/{directory}\n".encode()
    query = f"SELECT day, city, day_year FROM read_parquet('{tmp_path}/out/*/*')"
    assert duckdb.sql(query).fetchall() == [("2026-03-01", "Oslo", "x")]
    table = pyarrow.parquet.read_table(tmp_path / "out")
    assert table.select(["day", "city"]).to_pylist() == [{"day": "2026-03-01", "city": "Oslo"}]


@pytest.mark.parametrize(
    "options", ["--map-only", "-m 'mr-map -k 1 -v 2' --map-only", "-k 2 -r cat", "-k 2 -f job.py --compress gz"]
)
def test_output_of_user_code_is_divided(bash, tmp_path, options):
    (tmp_path / "job.py").write_text("def mapper(line):\n    yield tuple(line.split())\n")
    script = f"mr-run {options} --split-by 2 --output-dir out && ls out && mr-run --map-only out"
    assert bash(script, "z\tb\ny\ta\nx\tb\n").ok() == b"2=a\n2=b\n_SUCCESS\ny\ta\nz\tb\nx\tb\n"


def test_values_outnumber_descriptors(bash, tmp_path):
    bash("ulimit -n 64; seq 300 | mr-shuffle --split-by 1 --output-dir out").ok()
    assert read_parts(tmp_path / "out") == {f"1={n}/part-00000": [b"%d" % n] for n in range(1, 301)}


@samples.seeded(1)
def test_replacement_is_whole_and_keeps_permissions(tmp_path, random):
    directory = tmp_path / "parts"
    arguments = ["--split-by", 1, "--output-dir", directory]
    run_filter(tmp_path, random, "mr-shuffle", arguments, [b"a", b"b"])
    (directory / "1=b/part-00000").chmod(0o600)
    with pytest.raises(JobError, match="File name too long"):
        run_filter(tmp_path, random, "mr-shuffle", arguments, [b"c", b"d" * 300])
    assert read_parts(directory) == {"1=a/part-00000": [b"a"], "1=b/part-00000": [b"b"]}
    run_filter(tmp_path, random, "mr-shuffle", arguments, [b"c"])
    assert sorted(path.name for path in directory.iterdir()) == ["1=c", "_SUCCESS"]
    assert (directory / "1=c/part-00000").stat().st_mode & 0o777 == 0o600
    (directory / "1=c/notes.txt").touch()
    with pytest.raises(JobError, match='unexpected entry "1=c/notes'):
        run_filter(tmp_path, random, "mr-shuffle", arguments, [b"a"])
