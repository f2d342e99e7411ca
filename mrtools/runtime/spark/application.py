"""Starts and stops the Spark application: its JVM, its properties, and its log, which is kept off the terminal."""

import logging
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

lazy from pyspark import SparkConf, SparkContext
lazy from pyspark.errors import PySparkRuntimeError
lazy from pyspark.java_gateway import launch_gateway

from mrtools.errors import JobError
from mrtools.runtime.spark.config import SparkConfig
from mrtools.runtime.spark.preflight import check_prerequisites
from mrtools.runtime.spark.session import Session, translate_spark_errors
from mrtools.storage import cleanup

# These JVMs only copy bytes, so the optimizing compiler would take more CPU time from the tasks than it saves.
_JIT_OPTION = "-XX:TieredStopAtLevel=1"
_STOP_TIMEOUT_SECONDS = 20

# spark-defaults.conf and --spark-conf take precedence.
_DEFAULT_PROPERTIES = {
    "spark.python.daemon.module": "mrtools.runtime.spark.daemon",
    "spark.rdd.compress": "false",  # Pages are already compressed.
    "spark.shuffle.compress": "false",
    "spark.shuffle.reduceLocality.enabled": "false",  # Every host has a part of each key range.
    "spark.buffer.size": str(1 << 20),
    "spark.speculation.multiplier": "2",  # The local engine's definition of a straggler.
    "spark.speculation.quantile": "0.5",
    "spark.speculation.minTaskRuntime": "1s",
}


@contextmanager
def open_session(config: SparkConfig, scratch_directory: str) -> Iterator[Session]:
    check_prerequisites(config.master)
    # py4j logs each broken connection, sometimes to the root logger. It also raises every error that matters.
    logging.getLogger("py4j").propagate = False
    logging.getLogger().addFilter(lambda record: "/py4j/" not in record.pathname)
    gateway = _launch_jvm(config, scratch_directory)
    with cleanup.defer_action(partial(_stop_jvm, gateway.proc)), translate_spark_errors():
        yield Session(_create_context(gateway, config))


def _format_master(config: SparkConfig) -> str:
    """A local master ignores spark.task.maxFailures, and takes the number of attempts from its URL."""
    match = re.fullmatch(r"local(?:\[(\*|\d+)\])?", config.master)
    return f"local[{match[1] or 1},{config.max_attempts}]" if match else config.master


def _launch_jvm(config: SparkConfig, scratch_directory: str) -> Any:
    for name in ("SPARK_CONNECT_MODE_ENABLED", "SPARK_CONNECT_MODE", "SPARK_REMOTE"):
        os.environ.pop(name, None)  # They select Spark Connect, which has no RDDs; --spark names the master.
    tempfile.tempdir = scratch_directory  # It is removed however the run ends.
    if config.master.startswith("local"):  # Otherwise Spark would listen on all network interfaces.
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    user_options = os.environ.get("SPARK_SUBMIT_OPTS", "")
    os.environ["SPARK_SUBMIT_OPTS"] = f'{_JIT_OPTION} "-Djava.io.tmpdir={scratch_directory}" {user_options}'
    properties = {"spark.app.name": config.application_name, **config.properties}
    properties["spark.master"] = _format_master(config)
    with open(f"{scratch_directory}/spark.log", "a+b") as log:
        output = 2 if os.environ.get("MRTOOLS_DEBUG") else log
        try:
            return launch_gateway(SparkConf(False).setAll(properties.items()), {"stdout": output, "stderr": output})
        except PySparkRuntimeError:
            log.seek(0)
            lines = [line for line in log.read().decode(errors="replace").splitlines() if line[:1].strip()]
            cause = next((line for line in lines if re.search("Error|Exception", line)), lines[-1] if lines else "")
            raise JobError(f"Spark did not start: {cause.rpartition('Exception: ')[2]}") from None


def _create_context(gateway: Any, config: SparkConfig) -> Any:
    conf = SparkConf(_jvm=gateway.jvm)
    defaults = dict(_DEFAULT_PROPERTIES)
    if not conf.contains("spark.executor.extraJavaOptions"):  # The user's options may select another collector.
        defaults["spark.executor.defaultJavaOptions"] = f"{_JIT_OPTION} -XX:+UseSerialGC"
    if user := os.environ.get("HADOOP_USER_NAME"):
        defaults["spark.executorEnv.HADOOP_USER_NAME"] = user
    for name, value in defaults.items():
        conf.setIfMissing(name, value)
    if "spark.ui.showConsoleProgress" not in config.properties:  # spark-submit enables it for a shell.
        conf.set("spark.ui.showConsoleProgress", "false")
    conf.set("spark.task.maxFailures", str(config.max_attempts))
    if config.speculates:
        conf.set("spark.speculation", "true")
    os.environ["PYSPARK_PYTHON"] = conf.get("spark.pyspark.python") or os.environ.get("PYSPARK_PYTHON", sys.executable)

    interrupt_handler = signal.getsignal(signal.SIGINT)
    context = SparkContext(conf=conf, gateway=gateway)
    if signal.getsignal(signal.SIGINT) is not interrupt_handler:  # PySpark replaces it, in the main thread only.
        signal.signal(signal.SIGINT, interrupt_handler)
    context._accumulatorServer.handle_error = lambda *_: None  # It would report the JVM's exit as an error.
    return context


def _stop_jvm(jvm: subprocess.Popen[bytes]) -> None:
    """Spark's shutdown hook ends the application. A py4j call is unsafe here: a signal may have interrupted one."""
    jvm.terminate()
    try:
        jvm.wait(_STOP_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        jvm.kill()
