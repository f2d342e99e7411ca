"""The aggregate operators without a command, on batches and memory of any size."""

from mrtools.aggregates.spec import parse_aggregates
from mrtools.columns.batch import LineBatch
from mrtools.columns.counters import StageCounters
from mrtools.config import Resources
from mrtools.operators.aggregate import SortedAggregate
from mrtools.operators.base import OperatorContext
from mrtools.pipeline import Pipeline
from tests import model


def run_operator(operator, lines, batch_rows=1 << 20, memory=1 << 28, workers=1, scratch="/tmp"):
    """The lines of the output."""
    texts = [model.join_lines(lines[start : start + batch_rows]) for start in range(0, len(lines), batch_rows)]
    context = OperatorContext(Resources(workers, memory, str(scratch)), StageCounters())
    results = operator.process_batches(Pipeline.of(texts).map(LineBatch.from_text), context).run(workers)
    return b"".join(bytes(batch.get_text()) for batch in results).split(b"\n")[:-1]


def check_groups(groups, names, **options):
    """Compare the aggregates `names` of each list of values with the model."""
    lines = [b"%d\t%b" % (key, value) for key, values in enumerate(groups) for value in values]
    aggregates = ",".join(f"{name}:2" for name in names.split(","))
    results = run_operator(SortedAggregate(parse_aggregates((0,), aggregates)), lines, **options)
    assert results == model.reduce_lines(lines, (0,), aggregates)


def make_doubles(random, count, max_exponent=6):
    """17 digits, of mixed magnitudes."""
    return [b"%r" % (random.uniform(-1, 1) * 10 ** random.randint(-3, max_exponent)) for _ in range(count)]
