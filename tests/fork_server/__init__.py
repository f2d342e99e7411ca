"""Runs the commands as forks of one interpreter that has imported mrtools, since imports dominate a small run.

Tests with the marker `fork_server` use it through the `bash` fixture, unless pytest gets `--no-fork-server`. A fork
takes over the client's arguments, environment, working directory, umask and descriptors, but not its process group,
signal dispositions, credentials or namespaces. Tests of those, and of start-up, run the installed commands.
"""

import socket
import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from pathlib import Path

SOURCE_DIRECTORY = Path(__file__).parent
COMMANDS = ("map", "combine", "shuffle", "reduce", "join", "run")


@contextmanager
def run_fork_server(directory, env):
    """Create a client for each command in `directory`, and serve them until the block ends."""
    client = (SOURCE_DIRECTORY / "client.py").read_text()
    for name in COMMANDS:
        (directory / f"mr-{name}").write_text(f"#!{sys.executable} -IS\n{client}")
        (directory / f"mr-{name}").chmod(0o755)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(directory / "socket"))
        listener.listen()
        arguments = [SOURCE_DIRECTORY / "server.py", str(listener.fileno()), sysconfig.get_path("scripts")]
        # The server exits at the end of its stdin, so it cannot outlive this process.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "pass_fds": [listener.fileno()]}
        server = subprocess.Popen([sys.executable, "-P", *arguments], env=env, process_group=0, **pipes)
    with server:
        yield
