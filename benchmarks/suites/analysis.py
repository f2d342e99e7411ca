"""Analysis without code: top N per group, the latest row, pivots, time windows and one file per key."""

from .. import peers
from ..cases import BenchmarkCase, Peer, Suite, Target

# Its columns are id, time, city, store, product and score. No two rows have the same time or score.
FILE = "updates.csv"
HEADER, ROWS = f"head -n 1 {FILE}", f"tail -n +2 {FILE}"
TEXT_TIME_SCAN = f"read_csv('{FILE}', types={{time: 'VARCHAR'}})"
# ISO times in one zone order as text, so the line-oriented peers are spared parsing them.
LATEST_ROW_AWK = "NR > 1 && $2 > time[$1] { time[$1] = $2; row[$1] = $0 } END { for (id in row) print row[id] }"
LATEST_ROW_MILLER = (
    'begin { @rows = {} } if (!haskey(@rows, $id) || $time > @rows[$id]["time"]) { @rows[$id] = $* }'
    ' end { emit @rows, "id" }'
)
PIVOT_AWK = (
    "NR > 1 { count[$5, $3]++; products[$5]; cities[$3] }"
    ' END { printf "product"; for (c in cities) printf ",%s", c; print "";'
    ' for (p in products) { printf "%s", p; for (c in cities) printf ",%s", count[p, c]; print "" } }'
)
# 100 million records at scale 1: consecutive epoch milliseconds.
MILLISECONDS = """seq 1700000000000 $(mawk "BEGIN { printf \\"%.0f\\", 1699999999999 + 1e8 * $SCALE }")"""


def build_case(name: str, command: str, query: str, comparison: str, *unix_peers: Peer) -> BenchmarkCase:
    output_format = "tsv" if "--no-header" in command else "csv"
    duckdb = peers.make_duckdb_peer(query, output_format=output_format, comparison=comparison)
    polars = peers.make_polars_peer(name, FILE, comparison=comparison)
    return BenchmarkCase(name, [FILE], f"{command} {FILE}", [Target(1.5, duckdb, polars), Target(4, *unix_peers)])


def make_awk_peer(command: str, comparison: str = "bytes") -> Peer:
    return Peer("sort and mawk", (command,), ("mawk",), comparison)


SUITE = Suite(
    "analysis",
    [
        build_case(
            "top-3-per-group",
            "mr-shuffle -k product,score:nr --limit 3 --per product",
            f"FROM {TEXT_TIME_SCAN} QUALIFY row_number() OVER (PARTITION BY product ORDER BY score DESC) <= 3"
            " ORDER BY product, score DESC",
            "bytes",
            peers.make_miller_peer(f"--csv top -n 3 -f score -g product -a then sort -f product -nr score {FILE}"),
            make_awk_peer(f"{HEADER}; {ROWS} | sort -t , -k5,5 -k6,6nr -S 64M | mawk -F , 'count[$5]++ < 3'"),
        ),
        build_case(
            "latest-row-per-id",
            "mr-shuffle -k id,time:r --limit 1 --per id",
            f"FROM {TEXT_TIME_SCAN} QUALIFY row_number() OVER (PARTITION BY id ORDER BY time DESC) = 1 ORDER BY id",
            "bytes",
            peers.make_miller_peer(f"--csv put -q '{LATEST_ROW_MILLER}' then sort -f id {FILE}"),
            make_awk_peer(f"{HEADER}; mawk -F , '{LATEST_ROW_AWK}' {FILE} | sort -S 64M"),
        ),
        build_case(
            "pivot",
            "mr-run -k product --pivot city -a count",
            f"WITH counts AS MATERIALIZED (SELECT product, city, count(*) AS n FROM '{FILE}' GROUP BY ALL)"
            " PIVOT counts ON city USING first(n) ORDER BY product",
            "pivot",
            peers.make_miller_peer(
                f"--csv count -g product,city then reshape -s city,count then unsparsify then sort -f product {FILE}",
                "pivot",
            ),
            peers.make_tool_peer(f"datamash -t , --header-in --filler 0 -s crosstab 5,3 <{FILE}", comparison="pivot"),
            make_awk_peer(f"mawk -F , '{PIVOT_AWK}' {FILE}", "pivot"),
        ),
        build_case(
            "count-per-hour",
            "mr-run -k time:hour -a count --to tsv --no-header",
            "SELECT strftime(hour, '%Y-%m-%dT%H'), n FROM (SELECT date_trunc('hour', time) AS hour, count(*) AS n"
            f" FROM read_csv('{FILE}', types={{time: 'TIMESTAMP'}}) GROUP BY 1) ORDER BY 1",
            "bytes",
            peers.make_miller_peer(
                f"{peers.MILLER_TO_BARE} put '$hour = $time[1:13]' then count -g hour then sort -f hour {FILE}"
            ),
            peers.make_mawk_count_peer("substr($2, 1, 13)", f"{ROWS} |", ","),
        ),
        BenchmarkCase(
            "split-by-1000-values",
            [FILE],
            f'mr-run -k store --split-by store --output-dir "$OUT" {FILE}',
            [
                Target(
                    3,
                    Peer(
                        "Miller",
                        (f'mkdir "$OUT" && mlr --csv split -g store --prefix "$OUT/part" {FILE}',),
                        ("mlr",),
                        "lines",
                    ),
                )
            ],
        ),
        BenchmarkCase(
            "late-window-rate",
            ["stream.tsv"],
            "cat stream.tsv | mr-reduce -k 1:minute,2 -a count --late 10s",
            min_lines_per_second=5e6,
        ),
        BenchmarkCase(
            "late-window-memory",
            [],
            f"{MILLISECONDS} | mr-reduce -S 8M -k 1:second -a count --late 10s",
            memory_mib=8,
            run_count=1,
        ),
    ],
)
