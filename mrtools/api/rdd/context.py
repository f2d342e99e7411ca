"""`SparkContext`: the sources of RDDs, and the shared variables."""

import builtins
import codecs
import os
import re
import sys
import weakref
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar, Self

from mrtools.api.rdd.compatibility import SparkConf, make_attribute_error
from mrtools.api.rdd.datasets import Partition, Source
from mrtools.api.rdd.rdd import RDD, build_union, check_partition_count
from mrtools.api.rdd.session import Session, SessionConfig
from mrtools.api.rdd.shared import Accumulator, AccumulatorParam, Broadcast
from mrtools.config import Resources, parse_size
from mrtools.formats.elements import decode_elements, encode_elements
from mrtools.formats.input_config import InputConfig
from mrtools.operators.base import OperatorContext
from mrtools.storage.urls import is_url
lazy from mrtools.api.rdd import tables, text_files
lazy from mrtools.runtime.spark.config import choose_spark_resources

_DEFAULT_MAX_ATTEMPTS = 4
_MIN_MEMORY_BYTES = 1 << 20
# PySpark cuts a list between batches of at most this many elements.
_MAX_BATCH_LENGTH = 1024

type PathName = str | os.PathLike[str]


class SparkContext:
    """A `local` master runs tasks in forked processes; any other runs them on that Spark cluster."""

    _latest: ClassVar[weakref.ref[SparkContext] | None] = None

    def __init__(
        self,
        master: str | None = None,
        appName: str | None = None,
        *,
        conf: SparkConf | None = None,
        memory: str | int | None = None,
        temp_directory: PathName | None = None,
        report: PathName | None = None,
    ) -> None:
        """`memory` is for all local workers together, or for one task on a cluster. `report` names an HTML file."""
        properties = dict(conf.getAll() if conf else ())
        self.master = master or properties.get("spark.master") or "local[*]"
        self.appName = appName or properties.get("spark.app.name") or os.path.basename(sys.argv[0]) or "python"
        properties.pop("spark.master", None)
        max_attempts = int(properties.pop("spark.task.maxFailures", _DEFAULT_MAX_ATTEMPTS))
        memory_bytes = None if memory is None else parse_size(str(memory))
        if memory_bytes and memory_bytes < _MIN_MEMORY_BYTES:
            raise ValueError(f'memory={memory!r} is less than 1M; add a unit, as in "256M"')
        scratch = None if temp_directory is None else os.fspath(temp_directory)
        if local := re.fullmatch(r"local(?:\[\s*(\*|[1-9]\d*)\s*(?:,\s*([1-9]\d*)\s*)?\])?", self.master):
            if scratch and is_url(scratch):
                raise ValueError("temp_directory may be a URL only on a cluster; name a directory")
            resources = Resources.from_options(None if local[1] == "*" else int(local[1] or 1), memory_bytes, scratch)
            max_attempts = int(local[2] or max_attempts)
        elif self.master.startswith("local["):
            raise ValueError(f"master={self.master!r}: expected local[*], local[WORKERS] or local[WORKERS,ATTEMPTS]")
        else:
            resources = choose_spark_resources(memory_bytes, scratch)
        report_path = None if report is None else os.path.abspath(report)
        spark_master = None if local else self.master
        self._session = Session(
            SessionConfig(spark_master, self.appName, resources, max_attempts, properties, scratch, report_path)
        )
        parallelism = properties.get("spark.default.parallelism")
        self._has_configured_parallelism = parallelism is not None
        self.defaultParallelism = int(parallelism or max(self._session.worker_count, 1 if local else 2))
        self.defaultMinPartitions = min(self.defaultParallelism, 2)
        SparkContext._latest = weakref.ref(self)

    @classmethod
    def getOrCreate(cls, conf: SparkConf | None = None) -> SparkContext:
        latest = cls._latest() if cls._latest else None
        return latest if latest and latest._session.is_open else cls(conf=conf)

    def stop(self) -> None:
        """Remove all scratch files, and finish the report."""
        self._session.close()

    def setLogLevel(self, logLevel: str) -> None:
        """There is no log to filter."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<SparkContext master={self.master} appName={self.appName}>"

    def __reduce__(self) -> Any:
        raise TypeError("a SparkContext can be used only by the driver, not in a task")

    def __getattr__(self, name: str) -> Any:
        raise make_attribute_error(self, name)

    def parallelize[T](self, c: Iterable[T], numSlices: int | None = None) -> RDD[T]:
        count = self.defaultParallelism if numSlices is None else check_partition_count(numSlices)
        if isinstance(c, builtins.range):
            bounds = [index * len(c) // count for index in builtins.range(count + 1)]
            partitions = [Partition(partial(_get_range, c[start:stop])) for start, stop in pairwise(bounds)]
        else:
            items = list(c)
            batch_length = max(1, min(len(items) // count, _MAX_BATCH_LENGTH))
            batch_count = -(-len(items) // batch_length)
            bounds = [index * batch_count // count * batch_length for index in builtins.range(count + 1)]
            slices = (list(encode_elements(items[start:stop])) for start, stop in pairwise(bounds))
            partitions = [Partition(partial(_decode_slice, frames)) for frames in slices]
        return RDD(self, Source("parallelize", lambda: partitions))

    def range(self, start: int, end: int | None = None, step: int = 1, numSlices: int | None = None) -> RDD[int]:
        return self.parallelize(builtins.range(*((0, start) if end is None else (start, end)), step), numSlices)

    def emptyRDD(self) -> RDD[Any]:
        return RDD(self, Source("emptyRDD", list))

    def textFile(self, name: PathName, minPartitions: int | None = None, use_unicode: bool = True) -> RDD[str]:
        """The lines of files, directories, glob patterns or URLs. Compressed files are decompressed."""
        arguments = text_files.make_absolute(name), minPartitions or self.defaultMinPartitions, use_unicode
        return RDD(self, Source("textFile", partial(text_files.find_line_partitions, *arguments)))

    def wholeTextFiles(
        self, path: PathName, minPartitions: int | None = None, use_unicode: bool = True
    ) -> RDD[tuple[str, str]]:
        """The URI and the content of each file."""
        arguments = text_files.make_absolute(path), minPartitions or self.defaultMinPartitions, use_unicode
        return RDD(self, Source("wholeTextFiles", partial(text_files.find_file_partitions, *arguments)))

    def readTable(
        self,
        path: PathName,
        minPartitions: int | None = None,
        *,
        format: str | None = None,
        delimiter: str | None = None,
        encoding: str | None = None,
    ) -> RDD[dict[str, Any]]:
        """A dictionary per row. `format` is csv, tsv, json, parquet or log; by default the files decide."""
        tables.check_input_format(format)
        config = InputConfig(delimiter=delimiter, encoding=encoding and codecs.lookup(encoding).name)
        arguments = text_files.make_absolute(path), minPartitions or self.defaultMinPartitions, format, config
        return RDD(self, Source("readTable", partial(tables.find_row_partitions, *arguments)))

    def union[T](self, rdds: Sequence[RDD[T]]) -> RDD[T]:
        return build_union(self, rdds)

    def broadcast[T](self, value: T) -> Broadcast[T]:
        return Broadcast(value)

    def accumulator[T](self, value: T, accum_param: AccumulatorParam[T] | None = None) -> Accumulator[T]:
        accumulator = Accumulator(value, accum_param)
        self._session.accumulators[accumulator.aid] = accumulator
        return accumulator


def _get_range(numbers: range, context: OperatorContext) -> range:
    return numbers


def _decode_slice(frames: list[bytes], context: OperatorContext) -> Iterable[Any]:
    return decode_elements(frames)
