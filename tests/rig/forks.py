"""Starts a command as a process of its own, without the second that its imports take."""

import inspect
import json
import os
import select
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

NUMBER_BYTES = 11
_EXECUTE_CHILD = inspect.signature(subprocess.Popen._execute_child)  # type: ignore[attr-defined]


class ForkServer:
    """It starts with the first command."""

    def __init__(self) -> None:
        self._env = dict(os.environ)
        self._requests, self._theirs = socket.socketpair()
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def can_run(self, env: dict[str, str]) -> bool:
        """Not if it differs in what only a starting interpreter or the loader reads."""
        names = [name for name in env | self._env if name.startswith(("PYTHON", "LD_", "LC_", "LANG", "TZ", "SSL_"))]
        return sys.platform == "linux" and all(env.get(name) == self._env.get(name) for name in names)

    def fork(self, orders: dict[str, Any], streams: list[int]) -> socket.socket:
        """Returns the line on which the process's id and then its status come."""
        ours, theirs = socket.socketpair()
        with self._lock, theirs:
            self._process = self._process or self._start()
            socket.send_fds(self._requests, [b"."], [theirs.fileno(), *streams])
        ours.sendall(json.dumps(orders).encode() + b"\n")
        return ours

    def close(self) -> None:
        self._requests.close()
        self._theirs.close()
        if self._process:
            self._process.wait()

    def _start(self) -> subprocess.Popen[bytes]:
        with self._theirs:
            return subprocess.Popen(
                [sys.executable, "-m", "tests.rig.fork_server", str(self._theirs.fileno())],
                cwd=Path(__file__).parents[2],
                env=self._env,
                stdin=subprocess.PIPE,  # each copy keeps Python's view of these two, so they are pipes here too
                stdout=subprocess.PIPE,
                pass_fds=[self._theirs.fileno()],
            )


class Forked(subprocess.Popen[Any]):
    """`edgecoder ARGUMENTS`, with Popen's pipes and methods. It is not our child, so its status comes by a socket."""

    OPTIONS = frozenset({"stdin", "stdout", "stderr", "text", "cwd"})

    def __init__(
        self,
        server: ForkServer,
        arguments: Sequence[str],
        patch: str,
        env: dict[str, str],
        namespace: str | None,
        **options: Any,
    ) -> None:
        cwd = os.path.abspath(options.pop("cwd", None) or ".")
        namespace = namespace or f"/proc/{os.getpid()}/task/{threading.get_native_id()}/ns/net"
        self._server = server
        self._orders = {
            "arguments": list(map(os.fspath, arguments)),
            "patch": patch,
            "env": env,
            "namespace": namespace,
            "cwd": cwd,
        }
        self._reading = threading.Lock()
        super().__init__(arguments, **options)

    def _execute_child(self, *arguments: Any) -> None:
        """Popen's own step between making the pipes and using them."""
        given = _EXECUTE_CHILD.bind(self, *arguments).arguments
        ends = [given[name] for name in ("p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite")]
        theirs = [given["p2cread"], given["c2pwrite"], given["errwrite"]]
        streams = [number if end == -1 else end for number, end in enumerate(theirs)]
        self._line = self._server.fork(self._orders, streams)
        self._close_pipe_fds(*ends)  # type: ignore[attr-defined]
        self.pid = self._read_number()

    def poll(self) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)
        return None

    def wait(self, timeout: float | None = None) -> int:
        if self.returncode is None:
            waiting = select.poll()
            waiting.register(self._line, select.POLLIN)
            if not waiting.poll(None if timeout is None else max(0, timeout) * 1000):
                raise subprocess.TimeoutExpired(self.args, timeout or 0)
            with self._reading:
                if self.returncode is None:
                    self.returncode = self._read_number()
        return int(self.returncode)

    def __del__(self) -> None:
        if hasattr(self, "_line"):
            self._line.close()

    def _read_number(self) -> int:
        if not (digits := self._line.recv(NUMBER_BYTES, socket.MSG_WAITALL)):
            raise ChildProcessError("the fork server has ended")
        return int(digits)
