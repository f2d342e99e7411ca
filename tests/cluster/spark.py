"""A Spark standalone cluster on loopback, from the pyspark package: a master and two one-core workers."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tests.cluster.servers import HOST, LIGHT_JVM, Server, find_free_ports, get_json, wait_until

# Spark speculates only across distinct hosts.
WORKER_HOSTS = (HOST, "127.0.0.2")

# Settings for small jobs, which spend their time starting JVMs. They would slow a large one.
QUICK_START = {f"spark.{role}.defaultJavaOptions": " ".join(LIGHT_JVM) for role in ("driver", "executor")}


@dataclass(frozen=True)
class Standalone:
    url: str  # spark://host:port
    web_url: str
    env: dict[str, str]  # keeps a driver on loopback and its tasks on this Python
    master: Server
    workers: list[Server]

    def get_status(self) -> dict[str, Any]:
        """The master's view: "workers", "activeapps", "completedapps" and more."""
        return get_json(f"{self.web_url}/json/")

    def kill_worker(self, index: int = 1) -> None:
        """Kill a worker with its executors and their tasks, and wait until the master knows."""
        self.workers[index].kill_server()
        wait_until(lambda: WORKER_HOSTS[index] not in self._get_live_hosts(), self.master)

    def restart_workers(self) -> None:
        """Start the workers that are not running, and wait until the master has them all."""
        for worker in self.workers:
            worker.start_server()
        wait_until(lambda: self._get_live_hosts() == set(WORKER_HOSTS), self.master, *self.workers)

    def _get_live_hosts(self) -> set[str]:
        return {worker["host"] for worker in self.get_status()["workers"] if worker["state"] == "ALIVE"}


def find_spark_home() -> Path:
    spec = find_spec("pyspark")
    if spec is None or spec.origin is None:
        raise RuntimeError("pyspark is not installed: install the extra named cluster")
    return Path(spec.origin).parent


def make_loopback_env(host: str) -> dict[str, str]:
    return {"SPARK_LOCAL_IP": host, "SPARK_LOCAL_HOSTNAME": host}


def make_driver_env(conf: Path, settings: Mapping[str, str] | None = None) -> dict[str, str]:
    """Write `settings` to `conf` as Spark's defaults, and give the environment of a driver that uses them."""
    conf.mkdir(parents=True, exist_ok=True)
    (conf / "spark-defaults.conf").write_text("".join(f"{name} {value}\n" for name, value in (settings or {}).items()))
    return {
        **make_loopback_env(HOST),
        "SPARK_HOME": str(find_spark_home()),
        "SPARK_CONF_DIR": str(conf),
        "PYSPARK_PYTHON": sys.executable,
    }


@contextmanager
def run_standalone_cluster(
    directory: Path, env: Mapping[str, str] | None = None, settings: Mapping[str, str] | None = None
) -> Iterator[Standalone]:
    """Run the cluster, with its files in `directory`. Executors inherit `env`, and jobs default to `settings`."""
    directory = directory.resolve()
    driver = make_driver_env(directory / "conf", settings)
    port, web_port = find_free_ports(2)
    url = f"spark://{HOST}:{port}"

    def create_daemon(name: str, main_class: str, host: str, *args: str) -> Server:
        command = [
            str(find_spark_home() / "bin" / "spark-class"),
            f"org.apache.spark.deploy.{main_class}",
            "--host",
            host,
            *args,
        ]
        own = {
            "SPARK_DAEMON_JAVA_OPTS": " ".join((*LIGHT_JVM, "-Dspark.master.rest.enabled=false")),
            "SPARK_LOCAL_DIRS": str(directory / name / "scratch"),
            "SPARK_WORKER_DIR": str(directory / name / "work"),
        }
        return Server(name, command, directory, {**(env or {}), **driver, **make_loopback_env(host), **own})

    master = create_daemon("master", "master.Master", HOST, "--port", str(port), "--webui-port", str(web_port))
    workers = [
        create_daemon(
            f"worker-{index}", "worker.Worker", host, "--webui-port", "0", "--cores", "1", "--memory", "4g", url
        )
        for index, host in enumerate(WORKER_HOSTS)
    ]
    cluster = Standalone(url, f"http://{HOST}:{web_port}", driver, master, workers)
    with ExitStack() as stack:
        stack.enter_context(master)
        # A worker that finds no master waits several seconds before it tries again.
        wait_until(cluster.get_status, master)
        for worker in workers:
            stack.enter_context(worker)
        cluster.restart_workers()
        yield cluster
