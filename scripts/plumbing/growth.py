"""Measures time and memory at the usual size, and at ten times that. Each size has daemons of its own."""

import asyncio
import json
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import aiohttp

from scripts.crash_jobs import task
from scripts.measure_jobs import answer, fill, run_jobs
from scripts.plumbing import ways
from scripts.plumbing.bodies import USUAL_PROMPT, question
from scripts.plumbing.chat import chat, warm_up
from scripts.plumbing.turns import medians, timed
from scripts.plumbing.ways import Way
from tests.rig.node import Cluster, Node

_USUAL_BATCH, _USUAL_LEDGER = 30, 2000


def _peak_megabytes(way: Way) -> float:
    statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in way.pids)
    return sum(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses))) * 1024 / 1e6


def _row(what: str, seconds: list[float], daemons: list[Way]) -> str:
    small, large = map(_peak_megabytes, daemons)
    times = f"{1000 * seconds[0]:,.1f} ms | {1000 * seconds[1]:,.1f} ms | {seconds[1] / seconds[0]:.1f}"
    return f"| {what} | {times} | {small:.0f} MB | {large:.0f} MB |"


def _prompt(what: str, start: Callable[[], Way]) -> str:
    async def open_session() -> aiohttp.ClientSession:
        return aiohttp.ClientSession()

    daemons = [start(), start()]
    with asyncio.Runner() as runner:
        session = runner.run(open_session())
        for way in daemons:
            runner.run(warm_up(session, way))

        def ask(way: Way, size: int) -> float:
            return runner.run(chat(session, way, partial(question, size)))

        seconds = medians([partial(ask, daemons[0], USUAL_PROMPT), partial(ask, daemons[1], 10 * USUAL_PROMPT)], 51)
        runner.run(session.close())
    return _row(f"A prompt of {USUAL_PROMPT // 1024} KB, {what}", seconds, daemons)


def _batch_seconds(node: Node, tasks: int) -> float:
    path = node.home / "tasks.jsonl"
    path.write_text("".join(f"{json.dumps(task(number))}\n" for number in range(tasks)))
    started = time.perf_counter()
    assert node.cli("batch", str(path), seconds=900).returncode == 0
    return time.perf_counter() - started


def _batch(cluster: Cluster) -> str:
    nodes = {tasks: cluster.add(f"batch{tasks}", answer).start() for tasks in (_USUAL_BATCH, 10 * _USUAL_BATCH)}
    seconds = [_batch_seconds(node, tasks) for tasks, node in nodes.items()]
    return _row(f"A batch of {_USUAL_BATCH} tasks", seconds, list(map(ways.through, nodes.values())))


def _ledger(cluster: Cluster) -> Iterator[str]:
    nodes = {jobs: cluster.add(f"ledger{jobs}", answer).start() for jobs in (_USUAL_LEDGER, 10 * _USUAL_LEDGER)}
    for jobs, node in nodes.items():
        run_jobs(node, range(1))
        fill(node, jobs)
    actions: dict[str, Callable[[Node], object]] = {
        "listing": lambda node: node.jobs("").read(),
        "one more job": lambda node: run_jobs(node, range(1)),
    }
    for name, action in actions.items():
        seconds = medians([timed(partial(action, node)) for node in nodes.values()], 11)
        yield _row(f"A ledger of {_USUAL_LEDGER:,} jobs, {name}", seconds, list(map(ways.through, nodes.values())))


def growth(cluster: Cluster) -> Iterator[str]:
    yield "| What | Time | At ten times | Ratio | The daemons' peak memory | At ten times |\n|---|---|---|---|---|---|"
    engine = ways.direct(cluster)
    yield _prompt("through a node", partial(ways.node, cluster, engine))
    yield _prompt("through a peer", partial(ways.node_and_peer, cluster, engine))
    yield _batch(cluster)
    yield from _ledger(cluster)
