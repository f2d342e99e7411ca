"""`--round`. It is an operator of its own because `--top` must rank the unrounded results."""

from collections.abc import Iterable

from mrtools.aggregates.formatting import round_numbers
from mrtools.aggregates.spec import AggregateSpec
from mrtools.columns.batch import Batch, ColumnBatch
from mrtools.columns.schema import ColumnType
from mrtools.formats.blocks import reassemble_lines
from mrtools.operators.base import OperatorContext, RowOperator
from mrtools.pipeline import Pipeline


class RoundResults(RowOperator):
    """Rounds the printed value of each numeric result, half to even, to at most `spec.round_digits` decimals."""

    def __init__(self, spec: AggregateSpec) -> None:
        assert spec.round_digits is not None
        self.spec, self._digit_count = spec, spec.round_digits
        self._rounded_fields = [
            index
            for index, aggregate in enumerate(spec.aggregates, len(spec.key))
            if aggregate.function.result_type in (ColumnType.DECIMAL, ColumnType.DOUBLE)
        ]

    def format_description(self) -> str:
        return f"round to {self._digit_count} decimals"

    def process_batches(self, batches: Pipeline[Batch], context: OperatorContext) -> Pipeline[Batch]:
        def reassemble_results() -> Pipeline[Batch]:
            results = reassemble_lines(batches.run(context.resources.workers), context.resources.block_bytes)
            return Pipeline.of(results, is_serial=True)

        if not self._rounded_fields:
            return batches
        # Only a holistic aggregate can have a result that is streamed as raw text.
        return super().process_batches(
            batches if self.spec.is_decomposable else Pipeline.defer(reassemble_results), context
        )

    def transform_batch(self, batch: Batch, context: OperatorContext) -> Iterable[Batch]:
        columns = [*map(batch.get_field, range(len(self.spec.key) + len(self.spec.aggregates)))]
        for index in self._rounded_fields:
            columns[index] = round_numbers(columns[index], self._digit_count)
        return [ColumnBatch(columns)]
