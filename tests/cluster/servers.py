"""Server processes that are waited for when they start and leave nothing running when they stop."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import psutil
import requests

HOST = "127.0.0.1"
START_TIMEOUT_SECONDS = 180

# These servers do little, so the optimising compiler and parallel collectors would only take cores from the jobs.
LIGHT_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true")


def find_free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        # All are kept open together, or the kernel might give the same one twice.
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def fetch_url(url: str) -> requests.Response:
    with requests.Session() as session:
        session.trust_env = False  # A proxy cannot reach our loopback.
        response = session.get(url, timeout=10)
    response.raise_for_status()
    return response


def get_json(url: str) -> Any:
    return fetch_url(url).json()


class Server:
    """A command that runs for the length of a `with` block, and logs to `directory/name.log`."""

    def __init__(
        self, name: str, command: Sequence[str], directory: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.name = name
        self.log = directory / f"{name}.log"
        self._command = command
        self._directory = directory
        self._env = {**os.environ, **(env or {})}
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start_server()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill_server()

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start_server(self) -> None:
        if self.is_running:
            return
        # It stays in our process group, so that whatever kills the whole test run also kills it.
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                self._command, cwd=self._directory, env=self._env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def kill_server(self) -> None:
        """Kill the server and all its descendants at once, as the loss of a machine would."""
        if self._process is None or not self.is_running:
            return
        for process in _suspend_tree(psutil.Process(self._process.pid)):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.wait()


def _suspend_tree(root: psutil.Process) -> list[psutil.Process]:
    """Suspend a tree of processes, so that none can fork while it is being killed, and list it."""
    # A process group will not do: YARN containers and PySpark workers make their own.
    frozen: list[psutil.Process] = []
    with suppress(psutil.NoSuchProcess):
        while fresh := [process for process in (root, *root.children(recursive=True)) if process not in frozen]:
            frozen += fresh
            for process in fresh:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
    return frozen


def wait_until(ready: Callable[[], object], *servers: Server) -> None:
    """Poll `ready`. Fail with the servers' logs if one of them exits or time runs out."""
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while True:
        with suppress(requests.RequestException):
            if ready():
                return
        if dead := [server for server in servers if not server.is_running]:
            raise RuntimeError(f"a server exited while starting{_format_log_tails(dead)}")
        if time.monotonic() > deadline:
            raise TimeoutError(f"not ready after {START_TIMEOUT_SECONDS} s{_format_log_tails(servers)}")
        time.sleep(0.2)


def _format_log_tails(servers: Sequence[Server]) -> str:
    return "".join(f"\n--- {server.log}\n{server.log.read_text(errors='replace')[-4000:]}" for server in servers)
