"""One port on a sandbox's loopback that this process answers. It is a sandboxed agent's only way out."""

import asyncio
import fcntl
import os
import socket
import sys
from collections.abc import Sequence
from typing import Protocol

from edgecoder.sandbox.launcher.main import SECCOMP_DESCRIPTOR
from edgecoder.sandbox.readable import needed_by

_NUMBER = 14304  # the namespace is new, so any is free
# It runs inside, before the command. The command inherits neither socket.
_LISTEN_INSIDE = """
import os, signal, socket, sys
with socket.socket(fileno=int(sys.argv[1])) as channel, socket.create_server(("127.0.0.1", int(sys.argv[2]))) as port:
    socket.send_fds(channel, [b"."], [port.fileno()])
for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored_by_python, signal.SIG_DFL)
os.execv(sys.argv[3], sys.argv[3:])
"""


class SandboxPort(Protocol):
    """A port serves one run."""

    number: int
    readable: tuple[str, ...]
    descriptors: tuple[int, ...]  # for the sandbox to inherit

    def wrap(self, words: Sequence[str]) -> list[str]:
        """Return the command to run in place of `words`."""

    async def listener(self) -> socket.socket:
        """Wait for the listening socket. The caller closes it."""

    def close(self) -> None: ...


class NamespacePort:
    """The socket is made in the sandbox's network namespace and handed out, so nothing else can connect to it."""

    def __init__(self) -> None:
        self.number = _NUMBER
        self._python = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
        self.readable = needed_by(self._python, sys.base_prefix)
        self._channel, theirs = socket.socketpair()
        with theirs:
            self.descriptors: tuple[int, ...] = (fcntl.fcntl(theirs, fcntl.F_DUPFD_CLOEXEC, SECCOMP_DESCRIPTOR + 1),)

    def wrap(self, words: Sequence[str]) -> list[str]:
        return [self._python, "-I", "-S", "-c", _LISTEN_INSIDE, str(self.descriptors[0]), str(self.number), *words]

    async def listener(self) -> socket.socket:
        loop, has_come = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._channel, has_come.set)
        try:
            await has_come.wait()
        finally:
            loop.remove_reader(self._channel)
        _, [descriptor], _, _ = socket.recv_fds(self._channel, 1, 1)
        os.set_inheritable(descriptor, False)
        return socket.socket(fileno=descriptor)

    def close(self) -> None:
        self._channel.close()
        os.close(self.descriptors[0])


class HostPort:
    """Seatbelt has no namespaces. The port is on the host's loopback, and the profile allows no other."""

    def __init__(self) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.number: int = self._listener.getsockname()[1]
        self.readable: tuple[str, ...] = ()
        self.descriptors: tuple[int, ...] = ()

    def wrap(self, words: Sequence[str]) -> list[str]:
        return list(words)

    async def listener(self) -> socket.socket:
        return self._listener

    def close(self) -> None:
        self._listener.close()
