"""The peers' commands. Like mrtools, each prints its results in key order."""

import shlex

from .cases import Peer

TAB = r"$'\t'"
# Small buffers are often fastest, since they fit the CPU cache. The last holds any input below 3 GB.
BUFFERS = ("16M", "64M", "2G")
MILLER_TO_BARE = "--icsv --otsv --headerless-tsv-output"
STATS = "mr-reduce -a count,sum,min,max"


def format_sort_command(buffer: str, key: str = "1,1") -> str:
    return f"sort -s -t {TAB} -k{key} --parallel=$(nproc) -S {buffer}"


def connect_input(command: str, source: str) -> str:
    """`source` is a command ending in a pipe, or file names."""
    return f"{source} {command}" if source.endswith("|") else f"{command} {source}"


def make_sort_peer(source: str, key: str = "1,1", buffers: tuple[str, ...] = BUFFERS, **options) -> Peer:
    return Peer(
        "GNU sort",
        tuple(connect_input(format_sort_command(buffer, key), source) for buffer in buffers),
        ("sort",),
        **options,
    )


def make_tool_peer(command: str, **options) -> Peer:
    name = command.split()[0]
    return Peer(name, (command,), (name,), **options)


def make_mawk_peer(
    program: str, source: str, *, separator: str = TAB, next_command: str = format_sort_command("256M"), **options
) -> Peer:
    command = connect_input(f"mawk -F {separator} -v OFS={TAB} -v OFMT=%.15g {shlex.quote(program)}", source)
    return Peer("mawk", (f"{command} | {next_command}" if next_command else command,), ("mawk",), **options)


def make_duckdb_peer(*queries: str, output_format: str = "tsv", **options) -> Peer:
    commands = tuple(f'python "$PROGRAMS/with_duckdb.py" "$OUT" {output_format} "{query}"' for query in queries)
    return Peer("DuckDB", commands, ("duckdb",), **options)


def make_polars_peer(job: str, source: str, *arguments: object, **options) -> Peer:
    command = shlex.join([job, source, *map(str, arguments)])
    return Peer("Polars", (f'python "$PROGRAMS/with_polars.py" "$OUT" {command}',), ("polars",), **options)


def format_records_scan(source: str, *types: str, separator: str = r"\t") -> str:
    """SQL that reads columns c1, c2... of these types, with no time lost on sniffing or quotes."""
    columns = ", ".join(f"c{number}: '{value_type}'" for number, value_type in enumerate(types, 1))
    dialect = f"delim='{separator}', quote='', escape='', header=false, auto_detect=false"
    return f"read_csv('{source}', {dialect}, columns={{{columns}}})"


def format_lines_scan(source: str) -> str:
    return format_records_scan(source, "VARCHAR", separator="~~~~")


def make_duckdb_sort_peer(source: str, columns: int = 2, comparison: str = "ties") -> Peer:
    """Not stable, unlike mrtools. With over three columns it is faster not to split them."""
    if columns > 3:
        return make_duckdb_peer(
            f"FROM {format_lines_scan(source)} ORDER BY split_part(c1, chr(9), 1)", comparison=comparison
        )
    return make_duckdb_peer(
        f"FROM {format_records_scan(source, *['VARCHAR'] * columns)} ORDER BY c1", comparison=comparison
    )


def make_uniq_peer(source: str) -> Peer:
    commands = tuple(f"tr -s ' ' '\\n' <{source} | sort -S {buffer} | uniq -c" for buffer in BUFFERS[:2])
    return Peer("tr | sort | uniq -c", commands, ("sort",), output_filter="""awk 'NF == 2 { print $2 "\\t" $1 }'""")


def make_mawk_words_peer(source: str) -> Peer:
    return make_mawk_peer(
        "{ for (i = 1; i <= NF; i++) n[$i]++ } END { for (w in n) print w, n[w] }", source, separator="' '"
    )


def make_duckdb_words_peer(source: str) -> Peer:
    words = f"SELECT unnest(string_split(c1, ' ')) AS word FROM {format_lines_scan(source)}"
    return make_duckdb_peer(f"SELECT word, count(*) FROM ({words}) WHERE word <> '' GROUP BY 1 ORDER BY 1")


def make_mawk_stats_peer(source: str, field: int = 2, **options) -> Peer:
    # One look-up by key and the rest by number is faster than four look-ups by key.
    program = (
        f"{{ v = ${field} + 0; i = id[$1]; if (!i) {{ i = id[$1] = ++keys; lo[i] = hi[i] = v }} n[i]++; s[i] += v;"
        " if (v < lo[i]) lo[i] = v; else if (v > hi[i]) hi[i] = v }"
        " END { for (k in id) { i = id[k]; print k, n[i], s[i], lo[i], hi[i] } }"
    )
    return make_mawk_peer(program, source, **options)


def make_datamash_stats_peer(
    source: str, field: int = 2, *, is_grouped: bool = False, buffer: str = "64M", **options
) -> Peer:
    command = f"datamash -g 1 count {field} sum {field} min {field} max {field}"
    command = (
        f"{command} <{source}" if is_grouped else f"{connect_input(format_sort_command(buffer), source)} | {command}"
    )
    return Peer("datamash", (command,), ("datamash",), **options)


def make_duckdb_stats_peer(
    source: str, field: int = 2, columns: int = 2, value_type: str = "BIGINT", **options
) -> Peer:
    rows = format_records_scan(
        source, *(value_type if number == field else "VARCHAR" for number in range(1, columns + 1))
    )
    value = f"c{field}"
    query = f"SELECT c1, count(*), sum({value}), min({value}), max({value}) FROM {rows} GROUP BY 1 ORDER BY 1"
    return make_duckdb_peer(query, **options)


def make_mrjob_peer(source: str) -> Peer:
    command = f'python "$PROGRAMS/with_mrjob.py" -q --no-conf -r local --no-bootstrap-mrjob {source}'
    return Peer("mrjob", (command,), ("mrjob",), comparison="lines")


def make_pyspark_peer(master: str, job: str, source: str, **options) -> Peer:
    command = f'python "$PROGRAMS/with_pyspark.py" "{master}" {job} "$PWD/{source}" "$OUT"'
    return Peer("RDD.pipe" if job == "pipe" else "PySpark", (command,), ("pyspark", "java"), **options)


def make_mawk_count_peer(key: str, source: str, separator: str) -> Peer:
    return make_mawk_peer(f"{{ n[{key}]++ }} END {{ for (k in n) print k, n[k] }}", source, separator=separator)


def make_miller_peer(arguments: str, comparison: str = "bytes") -> Peer:
    return Peer("Miller", (f"mlr {arguments}",), ("mlr",), comparison)


def make_join_peer(left: str, right: str) -> Peer:
    sorts = map(format_sort_command, BUFFERS)
    return Peer("sort, join", tuple(f"join -t {TAB} <({sort} {left}) <({sort} {right})" for sort in sorts), ("join",))
