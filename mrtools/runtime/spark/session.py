"""The subset of Spark that the engine uses: RDDs of byte strings, called frames, which Spark never unpickles.

All calls into the JVM that a job makes are here. PySpark's public API has no preferred hosts, and its `partitionBy`
buffers up to a thousand items, whatever their size.
"""

import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple

lazy from py4j.protocol import Py4JError, Py4JJavaError
lazy from pyspark import RDD
lazy from pyspark.serializers import NoOpSerializer

from mrtools.errors import JobError
from mrtools.runtime.monitor.stats import AttemptStatus

type FrameRdd = Any
"""A JavaRDD of byte arrays."""

_POLL_SECONDS = 0.05
# Executors that start together register within this time of each other.
_REGISTRATION_SECONDS = 0.3
# Up to this many partitions, Spark writes a file for each. For more, Kryo lets it sort frames without decoding them.
_BYPASS_MERGE_THRESHOLD = 200
_ATTEMPT_STATUSES: dict[str, AttemptStatus] = {"SUCCESS": "succeeded", "FAILED": "failed"}


class SparkJobError(JobError):
    """Spark aborted a job. `text` is its complete message, with stack traces."""

    def __init__(self, text: str) -> None:
        super().__init__(f"Spark: {describe_root_cause(text)}")
        self.text = text


class SparkAttempt(NamedTuple):
    task_number: int
    number: int
    executor: str
    status: AttemptStatus
    start_time: float
    seconds: float
    error: str | None


def describe_root_cause(text: str) -> str:
    """The cause in a Spark error message, without its stack traces."""
    if re.search(r"ModuleNotFoundError|Cannot run program|PYTHON_VERSION_MISMATCH|are not compiled", text):
        causes = re.findall(
            r"No module named '.*?'|Cannot run program \".*?\"|Python in worker has .*?driver\S* \S+"
            r"|the kernels in .*? are not compiled",
            text,
        )
        remedy = "install the same Python and packages there, and name it in PYSPARK_PYTHON, or ship an environment"
        return f"the executors cannot run the job: {causes[0] if causes else 'its Python differs'}; {remedy}"
    lines = [line for line in text.partition("Driver stacktrace:")[0].splitlines() if line[:1].strip()] or [text]
    line = lines[-1] if "Traceback" in text else lines[0]
    return re.sub(r"^(?:[\w.$]+Exception: )+", "", line)


@contextmanager
def translate_spark_errors() -> Iterator[None]:
    try:
        yield
    except Py4JJavaError as error:
        raise SparkJobError(error.java_exception.toString()) from None
    except (Py4JError, ConnectionRefusedError) as error:
        cause = describe_root_cause(str(error))
        raise JobError(f"Spark's JVM did not respond ({cause}); MRTOOLS_DEBUG=1 shows its log") from None


class _QueueAccumulatorParam:
    """Makes an accumulator a queue, through which the driver learns of each task as soon as it succeeds."""

    def zero(self, _: deque[bytes]) -> deque[bytes]:
        return deque()

    def addInPlace(self, queue: deque[bytes], items: Iterable[bytes]) -> deque[bytes]:
        queue.extend(items)
        return queue


