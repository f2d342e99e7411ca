"""--pivot against a model and DuckDB."""

import duckdb
import pytest

from mrtools.errors import JobError, UsageError
from tests import model, samples
from tests.in_process import prepare_command, run_filter, split_into_inputs

pytestmark = pytest.mark.fork_server


@samples.seeded(25)
def test_matches_model(tmp_path, random):
    count = random.choice([1, 30, 400])
    names = random.choices(samples.make_keys(random, random.choice([1, 5, 100])), k=count)
    columns = (
        samples.make_keys(random, count),
        names,
        samples.make_numbers(random, count, 20),
        [b"%d" % n for n in range(count)],
    )
    lines = [b"\t".join(row) for row in zip(*columns, strict=True)]
    aggregate = samples.choose_aggregates(random).split(",")[0]
    results = (line.split(b"\t") for line in model.reduce_lines(model.sort_lines(lines, "1,2"), (0, 1), aggregate))
    cells, header = {(key, name): result for key, name, result in results}, sorted({*names})
    rows = [[key, *(cells.get((key, name), b"") for name in header)] for key in sorted({*columns[0]})]
    actual = run_filter(
        tmp_path, random, "mr-reduce", ["--pivot", 2, "-a", aggregate], *split_into_inputs(random, lines)
    )
    assert actual == [b"\t".join(row).replace(b"\r", rb"\r") for row in [[b"1", *header], *rows]]


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_job_matches_duckdb(bash, tmp_path, ending):
    rows = (f'{{"id":{number % 37},"city":"c,\\n{number**2 % 41}","cost":{number}}}\n' for number in range(700))
    (tmp_path / "in.jsonl").write_text("".join(rows))
    bash(f"mr-run -k id:n --pivot city -a sum:cost --split-size 4K -o out.{ending} in.jsonl").ok()
    expected = duckdb.sql(f"PIVOT '{tmp_path}/in.jsonl' ON city USING sum(cost) GROUP BY id ORDER BY id")
    actual = duckdb.sql(f"FROM '{tmp_path}/out.{ending}'")
    assert (actual.columns, actual.fetchall()) == (expected.columns, expected.fetchall())


@samples.seeded(1)
def test_limits(tmp_path, random):
    arguments = ["--all", "--pivot", 1, "-a", "count"]
    lines = [b"%05d" % number for number in range(10_001)]
    assert run_filter(tmp_path, random, "mr-reduce", arguments, lines[1:])[0] == b"\t".join(lines[1:])
    with pytest.raises(JobError, match="more than 10,000 values"):
        run_filter(tmp_path, random, "mr-reduce", arguments, lines)
    with pytest.raises(UsageError, match="leave -p out"):
        prepare_command("mr-run", ["--pivot=2", "-acount", "-p2", "--output-dir=out"])
    with pytest.raises(UsageError, match="--pivot takes one aggregate"):
        run_filter(tmp_path, random, "mr-reduce", [*arguments, "-a", "sum:2"], lines)
    with pytest.raises(JobError, match='"a" is also the name of a key column'):
        run_filter(
            tmp_path, random, "mr-reduce", ["--json", "-k", "a", *arguments[1:2], "b", "-acount"], [b'{"a":1,"b":"a"}']
        )
    assert run_filter(tmp_path, random, "mr-reduce", ["--csv", "-ka", "--pivot=b", "-acount"], [b"a,b"]) == [b"a"]
