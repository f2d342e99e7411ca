"""A real YARN on loopback, set up for Spark: one ResourceManager and one NodeManager."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.cluster import hadoop, spark
from tests.cluster.hdfs import Hdfs
from tests.cluster.servers import HOST, LIGHT_JVM, find_free_ports, get_json, wait_until

_RESOURCE_MANAGER = "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager"
_NODE_MANAGER = "org.apache.hadoop.yarn.server.nodemanager.NodeManager"


@dataclass(frozen=True)
class Yarn:
    env: dict[str, str]  # what a Spark driver needs in order to use the master "yarn"
    web_url: str

    def list_applications(self) -> list[dict[str, object]]:
        """The ResourceManager's record of every application so far."""
        return (get_json(f"{self.web_url}/ws/v1/cluster/apps")["apps"] or {}).get("app", [])


@contextmanager
def run_cluster(directory: Path, hdfs: Hdfs, env: Mapping[str, str] | None = None) -> Iterator[Yarn]:
    """Run the cluster, with its files in `directory`. Executors get `env`."""
    directory = directory.resolve()
    conf = directory / "conf"
    shutil.copytree(hdfs.conf, conf)
    services = [
        *(f"resourcemanager.{name}" for name in ("", "admin.", "resource-tracker.", "scheduler.", "webapp.")),
        *(f"nodemanager.{name}" for name in ("", "localizer.", "webapp.")),
    ]
    addresses = {
        f"yarn.{service}address": f"{HOST}:{port}"
        for service, port in zip(services, find_free_ports(len(services)), strict=True)
    }
    hadoop.write_site(
        conf / "yarn-site.xml",
        {
            **addresses,
            "yarn.resourcemanager.hostname": HOST,
            "yarn.nodemanager.hostname": HOST,
            "yarn.node-attribute.fs-store.root-dir": directory / "attributes",
            "yarn.nodemanager.local-dirs": directory / "local",
            "yarn.nodemanager.log-dirs": directory / "containers",
            "yarn.nodemanager.resource.memory-mb": 8192,
            "yarn.nodemanager.vmem-check-enabled": "false",
            # On a disk over 90% full the node would be unhealthy, and jobs would hang.
            "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": 100,
            "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 200,
            "yarn.resourcemanager.connect.retry-interval.ms": 500,
        },
    )
    hadoop.write_site(
        conf / "capacity-scheduler.xml",
        {
            "yarn.scheduler.capacity.root.queues": "default",
            "yarn.scheduler.capacity.root.default.capacity": 100,
            "yarn.scheduler.capacity.maximum-am-resource-percent": 0.5,
        },
    )
    settings = {
        **spark.QUICK_START,
        # The node sees our disk, which saves each job an upload of all Spark's jars.
        "spark.yarn.jars": f"local:{spark.find_spark_home()}/jars/*",
        "spark.yarn.am.extraJavaOptions": " ".join(LIGHT_JVM),
        "spark.executor.instances": "2",
    }
    for name, value in {**(env or {}), **spark.make_loopback_env(HOST)}.items():
        settings[f"spark.yarn.appMasterEnv.{name}"] = settings[f"spark.executorEnv.{name}"] = value
    driver = {**spark.make_driver_env(conf, settings), "HADOOP_CONF_DIR": str(conf)}
    web_url = f"http://{addresses['yarn.resourcemanager.webapp.address']}"

    with (
        hadoop.create_daemon(_RESOURCE_MANAGER, directory, conf) as manager,
        hadoop.create_daemon(_NODE_MANAGER, directory, conf, {"JAVA_HOME": str(hadoop.find_java_home())}) as node,
    ):
        wait_until(lambda: get_json(f"{web_url}/ws/v1/cluster/metrics")["clusterMetrics"]["totalMB"], manager, node)
        yield Yarn(driver, web_url)
