"""Runs jobs on a real daemon that is killed again and again, at seeded random moments. Its engine is scripted.

Half of the jobs are submitted one by one, each under an Idempotency-Key until it is acknowledged. The rest are a batch.
"""

import argparse
import http.client
import json
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Semaphore

from edgecoder.jobs.audit import check_all
from edgecoder.jobs.ledger import reading
from scripts.chaos import right_code, unended
from tests.rig.lan import wait_for
from tests.rig.node import Cluster, Node
from tests.rig.scripted import Reply, fenced


def task(number: int) -> dict[str, object]:
    return {"task": f"Write task_{number}(x)", "tests": [f"assert task_{number}(1) == {number + 1}"]}


def answer(prompt: str) -> Reply:
    return Reply(fenced(right_code(int(prompt.partition("task_")[2].partition("(")[0])).rstrip()), delay=0.3)


def submit(node: Node, number: int, turn: Semaphore) -> str:
    turn.acquire()
    for _ in range(10_000):
        with suppress(OSError, ValueError, http.client.HTTPException):
            response = node.jobs("", task(number), {"Idempotency-Key": str(number)})
            if response.status == 202:
                return str(json.load(response)["id"])
        time.sleep(0.02)
    raise TimeoutError(f"task {number} was never acknowledged")


def tally(node: Node, acknowledged: list[str]) -> dict[str, int | str]:
    with reading(node.home) as tx:
        tasks = list(tx.jobs("kind = 'solve'"))
        endings = Counter(entry.job for entry in tx.entries("kind = 'finished'"))
        events = [(entry.job, entry.kind) for entry in tx.entries("kind IN ('started', 'finished') ORDER BY seq")]
        last_event = dict(events)
        return {
            "tasks": len(tasks),
            "verified": sum(job.verdict == "verified" for job in tasks),
            "dead, after too many crashes": sum(job.status == "dead" and job.crashes > 0 for job in tasks),
            "lost": sum(not endings[id] for id in acknowledged),
            "finished twice": sum(count > 1 for count in endings.values()),
            "started after finishing": sum(kind != "finished" for kind in last_event.values()),
            "resumed": sum(job.crashes > 0 for job in tasks),
            "entries in a valid chain": check_all(tx)["entries"],
        }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("jobs", 1000), ("kills", 100), ("seed", 1)):
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    rng, singles, turn = random.Random(given.seed), given.jobs // 2, Semaphore(0)
    with tempfile.TemporaryDirectory() as name, Cluster(Path(name), on_lan=False) as cluster:
        node = cluster.add("node", answer).start()
        lines = "\n".join(json.dumps(task(number)) for number in range(singles, given.jobs))
        batch = json.loads(node.cli("batch", "-", "--detach", stdin=lines).stdout)["id"]
        with ThreadPoolExecutor(4) as pool:
            submitted = [pool.submit(submit, node, number, turn) for number in range(singles)]
            with_work = 0
            for _ in range(given.kills):
                if rng.random() < 0.85:  # otherwise it dies while it starts, or while it recovers
                    node.await_start()
                time.sleep(rng.uniform(0, 2.5))
                turn.release(-(-singles // given.kills))  # so that submissions are under way
                time.sleep(rng.uniform(0, 0.03))
                node.kill()
                node.launch()
                with_work += bool(unended(node))
            turn.release(singles)
            acknowledged = [batch, *(future.result() for future in submitted)]
        wait_for(lambda: not unended(node), "the jobs to end", 60 + given.jobs)
        counts, crashed = tally(node, acknowledged), "Traceback" in node.log
        print(node.log if crashed else "", file=sys.stderr)
    print(json.dumps({"kills": given.kills, "with work unfinished": with_work, **counts}, indent=1))
    faults = ("lost", "finished twice", "started after finishing")
    return int(
        crashed or any(counts[fault] for fault in faults) or not counts["tasks"] == counts["verified"] == given.jobs
    )


if __name__ == "__main__":
    sys.exit(main())
