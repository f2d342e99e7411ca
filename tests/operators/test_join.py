from collections import Counter

from tests import model, samples
from tests.in_process import expect_missing_field, run_filter
from tests.samples import seeded

HOWS = ["inner", "left", "right", "full", "semi", "anti"]


@seeded(48)
def test_every_kind_of_join(random, tmp_path):
    key, how = random.choice([(0,), (0,), (1,), (0, 1), (2, 0)]), random.choice(HOWS)
    lines, share = (
        samples.make_table(random, samples.choose_row_count(random)),
        random.choice([0, 0.02, 0.5, 0.5, 0.98, 1]),
    )
    sides, seen = ([], []), Counter()
    for line in lines:
        side, fields = random.random() < share, tuple(model.get_field(line, index) for index in key)
        seen[side, fields] += 1
        if seen[side, fields] * seen[not side, fields] < 4000:  # Keeps the product small.
            sides[side].append(line)
    arguments = ["-k", ",".join(str(index + 1) for index in key), "--how", how]
    left_missing, right_missing = (model.find_missing_field(side, arguments[1]) for side in sides)
    with expect_missing_field(right_missing or left_missing):
        assert run_filter(tmp_path, random, "join", arguments, *sides) == model.join_tables(*sides, key, how)


@seeded(8)
def test_a_key_that_outgrows_memory_on_both_sides(random, tmp_path):
    left, right = ([b"%b\t%0300d" % (random.choice([b"k"] * 30 + [b"a", b"z"]), n) for n in range(60)] for _ in "lr")
    how = random.choice(HOWS)
    assert run_filter(tmp_path, random, "join", ["--how", how], left, right) == model.join_tables(
        left, right, (0,), how
    )
