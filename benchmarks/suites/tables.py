"""Tables with named columns: CSV, JSON Lines, access logs and Parquet."""

from .. import peers
from ..cases import BenchmarkCase, Suite, Target

BARE_OUTPUT = "--to tsv --no-header"
FILTERED_SUM = f"mr-run --where 'quantity>2' -k product -a sum:amount {BARE_OUTPUT}"
FILTERED_SUM_QUERY = "SELECT product, sum(amount) FROM '{}' WHERE quantity > 2 GROUP BY 1 ORDER BY 1"
FILTERED_SUM_VERBS = "filter '$quantity > 2' then stats1 -a sum -f amount -g product then sort -f product"


def format_text_scan(file: str) -> str:
    """Return SQL that reads every column as text, so that values are written back unchanged."""
    return f"read_csv('{file}', all_varchar=true, header=true)"


def build_join_case(name: str, options: str, files: list[str], key: str, order: str, speedup: float) -> BenchmarkCase:
    left, right = map(format_text_scan, files)
    query = f"SELECT {key}, * EXCLUDE ({key}) FROM {left} AS l JOIN {right} AS r USING ({key}){order}"
    target = Target(speedup, peers.make_duckdb_peer(query, output_format="csv", comparison="lines"))
    return BenchmarkCase(name, files, f"mr-join -k {key} {options}{' '.join(files)}", [target])


SUITE = Suite(
    "tables",
    [
        BenchmarkCase(
            "csv-filter-group-sum",
            ["sales.csv"],
            f"{FILTERED_SUM} sales.csv",
            [
                Target(
                    2,
                    peers.make_duckdb_peer(FILTERED_SUM_QUERY.format("sales.csv"), comparison="numbers"),
                    peers.make_polars_peer("filtered-sum", "sales.csv", comparison="numbers"),
                ),
                Target(15, peers.make_miller_peer(f"{peers.MILLER_TO_BARE} {FILTERED_SUM_VERBS} sales.csv", "numbers")),
            ],
        ),
        BenchmarkCase(
            "csv-sort-by-name",
            ["sales.csv"],
            "mr-shuffle -k customer sales.csv",
            [
                Target(
                    2,
                    peers.make_duckdb_peer(
                        f"FROM {format_text_scan('sales.csv')} ORDER BY customer",
                        output_format="csv",
                        comparison="lines",  # Its sort is not stable.
                    ),
                    peers.make_polars_peer("csv-sort", "sales.csv", "customer"),
                )
            ],
        ),
        build_join_case("csv-join-large-to-small", "--unordered ", ["sales.csv", "products.csv"], "product", "", 2),
        build_join_case("csv-join-two-large", "", ["orders.csv", "customers.csv"], "customer", " ORDER BY 1", 1.5),
        BenchmarkCase(
            "jsonl-filter-group-sum",
            ["sales.jsonl"],
            f"{FILTERED_SUM} sales.jsonl",
            [Target(1, peers.make_duckdb_peer(FILTERED_SUM_QUERY.format("sales.jsonl"), comparison="numbers"))],
        ),
        BenchmarkCase(
            "access-log-count-by-path",
            ["combined.log"],
            f"mr-run --log -k path -a count {BARE_OUTPUT} combined.log",
            [Target(4, peers.make_mawk_count_peer("$7", "combined.log", "' '"))],
        ),
        BenchmarkCase(
            "parquet-group-sum",
            ["sales.parquet"],
            f"mr-run -k product -a count,sum:amount {BARE_OUTPUT} sales.parquet",
            [
                Target(
                    0.5,
                    peers.make_duckdb_peer(
                        "SELECT product, count(*), sum(amount) FROM 'sales.parquet' GROUP BY 1 ORDER BY 1",
                        comparison="numbers",
                    ),
                )
            ],
        ),
    ],
)
