"""Measures EdgeCoder's own overhead, each figure beside its rival in one run. Needs Linux and an idle machine.

Name the parts to run, or none for all (about eight minutes). `tokens` needs Ollama. It and the other proxies run in a
network namespace, which needs root; the proxies are first installed into the tests' cache.
"""

import argparse
import asyncio
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from shutil import which

from scripts.plumbing import bodies, ways
from scripts.plumbing.chat import compare, table
from scripts.plumbing.checks import checks
from scripts.plumbing.growth import growth
from scripts.plumbing.tokens import tokens
from scripts.plumbing.turns import medians, timed
from tests.rig import clients
from tests.rig.lan import Host, lan_problem
from tests.rig.node import Cluster

_RIVALS = {"litellm": ways.litellm, "ollama-herd": ways.herd}


def chats(cluster: Cluster, fields: bodies.Chat, with_rivals: bool) -> Iterator[str]:
    programs = {name: clients.installed(name) for name in _RIVALS if with_rivals}
    if with_rivals:
        host = cluster.enter_context(closing(Host()))
        cluster.enter_context(host.entered())
    engine = ways.direct(cluster)
    compared = {
        "direct": engine,
        "the bare relay": ways.bare_relay(cluster, engine),
        "a node, to Ollama's API": ways.node(cluster, engine),
        "a node, to OpenAI's API": ways.node(cluster, engine, "openai"),
        "a node and its peer, to Ollama's API": ways.node_and_peer(cluster, engine),
    }
    for name, program in programs.items():
        compared[clients.package_of(name)] = _RIVALS[name](cluster, engine, host, program)
    yield table(asyncio.run(compare(compared, fields)), "the bare relay")


def start_up(cluster: Cluster) -> Iterator[str]:
    def python(*arguments: str) -> Callable[[], float]:
        return timed(partial(subprocess.run, [sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL))

    helping, importing = medians(
        [python("-m", "edgecoder", "--help"), python("-c", "import edgecoder.node.daemon")], 11
    )
    yield f"--help: {1000 * helping:.0f} ms, importing the daemon: {1000 * importing:.0f} ms: {helping / importing:.2f}"


def idle(cluster: Cluster) -> Iterator[str]:
    engine = ways.direct(cluster)
    daemons = {"alone": ways.node(cluster, engine), "in a mesh": ways.node_and_peer(cluster, engine)}
    time.sleep(10)
    for name, way in daemons.items():
        yield f"an idle daemon, {name}: {max(each.memory_info().rss for each in way.processes()) / 1e6:.0f} MB resident"


def main() -> None:
    parts: dict[str, Callable[[Cluster], Iterator[str]]] = {
        "chat": lambda cluster: chats(cluster, bodies.question, not given.no_rivals),
        "agent": lambda cluster: chats(cluster, bodies.agent_turn, with_rivals=False),
        "tokens": lambda cluster: tokens(cluster, given.model),
        "sandbox": lambda cluster: checks(cluster.folder),
        "help": start_up,
        "idle": idle,
        "growth": growth,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="|".join(parts))
    parser.add_argument("--no-rivals", action="store_true", help="leave LiteLLM and ollama-herd out of `chat`")
    parser.add_argument("--model", choices=["135M", "360M", "1.7B"], default="135M", help="the SmolLM2 for `tokens`")
    given = parser.parse_args()
    names = given.names or list(parts)
    if unknown := set(names) - set(parts):
        parser.error(f"unknown part: {', '.join(unknown)}")
    if ("tokens" in names or ("chat" in names and not given.no_rivals)) and (problem := lan_problem()):
        sys.exit(f"Cannot run: {problem}. Pass --no-rivals, and leave out `tokens`.")
    if "tokens" in names and not which("ollama"):
        sys.exit("Cannot run `tokens`: ollama is not on PATH. Install it, or name the other parts.")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program does not compile itself at each start
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are ended too
    for name in names:
        with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), on_lan=False) as cluster:
            for line in parts[name](cluster):
                print(line, flush=True)
        print()


if __name__ == "__main__":
    main()
