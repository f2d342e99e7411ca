import pickle

import pytest

from mrtools.aggregates import collapse, quantiles
from mrtools.aggregates.spec import as_combiner, parse_aggregates
from mrtools.columns.sort_keys import SortKey
from mrtools.errors import JobError, UsageError
from mrtools.fields import parse_key
from mrtools.operators.aggregate import CombineAggregate, HashAggregate, RoundResults, SortedAggregate
from tests import model, samples
from tests.aggregates.in_process import check_groups, run_operator
from tests.samples import seeded

KEYS = {"1": (0,), "2": (1,), "1,2": (0, 1), "2,1": (1, 0)}
ABSENT = (b"NA", b"-1")
DECOMPOSABLE = [*samples.DECOMPOSABLE_AGGREGATES.split(","), "pvar:3", "pstdev:3", "minstr:2", "maxstr:3"]
HOLISTIC = [*samples.HOLISTIC.split(","), "mode:2", "mode:3"]


def make_table(random):
    return samples.make_table(random, random.choice([1, 3, 30, 300, 1000]), [b"", b" ", b"NA", b" NA", b"-1", b" -1"])


def choose_options(random, lines, scratch):
    batch_rows = len(lines) // random.choice([1, 2, 7, 30]) + 1
    memory, workers = random.choice([4096, 1 << 16, 1 << 28]), random.choice([1, 1, 3])
    return {"batch_rows": batch_rows, "memory": memory, "workers": workers, "scratch": scratch}


@seeded(60)
def test_sorted_aggregate_matches_the_model(random, tmp_path, monkeypatch):
    monkeypatch.setattr(collapse, "MAX_RESULT_BYTES", random.choice([50, 1 << 20]))
    key = random.choice([*KEYS, "1", None])
    aggregates = ",".join(random.choices(DECOMPOSABLE + 2 * HOLISTIC, k=random.choice([1, 2, 6])))
    lines = model.sort_lines(make_table(random), key) if key else [*make_table(random), b"x"]
    operator = SortedAggregate(parse_aggregates(KEYS.get(key, ()), aggregates, ABSENT))
    expected = model.reduce_lines(lines, KEYS.get(key, ()), aggregates, ABSENT)
    assert run_operator(operator, lines, **choose_options(random, lines, tmp_path)) == expected


@seeded(60)
def test_hash_aggregate_matches_the_model(random, tmp_path):
    key, order = random.choice([("1", "1"), ("2", "2r"), ("1,2", "2,1"), ("2,1", "1r,2"), ("1,2", "1,2"), (None, None)])
    aggregates = ",".join(random.choices(DECOMPOSABLE, k=random.choice([1, 2, 6])))
    lines, spec = [*make_table(random), samples.FULL_RECORD], parse_aggregates(KEYS.get(key, ()), aggregates, ABSENT)
    operator = pickle.loads(pickle.dumps(HashAggregate(spec, SortKey(parse_key(order) if order else ()))))
    expected = model.reduce_lines(model.sort_lines(lines, order) if order else lines, spec.key, aggregates, ABSENT)
    assert run_operator(operator, lines, **choose_options(random, lines, tmp_path)) == expected


@seeded(20)
def test_combining_does_not_change_the_result(random, tmp_path):
    lines, key = samples.make_table(random, random.choice([3, 300, 1000])), random.choice([*KEYS])
    aggregates = [f"{random.choice(['sum', 'min', 'max'])}:3", f"{random.choice(['sum', 'first', 'last'])}:4"]
    aggregates = ",".join(aggregates + [f"last:{number}" for number in "12" if number not in key])
    operator = CombineAggregate(as_combiner(parse_aggregates(KEYS[key], aggregates)))
    combined = run_operator(operator, lines, **choose_options(random, lines, tmp_path))
    actual, expected = (
        model.reduce_lines(model.sort_lines(some, key), KEYS[key], aggregates) for some in (combined, lines)
    )
    assert actual == expected


@seeded(12)
def test_one_group_larger_than_memory(random, tmp_path, monkeypatch):
    monkeypatch.setattr(quantiles, "_MAX_RELOADED_BYTES", 0)
    names = "median,p99.5,p0,mode,countunique,unique,collapse"
    check_groups([samples.make_numbers(random, 800)], names, batch_rows=100, memory=4096, scratch=tmp_path)


@pytest.mark.parametrize("make_operator", [SortedAggregate, lambda spec: HashAggregate(spec, SortKey(()))])
def test_no_input_without_a_key_is_one_group(make_operator):
    assert run_operator(make_operator(parse_aggregates((), "count,sum,mean,pvar,minstr")), []) == [b"0\t\t\t\t"]


def test_holistic_aggregates_of_no_input_are_empty():
    operator = SortedAggregate(parse_aggregates((), "median,countunique,unique,collapse,mode"))
    assert run_operator(operator, []) == [b"\t0\t\t\t"]


def test_combined_sum_is_never_an_absent_value():
    operator = CombineAggregate(as_combiner(parse_aggregates((0,), "sum", (b"-999", b" -999.0"))))
    assert run_operator(operator, [b"k\t-1000", b"k\t1"]) == [b"k\t-999.00"]


def test_result_beyond_the_largest_double_fails():
    with pytest.raises(JobError, match=r"beyond 1\.8e308"):
        run_operator(SortedAggregate(parse_aggregates((0,), "mean")), [b"k\t1e400"])


def test_rounding_leaves_keys_and_text_alone():
    spec = parse_aggregates((0,), "sum:2,first:2,mean:2,count")._replace(round_digits=2)
    lines = [b"0.125\t0.125\t0.125\t2.675\t3", b"k\t-0.001\tx\t\t1", b"k\t%b.135\tx\t1e-300\t1" % (b"9" * 1200)]
    expected = [b"0.125\t0.12\t0.125\t2.68\t3", b"k\t0\tx\t\t1", b"k\t%b.14\tx\t0\t1" % (b"9" * 1200)]
    assert run_operator(RoundResults(spec), lines) == expected


@pytest.mark.parametrize("name", ["pNN", "p101", "p100.1", "average", ""])
def test_unknown_aggregate_is_a_usage_error(name):
    with pytest.raises(UsageError, match="is not an aggregate; choose from: count sum"):
        parse_aggregates((0,), name)
