"""Real pipes and mr-run, under random limits, against the model and against GNU sort."""

import gzip

import pytest

from tests import model, samples
from tests.in_process import read_lines, split_into_inputs
from tests.samples import seeded

pytestmark = pytest.mark.fork_server


def choose_limits(random):
    return f"-j {random.choice([1, 2, 3])} -S {random.choice(['64K', '64K', '300K', '2M', '1G'])}"


def make_run_command(random, directory, lines, options):
    """An mr-run call that reads the lines from files, file_lines of them compressed, or from stdin."""
    (directory / "in").mkdir()
    for number, file_lines in enumerate(split_into_inputs(random, lines)):
        encode = random.choice([bytes, bytes, gzip.compress])
        (directory / f"in/{number:03}").write_bytes(encode(model.join_lines(file_lines)))
    split = random.choice(["", *(f"--split-size {sum(map(len, lines)) // count + 1}" for count in (2, 7, 25))])
    command = f"mr-run {choose_limits(random)} {split} {options}"
    return random.choice([f"{command} in", f"{command} in", f"gzip -dcf in/* | {command}"])


def make_table(random):
    return [*samples.make_table(random, random.choice([5, 300, 2000, 6000])), samples.FULL_RECORD]


@seeded(4)
def test_shuffle_agrees_with_gnu_sort(random, bash):
    text = model.join_lines(make_table(random))
    options, sort_options = random.choice(
        [("", "-k1,1"), ("-k 2r,1", "-k2,2r -k1,1"), ("-k2,2 -k4,4nr", "-k2,2 -k4,4nr")]
    )
    assert (
        bash(f"mr-shuffle {choose_limits(random)} {options}", text).ok()
        == bash(f"sort -s -t $'\\t' {sort_options}", text).ok()
    )


@seeded(8)
def test_run_without_a_reducer_is_the_shuffle(random, bash, tmp_path):
    key = samples.choose_sort_key(random)
    lines = samples.make_sortable_table(random, random.choice([5, 300, 2000, 6000]), key)
    command = make_run_command(random, tmp_path, lines, f"-k {key} {random.choice(['', '-p 5', '-m cat'])}")
    assert bash(command).ok() == model.join_lines(model.sort_lines(lines, key))


@seeded(16)
def test_run_with_built_in_aggregates(random, bash, tmp_path):
    lines, aggregates = make_table(random), samples.choose_aggregates(random)
    order, group, fields = random.choice(
        [("1", "-k 1", (0,)), ("1,3nr", "", (0,)), ("2r,1", "-k 1,2", (0, 1)), ("3n", "-k 3", (2,)), ("1", "--all", ())]
    )
    top = random.choice([None, None, None, 3])
    aggregates = f"max:3,{aggregates}" if top else aggregates  # --top ranks only numbers.
    reducer = f"mr-reduce {group} -a {aggregates}" + (f" --top {top}" if top else "")
    expected = model.reduce_lines(model.sort_lines(lines, order), fields, aggregates)
    if top:
        expected = model.sort_lines(expected, ",".join([f"{len(fields) + 1}nr", *"12"[: len(fields)]]))[:top]
    command = make_run_command(random, tmp_path, lines, f"-k {order} -r '{reducer}' {random.choice(['', '-p 4'])}")
    assert bash(command).ok() == model.join_lines(expected)


@seeded(4)
def test_word_count_in_a_pipe_and_in_a_run(random, bash, tmp_path):
    lines = [line.replace(b"\t", b" ") for line in make_table(random)]
    expected = model.join_lines(model.reduce_lines(model.sort_lines(model.map_words(lines))))
    assert bash(make_run_command(random, tmp_path, lines, "-m mr-map -r mr-reduce")).ok() == expected
    pipe = " | ".join(f"mr-{name} {choose_limits(random)}" for name in ("map", "combine", "shuffle", "reduce"))
    assert bash(pipe, model.join_lines(lines)).ok() == expected


@seeded(5)
def test_python_job_in_a_run(random, bash, tmp_path):
    (tmp_path / "job.py").write_text(
        "def mapper(line: bytes):\n"
        "    fields = line.split(b'\\t')\n"
        "    yield fields[0], len(fields)\n"
        "def reducer(key, values: list[int]):\n"
        "    yield key, sum(values)\n" + random.choice(["", "combiner = reducer", "combiner = 'sum'"])
    )
    lines = make_table(random)
    mapped = [b"%b\t%d" % (model.get_field(line, 0), line.count(b"\t") + 1) for line in lines]
    assert bash(make_run_command(random, tmp_path, lines, "-f job.py")).ok() == model.join_lines(
        model.reduce_lines(model.sort_lines(mapped))
    )


@seeded(6)
def test_each_part_holds_the_results_of_its_keys(random, bash, tmp_path):
    lines, count, aggregates = make_table(random), random.choice([1, 3, 20]), samples.choose_aggregates(random)
    reducer = random.choice([f"mr-reduce -a {aggregates}", "cat"])
    bash(make_run_command(random, tmp_path, lines, f"-k 1,3n -r '{reducer}' -p {count} --output-dir out")).ok()
    parts = [[] for _ in range(count)]
    for line in model.sort_lines(lines, "1,3n"):
        parts[model.compute_partition(line, (0,), count)].append(line)
    expected = parts if reducer == "cat" else [model.reduce_lines(part, (0,), aggregates) for part in parts]
    assert [read_lines(path) for path in sorted(tmp_path.glob("out/part-*"))] == expected


@seeded(3)
def test_map_only_run_keeps_the_order(random, bash, tmp_path):
    lines = make_table(random)
    assert bash(make_run_command(random, tmp_path, lines, "-m mr-map --map-only")).ok() == model.join_lines(
        model.map_words(lines)
    )
