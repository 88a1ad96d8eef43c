"""Measures the CPU time of `edgecoder usage` with 10,000 and 100,000 jobs, spread over 30 days and 5 members."""

import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage

from edgecoder.core.task import Task
from edgecoder.jobs import transitions
from edgecoder.jobs.database import FILE, connect, transaction
from edgecoder.jobs.ledger import reading
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.jobs.usage import record_use, usage
from tests.rig.node import LARGE, SMALL, Node

_DAYS, _MEMBERS, _ROUNDS = 30, 5, 9


def fill(node: Node, jobs: int) -> None:
    task = Task("Write add(a, b)")
    with closing(connect(node.home / FILE)) as db, transaction(db, writes=True):
        for number in range(jobs):
            tx, member = LedgerTransaction(db), f"member{number % _MEMBERS}"
            job = transitions.submit(tx, transitions.Submission("subtask", member, task))
            transitions.start(tx, job.id, "owner")
            day = date.today() - timedelta(_DAYS - 1 - number * _DAYS // jobs)
            who = {"day": day.isoformat(), "member_id": member, "member": member, "model": (SMALL, LARGE)[number % 2]}
            record_use(tx, who | {"prompt_tokens": 200, "completion_tokens": 80, "seconds": 2.0, "is_estimated": False})
            transitions.finish(tx, job.id, "succeeded")


def query_seconds(node: Node) -> float:
    started = time.process_time()
    with reading(node.home) as tx:
        assert len(usage(tx, _DAYS, by_day=True)) == _DAYS * _MEMBERS * 2
    return time.process_time() - started


def command_seconds(node: Node) -> float:
    before = sum(getrusage(RUSAGE_CHILDREN)[:2])
    assert node.cli("usage").returncode == 0
    return float(sum(getrusage(RUSAGE_CHILDREN)[:2]) - before)


def main() -> None:
    measures: dict[str, Callable[[Node], float]] = {"the query, by day": query_seconds, "the command": command_seconds}
    with tempfile.TemporaryDirectory() as folder:
        nodes = {jobs: Node(Path(folder, f"node{jobs}"), None, []) for jobs in (10_000, 100_000)}
        for jobs, node in nodes.items():
            fill(node, jobs)
        for name, measure in measures.items():
            rounds = [[measure(node) for node in nodes.values()] for _ in range(_ROUNDS)]
            small, large = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
            print(f"{name}: {small:.1f} ms and {large:.1f} ms, a ratio of {large / small:.2f}", flush=True)


if __name__ == "__main__":
    main()
