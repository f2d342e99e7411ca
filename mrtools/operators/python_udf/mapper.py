"""An expression or a job's function as a mapper."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import repeat
from typing import Any

from mrtools.columns.batch import Batch
from mrtools.columns.counters import ACCEPTED, StageCounters
from mrtools.columns.rows import make_rows
from mrtools.columns.strings import Translation
from mrtools.context import context as job_context
from mrtools.errors import UsageError
from mrtools.formats.base import SourceBatch
from mrtools.kernels.constants import LF
from mrtools.kernels.python_arguments import CallSequence, ColumnCalls, ObjectColumn, TupleCalls
from mrtools.operators.base import Operator, OperatorContext
from mrtools.operators.python_udf.annotations import get_base_type, get_parameter_types, is_subtype
from mrtools.operators.python_udf.collector import ResultCollector
from mrtools.operators.python_udf.loading import compile_expression
from mrtools.operators.python_udf.reading import ParameterDecoder, decode_records, wrap_strings
from mrtools.pipeline import Pipeline

_LINE, _FIELDS, _FILE, _ROW, _PAIR = "line", "f", "file", "row", "pair"


class PythonMapper(Operator):
    runs_user_python = holds_gil = True

    def __init__(
        self,
        function: Callable[..., Any],
        parameters: Sequence[str] = (_LINE,),
        types: Sequence[Any] = (str,),
        needs_file: bool = True,
        row_names: Sequence[str] = (),
    ) -> None:
        """`parameters` are the names that an expression can use, or _PAIR; `types` are those of the line or pair."""
        self.function, self._parameters = function, tuple(parameters)
        self._decoders = [ParameterDecoder(kind, is_key=index < len(types) - 1) for index, kind in enumerate(types)]
        self.needs_file = needs_file
        """Whether each batch must come from one input."""
        self.uses_rows, self.uses_fields = _ROW in parameters, _FIELDS in parameters
        self.row_names = tuple(row_names) if self.uses_rows else ()
        """The constant names that an expression looks up in `row`."""
        is_text = all(kind in (str, bytes, Any) for kind in types)
        self.skips_blank_lines = self.uses_rows or _PAIR in parameters or not is_text

    @staticmethod
    def from_function(function: Callable[..., Any], has_names: bool, has_fields: bool) -> PythonMapper:
        """Where fields have names, a mapper annotated `dict` gets the row; with -d or --csv, `list` gets the fields."""
        types = get_parameter_types(function)
        if len(types) not in (1, 2):
            raise UsageError("a mapper takes one parameter, the line, or two, the key and the value")
        if len(types) == 1 and has_names and is_subtype(types[0], Mapping):
            return PythonMapper(function, [_ROW])
        if len(types) == 1 and has_fields and get_base_type(types[0]) is list:
            return PythonMapper(function, [_FIELDS])
        return PythonMapper(function, [_PAIR if len(types) == 2 else _LINE], types)

    @staticmethod
    def from_expression(text: str) -> PythonMapper:
        function, parameters, row_names = compile_expression(text, (_LINE, _FIELDS, _FILE, _ROW))
        return PythonMapper(function, parameters, needs_file=_FILE in text, row_names=row_names)

    def format_description(self) -> str:
        return "Python mapper"

    def process_batches(self, batches: Pipeline[Batch], context: OperatorContext) -> Pipeline[Batch]:
        def map_batches() -> Iterator[Batch]:
            for batch in batches.run(1):  # Other threads would only wait for the GIL.
                yield from self.map_batch(batch, context)

        return Pipeline.of(map_batches(), is_serial=True)

    def map_batch(self, batch: Batch, context: OperatorContext) -> Iterator[Batch]:
        counters, rejected_count = context.counters, 0
        job_context.file = _get_input_name(batch)
        batch, calls = self._prepare_calls(batch, counters)

        def reject_calls(causes: dict[int, str]) -> None:
            nonlocal rejected_count
            counters.reject_rows(batch, make_rows(causes), lambda row: f"{causes[row]}; escape it, or use")
            rejected_count += len(causes)

        collector = ResultCollector(calls, len(batch), batch.locator, partial(_load_source_lines, batch), reject_calls)
        yield from collector.collect_batches(context.resources.block_bytes)
        counters.add_count(ACCEPTED, len(batch) - rejected_count)

    def _prepare_calls(self, batch: Batch, counters: StageCounters) -> tuple[Batch, CallSequence]:
        """The valid records, and a call for each."""
        if self._parameters in ((_LINE,), (_PAIR,)):
            batch, (first, *others) = decode_records(batch, self._decoders, counters)
            return batch, ColumnCalls(self.function, first, others[0] if others else None)
        arguments: dict[str, Iterable[Any]] = {_FILE: repeat(job_context.file)}
        if self.uses_rows:
            assert isinstance(batch, SourceBatch)
            batch, arguments[_ROW] = batch.read_row_objects(counters)
        if _LINE in self._parameters:
            arguments[_LINE] = _read_lines(batch)
        if self.uses_fields and isinstance(batch, SourceBatch):
            arguments[_FIELDS] = batch.read_field_lists()
        elif self.uses_fields:
            arguments[_FIELDS] = map(str.split, _read_lines(batch), repeat("\t"))
        columns = [arguments[name] for name in self._parameters]
        return batch, TupleCalls(self.function, zip(*columns, strict=False) if columns else repeat(()))


def _load_source_lines(batch: Batch) -> ObjectColumn:
    """Each record's text as bytes, on one line."""
    return wrap_strings(batch.get_bare_lines().translate(Translation({LF: b"\\n"})), is_decoded=False)


def _read_lines(batch: Batch) -> Iterator[Any]:
    return map(wrap_strings(batch.get_bare_lines()).__getitem__, range(len(batch)))


def _get_input_name(batch: Batch) -> str:
    if isinstance(batch, SourceBatch):
        return batch.input_name
    return batch.locator.origins[0].split.name if batch.locator.origins else "-"
