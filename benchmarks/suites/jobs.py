"""A Python job against other frameworks, mr-map on CSV and JSON, and percentiles."""

from dataclasses import replace

from .. import peers
from ..cases import BenchmarkCase, Peer, Suite, Target

JOB = 'mr-run -f "$EXAMPLES/wordcount.py"'
DASK = Peer("Dask bag", ('python "$PROGRAMS/with_dask.py" english.txt',), ("dask",))
MRJOB = replace(peers.make_mrjob_peer("english-40.txt"), output_filter='python "$PROGRAMS/decode_keys.py"')
PERCENTILES = Peer(
    "datamash", ("datamash -s -g 1 median 2 perc:95 2 <readings.tsv",), ("datamash",), comparison="numbers"
)


def build_filtered_sum_case(name: str, file: str, miller_format: str) -> BenchmarkCase:
    verbs = "filter '$quantity > 2' then stats1 -a sum -f amount -g product then sort -f product"
    miller = f"mlr {miller_format} --otsv --headerless-tsv-output {verbs} {file}"
    query = f"SELECT product, sum(amount) FROM '{file}' WHERE quantity > 2 GROUP BY 1 ORDER BY 1"
    command = f"""mr-run -m "mr-map --{name} --where 'quantity > 2' -k product -v amount" -r mr-reduce {file}"""
    targets = [
        Target(5, Peer("Miller", (miller,), ("mlr",), comparison="numbers")),
        Target(0.5, peers.make_duckdb_peer(query, comparison="numbers")),
    ]
    return BenchmarkCase(f"map-{name}-filter-sum", [file], command, targets)


SUITE = Suite(
    "jobs",
    [
        BenchmarkCase(
            "python-word-count",
            ["english.txt"],
            f"{JOB} english.txt",
            [Target(4, DASK), Target(4, peers.make_pyspark_peer("local[*]", "words", "english.txt"))],
        ),
        BenchmarkCase("python-word-count-small", ["english-40.txt"], f"{JOB} english-40.txt", [Target(20, MRJOB)]),
        build_filtered_sum_case("csv", "sales.csv", "--icsv"),
        build_filtered_sum_case("json", "sales.jsonl", "--ijsonl"),
        BenchmarkCase(
            "percentiles",
            ["readings.tsv"],
            "mr-run -r 'mr-reduce -a median,p95' readings.tsv",
            [Target(3, PERCENTILES)],
        ),
    ],
)
