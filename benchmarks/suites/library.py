"""The RDD library against PySpark's `local[*]`: the same script with another import, start-up included."""

from ..cases import BenchmarkCase, MeanTarget, Peer, Suite, Target

SPARK_OPTIONS = "PYSPARK_SUBMIT_ARGS='--driver-memory 2g --conf spark.ui.enabled=false pyspark-shell'"


def build_case(name: str, job: str, files: list[str], speedup: float, comparison: str = "lines") -> BenchmarkCase:
    def format_command(module: str) -> str:
        return " ".join(
            [f'python "$PROGRAMS/with_rdd.py" {module} {job} "$OUT"', *(f'"$PWD/{each}"' for each in files)]
        )

    peer = Peer("PySpark", (f"{SPARK_OPTIONS} {format_command('pyspark')}",), ("pyspark", "java"), comparison)
    return BenchmarkCase(name, files, format_command("mrtools.rdd"), [Target(speedup, peer)])


SUITE = Suite(
    "library",
    [
        build_case("rdd-word-count", "words", ["english-150.txt"], 3),
        build_case("rdd-sort-by-key", "sort", ["records-150.tsv"], 3, "ties"),
        build_case("rdd-join", "join", ["orders-100.tsv", "customers.tsv"], 3),
        build_case("rdd-group-by-key", "group", ["urls-150.tsv"], 3),
        build_case("pagerank-10-rounds", "pagerank", ["edges.tsv"], 5, "numbers"),
        build_case("first-result", "first", [], 30, "bytes"),
    ],
    mean_targets=[MeanTarget("rdd-", ("PySpark",), 5)],
)
