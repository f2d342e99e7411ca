"""Checks for set-up errors that Spark would report late or obscurely."""

import os
import re
import shutil
import socket
from contextlib import suppress
from importlib.util import find_spec
from xml.etree import ElementTree

from mrtools.errors import JobError, format_install_hint

_CONNECT_TIMEOUT_SECONDS = 5
_DEFAULT_YARN_PORT = 8032


def check_prerequisites(master: str) -> None:
    if find_spec("pyspark") is None:
        raise JobError(f"--spark needs pyspark, which is not installed; {format_install_hint('spark')}")
    java_home = os.environ.get("JAVA_HOME")
    if not shutil.which(f"{java_home}/bin/java" if java_home else "java"):
        cause = f"JAVA_HOME, {java_home}, has no bin/java" if java_home else "there is no java on PATH"
        raise JobError(f"--spark needs Java 25 or later, but {cause}; install it, or set JAVA_HOME")
    addresses = []
    if master.startswith("spark://"):
        addresses = master.removeprefix("spark://").split(",")
    elif master == "yarn":
        addresses = _find_resource_managers()
    if addresses and not any(map(_is_reachable, addresses)):
        raise JobError(f"--spark {master}: cannot connect to {', '.join(addresses)}; is the master running there?")


def _find_resource_managers() -> list[str]:
    """Their addresses in yarn-site.xml; none if an address refers to a variable."""
    directory = os.environ.get("YARN_CONF_DIR") or os.environ.get("HADOOP_CONF_DIR")
    addresses: dict[str, str] = {}
    with suppress(OSError, ElementTree.ParseError):
        for entry in ElementTree.parse(f"{directory}/yarn-site.xml").iter("property") if directory else ():
            name, value = entry.findtext("name", "").strip(), entry.findtext("value", "").strip()
            if match := re.fullmatch(r"yarn\.resourcemanager\.(address|hostname)(\..*)?", name):
                if match[1] == "address":
                    addresses[match[2]] = value
                else:
                    addresses.setdefault(match[2], f"{value}:{_DEFAULT_YARN_PORT}")
    return [] if any("$" in address for address in addresses.values()) else list(addresses.values())


def _is_reachable(address: str) -> bool:
    host, _, port = address.rpartition(":")
    with suppress(OSError, ValueError, OverflowError):
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_TIMEOUT_SECONDS).close()
        return True
    return False
