"""One job, the sum of each key's values, through every interface and from 1 KB to 3 GB."""

from collections.abc import Iterator

from .. import peers
from ..cases import BenchmarkCase, Suite, Target

SIZES = ("1KB", "10MB", "300MB", "3GB")
BUILT_IN = {
    "file": "mr-combine {} | mr-shuffle | mr-reduce",
    "pipe": "cat {} | mr-shuffle | mr-reduce",
    "run": "mr-run -r mr-reduce {}",
    "run-pipe": "cat {} | mr-run -r mr-reduce",
}
BUILT_IN_TARGETS = {"10MB": 1, "300MB": 2, "3GB": 2}
USER_CODE = {
    "expression": """mr-run -r "mr-reduce -e 'sum(map(int, values))'" {}""",
    "job-file": 'mr-run -f "$PROGRAMS/sum_job.py" {}',
    "program": 'mr-run -p 2 -r "$PROGRAMS/sum_reducer.py" {} | mr-shuffle',
}


def build_cases(size: str) -> Iterator[BenchmarkCase]:
    file = f"events-{size}.tsv"
    mawk = peers.make_mawk_peer("{ s[$1] += $2 } END { for (k in s) print k, s[k] }", file)
    for name, command in (BUILT_IN | USER_CODE).items():
        target = BUILT_IN_TARGETS.get(size) if name in BUILT_IN else None
        yield BenchmarkCase(f"{size}-{name}", [file], command.format(file), [Target(target, mawk)])


SUITE = Suite("interfaces", [case for size in SIZES for case in build_cases(size)], repeat_timeout=20)
