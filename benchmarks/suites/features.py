"""Each built-in feature, as a filter on a file, as a filter in a pipe, and under mr-run."""

import shlex
from collections.abc import Iterator

from .. import peers
from ..cases import BenchmarkCase, MeanTarget, Peer, Suite, Target
from ..peers import TAB, make_tool_peer

VISITS, GROUPED = "visits.tsv", "visits-by-user.tsv"


def build_feature_cases(
    name: str, file: str, command: str, run_options: str | None, *case_peers: Peer
) -> Iterator[BenchmarkCase]:
    targets = [Target(2, *case_peers)]
    first, pipe, rest = command.partition(" | ")
    yield BenchmarkCase(f"{name}-file", [file], f"{first} {file}{pipe}{rest}", targets)
    yield BenchmarkCase(f"{name}-pipe", [file], f"cat {file} | {command}", targets)
    if run_options:
        yield BenchmarkCase(f"{name}-run", [file], f"mr-run {run_options} {file}", targets)


def build_map_cases(
    name: str, options: str, program: str, file: str = VISITS, separator: str = TAB
) -> Iterator[BenchmarkCase]:
    command = f"mr-map {options}"
    mawk = peers.make_mawk_peer(program, file, separator=separator, next_command="")
    return build_feature_cases(f"map-{name}", file, command, f"--map-only -m {shlex.quote(command)}", mawk)


def build_sort_cases(name: str, options: str, key: str) -> Iterator[BenchmarkCase]:
    return build_feature_cases(
        f"shuffle-{name}", VISITS, f"mr-shuffle {options}", options, peers.make_sort_peer(VISITS, key)
    )


def build_reduce_cases(
    name: str, options: str, operations: str, comparison: str | None = "bytes"
) -> Iterator[BenchmarkCase]:
    command = f"mr-reduce {options}"
    yield from build_feature_cases(
        f"reduce-{name}",
        GROUPED,
        command,
        None,
        make_tool_peer(f"datamash {operations} <{GROUPED}", comparison=comparison),
    )
    # mr-run shuffles, so it gets input that needs it.
    source = f"{peers.format_sort_command('64M')} {VISITS} |" if "-g" in operations else f"<{VISITS}"
    datamash = Peer("datamash", (f"{source} datamash {operations}",), ("datamash",), comparison)
    yield BenchmarkCase(
        f"reduce-{name}-run", [VISITS], f"mr-run -r {shlex.quote(command)} {VISITS}", [Target(2, datamash)]
    )


SUMS_BY_CITY = "{ s[$3] += $6 } END { for (k in s) print k, s[k] }"
TEN_LARGEST = f"{peers.format_sort_command('64M', '5,5nr')} {VISITS} | mawk 'NR <= 10'"
TEN_GREATEST_SUMS = f"datamash -g 1 sum 6 <{GROUPED} | {peers.format_sort_command('64M', '2,2nr')} | mawk 'NR <= 10'"

SUITE = Suite(
    "features",
    [
        *build_map_cases("words", "", "{ for (i = 1; i <= NF; i++) print $i, 1 }", "english-300.txt", "' '"),
        *build_map_cases("fields", "-k 3 -v 5", "{ print $3, $5 }"),
        *build_map_cases("blanks", "-d ' ' -k 7 -v 10", "{ print $7, $10 }", "access.log", "' '"),
        *build_map_cases("slice", "-k '2[:7]' -v 5", "{ print substr($2, 1, 7), $5 }"),
        *build_map_cases("lower", "--lower -k 3", "{ print tolower($3), 1 }"),
        *build_map_cases("equal", "--where 2=2024-03-01", '$2 == "2024-03-01"'),
        *build_map_cases("number", "--where '5>450'", "$5 > 450"),
        *build_map_cases("match", "--where '4~ab.*cd'", "$4 ~ /ab.*cd/"),
        *build_map_cases(
            "regex", "--regex 'com/[a-z]+'", 'match($0, "com/[a-z]+") { print substr($0, RSTART, RLENGTH), 1 }'
        ),
        *build_sort_cases("field", "-k 3", "3,3"),
        *build_sort_cases("reverse", "-k 1r", "1,1r"),
        *build_sort_cases("secondary", "-k 3,6n", "3,3 -k6,6n"),
        *build_feature_cases(
            "shuffle-limit", VISITS, "mr-shuffle -k 5nr --limit 10", None, make_tool_peer(TEN_LARGEST)
        ),
        BenchmarkCase(
            "shuffle-merge-file",
            [GROUPED, GROUPED],
            f"mr-shuffle -m {GROUPED} {GROUPED}",
            [Target(2, make_tool_peer(f"sort -m -s -t {TAB} -k1,1 {GROUPED} {GROUPED}"))],
        ),
        *build_feature_cases(
            "combine",
            VISITS,
            "mr-map -k 3 -v 6 | mr-combine",
            "-m 'mr-map -k 3 -v 6' -c mr-combine -r mr-reduce",
            peers.make_mawk_peer(SUMS_BY_CITY, VISITS),
        ),
        *build_reduce_cases("sum", "-a count,sum:5,min:6,max:6", "-g 1 count 1 sum 5 min 6 max 6", "numbers"),
        *build_reduce_cases(
            "spread", "-a mean:6,sstdev:6", "-g 1 mean 6 sstdev 6", None
        ),  # datamash rounds, and prints nan
        *build_reduce_cases("percentiles", "-a median:5,p90:5", "-g 1 median 5 perc:90 5", "numbers"),
        *build_reduce_cases("ends", "-a first:3,last:4", "-g 1 first 3 last 4"),
        *build_reduce_cases("countunique", "-a countunique:4", "-g 1 countunique 4"),
        *build_reduce_cases("unique", "-a unique:3", "-g 1 unique 3"),
        *build_reduce_cases("collapse", "-a collapse:3", "-g 1 collapse 3"),
        *build_reduce_cases("all", "--all -a sum:6,median:6", "--format %.0f sum 6 median 6"),
        *build_feature_cases(
            "reduce-top",
            GROUPED,
            "mr-reduce -a sum:6 --top 10",
            "-r 'mr-reduce -a sum:6 --top 10'",
            make_tool_peer(TEN_GREATEST_SUMS),
        ),
    ],
    mean_targets=[
        MeanTarget(prefix, ("mawk", "GNU sort", "sort", "datamash"), None) for prefix in ("map-", "shuffle-", "reduce-")
    ],
)
