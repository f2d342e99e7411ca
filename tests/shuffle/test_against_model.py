import pytest

from mrtools.errors import JobError
from tests import model, samples
from tests.in_process import read_lines, run_filter, split_into_inputs
from tests.samples import seeded


def make_table(random, key="1"):
    return samples.make_sortable_table(random, samples.choose_row_count(random), key)


@seeded(40)
def test_the_default_sort_is_stable(random, tmp_path):
    lines = make_table(random)
    assert run_filter(tmp_path, random, "shuffle", [], *split_into_inputs(random, lines)) == model.sort_lines(lines)


@seeded(40)
def test_any_key_with_or_without_a_limit(random, tmp_path):
    key, limit = samples.choose_sort_key(random), random.choice([None, None, None, 0, 1, 7, 1000])
    lines = make_table(random, key)
    arguments = ["-k", key, *["--limit", limit] * (limit is not None)]
    assert (
        run_filter(tmp_path, random, "shuffle", arguments, *split_into_inputs(random, lines))
        == model.sort_lines(lines, key)[:limit]
    )


@seeded(15)
def test_a_merge_keeps_equal_keys_in_the_order_of_the_inputs(random, tmp_path):
    key = samples.choose_sort_key(random)
    lines = make_table(random, key)
    inputs = [model.sort_lines(some, key) for some in split_into_inputs(random, lines)]
    assert run_filter(tmp_path, random, "shuffle", ["-m", "-k", key], *inputs) == model.sort_lines(lines, key)


@seeded(16)
def test_malformed_numeric_keys_are_rejected(random, tmp_path):
    lines = [samples.FULL_RECORD, *samples.make_table(random, random.choice([30, 300]), samples.NOT_NUMBERS)]
    key, limit = random.choice(["3n", "1,3nr", "2n,3n"]), random.choice([None, None, 7])
    merge = random.choice([[], ["-m"]])
    inputs = [model.sort_lines(some, key) if merge else some for some in split_into_inputs(random, lines)]
    good, bad = model.split_sortable(lines, key)
    arguments = [*merge, "-k", key, "--rejects", tmp_path / "bad", *["--limit", limit] * (limit is not None)]
    assert run_filter(tmp_path, random, "shuffle", arguments, *inputs) == model.sort_lines(good, key)[:limit]
    assert sorted(read_lines(tmp_path / "bad")) == sorted(bad)


@seeded(8)
def test_a_merge_names_the_line_that_is_out_of_order(random, tmp_path):
    lines, at = [b"%05d" % n for n in range(2000)], random.randrange(1, 2000)
    lines[at - 1], lines[at] = lines[at], lines[at - 1]
    with pytest.raises(JobError, match=f"in1:{at + 1}: .* out of order"):
        run_filter(tmp_path, random, "shuffle", ["-m", *random.choice([[], ["--limit", 1]])], [b"0"], lines)


@seeded(15)
def test_parts_are_hashed_and_sorted(random, tmp_path):
    key, count = samples.choose_sort_key(random), random.choice([1, 2, 7])
    lines = make_table(random, key)
    by, merge = random.choice([(0,), (1,), (1, 0)]), random.choice([[], ["-m"]])
    spelled = ",".join(str(index + 1) for index in by)
    arguments = [*merge, "-k", key, "-p", count, "--partition-by", spelled, "--output-dir", tmp_path / "parts"]
    ordered = model.sort_lines(lines, key)
    run_filter(tmp_path, random, "shuffle", arguments, ordered if merge else lines)
    parts = [[] for _ in range(count)]
    for line in ordered:
        parts[model.compute_partition(line, by, count)].append(line)
    assert [read_lines(path) for path in sorted(tmp_path.glob("parts/part-*"))] == parts
