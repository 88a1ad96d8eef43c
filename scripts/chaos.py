"""Runs a batch on real daemons with scripted engines, while faults are injected into the nodes and their network.

The seed fixes the tasks and the order of the faults; their timing depends on the machine. Needs root, ip and nft.
"""

import argparse
import json
import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from edgecoder.jobs.job import UNENDED
from edgecoder.jobs.ledger import reading
from tests.rig.lan import EVERYTHING, lan_problem
from tests.rig.node import FALSE_CLAIMS, Cluster, Node
from tests.rig.scripted import Reply, Script, fenced

FAULTS = ("kill -9", "SIGSTOP", "partition", "10% loss", "new address")
_LOSS = "numgen random mod 100 < 10"


def difficulty(number: int) -> str:
    return "impossible" if number % 25 == 0 else "hard" if number % 10 == 0 else "easy"


def right_code(number: int) -> str:
    return f"def task_{number}(x):\n    return x + {number}\n"


def model_that_solves(*solved: str) -> Script:
    def answer(prompt: str) -> Reply:
        number = int(re.findall(r"task_(\d+)", prompt)[0])
        code = right_code(number) if difficulty(number) in solved else f"def task_{number}(x):\n    return -x\n"
        return Reply(fenced(code.rstrip()), delay=0.5, spread=0.5)

    return answer


def inject_fault(fault: str, victim: Node, cluster: Cluster, rng: random.Random) -> Callable[[], object]:
    """Inject one fault, and return a function that undoes it."""
    assert victim.host and cluster.lan
    if fault == "kill -9":
        victim.kill()
        return victim.launch
    if fault == "SIGSTOP":
        victim.signal(signal.SIGSTOP)
        return lambda: victim.signal(signal.SIGCONT)
    if fault == "new address":
        victim.host.set_address(cluster.lan.new_address())
    elif fault == "10% loss":
        victim.host.drop(_LOSS, _LOSS)
    else:
        others = [node.host.address for node in rng.sample(cluster.nodes, len(cluster.nodes) // 2) if node.host]
        victim.host.drop(rng.choice([EVERYTHING, f"ip saddr {{ {', '.join(others)} }}"]))
    return victim.host.drop


def unended(node: Node) -> int:
    with reading(node.home) as tx:
        return sum(tx.counts().get(status, 0) for status in UNENDED)


def inject_faults(cluster: Cluster, rng: random.Random, seconds: float) -> Counter[str]:
    injected: Counter[str] = Counter()
    repairs: dict[str, tuple[float, Callable[[], object]]] = {}
    deadline = time.monotonic() + seconds
    asker = cluster.nodes[0]
    # The asker's ledger is not read during a fault, since a stopped process may hold the lock.
    while (asker.name in repairs or unended(asker)) and time.monotonic() < deadline:
        fault = FAULTS[injected.total() % len(FAULTS)]
        victim = rng.choice(cluster.nodes)
        duration = rng.uniform(2, 10)
        if victim.name not in repairs and len(repairs) < len(cluster.nodes) // 2:
            repairs[victim.name] = time.monotonic() + duration, inject_fault(fault, victim, cluster, rng)
            injected[fault] += 1
        time.sleep(1.5)
        for name in [name for name, (due, _) in repairs.items() if due < time.monotonic()]:
            repairs.pop(name)[1]()
    for _, repair in repairs.values():
        repair()
    return injected


def tally(results: list[dict[str, Any]], tasks: int) -> dict[str, int]:
    reported = {result["task_id"] for result in results}
    verified = [result for result in results if result["verdict"] == "verified"]
    failed = Counter(difficulty(result["task_id"]) for result in results if result["verdict"] != "verified")
    return {
        "lost": sum(number not in reported for number in range(1, tasks + 1)),
        "wrongly verified": sum(result["code"] != right_code(result["task_id"]) for result in verified),
        "easy but failed": failed["easy"],
        "hard and failed": failed["hard"],
        "impossible and failed": failed["impossible"],
        "verified": len(verified),
        "moved after a fault": sum(any(re.match(r"node\d+: ", route) for route in r["routes"]) for r in results),
        "false claims caught": sum(any("fails here" in note for note in r["notes"]) for r in results),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("tasks", 500), ("nodes", 8), ("seed", 1), ("seconds", 900)):
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    if problem := lan_problem():
        sys.exit(f"Cannot run: {problem}.")
    with tempfile.TemporaryDirectory() as name, Cluster(Path(name), on_lan=True) as cluster:
        small, large = model_that_solves("easy"), model_that_solves("easy", "hard")
        for number in range(given.nodes - 1):
            cluster.add(f"node{number}", small, large if number % 2 else None)
        cluster.add(f"node{given.nodes - 1}", model_that_solves()).prelude = FALSE_CLAIMS
        cluster.form(*cluster.nodes)
        lines = [
            json.dumps({"id": n, "task": f"Write task_{n}(x)", "tests": [f"assert task_{n}(1) == {n + 1}"]})
            for n in range(1, given.tasks + 1)
        ]
        asker, started = cluster.nodes[0], time.monotonic()
        batch = json.loads(asker.cli("batch", "-", "--detach", stdin="\n".join(lines)).stdout)["id"]
        injected = inject_faults(cluster, random.Random(given.seed), given.seconds)
        results = asker.cli("jobs", "export", batch, "--results").stdout.splitlines()
        counts = tally(list(map(json.loads, results)), given.tasks)
        with reading(asker.home) as tx:
            counts["finished twice"] = sum(
                n > 1 for n in Counter(e.job for e in tx.entries("kind = 'finished'")).values()
            )
        crashes = [node.log for node in cluster.nodes if "Traceback" in node.log]
    print(*crashes, sep="\n", file=sys.stderr)
    summary = {"seconds": round(time.monotonic() - started), "faults": injected, **counts, "crashes": len(crashes)}
    print(json.dumps(summary, indent=1))
    faults = ("lost", "finished twice", "wrongly verified", "easy but failed")
    return int(bool(crashes) or any(counts[fault] for fault in faults))


if __name__ == "__main__":
    sys.exit(main())
