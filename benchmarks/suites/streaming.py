"""Hadoop Streaming programs and an mrjob job, unchanged."""

import shlex
import shutil
from contextlib import contextmanager

from .. import peers
from ..cases import BenchmarkCase, Peer, Suite, Target

TEXT = "english-100.txt"
MAPPER, REDUCER = '"$PROGRAMS/word_mapper.py"', '"$PROGRAMS/sum_reducer.py"'
JOB = f'-input "$PWD/{TEXT}" -output "$OUT" -mapper {MAPPER} -reducer {REDUCER} -numReduceTasks $(nproc)'
# Local mode runs one task at a time unless told otherwise.
PARALLEL = " ".join(f"-D mapreduce.local.{phase}.tasks.maximum=$(nproc)" for phase in ("map", "reduce"))
# Hadoop leaves files in its working directory.
IN_SCRATCH = 'eval "set -- $HADOOP"; env -C "$TMPDIR" "$@"'

HADOOP = Peer("Hadoop Streaming", (f"{IN_SCRATCH} {PARALLEL} {JOB}",), ("$HADOOP",), comparison="lines")
MADOOP = Peer("madoop", (f"madoop {JOB}",), ("madoop",), comparison="lines")
PIPE = Peer("mapper | sort | reducer", (f"{MAPPER} <{TEXT} | sort -S 64M | {REDUCER}",), comparison="lines")


@contextmanager
def find_hadoop_command():
    from tests.cluster import hadoop

    yield (
        {"HADOOP": shlex.join(hadoop.build_streaming_command())} if shutil.which("java") and shutil.which("mvn") else {}
    )


SUITE = Suite(
    "streaming",
    [
        BenchmarkCase(
            "scripts",
            [TEXT],
            f"mr-run -m '{MAPPER}' -r '{REDUCER}' -p $(nproc) --output-dir \"$OUT\" {TEXT}",
            [Target(1.3, PIPE), Target(2, HADOOP), Target(2, MADOOP)],
        ),
        BenchmarkCase(
            "mrjob",
            ["english-40.txt"],
            'mr-run -f "$PROGRAMS/with_mrjob.py" english-40.txt',
            [Target(1.5, peers.make_mrjob_peer("english-40.txt"))],
        ),
    ],
    setup=find_hadoop_command,
)
