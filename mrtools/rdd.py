"""Spark's RDD interface on mrtools' engines: `from mrtools.rdd import SparkContext`."""

from mrtools.api.rdd.compatibility import SparkConf, StorageLevel, UnsupportedError
from mrtools.api.rdd.context import SparkContext
from mrtools.api.rdd.rdd import RDD
from mrtools.api.rdd.results import ResultIterable, StatCounter
from mrtools.api.rdd.shared import Accumulator, AccumulatorParam, Broadcast
from mrtools.operators.elements.hashing import portable_hash

__all__ = [
    "RDD",
    "Accumulator",
    "AccumulatorParam",
    "Broadcast",
    "ResultIterable",
    "SparkConf",
    "SparkContext",
    "StatCounter",
    "StorageLevel",
    "UnsupportedError",
    "portable_hash",
]
