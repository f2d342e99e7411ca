"""Text files and tables, read and written, and the examples that use them."""

import csv
import gzip
import json
import re
import runpy
from collections import Counter
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from math import dist
from pathlib import Path
from statistics import fmean

import networkx
import pyarrow.parquet
import pytest
from numpy.linalg import matrix_power

from mrtools.errors import JobError

ROOT = Path(__file__).parents[3]
DATA = ROOT / "examples" / "data"
ROWS = [
    {"name": 'a,"b"\nc', "count": 1, "share": 0.5, "is_new": True, "day": date(2020, 1, 2), "tags": ["x"]},
    {"name": "=1+1", "count": -2, "share": 2, "is_new": None, "cost": Decimal("1.50")},
]


@pytest.fixture
def run_example(capsys, monkeypatch, scratch_directory):
    monkeypatch.setenv("TMPDIR", str(scratch_directory))

    def run_main(name, *arguments):
        runpy.run_path(ROOT / "examples" / "rdd" / name)["main"](*arguments)
        return [line.split("\t") for line in capsys.readouterr().out.splitlines()]

    return run_main


def test_text_round_trip(sc, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"one\r\n\ntw\xff\n" + b"x" * 40 + b"\nlast")
    (tmp_path / "b.txt.gz").write_bytes(gzip.compress(b"zipped\n"))
    (tmp_path / "c.txt").touch()
    lines = sc.textFile(f"{tmp_path}/*.txt*", 8)
    assert lines.collect() == ["one", "", "tw\udcff", "x" * 40, "last", "zipped"]
    lines.saveAsTextFile(tmp_path / "out")
    marker, *parts = sorted((tmp_path / "out").iterdir())
    assert (marker.name, len(parts)) == ("_SUCCESS", lines.getNumPartitions())
    assert b"".join(map(Path.read_bytes, parts)) == b"one\n\ntw\xff\n" + b"x" * 40 + b"\nlast\nzipped\n"
    with pytest.raises(FileExistsError):
        lines.saveAsTextFile(tmp_path / "out")
    assert sc.wholeTextFiles(tmp_path / "b.txt.gz").collect() == [(f"file:{tmp_path}/b.txt.gz", "zipped\n")]


