"""`--top`: ranks a reducer's results. The top of several parts' tops is the top of all, so tasks apply it too."""

from mrtools.columns.batch import Batch, ColumnBatch
from mrtools.columns.counters import StageCounters
from mrtools.columns.decimals import DecimalColumn
from mrtools.columns.sort_keys import SortKey
from mrtools.errors import JobError, quote_bytes
from mrtools.fields import KeyField
from mrtools.formats.blocks import reassemble_lines
from mrtools.kernels.constants import SCALE_MALFORMED
from mrtools.operators.base import Operator, OperatorContext
from mrtools.operators.sort import Sort
from mrtools.pipeline import Pipeline


class TopK(Operator):
    """The `count` records with the greatest field after their key. With `column_count`, they stay columns."""

    buffers_records = True

    def __init__(self, count: int, key_width: int, column_count: int | None = None) -> None:
        self.count, self.key_width = count, key_width
        key = SortKey((KeyField(key_width, is_numeric=True, is_reversed=True), *map(KeyField, range(key_width))))
        value_fields = None if column_count is None else tuple(range(column_count))
        self._sort = Sort(key, count, value_fields, requires_key_fields=False)
        self.column_count = column_count

    def format_description(self) -> str:
        return f"keep the top {self.count}"

    def process_batches(self, batches: Pipeline[Batch], context: OperatorContext) -> Pipeline[Batch]:
        resources = context.resources

        def rank_results() -> Pipeline[Batch]:
            workers = batches.limit_workers(resources.workers)
            records = reassemble_lines(batches.run(workers), resources.block_bytes)
            results = Pipeline.of(records, is_serial=workers == 1).map(self._validate_results)
            return self._sort.process_batches(results, OperatorContext(resources, StageCounters())).map(
                self._trim_columns
            )

        return Pipeline.defer(rank_results)

    def _validate_results(self, batch: Batch) -> Batch:
        if self.column_count is None:
            batch = batch.to_line_batch()  # A Python reducer's value may hold further fields.
        results = batch.get_field(self.key_width)
        for row in DecimalColumn.parse(results).select_statuses(SCALE_MALFORMED, SCALE_MALFORMED):
            key = b"\t".join(batch.get_field(index)[row] for index in range(self.key_width))
            raise JobError(
                f"--top: the result {quote_bytes(results[row])} of key {quote_bytes(key)} is not a number; "
                "put a numeric result first, or rank text with mr-shuffle -k FIELDr --limit N"
            )
        return batch

    def _trim_columns(self, batch: Batch) -> Batch:
        return batch if self.column_count is None else ColumnBatch([*map(batch.get_field, range(self.column_count))])
