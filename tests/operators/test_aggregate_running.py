"""--running against a model and DuckDB."""

from itertools import groupby

import duckdb
import pytest

from mrtools.errors import JobError, UsageError
from tests import model, samples
from tests.in_process import run_filter, split_into_inputs

pytestmark = pytest.mark.fork_server


def compute_running_results(lines, names):
    for _, group in groupby(filter(None, lines), lambda line: model.get_field(line, 0)):
        kept = []
        for line in group:
            kept.append(model.get_field(line, 2))
            yield b"\t".join([line, *(model.compute_aggregate(name, kept) for name in names)])


@samples.seeded(30)
def test_matches_model(tmp_path, random):
    lines = model.sort_lines([*samples.make_table(random, random.choice([1, 3, 30, 70])), samples.FULL_RECORD])
    names = random.choices(["count", "sum", "mean", "min", "max"], k=random.choice([1, 3]))
    arguments = ["--running", "-a", ",".join(f"{name}:3" for name in names)]
    actual = run_filter(tmp_path, random, "mr-reduce", arguments, *split_into_inputs(random, lines))
    assert actual == list(compute_running_results(lines, names))


def test_job_matches_duckdb(bash, tmp_path):
    rows = (f'{number * 31 % 7},{number * 17 % 5003},{number * 13 % 101 - 50},"x,y"\n' for number in range(5003))
    (tmp_path / "in.csv").write_text("city,day,cost,note\n" + "".join(rows))
    reducer = "mr-reduce -k city --running -a count,sum:cost,min:cost"
    bash(f"mr-run -k city,day:n -r '{reducer}' -S 1M --split-size 20K -o out.parquet in.csv").ok()
    expected = duckdb.sql(
        f"SELECT day::varchar, note, count(*) OVER w, sum(cost) OVER w, min(cost) OVER w FROM '{tmp_path}/in.csv'"
        " WINDOW w AS (PARTITION BY city ORDER BY day) ORDER BY city, day"
    )
    actual = duckdb.sql(f"SELECT day, note, count, sum_cost, min_cost FROM '{tmp_path}/out.parquet'")
    assert actual.fetchall() == expected.fetchall()


def test_job_rounds_only_the_results(bash):
    output = bash("mr-run --running -a mean --round 1", "b\t1.25\na\t1\nb\t2\n").ok()
    assert output == b"a\t1\t1\nb\t1.25\t1.2\nb\t2\t1.6\n"


@samples.seeded(1)
def test_errors(tmp_path, random):
    with pytest.raises(UsageError, match="cannot compute median"):
        run_filter(tmp_path, random, "mr-reduce", ["--running", "-a", "median"], [b"a\t1"])
    with pytest.raises(JobError, match="not grouped"):
        run_filter(tmp_path, random, "mr-reduce", ["--running"], [b"a\t1", b"b\t1", b"a\t1"])