class Session:
    def __init__(self, context: Any) -> None:
        self._context, self._jvm, self._scala_context = context, context._jvm, context._jsc.sc()
        self._object_tag = context._jsc.emptyRDD().classTag()

    def get_slot_count(self) -> int:
        return int(self._context.defaultParallelism)

    def has_executors(self) -> bool:
        """Whether tasks could start now, or would cause executors to be allocated."""
        is_dynamic = self._context._conf.get("spark.dynamicAllocation.enabled", "false").lower() == "true"
        if self._scala_context.isStopped():
            raise JobError("Spark ended the application before it had an executor; MRTOOLS_DEBUG=1 shows its log")
        return bool(is_dynamic or self._scala_context.isLocal() or self._count_executors())

    def wait_for_registrations(self) -> None:
        """Wait until the number of executors stops changing."""
        executor_count = 0
        while executor_count != (executor_count := self._count_executors()):
            time.sleep(_REGISTRATION_SECONDS)

    def add_file(self, path: str) -> None:
        self._context.addFile(Path(path).as_uri())

    def create_queue(self) -> Any:
        """An accumulator: tasks `add` lists to it, and the driver finds their items in the deque `value`."""
        return self._context.accumulator(deque(), _QueueAccumulatorParam())

    def distribute_frames(self, frames: Iterable[tuple[bytes, list[str]]]) -> FrameRdd:
        """An RDD with one partition for each (frame, preferred hosts) pair."""
        to_seq, make_pair, tag = self._jvm.PythonUtils.toSeq, self._jvm.scala.Tuple2, self._object_tag
        no_hosts = to_seq([])
        pairs = [make_pair(frame, to_seq(hosts) if hosts else no_hosts) for frame, hosts in frames]
        return self._jvm.org.apache.spark.api.java.JavaRDD.fromRDD(self._scala_context.makeRDD(to_seq(pairs), tag), tag)

    def map_partitions(self, frames: FrameRdd, function: Callable[[int, Iterator[bytes]], Iterable[bytes]]) -> FrameRdd:
        """`function` receives each partition's index and frames."""
        result = self._to_python_rdd(frames).mapPartitionsWithIndex(function)
        result._bypass_serializer = True
        return result._jrdd

    @contextmanager
    def persist_frames(self, frames: FrameRdd) -> Iterator[FrameRdd]:
        """Executors keep the frames on disk once they are computed, until the block ends."""
        # With the class tag of Object they bypass Kryo, which is slow to load and gains nothing on large arrays.
        frames = frames.wrapRDD(frames.rdd().retag(self._object_tag))
        yield frames.persist(self._jvm.org.apache.spark.storage.StorageLevel.DISK_ONLY())
        frames.unpersist(False)

    @contextmanager
    def shuffle_frames(self, frames: FrameRdd, partition_count: int, name: str) -> Iterator[FrameRdd]:
        """`frames` alternate: a partition index in eight big-endian bytes, then the frame to send there."""
        self._context._jsc.setCallSite(name)
        pairs = self._jvm.PairwiseRDD(frames.rdd()).asJavaPairRDD()
        shuffled = pairs.partitionBy(self._jvm.PythonPartitioner(partition_count, 0))
        if partition_count <= _BYPASS_MERGE_THRESHOLD:
            serializer = self._jvm.org.apache.spark.serializer.JavaSerializer(self._scala_context.conf())
            shuffled.rdd().setSerializer(serializer)
        yield self._jvm.PythonRDD.valueOfPair(shuffled)
        shuffled.rdd().cleanShuffleDependencies(False)  # Otherwise an iterative job would fill the executors' disks.

    @contextmanager
    def start_job(self, frames: FrameRdd, name: str) -> Iterator[Callable[[], bool]]:
        """Compute every partition while the block runs. The block gets a function that polls for completion."""
        completion: Future[None] = Future()

        def compute_partitions() -> None:
            try:
                with translate_spark_errors():
                    self._context._jsc.setCallSite(name)
                    self._context.setJobGroup(name, name)
                    frames.count()
                completion.set_result(None)
            except Exception as error:
                completion.set_exception(error)

        def poll_completion() -> bool:
            return bool(wait([completion], _POLL_SECONDS).done) and completion.result() is None

        Thread(target=compute_partitions, daemon=True).start()
        try:
            yield poll_completion
        finally:
            if not completion.done():
                with suppress(Exception):
                    self._context.cancelJobGroup(name)

    def fetch_frames(
        self, frames: FrameRdd, partitions: Sequence[int], select_frames: Callable[[Iterator[bytes]], list[bytes]]
    ) -> list[bytes]:
        return list(self._context.runJob(self._to_python_rdd(frames), select_frames, partitions))

    def list_attempts(self, job_name: str) -> Iterator[SparkAttempt]:
        """The task attempts in the last stage of the job that `start_job` ran as `job_name`."""
        self._scala_context.listenerBus().waitUntilEmpty()
        tracker, store = self._context.statusTracker(), self._scala_context.statusStore()
        for job in filter(None, map(tracker.getJobInfo, tracker.getJobIdsForGroup(job_name))):
            stage = tracker.getStageInfo(max(job.stageIds))
            for stage_attempt in range(stage.currentAttemptId + 1 if stage else 0):
                tasks = store.taskList(stage.stageId, stage_attempt, 2**31 - 1).iterator()
                while tasks.hasNext():
                    task = tasks.next()
                    status, duration = _ATTEMPT_STATUSES.get(task.status(), "stopped"), task.duration()
                    yield SparkAttempt(
                        task.index(),
                        task.attempt(),
                        f"{task.host()}/{task.executorId()}",
                        status,
                        task.launchTime().getTime() / 1000,
                        duration.get() / 1000 if duration.isDefined() else 0,
                        task.errorMessage().get() if status == "failed" and task.errorMessage().isDefined() else None,
                    )

    def _count_executors(self) -> int:
        return 0 if self._scala_context.isLocal() else int(self._scala_context.getExecutorIds().size())

    def _to_python_rdd(self, frames: FrameRdd) -> Any:
        return RDD(frames, self._context, NoOpSerializer())
