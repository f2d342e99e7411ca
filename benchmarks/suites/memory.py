"""Peak memory on inputs far larger than -S, and time against size. Peers only verify the outputs."""

from .. import peers
from ..cases import BenchmarkCase, Peer, Suite, Target
from ..peers import make_tool_peer

MIB = 64
LIMIT = f"-S {MIB}M"
GIANT = "giant-group.tsv"
ONE_ROW = r"<(printf 'k\tx\n')"


def build_memory_case(name: str, file: str, command: str, peer: Peer) -> BenchmarkCase:
    return BenchmarkCase(name, [file], command, [Target(None, peer)], memory_mib=MIB)


def build_growth_case(name: str, command: str, small: str, large: str) -> BenchmarkCase:
    """Ten times the input may take twelve times as long."""
    scaled = Peer("ten runs on a tenth", (f"{command} {small}",), comparison=None, is_mrtools=True, time_multiplier=10)
    return BenchmarkCase(f"growth-{name}", [small, large], f"{command} {large}", [Target(10 / 12, scaled)])


SUITE = Suite(
    "memory",
    [
        build_memory_case(
            "sort-distinct",
            "huge-distinct.tsv",
            f"mr-shuffle {LIMIT} huge-distinct.tsv",
            peers.make_sort_peer("huge-distinct.tsv", buffers=("64M",)),
        ),
        build_memory_case(
            "sort-one-key",
            "huge-one-key.tsv",
            f"mr-shuffle {LIMIT} huge-one-key.tsv",
            make_tool_peer("cat huge-one-key.tsv"),
        ),
        build_memory_case(
            "count-distinct",
            "huge-distinct.tsv",
            f"mr-run {LIMIT} -r 'mr-reduce -a count' huge-distinct.tsv",
            Peer("datamash", (f"cut -f 1 huge-distinct.tsv | sort {LIMIT} | datamash -g 1 count 1",), ("datamash",)),
        ),
        build_memory_case(
            "wordcount",
            "huge-english.txt",
            f"mr-run {LIMIT} -m mr-map -r mr-reduce huge-english.txt",
            peers.make_duckdb_words_peer("huge-english.txt"),
        ),
        build_memory_case(
            "median",
            GIANT,
            f"mr-run {LIMIT} -r 'mr-reduce -a median' {GIANT}",
            make_tool_peer(f"datamash -g 1 median 2 <{GIANT}", comparison="numbers"),
        ),
        build_memory_case(
            "python-reducer",
            GIANT,
            f"""mr-run {LIMIT} -r "mr-reduce -e 'sum(map(int, values))'" {GIANT}""",
            make_tool_peer(f"datamash --format %.0f -g 1 sum 2 <{GIANT}"),
        ),
        build_memory_case(
            "join-left",
            GIANT,
            f"mr-join {LIMIT} {GIANT} {ONE_ROW}",
            make_tool_peer(rf"""mawk '{{ print $0 "\tx" }}' {GIANT}"""),
        ),
        build_memory_case(
            "join-right",
            GIANT,
            f"mr-join {LIMIT} {ONE_ROW} {GIANT}",
            make_tool_peer(rf"""mawk '{{ print "k\tx\t" $2 }}' {GIANT}"""),
        ),
        # An inner join of two giant groups would never end.
        build_memory_case(
            "join-both", GIANT, f"mr-join {LIMIT} --how semi {GIANT} {GIANT}", make_tool_peer(f"cat {GIANT}")
        ),
        build_growth_case("sort", f"mr-shuffle {LIMIT}", "records.tsv", "huge-distinct.tsv"),
        build_growth_case("wordcount", f"mr-run {LIMIT} -m mr-map -r mr-reduce", "english-300.txt", "huge-english.txt"),
    ],
)
