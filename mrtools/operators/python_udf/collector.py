"""Turns what user code returns or yields into batches. Holds a few megabytes, however much one call yields.

Each record becomes text at once, so user code may reuse its objects.
"""

import re
from collections.abc import Callable, ItemsView, Iterator, KeysView, ValuesView
from functools import partial
from typing import Any
lazy import reprlib

from mrtools import heartbeat
from mrtools.columns.batch import Batch, ColumnBatch, LineBatch
from mrtools.columns.buffers import allocate_bytes, allocate_int32s, copy_padded
from mrtools.columns.locations import RowLocator
from mrtools.columns.rows import Rows, add_constant, take_values
from mrtools.columns.strings import ConstantColumn, StringColumn
from mrtools.errors import JobError
from mrtools.kernels import python_results as kernels
from mrtools.kernels.constants import PADDING
from mrtools.kernels.python_arguments import CallSequence, ObjectColumn
from mrtools.operators.python_udf.formatting import JoinedFields, NoTextError, UnwritableError, format_record
from mrtools.operators.python_udf.loading import translate_user_errors

_INITIAL_BUFFER_BYTES = 1 << 20
_MULTIPLE_RECORD_TYPES = (list, Iterator, range, KeysView, ValuesView, ItemsView)


def iterate_result(result: Any) -> Iterator[Any] | None:
    """The records of a result that stands for several, or None if it is one record."""
    if isinstance(result, set | frozenset):
        return iter(sorted(result, key=repr))  # A set's own order differs from run to run.
    return iter(result) if isinstance(result, _MULTIPLE_RECORD_TYPES) else None


class ResultCollector:
    """Collects the results of `call_count` calls. Row i of `locator` is the input of call i.

    `load_source_lines` gives the line that True stands for in each call. `reject_calls` receives the calls whose
    records cannot be written, each with the cause; without it they fail. With `is_group_key`, a record that is not a
    tuple must be the key of its call.
    """

    iterate_result = staticmethod(iterate_result)

    def __init__(
        self,
        calls: CallSequence,
        call_count: int,
        locator: RowLocator,
        load_source_lines: Callable[[], ObjectColumn] | None = None,
        reject_calls: Callable[[dict[int, str]], None] | None = None,
        is_group_key: Callable[[int, Any], bool] | None = None,
    ) -> None:
        self._calls, self._call_count, self._locator = calls, call_count, locator
        self._load_source_lines = load_source_lines
        self.source_lines: ObjectColumn | None = None  # Loaded for the first record that needs it.
        self._reject_calls, self._is_group_key = reject_calls, is_group_key
        self._unwritable_calls: dict[int, str] = {}
        self._split_call: int | None = None  # It has records in an earlier batch, so it cannot be rejected.

    def collect_batches(self, batch_bytes: int) -> Iterator[Batch]:
        allows_bare_keys = self._is_group_key is None
        writer = kernels.ResultWriter(self._calls, self._call_count, self, allows_bare_keys, JoinedFields)
        data = allocate_bytes(_INITIAL_BUFFER_BYTES)
        offsets, key_ends, row_calls = (allocate_int32s(kernels.ROW_CAPACITY) for _ in range(3))
        offsets[0], status, get_position = 0, None, self._calls.get_position
        while status != kernels.ALL_CALLS_DONE:
            heartbeat.progress_probe = lambda: (writer.call, writer.row_count, get_position())
            try:
                with translate_user_errors(lambda: self._locator.format_location(writer.call)):
                    status = writer.write_results(data, offsets, key_ends, row_calls, batch_bytes)
            finally:
                heartbeat.progress_probe = int
            if status == kernels.BUFFER_TOO_SMALL:
                previous = data[: writer.size]
                data = allocate_bytes(2 * writer.size + len(writer.pending_line) + PADDING)
                data[: writer.size] = previous
                del previous
            elif status != kernels.INTERRUPTED:
                if self._unwritable_calls and self._reject_calls:
                    self._reject_calls(self._unwritable_calls)
                    self._unwritable_calls = {}
                if writer.row_count:
                    yield self._make_batch(writer, data, offsets, key_ends, row_calls)
                if writer.size > _INITIAL_BUFFER_BYTES:  # The batch has taken the buffer.
                    data = allocate_bytes(_INITIAL_BUFFER_BYTES)
                self._split_call = writer.call if status == kernels.CALL_TOO_LARGE else None
                writer.clear_rows()

    def format_record(self, call: int, record: Any) -> bytes | None:
        """For the kernel: the line of a record that it does not write itself, or None if the call is rejected."""
        if self._is_group_key and not isinstance(record, tuple) and not self._is_group_key(call, record):
            cause = f"the result {reprlib.repr(record)} is a bare value, which would replace the key"
            raise JobError(f"{self._locator.format_location(call)}: {cause}; write: yield key, value")
        if self._load_source_lines and (record is True or isinstance(record, re.Match)):
            if self.source_lines is None:
                self.source_lines = self._load_source_lines()
            return self.source_lines[call]  # type: ignore[return-value]
        try:
            return format_record(record)
        except NoTextError as error:
            raise JobError(f"{self._locator.format_location(call)}: {error}") from None
        except UnwritableError as error:
            if call == self._split_call or not self._reject_calls:
                location = self._locator.format_location(call)
                raise JobError(f"{location}: {error}; escape it, or put it in a list") from None
            self._unwritable_calls.setdefault(call, str(error))
            return None

    def _make_batch(
        self, writer: kernels.ResultWriter, data: memoryview, offsets: Rows, key_ends: Rows, row_calls: Rows
    ) -> Batch:
        """The writer's rows. They are copied, so that the writer can reuse its buffers, unless they are large."""
        row_count = writer.row_count
        data = data if writer.size > _INITIAL_BUFFER_BYTES else copy_padded(data[: writer.size])
        locator = self._locator.derive(partial(take_values, add_constant(row_calls[:row_count], 0)))
        if not writer.has_only_pairs:
            return LineBatch(data, writer.size, row_count, locator)
        keys = StringColumn(data, add_constant(offsets[:row_count], 0), add_constant(key_ends[:row_count], 0))
        if writer.value_run_count == 1:
            return ColumnBatch(
                [keys, ConstantColumn(bytes(data[key_ends[0] + 1 : offsets[1] - 1]), row_count)], locator
            )
        values = StringColumn(data, add_constant(keys.ends, 1), add_constant(offsets[1 : row_count + 1], -1))
        return ColumnBatch([keys, values], locator)
