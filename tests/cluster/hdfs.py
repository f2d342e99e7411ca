"""A real HDFS on loopback: one NameNode and one DataNode, with WebHDFS."""

import getpass
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.cluster import hadoop
from tests.cluster.servers import HOST, LIGHT_JVM, find_free_ports, get_json, wait_until

BLOCK_SIZE = 1 << 20  # Small, so that small files have several blocks.
LISTING_PAGE = 4

_NAMENODE = "org.apache.hadoop.hdfs.server.namenode.NameNode"
_DATANODE = "org.apache.hadoop.hdfs.server.datanode.DataNode"


@dataclass(frozen=True)
class Hdfs:
    url: str  # hdfs://host:port
    web_url: str  # webhdfs://host:port
    conf: Path  # for HADOOP_CONF_DIR


@contextmanager
def run_cluster(directory: Path) -> Iterator[Hdfs]:
    directory = directory.resolve()
    conf = directory / "conf"
    rpc, web = (f"{HOST}:{port}" for port in find_free_ports(2))
    hadoop.write_site(
        conf / "core-site.xml",
        {
            "fs.defaultFS": f"hdfs://{rpc}",
            "hadoop.tmp.dir": directory / "data",
            # A WebHDFS client that names no user would be "dr.who", who may not write.
            "hadoop.http.staticuser.user": getpass.getuser(),
        },
    )
    hadoop.write_site(
        conf / "hdfs-site.xml",
        {
            "dfs.replication": 1,
            "dfs.ls.limit": LISTING_PAGE,
            "dfs.blocksize": BLOCK_SIZE,
            "dfs.namenode.http-address": web,
            "dfs.datanode.hostname": HOST,
            "dfs.datanode.address": f"{HOST}:0",
            "dfs.datanode.http.address": f"{HOST}:0",
            "dfs.datanode.ipc.address": f"{HOST}:0",
        },
    )
    # The daemons insist on web pages in the class path, which their jars lack. WebHDFS and JMX need none.
    for name in ("hdfs", "datanode", "static"):
        (conf / "webapps" / name).mkdir(parents=True, exist_ok=True)
    format_command = hadoop.build_java_command(_NAMENODE, "-format", "-force", conf=conf, options=LIGHT_JVM)
    formatted = subprocess.run(format_command, capture_output=True, text=True)
    if formatted.returncode:
        raise RuntimeError(f"cannot format HDFS:\n{formatted.stderr[-4000:]}")

    def has_space() -> bool:
        # A DataNode counts as live before it has reported its disk, and until then writes fail.
        beans = get_json(f"http://{web}/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState")["beans"]
        return any(bean.get("CapacityRemaining") and bean["FSState"] == "Operational" for bean in beans)

    with (
        hadoop.create_daemon(_NAMENODE, directory, conf) as namenode,
        hadoop.create_daemon(_DATANODE, directory, conf) as datanode,
    ):
        wait_until(has_space, namenode, datanode)
        yield Hdfs(f"hdfs://{rpc}", f"webhdfs://{web}", conf)