def test_failed_save_leaves_no_directory(sc, tmp_path):
    with pytest.raises(FileNotFoundError):
        sc.textFile(tmp_path / "missing").count()
    with pytest.raises(ZeroDivisionError):
        sc.range(4).map(lambda n: 1 / (3 - n)).saveAsTextFile(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["scratch"]


def test_csv_table(sc, tmp_path):
    with pytest.warns(UserWarning, match="1 field .* escape_formulas=False"):
        sc.parallelize(ROWS).saveAsTable(tmp_path / "t.csv")
    assert [list(row.values()) for row in sc.readTable(tmp_path / "t.csv").collect()] == [
        ['a,"b"\nc', "1", "0.5", "true", "2020-01-02", '["x"]', ""],
        ["'=1+1", "-2", "2", "", "", "", "1.50"],
    ]


def test_json_table(sc, tmp_path):
    sc.parallelize(ROWS).saveAsTable(tmp_path / "t.json")
    expected = [ROWS[0] | {"day": "2020-01-02", "cost": None}, ROWS[1] | {"day": None, "tags": None, "cost": 1.5}]
    assert json.loads((tmp_path / "t.json").read_text()) == expected
    assert sc.readTable(tmp_path / "t.json").collect() == expected


def test_parquet_table(sc, tmp_path):
    sc.parallelize(ROWS).saveAsTable(tmp_path / "t.parquet")
    expected = [ROWS[0] | {"tags": '["x"]', "cost": None}, ROWS[1] | {"day": None, "tags": None}]
    assert pyarrow.parquet.read_table(tmp_path / "t.parquet").to_pylist() == expected
    assert sc.readTable(tmp_path / "t.parquet").map(lambda row: row["count"]).collect() == [1, -2]


def test_parquet_table_keeps_infinities(sc, tmp_path):
    rows = [{"x": value} for value in (float("inf"), float("-inf"), 0.1, None)]
    sc.parallelize(rows).saveAsTable(tmp_path / "t.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "t.parquet").to_pylist() == rows


def test_csv_round_trip_without_escapes(sc, tmp_path):
    rows = [{"a": "=1+1", "b": "x"}, {"a": "", "b": ""}]
    sc.parallelize(rows).saveAsTable(tmp_path / "t.csv", escape_formulas=False)
    assert sc.readTable(tmp_path / "t.csv").collect() == rows


def test_parquet_table_keeps_timestamps_and_bytes(sc, tmp_path):
    naive = datetime(2026, 3, 1, 9, 5, 0, 7)
    rows = [
        {"naive": naive, "aware": naive.replace(tzinfo=zone), "data": b"\xff\0", "number": number}
        for zone, number in [(UTC, 2**60), (timezone(timedelta(hours=2)), 0.5)]
    ]
    sc.parallelize(rows).saveAsTable(tmp_path / "t.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "t.parquet").to_pylist() == rows


@pytest.mark.parametrize(
    ("values", "extension", "message"),
    [
        ([2**53 + 1, 0.5], "parquet", "would round 9007199254740993"),
        ([b""], "parquet", "would become null"),
        ([float("inf")], "jsonl", "no number inf"),
        ([b"x"], "csv", "decode it"),
        ([[object()]], "json", "no type for the object"),
        (["a\tb"], "tsv", "write CSV"),
    ],
)
def test_inexact_value_is_refused(sc, tmp_path, values, extension, message):
    with pytest.raises(ValueError, match=f"column 'a'.*{message}"):
        sc.parallelize([{"a": value} for value in values]).saveAsTable(tmp_path / f"t.{extension}")


@pytest.mark.parametrize(
    ("name", "text", "remedy"), [("t.csv", "a;b\n1;2\n", "delimiter=';'"), ("part-00000", "a,b\n1,2\n", "format='csv'")]
)
def test_read_error_names_the_parameter(sc, tmp_path, name, text, remedy):
    (tmp_path / name).write_text(text)
    with pytest.raises(JobError, match=remedy):
        sc.readTable(tmp_path / name).collect()


def test_large_csv_has_several_partitions(sc, tmp_path):
    rows = [{"id": str(number), "note": f"line\n{number}"} for number in range(8000)]
    sc.parallelize(rows).saveAsTable(tmp_path / "t.csv")
    table = sc.readTable(tmp_path / "t.csv")
    assert (table.getNumPartitions(), table.collect()) == (2, rows)


def test_plain_tuples_need_names(sc, tmp_path):
    with pytest.raises(ValueError, match="pass names"):
        sc.parallelize([(1, 2)]).saveAsTable(tmp_path / "t.csv")


def test_word_count_example(run_example):
    counts = Counter(word for book in DATA.glob("books/*") for word in book.read_text().split())
    expected = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:10]
    assert run_example("wordcount.py", DATA / "books") == [[word, str(count)] for word, count in expected]


def test_pagerank_example(run_example):
    graph = networkx.DiGraph([line.split("\t") for line in (DATA / "links.tsv").read_text().splitlines()])
    ranks = ([1 / len(graph)] * len(graph)) @ matrix_power(networkx.google_matrix(graph), 4)
    found = {page: float(rank) for page, rank in run_example("pagerank.py", DATA / "links.tsv", 4)}
    assert found == pytest.approx(dict(zip(graph, ranks, strict=True)), abs=1e-6)


def test_kmeans_example(run_example):
    points = [tuple(map(float, line.split())) for line in (DATA / "points.tsv").read_text().splitlines()]
    clouds = [(1, 1), (4, 9), (8, 2)]
    members = [[point for point in points if dist(point, cloud) < 3] for cloud in clouds]
    expected = [[f"{fmean(axis):.6f}" for axis in zip(*cloud, strict=True)] for cloud in members]
    assert run_example("kmeans.py", DATA / "points.tsv", 3) == expected


def test_join_example(run_example, tmp_path):
    def read_rows(path):
        return list(csv.DictReader(path.read_text().splitlines()))

    countries, totals = {row["city"]: row["country"] for row in read_rows(DATA / "cities.csv")}, Counter()
    for row in read_rows(DATA / "sales.csv"):
        totals[countries[row["city"]]] += Decimal(row["cost"] or 0)
    run_example("join.py", DATA / "sales.csv", DATA / "cities.csv", tmp_path / "totals.csv")
    expected = [{"country": country, "cost": str(cost)} for country, cost in sorted(totals.items())]
    assert read_rows(tmp_path / "totals.csv") == expected


def test_manual_lists_every_public_method(sc):
    documented = set(re.findall(r"\w+", (ROOT / "docs" / "library.md").read_text()))
    names = {name for kind in (type(sc), type(sc.emptyRDD())) for name in vars(kind) if not name.startswith("_")}
    assert names - documented == set()
