"""What the aggregate operators share: the validation of their input."""

from collections import Counter
from collections.abc import Iterable

from mrtools.aggregates.inputs import AggregateInput, validate_records
from mrtools.aggregates.spec import AggregateSpec
from mrtools.columns.batch import Batch
from mrtools.columns.counters import StageCounters
from mrtools.fields import format_fields
from mrtools.operators.base import Operator, OperatorContext, RowOperator
from mrtools.operators.field_check import FieldCheck


class AggregateOperator(Operator):
    def __init__(self, spec: AggregateSpec) -> None:
        self.spec, self.field_check = spec, FieldCheck(spec.required_fields)

    def format_description(self) -> str:
        return f"{self.spec} by {format_fields(self.spec.key)}" if self.spec.key else f"{self.spec} of all"

    def verify_counts(self, counts: Counter[str]) -> None:
        self.field_check.verify_counts(counts)

    def validate_batch(self, batch: Batch, counters: StageCounters) -> AggregateInput:
        rows = validate_records(batch, self.spec, counters)
        self.field_check.record_field_counts(rows.batch, counters)
        return rows


class ValidateAggregateInput(AggregateOperator, RowOperator):
    """Finds bad records before a sort, while their file and line are still known."""

    def format_description(self) -> str:
        return f"validate the input of {self.spec}"

    def transform_batch(self, batch: Batch, context: OperatorContext) -> Iterable[Batch]:
        return [self.validate_batch(batch, context.counters).batch]
