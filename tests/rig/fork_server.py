"""A process that imports the product once, and forks a copy of itself for each command. `forks.py` is its client."""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import sys
import threading
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cache
from typing import Any

import typer.main
from pydantic import PydanticUserError

import edgecoder
from edgecoder.__main__ import main as run_command
from edgecoder.cli.main import app
from edgecoder.core import codec, events, task
from edgecoder.evaluate import trial
from edgecoder.mesh.transport import messages
from edgecoder.repo import request
from edgecoder.repo.workspace import outcomes
from tests.rig.forks import NUMBER_BYTES
from tests.rig.lan import enter_namespace

# These run in another interpreter, or are heavy and seldom needed.
_NOT_IMPORTED = {"probes", "harness", "embedded_child", "convert"}


def _import_all(package: Any) -> None:
    for found in pkgutil.iter_modules(package.__path__):
        if found.name not in _NOT_IMPORTED:
            module = importlib.import_module(f"{package.__name__}.{found.name}")
            if found.ispkg:
                _import_all(module)


def _warm_up() -> None:
    """Builds once what each command would build for itself: the command tree, and the validators of messages."""
    typer.main.get_command = cache(typer.main.get_command)
    typer.main.get_command(app)
    for module in (task, events, messages, request, trial, outcomes):
        for shape in vars(module).values():
            if is_dataclass(shape) and isinstance(shape, type):
                with suppress(ValueError, PydanticUserError):  # not every one is sent, or can be
                    codec.load(shape, None)


def _serve(requests: socket.socket) -> tuple[dict[str, Any], list[int]]:
    """Returns only in a command's process, with its orders and its three streams."""
    signal.signal(signal.SIGCHLD, _reap)
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        if os.fork() == 0:
            requests.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            line, *streams = descriptors
            with socket.socket(fileno=line) as caller:
                with caller.makefile("rb") as reader:
                    orders = json.loads(reader.readline())
                if pid := os.fork():
                    _close(streams)
                    _keep(pid, caller)
            return orders, streams
        _close(descriptors)
    os._exit(0)


def _reap(*_: object) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _close(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def _keep(pid: int, caller: socket.socket) -> None:
    """Tells the caller the command's id, then its status. Kills the command if the caller goes first."""

    def kill_when_abandoned() -> None:
        with suppress(OSError):
            caller.recv(1)
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    threading.Thread(target=kill_when_abandoned).start()
    try:
        caller.sendall(b"%*d" % (NUMBER_BYTES, pid))
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        caller.sendall(b"%*d" % (NUMBER_BYTES, status))
    finally:
        os._exit(0)


def _become(orders: dict[str, Any], streams: list[int]) -> None:
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    _close(streams)
    if os.readlink(orders["namespace"]) != os.readlink("/proc/self/ns/net"):
        enter_namespace(orders["namespace"])
    os.chdir(orders["cwd"])
    os.environ.clear()
    os.environ.update(orders["env"])
    sys.argv = ["edgecoder", *orders["arguments"]]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    exec(orders["patch"], {"__name__": "__main__"})


def _leave(statuses: list[int]) -> None:
    """Skips taking the interpreter apart, which costs more than most commands do."""
    if statuses:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(statuses[0])


def main() -> None:
    statuses: list[int] = []
    atexit.register(_leave, statuses)  # the first to be registered runs last
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _import_all(edgecoder)
    _warm_up()
    gc.freeze()  # or each copy's collector would touch, and so copy, every page
    gc.set_threshold(50_000)
    _become(*_serve(socket.socket(fileno=int(sys.argv[1]))))
    try:
        run_command()
    except SystemExit as ending:
        if isinstance(ending.code, int):
            statuses.append(ending.code)
        raise


if __name__ == "__main__":
    main()
