"""`python server.py LISTENER_FD SCRIPTS_DIRECTORY`: runs a command in a fork for each client."""

import fcntl
import gc
import marshal
import os
import pkgutil
import re
import select
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from threading import Thread

import mrtools.cli

# These import optional libraries, or Arrow, which reads the environment and starts threads when it loads.
UNLOADED_MODULES = (
    r"\.(rdd|spark|mrjob|remote|report|c_types|dynamic_classes|json_types|arrow_(text|arrays)|parquet_\w+"
    r"|writers\.parquet)$"
)
STARTUP_VARIABLES = rb"PYTHON\w+|LANG|LC_\w+|TZ|LD_\w+"
MAX_FD_COUNT = 200
MAX_REQUEST_BYTES = 1 << 20


def import_package(package):
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        if not re.search(UNLOADED_MODULES, module.name):
            imported = import_module(module.name)
            if module.ispkg:
                import_package(imported)


def get_startup_variables(environment):
    return {name: value for name, value in environment.items() if re.fullmatch(STARTUP_VARIABLES, name)}


def install_descriptors(received_fds, target_fds):
    """Give each received descriptor the number that it has in the client, and close all others."""
    first_unused = max(*received_fds, *target_fds) + 1
    copies = [fcntl.fcntl(fd, fcntl.F_DUPFD, first_unused) for fd in received_fds]
    os.closerange(0, first_unused)
    for copy, target in zip(copies, target_fds, strict=True):
        os.dup2(copy, target)
        os.close(copy)


def kill_on_disconnect(connection, pid):
    connection.recv(1)
    with suppress(ChildProcessError, ProcessLookupError):
        if not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            os.kill(pid, signal.SIGKILL)


def serve_client(connection, scripts_directory):
    """Respond with the command's exit status, or with its path if a fork would differ from a new interpreter."""
    request, received_fds, _, _ = socket.recv_fds(connection, MAX_REQUEST_BYTES, MAX_FD_COUNT)
    (program, *arguments), environment, directory, umask, limits, fds = marshal.loads(request)
    name = os.path.basename(program)
    path = os.path.join(scripts_directory, name)
    if get_startup_variables(environment) != STARTUP_ENVIRONMENT or limits != Path("/proc/self/limits").read_bytes():
        connection.send(marshal.dumps(path))
        return
    if not (pid := os.fork()):
        connection.close()
        install_descriptors(received_fds, fds)
        os.setpgid(0, 0)
        os.chdir(directory)
        os.umask(umask)
        os.environb.clear()
        os.environb.update(environment)
        sys.argv[:] = [path, *arguments]
        getattr(mrtools.cli, name.replace("-", "_"))()
    for fd in received_fds:
        os.close(fd)
    Thread(target=kill_on_disconnect, args=[connection, pid], daemon=True).start()
    exit_status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(BrokenPipeError):
        connection.send(marshal.dumps(exit_status))


def main():
    listener, scripts_directory = socket.socket(fileno=int(sys.argv[1])), sys.argv[2]
    import_package(mrtools)
    gc.freeze()
    assert "pyarrow" not in sys.modules, "add the module that imports it to UNLOADED_MODULES"
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as connection:
            if not os.fork():
                listener.close()
                serve_client(connection, scripts_directory)
                os._exit(0)
        with suppress(ChildProcessError):  # Reaping adds the commands' CPU time to that of the tests.
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


STARTUP_ENVIRONMENT = get_startup_variables(os.environb)

if __name__ == "__main__":
    main()
