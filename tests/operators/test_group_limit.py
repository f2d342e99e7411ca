"""--limit with --per, and -u, against a model and DuckDB."""

import shlex
from itertools import groupby, islice

import duckdb
import pytest

from mrtools.errors import UsageError
from mrtools.operators import group_limit
from mrtools.shuffle import group_heaps
from tests import model, samples
from tests.in_process import prepare_command, read_lines, run_filter, split_into_inputs

pytestmark = pytest.mark.fork_server


def take_first_rows(lines, items, count):
    def get_group(line):
        return [model.get_field(line, int(item.rstrip("nr")) - 1) for item in items]

    return [line for _, group in groupby(lines, get_group) for line in islice(group, count)]


@samples.seeded(60)
def test_matches_model(tmp_path, monkeypatch, random):
    monkeypatch.setattr(group_heaps, "_MIN_ARENA_BYTES", random.choice([64, 1 << 20]))
    monkeypatch.setattr(group_limit, "_MIN_BYPASS_ENTRIES", random.choice([20, 1 << 18]))
    monkeypatch.setattr(group_limit, "_BYPASSED_BATCHES", 2)
    key = samples.choose_sort_key(random)
    lines, items = samples.make_sortable_table(random, min(1500, samples.choose_row_count(random)), key), key.split(",")
    arguments, expected = ["-k", key], model.sort_lines(lines, key)
    if is_unique := random.random() < 0.4:
        arguments, expected = [*arguments, "-u"], take_first_rows(expected, items, 1)
    if not is_unique or random.random() < 0.5:
        per, count = items[: random.randint(not is_unique, len(items))], random.choice([0, 1, 1, 2, 3, 40, 2**62])
        arguments += ["--limit", count, *(f"--per={item.rstrip('nr')}" for item in reversed(per))]
        expected = take_first_rows(expected, per, count)
    assert run_filter(tmp_path, random, "mr-shuffle", arguments, *split_into_inputs(random, lines)) == expected


@samples.seeded(6)
def test_table_matches_duckdb(tmp_path, random):
    rows = [f'{random.randrange(30)},{random.randrange(-50, 50) / 4},"a\n{number}"'.encode() for number in range(500)]
    count = random.choice([1, 3])
    arguments = ["--csv", "-k", "id,score:nr", "--limit", count, "--per", "id", *random.choice([[], ["--to=jsonl"]])]
    run_filter(tmp_path, random, "mr-shuffle", arguments, [b"id,score,note", *rows])
    reader = "read_json" if "--to=jsonl" in arguments else "read_csv"
    order = "score::double DESC, note[3:]::int"
    expected = duckdb.sql(
        f"SELECT note FROM read_csv('{tmp_path}/in0', all_varchar=true)"
        f" QUALIFY row_number() OVER (PARTITION BY id ORDER BY {order}) <= {count} ORDER BY id, {order}"
    )
    assert duckdb.sql(f"SELECT note FROM {reader}('{tmp_path}/out')").fetchall() == expected.fetchall()


def test_tasks_and_partitions_keep_groups_whole(bash, tmp_path):
    lines = [b"%d\t%d\t%d" % (number % 701, number * 7919 % 1009, number) for number in range(40_000)]
    (tmp_path / "in").write_bytes(model.join_lines(lines))
    expected = take_first_rows(model.sort_lines(lines, "1,2nr"), ["1"], 30)
    command = "mr-run -k 1,2nr --limit 30 --per 1 -j 3 --split-size 50K in"
    assert bash(f"{command}; {command} -p 2 --output-dir parts").ok() == model.join_lines(expected)
    assert read_lines(tmp_path / "parts/part-00001") == [
        line for line in expected if model.compute_partition(line, [0], 2)
    ]
    assert bash("mr-run -k 3nr --limit 2 --split-size 50K in").ok() == model.join_lines([lines[-1], lines[-2]])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("mr-shuffle -k 1,2 --per 1", "--per needs --limit"),
        ("mr-shuffle -k 1,2 --limit 1 --per 2", "not the start of -k"),
        ("mr-shuffle -k 1,2 --limit 1 --per 1 -p 2 --partition-by 2 --output-dir out", "would split the groups"),
        ("mr-shuffle -u --split-by 2 --output-dir out", "would split the groups"),
        ("mr-run -a count --limit 3", "rank results with --top"),
    ],
)
def test_usage_errors(command, message):
    name, *arguments = shlex.split(command)
    with pytest.raises(UsageError, match=message):
        prepare_command(name, arguments)
