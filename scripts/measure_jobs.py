"""Measures queries on a large ledger, and memory over many jobs. The engine is scripted; the sandbox is real."""

import argparse
import json
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import psutil

from edgecoder.jobs.database import FILE, connect, transaction
from edgecoder.jobs.ledger import reading
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.jobs.transitions import new_id
from scripts.crash_jobs import task
from tests.rig.node import Cluster, Node
from tests.rig.scripted import fenced

_AT_ONCE = 50


def answer(prompt: str) -> str:
    number = prompt.partition("task_")[2].partition("(")[0]
    return fenced(f"def task_{number}(x):\n    return x + {number}")


def run_jobs(node: Node, numbers: range) -> None:
    for start in numbers[::_AT_ONCE]:
        for id in [json.load(node.jobs("", task(n)))["id"] for n in range(start, min(start + _AT_ONCE, numbers.stop))]:
            assert b'"verdict": "verified"' in node.jobs(f"/{id}/events").read()


def fill(node: Node, jobs: int) -> str:
    """Copies the entries of the ledger's one real job. Returns an id from the middle."""
    with closing(connect(node.home / FILE)) as db:
        tx, ids = LedgerTransaction(db), [new_id() for _ in range(jobs - 1)]
        history = tx.history(tx.latest(1)[0])
        for start in range(0, len(ids), 1000):
            with transaction(db, writes=True):
                for id in ids[start : start + 1000]:
                    for entry in history:
                        tx.append(id, entry.kind, entry.data, id)
            tx.appended.clear()
    return ids[len(ids) // 2]


def first_snapshots(node: Node) -> None:
    with closing(node.request("/v1/events", headers=node.bearer)) as feed:
        next(line for line in feed if line == b"event: stats\n")


def size(cluster: Cluster) -> None:
    nodes, ids = {}, {}
    for jobs in (10_000, 100_000):
        nodes[jobs] = node = cluster.add(f"node{jobs}", answer).start()
        run_jobs(node, range(1))
        ids[node] = fill(node, jobs)
        print(f"{jobs:,} jobs take {(node.home / FILE).stat().st_size / 1e6:.0f} MB")
    actions: dict[str, Callable[[Node], object]] = {
        "jobs list": lambda node: node.cli("jobs", "list"),
        "jobs show": lambda node: node.cli("jobs", "show", ids[node][:12]),
        "GET /v1/jobs": lambda node: node.jobs("").read(),
        "GET /v1/jobs?status=dead": lambda node: node.jobs("?status=dead").read(),
        "GET /v1/jobs/ID/events": lambda node: node.jobs(f"/{ids[node]}/events").read(),
        "the dashboard's first figures": first_snapshots,
    }
    for name, action in actions.items():
        times: dict[int, list[float]] = {jobs: [] for jobs in nodes}
        for _ in range(21):
            for jobs, node in nodes.items():
                started = time.perf_counter()
                action(node)
                times[jobs].append(time.perf_counter() - started)
        small, large = (1000 * statistics.median(each) for each in times.values())
        print(f"{name}: {small:.1f} ms and {large:.1f} ms, a ratio of {large / small:.2f}", flush=True)
    for node in nodes.values():
        node.kill()
        shutil.rmtree(node.home)


def memory(cluster: Cluster, jobs: int) -> None:
    node = cluster.add("node", answer, node={"slots": 4}).start()
    assert node.process
    for done in range(0, jobs, jobs // 10):
        run_jobs(node, range(done, done + jobs // 10))
        node.model.generations.clear()
        with reading(node.home) as tx:
            count = tx.counts()["succeeded"]
        print(f"after {count:,} jobs: {psutil.Process(node.process.pid).memory_info().rss / 1e6:.1f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["size", "memory"])
    parser.add_argument("--jobs", type=int, default=10_000, help="for memory")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, Cluster(Path(name), on_lan=False) as cluster:
        if given.what == "size":
            size(cluster)
        else:
            memory(cluster, given.jobs)


if __name__ == "__main__":
    main()
