"""The same programs under real Hadoop Streaming and under mr-run, and our filters as Hadoop's programs."""

import json
import random
import re
import shlex
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.cluster import hadoop

PROGRAMS = Path(__file__).parent / "streaming"

# Hadoop hashes signed bytes with 32-bit overflow, and sorts unsigned bytes of the key alone.
WORDS = [
    *(f"word{number}".encode() for number in range(200)),
    *(word.encode() for word in ("a", "a\x01", "A", "é", "日本語", "back\\slash", '"quoted"', "long" * 20)),
    b"\xff",
    b"caf\xe9",
]

SECONDARY_SORT = """
    -D stream.num.map.output.key.fields=2
    -D mapreduce.partition.keypartitioner.options=-k1,1
    -D mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator
    -D 'mapreduce.partition.keycomparator.options=-k1,1 -k2,2nr'
    -partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner
"""


@dataclass(frozen=True)
class Result:
    parts: list[bytes]
    counters: dict[str, int]


@pytest.fixture(autouse=True)
def _create_job_directory(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Work in a directory with the programs and two inputs: books/, of words, and readings/, of keys and numbers."""
    shutil.copytree(PROGRAMS, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    rng = random.Random(0)

    Path("books").mkdir()
    # Hadoop numbers map tasks from the largest input down, and we go by name: here the two agree.
    for name, count, start, newline, end in [
        ("a.txt", 900, b"", b"\n", b"\n"),
        ("b.txt", 400, b"\xef\xbb\xbf", b"\r\n", b"\r\n"),
        ("c.txt", 100, b"", b"\n", b" unterminated"),
    ]:
        lines = (b" ".join(rng.choices(WORDS, k=rng.randrange(9))) for _ in range(count))
        Path("books", name).write_bytes(start + newline.join(lines) + end)
    Path("books", "_hidden").write_text("unread\n")

    Path("readings").mkdir()
    for name in ("a.tsv", "b.tsv"):
        lines = (f"s{rng.randrange(20)}\t{rng.randint(-150, 150)}\n" for _ in range(200))
        Path("readings", name).write_text("".join(lines))


def run_command(command: list[str]) -> str:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=300)
    assert done.returncode == 0, done.stderr[-6000:]
    return done.stderr


def read_parts(directory: Path) -> list[bytes]:
    assert (directory / "_SUCCESS").exists()
    paths = sorted(directory.glob("part-*"))
    assert [path.name for path in paths] == [f"part-{number:05}" for number in range(len(paths))]
    return [path.read_bytes() for path in paths]


def run_on_hadoop(arguments: str) -> Result:
    log = run_command(hadoop.build_streaming_command(*shlex.split(arguments), "-output", "expected"))
    # Each task logs its counters too. The job's come last: a line for a group, then one for each of its counters.
    counters = {
        f"{group}.{name}": int(value)
        for group, lines in re.findall(r"^\t(\S.*)\n((?:\t\t.*\n)+)", log.rpartition("Counters: ")[2], re.MULTILINE)
        for name, value in re.findall(r"\t\t(.*)=(-?\d+)", lines)
    }
    return Result(read_parts(Path("expected")), counters)


def run_with_mr_run(arguments: str) -> Result:
    run_command(["mr-run", "--output-dir", "actual", "--stats", "stats.json", *shlex.split(arguments)])
    return Result(read_parts(Path("actual")), json.loads(Path("stats.json").read_text())["counters"])


@pytest.mark.parametrize(
    ("hadoop_options", "mr_run_options", "parts"),
    [
        pytest.param("", "", 1, id="default"),
        pytest.param("-numReduceTasks 7", "-p 7", 7, id="seven-reducers"),
        pytest.param("-numReduceTasks 4 -combiner ./total.py", "-p 4 -c ./total.py --split-size 8K", 4, id="combiner"),
    ],
)
def test_word_count(hadoop_options: str, mr_run_options: str, parts: int) -> None:
    hadoop_result = run_on_hadoop(f"-mapper ./words.py -reducer ./total.py {hadoop_options} -input books")
    assert len(hadoop_result.parts) == parts
    assert all(hadoop_result.parts)
    assert run_with_mr_run(f"-m ./words.py -r ./total.py {mr_run_options} books").parts == hadoop_result.parts


def test_a_reducer_without_input_leaves_an_empty_part() -> None:
    Path("one.txt").write_text("hello\n")
    hadoop_result = run_on_hadoop("-mapper ./words.py -reducer ./total.py -numReduceTasks 3 -input one.txt")
    assert hadoop_result.parts.count(b"") == 2
    assert run_with_mr_run("-m ./words.py -r ./total.py -p 3 one.txt").parts == hadoop_result.parts


def test_secondary_sort() -> None:
    hadoop_result = run_on_hadoop(
        f"{SECONDARY_SORT} -mapper cat -reducer ./gather.py -numReduceTasks 3 -input readings"
    )
    assert all(hadoop_result.parts)
    for line in b"".join(hadoop_result.parts).splitlines():
        values = [int(value) for value in line.split()[1].split(b",")]
        assert values == sorted(values, reverse=True)

    actual = run_with_mr_run("-m cat -k 1,2nr -r ./gather.py -p 3 readings")
    # KeyFieldBasedPartitioner seeds its hash with 0, and the default one, like mr-run, with 1. That adds 31**length
    # to the hash of a short key, which is 1 modulo 3: the same parts, each numbered one higher.
    assert actual.parts[1:] + actual.parts[:1] == hadoop_result.parts


def test_map_only() -> None:
    hadoop_result = run_on_hadoop("-mapper ./words.py -numReduceTasks 0 -input books")
    assert len(hadoop_result.parts) == 3
    # Where one part ends and the next begins depends on how each system splits the input.
    assert b"".join(run_with_mr_run("-m ./words.py --map-only books").parts) == b"".join(hadoop_result.parts)


def test_a_mapper_reads_the_name_of_its_input() -> None:
    hadoop_result = run_on_hadoop("-mapper ./input_name.py -reducer ./total.py -input books")
    assert hadoop_result.parts == [b"a.txt a.txt\t900\nb.txt b.txt\t400\nc.txt c.txt\t100\n"]
    assert run_with_mr_run("-m ./input_name.py -r ./total.py books").parts == hadoop_result.parts


def test_counters() -> None:
    hadoop_result = run_on_hadoop(
        "-mapper './counters.py Maps' -reducer './counters.py Reduces' -numReduceTasks 2 -input readings"
    )
    expected = {name: value for name, value in hadoop_result.counters.items() if name.startswith(("Maps.", "Reduces."))}
    assert len(expected) == 6
    assert expected["Maps.lines"] == expected["Reduces.lines"] == 400

    actual = run_with_mr_run("-m './counters.py Maps' -r './counters.py Reduces' -p 2 readings")
    assert {name: actual.counters.get(name) for name in expected} == expected


def test_filters_count_words_on_hadoop() -> None:
    hadoop_result = run_on_hadoop(
        "-mapper mr-map -combiner mr-combine -reducer mr-reduce -numReduceTasks 3 -input books"
    )
    framework = "Map-Reduce Framework.Combine {} records"
    assert 0 < hadoop_result.counters[framework.format("output")] < hadoop_result.counters[framework.format("input")]
    text = b" ".join(path.read_bytes().removeprefix(b"\xef\xbb\xbf") for path in Path("books").glob("*.txt"))
    expected = [b"%s\t%d" % pair for pair in Counter(text.split()).items()]
    assert sorted(b"".join(hadoop_result.parts).splitlines()) == sorted(expected)
    assert run_with_mr_run("-m mr-map -c mr-combine -r mr-reduce -p 3 books").parts == hadoop_result.parts


def test_filters_accept_options_on_hadoop() -> None:
    mapper, combiner, reducer = "'mr-map -k 1 -v 2'", "'mr-combine -a max'", "'mr-reduce -a max'"
    hadoop_result = run_on_hadoop(f"-mapper {mapper} -combiner {combiner} -reducer {reducer} -input readings")
    records = [line.split() for path in Path("readings").iterdir() for line in path.read_bytes().splitlines()]
    greatest = dict(sorted((key, int(value)) for key, value in records))
    assert hadoop_result.parts == [b"".join(b"%s\t%d\n" % pair for pair in greatest.items())]
