"""Opens the Spark engine inside a host program."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

lazy from pyspark import SparkContext

from mrtools.runtime.monitor.stats import Monitor
from mrtools.runtime.spark.config import SparkConfig
from mrtools.runtime.spark.engine import SparkEngine, open_spark_engine


@contextmanager
def open_cluster_engine(config: Any, monitor: Monitor, scratch_directory: str) -> Iterator[SparkEngine]:
    """`config` is a `SessionConfig`. Modules beside the main script are shipped to the executors."""
    spark_config = SparkConfig(
        config.spark_master,
        config.application_name,
        config.properties,
        config.max_attempts,
        scratch=config.temp_directory,
    )
    script_path = getattr(sys.modules["__main__"], "__file__", None)
    script_directory = os.path.dirname(os.path.abspath(script_path)) if script_path else os.getcwd()
    with ExitStack() as stack:
        with _restore_environment():
            engine = stack.enter_context(
                open_spark_engine(spark_config, monitor, scratch_directory, {}, [script_directory])
            )
        stack.callback(_clear_spark_context)
        yield engine


def _clear_spark_context() -> None:
    """The engine ends the JVM without a call to PySpark, which would then refuse to start another."""
    SparkContext._active_spark_context = SparkContext._gateway = SparkContext._jvm = None


@contextmanager
def _restore_environment() -> Iterator[None]:
    """PySpark takes its settings from the environment, while it starts."""
    variables, temp_directory = dict(os.environ), tempfile.tempdir
    try:
        yield
    finally:
        tempfile.tempdir = temp_directory
        for name in os.environ.keys() - variables.keys():
            del os.environ[name]
        os.environ.update(variables)
