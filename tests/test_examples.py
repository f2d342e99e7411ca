"""Each example gives the answer that plain Python, coreutils or networkx gives."""

import gzip
import json
import re
import shutil
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from math import dist
from pathlib import Path
from statistics import fmean

import networkx
import pytest
from numpy.linalg import matrix_power

pytestmark = pytest.mark.fork_server

EXAMPLES = Path(__file__).parents[1] / "examples"
DATA = EXAMPLES / "data"
BOOKS = sorted(DATA.glob("books/*"))


@pytest.fixture
def table(bash, tmp_path):
    """Run a command in a copy of the examples, and give its output's fields."""
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("out"))
    return lambda script: parse_rows(bash(script).ok().decode())


def parse_rows(text):
    return [line.split("\t") for line in text.splitlines()]


def split_words(text):
    return re.findall(r"\w+", text.lower())


def read_requests():
    return [line.split() for line in (DATA / "access.log").read_text().splitlines()]


@pytest.mark.parametrize(
    "command",
    [
        "mr-run -f wordcount.py data/books",
        "mr-map -f wordcount.py data/books | mr-combine -f wordcount.py | mr-shuffle | mr-reduce -f wordcount.py",
        "mr-run -m streaming/mapper.py -r streaming/reducer.py data/books",
    ],
)
def test_word_count(table, command):
    assert table(command) == table(r"""cat data/books/* | tr ' ' '\n' | sort | uniq -c | awk '{print $2 "\t" $1}'""")


def test_inverted_index(table):
    books = {book.name: split_words(book.read_text()) for book in BOOKS}
    assert table("mr-run -f inverted_index.py data/books") == [
        [word, ",".join(name for name in books if word in books[name])] for word in sorted(set().union(*books.values()))
    ]


@pytest.mark.parametrize("n", [2, 3])
def test_ngrams(table, n):
    followers = defaultdict(Counter)
    for line in (split_words(line) for book in BOOKS for line in book.read_text().splitlines()):
        for *prefix, word in zip(*(line[skip:] for skip in range(n)), strict=False):
            followers[" ".join(prefix)][word] += 1
    assert table(f"mr-run -f ngrams.py -D n={n} data/books") == [
        [prefix, word, repr(count / counts.total())]
        for prefix, counts in sorted(followers.items())
        for word, count in Counter(dict(sorted(counts.items()))).most_common()
    ]


def test_pagerank(table):
    graph = networkx.DiGraph(parse_rows((DATA / "links.tsv").read_text()))
    # networkx.pagerank needs SciPy; this finds the same fixed point with NumPy alone.
    ranks = ([1 / len(graph)] * len(graph)) @ matrix_power(networkx.google_matrix(graph), 500)
    found = {page: float(rank) for page, rank in table("mr-run -f pagerank.py data/links.tsv")}
    assert found == pytest.approx(dict(zip(graph, ranks, strict=True)), abs=1e-6)
    assert list(found.values()) == sorted(found.values(), reverse=True)


@pytest.mark.parametrize("source", ["data/points.tsv", "< data/points.tsv"])
def test_kmeans_finds_the_three_clouds(table, source):
    points = [tuple(map(float, row)) for row in parse_rows((DATA / "points.tsv").read_text())]
    clouds = [(1, 1), (4, 9), (8, 2)]
    members = [[p for p in points if min(clouds, key=lambda c, p=p: dist(c, p)) == cloud] for cloud in clouds]
    found = sorted([float(x), float(y)] for _, x, y in table(f"mr-run -f kmeans.py -D k=3 {source}"))
    assert found == [pytest.approx([fmean(axis) for axis in zip(*each, strict=True)]) for each in members]


def test_join(table):
    expected = table(r"join -t $'\t' -o 0,1.2,2.2,2.3 data/customers.tsv <(sort -s -k1,1 data/orders.tsv)")
    assert len(expected) == 6
    assert table("mr-run -f join.py data/orders.tsv data/customers.tsv") == expected


@pytest.mark.parametrize("gap", [200, 1800])
def test_sessions(table, gap):
    visits = []
    for client, time in sorted(
        (f[0], datetime.strptime(f[3] + f[4], "[%d/%b/%Y:%H:%M:%S%z]")) for f in read_requests()
    ):
        if not visits or visits[-1][0] != client or time - visits[-1][-1] > timedelta(seconds=gap):
            visits.append([client])
        visits[-1].append(time)
    assert table(f"tac data/access.log | mr-run -f sessions.py -D gap={gap}") == [
        [client, times[0].isoformat(), str((times[-1] - times[0]).seconds), str(len(times))]
        for client, *times in visits
    ]


def test_makefile(table):
    pages = defaultdict(list)
    for fields in read_requests():
        pages[fields[6]].append(fields)
    assert table("make -s -j4 && make -q && cat out/pages.tsv") == [
        ["page", "requests", "bytes", "visitors"],
        *(
            [page, str(len(hits)), str(sum(int(f[9]) for f in hits if f[9] != "-")), str(len({f[0] for f in hits}))]
            for page, hits in sorted(pages.items())
        ),
    ]


def test_nightly_report(table, tmp_path):
    directory, lines = tmp_path / "nightly_report", (DATA / "access.log").read_text()
    (logs := directory / "logs").mkdir()

    def add_log(name, day):
        text = lines.replace("02/Mar", f"{day:02}/Mar").encode()
        (logs / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)

    def check_report(days):
        sizes = defaultdict(list)
        for fields in read_requests():
            sizes[fields[6]].append(fields[9])
        top = sorted(sizes.items(), key=lambda item: (-len(item[1]), item[0]))[:3]
        expected = [
            [f"2026-03-{day:02},{path},{len(each)},{sum(int(size) for size in each if size != '-') or ''}"]
            for day in days
            for path, each in top
        ]
        report = table("cd nightly_report && make -s && make -q && cat out/report.csv")
        assert report == [["day,path,requests,bytes"], *expected]
        return json.loads((directory / "out/stats.json").read_text())["steps"][0]["phases"]["map"]["cached"]

    for name, day in (("access.log-1.gz", 1), ("access.log-2.gz", 2), ("access.log", 3)):
        add_log(name, day)
    assert check_report([1, 2, 3]) == 0
    (logs / "access.log-1.gz").unlink()
    for name, day in (("access.log-3.gz", 3), ("access.log", 4)):
        add_log(name, day)
    assert check_report([2, 3, 4]) == 1
