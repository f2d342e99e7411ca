from itertools import groupby, islice

import pytest

from mrtools.columns.batch import ColumnBatch, LineBatch
from mrtools.columns.counters import StageCounters
from mrtools.columns.strings import ConstantColumn, StringColumn
from mrtools.config import Resources
from mrtools.kernels import python_arguments
from mrtools.operators.base import OperatorContext
from mrtools.operators.python_udf import constant_groups  # noqa: F401  # So that the `kernels` fixture sees it.
from mrtools.operators.python_udf.reading import ParameterDecoder, extract_values
from mrtools.operators.python_udf.reducer import PythonCombiner, PythonReducer
from mrtools.pipeline import Pipeline
from tests.kernels.samples import make_strings
from tests.samples import seeded


def apply_operator(operator, batches, tmp_path):
    context = OperatorContext(Resources(1, 1 << 26, str(tmp_path)), StageCounters())
    return b"".join(batch.get_text() for batch in operator.process_batches(Pipeline.of(batches), context).run(1))


@pytest.mark.parametrize("seed", range(4))
def test_strings_decode_as_str_and_bytes(seed):
    strings = make_strings(seed, 50)
    column = StringColumn.from_values(strings).slice(3, 50)
    assert ParameterDecoder(bytes).decode_column(column).to_list(47) == strings[3:]
    expected = [string.decode(errors="surrogateescape") for string in strings[3:]]
    assert ParameterDecoder(str).decode_column(column).to_list(47) == expected


@pytest.mark.parametrize("text", [b"0", b"-0", b"007", b"-" + b"9" * 18, b"9" * 19, b"+1", b" 1", b"1_0"])
def test_integers_decode_as_int_does(text):
    column = StringColumn.from_values([b"-12", text, b"5"])
    assert ParameterDecoder(int).decode_column(column).to_list(3) == [-12, int(text), 5]


@pytest.mark.parametrize("text", [b"", b"-", b"1.0", b"1e3", b"1:", b"/1", b"\xff"])
def test_malformed_integer_fails_the_column(text):
    assert ParameterDecoder(int).decode_column(StringColumn.from_values([text, b"-1"])) is None


@pytest.mark.parametrize("key", [(), (0,), (0, 1), (1,), (2, 0), (1, 2), (5,)])
def test_values_are_the_fields_outside_the_key(key):
    lines = [b"a", b"\t", b"a\tb", b"\t\tc\t", b"a\tb\tc\td\t" + b"e" * 70, b""]
    expected = [b"\t".join(field for i, field in enumerate(line.split(b"\t")) if i not in key) for line in lines]
    assert extract_values(LineBatch.from_text(b"\n".join(lines) + b"\n"), key).to_list() == expected


@seeded(15)
def test_reducer_gets_each_group_once_however_much_of_it_is_read(random, tmp_path):
    keys = sorted(b"%d" % random.randrange(random.choice([1, 3, 50])) for _ in range(random.choice([1, 80])))
    lines, read_count = [b"%s\t%d\n" % (key, row) for row, key in enumerate(keys)], random.choice([0, 1, 9, None])
    step = random.choice([1, 7, 100])
    batches = [LineBatch.from_text(b"".join(lines[start : start + step])) for start in range(0, len(lines), step)]

    def reduce_group(key: bytes, values):
        return key, "|".join(islice(values, read_count))

    groups = groupby(enumerate(keys), lambda item: item[1])
    expected = [b"%s\t%s\n" % (key, b"|".join([b"%d" % row for row, _ in rows][:read_count])) for key, rows in groups]
    assert apply_operator(PythonReducer(reduce_group, (0,)), batches, tmp_path) == b"".join(expected)


@seeded(12)
def test_combiner_keeps_value_order_whether_or_not_values_are_constant(random, tmp_path):
    batches, expected = [], {}
    for value in random.choice([["[1]"] * 3, ["[1]", "[1]", "[2]", "[1]"]]):
        keys = [b"k%d" % random.randrange(9) for _ in range(random.choice([1, 30]))]
        batches.append(ColumnBatch([StringColumn.from_values(keys), ConstantColumn(value.encode(), len(keys))]))
        for key in keys:
            expected[key] = expected.get(key, "") + value

    def join_strings(key, values):
        yield key, "".join(values)

    def join_lists(key, values: list[list]):
        yield key, "".join(f"[{value.pop()}]" for value in values)

    output = apply_operator(PythonCombiner(random.choice([join_strings, join_lists]), (0,)), batches, tmp_path)
    assert output == b"".join(b"%s\t%s\n" % (key, expected[key].encode()) for key in sorted(expected))


def test_row_has_the_names_that_have_a_field():
    assert python_arguments.make_row(dict, ["a", "b", "c"], ["1", "2"]) == {"a": "1", "b": "2"}
    assert python_arguments.make_row(dict, ["a"], ["1", "2"]) == {"a": "1"}
