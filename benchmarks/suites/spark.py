"""Our engine and idiomatic PySpark on the same standalone cluster, start-up of the driver included."""

from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from .. import peers
from ..cases import BenchmarkCase, Suite, Target


@contextmanager
def start_cluster():
    from tests.cluster import spark

    with TemporaryDirectory() as directory, spark.run_standalone_cluster(Path(directory)) as master:
        yield master.env | {"MASTER_URL": master.url}


def build_case(name: str, options: str, job: str, file: str) -> BenchmarkCase:
    """mrtools partitions by hash and PySpark by range, so only the set of lines is compared."""
    spark = '--spark "$MASTER_URL" --spark-conf spark.ui.enabled=false'  # The peer goes without the UI too.
    command = f'mr-run {spark} {options} --output-dir "$OUT" "$PWD/{file}"'
    return BenchmarkCase(
        name, [file], command, [Target(3, peers.make_pyspark_peer("$MASTER_URL", job, file, comparison="lines"))]
    )


SUITE = Suite(
    "spark",
    [
        build_case("wordcount", "-m mr-map -r mr-reduce", "words", "english-500.txt"),
        build_case("sort", "-k 1", "sort", "records-500.tsv"),
        build_case("programs", '-m "$PROGRAMS/log_mapper.py" -r "$PROGRAMS/sum_reducer.py" -p 2', "pipe", "access.log"),
    ],
    setup=start_cluster,
)
