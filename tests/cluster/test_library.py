"""The RDD library against PySpark, and on the standalone cluster. Each context runs in a process of its own."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
CHAINS = Path(__file__).with_name("rdd_chains.py")
CHAIN_COUNT, CLUSTER_CHAIN_COUNT = 40, 3
TIMEOUT_SECONDS = 1800


def run_python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.run(command, cwd=EXAMPLES, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert process.returncode == 0, process.stderr
    return process.stdout


def run_chains(module, master, chain_count):
    return list(map(ast.literal_eval, run_python(CHAINS, module, master, chain_count).splitlines()))


def test_random_chains_match_pyspark(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONHASHSEED", "0")  # PySpark's driver needs it for `lookup`.
        expected = run_chains("pyspark", "local[2]", CHAIN_COUNT)
    assert len(expected) > CHAIN_COUNT
    found = run_chains("mrtools.rdd", "local[2]", CHAIN_COUNT)
    assert [pair for pair in zip(found, expected, strict=True) if pair[0] != pair[1]] == []


def test_random_chains_on_the_cluster(spark_cluster):
    expected = run_chains("mrtools.rdd", "local[2]", CLUSTER_CHAIN_COUNT)
    assert run_chains("mrtools.rdd", spark_cluster.url, CLUSTER_CHAIN_COUNT) == expected


@pytest.mark.parametrize(
    "command", ["wordcount.py data/books", "pagerank.py data/links.tsv 2", "kmeans.py data/points.tsv 3"]
)
def test_example_on_the_cluster(spark_cluster, command):
    arguments = f"rdd/{command}".split()
    assert run_python(*arguments, spark_cluster.url) == run_python(*arguments) != ""


def test_join_example_on_the_cluster(spark_cluster, tmp_path):
    for name, master in (("local.csv", "local[2]"), ("cluster.csv", spark_cluster.url)):
        run_python("rdd/join.py", "data/sales.csv", "data/cities.csv", tmp_path / name, master)
    assert (tmp_path / "cluster.csv").read_text() == (tmp_path / "local.csv").read_text() != ""


def test_classes_errors_and_a_second_context_on_the_cluster(spark_cluster, tmp_path):
    (tmp_path / "helper.py").write_text("def invert(number):\n    return 1 / number\n")
    (tmp_path / "main.py").write_text(
        """
import dataclasses, sys
from helper import invert
from mrtools.rdd import SparkContext

@dataclasses.dataclass(frozen=True)
class Parity:
    name: str

with SparkContext(sys.argv[1]) as sc:
    calls, names = sc.accumulator(0), sc.broadcast(["even", "odd"])
    pairs = sc.range(5).map(lambda n: calls.add(1) or (Parity(names.value[n % 2]), n))
    print(pairs.reduceByKey(max).collectAsMap() == {Parity("even"): 4, Parity("odd"): 3}, calls.value)
    try:
        sc.range(2).map(invert).sum()
    except ZeroDivisionError:
        print("caught")
with SparkContext(sys.argv[1]) as sc:
    print(sc.range(4).sum())
"""
    )
    assert run_python(tmp_path / "main.py", spark_cluster.url) == "True 5\ncaught\n6\n"
