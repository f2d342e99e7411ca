"""A sort and a grouped aggregate on each of many difficult data distributions."""

from dataclasses import dataclass

from .. import peers
from ..cases import BenchmarkCase, MeanTarget, Suite, Target


@dataclass(frozen=True)
class Shape:
    name: str
    file: str
    options: str = ""  # For mrtools.
    buffer: str | None = None  # the -S that GNU sort is held to
    source: str | None = None  # how the Unix tools read the file, if not by its name
    pattern: str | None = None  # how DuckDB and Polars do
    columns: int = 2
    field: int = 2  # the one that is aggregated
    value_type: str = "BIGINT"
    comparison: str = "bytes"  # of the aggregates
    is_grouped: bool = False  # datamash needs no sort


SHAPES = [
    Shape("sorted", "sorted.tsv", is_grouped=True),
    Shape("reversed", "reversed.tsv", is_grouped=True),
    Shape("one-key", "one-key.tsv", is_grouped=True),
    Shape("distinct", "distinct.tsv"),
    Shape("prefix", "prefix.tsv"),
    Shape("long-values", "long-values.tsv", columns=3),
    Shape("wide", "wide.tsv", columns=40, field=30),
    Shape("non-ascii", "non-ascii.tsv"),
    Shape("crlf", "crlf.tsv", source=r"tr -d '\r' <crlf.tsv |"),
    Shape("decimals", "decimals.tsv", value_type="DOUBLE", comparison="numbers"),
    Shape("small-files", "small-files", source="cat small-files/* |", pattern="small-files/*"),
    Shape("gzip", "events.tsv.gz", source="zcat events.tsv.gz |"),
    Shape("32M", "events.tsv", options="-S 32M ", buffer="32M"),
    Shape("500-parts", "events.tsv", options="-p 500 "),
    Shape("skewed", "skewed.tsv"),
    Shape("integers", "integers.tsv"),
    Shape("uuids", "uuids.tsv"),
    Shape("nearly-sorted", "nearly-sorted.tsv"),
    Shape("doubles", "doubles.tsv", value_type="DOUBLE", comparison="six digits"),
    Shape("three-keys", "three-keys.tsv"),
]


def build_sort_case(shape: Shape) -> BenchmarkCase:
    # No peer has Hadoop's hash, so against -p they do a plain sort, and only the set of lines is compared.
    parts = shape.options.startswith("-p")
    stable, unstable = ("lines", "lines") if parts else ("bytes", "ties")
    command = f"mr-shuffle {shape.options}{shape.file}" + (' --output-dir "$OUT"' if parts else "")
    buffers = (shape.buffer,) if shape.buffer else peers.BUFFERS
    pattern = shape.pattern or shape.file
    targets = [
        Target(2, peers.make_sort_peer(shape.source or shape.file, buffers=buffers, comparison=stable)),
        Target(1, peers.make_duckdb_sort_peer(pattern, shape.columns, comparison=unstable)),
        Target(1, peers.make_polars_peer("sort", pattern, shape.columns, comparison=stable)),
    ]
    return BenchmarkCase(f"sort-{shape.name}", [shape.file], command, targets)


def build_stats_case(shape: Shape) -> BenchmarkCase:
    mapper = f"-m 'mr-map -k 1 -v {shape.field}' " if shape.columns > 2 else ""
    command = f"mr-run {shape.options}{mapper}-r '{peers.STATS}' {shape.file}"
    source, pattern = shape.source or shape.file, shape.pattern or shape.file
    comparison = shape.comparison
    # Cutting first spares datamash the sorting of fields that it does not read.
    narrow, field = (f"cut -f 1,{shape.field} {source} |", 2) if mapper else (source, shape.field)
    unix = [
        peers.make_mawk_stats_peer(source, shape.field, comparison=comparison),
        # Groups that come out in reverse are the same answer.
        peers.make_datamash_stats_peer(
            narrow,
            field,
            is_grouped=shape.is_grouped,
            buffer=shape.buffer or "64M",
            comparison="lines" if shape.is_grouped else comparison,
        ),
    ]
    engines = [
        peers.make_duckdb_stats_peer(pattern, shape.field, shape.columns, shape.value_type, comparison=comparison),
        peers.make_polars_peer("stats", pattern, shape.columns, shape.field, shape.value_type, comparison=comparison),
    ]
    return BenchmarkCase(f"stats-{shape.name}", [shape.file], command, [Target(2, *unix), Target(1, *engines)])


SUITE = Suite(
    "shapes",
    [*map(build_sort_case, SHAPES), *map(build_stats_case, SHAPES)],
    mean_targets=[
        MeanTarget("sort-", ("GNU sort",), 4),
        MeanTarget("sort-", ("DuckDB",), 3),
        MeanTarget("sort-", ("Polars",), None),
        MeanTarget("stats-", ("mawk", "datamash"), None),
        MeanTarget("stats-", ("DuckDB", "Polars"), 2),
    ],
)
