"""Real Hadoop, from the jars that Maven fetches: no distribution has to be installed."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

from tests.cluster.servers import LIGHT_JVM, Server

_HERE = Path(__file__).resolve().parent
_POM = _HERE / "pom.xml"
_CACHE = _HERE.parents[1] / "build" / "hadoop"
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


@cache
def get_classpath() -> str:
    """Hadoop's jars as a Java class path. They are fetched once for each version of pom.xml."""
    jars = _CACHE / hashlib.sha256(_POM.read_bytes()).hexdigest()[:12]
    _CACHE.mkdir(parents=True, exist_ok=True)
    with (_CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.exists():
            _fetch_jars(jars)
    # Some classes are in two jars, and a wildcard would leave it to the file system which one wins.
    return os.pathsep.join(sorted(map(str, jars.glob("*.jar"))))


def _fetch_jars(jars: Path) -> None:
    if not shutil.which("mvn"):
        raise RuntimeError("mvn is not on PATH: install Maven and Java 25")
    partial = jars.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    command = ["mvn", "-B", "-q", "-f", _POM, _COPY_JARS, "-DincludeScope=runtime", f"-DoutputDirectory={partial}"]
    subprocess.run(command, check=True)
    partial.rename(jars)


def find_java_home() -> Path:
    if home := os.environ.get("JAVA_HOME"):
        return Path(home)
    if java := shutil.which("java"):
        return Path(java).resolve().parents[1]
    raise RuntimeError("java is not on PATH: install Java 25")


def build_java_command(
    main_class: str, *args: str, conf: Path | None = None, options: tuple[str, ...] = ()
) -> list[str]:
    """The command that runs one of Hadoop's classes, with the *-site.xml files in `conf`."""
    return [
        str(find_java_home() / "bin" / "java"),
        "--add-opens=java.base/java.lang=ALL-UNNAMED",
        f"-Dlog4j.configuration={(_HERE / 'log4j.properties').as_uri()}",
        *options,
        "-cp",
        f"{conf}:{get_classpath()}" if conf else get_classpath(),
        main_class,
        *args,
    ]


def build_streaming_command(*args: str) -> list[str]:
    """`mapred streaming ARGS` in local mode. Generic options such as -D must come first.

    Run it in a scratch directory: Hadoop works there, and links the files of -files into it.
    """
    local = {
        "mapreduce.framework.name": "local",
        "fs.defaultFS": "file:///",
        "hadoop.tmp.dir": "${user.dir}/.hadoop",
        "mapreduce.jobtracker.staging.root.dir": "${hadoop.tmp.dir}/staging",
        # The client otherwise sleeps for a second between looks at a job that has long finished.
        "mapreduce.client.progressmonitor.pollinterval": "50",
    }
    settings = [f"-D{name}={value}" for name, value in local.items()]
    return build_java_command("org.apache.hadoop.streaming.HadoopStreaming", *settings, *args)


def create_daemon(main_class: str, directory: Path, conf: Path, env: Mapping[str, str] | None = None) -> Server:
    options = (*LIGHT_JVM, "-Xmx512m", f"-Djava.io.tmpdir={directory}")
    name = main_class.rpartition(".")[2].lower()
    return Server(name, build_java_command(main_class, conf=conf, options=options), directory, env)


def write_site(path: Path, settings: Mapping[str, object]) -> None:
    root = ElementTree.Element("configuration")
    for name, value in settings.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = str(value)
    path.parent.mkdir(parents=True, exist_ok=True)
    ElementTree.ElementTree(root).write(path)
