"""Runs a whole stage on threads of the calling process, and changes nothing process-wide."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from mrtools.columns.batch import Batch
from mrtools.columns.counters import StageCounters
from mrtools.config import Resources
from mrtools.errors import JobError
from mrtools.formats.base import BYTES_READ, TextReader
from mrtools.operators.base import OperatorContext
from mrtools.pipeline import Pipeline
from mrtools.planner.logical import WRITER, Join, Merge
from mrtools.planner.physical import Branch, PhysicalStage
from mrtools.runtime.execution import encode_batches, run_operators, run_reduce_side
from mrtools.runtime.rejects import RejectsFiles
from mrtools.storage.interfaces import Partition
from mrtools.storage.sink import Sink
from mrtools.storage.source import is_plain_text
from mrtools.storage.split import Split
from mrtools.storage.urls import is_url
lazy from mrtools.shuffle.sorter import ExternalSorter

# Workers would get only one task of this size.
_SINGLE_TASK_BYTES = 1 << 20
# Past this many threads, reading and the Python between kernels limit the speed, so larger inputs go to processes.
_MAX_THREADS, _SMALL_INPUT_BYTES = 4, 32 << 20
# Opening a file holds the GIL.
_MAX_FILES = 256
# Starting threads takes longer than all the work on less than this.
_MIN_THREADED_BYTES = 1 << 10


def should_run_in_process(stage: PhysicalStage, sources: Sequence[Split], worker_count: int) -> bool:
    """Whether threads give the result that tasks would, at least as fast."""
    # Tasks isolate user code, retry a failed download, and write bad records in input order.
    needs_tasks = stage.runs_program() or stage.runs_user_python() or stage.rejects_paths
    if needs_tasks or len(sources) > _MAX_FILES or any(is_url(source.path) for source in sources):
        return False
    total_bytes = _compute_size_bound(sources)
    if total_bytes <= _SINGLE_TASK_BYTES or worker_count == 1:
        return True
    is_one_stream = len(sources) == 1 and sources[0].size is None
    is_parallel_enough = worker_count <= _MAX_THREADS or total_bytes <= _SMALL_INPUT_BYTES or is_one_stream
    if not is_parallel_enough and _has_shrinking_map_side(stage):
        return False
    return not stage.holds_gil and not _has_several_compressed(stage, sources)


def _has_shrinking_map_side(stage: PhysicalStage) -> bool:
    """If not, tasks would pass every record through scratch space, and one process would still write them all."""
    if stage.exchange:
        return stage.exchange.operator.shrinks_input
    return any(bound.operator.shrinks_input for bound in stage.map_operators)


def _compute_size_bound(sources: Sequence[Split]) -> float:
    """Infinite if there is a stream."""
    return sum(float("inf") if source.size is None else source.size for source in sources)


def _has_several_compressed(stage: PhysicalStage, sources: Sequence[Split]) -> bool:
    """One process would decompress them one after another."""
    if len(sources) < 2 or not isinstance(stage.branches[0].reader, TextReader):
        return False
    try:
        return sum(not is_plain_text(source) for source in sources if source.size) > 1
    except JobError:  # Reading reports it, in input order.
        return False


class InProcessRun:
    """One run of a stage that has no program."""

    def __init__(self, stage: PhysicalStage, inputs: Sequence[Sequence[Split]], resources: Resources) -> None:
        """`inputs` has the sources for each `input_index` of the stage's branches."""
        self._stage, self._inputs = stage, inputs
        if _compute_size_bound([source for sources in inputs for source in sources]) < _MIN_THREADED_BYTES:
            resources = resources._replace(workers=1)
        self._resources = stage.allocate_process_resources(resources.limit_threads())
        self._rejects = RejectsFiles()
        self._contexts: dict[str, OperatorContext] = {}

    def write_output(self, sink: Sink, before_output: Callable[[], object] | None = None) -> list[str]:
        """Returns the notices for the user. `before_output` is called before each write."""
        with self._rejects:
            self._rejects.open_files(self._stage)
            sink.write_partitions(
                (partition, _call_before_chunks(chunks, before_output) if before_output else chunks)
                for partition, chunks in self._iterate_partitions()
            )
        counts = self._get_counts()
        self._rejects.finish_stage(self._stage, counts)
        self._stage.verify_counts(counts)
        return [*self._rejects.format_notices(), *self._stage.writer.format_notices(counts.get(WRITER, Counter()))]

    def get_bytes_read(self) -> int:
        """May be called from any thread."""
        return sum(counts[BYTES_READ] for counts in self._get_counts().values())

    def _get_context(self, role: str) -> OperatorContext:
        if role not in self._contexts:
            counters = StageCounters(self._rejects.get_write_function(self._stage.rejects_paths.get(role)))
            self._contexts[role] = OperatorContext(self._resources, counters)
        return self._contexts[role]

    def _get_counts(self) -> Mapping[str, Counter[str]]:
        return {role: context.counters.counts for role, context in self._contexts.copy().items()}

    def _iterate_partitions(self) -> Iterator[tuple[Partition, Iterator[bytes | memoryview]]]:
        stage, batches = self._stage, self._run_map_side()
        if not stage.exchange:
            batches = run_operators(batches, stage.reduce_operators, self._get_context)
            yield 0, encode_batches(batches, stage.writer, self._get_context(WRITER))
            return
        shuffle = stage.exchange.operator
        sorter = ExternalSorter(self._resources, shuffle.get_combine())
        sorter.add_runs(shuffle.build_runs(batches, self._get_context(stage.exchange.role)))
        stage.verify_counts(self._get_counts())
        yield from run_reduce_side(stage, sorter.merge(), self._get_context)

    def _run_map_side(self) -> Pipeline[Batch]:
        branches, fan_in = self._stage.branches, self._stage.fan_in
        if isinstance(fan_in, Merge):
            inputs = [self._run_branch(branches[0], [source]) for source in self._inputs[branches[0].input_index]]
            return fan_in.operator.merge_inputs(inputs, self._get_context(fan_in.command.role))
        inputs = [self._run_branch(branch, self._inputs[branch.input_index]) for branch in branches]
        if isinstance(fan_in, Join):
            left, right = inputs
            return fan_in.operator.join_batches(left, right, self._get_context(fan_in.command.role), fan_in.input_names)
        (batches,) = inputs
        return batches

    def _run_branch(self, branch: Branch, sources: Sequence[Split]) -> Pipeline[Batch]:
        batches = branch.reader.read_batches(sources, self._resources, self._get_context(branch.role).counters)
        return run_operators(batches, branch.operators, self._get_context)


def _call_before_chunks[T](chunks: Iterator[T], callback: Callable[[], object]) -> Iterator[T]:
    for chunk in chunks:
        callback()
        yield chunk
