"""Each server starts when a test first needs it, and stops when the run ends."""

import os
import signal
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

import fsspec
import pytest

from tests.cluster import hdfs, s3, spark, yarn
from tests.cluster.servers import HOST


@pytest.fixture(scope="session", autouse=True)
def _set_environment() -> Iterator[None]:
    # SIGTERM would otherwise end pytest without stopping the servers.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    with pytest.MonkeyPatch.context() as patch:
        # Puts the mr-* commands within reach of the tests and of the servers' tasks.
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        patch.setenv("no_proxy", ",".join(("localhost", *spark.WORKER_HOSTS)))
        patch.delenv("AWS_PROFILE", raising=False)
        # Keeps the driver of a local[*] job on loopback too.
        for name, value in spark.make_loopback_env(HOST).items():
            patch.setenv(name, value)
        yield
    signal.signal(signal.SIGTERM, previous)


def _export_variables(monkeypatch: pytest.MonkeyPatch, env: dict[str, str]) -> None:
    for name, value in env.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def s3_env(tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, str]]:
    with s3.run_server(tmp_path_factory.mktemp("s3")) as env:
        yield env


@pytest.fixture
def s3_bucket(s3_env: dict[str, str], monkeypatch: pytest.MonkeyPatch) -> str:
    """The URL of a new, empty bucket. The environment points S3 clients at its server."""
    _export_variables(monkeypatch, s3_env)
    url = f"s3://test-{uuid.uuid4().hex}"
    s3.create_filesystem(s3_env).mkdir(url)
    return url


@pytest.fixture(scope="session")
def hdfs_cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[hdfs.Hdfs]:
    with hdfs.run_cluster(tmp_path_factory.mktemp("hdfs")) as cluster:
        yield cluster


@pytest.fixture
def hdfs_directory(hdfs_cluster: hdfs.Hdfs) -> str:
    """The webhdfs:// URL of a new, empty directory."""
    url = f"{hdfs_cluster.web_url}/test-{uuid.uuid4().hex}"
    filesystem, path = fsspec.url_to_fs(url)
    filesystem.mkdir(path)
    return url


@pytest.fixture(scope="session")
def _standalone(tmp_path_factory: pytest.TempPathFactory, s3_env: dict[str, str]) -> Iterator[spark.Standalone]:
    # Executors get the S3 settings from their worker, so that no task can turn to the real S3.
    with spark.run_standalone_cluster(tmp_path_factory.mktemp("spark"), s3_env, spark.QUICK_START) as cluster:
        yield cluster


@pytest.fixture
def spark_cluster(_standalone: spark.Standalone, monkeypatch: pytest.MonkeyPatch) -> spark.Standalone:
    """Both workers are alive, whatever an earlier test killed, and the environment suits a driver."""
    _export_variables(monkeypatch, _standalone.env)
    _standalone.restart_workers()
    return _standalone


@pytest.fixture(scope="session")
def _yarn(
    tmp_path_factory: pytest.TempPathFactory, hdfs_cluster: hdfs.Hdfs, s3_env: dict[str, str]
) -> Iterator[yarn.Yarn]:
    with yarn.run_cluster(tmp_path_factory.mktemp("yarn"), hdfs_cluster, s3_env) as cluster:
        yield cluster


@pytest.fixture
def yarn_cluster(_yarn: yarn.Yarn, monkeypatch: pytest.MonkeyPatch) -> yarn.Yarn:
    """The environment makes Spark's master "yarn" mean this cluster."""
    _export_variables(monkeypatch, _yarn.env)
    return _yarn
