"""Measures queries and the dashboard on a large ledger, and memory over many jobs.

The engine is scripted; the sandbox is real. `dashboard` needs root, and chromium, ip and nft on PATH.
"""

import argparse
import asyncio
import json
import shutil
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path

import psutil
from playwright.async_api import expect

from edgecoder.jobs.database import FILE, connect, transaction
from edgecoder.jobs.figures import RANGES
from edgecoder.jobs.ledger import reading
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.jobs.transitions import new_id
from scripts.crash_jobs import task
from tests.jobs.history import history_in
from tests.rig.browser import browser_page, sign_in
from tests.rig.node import Cluster, Node
from tests.rig.scripted import fenced

_AT_ONCE = 50
_SAMPLE = 1000  # jobs are generated, and then copied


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


def first_snapshots(node: Node, period: str = "day") -> None:
    with closing(node.request(f"/v1/events?range={period}", headers=node.bearer)) as feed:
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
        report(name, times.values())
    for node in nodes.values():
        node.kill()
        shutil.rmtree(node.home)


def processor_seconds(node: Node) -> float:
    """psutil counts in hundredths of a second, which is too coarse. The scheduler counts in nanoseconds."""
    assert node.process
    threads = Path(f"/proc/{node.process.pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def report(name: str, times: Iterable[list[float]]) -> None:
    small, large = (1000 * statistics.median(each) for each in times)
    print(f"{name}: {small:.1f} ms and {large:.1f} ms, a ratio of {large / small:.2f}", flush=True)


async def page_loads(node: Node) -> tuple[list[float], list[float]]:
    """Return the processor time of each load of the whole page: the daemon's, and that of the page's own thread."""
    assert node.host
    daemon, browser = [], []
    async with browser_page(node.host) as page:
        await sign_in(page, node)
        for _ in range(3):
            tab = await page.context.new_page()
            tools = await page.context.new_cdp_session(tab)
            await tools.send("Performance.enable", {"timeDomain": "threadTicks"})
            await page.goto("about:blank")
            started = processor_seconds(node)
            await tab.goto(f"{node.url}/dashboard/")
            await expect(tab.locator(".chart")).to_have_count(4)
            daemon.append(processor_seconds(node) - started)
            metrics = (await tools.send("Performance.getMetrics"))["metrics"]
            browser += [metric["value"] for metric in metrics if metric["name"] == "TaskDuration"]
            await tab.close()
    return daemon, browser


def multiply(db: sqlite3.Connection, copies: int) -> None:
    """Copy the jobs and their totals, each time a few minutes earlier. The dashboard's lists read no hashes."""
    (head,) = db.execute("SELECT max(seq) FROM ledger").fetchone()
    for table in ("ledger", "jobs", "tallies"):
        db.execute(f"CREATE TEMP TABLE first_{table} AS SELECT * FROM {table}")
    db.execute("DELETE FROM first_jobs WHERE kind = 'batch'")  # its tasks' copies join the one batch
    for copy in range(1, copies):
        values = {"copy": f"{copy:02x}", "seq": copy * head, "minutes": copy * 7}
        for statement in (
            """INSERT INTO ledger SELECT seq + :seq, at - :minutes * 60000,
                iif(job = '', '', :copy || substr(job, 3)), trace, kind, body, hash FROM first_ledger""",
            """INSERT OR IGNORE INTO jobs SELECT first + :seq, :copy || substr(id, 3), kind, trace, parent, summary,
                origin, key, fingerprint, created, updated, status, owner, not_before, errors, crashes, escalated,
                last + :seq, verdict, error FROM first_jobs""",
            """INSERT INTO tallies SELECT minute - :minutes, name, amount FROM first_tallies WHERE true
                ON CONFLICT DO UPDATE SET amount = amount + excluded.amount""",
        ):
            db.execute(statement, values)
    db.execute("REPLACE INTO counts SELECT parent, status, count(*) FROM jobs GROUP BY 1, 2")
    db.execute("REPLACE INTO hourly_tallies SELECT minute / 60 * 60, name, sum(amount) FROM tallies GROUP BY 1, 2")
    db.execute("UPDATE tallied SET head = (SELECT max(seq) FROM ledger)")


def dashboard(cluster: Cluster, days: float) -> None:
    """A tenth of the jobs are one batch. The rest are of every kind, at random times."""
    batches = {}
    with history_in(cluster.folder / "sample") as history:
        history.add_some(_SAMPLE * 9 // 10, days)
        batch = history.batch(_SAMPLE // 10, failing=range(0, _SAMPLE, 10))
    for jobs in (10_000, 100_000):
        batches[node := cluster.add(f"node{jobs}", answer)] = batch
        shutil.copy(cluster.folder / "sample" / FILE, node.home)
        with closing(sqlite3.connect(node.home / FILE)) as db:
            db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000")
            multiply(db, jobs // _SAMPLE)
            db.commit()
            print(f"{db.execute('SELECT count(*) FROM jobs').fetchone()[0]:,} jobs", flush=True)

    def get(path: str) -> Callable[[Node], object]:
        return lambda node: node.request(path.format(batch=batches[node]), headers=node.bearer).read()

    actions: dict[str, Callable[[Node], object]] = {
        **{f"the first snapshots, last {period}": partial(first_snapshots, period=period) for period in RANGES},
        "a page of a batch": get("/v1/dashboard/batches/{batch}?page=3"),
        "a page of sends to one node": get("/v1/dashboard/sent?node=gpu-box&before=20000"),
        "a search of the batch": get("/v1/dashboard/batches/{batch}?text=case/77"),
        "a search of the sends that finds nothing": get("/v1/dashboard/sent?task=nothing"),
    }
    for node in batches:
        node.start()
    for name, action in actions.items():
        times: dict[Node, list[float]] = {node: [] for node in batches}
        for node in [*batches] * 11:
            started = processor_seconds(node)
            action(node)
            times[node].append(processor_seconds(node) - started)
        report(name, times.values())
    daemon, browser = zip(*(asyncio.run(page_loads(node)) for node in batches), strict=True)
    report("the whole page, in the daemon", daemon)
    report("the whole page, in the browser", browser)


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
    parser.add_argument("what", choices=["size", "dashboard", "memory"])
    parser.add_argument("--days", type=float, default=28, help="for dashboard: how far back the jobs go")
    parser.add_argument("--jobs", type=int, default=10_000, help="for memory")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, Cluster(Path(name), on_lan=given.what == "dashboard") as cluster:
        if given.what == "size":
            size(cluster)
        elif given.what == "dashboard":
            dashboard(cluster, given.days)
        else:
            memory(cluster, given.jobs)


if __name__ == "__main__":
    main()
