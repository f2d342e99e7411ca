"""Stands in for a command. It imports only built-in modules, since `os` and `socket` would double its cost."""

import _signal
import _socket
import marshal
import posix
import sys

fds = [*map(int, posix.listdir("/proc/self/fd"))]
connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
fds.remove(connection.fileno())  # It has the number that `listdir` used.
connection.connect(sys.argv[0].rpartition("/")[0] + "/socket")
with open("/proc/self/limits", "rb") as file:
    limits = file.read()
with open("/proc/self/environ", "rb") as file:  # Python may have added LC_CTYPE to its own copy.
    environment = dict(item.split(b"=", 1) for item in file.read().split(b"\0")[:-1])
posix.umask(umask := posix.umask(0))
request = marshal.dumps((sys.argv, environment, posix.getcwd(), umask, limits, fds))
packed_fds = b"".join(fd.to_bytes(4, sys.byteorder) for fd in fds)
connection.sendmsg([request], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed_fds)])
response = marshal.loads(connection.recv(4096))
for number in (_signal.SIGINT, _signal.SIGPIPE, _signal.SIGXFSZ):
    _signal.signal(number, _signal.SIG_DFL)
if isinstance(response, str):  # The path of the installed command.
    posix.execve(response, [response, *sys.argv[1:]], environment)
if response < 0:
    posix.kill(posix.getpid(), -response)
posix._exit(response)
