"""mr-reduce and mr-combine as commands, against the model."""

import pytest

from mrtools.errors import JobError
from tests import model, samples
from tests.in_process import expect_missing_field, read_lines, run_filter, split_into_inputs
from tests.samples import seeded

KEYS = {"1": (0,), "2": (1,), "1,2": (0, 1), "2,1": (1, 0)}


@seeded(20)
def test_aggregates_match_the_model(random, tmp_path):
    key, aggregates = random.choice([*KEYS, "1", None]), samples.choose_aggregates(random)
    lines = samples.make_table(random, samples.choose_row_count(random), [b"", b" ", b"NA", b" NA", b"-1", b" -1"])
    lines = model.sort_lines(lines, key.replace("1", random.choice(["1", "1r"]))) if key else [*lines, b"x"]
    arguments = [*(["-k", key] if key else ["--all"]), "-a", aggregates, "--na", "NA", "--na", "-1"]
    expected = model.reduce_lines(lines, KEYS.get(key, ()), aggregates, [b"NA", b"-1"])
    with expect_missing_field(model.find_missing_field(lines, key, aggregates)):
        assert run_filter(tmp_path, random, "reduce", arguments, *split_into_inputs(random, lines)) == expected


@seeded(8)
def test_bad_numbers_are_rejected_and_the_rest_is_reduced(random, tmp_path):
    lines = model.sort_lines([b"k\tk\t1\t1", *samples.make_table(random, 300, samples.NOT_NUMBERS)])
    bad = [
        line for line in lines if (text := model.get_field(line, 2)).strip(b" ") and model.parse_number(text) is None
    ]
    aggregates = "sum:4,count:3,median:3,max:3,collapse:4"
    actual = run_filter(tmp_path, random, "reduce", ["-a", aggregates, "--rejects", tmp_path / "bad"], lines)
    assert actual == model.reduce_lines([line for line in lines if line not in bad], (0,), aggregates)
    assert sorted(read_lines(tmp_path / "bad")) == sorted(bad)


@seeded(10)
def test_top_ranks_by_the_first_result(random, tmp_path):
    lines, count = (
        model.sort_lines(samples.make_table(random, 500), random.choice(["1", "1r"])),
        random.choice([1, 5, 999]),
    )
    aggregates = random.choice(["sum:3", "count:3,last:4", "mean:3"])
    expected = model.sort_lines(model.reduce_lines(lines, (0,), aggregates), "2nr,1")[:count]
    assert run_filter(tmp_path, random, "reduce", ["-a", aggregates, "--top", count], lines) == expected


@seeded(12)
def test_ungrouped_key_is_found_at_any_position(random, tmp_path):
    keys = [b"%05d" % n for n in range(random.choice([2, 50, 3000]))]
    random.choice([random.shuffle, list.reverse, list.sort])(keys)
    first = random.randrange(len(keys) - 1)
    position = random.randint(first + 2, len(keys))
    keys.insert(position, keys[first])
    with pytest.raises(JobError, match=f':{position + 1}: input is not grouped: key "{keys[first].decode()}"'):
        run_filter(tmp_path, random, "reduce", ["-a", "count"], keys)


@seeded(8)
def test_combining_does_not_change_the_answer(random, tmp_path):
    lines, key = (
        [*samples.make_table(random, samples.choose_row_count(random)), samples.FULL_RECORD],
        random.choice([*KEYS]),
    )
    aggregates = [f"{random.choice(['sum', 'min', 'max'])}:3", f"{random.choice(['sum', 'first', 'last'])}:4"]
    aggregates = ",".join(aggregates + [f"last:{number}" for number in "12" if number not in key])
    combined = run_filter(tmp_path, random, "combine", ["-k", key, "-a", aggregates], *split_into_inputs(random, lines))
    actual, expected = (
        model.reduce_lines(model.sort_lines(some, key), KEYS[key], aggregates) for some in (combined, lines)
    )
    assert actual == expected
