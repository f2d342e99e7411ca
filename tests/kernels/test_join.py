"""Every kind of join, by each algorithm, against a nested loop."""

import random

import pytest

from mrtools.columns.batch import ColumnBatch, LineBatch
from mrtools.columns.counters import StageCounters
from mrtools.columns.strings import StringColumn
from mrtools.config import Resources
from mrtools.operators.base import OperatorContext
from mrtools.operators.join import Join
from mrtools.pipeline import Pipeline
from tests import model

HOWS = ["inner", "left", "right", "full", "semi", "anti"]
pytestmark = [pytest.mark.parametrize("how", HOWS), pytest.mark.parametrize("memory", [2048, 1 << 26])]


def run_join(join, sides, make_batch, resources):
    left, right = ([make_batch(rows[start : start + 7]) for start in range(0, len(rows), 7)] for rows in sides)
    context = OperatorContext(resources, StageCounters())
    return list(
        join.join_batches(Pipeline.of(left), Pipeline.of(right), context, ["left", "right"]).run(resources.workers)
    )


def join_tables(left, right, how):
    """In the left side's order. The first field is the key, and an empty one matches nothing."""
    results = []
    for row in left:
        partners = [other[1:] for other in right if other[0] == row[0] != b""]
        if how in ("semi", "anti"):
            partners = [()] * (bool(partners) == (how == "semi"))
        results += [row + other for other in partners or [(b"",)] * (how in ("left", "full"))]
    matched_keys = {row[0] for row in left} - {b""}
    unmatched = [(row[0], b"", b"", row[1]) for row in right if row[0] not in matched_keys]
    return results, unmatched * (how in ("right", "full"))


@pytest.mark.parametrize("is_ordered", [True, False])
def test_tables_hold_any_byte_and_null_keys_match_nothing(how, memory, is_ordered, tmp_path):
    generator = random.Random(HOWS.index(how))
    keys, values = [b"", b"k", b"k", b"k", b"\0", b"\1", b"a\n", b"b", b"c", b"d"], [b"", b"\0\t", b"\1", b"x" * 40]
    left = [(generator.choice(keys[:-1]), b"%d" % index, generator.choice(values)) for index in range(30)]
    right = [(generator.choice(keys[:-2] + keys[-1:]), generator.choice(values) + b"%d" % index) for index in range(20)]
    batches = run_join(
        Join((0,), (0,), how, is_ordered, ((1, 2), (1,)), (b"",)),
        [left, right],
        lambda rows: ColumnBatch([*map(StringColumn.from_values, zip(*rows, strict=True))]),
        Resources(2, memory, str(tmp_path)),
    )
    rows = [row for batch in batches for row in zip(*(column.to_list() for column in batch.columns), strict=True)]
    pairs, unmatched = join_tables(left, right, how)
    assert rows == (sorted(unmatched + pairs, key=lambda row: row[0]) if is_ordered else pairs + unmatched)


def test_bare_records_are_padded_to_the_widest(how, memory, tmp_path):
    generator = random.Random(HOWS.index(how))
    key = generator.choice([(0,), (1,), (2, 0)])

    def make_line():
        return b"\t".join(generator.choices([b"", b"a", b"b", b"c" * 30], k=generator.randint(1, 4)))

    sides = [[b"a\tb\tc", *(make_line() for _ in range(25))] for _ in range(2)]
    resources = Resources(1, memory, str(tmp_path))
    batches = run_join(
        Join(key, key, how), sides, lambda lines: LineBatch.from_text(model.join_lines(lines)), resources
    )
    assert b"".join(batch.get_text() for batch in batches) == model.join_lines(model.join_tables(*sides, key, how))
