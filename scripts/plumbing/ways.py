"""Starts the ways by which a chat can reach the instant engine. Each runs for as long as the cluster lasts."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil

from scripts.plumbing.servers import MODEL, WINDOW
from tests.rig.lan import Host, wait_for
from tests.rig.node import Cluster, Node

CLIENTS = 64
_SLOTS = {"slots": CLIENTS}  # no other way makes a client wait for a turn at the engine


@dataclass(frozen=True)
class Way:
    url: str
    pids: tuple[int, ...]
    key: str = "none"

    def processes(self) -> list[psutil.Process]:
        return [each for own in map(psutil.Process, self.pids) for each in (own, *own.children(recursive=True))]

    def processor_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.processes())


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _spawn(cluster: Cluster, command: list[str], env: dict[str, str] | None, port: int | None) -> int:
    log = cluster.folder / f"{port}.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    cluster.callback(_end, process)
    wait_for(lambda: port is None or _listens(port) or process.poll() is not None, f"{command} to start", 300)
    assert process.poll() is None, log.read_text()
    return process.pid


def _own_server(cluster: Cluster, *arguments: str) -> Way:
    port = _free_port()
    pid = _spawn(cluster, [sys.executable, "-m", "scripts.plumbing.servers", str(port), *arguments], None, port)
    return Way(f"http://127.0.0.1:{port}", (pid,))


def direct(cluster: Cluster) -> Way:
    return _own_server(cluster)


def bare_relay(cluster: Cluster, engine: Way) -> Way:
    return _own_server(cluster, engine.url)


def through(*nodes: Node) -> Way:
    return Way(nodes[0].url, tuple(node.process.pid for node in nodes if node.process))


def _node_on(cluster: Cluster, engine: Way, api: str) -> Node:
    model = {"name": MODEL, "engine": api, "url": engine.url, "context": WINDOW}
    return cluster.add(f"node{len(cluster.nodes)}", models=[model], node=_SLOTS)


def node(cluster: Cluster, engine: Way, api: str = "ollama") -> Way:
    return through(_node_on(cluster, engine, api).start())


def node_and_peer(cluster: Cluster, engine: Way) -> Way:
    peer = _node_on(cluster, engine, "ollama")
    cluster.form(asker := cluster.add(f"node{len(cluster.nodes)}"), peer)
    return through(asker, peer)


def _bare_env(cluster: Cluster, **more: str) -> dict[str, str]:
    return {"PATH": os.environ["PATH"], "HOME": str(cluster.folder), "LANG": "C.UTF-8", **more}


def litellm(cluster: Cluster, engine: Way, host: Host, program: Path) -> Way:
    port, settings = _free_port(), cluster.folder / "litellm.yaml"
    upstream = {"model": f"openai/{MODEL}", "api_base": f"{engine.url}/v1", "api_key": "none"}
    settings.write_text(json.dumps({"model_list": [{"model_name": MODEL, "litellm_params": upstream}]}))
    command = [*host.prefix, str(program), "--config", str(settings), "--host", "127.0.0.1", "--port", str(port)]
    key = f"sk-{secrets.token_hex(32)}"  # it does not start without one
    env = _bare_env(cluster, LITELLM_MASTER_KEY=key, LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_LOG="ERROR")
    return Way(f"http://127.0.0.1:{port}", (_spawn(cluster, command, env, port),), key)


def herd(cluster: Cluster, engine: Way, host: Host, program: Path) -> Way:
    """Start Herd's router, and the agent that tells the router about an Ollama."""
    port, env = _free_port(), _bare_env(cluster, FLEET_NODE_TELEMETRY="false")
    url = f"http://127.0.0.1:{port}"
    router = _spawn(cluster, [*host.prefix, str(program), "--host", "127.0.0.1", "--port", str(port)], env, port)
    agent = [str(program.with_name("herd-node")), "--router-url", url, "--ollama-host", engine.url]
    return Way(url, (router, _spawn(cluster, [*host.prefix, *agent], env, None)))
