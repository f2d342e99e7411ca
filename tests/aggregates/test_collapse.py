import pytest

from mrtools.aggregates import collapse
from mrtools.aggregates.spec import parse_aggregates
from mrtools.columns.batch import ColumnBatch, FieldChunk
from mrtools.columns.counters import StageCounters
from mrtools.columns.strings import StringColumn
from mrtools.config import Resources
from mrtools.formats.blocks import reassemble_lines
from mrtools.operators.aggregate import SortedAggregate
from mrtools.operators.base import OperatorContext
from mrtools.pipeline import Pipeline


@pytest.mark.parametrize("name", ["collapse", "unique"])
def test_streamed_result_reaches_a_table_writer_unchanged(tmp_path, monkeypatch, name):
    monkeypatch.setattr(collapse, "MAX_RESULT_BYTES", 4)
    keys, values = [b"a\tb", b"a\tb", b"", b""], [b"1\t\\t", b"2\n", b"3\r\n", b"4"]
    batch = ColumnBatch([*map(StringColumn.from_values, (keys, values))])
    context = OperatorContext(Resources(1, 1 << 20, str(tmp_path)), StageCounters())
    operator = SortedAggregate(parse_aggregates((0,), f"{name}:2,count"))
    chunks = [*operator.process_batches(Pipeline.of([batch]), context).run(1)]
    assert all(isinstance(chunk, FieldChunk) for chunk in chunks)
    assert sum(map(len, chunks)) == 2
    records = [[column[0] for column in record.columns] for record in reassemble_lines(chunks, 1024)]
    assert records == [[b"a\tb", b"1\t\\t,2\n", b"2"], [b"", b"3\r\n,4", b"2"]]
